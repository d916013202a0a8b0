"""Nearest windows on a stream, compiled because each row depends on the last.

Every channel has a level for each width. A level averages rows into cells, and judges the window of its latest cells:
by shape against a trace of earlier cells, and by statistics against a bank of windows sampled over a longer time.
Compiled functions take `settings` as a record of `LiveWindowSettings`.
"""

from functools import cache
from typing import TypeAlias

import numpy as np

from offbeat.compilation import Call, Record, compiled, kernel
from offbeat.data.arrays import Floats, Ints
from offbeat.evidence.nearest_windows.live_state import (
    BANK,
    CELLS,
    POOLINGS,
    STATISTICS,
    TRACE,
    WIDTHS,
    LiveWindowSettings,
)
from offbeat.evidence.pieces import Piece, States
from offbeat.settings import as_record

Distances: TypeAlias = tuple[float, float, float]

SPAN = 4
"""Where the statistics hold a window's highest less its lowest value."""
FIRST_ROWS = 32
"""These are passed over: only after them is it known whether a channel is a counter."""
FAR = 1e200
"""Stands for infinity, as the distance to a window that may not be used."""
ONE = np.float32(1)
CONTEXT = int(WIDTHS[-1])
ROOM = np.dtype(
    [
        ("values", "f8", 2 * CONTEXT),  # the latest rows, scaled
        ("query", "f8", CELLS),
        ("statistics", "f8", STATISTICS),
        ("plain", "f8", TRACE),  # squared distances
        ("scaled", "f8", TRACE),
    ]
)


def bind_windows(states: States, piece: Piece, settings: LiveWindowSettings, found: Record) -> Call:
    """Judge each row of a piece into `NOVELTY` records (streams, channels, rows), and then learn from it."""
    constants = tapers(settings.taper), as_record(settings), np.zeros(1, ROOM)
    return _follow_all.bind(states["channels"], states["levels"], piece.rows, piece.ages, piece.seen, found, *constants)


@cache
def tapers(rate: float) -> Floats:
    """Each level's weights for its cells, oldest first."""
    spans = (WIDTHS // POOLINGS)[:, None]
    fading = np.exp(rate * np.arange(CELLS) / spans) * (np.arange(CELLS)[::-1] < spans)
    return fading / fading.sum(1, keepdims=True)


@compiled
def _append_cell(level: Record, values: Floats, weights: Floats, whole: bool, query: Floats) -> None:
    """Shift in the mean of `values`, and leave the newest window in `query`, centred and weighted."""
    trace, sizes = level.trace, level.sizes
    for index in range(len(trace) - 1):
        trace[index] = trace[index + 1]
    for index in range(TRACE - 1):
        sizes[index] = sizes[index + 1]
    trace[-1] = values.mean()
    centre = square = 0.0
    for cell in range(CELLS):
        query[cell] = trace[TRACE - 1 + cell] - trace[-1]  # so that a constant gives exact zeros
        centre += weights[cell] * query[cell]
    for cell in range(CELLS):
        square += weights[cell] * (query[cell] - centre) ** 2
        query[cell] = weights[cell] * (query[cell] - centre)
    sizes[-1] = np.sqrt(square) if whole else -1.0
    level.cells += 1


@compiled
def _least(squares: Floats) -> float:
    # Non-negative floats order as their bits do, and an integer minimum is vectorised.
    bits = squares.view(np.int64)
    least = bits[0]
    for index in range(len(bits)):
        least = min(least, bits[index])
    return np.int64(least).view(np.float64)


@compiled
def _two_nearest(squares: Floats, stretches: int) -> float:
    """The mean distance to the nearest references in the two nearest stretches, or NaN if there are not two."""
    best = second = FAR
    stop = 0
    for stretch in range(stretches):
        start, stop = stop, (stretch + 1) * len(squares) // stretches
        least = _least(squares[start:stop])
        best, second = min(best, least), min(second, max(best, least))
    return (np.sqrt(best) + np.sqrt(second)) / 2 if second < FAR else np.nan


@compiled
def _by_shape(level: Record, query: Floats, too_recent: int, room: Record, settings: Record) -> tuple[float, float]:
    """Distances from the newest window to those in the trace: as they are, and each scaled to the size 1."""
    first, stop = max(TRACE - level.cells, 0), TRACE - too_recent
    if stop - first < settings.stretches:
        return np.nan, np.nan
    trace, sizes, size, plain, scaled = level.trace, level.sizes, level.sizes[-1], room.plain, room.scaled
    for index in range(TRACE):
        product = 0.0
        for cell in range(CELLS):
            product += query[cell] * trace[index + cell]
        plain[index] = product
    least_size = np.float32(settings.size_floor * level.span)  # single precision divides twice as fast
    own = np.float64(ONE / (size + least_size))
    for index in range(TRACE):
        other, product = np.float64(ONE / (sizes[index] + least_size)), plain[index]
        square = size**2 + sizes[index] ** 2 - 2 * product
        scaled_square = (size * own) ** 2 + (sizes[index] * other) ** 2 - 2 * product * own * other
        plain[index] = abs(square) if sizes[index] >= 0 else FAR
        scaled[index] = abs(scaled_square) if sizes[index] >= 0 else FAR
    return _two_nearest(plain[first:stop], settings.stretches), _two_nearest(scaled[first:stop], settings.stretches)


@compiled
def _describe(values: Floats, statistics: Floats) -> None:
    """The statistics of `descriptors.Windows`, for the window `values[1:]`."""
    window = values[1:]
    mean, high, low = window.mean(), window[0], window[0]
    variance = steps = squares = leap = 0.0
    for row in range(len(window)):
        step = abs(window[row] - values[row])
        variance, steps, squares = variance + (window[row] - mean) ** 2, steps + step, squares + step**2
        high, low, leap = max(high, window[row]), min(low, window[row]), max(leap, step)
    rows = len(window)
    found = mean, np.sqrt(variance / rows), high, -low, high - low, steps / rows, np.sqrt(squares / rows), leap
    for index in range(STATISTICS):
        statistics[index] = np.float32(found[index])  # as the bank holds it, so that a repeat is at distance 0


@compiled
def _by_statistics(level: Record, statistics: Floats, usable_until: int, room: Record, settings: Record) -> float:
    count, squares = min(level.stored, BANK), room.plain
    if count < settings.stretches:
        return np.nan
    for slot in range(BANK):
        square = 0.0 if level.stored_at[slot] <= usable_until else FAR
        for index in range(STATISTICS):
            square += (level.weights[index] * (level.bank[index, slot] - statistics[index])) ** 2
        squares[slot] = square
    return _two_nearest(squares[:count], settings.stretches)


@compiled
def _remember(level: Record, statistics: Floats, now: int, pooling: int, resolution: float, settings: Record) -> None:
    """Offer a window to the bank, by reservoir sampling on a hash of its number."""
    level.offered += 1
    mixed = np.uint64(level.offered) * np.uint64(0x9E3779B97F4A7C15)
    mixed = ((mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)) >> np.uint64(32)
    slot = (
        level.stored if level.stored < BANK else np.int64(mixed) % min(level.offered, settings.horizon_rows // pooling)
    )
    if slot < BANK:
        for index in range(STATISTICS):
            level.bank[index, slot] = statistics[index]
        level.stored_at[slot] = now
        level.stored += 1
    if (slot < BANK and level.stored % settings.reweigh_every == 0) or not level.span:
        _reweigh(level, resolution, settings)


@compiled
def _reweigh(level: Record, resolution: float, settings: Record) -> None:
    """Weigh each statistic by its range in the bank, and note the span of a large window."""
    count = min(level.stored, BANK)
    for index in range(STATISTICS):
        low, high = _inner_range(level.bank[index, :count])
        level.weights[index] = high - low
        if index == SPAN:
            level.span = high + settings.span_floor * (resolution or 1.0)
    for index in range(STATISTICS):
        level.weights[index] = settings.range_units / (level.weights[index] + settings.range_floor * level.span)


@compiled
def _inner_range(values: Floats) -> tuple[float, float]:
    """The third lowest and the third highest, or the extremes of very few."""
    low1 = low2 = low3 = FAR
    high1 = high2 = high3 = -FAR
    for value in values:
        low1, low2, low3 = min(low1, value), min(low2, max(low1, value)), min(low3, max(low2, value))
        high1, high2, high3 = max(high1, value), max(high2, min(high1, value)), max(high3, min(high2, value))
    return (low3, high3) if len(values) >= 8 else (low1, high1)


@compiled
def _is_settled(level: Record, index: int, settings: Record) -> bool:
    return level.measured * POOLINGS[index] >= max(settings.settling_rows, WIDTHS[index] * settings.settling_share)


@compiled
def _scale(level: Record, kind: int, settings: Record) -> float:
    """The unit of one descriptor's evidence."""
    floor = settings.min_spread * (level.span if kind == 1 else 1.0)
    return level.spread[kind] + settings.relative_spread * level.usual[kind] + floor


@compiled
def _novelty(level: Record, distances: Distances, settings: Record) -> float:
    weights = settings.statistics_weight, settings.shape_weight, settings.scaled_shape_weight
    total = 0.0
    for kind in range(3):
        contrast = (distances[kind] - level.usual[kind]) / _scale(level, kind, settings)
        total += weights[kind] * settings.knee * np.arcsinh(contrast / settings.knee)
    return total


@compiled
def _adapt(level: Record, distances: Distances, pooling: int, settled: bool, settings: Record) -> None:
    """Follow the usual distances and their spread, letting no window pull them far."""
    level.measured += 1
    rate = max(2 / (level.measured + 1), pooling / settings.adaptation_rows)
    for kind in range(3):
        limit = level.usual[kind] + settings.adaptation_limit * _scale(level, kind, settings)
        distance = min(distances[kind], limit if settled else FAR)
        level.usual[kind] += rate * (distance - level.usual[kind])
        level.spread[kind] += rate * (settings.spread_factor * abs(distance - level.usual[kind]) - level.spread[kind])


@compiled
def _step_level(
    channel: Record,
    level: Record,
    index: int,
    values: Floats,
    now: int,
    age: int,
    room: Record,
    taper: Floats,
    settings: Record,
) -> None:
    """Take in the cell that ends with the last of `values`."""
    width, pooling = WIDTHS[index], POOLINGS[index]
    query, statistics = room.query, room.statistics
    whole = age > width and (level.cells + 1) * pooling >= width
    _append_cell(level, values[-pooling:], taper, whole, query)
    level.novelty = 0.0
    if not whole:
        return
    _describe(values[-width - 1 :], statistics)
    too_recent = width + min(int(now * settings.early_delay_share), settings.delay_rows)
    plain, any_size = _by_shape(level, query, too_recent // pooling, room, settings)
    distances = _by_statistics(level, statistics, now - too_recent, room, settings), plain, any_size
    measured, settled = not np.isnan(distances[0] + plain), _is_settled(level, index, settings)
    if measured and settled:
        level.novelty = _novelty(level, distances, settings)
    if channel.glitch_at and now - channel.glitch_at <= width:
        level.sizes[-1] = -1.0
        return
    if measured:
        _adapt(level, distances, pooling, settled, settings)
    _remember(level, statistics, now, pooling, channel.resolution, settings)


@compiled
def _median(values: Floats) -> float:
    """By counting, which has no branch for the processor to guess wrongly."""
    median = np.inf
    for candidate in values:
        at_most = 0
        for index in range(len(values)):
            at_most += values[index] <= candidate
        median = min(median, candidate if 2 * at_most > len(values) else np.inf)
    return median


@compiled
def _follow_noise(channel: Record, values: Floats, span: float, now: int, settings: Record) -> float:
    """How far the last value lies from the median of those before it, in usual deviations."""
    offset, usual = values[-1] - _median(values[:-1]), channel.above + channel.below
    reach = max(span, settings.noise_span * usual)
    has_scale = reach > channel.resolution / 2  # a constant has none to protect
    if has_scale and abs(offset) > settings.glitch_spans * reach:
        channel.glitch_at = now
    scale = usual + settings.min_spread * span
    limit = settings.noise_limit * scale + channel.resolution
    channel.rows += 1
    rate = max(1 / channel.rows, 1 / settings.noise_rows)
    channel.above += rate * (min(max(offset, 0.0), limit) - channel.above)
    channel.below += rate * (min(max(-offset, 0.0), limit) - channel.below)
    channel.step += rate * (min(abs(values[-1] - values[-2]), limit) - channel.step)
    return abs(offset) / scale if channel.rows > settings.settling_rows and scale else 0.0


@compiled
def _anchor(channel: Record, values: Floats, room: Record) -> None:
    """Set the origin, the unit and a first usual deviation, so that a glitch among these values sets none."""
    channel.origin = _median(values)
    offsets = room.scaled[: len(values)]
    for index in range(len(values)):
        offset = offsets[index] = abs(values[index] - channel.origin)
        if offset and (offset < channel.unit or not channel.unit):
            channel.unit = offset
    channel.above = channel.below = _median(offsets) / (channel.unit or 1.0) / 2
    channel.rows = 1


@compiled
def _follow(
    channel: Record,
    levels: Record,
    rows: Floats,
    ages: Ints,
    seen: int,
    found: Record,
    weights: Floats,
    settings: Record,
    room: Record,
) -> None:
    """One channel's rows in turn."""
    context, values, end = len(rows) - len(ages), room.values, len(room.values)
    for row in range(len(ages)):
        now, age, stop = seen + row + 1, ages[row], context + row + 1
        judged = found[row]
        judged.novelty[:], judged.deviation, judged.roughness, judged.upward_share = np.nan, 0, 0, 0
        if np.isnan(channel.origin):
            if now <= FIRST_ROWS or age <= WIDTHS[0]:
                continue
            _anchor(channel, rows[stop - min(age, FIRST_ROWS + 1) : stop], room)
        if age and not channel.unit:  # until there is a change, any unit gives zeros
            channel.unit = abs(rows[stop - 1] - channel.origin)
            end = len(values) if channel.unit else end
        fresh, end = (min(CONTEXT + 1, stop), CONTEXT + 1) if end == len(values) else (1, end + 1)
        for back in range(1, fresh + 1):
            values[end - back] = min(max((rows[stop - back] - channel.origin) / (channel.unit or 1.0), -1e30), 1e30)
        step = abs(values[end - 1] - values[end - 2])
        if age > 1 and step:
            channel.resolution = min(channel.resolution or step, step)

        if age > 1:
            recent = values[end - min(age, settings.median_rows + 1) : end]
            judged.deviation = _follow_noise(channel, recent, levels[1].span, now, settings)
        deviation = channel.above + channel.below
        if deviation:
            judged.roughness, judged.upward_share = channel.step / deviation, channel.above / deviation

        for index in range(len(WIDTHS)):
            level = levels[index]
            if now % POOLINGS[index] == 0 and age >= POOLINGS[index]:
                _step_level(channel, level, index, values[:end], now, age, room, weights[index], settings)
            if _is_settled(level, index, settings):
                judged.novelty[index] = level.novelty if age > WIDTHS[index] else 0.0


@kernel
def _follow_all(
    channels: Record,
    levels: Record,
    rows: Floats,
    ages: Ints,
    seen: Ints,
    found: Record,
    weights: Floats,
    records: Record,
    rooms: Record,
) -> None:
    settings = records[0]
    for stream in range(len(rows)):
        for index in range(rows.shape[1]):
            at = stream, index
            _follow(channels[at], levels[at], rows[at], ages[at], seen[stream], found[at], weights, settings, rooms[0])

"""How unusual each row is by several residuals, each on several of its own scales. The alarm head reads these.

Dividing by records is what keeps routine spikes, sparse counts and deploys quiet.
"""

import numpy as np

from offbeat.compilation import Record, compiled, kernel
from offbeat.data.arrays import Floats, Ints
from offbeat.evidence.clock import DAY
from offbeat.evidence.pieces import BLOCK_ROWS
from offbeat.evidence.rings import clip
from offbeat.settings import SettingsGroup, as_record, setting

STEP, FAST, SLOW, AUTOREGRESSION, SEASONAL, LOCAL, SHORT_MEAN, MEAN, LONG_MEAN, VOLATILITY = range(10)
RESIDUALS = 10
SCALES = 8
CONTEXT = 26
FEATURES = RESIDUALS * SCALES + CONTEXT
FLATNESS = RESIDUALS * SCALES + 19
ORDER = 16
BLOCKS = 6
STRETCHES = 40
PEAKS = 2 * RESIDUALS + 2
"""Each residual below and above, and the lowest and highest value."""
RECORDS = 5
"""Of the last blocks; of the last three stretches; and the third, the eighth and the very highest of all stretches."""


class ResidualSettings(SettingsGroup):
    """The alarm head is trained on these, so changing one calls for training it again."""

    fast_rows: float = setting(4.0, 1, 10_000_000, "The span of the fastest moving average.")
    middle_rows: float = setting(32.0, 1, 10_000_000, "The span of the average that the autoregression is centred on.")
    slow_rows: float = setting(256.0, 1, 10_000_000, "The span of the slowest moving average.")
    short_mean_rows: float = setting(
        3.0, 1, 10_000_000, "The shortest span that the seasonal deviation is smoothed over."
    )
    mean_rows: float = setting(8.0, 1, 10_000_000, "The usual span that it is smoothed over.")
    long_mean_rows: float = setting(48.0, 1, 10_000_000, "The longest span that it is smoothed over.")
    local_scale_rows: float = setting(48.0, 1, 10_000_000, "The span of a residual's recent size.")
    long_scale_rows: float = setting(2048.0, 1, 10_000_000, "The span of its usual size.")
    longest_stretch_rows: int = setting(720, BLOCK_ROWS, 10_000_000, "Records are kept by the half day, up to this.")
    young_stretch_share: float = setting(0.125, 0, 1, "And up to this share of the rows so far.")
    autoregression_rate: float = setting(0.03, 0, 1, "How quickly the autoregression learns.")
    winsor: float = setting(6.0, 0.001, 1000, "In mean sizes: the most that one row counts in an average.")
    notable: float = setting(4.0, 0, 1000, "In mean sizes: a row with no residual this large cannot alarm.")
    notable_flat: float = setting(3.0, 0, 10_000_000, "A run of equal values is notable beyond this, and its record.")
    most_ties: float = setting(0.9, 0, 1, "Unless this share of the channel's rows repeat the one before.")
    flat_rows: float = setting(10_000.0, 1, 10_000_000, "That record fades over this many changes.")
    mean_limit: float = setting(50.0, 1, 1000, "In spreads: the most that one row counts in the usual mean.")
    long_mean_limit: float = setting(12.0, 1, 1000, "And in the longest mean.")
    warm_up_rows: int = setting(32, 0, 10_000_000, "Rows that a channel needs before it can alarm.")


HISTORY = np.dtype(
    [
        ("rows", "i8"),
        ("slot", "i8"),
        ("seasonal", "f8"),  # the forecast of the last row
        ("past", "f8", ORDER),
        ("weights", "f8", ORDER),
        ("fast", "f8"),
        ("middle", "f8"),
        ("slow", "f8"),
        ("means", "f8", 4),  # of the seasonal deviation: middle, short, usual and long
        ("volatility", "f8", 2),
        ("local", "f8", RESIDUALS),
        ("long", "f8", RESIDUALS),
        ("flat", "f8"),  # rows since the value changed
        ("longest_flat", "f8"),
        ("ties", "f8"),
        ("since_gap", "f8"),
        ("gap", "f8"),
        ("block", "f4", PEAKS),
        ("blocks", "f4", (BLOCKS, PEAKS)),
        ("stretches", "f4", (STRETCHES, PEAKS)),
        ("stretch_rows", "i8"),
        ("stretch_count", "i8"),
        ("records", "f4", (RECORDS, PEAKS)),
    ],
    align=True,
)
ROOM = np.dtype([("residuals", "f8", RESIDUALS), ("highest", "f8", 8)])
NONE = -1e30
LARGEST = 1e3
LONGEST_GAP = 100.0


@compiled
def _start(history: Record, value: float) -> None:
    history.past[:] = history.fast = history.middle = history.slow = value
    history.block[:] = history.blocks[:] = history.stretches[:] = history.records[:] = NONE


@compiled
def _end_block(history: Record, stretch_rows: float, highest: Floats) -> None:
    """A block counts towards the records only after the next, so that an incident is not its own record."""
    blocks, stretches, records = history.blocks, history.stretches, history.records
    is_new = history.stretch_rows >= stretch_rows
    if is_new:
        history.stretch_count, history.stretch_rows = history.stretch_count + 1, 0
    history.stretch_rows += BLOCK_ROWS
    newest, current = history.rows // BLOCK_ROWS % BLOCKS, history.stretch_count % STRETCHES
    for peak in range(PEAKS):
        settled = blocks[(newest - 1) % BLOCKS, peak]
        stretches[current, peak] = settled if is_new else max(stretches[current, peak], settled)
        blocks[newest, peak], history.block[peak], records[0, peak] = history.block[peak], NONE, NONE
        for block in range(BLOCKS):
            if block != newest:
                records[0, peak] = max(records[0, peak], blocks[block, peak])
        records[1, peak] = max(stretches[current, peak], stretches[current - 1, peak], stretches[current - 2, peak])
    if is_new or history.stretch_count < 3:
        count = min(history.stretch_count + 1, STRETCHES)
        for peak in range(PEAKS):
            highest[:8] = NONE
            for stretch in range(count):
                value = stretches[stretch, peak]
                for rank in range(8):
                    highest[rank], value = max(highest[rank], value), min(highest[rank], value)
            records[2, peak], records[3, peak] = highest[min(count // 3, 2)], highest[min(count // 2, 7)]
            records[4, peak] = highest[0]


@compiled
def _describe(history: Record, tick: Record, row: Record, residuals: Floats, floor: float, out: Floats) -> None:
    """The factors only bring features to a common size, and belong to the head's weights."""
    value, records = row.value, history.records
    day_low, day_high = -records[1, PEAKS - 2], records[1, PEAKS - 1]
    if day_high <= NONE / 2:
        day_low = day_high = history.slow
    low, high = min(-records[4, PEAKS - 2], day_low), max(records[4, PEAKS - 1], day_high)
    span = high - low + history.long[SLOW] + floor
    for kind in range(RESIDUALS):
        size, side, first = abs(residuals[kind]), int(residuals[kind] > 0), kind * SCALES
        in_spreads = SEASONAL <= kind <= LONG_MEAN
        least = 0.01 if in_spreads else floor
        usual = 0.3 * history.long[kind] + least
        out[first] = size / (history.local[kind] + 0.3 * usual + least)
        out[first + 1] = size / (history.long[kind] + least)
        out[first + 2] = size if in_spreads else 16 * size / span
        for record in range(RECORDS):
            same, other = records[record, 2 * kind + side], records[record, 2 * kind + 1 - side]
            out[first + 3 + record] = 4 * size / (max(same, other / 2, 2 * history.long[kind]) + usual)
    context = (
        1.0 * row.local_deviation,
        1.0 * row.seasonal_deviation,
        16 * abs(value - row.seasonal) / span,
        16 * abs(value - row.expected) / span,
        16 * max(value - high, low - value, 0.0) / span,
        16 * max(value - day_high, day_low - value, 0.0) / (day_high - day_low + history.long[SLOW] + floor),
        1.0 * row.hour_off,
        1.0 * row.beyond_any_day,
        1.0 * row.beyond_most_days,
        4 * abs(row.local_deviation) / row.tail,
        row.tail - 2.0,
        1.0 * row.smoothness,
        1.0 * row.seasonality,
        1.0 * row.days,
        row.departed / 4,
        min(row.known, 10_000.0) / 200,
        min(history.rows, 10_000.0) / 50,
        4 * history.long[STEP] / (history.long[SLOW] + floor),
        4 * history.local[STEP] / (history.long[STEP] + floor),
        history.flat / (history.longest_flat + 1),
        -history.flat * np.log(history.ties + 0.01) / 4,
        4 * history.ties,
        history.gap / (1 + history.since_gap),
        min(DAY / tick.step, 1440.0) / 24,
        8 * (history.slow - low) / span,
        8 * (value - low) / span,
    )
    for index in range(CONTEXT):
        out[RESIDUALS * SCALES + index] = context[index]
    for index in range(FEATURES):
        out[index] = 0 if np.isnan(out[index]) else clip(out[index], LARGEST)


@compiled
def _bridge_gap(history: Record, tick: Record, row: Record) -> None:
    """What the seasons did during a gap is no surprise."""
    history.gap, history.since_gap = min(abs(tick.slot - history.slot) - 1.0, LONGEST_GAP), 0.0
    moved = row.seasonal - history.seasonal
    history.fast, history.middle = history.fast + moved, history.middle + moved
    for lag in range(ORDER):
        history.past[lag] += moved


@compiled
def _find_residuals(history: Record, row: Record, settings: Record, residuals: Floats) -> None:
    value, deviation, means = row.value, row.seasonal_deviation, history.means
    change, forecast = value - history.past[0], 0.0
    for lag in range(ORDER):
        forecast += history.weights[lag] * (history.past[lag] - history.middle)
    means[1] += (clip(deviation, LARGEST) - means[0] - means[1]) / settings.short_mean_rows
    means[2] += (clip(deviation, settings.mean_limit) - means[2]) / settings.mean_rows
    means[3] += (clip(deviation, settings.long_mean_limit) - means[3]) / settings.long_mean_rows
    history.volatility[0] += (abs(change) - history.volatility[0]) / settings.mean_rows
    residuals[STEP], residuals[FAST], residuals[SLOW] = change, value - history.fast, value - history.slow
    residuals[AUTOREGRESSION] = value - history.middle - forecast
    residuals[SEASONAL], residuals[LOCAL] = deviation, row.local_deviation
    residuals[SHORT_MEAN], residuals[MEAN], residuals[LONG_MEAN] = means[1], means[2], means[3]
    residuals[VOLATILITY] = history.volatility[0] - history.volatility[1]
    if change:
        history.longest_flat, history.flat = max(history.longest_flat * (1 - 1 / settings.flat_rows), history.flat), 0.0
    else:
        history.flat += 1


@compiled
def _is_notable(history: Record, row: Record, residuals: Floats, floor: float, settings: Record) -> bool:
    is_notable = history.flat > max(history.longest_flat, settings.notable_flat) and history.ties < settings.most_ties
    is_notable |= max(abs(row.seasonal_deviation), abs(row.local_deviation)) > settings.notable
    for kind in range(RESIDUALS):
        is_notable |= abs(residuals[kind]) > settings.notable * min(history.long[kind], 2 * history.local[kind]) + floor
    return is_notable and row.known >= settings.warm_up_rows


@compiled
def _learn_scales(history: Record, row: Record, residuals: Floats, settings: Record) -> None:
    rows, local, long = history.rows, history.local, history.long
    local_rate, long_rate = 1 / min(rows, settings.local_scale_rows), 1 / min(rows, settings.long_scale_rows)
    for kind in range(RESIDUALS):
        size, peak = abs(residuals[kind]), 2 * kind + (residuals[kind] > 0)
        history.block[peak] = max(history.block[peak], size)
        # A large incident must not leave the usual size large for long.
        leeway = settings.winsor / 2 if SEASONAL <= kind <= LONG_MEAN else row.reach
        local[kind] += local_rate * (min(size, settings.winsor * max(long[kind], local[kind]) + leeway) - local[kind])
        long[kind] += long_rate * (min(size, settings.winsor * long[kind] + leeway) - long[kind])
    history.block[PEAKS - 2] = max(history.block[PEAKS - 2], -row.value)
    history.block[PEAKS - 1] = max(history.block[PEAKS - 1], row.value)
    history.ties += long_rate * ((residuals[STEP] == 0) - history.ties)


@compiled
def _learn_forecasts(history: Record, row: Record, residuals: Floats, floor: float, settings: Record) -> None:
    """The autoregression learns by normalised least mean squares."""
    rows, past, long = history.rows, history.past, history.long
    energy = ORDER * long[FAST] ** 2 + floor**2
    for lag in range(ORDER):
        energy += (past[lag] - history.middle) ** 2
    error = clip(residuals[AUTOREGRESSION], settings.notable * long[AUTOREGRESSION] + floor)
    gain = settings.autoregression_rate * error / energy
    for lag in range(ORDER):
        history.weights[lag] += gain * (past[lag] - history.middle)
    for lag in range(ORDER - 1, 0, -1):
        past[lag] = past[lag - 1]
    past[0], reach = row.value, settings.winsor * long[SLOW] + row.reach
    history.fast += residuals[FAST] / settings.fast_rows
    history.middle += clip(row.value - history.middle, reach) / min(rows, settings.middle_rows)
    history.slow += clip(residuals[SLOW], reach) / min(rows, settings.slow_rows)
    history.means[0] += clip(row.seasonal_deviation - history.means[0], settings.winsor) / settings.middle_rows
    change = min(abs(residuals[STEP]), settings.notable * reach)
    history.volatility[1] += (change - history.volatility[1]) / min(rows, settings.slow_rows / 2)


@compiled
def step(history: Record, tick: Record, row: Record, settings: Record, room: Record, out: Floats) -> bool:
    """Learn from a row, and say whether it is notable. If so, `out` describes it."""
    if not history.rows:
        _start(history, row.value)
    elif tick.slot - history.slot != 1:
        _bridge_gap(history, tick, row)
    history.rows += 1
    floor = 1e-3 * (history.long[SLOW] + row.reach) + 1e-12
    _find_residuals(history, row, settings, room.residuals)
    is_notable = _is_notable(history, row, room.residuals, floor, settings)
    if is_notable:
        _describe(history, tick, row, room.residuals, floor, out)
    _learn_scales(history, row, room.residuals, settings)
    _learn_forecasts(history, row, room.residuals, floor, settings)
    history.slot, history.seasonal, history.since_gap = tick.slot, row.seasonal, history.since_gap + 1
    if history.rows % BLOCK_ROWS == 0:
        longest = min(settings.longest_stretch_rows, settings.young_stretch_share * history.rows)
        _end_block(history, min(DAY / 2 / tick.step, longest), room.highest)
    return is_notable


@kernel
def _describe_all(
    histories: Record, ticks: Record, details: Record, settings: Record, features: Floats, places: Ints, rooms: Record
) -> int:
    count = place = 0
    for stream in range(details.shape[0]):
        for channel in range(details.shape[1]):
            history = histories[stream, channel]
            for index in range(details.shape[2]):
                row, tick = details[stream, channel, index], ticks[stream, index]
                if not np.isnan(row.value) and step(history, tick, row, settings[0], rooms[0], features[count]):
                    places[count] = place
                    count += 1
                place += 1
    return count


def describe(histories: Record, ticks: Record, details: Record, settings: ResidualSettings) -> tuple[Floats, Ints]:
    """Learn from `details` (streams, channels, rows), and give the notable rows' features and their flat places."""
    features, places = np.empty((details.size, FEATURES), np.float32), np.empty(details.size, np.int64)
    count = _describe_all(histories, ticks, details, as_record(settings), features, places, np.zeros(1, ROOM))
    return features[:count], places[:count]


def unusualness(features: Floats) -> Floats:
    """A rough order of rows, for choosing which to train on."""
    sizes = np.arcsinh(features[:, : RESIDUALS * SCALES]).reshape(-1, RESIDUALS, SCALES)
    return sizes.mean((1, 2)) + (sizes[:, :, 3:6].max((1, 2)) + np.arcsinh(features[:, FLATNESS])) / 2


@compiled
def size(features: Floats, kind: int) -> float:
    """Of one row's features: a seasonal residual's size in spreads."""
    return features[kind * SCALES + 2]


@compiled
def over_third_record(features: Floats, kind: int) -> float:
    return features[kind * SCALES + 5] / 4


@compiled
def over_recent(features: Floats, kind: int) -> float:
    """A residual's size over its recent mean size."""
    return features[kind * SCALES]

"""Each row's expected value and band, from the level, the calendar, the cycle, the date and recent rows."""

import numpy as np

from offbeat.compilation import Record, compiled, kernel
from offbeat.data.arrays import Floats
from offbeat.evidence.clock import DAY
from offbeat.evidence.expectation import band as bands
from offbeat.evidence.expectation import blend, learning, special_days
from offbeat.evidence.expectation import calendar as calendars
from offbeat.evidence.expectation import cycle as cycles
from offbeat.evidence.expectation import departure as departures
from offbeat.evidence.expectation.records import PERIOD_STEPS
from offbeat.evidence.expectation.state import FIRST_ROWS
from offbeat.evidence.rings import clip, median

LARGEST = 1e15
"""In units. Its square still fits float32."""


@compiled
def _begin(state: Record, value: float, settings: Record, room: Floats) -> None:
    """The origin and the first spread are medians, so that a glitch among the first rows sets neither."""
    state.first[state.rows] = value
    state.rows += 1
    for row in range(state.rows):
        room[row] = state.first[row]
    state.origin = median(room, state.rows)
    if state.rows == FIRST_ROWS:
        for row in range(FIRST_ROWS):
            room[row] = abs(state.first[row] - state.origin)
        state.unit = 2 * median(room, FIRST_ROWS)
        bands.start(state.band, 0.0, 1.0 if state.unit else 0.0, settings)


@compiled
def _take_in(state: Record, tick: Record, raw: float, row: Record) -> None:
    row.steps, row.per_day, row.value = max(abs(tick.slot - state.slot), 1), DAY / tick.step, raw
    if not np.isnan(raw):
        state.unit = state.unit or abs(raw - state.origin)  # until there is a change, any unit gives zeros
        row.value = clip((raw - state.origin) / (state.unit or 1.0), LARGEST)
        if row.value != state.last:
            state.resolution = min(state.resolution or np.inf, abs(row.value - state.last))


@compiled
def _date_effect(state: Record, usual: float) -> tuple[float, float]:
    """What the date adds to the usual forecast, and what it multiplies it by if values are never negative."""
    days = state.special_days
    if not days.effect:
        return 0.0, 1.0
    zero = -state.origin / (state.unit or 1.0)
    if state.was_negative or min(usual, days.effect_on) <= zero:
        return days.effect, 1.0
    share = days.effect / (days.effect_on - zero)
    return share * (usual - zero), max(1 + share, 1.0)


@compiled
def _forecast(state: Record, tick: Record, row: Record, settings: Record) -> None:
    band, calendar, days, forecasts = state.band, state.calendar, state.special_days, row.forecasts
    calendars.enter(calendar, tick, state.level, row.room)
    if tick.timed and not tick.yearly:
        special_days.enter(days, tick.day, settings.special_day, row.room[0])
    else:
        days.effect = days.doubt = 0.0
    before, now, after = calendar.before, calendar.now, calendar.after
    daily = calendars.within_bucket(before.daily, now.daily, after.daily, tick.part)
    weekly = calendars.within_bucket(before.weekly, now.weekly, after.weekly, tick.part)
    forecasts[blend.LEVEL] = state.level
    forecasts[blend.DAILY] = calendar.offset + (1 + calendar.gain) * daily
    forecasts[blend.WEEKLY] = calendar.offset + (1 + calendar.gain) * weekly
    forecasts[blend.PERIODIC] = cycles.forecast(state.cycle, tick.slot, state.level, row.room[0])
    row.usual, disagreement, handicap = blend.blend(state.track_record, forecasts, settings)
    row.effect, factor = _date_effect(state, row.usual)

    least = settings.least_spread * state.resolution + 1e-6 * abs(row.usual) + 1e-12
    row.growth, row.blur = bands.growth_with_level(band, row.usual, settings), handicap * factor
    row.spread = max(band.seasonal * row.growth, least)
    row.local = max(min(band.local, band.seasonal) * row.growth, least)
    row.widened = row.blur * bands.widened(band, row.steps - 1, row.local, row.spread)
    row.doubt = max(disagreement - row.spread**2, 0.0)
    for side in range(2):
        swing = max((now.rise if side else now.fall) - settings.usual_swing * row.spread, 0.0)
        row.swing[side] = (swing**2 + max((2 * side - 1) * days.doubt, 0.0) ** 2) / settings.swing_spreads**2


@compiled
def _keep_continuous(state: Record, row: Record) -> None:
    """A forecast that comes or goes must not make the expectation jump."""
    available = 0
    for kind in range(blend.FORECASTS):
        available += not np.isnan(row.forecasts[kind])
    if available != state.available and row.steps == 1 and state.band.gain and not state.departure.active:
        state.band.offset += state.usual - row.usual
    state.available, state.usual = available, row.usual


@compiled
def _compare(state: Record, tick: Record, row: Record, settings: Record, out: Record) -> None:
    """Find the row's deviations, and write its outlook."""
    band = state.band
    row.residual = row.value - row.effect - row.usual
    local = row.residual - band.offset
    extra = row.doubt + row.swing[int(row.residual > 0)]
    row.deviation = row.residual / np.sqrt((row.blur * row.spread) ** 2 + extra)
    row.local_deviation = local / np.sqrt(row.widened**2 + row.doubt + row.swing[int(local > 0)])
    out.expected = row.usual + row.effect + band.offset
    out.below = np.sqrt((band.tails[0] * row.widened) ** 2 + settings.swing_band**2 * (row.doubt + row.swing[0]))
    out.above = np.sqrt((band.tails[1] * row.widened) ** 2 + settings.swing_band**2 * (row.doubt + row.swing[1]))
    out.deviation = local / (out.above if local > 0 else out.below)
    out.period, out.shift = round(PERIOD_STEPS * state.cycle.period), state.calendar.shift
    out.days, out.was_negative = state.calendar.now.days * tick.timed, state.was_negative


@compiled
def _describe(state: Record, row: Record, settings: Record, out: Record) -> bool:
    """Says whether the row is unprecedented."""
    calendar, band, departure, spread = state.calendar, state.band, state.departure, row.blur * row.spread
    before, now, after, plain = calendar.before, calendar.now, calendar.after, row.value - row.effect
    out.seasonal, out.expected = row.usual + row.effect, row.usual + row.effect + band.offset
    out.seasonal_deviation, out.local_deviation = row.deviation, row.local_deviation
    out.reach, out.tail = band.tails[0] * row.widened, band.tails[int(row.local_deviation > 0)]
    out.smoothness, out.seasonality = row.spread / row.local, np.sqrt(state.track_record.losses[blend.LEVEL])
    out.days, out.known, out.departed = now.days, state.rows, departure.steps * departure.active
    earlier, later = abs(row.residual - calendar.hour_off[0]), abs(row.residual - calendar.hour_off[1])
    out.hour_off = min(earlier, later, abs(row.residual)) / spread
    out.beyond_any_day = out.beyond_most_days = abs(row.residual) / spread
    reach = 0.0
    if now.days:
        lowest, highest = min(before.lowest, now.lowest, after.lowest), max(before.highest, now.highest, after.highest)
        out.beyond_any_day = max(plain - highest, lowest - plain, 0.0) / spread
        reach = settings.unprecedented_share * (highest - lowest) / spread
    if not np.isnan(now.daily):
        low, high = now.daily - now.fall, now.daily + now.rise
        for other in (before, after):
            if not np.isnan(other.daily):
                low, high = min(low, other.daily - other.fall), max(high, other.daily + other.rise)
        out.beyond_most_days = max(plain - high, low - plain, 0.0) / spread
    return min(out.beyond_any_day - reach, abs(row.local_deviation)) > settings.outlier


@compiled
def _turn(state: Record, tick: Record, row: Record, settings: Record) -> None:
    """A series' first level is the normal one, unless it is over too soon to be more than an incident."""
    departure = state.departure
    if departure.active and departure.steps > settings.adopt_at_start * (state.age - departure.steps):
        departures.end_part(departure, state.band.seasonal, settings)
        learning.adopt(state, tick, row, settings)
    departure.steps, state.calendar.bucket = 0, 0


@kernel
def follow(
    states: Record,
    ticks: Record,
    values: Floats,
    patience: Record,
    records: Record,
    turn: bool,
    rows: Record,
    outlooks: Record,
    scales: Floats,
    details: Record,
) -> None:
    """Forecast (streams, channels, rows) into zeroed `outlooks` and `details`, and learn from each row in turn.

    To `turn` is to end a backward pass, so that the same rows can follow in their true order.
    """
    settings, row = records[0], rows[0]
    for stream in range(values.shape[0]):
        for channel in range(values.shape[1]):
            state = states[stream, channel]
            for index in range(values.shape[2]):
                value, tick = values[stream, channel, index], ticks[stream, index]
                outlook, detail = outlooks[stream, channel, index], details[stream, channel, index]
                state.was_negative |= value < 0
                detail.value = outlook.verdict = np.nan
                if state.rows < FIRST_ROWS:
                    outlook.expected = outlook.deviation = np.nan
                    if not np.isnan(value):
                        _begin(state, value, settings, row.room[0])
                        state.slot = tick.slot
                    continue
                _take_in(state, tick, value, row)
                _forecast(state, tick, row, settings)
                _keep_continuous(state, row)
                _compare(state, tick, row, settings, outlook)
                if not np.isnan(value):
                    detail.value = row.value
                    outlook.unprecedented = _describe(state, row, settings, detail)
                    outlook.adopted = learning.learn(state, tick, row, patience[0], settings)
            if turn and state.rows > FIRST_ROWS:
                _turn(state, ticks[stream, -1], row, settings)
            scales[stream, channel, 0, 0], scales[stream, channel, 0, 1] = state.origin, state.unit

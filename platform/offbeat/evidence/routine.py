"""Shape evidence that is usual at this time of day or of the cycle, as a nightly job's is."""

import numpy as np

from offbeat.compilation import Call, Record, compiled, kernel
from offbeat.data.arrays import Floats
from offbeat.data.series import Series
from offbeat.evidence.expectation import calendar, cycle
from offbeat.evidence.expectation.offline import lead_rows, tick_pieces
from offbeat.evidence.expectation.records import PERIOD_STEPS
from offbeat.evidence.rings import lap_of, majority, reference_slot
from offbeat.settings import SettingsGroup, as_record, setting

BUCKETS, LAGS = calendar.SLOTS, calendar.LAGS
ROWS, CYCLES = cycle.SLOTS, cycle.REFERENCES
BYTE_STEPS = 40.0
"""Evidence is kept as one byte: this many times its logarithm."""

ROUTINE = np.dtype(
    [
        ("grid", "i8"),
        ("bucket", "i8"),
        ("by_bucket", "u1", BUCKETS),
        ("bucket_laps", "u1", BUCKETS),
        ("by_row", "u1", ROWS),
        ("row_laps", "u1", ROWS),
    ],
    align=True,
)


class RoutineSettings(SettingsGroup):
    least_evidence: float = setting(3.0, 0, 1e6, "Shape evidence from this size on can be routine.")
    margin: float = setting(1.5, 0, 100, "A repeat is routine up to this many times the usual evidence.")
    jitter_rows: int = setting(4, 0, 64, "How far a repeat may lie from its place in the channel's own cycle.")
    least_period: int = setting(16, 1, ROWS, "In a shorter cycle, a lasting incident would pass for a repeat.")


def bind_routine(
    states: Record, ticks: Record, outlooks: Record, evidence: Floats, settings: RoutineSettings, usual: Floats
) -> Call:
    """Learn from float32 `evidence` (streams, channels, rows). `usual` takes what most days or cycles have here too."""
    return _follow.bind(states, ticks, outlooks, evidence, as_record(settings), np.empty((2, 16)), usual)


def routine_of_series(
    series: Series, clock: Record, outlooks: Record, evidence: Floats, settings: RoutineSettings
) -> Floats:
    """As `bind_routine`, for a whole series (channels, rows). Its first weeks refer to those after them."""
    usual, channels = np.zeros(evidence.shape, np.float32), len(evidence)
    if evidence.max() < settings.least_evidence:
        return usual
    states = np.zeros((1, channels), ROUTINE)

    def follow(span: slice, ticks: Record, direction: int) -> None:
        records, sizes, found = (part[None, :, span][..., ::direction] for part in (outlooks, evidence, usual))
        bind_routine(states, ticks[:, ::direction], records, sizes, settings, found)()

    lead = lead_rows(series, clock["step"].item())
    for span, ticks in reversed(list(tick_pieces(clock.copy(), [series], channels, lead))):
        follow(span, ticks, -1)
    for span, ticks in tick_pieces(clock.copy(), [series], channels):
        follow(span, ticks, 1)
    return usual


@compiled
def _highest(packed: Record, laps: Record, position: int, reach: int, lag: int, size: int) -> int:
    highest = -1
    for near in range(position - reach, position + reach + 1):
        slot = reference_slot(laps, near, lag, size)
        highest = max(highest, packed[slot]) if slot >= 0 else highest
    return highest


@compiled
def _usual(state: Record, tick: Record, period: float, settings: Record, room: Floats) -> float:
    days = weeks = cycles = 0
    for lag in LAGS:
        reach = int(tick.per_cycle > 24)
        highest = _highest(state.by_bucket, state.bucket_laps, state.bucket, reach, lag * tick.per_cycle, BUCKETS)
        if highest >= 0:
            room[0, days] = room[1, weeks] = highest
            days, weeks = days + 1, weeks + (lag >= 7)
    packed = max(majority(room[0], days), majority(room[1], weeks))
    for count in range(1, CYCLES + 1 if period >= settings.least_period else 0):
        room[0, cycles] = _highest(
            state.by_row, state.row_laps, tick.slot, settings.jitter_rows, round(count * period), ROWS
        )
        cycles += room[0, cycles] >= 0
    return np.expm1(max(packed, majority(room[0], cycles)) / BYTE_STEPS)


@kernel
def _follow(
    states: Record, ticks: Record, outlooks: Record, evidence: Floats, records: Record, room: Floats, out: Floats
) -> None:
    settings = records[0]
    for stream in range(evidence.shape[0]):
        for channel in range(evidence.shape[1]):
            state = states[stream, channel]
            for index in range(evidence.shape[2]):
                tick, outlook, size = (
                    ticks[stream, index],
                    outlooks[stream, channel, index],
                    evidence[stream, channel, index],
                )
                out[stream, channel, index] = 0
                if np.isnan(outlook.deviation):
                    continue
                if tick.grid != state.grid:
                    state.grid, state.bucket_laps[:] = tick.grid, 0
                bucket = tick.bucket + outlook.shift
                slot, row = bucket % BUCKETS, tick.slot % ROWS
                if bucket != state.bucket:
                    state.bucket, state.by_bucket[slot], state.bucket_laps[slot] = bucket, 0, lap_of(bucket, BUCKETS)
                packed = 0
                if size > settings.least_evidence / 2:
                    packed = int(min(BYTE_STEPS * np.log1p(size), 255.0))
                    usual = _usual(state, tick, outlook.period / PERIOD_STEPS, settings, room)
                    if usual >= settings.least_evidence and not outlook.unprecedented:
                        out[stream, channel, index] = min(size, settings.margin * usual)
                state.by_bucket[slot] = max(state.by_bucket[slot], packed)
                state.by_row[row], state.row_laps[row] = packed, lap_of(tick.slot, ROWS)

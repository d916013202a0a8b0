"""Where each row lies in time: its step, its gap from the row before, and its place in the calendar."""

import numpy as np

from offbeat.compilation import Call, Record, compiled, kernel
from offbeat.data.arrays import Floats

DAY = 86_400.0
YEAR = 365.25 * DAY
UNTIMED_STEP = 60.0
"""Rows without times are laid out a minute apart, so that a period that divides 1,440 rows fits the calendar."""
BUCKETS_PER_DAY = np.array([144, 96, 72, 48, 24, 12, 8, 6, 4, 3, 2, 1])
BUCKETS_PER_YEAR = np.array([122, 52, 26, 12, 4, 2, 1])
"""At steps longer than a day, the calendar's cycle is the year."""
RECENT_STEPS = 15
STEP_TOLERANCE = 1.25
LONGEST_SETBACK = 7200.0
"""A local clock may go back by this many seconds."""
FIRST_BUCKET = 2**20

CLOCK = np.dtype(
    [
        ("rows", "i8"),
        ("seconds", "f8"),  # of the latest row; NaN before the first
        ("elapsed", "f8"),
        ("timed", "?"),
        ("detached", "?"),  # whether the rows so far were a history, which the next need not follow
        ("step", "f8"),
        ("recent", "f8", RECENT_STEPS),  # the latest steps
        ("measured", "i8"),  # how many steps there have been; negative if the step is known beforehand
        ("slot", "i8"),
        ("grid", "i8"),
        ("cycle", "f8"),
        ("per_cycle", "i8"),
        ("phase", "f8"),
        ("position", "f8"),  # in buckets since 1970
        ("bucket", "i8"),
        ("day", "i8"),
    ],
    align=True,
)
TICK = np.dtype(
    [
        ("row", "i8"),
        ("seconds", "f8"),
        ("elapsed", "f8"),  # seconds since the first row, which rise even if the times go back
        ("timed", "?"),
        ("yearly", "?"),  # whether the cycle is a year, and not a day
        ("step", "f8"),
        ("slot", "i8"),  # counts steps, absent samples included
        ("grid", "i8"),  # changes when the buckets stop being comparable with earlier ones
        ("per_cycle", "i8"),
        ("bucket", "i8"),
        ("part", "f8"),  # from -0.5 to 0.5 within the bucket
        ("day", "i8"),  # the local date, in days since 1970
    ],
    align=True,
)


def new_clock() -> Record:
    """Its step is learned from the times."""
    clock = np.zeros((), CLOCK)
    clock["seconds"], clock["step"] = np.nan, UNTIMED_STEP
    clock["bucket"] = clock["slot"] = FIRST_BUCKET
    return clock


def advance_clocks(clocks: Record, seconds: Floats, utc_offsets: Floats) -> Record:
    """Ticks (streams, rows), for epoch seconds. NaN stands for one step after the row before.

    A row whose offset is NaN only stands in for an absent sample, and does not move the clock.
    """
    ticks = np.empty(seconds.shape, TICK)
    bind_clocks(clocks, seconds, utc_offsets, ticks)()
    return ticks


def bind_clocks(clocks: Record, seconds: Floats, utc_offsets: Floats, ticks: Record) -> Call:
    return _advance.bind(clocks, seconds, utc_offsets, ticks)


@compiled
def _measure_step(clock: Record, elapsed: float) -> None:
    """Follow a low quantile of the latest steps, since gaps are commoner than extra rows."""
    clock.recent[clock.measured % RECENT_STEPS] = elapsed
    clock.measured += 1
    if clock.measured > 1 and 1 / STEP_TOLERANCE < elapsed / clock.step < STEP_TOLERANCE:
        return
    count, usual = min(clock.measured, RECENT_STEPS), np.inf
    for candidate in clock.recent[:count]:
        at_most = 0
        for other in clock.recent[:count]:
            at_most += other <= candidate
        if 3 * at_most > count:
            usual = min(usual, candidate)
    if clock.measured == 1 or not 1 / STEP_TOLERANCE < usual / clock.step < STEP_TOLERANCE:
        clock.step = usual


@compiled
def _choose_grid(clock: Record, local: float) -> None:
    cycle, choices = (YEAR, BUCKETS_PER_YEAR) if clock.step > 1.5 * DAY else (DAY, BUCKETS_PER_DAY)
    count = choices[0]
    for choice in choices:
        if abs(np.log(choice * clock.step / cycle)) < abs(np.log(count * clock.step / cycle)):
            count = choice
    if cycle != clock.cycle or count != clock.per_cycle:
        clock.grid, clock.cycle, clock.per_cycle = clock.grid + 1, cycle, count
        # Rows lie in the middle of their steps, so that jitter does not move them to another bucket.
        step = cycle / count if cycle == YEAR else min(clock.step, cycle / count)
        clock.phase = local % step - step / 2
        clock.position = (local - clock.phase) * count / cycle


@compiled
def _move_on(clock: Record, local: float) -> None:
    """Whole weeks without rows are left out, so that what was learned before a long gap still serves."""
    width = clock.cycle / clock.per_cycle
    position = (local - clock.phase) / width
    if -LONGEST_SETBACK <= (position - clock.position) * width < 0:
        return
    moved = int(np.floor(position) - np.floor(clock.position))
    if moved != 0:
        clock.bucket += (moved - 1) % (clock.per_cycle * (7 if clock.cycle == DAY else 1)) + 1
    clock.position = position


@compiled
def _attach(clock: Record, now: float) -> None:
    """Unless the times show that a row follows the history, its place in any cycle of rows is unknown."""
    clock.detached, clock.rows, clock.measured = False, 0, min(clock.measured, RECENT_STEPS)
    if not (clock.timed and now > clock.seconds):
        clock.slot, clock.seconds = clock.slot + FIRST_BUCKET, np.nan
    if np.isnan(now):
        clock.timed, clock.per_cycle = False, 0
        clock.step = UNTIMED_STEP if clock.measured >= 0 else clock.step


@compiled
def _take_time(clock: Record, now: float, utc_offset: float) -> None:
    if clock.detached:
        _attach(clock, now)
    step, is_first = clock.step, np.isnan(clock.seconds)
    if np.isnan(now):
        now = 0.0 if is_first else clock.seconds + step
    elif not clock.timed:
        clock.timed, clock.per_cycle, is_first = True, 0, True
    elif now > clock.seconds and clock.measured >= 0:
        _measure_step(clock, now - clock.seconds)
    local = now + utc_offset
    if clock.step != step or not clock.per_cycle:
        _choose_grid(clock, local)
    _move_on(clock, local)
    passed = clock.step if is_first or now < clock.seconds else now - clock.seconds
    clock.slot += max(round(min(passed / clock.step, 1e9)), 1)
    # Daily rows at local midnight may be stamped a little before it in UTC.
    clock.day = np.floor((local + (DAY / 8 if clock.per_cycle == 1 else 0)) / DAY)
    clock.elapsed, clock.seconds = clock.elapsed + passed, now


@kernel
def _advance(clocks: Record, seconds: Floats, utc_offsets: Floats, ticks: Record) -> None:
    for stream in range(len(clocks)):
        clock = clocks[stream]
        for row in range(seconds.shape[1]):
            offset = utc_offsets[stream, row]
            if not np.isnan(offset) or not clock.per_cycle:
                _take_time(clock, seconds[stream, row], 0.0 if np.isnan(offset) else offset)
            tick = ticks[stream, row]
            tick.row, tick.seconds, tick.elapsed, tick.step = clock.rows, clock.seconds, clock.elapsed, clock.step
            tick.slot, tick.grid, tick.per_cycle, tick.bucket = clock.slot, clock.grid, clock.per_cycle, clock.bucket
            tick.timed, tick.yearly = clock.timed, clock.cycle == YEAR
            tick.part, tick.day = clock.position % 1 - 0.5, clock.day
            clock.rows += 1

"""Put one series' rows in time order, and find its step and its gaps."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from offbeat.data.arrays import Floats, Ints
from offbeat.data.zones import has_clock_change, is_clock_change

HOUR = 3600.0
STRAY_SECONDS = 5 * 365 * 24 * HOUR
REGULAR_SHARE = 0.6
ON_GRID_SHARE = 0.95
SILENT_STEPS = 50
SILENT_SHARE = 0.05
CLOCK_CHANGES = "clock changes"
LONG_GAP_ROWS = 16
"""The rows of NaN for a gap too long to fill: enough that the join does not look like an incident."""


@dataclass(frozen=True)
class Timeline:
    rows: Ints
    """Positions in the input, or -1 for an absent sample."""
    seconds: Floats
    """Rising, with clock changes undone."""
    step: float | None
    absent: Ints | None = None
    """How many samples are absent after each input row but the last, however many rows stand in for them."""


def arrange(rows: Ints, seconds: Floats, wall_clock: bool, fill_gaps: bool, repairs: Counter[str]) -> Timeline:
    """`wall_clock` says that the times are local ones with no offset, so that they may jump by an hour."""
    steps = seconds[1:] - seconds[:-1]
    if len(steps) and (step := float(steps[0])) > 0 and not np.count_nonzero(steps != step):
        return Timeline(rows, seconds, step)
    if _lacks_only_samples(seconds, steps, wall_clock):
        return _with_gaps(rows, seconds, fill_gaps)
    if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
        rows, seconds = rows[::-1], seconds[::-1]
        repairs["series that ran newest first"] += 1
    seconds = _repair_stray_dates(seconds, repairs)
    if wall_clock:
        seconds = _undo_clock_changes(seconds, repairs)
    if falls := _count_falls(seconds):
        repairs["rows out of order"] += falls
        order = np.argsort(seconds, kind="stable")
        rows, seconds = rows[order], seconds[order]
    repairs["rows that repeat a time"] += int(np.count_nonzero(seconds[1:] == seconds[:-1]))
    return _with_gaps(rows, seconds, fill_gaps)


def _lacks_only_samples(seconds: Floats, steps: Floats, wall_clock: bool) -> bool:
    """A quick test that spares most series of a fleet the search for other faults."""
    if not (len(steps) and (shortest := steps.min()) > 0 and seconds[-1] - seconds[0] <= STRAY_SECONDS):
        return False
    return not wall_clock or shortest > HOUR or not has_clock_change(int(seconds[0] // HOUR), int(seconds[-1] // HOUR))


def _count_falls(seconds: Floats) -> int:
    return int(np.count_nonzero(seconds[1:] < seconds[:-1]))


def usual_step(seconds: Floats) -> float | None:
    """The lower median of the steps forward."""
    steps = seconds[1:] - seconds[:-1]
    forward = steps[steps > 0]
    forward.sort()
    return float(forward[(len(forward) - 1) // 2]) if len(forward) else None


def _repair_stray_dates(seconds: Floats, repairs: Counter[str]) -> Floats:
    """A row dated years from the rest, as when a clock resets to 1970, stays between its neighbours."""
    if len(seconds) < 10 or np.ptp(seconds) <= STRAY_SECONDS:
        return seconds
    early, middle, late = np.quantile(seconds, [0.1, 0.5, 0.9])
    stray = np.abs(seconds - middle) > max(STRAY_SECONDS, 5 * (late - early))
    if not stray.any():
        return seconds
    repairs["rows dated years from the rest"] += int(stray.sum())
    rows = np.arange(len(seconds))
    drift = rows * (usual_step(seconds[~stray]) or 0)
    return np.where(stray, drift + np.interp(rows, rows[~stray], (seconds - drift)[~stray]), seconds)


def _undo_clock_changes(seconds: Floats, repairs: Counter[str]) -> Floats:
    """Make local times of an unknown zone run on evenly. Sorting would interleave the rows of a repeated hour."""
    step, steps = usual_step(seconds), np.diff(seconds)
    if step is None or step > HOUR or _count_falls(seconds) > max(1, 0.01 * len(steps)):
        return seconds
    back, forward = _steps_back(seconds, steps, step), _steps_forward(seconds, steps, step)
    if not len(back) + len(forward):
        return seconds
    repairs[CLOCK_CHANGES] += len(back) + len(forward)
    rows = np.arange(len(seconds))
    return seconds + HOUR * (np.searchsorted(back, rows) - np.searchsorted(forward, rows))


def _steps_back(seconds: Floats, steps: Floats, step: float) -> Ints:
    """The rows after which the clock goes back an hour."""
    (rows,) = np.nonzero((steps < step / 2) & (steps >= -HOUR))
    one_hour = np.abs(steps[rows] - step + HOUR) < step / 2
    likely = one_hour | (steps[rows] < -HOUR / 2)
    if not likely.any():
        return rows[:0]
    rows, one_hour = rows[likely], one_hour[likely]
    known = is_clock_change(seconds[rows + 1], forward=False)
    # On any other date, the hour must be played again exactly: a few misplaced or repeated rows are no clock change.
    even = np.abs(np.pad(steps, 1, constant_values=step) - step) < step / 2
    replayed = np.abs(seconds[(rows + 1 - round(HOUR / step)).clip(0)] - seconds[rows + 1]) < step / 2
    rows = rows[known | (one_hour & (steps[rows] < 0) & replayed & even[rows] & even[rows + 2])]
    return rows[np.diff(seconds[rows], prepend=-np.inf) > 24 * HOUR]


def _steps_forward(seconds: Floats, steps: Floats, step: float) -> Ints:
    """The rows that are followed by a gap of exactly an hour that clocks skip."""
    (rows,) = np.nonzero(np.abs(steps - step - HOUR) < step / 2)
    return rows[is_clock_change(seconds[rows] + steps[rows] / 2, forward=True)] if len(rows) else rows


def _with_gaps(rows: Ints, seconds: Floats, fill: bool) -> Timeline:
    if (step := usual_step(seconds)) is None:
        return Timeline(rows, seconds, None)
    spans = (seconds[1:] - seconds[:-1]) / step
    whole = np.rint(spans)
    absent = np.minimum(np.maximum(whole - 1, 0), 2**53).astype(np.int64)  # `clip` takes three times as long
    if not np.count_nonzero(absent):
        return Timeline(rows, seconds, step)
    on_grid = np.abs(spans - whole) < 0.25
    regular = np.count_nonzero(on_grid & (whole == 1)) / len(spans) >= REGULAR_SHARE
    if not regular or np.count_nonzero(on_grid) / len(spans) < ON_GRID_SHARE:
        # With uneven steps nothing is due at any one time, so only a long silence is a gap.
        return Timeline(rows, seconds, step, absent * (spans > max(SILENT_STEPS, SILENT_SHARE * spans.sum())))
    added = np.minimum(absent, LONG_GAP_ROWS) if absent.sum() > len(spans) / 2 else absent
    places = np.arange(len(rows))
    places[1:] += added.cumsum()
    if not fill or places[-1] > 2 * len(spans):
        return Timeline(rows, seconds, step, absent)
    filled = np.full(places[-1] + 1, -1)
    filled[places] = rows
    return Timeline(filled, np.interp(np.arange(len(filled)), places, seconds), step, absent)

"""Put one series' rows in time order, and find its step and its gaps."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from offbeat.data.arrays import Floats, Ints

HOUR = 3600.0
STRAY_SECONDS = 5 * 365 * 24 * HOUR
REGULAR_SHARE = 0.6
ON_GRID_SHARE = 0.95
LONG_GAP_ROWS = 16
"""What stands in for a gap too long to fill: enough to keep the seam from looking like an incident."""


@dataclass(frozen=True)
class Timeline:
    rows: Ints
    """Positions in the input, or -1 for an absent sample."""
    seconds: Floats
    """Rising, with clock changes undone."""
    step: float | None


def arrange(rows: Ints, seconds: Floats, wall_clock: bool, fill_gaps: bool, repairs: Counter[str]) -> Timeline:
    """`wall_clock` says that the times are local ones with no offset, so that they may jump by an hour."""
    steps = seconds[1:] - seconds[:-1]
    if len(steps) and steps[0] > 0 and not np.count_nonzero(steps != steps[0]):
        return Timeline(rows, seconds, float(steps[0]))
    if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
        rows, seconds = rows[::-1], seconds[::-1]
        repairs["series that ran newest first"] += 1
    seconds = _bring_back_strays(seconds, repairs)
    if wall_clock:
        seconds = _undo_clock_changes(seconds, -HOUR, repairs)
    if falls := _count_falls(seconds):
        repairs["rows out of order"] += falls
        order = np.argsort(seconds, kind="stable")
        rows, seconds = rows[order], seconds[order]
    if wall_clock:
        seconds = _undo_clock_changes(seconds, HOUR, repairs)
    repairs["rows that repeat a time"] += int(np.count_nonzero(seconds[1:] == seconds[:-1]))
    timeline = Timeline(rows, seconds, _usual_step(seconds))
    return _fill_gaps(timeline, repairs) if fill_gaps else timeline


def _count_falls(seconds: Floats) -> int:
    return int(np.count_nonzero(seconds[1:] < seconds[:-1]))


def _usual_step(seconds: Floats) -> float | None:
    """The lower median of the steps forward."""
    steps = np.diff(seconds)
    forward = np.sort(steps[steps > 0])
    return float(forward[(len(forward) - 1) // 2]) if len(forward) else None


def _bring_back_strays(seconds: Floats, repairs: Counter[str]) -> Floats:
    """A row dated years from the rest, as when a clock resets to 1970, stays between its neighbours."""
    if len(seconds) < 10 or np.ptp(seconds) <= STRAY_SECONDS:
        return seconds
    early, middle, late = np.quantile(seconds, [0.1, 0.5, 0.9])
    stray = np.abs(seconds - middle) > max(STRAY_SECONDS, 5 * (late - early))
    if not stray.any():
        return seconds
    repairs["rows dated years from the rest"] += int(stray.sum())
    rows = np.arange(len(seconds))
    drift = rows * (_usual_step(seconds[~stray]) or 0)
    return np.where(stray, drift + np.interp(rows, rows[~stray], (seconds - drift)[~stray]), seconds)


def _undo_clock_changes(seconds: Floats, jump: float, repairs: Counter[str]) -> Floats:
    """`jump` is an hour forward or back."""
    step, steps = _usual_step(seconds), np.diff(seconds)
    if step is None or step > HOUR or _count_falls(seconds) > 0.01 * len(steps):
        return seconds
    (rows,) = np.nonzero(np.abs(steps - step - jump) < step / 2)
    if not len(rows):
        return seconds
    # Clocks change in the small hours of a Sunday in spring or autumn; any other such jump is a real gap or overlap.
    after = pd.to_datetime(seconds[rows + 1], unit="s")
    rows = rows[(after.day_of_week == 6) & (after.hour <= 4) & after.month.isin([3, 4, 9, 10, 11])]
    repairs["clock changes"] += len(rows)
    return seconds - jump * np.searchsorted(rows, np.arange(len(seconds)))


def _fill_gaps(timeline: Timeline, repairs: Counter[str]) -> Timeline:
    if timeline.step is None:
        return timeline
    spans = np.diff(timeline.seconds) / timeline.step
    whole = spans.round()
    absent = np.maximum(whole - 1, 0)
    on_grid = np.abs(spans - whole) < 0.25
    regular = np.count_nonzero(on_grid & (whole == 1)) / len(spans) >= REGULAR_SHARE
    if not absent.any() or not regular or np.count_nonzero(on_grid) / len(spans) < ON_GRID_SHARE:
        return timeline
    if absent.sum() > len(spans) / 2:
        absent = absent.clip(max=LONG_GAP_ROWS)
    if (added := int(absent.sum())) > len(spans):
        return timeline
    repairs["absent samples"] += added
    places = np.append(0, np.cumsum(absent + 1)).astype(int)
    rows = np.full(places[-1] + 1, -1)
    rows[places] = timeline.rows
    return Timeline(rows, np.interp(np.arange(len(rows)), places, timeline.seconds), timeline.step)

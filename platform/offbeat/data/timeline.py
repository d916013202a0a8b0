"""Put one series' rows in time order, and find its step and its gaps."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from offbeat.data.arrays import Floats, Ints

HOUR = 3600.0
STRAY_SECONDS = 5 * 365 * 24 * HOUR
REGULAR_SHARE = 0.6
LONG_GAP_ROWS = 16
"""What stands in for a gap too long to fill: enough to keep the seam from looking like an incident."""


@dataclass(frozen=True)
class Timeline:
    order: Ints
    """Positions in the input, or -1 for an absent sample."""
    seconds: Floats
    """Rising, with clock changes undone."""
    step: float | None


def arrange(seconds: Floats, wall_clock: bool, fill_gaps: bool, repairs: Counter[str]) -> Timeline:
    """`wall_clock` says that the times are local ones with no offset, so that they may jump by an hour."""
    order = np.arange(len(seconds))
    steps = np.diff(seconds)
    if len(steps) and steps[0] > 0 and (steps == steps[0]).all():
        return Timeline(order, seconds, float(steps[0]))
    if (steps < 0).sum() > (steps > 0).sum():
        order, seconds = order[::-1], seconds[::-1]
        repairs["series that ran newest first"] += 1
    seconds = _bring_back_strays(seconds, repairs)
    if wall_clock:
        seconds = _undo_clock_changes(seconds, repairs, backwards=True)
    if disordered := int((np.diff(seconds) < 0).sum()):
        repairs["rows out of order"] += disordered
        sorting = np.argsort(seconds, kind="stable")
        order, seconds = order[sorting], seconds[sorting]
    if wall_clock:
        seconds = _undo_clock_changes(seconds, repairs, backwards=False)
    repairs["rows that repeat a time"] += int((np.diff(seconds) == 0).sum())
    timeline = Timeline(order, seconds, _usual_step(seconds))
    return _fill_gaps(timeline, repairs) if fill_gaps else timeline


def _usual_step(seconds: Floats) -> float | None:
    steps = np.diff(seconds)
    return float(np.quantile(steps[steps > 0], 0.5, method="lower")) if (steps > 0).any() else None


def _bring_back_strays(seconds: Floats, repairs: Counter[str]) -> Floats:
    """A row dated years from the rest, as when a clock resets to 1970, stays between its neighbours."""
    if len(seconds) < 10:
        return seconds
    early, middle, late = np.quantile(seconds, [0.1, 0.5, 0.9])
    stray = np.abs(seconds - middle) > max(STRAY_SECONDS, 5 * (late - early))
    if not stray.any():
        return seconds
    repairs["rows dated years from the rest"] += int(stray.sum())
    rows = np.arange(len(seconds))
    drift = rows * (_usual_step(seconds[~stray]) or 0)
    return np.where(stray, drift + np.interp(rows, rows[~stray], (seconds - drift)[~stray]), seconds)


def _undo_clock_changes(seconds: Floats, repairs: Counter[str], backwards: bool) -> Floats:
    step, steps = _usual_step(seconds), np.diff(seconds)
    if step is None or step > HOUR or (steps < 0).mean() > 0.01:
        return seconds
    jump = -HOUR if backwards else HOUR
    (rows,) = np.nonzero(np.abs(steps - step - jump) < step / 2)
    # Clocks change in the small hours of a Sunday in spring or autumn; any other such jump is a real gap or overlap.
    after = pd.to_datetime(seconds[rows + 1], unit="s")
    rows = rows[(after.day_of_week == 6) & (after.hour <= 4) & after.month.isin([3, 4, 9, 10, 11])]
    repairs["clock changes"] += len(rows)
    return seconds - jump * np.searchsorted(rows, np.arange(len(seconds)))


def _fill_gaps(timeline: Timeline, repairs: Counter[str]) -> Timeline:
    if timeline.step is None:
        return timeline
    spans = np.diff(timeline.seconds) / timeline.step
    absent = (spans.round() - 1).clip(0)
    on_grid = np.abs(spans - spans.round()) < 0.25
    if not absent.any() or (np.abs(spans - 1) < 0.25).mean() < REGULAR_SHARE or on_grid.mean() < 0.95:
        return timeline
    if absent.sum() > len(spans) / 2:
        absent = absent.clip(max=LONG_GAP_ROWS)
    if absent.sum() > len(spans):
        return timeline
    repairs["absent samples"] += int(absent.sum())
    places = np.append(0, np.cumsum(absent + 1)).astype(int)
    order = np.full(places[-1] + 1, -1)
    order[places] = timeline.order
    return Timeline(order, np.interp(np.arange(len(order)), places, timeline.seconds), timeline.step)

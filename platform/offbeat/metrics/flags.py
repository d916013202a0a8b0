"""Measures of how well alarms match labelled events. Each needs at least one labelled row."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from offbeat.data.arrays import Flags, Floats, Ints, runs

ALARM_GAP = 32
TOLERANCE = 100


def point_f1(labels: Flags, flags: Flags) -> float:
    return float(2 * (labels & flags).sum() / (labels.sum() + flags.sum()))


def point_adjusted_f1(labels: Flags, flags: Flags) -> float:
    """Point F1 once any flag in an event counts for all its rows. It flatters random flags."""
    starts, stops = runs(labels)
    adjusted = flags.copy()
    adjusted[labels] = np.repeat(any_within(flags, starts, stops), stops - starts)
    adjusted[0] = flags[0]  # the field's common implementation never adjusts the first row
    return point_f1(labels, adjusted)


def count_alarms(flags: Flags) -> int:
    """Runs of flags, counting those up to `ALARM_GAP` rows apart as one."""
    return len(runs(flags, ALARM_GAP)[0])


def event_f1(labels: Flags, flags: Flags) -> float:
    """F1 of events hit and of alarms within `TOLERANCE` rows of one. One endless alarm earns 0."""
    if not (labels & flags).any():
        return 0.0
    useful = any_within(flags & maximum_filter1d(labels, 2 * TOLERANCE + 1), *runs(flags, ALARM_GAP))
    quiet = 1 - (flags & ~labels).sum() / max((~labels).sum(), 1)
    return harmonic_mean(useful.mean() * quiet, any_within(flags, *runs(labels)).mean())


def affiliation_f1(labels: Flags, flags: Flags) -> float:
    """Affiliation F1 (Huet et al., KDD 2022): how much nearer alarms and events lie than chance would put them."""
    starts, stops = runs(labels)
    borders = np.concatenate([[0], (stops[:-1] + starts[1:]) / 2, [len(labels)]])
    precisions, recalls = [], []
    for start, stop, left, right in zip(starts, stops, borders[:-1], borders[1:], strict=True):
        # Both integrands are linear between quarter rows, so their values at the midpoints give the exact mean.
        grid = np.arange(left + 1 / 8, right, 1 / 4)
        alarms, event = grid[flags[grid.astype(int)]], grid[(grid > start) & (grid < stop)]
        if not len(alarms):
            recalls.append(0.0)
            continue
        miss = np.maximum(start - alarms, alarms - stop)
        nearer = stop - start + np.minimum(miss, start - left) + np.minimum(miss, right - stop)
        precisions.append(np.where(miss < 0, 1, 1 - nearer / (right - left)).mean())
        miss = (_distance(event, alarms) - 1 / 8).clip(0)
        recalls.append((1 - (np.minimum(miss, event - left) + np.minimum(miss, right - event)) / (right - left)).mean())
    return harmonic_mean(np.mean(precisions), np.mean(recalls)) if precisions else 0.0


def _distance(points: Floats, targets: Floats) -> Floats:
    padded = np.concatenate([[-np.inf], targets, [np.inf]])
    after = np.searchsorted(padded, points)
    return np.minimum(padded[after] - points, points - padded[after - 1])


def any_within(flags: Flags, starts: Ints, stops: Ints) -> Flags:
    """Whether each span of rows holds a flag. Spans may reach past either end."""
    total = np.append(0, np.cumsum(flags))
    return total[stops.clip(max=len(flags))] > total[starts.clip(0)]


def harmonic_mean(precision: float | np.floating, recall: float | np.floating) -> float:
    return float(2 * precision * recall / (precision + recall)) if precision + recall else 0.0

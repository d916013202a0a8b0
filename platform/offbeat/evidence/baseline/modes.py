"""Whether a history is that of a machine that is switched between modes, such as speeds and stops."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from offbeat.data.arrays import Flags, Floats, Ints, runs
from offbeat.evidence.baseline.settings import BaselineSettings
from offbeat.evidence.clock import DAY

SAME_TIME = 900.0
"""Seconds within which changes on different days are at the same time."""
SCHEDULE_DAYS = 7


class Modes(NamedTuple):
    least_jump: Floats
    """For each channel; infinite where modes do not move it."""
    usual_jump: Floats
    is_settled: Flags
    """For each row: whether slow channels have had the time to follow the last change."""
    is_moving: Flags
    """For each row: whether it is in the midst of a change."""


def find_modes(values: Floats, local_seconds: Floats | None, settings: BaselineSettings) -> Modes:
    """For (rows, channels) without NaN, in units of noise.

    Changes on a schedule are left to the calendar, which can miss them. So are the levels of one channel without
    timestamps, which may be the shape of a signal.
    """
    width, never, no_rows = settings.jump_rows, np.full(values.shape[1], np.inf), np.zeros(len(values), bool)
    none = Modes(never, never, ~no_rows, no_rows)
    is_varying = np.ptp(values, axis=0) > 0
    if len(values) < 8 * width:
        return none
    medians = np.stack([median_filter(channel, width + 1, mode="nearest") for channel in values.T], 1)
    moves = np.abs(medians[width:] - medians[:-width])
    least = settings.jump_size * np.maximum(np.median(moves, 0), 0.5)
    is_jump = moves > least
    needed = max(settings.jump_channels * is_varying.sum(), 1 + (local_seconds is None))
    is_change = is_jump.sum(1) >= needed
    starts, stops = runs(is_change)
    if not len(starts):
        return none
    changes = (starts + stops + width) // 2
    sizes = np.maximum.reduceat(moves, np.stack([starts, stops.clip(max=len(moves) - 1)], 1).ravel())[::2]
    is_moved = (sizes > least).mean(0) >= 1 / 3
    is_changing = np.pad(is_change, (width // 2, width - width // 2))
    if not is_moved.any() or np.median(_explained(values[:, is_moved], is_changing)) < settings.mode_share:
        return none
    if local_seconds is not None and _are_scheduled(local_seconds, changes, settings):
        return none
    before, after = 2 * width, settings.settling_rows // 2
    is_near = maximum_filter1d(is_changing, before + after + 1, origin=(after - before) // 2)
    least_jump, usual_jump = np.where(is_moved, [least, np.median(sizes, 0).clip(least)], np.inf)
    return Modes(least_jump, usual_jump, ~is_near, is_changing)


def _explained(values: Floats, is_changing: Flags) -> Floats:
    """The share of each channel's variance that does not lie within the stretches between changes."""
    offsets, (starts, stops) = values - values.mean(0), runs(~is_changing)
    sums = np.pad(offsets.cumsum(0), ((1, 0), (0, 0)))
    within = np.square(offsets[~is_changing]).sum(0) - ((sums[stops] - sums[starts]) ** 2).T @ (1 / (stops - starts))
    return 1 - within / np.square(offsets).sum(0)


def _are_scheduled(seconds: Floats, changes: Ints, settings: BaselineSettings) -> bool:
    """Whether all changes but those of one incident come at the same time on many days."""
    days = (seconds[-1] - seconds[0]) / DAY
    times = np.sort(seconds[changes] % DAY)
    around = np.concatenate([times - DAY, times, times + DAY])
    alike = around.searchsorted(times + SAME_TIME, "right") - around.searchsorted(times - SAME_TIME)
    # Frequent changes meet by chance.
    is_scheduled = alike >= max(settings.schedule_share * days, 4 * len(times) * 2 * SAME_TIME / DAY)
    return bool(round(days) >= SCHEDULE_DAYS and is_scheduled.any() and np.count_nonzero(~is_scheduled) <= 2)

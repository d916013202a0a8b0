"""Offline: where a whole series' shape evidence is news enough to alarm alone."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from offbeat.alarms.weighing import WeighingSettings
from offbeat.compilation import Record
from offbeat.data.arrays import Flags, Floats, runs
from offbeat.evidence.expectation.records import CHANGING
from offbeat.evidence.scores import Evidence


def find_news(
    evidence: Evidence,
    shape: Floats,
    outlooks: Record,
    events_per_row: float,
    settling_rows: int,
    settings: WeighingSettings,
) -> Flags:
    """Given the shape ratio (rows,) and `OUTLOOK` records (channels, rows)."""
    if not (shape > 1).any():
        return shape > 1
    is_expected = _is_foreseen(outlooks, settings) | _is_near_change(outlooks, settling_rows)
    return _stands_out(shape, int(evidence.by_channel.any(0).sum()), events_per_row, settings) & ~is_expected


def _is_near_change(outlooks: Record, rows: int) -> Flags:
    """The rows of a whole series that lie up to so many before a change of mode, or just after one."""
    return maximum_filter1d((outlooks["mode"] == CHANGING).any(0), rows + 1, origin=-((rows + 1) // 2))


def _stands_out(shape: Floats, channels: int, events_per_row: float, settings: WeighingSettings) -> Flags:
    """The runs of a whole series' shape ratio that are clear of its ordinary peaks, or among its strongest.

    Real series have more small oddities than generated ones. No incident, however large, makes another ordinary.
    """
    heights = shape.copy()
    for start, stop in zip(*runs(shape > 1, settings.peak_rows), strict=True):
        heights[start:stop] = shape[start:stop].max()
    is_peak = heights == maximum_filter1d(heights, 2 * settings.peak_rows + 1)
    is_peak[1:] &= heights[1:] != heights[:-1]
    allowed = max(int(settings.budget_share * events_per_row * len(shape)), 1)
    peaks = np.pad(np.sort(heights[is_peak])[::-1], (0, allowed + settings.ordinary_peak))
    clear, strongest = (
        settings.ordinary_margin * peaks[settings.ordinary_peak - 1],
        settings.tie_share * peaks[allowed - 1],
    )
    certain = 1 + (settings.certain_shape_ratio - 1) / max(channels, 1) ** settings.certain_power
    return heights > min(clear, strongest, certain)


def _is_foreseen(outlooks: Record, settings: WeighingSettings) -> Flags:
    """The rows around sharp edges that came as expected, given a whole series' records (channels, rows)."""
    moves = np.abs(np.diff(outlooks["expected"], prepend=np.float32("nan")))
    has_jumped = (moves > settings.foreseen_jump * outlooks["above"]).any(0)
    has_missed = (np.abs(outlooks["deviation"]) > settings.foreseen_miss).any(0)
    near_jump, near_miss = maximum_filter1d(np.stack([has_jumped, has_missed]), 2 * settings.foreseen_rows + 1)
    return near_jump & ~near_miss

"""One channel's evidence, from the network, the memory and single points."""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from offbeat.data.arrays import Floats
from offbeat.detectors.dada.memory import OVERLAP, Novelty
from offbeat.detectors.scaling import quantiles

HEAD_WEIGHT = 9.0
POINT_WEIGHT = 0.5
WIDTH_POWER = 0.2
"""Wide windows average an anomaly with its surroundings, so their evidence is scaled up a little."""
STRONGEST_WIDTH_SHARE = 0.5
SMOOTHING_ROWS = 17
UNSMOOTHED_SHARE = 0.3
PLACING_WIDTH = 64
FOCUS_SOFTNESS = 4.0
SHOULDER_KNEE = 8.0
"""Bounds the evidence around an incident, so that it does not outrank other incidents."""


def fuse(values: Floats, network: Floats, memory: dict[int, Floats]) -> tuple[Floats, Floats]:
    """Two curves (channels, rows), about 0 where normal: one that ranks, and one that places.

    A wide window is novel wherever it touches an anomaly. That ranks the surroundings of an incident well, but would
    make a spike an event of hundreds of rows. So in the second curve, wide evidence goes where finer evidence is.
    """
    rows = values.shape[1]
    smoothed = uniform_filter1d(network, SMOOTHING_ROWS, axis=1)
    fine = HEAD_WEIGHT * (smoothed + UNSMOOTHED_SHARE * (network - smoothed)) + _spikiness(values)
    cell = min(memory) // OVERLAP
    cells = -(-rows // cell)
    guide = np.pad(fine, ((0, 0), (0, cells * cell - rows)), "edge")
    guide = np.maximum.reduce([guide[:, offset::cell] for offset in range(cell)])
    broad, placed = [], []
    for width, curve in memory.items():
        broad.append((curve * max(width / 32, 1) ** WIDTH_POWER).repeat(width // OVERLAP // cell, 1)[:, :cells])
        share = (FOCUS_SOFTNESS + guide) / (FOCUS_SOFTNESS + maximum_filter1d(guide, 2 * width // cell + 1, axis=1))
        placed.append(np.minimum(broad[-1], broad[-1] * share))
        guide = np.maximum(guide, placed[-1])
    core = _over_widths(placed)
    around = SHOULDER_KNEE * np.arcsinh((_over_widths(broad) - core) / SHOULDER_KNEE)
    return fine + (core + around).repeat(cell, 1)[:, :rows], fine + core.repeat(cell, 1)[:, :rows]


def unfamiliarity(memory: Novelty, rows: int) -> Floats:
    """(channels, rows): what the history adds, from the widths that are narrow enough to place it."""
    widths = [width for width in memory.overall if width <= max(PLACING_WIDTH, min(memory.overall))]
    added = [(memory.overall[width] - memory.within[width]).repeat(width // OVERLAP, 1)[:, :rows] for width in widths]
    return _over_widths(added)


def _over_widths(curves: list[Floats]) -> Floats:
    return STRONGEST_WIDTH_SHARE * np.max(curves, 0) + (1 - STRONGEST_WIDTH_SHARE) * np.mean(curves, 0)


def _spikiness(values: Floats) -> Floats:
    """How far each row stands out from the median of five around it."""
    padded = np.pad(values, ((0, 0), (2, 2)), "reflect")
    first, second, third, fourth = (padded[:, offset:][:, : values.shape[1]] for offset in (0, 1, 3, 4))
    low = np.maximum(np.minimum(first, second), np.minimum(third, fourth))
    high = np.minimum(np.maximum(first, second), np.maximum(third, fourth))
    residual = np.abs(values - values.clip(np.minimum(low, high), np.maximum(low, high)))
    (high,) = quantiles(residual, [0.85], most=2000)
    return POINT_WEIGHT * np.arcsinh((residual / (high + 0.01) - 1).clip(0) / 2)

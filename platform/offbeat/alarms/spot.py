"""Peaks over threshold (SPOT; Siffer et al., KDD 2017): how high a score goes at a given rate of events."""

from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox

from offbeat.data.arrays import Floats

QUANTILE = 0.98
RUN_GAP = 32
"""Rows over the floor that lie this close together count as one peak."""


@dataclass(frozen=True)
class Tail:
    """A generalised Pareto model of the peaks above `floor`."""

    floor: float
    shape: float
    scale: float
    peaks_per_row: float

    def level(self, events_per_row: float) -> float:
        """The score that peaks exceed at this rate."""
        return self.floor + self.scale * float(boxcox(self.peaks_per_row / events_per_row, self.shape))


def fit_tail(scores: Floats, quantile: float = QUANTILE) -> Tail:
    """Model the tail of finite, non-negative scores in row order. Scaling the scores scales the levels alike."""
    floor = float(np.quantile(scores, quantile))
    over = np.flatnonzero(scores > floor)
    if not len(over):
        return Tail(floor, 0.0, 0.1 * floor, 1 / len(scores))
    peaks = np.maximum.reduceat(scores[over], np.flatnonzero(np.diff(over, prepend=-RUN_GAP - 1) > RUN_GAP))
    return Tail(floor, 0.0, float(peaks.mean() - floor), len(peaks) / len(scores))

"""The scale that every detector's scores share: positive, with the alarm line at 1."""

import numpy as np

from offbeat.data.arrays import Flags, Floats

LINEAR = (0.2, 0.8)
"""Evidence over its line is the score as it is within this range."""
LEAST_LINE = 1e-12


def to_alarm_scale(ratios: Floats, alarms: Flags) -> Floats:
    """Turn evidence over its line into scores that exceed 1 exactly at `alarms`. Order is kept on each side."""
    low = LINEAR[0]
    positive = np.where(ratios < low, low * low / (2 * low - np.minimum(ratios, low)), ratios)
    return np.where(alarms, np.maximum(positive, 1 + 1e-6), below_line(positive))


def below_line(scores: Floats) -> Floats:
    """Squeeze scores under 1, keeping their order."""
    high = LINEAR[1]
    excess = (scores - high).clip(0, 1e4)
    return np.minimum(scores, high) + (1 - high) * excess / (excess + 1 - high)

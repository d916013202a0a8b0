"""The scale that every detector's scores share: positive, with the alarm line at 1."""

from typing import Any

import numpy as np

from offbeat.compilation import shared

LINEAR = (0.2, 0.8)
"""Evidence over its line is the score as it is within this range."""
LEAST_LINE = 1e-12


@shared
def to_alarm_scale(ratio: float, is_alarm: bool) -> float:
    """Turn evidence over its line into a score that exceeds 1 exactly at alarms. Order is kept on each side."""
    low = LINEAR[0]
    positive = low * low / (2 * low - ratio) if ratio < low else ratio
    return np.maximum(positive, 1 + 1e-6) if is_alarm else below_line(positive)


@shared
def below_line(scores: Any) -> Any:
    """Squeeze scores under 1, keeping their order."""
    high = LINEAR[1]
    excess = np.minimum(np.maximum(scores - high, 0.0), 1e4)
    return np.minimum(scores, high) + (1 - high) * excess / (excess + 1 - high)

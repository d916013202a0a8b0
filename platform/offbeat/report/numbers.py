"""Numbers as they are shown: short, with enough digits to tell a value from what was expected."""

import math
from typing import Any

import numpy as np

from offbeat.data.arrays import Floats

SEEN_DIGITS = 7
SCALE_DIGITS = 3
MOST_DECIMALS = 300


def to_scale(values: Any, scale: Any, digits: int = SCALE_DIGITS) -> Floats:
    """Round at the place of the last of so many digits of `scale`, and never to tens. NaN stays NaN."""
    with np.errstate(all="ignore"):
        decimals = digits - 1 - np.floor(np.log10(np.abs(scale)))
        factor = 10.0 ** np.nan_to_num(decimals).clip(0, MOST_DECIMALS)
        rounded = np.round(values * factor) / factor
    return np.where(np.isfinite(rounded), rounded, values) + 0.0  # adding 0 takes the sign off -0


def round_seen(values: Any, scale: Any) -> Floats:
    """Seven digits, and more where differences the size of `scale` would be lost."""
    return to_scale(values, np.fmin(np.abs(values), np.abs(scale) * 1e3), SEEN_DIGITS)


def as_text(value: float) -> str:
    return f"{value:,.15g}" if math.isfinite(value) else "missing"


def counted(count: float, unit: str, zero: str = "0") -> str:
    """As in `1 event` and `1,200 events`."""
    return f"{as_text(count) if count else zero} {unit}{'s' * int(count != 1)}"


def seen_and_expected(seen: float, expected: float) -> tuple[str, str]:
    difference = abs(seen - expected) or math.nan
    # Below a millionth of the difference, an expected value is float32's rounding of 0.
    scale = min(difference, abs(expected)) if abs(expected) > 1e-6 * difference else difference
    shown = to_scale(expected, scale) if difference > 0 else round_seen(expected, expected)
    return as_text(float(to_scale(seen, np.fmin(abs(seen), difference), SCALE_DIGITS + 1))), as_text(float(shown))

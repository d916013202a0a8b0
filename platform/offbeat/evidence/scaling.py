"""Bring channels to a common size, whatever their units and however wild a few values are."""

from typing import Any

import numpy as np

from offbeat.compilation import shared
from offbeat.data.arrays import Floats
from offbeat.data.gaps import disguise_gaps
from offbeat.settings import SettingsGroup, setting, switch

SAMPLE_ROWS = 50_000


class ScalingSettings(SettingsGroup):
    """A channel's range, and how values far outside it are compressed."""

    quantile_low: float = setting(0.01, 0, 0.49, "Where a channel's range starts.")
    quantile_high: float = setting(0.99, 0.51, 1, "Where it ends.")
    linear_ranges: float = setting(
        3.0, 0.1, 100, "Values further than this many ranges from the median are compressed."
    )


class SkewSettings(SettingsGroup):
    """What counts as skewed noise, such as latencies, whose large values are routine."""

    enabled: bool = switch(True, "Whether skewed noise is compressed before it is scored.")
    quantile_low: float = setting(0.1, 0, 0.49, "Skew is measured from the median down to this quantile.")
    quantile_high: float = setting(0.9, 0.51, 1, "And from the median up to this one.")
    min_ratio: float = setting(1.4, 1, 100, "The least ratio of the upward distance to the downward one.")
    sparse_ratio: float = setting(
        2.0, 1, 100, "The ratio assumed for sparse counts, which never fall below their median."
    )
    max_persistence: float = setting(
        0.2, 0, 1, "In noise, a high value raises the chance of another by less than this."
    )


def filled(channels: Floats) -> Floats:
    """A contiguous copy of (channels, rows) without NaN."""
    copy = np.array(channels, order="C")
    for index in np.flatnonzero(np.isnan(copy).any(1)):
        copy[index] = disguise_gaps(copy[index])
    return copy


def quantiles(curves: Floats, shares: list[float], most: int = SAMPLE_ROWS) -> Floats:
    """(shares, ..., 1) along the last axis, from at most `most` rows. Much quicker than `np.quantile` on short rows."""
    rows = curves.shape[-1]
    if rows > most:  # spread by the golden ratio, since an even stride could fall in step with a period
        curves = curves[..., np.sort((np.arange(most) * 0.618033988749895 % 1 * rows).astype(int))]
    ranks = np.round(np.array(shares) * (curves.shape[-1] - 1)).astype(int)
    return np.moveaxis(np.sort(curves)[..., ranks], -1, 0)[..., None]


def centre_and_range(channels: Floats, settings: ScalingSettings) -> tuple[Floats, Floats]:
    """Each (channels, 1): the median, and the range between two quantiles, or failing that of everything, or else 1."""
    low, middle, high = quantiles(channels, [settings.quantile_low, 0.5, settings.quantile_high])
    size = np.where(high > low, high - low, np.ptp(channels, axis=1, keepdims=True))
    return middle, np.where(size > 0, size, 1)


def robust_scale(channels: Floats, centre: Floats, size: Floats, settings: ScalingSettings) -> Floats:
    """Float32 in units of `size`: linear near the centre, and doubly logarithmic far from it."""
    with np.errstate(over="ignore"):
        scaled = ((channels - centre) / size).clip(-1e30, 1e30).astype(np.float32)
    linear = settings.linear_ranges
    if (far := np.abs(scaled) > linear).any():
        scaled[far] = np.copysign(linear + np.log1p(np.log1p(np.abs(scaled[far]) - linear)), scaled[far])
    return scaled


@shared
def compress(evidence: Any, knee: float) -> Any:
    """Unchanged near 0, and logarithmic beyond `knee`."""
    return knee * np.arcsinh(evidence / knee)


@shared
def ramp(values: Any, start: float, end: float) -> Any:
    """0 at `start` and 1 at `end`, straight between and level beyond."""
    return np.minimum(np.maximum((values - start) / (end - start), 0.0), 1.0)


@shared
def blend(highest: Any, mean: Any, max_share: float) -> Any:
    return max_share * highest + (1 - max_share) * mean


def blend_max_and_mean(curves: Floats, max_share: float, axis: int) -> Floats:
    """Reduce an axis to a weighted sum of its maximum and its mean."""
    highest = np.maximum.reduce(curves, axis)
    return blend(highest, highest if curves.shape[axis] == 1 else curves.mean(axis), max_share)


def _skew_of_noise(channels: Floats, settings: SkewSettings) -> tuple[Floats, Floats, Floats]:
    """Each (channels, 1): the median, the reach up to the high quantile, and that reach over the one downwards.

    The ratio is 1 unless the channel is skewed noise, such as latencies, whose large values are routine.
    """
    low, middle, high = quantiles(channels, [settings.quantile_low, 0.5, settings.quantile_high])
    below, above = middle - low, high - middle
    ratio = np.divide(above, below, out=np.where(above > 0, settings.sparse_ratio, 1.0), where=below > 0)
    top = channels >= high
    repeats = (top[:, 1:] & top[:, :-1]).sum(1, keepdims=True) / top.sum(1, keepdims=True)
    noisy = repeats - top.mean(1, keepdims=True) < settings.max_persistence
    return middle, above, np.where(noisy & (ratio > settings.min_ratio), ratio, 1)


def unskew(channels: Floats, settings: SkewSettings) -> None:
    """In place, compress the upper half of skewed noise by the log-normal curve through its percentiles."""
    if not settings.enabled:
        return
    for channel, (middle,), (above,), (ratio,) in zip(channels, *_skew_of_noise(channels, settings), strict=True):
        if ratio > 1:
            upper, knee = channel > middle, above / (ratio - 1)
            channel[upper] = middle + knee * np.log1p((channel[upper] - middle) / knee)

"""Peaks over threshold (SPOT; Siffer et al., KDD 2017): how high a score goes at a given rate of events."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from offbeat.compilation import Record, allocating, compiled, kernel, shared
from offbeat.data.arrays import Floats
from offbeat.evidence.pieces import BLOCK_ROWS
from offbeat.settings import SettingsGroup, as_record, setting

Parameters: TypeAlias = tuple[float, float, float, float]
"""The fields of a `Tail`, as compiled code takes them."""

NO_PRIOR = (np.nan,) * 4
PLOTTING_POSITION = 0.65
"""The usual offset of ranks in probability-weighted moments."""


class SpotSettings(SettingsGroup):
    """The fit of a tail, and what it assumes while peaks are few."""

    floor_quantile: float = setting(0.75, 0.01, 0.99, "Peaks are the block maxima above this quantile.")
    shape_low: float = setting(-0.1, -1, 0.9, "The lightest tail that is fitted.")
    shape_high: float = setting(0.35, -1, 0.9, "The heaviest.")
    prior_shape: float = setting(0.1, -1, 0.9, "The shape assumed when there is no earlier tail.")
    prior_scale_share: float = setting(
        0.1, 0, 10, "The scale assumed without an earlier tail or peaks, as a share of the floor."
    )
    shape_prior_peaks: int = setting(30, 1, 10_000, "How many peaks the prior shape counts for.")
    scale_prior_peaks: int = setting(15, 1, 10_000, "How many peaks the prior scale counts for.")
    median_excess: float = setting(
        0.72, 0.1, 10, "The median excess over the floor, in scales. It gives the first estimate."
    )
    cap_factor: int = setting(
        10, 1, 10_000, "Peaks are capped at the level expected once in this many times their number."
    )
    cap_peaks: int = setting(100, 2, 1_000_000, "Or once in this many peaks, if that is more.")
    passes: int = setting(2, 1, 20, "How often peaks are capped and the tail is fitted again.")


@dataclass(frozen=True)
class Tail:
    """A generalised Pareto model of the peaks above `floor`."""

    floor: float
    shape: float
    scale: float
    peaks_per_row: float

    @property
    def parameters(self) -> Parameters:
        return float(self.floor), float(self.shape), float(self.scale), float(self.peaks_per_row)

    def level(self, events_per_row: float) -> float:
        return level_of(self.parameters, events_per_row)


@shared
def level_of(tail: Parameters, events_per_row: float) -> float:
    """The score that peaks exceed at this rate."""
    floor, shape, scale, peaks_per_row = tail
    return floor + scale * _excess_once_in(max(peaks_per_row / events_per_row, 1.0), shape)


@shared
def _excess_once_in(peaks: float, shape: float) -> float:
    """In scales."""
    return np.expm1(shape * np.log(peaks)) / shape if shape else np.log(peaks)


def block_maxima(scores: Floats) -> Floats:
    """Scores come in runs. Only the highest of a block can be a peak, and only if it tops the blocks beside it."""
    return np.maximum.reduceat(scores, np.arange(0, len(scores), BLOCK_ROWS))


def fit_tail(scores: Floats, settings: SpotSettings, prior: Tail | None = None) -> Tail:
    """Model finite scores in row order. Without a prior, scaling the scores scales every level alike."""
    maxima = block_maxima(scores).astype(np.float64)
    return Tail(*_fit_tail(maxima, as_record(settings), prior.parameters if prior else NO_PRIOR))


@kernel
def _fit_tail(maxima: Floats, records: Record, prior: Parameters) -> Parameters:
    return fit_maxima(maxima, records[0], prior)


@allocating
def fit_maxima(maxima: Floats, settings: Record, prior: Parameters) -> Parameters:
    """The tail of block maxima, in which NaN is a block not yet seen.

    The fit is by probability-weighted moments, which need no search, and leans on the prior while peaks are few.
    Peaks that would be alarms are cut down first, so that incidents do not raise the line that should catch them.
    """
    room, blocks, count = np.empty(len(maxima)), 0, 0
    for maximum in maxima:
        room[blocks] = maximum
        blocks += not np.isnan(maximum)
    floor = _quantile(room[:blocks], settings.floor_quantile)
    for block, maximum in enumerate(maxima):
        is_topped = (block > 0 and maxima[block - 1] >= maximum) or (
            block + 1 < len(maxima) and maxima[block + 1] > maximum
        )
        room[count] = maximum - floor
        count += maximum > floor and not is_topped
    excesses, scale_peaks = room[:count], settings.scale_prior_peaks
    scale = _quantile(excesses, 0.5) / settings.median_excess

    _, prior_shape, prior_scale, _ = prior
    if np.isnan(prior_scale):  # with neither a prior nor peaks, the floor's size is the only unit there is
        assumed = settings.prior_scale_share * abs(floor) * scale_peaks / (count + scale_peaks)
        prior_shape, prior_scale = settings.prior_shape, max(scale, assumed)

    shape, scale = prior_shape, _weighted_mean(scale, count, prior_scale, scale_peaks)
    for _ in range(settings.passes):
        cap = scale * _excess_once_in(max(settings.cap_factor * count, settings.cap_peaks), shape)
        mean = moment = 0.0
        for rank in range(count):
            kept = min(excesses[rank], cap) / count
            mean, moment = mean + kept, moment + kept * (1 - (rank + PLOTTING_POSITION) / count)
        estimate = 2 - mean / (mean - 2 * moment) if mean > 2 * moment else 0.0
        shape = _weighted_mean(estimate, count, prior_shape, settings.shape_prior_peaks)
        shape = min(max(shape, settings.shape_low), settings.shape_high)
        scale = _weighted_mean(mean * (1 - shape), count, prior_scale, scale_peaks)
    return floor, shape, scale, (count + 1) / (max(blocks, 1) * BLOCK_ROWS)


@compiled
def _weighted_mean(estimate: float, peaks: int, prior: float, prior_peaks: int) -> float:
    return (estimate * peaks + prior * prior_peaks) / (peaks + prior_peaks)


@allocating
def _quantile(values: Floats, share: float) -> float:
    """Sorts them in place. It is 0 if there are none."""
    if not len(values):
        return 0.0
    values.sort()
    position = share * (len(values) - 1)
    low, high = values[int(position)], values[int(np.ceil(position))]
    return low + (high - low) * (position % 1)

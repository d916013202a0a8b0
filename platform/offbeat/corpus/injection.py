"""Labelled anomalies, injected into a normal series."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d

from offbeat.corpus.draws import chance, log_uniform, persist, play, sign, wander, waveform
from offbeat.data.arrays import Flags, Floats

CLEAN_SHARE = 0.12
ONSET_ROWS = 12
"""How much of a lasting level shift is labelled: after that, the new level is normal."""


@dataclass(frozen=True)
class Site:
    """A stretch of a standardised series that is about to be replaced."""

    series: Floats
    start: int
    stop: int
    period: float
    surprise: float
    """How far a normal row typically lies from what the rows around it suggest."""

    @property
    def values(self) -> Floats:
        return self.series[self.start : self.stop]

    @property
    def ramp(self) -> Floats:
        return np.linspace(0, 1, self.stop - self.start)


Fault = Callable[[Generator, Site], Floats]


def inject(rng: Generator, clean: Floats, period: float) -> tuple[Floats, Flags]:
    """A copy of a standardised series with a few anomalies, or sometimes none, and which rows they touch.

    A change too faint to tell from the series' own variation is left out.
    """
    dirty, label = clean.copy(), np.zeros(len(clean), bool)
    if chance(rng, CLEAN_SHARE):
        return dirty, label
    surprise = _surprise(clean)
    kind = rng.random()
    if kind < 0.05:
        _scatter_outliers(rng, dirty, label, surprise)
    elif kind < 0.09:
        _shift_for_good(rng, dirty, label, surprise)
    elif kind < 0.16 and period >= 16:
        _slip_phase(rng, dirty, label, period)
    else:
        _replace_stretches(rng, dirty, label, period, surprise)
    return dirty, label


def inject_stretches(rng: Generator, clean: Floats, period: float) -> tuple[Floats, Flags]:
    """As `inject`, with only the anomalies that leave all unlabelled rows as they were."""
    dirty, label = clean.copy(), np.zeros(len(clean), bool)
    _replace_stretches(rng, dirty, label, period, _surprise(clean))
    return dirty, label


def _surprise(clean: Floats) -> float:
    return max(float(np.abs(np.diff(clean, 2)).mean()) / 2, 0.004)


def _size(rng: Generator, surprise: float) -> float:
    """A signed amplitude: just clear of the noise, or on the scale of the whole signal."""
    return sign(rng) * max(surprise * log_uniform(rng, 5, 25), chance(rng, 0.45) * log_uniform(rng, 0.5, 12))


def _scatter_outliers(rng: Generator, values: Floats, label: Flags, surprise: float) -> None:
    label |= rng.random(len(values)) < log_uniform(rng, 0.004, 0.07)
    values[label] += _size(rng, surprise) * rng.uniform(1, 3, label.sum()) * rng.choice([-1, 1], label.sum())


def _shift_for_good(rng: Generator, values: Floats, label: Flags, surprise: float) -> None:
    start = rng.integers(len(values) // 8, len(values) * 3 // 4)
    values[start:] += (size := _size(rng, surprise)) + np.sign(size) * log_uniform(rng, 0.7, 5)
    label[start : start + ONSET_ROWS] = True


def _slip_phase(rng: Generator, values: Floats, label: Flags, period: float) -> None:
    """One cycle comes early or late, and the rest keep the new timing."""
    length = len(values)
    width = int(min(period * rng.uniform(0.5, 1), length / 4))
    start = rng.integers(length - width)
    speed = np.ones(length)
    speed[start : start + width] = log_uniform(rng, 1.5, 2.5) ** sign(rng)
    position = np.cumsum(speed) - 1
    values[:] = np.interp(position * min(1, (length - 1) / position[-1]), np.arange(length), values)
    label[start : start + width] = True


def _replace_stretches(rng: Generator, values: Floats, label: Flags, period: float, surprise: float) -> None:
    clean, length = values.copy(), len(values)
    faults = LEVEL_FAULTS + SHAPE_FAULTS if period else LEVEL_FAULTS
    recurring = faults[rng.integers(len(faults))] if chance(rng, 0.4) else None
    lag = round(period)
    variation = np.abs(clean[lag:] - clean[:-lag]).mean() if 0 < lag < length else 2 * surprise
    for _ in range(rng.integers(1, 5)):
        fault = recurring or faults[rng.integers(len(faults))]
        width = _width(rng, fault, length, period)
        # Streams judge the newest row, so the end of a window gets more than its share.
        start = length - width if chance(rng, 0.05) else int(rng.integers(length - width + 1))
        site = Site(clean, start, start + width, period, surprise)
        change = fault(rng, site) - site.values
        if fault in SHAPE_FAULTS and width > 12 and chance(rng, 0.7):
            change *= np.minimum(1, 6 * np.minimum(site.ramp, 1 - site.ramp))  # no seam to give it away
        faintest = 0.4 * surprise if fault in (_freeze, _smooth) else 0.7 * min(variation, 4 * surprise + 0.1)
        if np.abs(change).mean() > max(faintest, 0.015) and label.sum() + width < 0.3 * length:
            values[site.start : site.stop] = site.values + change
            label[site.start : site.stop] = True


def _width(rng: Generator, fault: Fault, length: int, period: float) -> int:
    if fault is _outlier:
        return int(log_uniform(rng, 1, 4))
    if period and (fault in SHAPE_FAULTS or chance(rng, 0.4)):
        width = period * log_uniform(rng, 0.25, 3)
    else:
        width = log_uniform(rng, 4, max(length / 5, 5))
    return int(max(min(width, length / 5), 12 if fault in (_freeze, _smooth) else 4))


def _outlier(rng: Generator, site: Site) -> Floats:
    return site.values + 1.2 * _size(rng, site.surprise)


def _offset(rng: Generator, site: Site) -> Floats:
    return site.values + _size(rng, site.surprise)


def _excursion(rng: Generator, site: Site) -> Floats:
    """A rise and a recovery, either of which may be abrupt."""
    crest = np.clip(rng.uniform(-0.5, 1.3), 0.001, 0.999)
    envelope = np.interp(site.ramp, [0, crest, 1], [0.15, 1, 0.15]) ** log_uniform(rng, 0.5, 1.5)
    return site.values + 1.5 * _size(rng, site.surprise) * envelope


def _turmoil(rng: Generator, site: Site) -> Floats:
    """An outage as it tends to look: a ragged departure to one side."""
    width = len(site.values)
    ragged = np.abs(0.5 + wander(rng, width, width / log_uniform(rng, 1, 15)))
    return site.values + _size(rng, site.surprise) * ragged


def _noise(rng: Generator, site: Site) -> Floats:
    shocks = rng.normal(size=len(site.values))
    if chance(rng, 0.35):
        shocks = 2 * persist(np.maximum(shocks - 0.5, 0), 0.3)
    return site.values + 0.5 * _size(rng, site.surprise) * shocks


def _freeze(rng: Generator, site: Site) -> Floats:
    """A stuck sensor, a dropout to the floor, or a gap that someone bridged."""
    first, last = site.values[[0, -1]]
    kind = rng.random()
    if kind < 0.3:
        return first + (last - first) * site.ramp
    level = first if kind < 0.65 else site.series.min()
    return level + chance(rng, 0.3) * 0.3 * site.surprise * rng.normal(size=len(site.values))


def _scale(rng: Generator, site: Site) -> Floats:
    base = site.values.mean() if chance(rng, 0.5) else site.series.min()
    return base + (site.values - base) * (log_uniform(rng, 1.6, 4) if chance(rng, 0.5) else rng.uniform(0, 0.55))


def _smooth(rng: Generator, site: Site) -> Floats:
    return uniform_filter1d(site.values, max(4, int(len(site.values) / log_uniform(rng, 2, 10))))


def _mirror_time(rng: Generator, site: Site) -> Floats:
    return site.values[::-1]


def _mirror_level(rng: Generator, site: Site) -> Floats:
    return 2 * site.values.mean() - site.values


def _retime(rng: Generator, site: Site) -> Floats:
    """Compress or stretch."""
    rows = np.arange(len(site.series))
    position = site.start + rows[: len(site.values)] * log_uniform(rng, 1.4, 3) ** sign(rng)
    return np.interp(position % rows[-1], rows, site.series)


def _splice(rng: Generator, site: Site) -> Floats:
    """A normal stretch, out of step."""
    return np.roll(site.series, int(site.period * rng.uniform(0.2, 0.8)))[site.start : site.stop]


def _pattern(rng: Generator, site: Site) -> Floats:
    foreign = play(waveform(rng), site.ramp * log_uniform(rng, 0.7, 4)) * log_uniform(rng, 0.4, 1.6)
    return foreign + (site.values if chance(rng, 0.4) else site.values.mean())


# A fault listed twice is drawn twice as often.
LEVEL_FAULTS: list[Fault] = [_outlier, _outlier, _offset, _excursion, _excursion, _turmoil, _noise, _freeze, _scale]
SHAPE_FAULTS: list[Fault] = [_smooth, _mirror_time, _mirror_level, _retime, _retime, _splice, _pattern, _pattern]
"""Visible only against a pattern that repeats."""

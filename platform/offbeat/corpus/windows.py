"""Training windows: a clean stretch, the same with anomalies, and their labels."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.random import Generator

from offbeat.corpus.draws import chance, standardise
from offbeat.corpus.injection import inject
from offbeat.corpus.synthetic import generate
from offbeat.data.arrays import Floats
from offbeat.data.periods import find_periods

SEGMENT_ROWS = 2048
MIN_SEGMENT_ROWS = 256


def segment_period(values: Floats) -> float:
    """The clearest period of a gap-free segment in rows, or 0."""
    return float(next(iter(find_periods(values)), 0))


def training_windows(
    segments: Sequence[Floats], periods: Sequence[float] | Floats, length: int, rng: Generator
) -> dict[str, Floats]:
    """One window from each gap-free segment: `clean`, `dirty` and `label`, each float32 (segments, length)."""
    return _spoil((_cut(rng, values, period, length) for values, period in zip(segments, periods, strict=True)), rng)


def synthetic_windows(count: int, length: int, rng: Generator) -> dict[str, Floats]:
    """As `training_windows`, from freshly generated series."""
    return _spoil((generate(rng, length) for _ in range(count)), rng)


def _cut(rng: Generator, segment: Floats, period: float, length: int) -> tuple[Floats, float]:
    values = np.asarray(segment, np.float64)
    if len(values) < length:  # stretched, since repeating it would leave a seam
        stretched = np.interp(np.linspace(0, len(values) - 1, length), np.arange(len(values)), values)
        return standardise(stretched), period * length / len(values)
    pooling = 2 if len(values) >= 2 * length and chance(rng, 0.3) else 1
    start = rng.integers(len(values) - pooling * length + 1)
    window = values[start : start + pooling * length].reshape(length, pooling).mean(1)
    return standardise(window), period / pooling if period / pooling <= length / 3 else 0


def _spoil(series: Iterable[tuple[Floats, float]], rng: Generator) -> dict[str, Floats]:
    windows = []
    for clean, period in series:
        dirty, label = inject(rng, clean, period)
        flip = -1 if chance(rng, 0.25) else 1
        windows.append((flip * clean, flip * dirty, label))
    clean, dirty, labels = (np.array(part, np.float32) for part in zip(*windows, strict=True))
    return {"clean": clean, "dirty": dirty, "label": labels}

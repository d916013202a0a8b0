"""Training windows: a clean stretch, the same with anomalies, and their labels."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from offbeat.corpus.draws import chance, standardise
from offbeat.corpus.injection import inject
from offbeat.corpus.segments import Segment
from offbeat.corpus.synthetic import generate
from offbeat.data.arrays import Floats


def training_windows(segments: Sequence[Segment], count: int, length: int, rng: Generator) -> dict[str, Floats]:
    """`clean`, `dirty` and `label`, each float32 (count, length): a window of each segment, and generated ones."""
    windows = np.empty((3, count, length), np.float32)
    for row, index in enumerate(rng.permutation(count)):
        clean, period = _cut(rng, segments[index], length) if index < len(segments) else generate(rng, length)
        dirty, label = inject(rng, clean, period)
        flip = -1 if chance(rng, 0.25) else 1
        windows[:, row] = flip * clean, flip * dirty, label
    return dict(zip(("clean", "dirty", "label"), windows, strict=True))


def _cut(rng: Generator, segment: Segment, length: int) -> tuple[Floats, float]:
    values, period = segment.values.astype(np.float64), segment.period
    if len(values) < length:  # stretched, since repeating it would leave a seam
        stretched = np.interp(np.linspace(0, len(values) - 1, length), np.arange(len(values)), values)
        return standardise(stretched), period * length / len(values)
    pooling = 2 if len(values) >= 2 * length and chance(rng, 0.3) else 1
    start = rng.integers(len(values) - pooling * length + 1)
    window = values[start : start + pooling * length].reshape(length, pooling).mean(1)
    return standardise(window), period / pooling if period / pooling <= length / 3 else 0

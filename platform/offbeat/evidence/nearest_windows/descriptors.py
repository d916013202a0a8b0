"""What windows are compared by: eight statistics and its shape."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from offbeat.compilation import kernel
from offbeat.data.arrays import Floats, Ints

STATISTICS = 8
MEAN, STEP, SQUARE, VARIANCE, HIGH, LOW, LEAP = range(7)
"""A window's features: means of the values, their steps and squared steps; variance; and three maxima."""


@dataclass(frozen=True)
class Windows:
    """Every window of one width in (channels, rows)."""

    width: int
    features: Floats
    """(channels, 7, windows)."""
    cells: Floats
    """(channels, rows): from each row, the mean of as many rows as make one point of a shape."""
    points: int

    @property
    def count(self) -> int:
        return self.features.shape[2]

    def describe(self, starts: Ints) -> tuple[Floats, Floats]:
        """Statistics (channels, starts, 8) and centred shapes (channels, starts, points)."""
        statistics, shapes = (
            np.empty((len(self.cells), len(starts), size), np.float32) for size in (STATISTICS, self.points)
        )
        _describe(self.features, self.cells, starts, self.width // self.points, statistics, shapes)
        return statistics, shapes


def windows_of(values: Floats, widths: Collection[int], points: int) -> Iterator[Windows]:
    """For each of `widths`, which are powers of two, from the narrowest. Each doubling takes one pass over the rows."""
    steps = np.abs(np.diff(values, prepend=values[:, :1]))
    features = np.stack([values, steps, np.square(steps), np.zeros_like(values), values, -values, steps], 1)
    means = {1: values}
    for half in (2**power for power in range(max(widths, default=1).bit_length() - 1)):
        left, right, width = features[..., :-half], features[..., half:], 2 * half
        features = np.empty(left.shape, np.float32)
        np.add(left[:, :HIGH], right[:, :HIGH], out=features[:, :HIGH])
        features[:, :HIGH] *= 0.5
        features[:, VARIANCE] += 0.25 * np.square(left[:, MEAN] - right[:, MEAN])
        np.maximum(left[:, HIGH:], right[:, HIGH:], out=features[:, HIGH:])
        means[width] = features[:, MEAN].copy()
        if width in widths:
            yield Windows(width, features, means[max(width // points, 1)], min(points, width))


@kernel
def _describe(features: Floats, cells: Floats, starts: Ints, pooling: int, statistics: Floats, shapes: Floats) -> None:
    points = shapes.shape[2]
    weight = np.float32(points**-0.5)
    for channel in range(len(cells)):
        for index, start in enumerate(starts):
            own, found, shape = features[channel, :, start], statistics[channel, index], shapes[channel, index]
            found[0], found[1], found[2], found[3] = own[MEAN], np.sqrt(own[VARIANCE]), own[HIGH], own[LOW]
            found[4], found[5], found[6], found[7] = own[HIGH] + own[LOW], own[STEP], np.sqrt(own[SQUARE]), own[LEAP]
            mean, window = own[MEAN], cells[channel, start::pooling]
            for point in range(points):
                shape[point] = weight * (window[point] - mean)

"""Where samples are absent, and where a channel has no values for long."""

import heapq
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from offbeat.data.arrays import Floats, Ints, runs

KEPT_GAPS = 20
LONG_RUN_ROWS = 10


class Gap(NamedTuple):
    samples: int
    series: str
    """Empty in a wide file."""
    channel: str
    """Empty where whole rows are absent."""
    first_row: int
    last_row: int
    """Input rows: those on either side of absent samples, or the first and last of a channel's missing cells."""


@dataclass
class Absences:
    """Counts every gap of an input, and keeps the longest."""

    samples: int = 0
    gaps: int = 0
    runs: int = 0
    longest_gaps: list[Gap] = field(default_factory=list)
    longest_runs: list[Gap] = field(default_factory=list)

    def add_rows(self, series: str | None, rows: Ints, absent: Ints) -> None:
        """`absent` counts the samples between each of a series' input `rows` and the next. Rows of -1 do not count."""
        (before,) = absent.nonzero()
        sizes = absent[before].tolist()
        self.samples += sum(sizes)
        self.gaps += len(sizes)
        if len(self.longest_gaps) < KEPT_GAPS or max(sizes, default=0) > self.longest_gaps[0].samples:
            rows = rows[rows >= 0]
            _keep_longest(self.longest_gaps, series, "", absent[before], rows[before], rows[before + 1])

    def add_cells(self, series: str | None, rows: Ints, values: Floats, channels: tuple[str, ...]) -> None:
        """`values` are (rows, channels) in time order, and `rows` is -1 where they stand in for absent samples."""
        missing = np.isnan(values)[rows >= 0]
        rows = rows[rows >= 0]
        for column in np.flatnonzero(missing.sum(0) >= LONG_RUN_ROWS):
            starts, stops = runs(missing[:, column])
            long = stops - starts >= LONG_RUN_ROWS
            starts, stops = starts[long], stops[long]
            self.runs += len(starts)
            _keep_longest(self.longest_runs, series, channels[column], stops - starts, rows[starts], rows[stops - 1])


def _keep_longest(heap: list[Gap], series: str | None, channel: str, sizes: Ints, firsts: Ints, lasts: Ints) -> None:
    for at in np.argsort(-sizes, kind="stable")[:KEPT_GAPS]:
        gap = Gap(int(sizes[at]), series or "", channel, int(firsts[at]), int(lasts[at]))
        if len(heap) < KEPT_GAPS:
            heapq.heappush(heap, gap)
        elif gap.samples > heap[0].samples:
            heapq.heapreplace(heap, gap)
        else:
            break

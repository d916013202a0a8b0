"""DADA's training windows: real segments mixed with generated series, with anomalies injected afresh."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Protocol, Self

import numpy as np
from numpy.random import Generator

from offbeat.corpus.segments import Segment, cut_segments
from offbeat.corpus.shards import VALIDATION_ONE_IN, Split
from offbeat.corpus.windows import training_windows
from offbeat.data.arrays import Arrays, Floats
from offbeat.detectors.dada.config import DadaConfig

BLOCK_POINTS = 2**21
VALIDATION_BATCHES = 16
MIN_ROWS = 64


class Source(Protocol):
    def draw(self, split: Split, count: int, rng: Generator) -> list[Segment]:
        """`count` segments, or none if the split is empty."""

    def fingerprint(self) -> str: ...


@dataclass(frozen=True)
class Segments:
    """A source that fits in memory. With no segments, the generator serves alone."""

    segments: Sequence[Segment] = ()

    @classmethod
    def of(cls, series: Iterable[Floats]) -> Self:
        """From arrays (rows, channels)."""
        return cls([cut for values in series for channel in values.T for cut in cut_segments(channel, MIN_ROWS)])

    def draw(self, split: Split, count: int, rng: Generator) -> list[Segment]:
        boundary = len(self.segments) - len(self.segments) // VALIDATION_ONE_IN
        members = self.segments[:boundary] if split == "train" else self.segments[boundary:]
        return [members[index] for index in rng.integers(len(members), size=count)] if members else []

    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(segment.values.tobytes() for segment in self.segments)).hexdigest()


@dataclass(frozen=True)
class WindowFeed:
    """Makes windows in numbered blocks, each from its own seed, so any process can make any block."""

    source: Source
    config: DadaConfig

    def batches(self, size: int, first_step: int, rank: int) -> Iterator[Arrays]:
        steps = self.steps_per_block(size)
        blocks = self.blocks(range(first_step // steps, -(-self.config.steps // steps)), size, rank)
        batches = (batch for block in blocks for batch in _split(block, size))
        return islice(batches, first_step % steps, None)

    def validation(self) -> list[Arrays]:
        size, count = self.config.batch_size, min(VALIDATION_BATCHES, self.config.steps // 5 + 1)
        return _split(self.windows("validation", count * size, np.random.default_rng(0)), size)

    def fingerprint(self) -> str:
        return self.source.fingerprint()

    def steps_per_block(self, size: int) -> int:
        return max(1, min(self.config.steps, BLOCK_POINTS // (size * max(self.config.window, 1024))))

    def blocks(self, wanted: range, size: int, rank: int) -> Iterable[Arrays]:
        return (self.block(number, size, rank) for number in wanted)

    def block(self, number: int, size: int, rank: int) -> Arrays:
        rng = np.random.default_rng([1, self.config.seed, rank, number])
        return self.windows("train", self.steps_per_block(size) * size, rng)

    def windows(self, split: Split, count: int, rng: Generator) -> Arrays:
        segments = self.source.draw(split, round(count * (1 - self.config.synthetic_share)), rng)
        return training_windows(segments, count, self.config.window, rng)


def _split(block: Arrays, size: int) -> list[Arrays]:
    starts = range(0, len(block["label"]), size)
    return [{name: windows[start : start + size] for name, windows in block.items()} for start in starts]

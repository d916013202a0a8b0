"""The rows and the state that live evidence is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from offbeat.data.arrays import Flags, Floats, Ints

BLOCK_ROWS = 32
"""Whatever a stream does not learn row by row, it learns at the end of a block of this many rows."""

States: TypeAlias = NDArray[np.void]
"""One record of fixed size for each stream. `states["name"]` is an array whose first axis is the stream."""
Fields: TypeAlias = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Piece:
    """As many new rows for each of several streams: whole blocks of `BLOCK_ROWS`, or part of one."""

    rows: Floats
    """Float64 (streams, channels, context + length). A gap holds the last value, or NaN if there has been none."""
    ages: Ints
    """(streams, channels, length): how many rows up to and including each one are unbroken by a long gap."""
    missing: Flags
    seen: Ints
    """(streams,): how many rows came before."""

    @classmethod
    def empty(cls, streams: int, channels: int, length: int, context: int) -> Self:
        shape = streams, channels, length
        rows = np.empty((streams, channels, context + length))
        return cls(rows, np.empty(shape, np.int64), np.empty(shape, bool), np.empty(streams, np.int64))

    @property
    def length(self) -> int:
        return self.ages.shape[2]

    @property
    def stops(self) -> Ints:
        """Where each block stops within the piece."""
        return np.arange(self.length, 0, -BLOCK_ROWS)[::-1]

    @property
    def is_within_block(self) -> bool:
        """Whether no block ends in it, as on most single rows."""
        return not self.ends_block.any()

    @property
    def ends_block(self) -> Flags:
        """(streams,): whether its last row is the last of a block."""
        return (self.seen + self.length) % BLOCK_ROWS == 0

    def hold(self, current: Floats, updates: Floats) -> Floats:
        """(streams, ..., length): the value in force at each row, where a block's update counts from its end.

        `updates` is (streams, ..., blocks). `current` is (streams, ..., 1), and is left holding the latest.
        """
        if self.is_within_block:
            return current.repeat(self.length, -1)
        held = np.concatenate([current, updates[..., :-1]], -1).repeat(min(self.length, BLOCK_ROWS), -1)
        current[self.ends_block] = updates[self.ends_block, ..., -1:]
        return held


def as_states(fields: Fields) -> States:
    """The state of one stream, with these values."""
    states = np.zeros(1, np.dtype([(name, value.dtype, value.shape) for name, value in fields.items()], align=True))
    for name, value in fields.items():
        states[name] = value
    return states

"""What scoring produces."""

from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from offbeat.alarms.spot import Tail
from offbeat.data.arrays import Floats, Ints


@dataclass(frozen=True)
class Evidence:
    """How anomalous each row is in the detector's own units; higher is worse."""

    score: Floats
    """(rows,), for ranking."""
    focus: Floats
    """(rows,), for alarms. It is at most `score`, and falls off sooner around an incident."""
    by_channel: Floats
    """Float32 (rows, channels), non-negative and comparable between channels."""
    unfamiliar: Floats | None = None
    """(rows,): the part of `focus` that rests on what was fitted, and so stays high on a new normal level."""


@dataclass(frozen=True)
class Assessment:
    score: Floats
    """(rows,), positive. Above 1 is an alarm."""
    by_channel: Floats

    def in_columns(self, order: list[int] | slice, count: int) -> "Assessment":
        """With the channels' evidence moved from the model's order to these places among `count` columns."""
        if isinstance(order, slice):
            return self
        by_channel = np.zeros((len(self.score), count), np.float32)
        by_channel[:, order] = self.by_channel
        return Assessment(self.score, by_channel)


States: TypeAlias = NDArray[np.void]
"""One record of fixed size for each stream. `states["name"]` is an array whose first axis is the stream."""


class Causal(Protocol):
    """A detector's side of streaming. Rows arrive in pieces that never cross a multiple of `BLOCK_ROWS`.

    `rows` is float64 (streams, channels, context + piece) without NaN. `ages` is (streams, channels, piece):
    how many rows up to and including each one are unbroken by a gap.
    """

    @property
    def context(self) -> int:
        """How many rows before a piece it needs to see."""

    @property
    def history(self) -> Floats | None:
        """Rows (rows, channels) that every new stream learns from first."""

    def initial(self, channels: int) -> dict[str, NDArray[Any]]:
        """Its fields in the state of a new stream."""

    def prior(self, channels: int) -> Tail:
        """The tail of its evidence on normal data."""

    def score(self, states: States, rows: Floats, ages: Ints) -> Evidence:
        """Evidence for a piece, with a first axis of streams; NaN while warming up."""

    def learn(self, states: States, rows: Floats, ages: Ints) -> None:
        """Update the states with the block that has just ended."""

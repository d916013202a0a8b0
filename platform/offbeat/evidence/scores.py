"""A detector's own evidence."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from offbeat.data.arrays import Flags, Floats


@dataclass(frozen=True)
class Evidence:
    """How anomalous each row is in the detector's own units; higher is worse."""

    ranking_score: Floats
    """(rows,)."""
    alarm_score: Floats
    """(rows,). It is at most `ranking_score`, and falls off sooner around an incident."""
    by_channel: Floats
    """Float32 (rows, channels), non-negative and comparable between channels."""
    from_fit: Floats | None = None
    """(rows,): the part of `alarm_score` that rests on what was fitted, and so stays high on a new normal level."""
    takes_verdict: Flags | None = None
    """(channels, rows): where a deviation from the expectation may raise an alarm."""

    @classmethod
    def empty(cls, shape: tuple[int, ...], takes_verdicts: bool) -> Self:
        """For (streams, channels, rows). Each field gets a first axis of streams."""
        streams, _, rows = shape
        by_channel = np.empty(shape, np.float32).swapaxes(1, 2)
        takes_verdict = np.empty(shape, bool) if takes_verdicts else None
        return cls(np.empty((streams, rows)), np.empty((streams, rows)), by_channel, None, takes_verdict)

    def as_piece(self) -> Self:
        """A view of a whole series' evidence as that of one stream."""
        parts: dict[str, Any] = {name: None if part is None else part[None] for name, part in vars(self).items()}
        return type(self)(**parts)

"""From flagged rows to explained events."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeAlias

import numpy as np

from offbeat.alarms.expected import expected_during
from offbeat.data.arrays import Floats, Ints, interpolate_gaps, runs
from offbeat.data.periods import main_period

EVENT_GAP = 32
"""Flags up to this many rows apart belong to one event."""
NAMED_SHARE = 0.3
"""A channel is named if it has this share of the evidence that the first has."""
SEVERITIES = {"critical": 4.0, "major": 2.0, "minor": 0.0}

Direction: TypeAlias = Literal["up", "down"]


@dataclass(frozen=True)
class Event:
    """Rows and channels by position. `seen` and `expected` are the first channel's, where they differ most."""

    start: int
    stop: int
    peak: int
    score: float
    channels: Ints
    seen: float
    expected: float

    @property
    def direction(self) -> Direction:
        return "up" if self.seen >= self.expected else "down"


def severity(score: float) -> str:
    return next(name for name, least in SEVERITIES.items() if score >= least)


def responsible(evidence: Floats) -> Ints:
    """The channels behind evidence (rows, channels), the most responsible first."""
    totals = np.square(evidence, dtype=np.float64).sum(0) ** 0.5
    order = np.argsort(-totals, kind="stable")
    return order[totals[order] >= NAMED_SHARE * totals.max()] if totals.any() else order[:1]


def find_events(values: Floats, scores: Floats, by_channel: Floats) -> Iterator[Event]:
    """The events of one series (rows, channels), in order. NaN scores raise no alarm."""

    @cache
    def gap_free(channel: int) -> tuple[Floats, int]:
        bridged = interpolate_gaps(values[:, channel])
        return bridged, main_period(bridged) or 1

    for start, stop in zip(*(edges.tolist() for edges in runs(scores > 1, EVENT_GAP)), strict=True):
        channels = responsible(by_channel[start:stop])
        channel, period = gap_free(channels[0])
        expected = expected_during(channel, period, start, stop)
        furthest = np.abs(channel[start:stop] - expected).argmax()
        peak = start + int(np.nanargmax(scores[start:stop]))
        yield Event(start, stop, peak, scores[peak], channels, channel[start + furthest], expected[furthest])

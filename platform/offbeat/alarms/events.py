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
BEFORE_ROWS = 64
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
    """The channels with a fair share of the evidence (channels,), the most responsible first."""
    order = np.argsort(-evidence, kind="stable")
    return order[evidence[order] >= NAMED_SHARE * evidence.max()] if evidence.any() else order[:1]


def find_events(values: Floats, scores: Floats, by_channel: Floats) -> Iterator[Event]:
    """The events of one series (rows, channels), in order. NaN scores raise no alarm."""

    @cache
    def gap_free(channel: int) -> tuple[Floats, int]:
        bridged = interpolate_gaps(values[:, channel])
        return bridged, main_period(bridged) or 1

    @cache
    def ranges() -> Floats:
        return np.array([_range(channel[~np.isnan(channel)]) for channel in values.T])

    for start, stop in zip(*(edges.tolist() for edges in runs(scores > 1, EVENT_GAP)), strict=True):
        evidence = by_channel[start:stop].max(0)
        if len(evidence) > 1:
            evidence = evidence * _moves(values, start, stop, ranges())
        channels = responsible(evidence)
        channel, period = gap_free(channels[0])
        expected = expected_during(channel, period, start, stop)
        furthest = np.abs(channel[start:stop] - expected).argmax()
        peak = start + int(np.nanargmax(scores[start:stop]))
        yield Event(start, stop, peak, scores[peak], channels, channel[start + furthest], expected[furthest])


def _moves(values: Floats, start: int, stop: int, ranges: Floats) -> Floats:
    """How far each channel left its recent level, as a share of its range. Causes tend to go furthest."""
    first = max(start - BEFORE_ROWS, 0)
    nearby = values[first : max(stop, BEFORE_ROWS)]
    nearby = np.where(np.isnan(nearby), np.nan_to_num(np.fmin.reduce(nearby) / 2 + np.fmax.reduce(nearby) / 2), nearby)
    level = np.median(nearby[:BEFORE_ROWS], 0)
    return (np.abs(nearby[start - first : stop - first] - level).max(0) / ranges).clip(0.02, 1)


def _range(channel: Floats) -> float:
    if not len(channel) or not (whole := np.ptp(channel)):
        return 1.0
    bulk = np.ptp(np.quantile(channel[:: len(channel) // 50_000 + 1], [0.01, 0.99]))
    return float(min(whole, 50 * bulk or whole))  # one absurd reading must not make every later move look small

"""Points of many one-channel streams as arrays, from a source whose times can be trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from offbeat.data.arrays import Floats
from offbeat.durable import tables
from offbeat.durable.additions import Addition
from offbeat.durable.cache import SNAPSHOT_POINTS
from offbeat.durable.errors import ConflictError
from offbeat.durable.new_heads import NewHeads
from offbeat.durable.options import StreamOptions
from offbeat.durable.records import Entry, Head
from offbeat.streams.stores.base import Store


class Arrays(NamedTuple):
    """See `Streams.append_arrays`."""

    times: Floats
    values: Floats
    model: str | None
    options: StreamOptions
    labels: Sequence[Mapping[str, str]] | None


@dataclass(slots=True)
class ArrayAddition(Addition):
    """Nobody compares these points again, so a stream keeps only what a replica or a chart needs."""

    def _to_log(self, entry: Entry) -> tuple[Entry, int]:
        return entry if entry.events else entry.tail(SNAPSHOT_POINTS), entry.stop - SNAPSHOT_POINTS

    def _count_toward_snapshot(self) -> bool:
        head, times = self.head, self.times
        if (before := times[-2] if len(times) > 1 else head.latest) is not None:
            head.step = float(times[-1] - before)
        return self._is_snapshot_due()


@dataclass(frozen=True)
class Newest:
    """Each stream's newest new point. The arrays are (streams,), with NaN for a stream that got none."""

    seconds: Floats
    score: Floats
    value: Floats
    """As it was scored: a counter's rate."""
    expected: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, table: Floats) -> Self:
        expected, lower, upper = tables.band(table)[..., 0]
        seconds, score, value = table[:, tables.TIME], table[:, tables.SCORE], tables.scored(table)[:, 0]
        return cls(seconds, score, value, expected, lower, upper)


def plan_arrays(store: Store, new_heads: NewHeads, indexes: Mapping[str, int], arrays: Arrays) -> dict[str, Addition]:
    """For the streams at these indexes that have new points."""
    found = store.heads(list(indexes))
    heads = [Head.load(stored) if stored else None for stored in found]
    latest = [head.latest if head else None for head in heads]
    points = _new_points(arrays.times, arrays.values[list(indexes.values())], latest)
    room = new_heads.room() if None in found else 0
    additions: dict[str, Addition] = {}
    for (stream, index), stored, head, (times, numbers) in zip(indexes.items(), found, heads, points, strict=True):
        if not len(times):
            continue
        labels = dict(arrays.labels[index]) if arrays.labels else {}
        if head is None:
            head, room = new_heads.make(stream, labels, arrays.model, arrays.options, room), room - 1
        elif len(head.channels) != 1:
            raise ConflictError(f"The stream {stream!r} has {len(head.channels)} channels, and these have one.")
        if arrays.labels:
            head.labels = labels
        new_options = None if vars(head.options) == vars(arrays.options) else arrays.options
        additions[stream] = ArrayAddition(stream, stored, head, times, numbers, new_options)
    return additions


def _new_points(times: Floats, values: Floats, latest: list[float | None]) -> list[tuple[Floats, Floats]]:
    """For each row of `values`, the times and the numbers that come after its `latest`."""
    is_new = ~np.isnan(values) & ~(times <= np.array(latest, np.float64)[:, None])
    all_times, numbers = np.broadcast_to(times, values.shape)[is_new], values[is_new]
    stops = is_new.sum(1).cumsum().tolist()
    return [(all_times[first:stop], numbers[first:stop]) for first, stop in zip([0, *stops], stops, strict=False)]

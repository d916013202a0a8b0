"""Durable streams: every point is stored before it is answered, and counts once however often it is sent."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from offbeat.data.arrays import Floats
from offbeat.durable import tables
from offbeat.durable.arrays import Arrays, Newest, plan_arrays
from offbeat.durable.cache import Cache
from offbeat.durable.errors import NotFoundError
from offbeat.durable.event_migration import EventMigration
from offbeat.durable.events import read_events, with_all_fields
from offbeat.durable.health import Health
from offbeat.durable.incidents.excerpts import Excerpt
from offbeat.durable.incidents.news import news
from offbeat.durable.models import Models
from offbeat.durable.new_heads import NewHeads
from offbeat.durable.options import DEFAULT_OPTIONS, StreamOptions
from offbeat.durable.plans import Plan, make_plan
from offbeat.durable.points import AnyPoints
from offbeat.durable.records import Head, read_log, table_of
from offbeat.durable.settings import StreamSettings
from offbeat.durable.timestamps import iso, to_seconds
from offbeat.durable.writer import Meter, Writer
from offbeat.errors import InputError
from offbeat.pipeline.groups import in_groups
from offbeat.streams.stores.base import KEPT_EVENTS, Removal, Store, UnavailableError

ATTEMPTS = 5
GROUP_CHANNELS = 512
"""Bounds the state in memory at once, and lets single points in between the parts of a bulk request."""
GROUP_POINTS = 2**20
BUSY = "Other requests keep changing the stream. Send this again."

Outcome: TypeAlias = dict[str, Any] | InputError | UnavailableError


class Streams:
    """Any replica may serve any stream. A compare-and-set on its head decides between two that try at once.

    Each change to an event is left for the incident book in the same commit. Threads may share one `Streams`.
    """

    def __init__(self, store: Store, models: Models, settings: StreamSettings, meter: Meter | None = None) -> None:
        self._store, self._new_heads = store, NewHeads(store, models, settings)
        self.health = Health(store)
        self.migration = EventMigration(store, self.health)
        self._writer = Writer(store, models, Cache(store, models, settings), self.health, meter)

    def append(self, requests: Mapping[str, AnyPoints], with_bands: bool = False) -> dict[str, Outcome]:
        """Each stream succeeds or fails alone. Points that it has are answered again, and wrong times are refused."""
        outcomes: dict[str, Outcome] = {}
        withdrawn: Counter[str] = Counter()
        in_order = [(stream, requests[stream]) for stream in sorted(requests)]  # as the store keeps their heads
        for group in map(dict, in_groups(in_order, lambda request: request[1].width, GROUP_CHANNELS)):
            for _ in range(ATTEMPTS):
                with self._writer.turn():
                    outcomes |= self._attempt(group, withdrawn, with_bands)
                if not (group := {stream: points for stream, points in group.items() if stream not in outcomes}):
                    break
            outcomes |= dict.fromkeys(group, UnavailableError(BUSY))
        for stream, count in withdrawn.items():
            if isinstance(reply := outcomes[stream], dict):
                reply["withdrawn"] = count
        return outcomes

    def append_arrays(
        self,
        streams: Sequence[str],
        times: Floats,
        values: Floats,
        model: str | None = None,
        options: StreamOptions = DEFAULT_OPTIONS,
        labels: Sequence[Mapping[str, str]] | None = None,
    ) -> Newest:
        """Add `values` (streams, rows) at rising epoch seconds `times` (rows,) to one-channel streams. NaN is no point.

        Points up to a stream's latest are skipped, so after any failure the same call can be made again.
        A stream keeps the model that it began with, and takes on these options and labels.
        """
        times, values = np.asarray(times, np.float64), np.asarray(values, np.float64)
        if values.shape != (len(streams), len(times)) or len(set(streams)) < len(streams) or any(np.diff(times) <= 0):
            raise InputError("Give rising times, different streams, and a value or NaN for each stream and time.")
        arrays = Arrays(times, values, model, self._new_heads.with_budget(options), labels)
        newest = tables.blank(len(streams), 1)
        size = min(max(GROUP_POINTS // max(len(times), 1), 1), GROUP_CHANNELS)
        for left in map(dict, in_groups(sorted(zip(streams, range(len(streams)), strict=True)), lambda _: 1, size)):
            for _ in range(ATTEMPTS):
                with self._writer.turn():
                    additions = plan_arrays(self._store, self._new_heads, left, arrays)
                    entries = self._writer.add(additions)
                for stream, entry in entries.items():
                    newest[left[stream]] = entry.table[-1]
                if not (left := {stream: left[stream] for stream in additions if stream not in entries}):
                    break
            else:
                raise UnavailableError(BUSY)
        return Newest.of(newest)

    def describe(self, stream: str) -> dict[str, Any]:
        head = Head.load(self._stored(stream))
        events = [with_all_fields(stream, head.event)] if head.event else read_events(self._store, stream, 1)
        return {
            "id": stream,
            "model_version": head.version,
            "last_timestamp": None if head.latest is None else iso(head.latest),
            "last_event": events[0] if events else None,
            "options": head.options.with_defaults(head.events_per_row),
            **{name: getattr(head, name) for name in ("model", "channels", "labels", "points", "status")},
            **head.fleet_fields,
        }

    def names(self, prefix: str = "") -> Iterator[str]:
        """Of the streams that begin so, in order."""
        if prefix and self._store.heads([prefix])[0]:
            yield prefix
        after = prefix
        while page := [name for name in self._store.names(after, 10_000) if name.startswith(prefix)]:
            yield from page
            after = page[-1]

    def recent(self, stream: str) -> Excerpt | None:
        """The points that its log still has: at least the last 256."""
        if (stored := self._store.heads([stream])[0]) is None:
            return None
        table = table_of(read_log(self._store, stream, head := Head.load(stored)), head)
        seconds, scores = table[:, tables.TIME], table[:, tables.SCORE]
        return Excerpt(head.channels, seconds, tables.scored(table), tables.band(table), scores)

    def rewind(self, stream: str, timestamp: float | str) -> None:
        for _ in range(ATTEMPTS):
            with self._writer.turn():
                head = Head.load(stored := self._stored(stream))
                moment = to_seconds(timestamp, head.options.zone)
                if head.latest is None or head.latest <= moment:
                    return
                if head.event:
                    self.migration.move([stream])
                elif self._writer.rewind(stream, stored, moment):
                    return
        raise UnavailableError(BUSY)

    def delete(self, stream: str) -> None:
        self._stored(stream)
        self.delete_many([stream])

    def delete_many(self, streams: Sequence[str]) -> None:
        """Unknown ones are ignored. The incident book learns that their events have ended."""
        for left in in_groups(streams, lambda _: 1, GROUP_CHANNELS):
            while left:
                heads = zip(left, self._store.heads(left), strict=True)
                removals = [self._removal(stream, stored) for stream, stored in heads if stored]
                made = self._store.delete(removals)
                left = [removal.stream for removal, is_made in zip(removals, made, strict=True) if not is_made]
                self._writer.forget(removal.log for removal in removals)

    def tidy(self) -> None:
        """Free the memory of idle streams."""
        self._writer.tidy()

    def _stored(self, stream: str) -> bytes:
        if (stored := self._store.heads([stream])[0]) is None:
            raise NotFoundError(f"There is no stream {stream!r}.")
        return stored

    def _removal(self, stream: str, stored: bytes) -> Removal:
        head, ongoing = Head.load(stored), read_events(self._store, stream, KEPT_EVENTS, ongoing=True)
        ended = [event | {"ongoing": False} for event in ongoing]
        return Removal(stream, stored, head.log, news(stream, head.labels, head.step, ended))

    def _attempt(
        self, requests: Mapping[str, AnyPoints], withdrawn: Counter[str], with_bands: bool
    ) -> dict[str, Outcome]:
        """Streams that lost a race, had points withdrawn or had events migrated are missing from the result."""
        heads = dict(zip(requests, self._store.heads(list(requests)), strict=True))
        room = self._new_heads.room() if None in heads.values() else 0
        outcomes: dict[str, Outcome] = {}
        plans: dict[str, Plan] = {}
        unmigrated = []
        for stream, points in requests.items():
            stored = heads[stream]
            try:
                head = Head.load(stored) if stored else self._new_heads.for_points(stream, points, room)
                plan = make_plan(self._store, stream, stored, head, points)
            except (InputError, UnavailableError) as error:
                # The log may have been read after another replica replaced it.
                if not stored or self._store.heads([stream])[0] == stored:
                    outcomes[stream] = type(error)(*error.args)  # without the frames, which hold the log
                continue
            room -= stored is None
            if head.event and plan.times:
                unmigrated.append(stream)
            elif stored and plan.withdraws:
                if self._writer.rewind(stream, stored, math.nextafter(plan.times[0], -math.inf)):
                    withdrawn[stream] += plan.withdraws
            elif plan.times:
                plans[stream] = plan
            else:
                outcomes[stream] = plan.reply(None, with_bands)
        if unmigrated:
            self.migration.move(unmigrated)
        entries = self._writer.add(plans)
        return outcomes | {stream: plans[stream].reply(entry, with_bands) for stream, entry in entries.items()}

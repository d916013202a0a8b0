"""Durable streams: every point is stored before it is answered, and counts once however often it is sent."""

import math
import threading
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, TypeAlias

import numpy as np

from offbeat.alarms.budget import DEFAULT_EVENTS_PER_ROW, Budget
from offbeat.data.arrays import Floats
from offbeat.durable import tables
from offbeat.durable.additions import Addition
from offbeat.durable.arrays import ArrayAddition, Newest, new_points
from offbeat.durable.cache import Cache
from offbeat.durable.errors import ConflictError, NotFoundError
from offbeat.durable.event_migration import EventMigration
from offbeat.durable.events import Served, read_events, with_all_fields
from offbeat.durable.health import Health
from offbeat.durable.incidents.excerpts import Excerpt
from offbeat.durable.incidents.news import news
from offbeat.durable.live import Work, feed
from offbeat.durable.models import Models
from offbeat.durable.options import DEFAULT_OPTIONS, StreamOptions
from offbeat.durable.plans import Plan, make_plan
from offbeat.durable.points import Points
from offbeat.durable.records import Entry, Head, read_log, table_of
from offbeat.durable.rewind import rewind
from offbeat.durable.settings import StreamSettings
from offbeat.durable.timestamps import iso, to_seconds
from offbeat.errors import InputError
from offbeat.pipeline.groups import in_groups
from offbeat.streams.stores.base import KEPT_EVENTS, Removal, Store, UnavailableError

ATTEMPTS = 5
GROUP_CHANNELS = 512
"""Bounds the state in memory at once, and lets single points in between the parts of a bulk request."""
GROUP_POINTS = 2**20
BUSY = "Other requests keep changing the stream. Send this again."

Outcome: TypeAlias = dict[str, Any] | InputError | UnavailableError


class Meter(Protocol):
    def count_scores(self, mode: str, points: int, alarms: int) -> None: ...

    def count_live(self, streams: int) -> None:
        """How many are in memory."""


class Streams:
    """Any replica may serve any stream. A compare-and-set on its head decides between two that try at once.

    Each change to an event is left for the incident book in the same commit. Threads may share one `Streams`.
    """

    def __init__(self, store: Store, models: Models, settings: StreamSettings, meter: Meter | None = None) -> None:
        self._store, self._models, self._settings, self._meter = store, models, settings, meter
        self._cache = Cache(store, models, settings)
        self._budget = Budget.parse(settings.budget)
        in_rows = isinstance(self._budget.per, int)
        self._events_per_row = self._budget.per_row(None) if in_rows else DEFAULT_EVENTS_PER_ROW
        self._lock = threading.Lock()
        self.health = Health(store)
        self.migration = EventMigration(store, self.health)

    def append(self, requests: Mapping[str, Points], with_bands: bool = False) -> dict[str, Outcome]:
        """Each stream succeeds or fails alone. Points that it has are answered again, and wrong times are refused."""
        outcomes: dict[str, Outcome] = {}
        withdrawn: Counter[str] = Counter()
        in_order = [(stream, requests[stream]) for stream in sorted(requests)]  # as the store keeps their heads
        for group in map(dict, in_groups(in_order, lambda request: request[1].width, GROUP_CHANNELS)):
            for _ in range(ATTEMPTS):
                with self._using_cache():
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
        newest = tables.blank(len(streams), 1)
        events: list[Served] = []
        size = min(max(GROUP_POINTS // max(len(times), 1), 1), GROUP_CHANNELS)
        for left in map(dict, in_groups(sorted(zip(streams, range(len(streams)), strict=True)), lambda _: 1, size)):
            for _ in range(ATTEMPTS):
                with self._using_cache():
                    additions = self._plan_arrays(left, times, values, model, options, labels)
                    entries = self._score_and_store(additions)
                for stream, entry in entries.items():
                    newest[left[stream]] = entry.table[-1]
                    events += ({"stream": stream} | event for event in entry.events)
                if not (left := {stream: left[stream] for stream in additions if stream not in entries}):
                    break
            else:
                raise UnavailableError(BUSY)
        return Newest.of(newest, events)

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

    def latest(self, streams: Sequence[str]) -> Floats:
        """The epoch seconds of each stream's last point, or NaN."""
        return np.array([stored and Head.load(stored).latest for stored in self._store.heads(streams)], np.float64)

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
            with self._using_cache():
                head = Head.load(stored := self._stored(stream))
                moment = to_seconds(timestamp, head.options.zone)
                if head.latest is None or head.latest <= moment:
                    return
                if head.event:
                    self.migration.move([stream])
                elif self._rewind(stream, stored, moment):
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
                with self._using_cache():
                    for removal in removals:
                        self._cache.drop(removal.log)

    def tidy(self) -> None:
        """Free the memory of idle streams."""
        with self._lock:
            self._cache.evict()
            if self._meter:
                self._meter.count_live(len(self._cache))

    @contextmanager
    def _using_cache(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            finally:
                self._cache.evict()

    def _stored(self, stream: str) -> bytes:
        if (stored := self._store.heads([stream])[0]) is None:
            raise NotFoundError(f"There is no stream {stream!r}.")
        return stored

    def _removal(self, stream: str, stored: bytes) -> Removal:
        head, ongoing = Head.load(stored), read_events(self._store, stream, KEPT_EVENTS, ongoing=True)
        ended = [event | {"ongoing": False} for event in ongoing]
        return Removal(stream, stored, head.log, news(stream, head.labels, head.step, ended))

    def _attempt(self, requests: Mapping[str, Points], withdrawn: Counter[str], with_bands: bool) -> dict[str, Outcome]:
        """Streams that lost a race, had points withdrawn or had events migrated are missing from the result."""
        heads = dict(zip(requests, self._store.heads(list(requests)), strict=True))
        room = self._settings.max_streams - self._store.count() if None in heads.values() else 0
        outcomes: dict[str, Outcome] = {}
        plans: dict[str, Plan] = {}
        unmigrated = []
        for stream, points in requests.items():
            stored = heads[stream]
            try:
                head = Head.load(stored) if stored else self._head_for(stream, points, room)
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
                if self._rewind(stream, stored, math.nextafter(plan.times[0], -math.inf)):
                    withdrawn[stream] += plan.withdraws
            elif plan.times:
                plans[stream] = plan
            else:
                outcomes[stream] = plan.reply(None, with_bands)
        if unmigrated:
            self.migration.move(unmigrated)
        entries = self._score_and_store(plans)
        return outcomes | {stream: plans[stream].reply(entry, with_bands) for stream, entry in entries.items()}

    def _plan_arrays(
        self,
        indexes: Mapping[str, int],
        times: Floats,
        values: Floats,
        model: str | None,
        options: StreamOptions,
        labels: Sequence[Mapping[str, str]] | None,
    ) -> dict[str, Addition]:
        found = self._store.heads(list(indexes))
        heads = [Head.load(stored) if stored else None for stored in found]
        points = new_points(times, values[list(indexes.values())], [head and head.latest for head in heads])
        room = self._settings.max_streams - self._store.count() if None in found else 0
        options = self._with_budget(options)
        additions: dict[str, Addition] = {}
        for (stream, index), stored, head, (seconds, numbers) in zip(
            indexes.items(), found, heads, points, strict=True
        ):
            if not len(seconds):
                continue
            own_labels = dict(labels[index]) if labels else {}
            if head is None:
                head = self._new_head(stream, own_labels, model, options, room)
                head.channels = self._channels(head, 1, None)
                room -= 1
            elif len(head.channels) != 1:
                raise ConflictError(f"The stream {stream!r} has {len(head.channels)} channels, and these have one.")
            if labels:
                head.labels = own_labels
            additions[stream] = addition = ArrayAddition(stream, stored, head, seconds, numbers)
            if vars(head.options) != vars(options):
                addition.new_options = options
        return additions

    def _head_for(self, stream: str, points: Points, room: int) -> Head:
        options = StreamOptions.model_construct(**named) if (named := points.named()) else DEFAULT_OPTIONS
        head = self._new_head(stream, points.labels or {}, points.model, self._with_budget(options), room)
        head.channels = self._channels(head, points.width, points.channels)
        return head

    def _new_head(
        self, stream: str, labels: dict[str, str], model: str | None, options: StreamOptions, room: int
    ) -> Head:
        """Without its channels."""
        if room <= 0:
            raise ConflictError(f"The server holds its limit of {self._settings.max_streams:,} streams. Delete some.")
        version, baseline = self._models.choose(name := self._models.resolve(model), stream, labels)
        return Head(uuid.uuid4().hex, name, version, [], self._events_per_row, options=options, baseline=baseline)

    def _channels(self, head: Head, width: int, names: list[str] | None) -> list[str]:
        detector = self._models.detector(head.version)
        detector.column_order(width, tuple(names or ()) or None)
        head.options.check_channels(channels := list(detector.channels or names or map(str, range(width))))
        return channels

    def _with_budget(self, options: StreamOptions) -> StreamOptions:
        """A stream keeps a budget in time among its options, whatever budget the server has later."""
        if options.budget is None and not isinstance(self._budget.per, int):
            return options.model_copy(update={"budget": self._settings.budget})
        return options

    def _rewind(self, stream: str, stored: bytes, moment: float) -> bool:
        change = rewind(self._store, self._cache, stream, stored, moment)
        self._cache.drop(Head.load(stored).log)
        return change is not None and self.health.commit([change])[0]

    def _score_and_store(self, additions: Mapping[str, Addition]) -> dict[str, Entry]:
        """Streams that lost a race are missing from the result."""
        for version in {addition.head.version for addition in additions.values() if addition.stored is None}:
            self._models.keep(version)
        lives = self._cache.take({stream: addition.head for stream, addition in additions.items()})
        work = []
        for stream, live in lives.items():
            if (addition := additions[stream]).new_options:
                addition.head.options = addition.new_options
                live.engine, live.zone = self._cache.engine(addition.head), addition.new_options.zone
            work.append(Work(live, addition.times, addition.rows))
        pairs = zip(lives.items(), feed(work), strict=True)
        changes = [additions[stream].change(live, scored) for (stream, live), scored in pairs]
        made = self.health.commit([change for change, _ in changes]) if changes else []
        entries = {}
        for (change, entry), is_made in zip(changes, made, strict=True):
            if is_made:
                entries[change.stream] = entry
                self._cache.put(change.log, lives[change.stream])
        if self._meter and entries:
            scores = np.concatenate([entry.table[:, tables.SCORE] for entry in entries.values()])
            self._meter.count_scores("streams", len(scores), int((scores > 1).sum()))
        return entries

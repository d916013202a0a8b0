"""Durable streams: every point is stored before it is answered, and counts once however often it is sent."""

import math
import threading
import uuid
import zlib
from collections import Counter
from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

from offbeat.alarms.budget import DEFAULT_EVENTS_PER_ROW, Budget
from offbeat.durable.cache import SNAPSHOT_POINTS, Cache, feed
from offbeat.durable.errors import ConflictError, NotFoundError
from offbeat.durable.event_migration import EventMigration
from offbeat.durable.events import read_events, to_store, with_all_fields
from offbeat.durable.health import Health
from offbeat.durable.leaps import since_last_leap
from offbeat.durable.models import Models
from offbeat.durable.options import DEFAULT_OPTIONS, StreamOptions
from offbeat.durable.plans import Plan, make_plan
from offbeat.durable.points import Points
from offbeat.durable.records import Head
from offbeat.durable.rewind import rewind
from offbeat.durable.settings import StreamSettings
from offbeat.durable.timestamps import iso, to_seconds
from offbeat.errors import InputError
from offbeat.pipeline.groups import in_groups
from offbeat.streams.stores.base import Change, Store, UnavailableError

RETRY_POINTS = 1024
"""A repeated point is recognised among this many of a stream's latest, and anywhere in its latest request."""
ATTEMPTS = 5
GROUP_CHANNELS = 512
"""Bounds the state in memory at once, and lets single points in between the parts of a bulk request."""
BUSY = "Other requests keep changing the stream. Send this again."

Outcome: TypeAlias = dict[str, Any] | InputError | UnavailableError


class Meter(Protocol):
    def count_scores(self, mode: str, points: int, alarms: int) -> None: ...

    def count_live(self, streams: int) -> None:
        """How many are in memory."""


class Streams:
    """Any replica may serve any stream. A compare-and-set on its head decides between two that try at once."""

    def __init__(self, store: Store, models: Models, settings: StreamSettings, meter: Meter | None = None) -> None:
        self._store, self._models, self._settings, self._meter = store, models, settings, meter
        self._cache = Cache(store, models, settings)
        self._lock = threading.Lock()
        self.health = Health(store)
        self.migration = EventMigration(store, self.health)

    def append(self, requests: Mapping[str, Points], with_bands: bool = False) -> dict[str, Outcome]:
        outcomes: dict[str, Outcome] = {}
        withdrawn: Counter[str] = Counter()
        for group in map(dict, in_groups(requests.items(), lambda request: request[1].width, GROUP_CHANNELS)):
            for _ in range(ATTEMPTS):
                with self._lock:
                    outcomes |= self._attempt(group, withdrawn, with_bands)
                if not (group := {stream: points for stream, points in group.items() if stream not in outcomes}):
                    break
            outcomes |= dict.fromkeys(group, UnavailableError(BUSY))
        for stream, count in withdrawn.items():
            if isinstance(reply := outcomes[stream], dict):
                reply["withdrawn"] = count
        return outcomes

    def describe(self, stream: str) -> dict[str, Any]:
        head = Head.load(self._stored(stream))
        events = [with_all_fields(stream, head.event)] if head.event else read_events(self._store, stream, 1)
        return {
            "id": stream,
            "model_version": head.version,
            "last_timestamp": None if head.latest is None else iso(head.latest),
            "last_event": events[0] if events else None,
            "options": head.options.with_defaults(head.events_per_row),
        } | {name: getattr(head, name) for name in ("model", "channels", "points", "status")}

    def rewind(self, stream: str, timestamp: float | str) -> None:
        for _ in range(ATTEMPTS):
            with self._lock:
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
        while not self._store.delete(stream, stored := self._stored(stream), log := Head.load(stored).log):
            pass
        with self._lock:
            self._cache.drop(log)

    def tidy(self) -> None:
        with self._lock:
            self._cache.evict()
            if self._meter:
                self._meter.count_live(len(self._cache))

    def _stored(self, stream: str) -> bytes:
        if (stored := self._store.heads([stream])[0]) is None:
            raise NotFoundError(f"There is no stream {stream!r}.")
        return stored

    def _attempt(self, requests: Mapping[str, Points], withdrawn: Counter[str], with_bands: bool) -> dict[str, Outcome]:
        """Streams that lost a race, had points withdrawn or had events migrated are missing from the result."""
        heads = dict(zip(requests, self._store.heads(list(requests)), strict=True))
        room = self._settings.max_streams - self._store.count() if None in heads.values() else 0
        outcomes: dict[str, Outcome] = {}
        plans, unmigrated = {}, []
        for stream, points in requests.items():
            stored = heads[stream]
            try:
                head = Head.load(stored) if stored else self._new_head(points, room)
                plan = make_plan(self._store, stream, stored, head, points)
            except InputError as error:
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
                outcomes[stream] = plan.reply(with_bands)
        if unmigrated:
            self.migration.move(unmigrated)
        for version in {plan.head.version for plan in plans.values() if plan.stored is None}:
            self._models.keep(version)
        return outcomes | self._score_and_store(plans, with_bands)

    def _new_head(self, points: Points, room: int) -> Head:
        if room <= 0:
            raise ConflictError(f"The server holds its limit of {self._settings.max_streams:,} streams. Delete some.")
        name = self._models.resolve(points.model)
        detector = self._models.detector(version := self._models.versions[name])
        detector.column_order(points.width, tuple(points.channels or ()) or None)
        channels = list(detector.channels or points.channels or map(str, range(points.width)))
        options, events_per_row = DEFAULT_OPTIONS, DEFAULT_EVENTS_PER_ROW
        if named := points.named():
            (options := StreamOptions.model_construct(**named)).check_channels(channels)
        if isinstance((budget := Budget.parse(given := options.budget or self._settings.budget)).per, int):
            events_per_row = budget.per_row(None)
        else:  # the stream keeps it, whatever budget the server has later
            options = options.model_copy(update={"budget": given})
        return Head(uuid.uuid4().hex, name, version, channels, events_per_row, options=options)

    def _rewind(self, stream: str, stored: bytes, moment: float) -> bool:
        change = rewind(self._store, self._cache, stream, stored, moment)
        self._cache.drop(Head.load(stored).log)
        return change is not None and self.health.commit([change])[0]

    def _score_and_store(self, plans: dict[str, Plan], with_bands: bool) -> dict[str, Outcome]:
        lives = self._cache.take({stream: plan.head for stream, plan in plans.items()})
        found = feed([(live, plans[stream].times, plans[stream].rows) for stream, live in lives.items()])
        changes, entries = [], []
        for (stream, live), assessment in zip(lives.items(), found, strict=True):
            plan = plans[stream]
            due = _count_toward_snapshot(plan.head, plan.times)
            head, entry = plan.head, plan.head.append(stream, plan.times, plan.rows, assessment, with_bands)
            snapshot = live.snapshot() if due else None
            changes.append(
                Change(
                    stream,
                    plan.stored,
                    head.dump(),
                    head.log,
                    head.points,
                    entry.dump(),
                    snapshot,
                    head.points - RETRY_POINTS,
                    events=to_store(stream, entry.events) if entry.events else (),
                )
            )
            entries.append(entry)
        outcomes: dict[str, Outcome] = {}
        scores: list[float | None] = []
        for change, entry, made in zip(changes, entries, self.health.commit(changes) if changes else [], strict=True):
            if made:
                plan = plans[change.stream]
                plan.add(entry)
                outcomes[change.stream] = plan.reply(with_bands)
                self._cache.put(change.log, lives[change.stream])
                scores += entry.scores
        self._cache.evict()
        if self._meter:
            self._meter.count_scores("streams", len(scores), sum((score or 0) > 1 for score in scores))
        return outcomes


def _count_toward_snapshot(head: Head, times: list[float]) -> bool:
    """Whether a snapshot is due after these new points. One is skipped after a leap in time, but never two in a row."""
    since_leap, head.step = since_last_leap(head.latest, head.step, times)
    head.in_doubt = max(head.in_doubt - len(times) if since_leap is None else SNAPSHOT_POINTS - since_leap, 0)
    # Each stream has its own turn, so that thousands in step do not all write a snapshot at once.
    if (head.points + zlib.crc32(head.log.encode())) % SNAPSHOT_POINTS + len(times) < SNAPSHOT_POINTS:
        return False
    head.skipped_snapshot = head.in_doubt > 0 and not head.skipped_snapshot
    return not head.skipped_snapshot

"""Score new points with the states in memory, and commit them."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from offbeat.durable import tables
from offbeat.durable.additions import Addition
from offbeat.durable.cache import Cache
from offbeat.durable.health import Health
from offbeat.durable.live import Work, feed
from offbeat.durable.models import Models
from offbeat.durable.records import Entry, Head
from offbeat.durable.rewind import rewind
from offbeat.streams.stores.base import Store


class Meter(Protocol):
    def count_scores(self, mode: str, points: int, alarms: int) -> None: ...

    def count_live(self, streams: int) -> None:
        """How many are in memory."""


class Writer:
    """Call `add` and `rewind` within a `turn`."""

    def __init__(self, store: Store, models: Models, cache: Cache, health: Health, meter: Meter | None) -> None:
        self._store, self._models, self._cache, self._health, self._meter = store, models, cache, health, meter
        self._lock = threading.Lock()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """One thread has it at a time."""
        with self._lock:
            try:
                yield
            finally:
                self._cache.evict()

    def rewind(self, stream: str, stored: bytes, moment: float) -> bool:
        change = rewind(self._store, self._cache, stream, stored, moment)
        self._cache.drop(Head.load(stored).log)
        return change is not None and self._health.commit([change])[0]

    def add(self, additions: Mapping[str, Addition]) -> dict[str, Entry]:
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
        made = self._health.commit([change for change, _ in changes]) if changes else []
        entries = {}
        for (change, entry), is_made in zip(changes, made, strict=True):
            if is_made:
                entries[change.stream] = entry
                self._cache.put(change.log, lives[change.stream])
        if self._meter and entries:
            scores = np.concatenate([entry.table[:, tables.SCORE] for entry in entries.values()])
            self._meter.count_scores("streams", len(scores), int((scores > 1).sum()))
        return entries

    def forget(self, logs: Iterable[str]) -> None:
        with self.turn():
            for log in logs:
                self._cache.drop(log)

    def tidy(self) -> None:
        with self._lock:
            self._cache.evict()
            if self._meter:
                self._meter.count_live(len(self._cache))

"""One replica's copies of stream states. The store is the truth; these only save rebuilding them."""

import time
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from offbeat.alarms.events import Assessment
from offbeat.durable.models import Models
from offbeat.durable.records import Entry, Head
from offbeat.durable.settings import StreamSettings
from offbeat.durable.timestamps import utc_offsets
from offbeat.streams.engine import Arrival, Engine, State, advance
from offbeat.streams.stores.base import Store

SNAPSHOT_POINTS = 256


@dataclass
class Live:
    engine: Engine
    state: State
    points: int
    zone: tzinfo
    used: float = 0

    def snapshot(self) -> bytes:
        return self.points.to_bytes(8, "little") + self.engine.dump(self.state)


def feed(work: list[tuple[Live, list[float], list[list[float | None]]]]) -> list[Assessment]:
    """Move each stream on by its times and rows."""
    arrivals = []
    for live, times, rows in work:
        live.points += len(times)
        values = np.array(rows, np.float64).reshape(len(times), live.engine.channels)
        arrivals.append(Arrival(live.engine, live.state, values, np.array(times), utc_offsets(times, live.zone)))
    return advance(arrivals)


class Cache:
    """States are taken out to be advanced and put back once stored, so a failure can never leave a wrong one here."""

    def __init__(self, store: Store, models: Models, settings: StreamSettings) -> None:
        self._store, self._models, self._settings = store, models, settings
        self._live: OrderedDict[str, Live] = OrderedDict()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._live)

    def take(self, heads: Mapping[str, Head]) -> dict[str, Live]:
        """Each stream's state as of its head. One that another replica has just moved on is left out."""
        taken = {}
        for stream, head in heads.items():
            live = self.drop(head.log)
            taken[stream] = live if live and head.points - SNAPSHOT_POINTS <= live.points else self.restore(head)
        behind = [stream for stream, live in taken.items() if live.points < heads[stream].points]
        logs = self._store.entries([(heads[stream].log, taken[stream].points) for stream in behind]) if behind else []
        work = []
        for stream, log in zip(behind, logs, strict=True):
            entries = [entry for entry in map(Entry.load, log) if entry.first < heads[stream].points]
            if entries and entries[0].first == taken[stream].points:
                times = [moment for entry in entries for moment in entry.times]
                rows = [row for entry in entries for row in entry.rows]
                work.append((taken[stream], times, rows))
        feed(work)
        return {stream: live for stream, live in taken.items() if live.points == heads[stream].points}

    def put(self, log: str, live: Live) -> None:
        live.used = time.monotonic()
        self._live[log] = live
        self._bytes += live.state.nbytes

    def drop(self, log: str) -> Live | None:
        if live := self._live.pop(log, None):
            self._bytes -= live.state.nbytes
        return live

    def evict(self) -> None:
        idle_since = time.monotonic() - self._settings.idle_seconds
        while self._live:
            log, oldest = next(iter(self._live.items()))
            if oldest.used > idle_since and self._bytes <= self._settings.cache_bytes:
                return
            self.drop(log)

    def restore(self, head: Head) -> Live:
        """The state at the stream's latest snapshot."""
        engine = self._models.engine(head.version, len(head.channels), head.options.rules(head.events_per_row))
        counters, zone = self._models.counters(head.version, head.channels, head.options), head.options.zone
        if head.points and (snapshot := self._store.get("snapshot", head.log)):
            return Live(engine, engine.load(snapshot[8:], counters), int.from_bytes(snapshot[:8], "little"), zone)
        return Live(engine, engine.new_state(counters), 0, zone)

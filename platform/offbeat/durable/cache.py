"""One replica's copies of stream states. The store is the truth; these only save rebuilding them."""

import logging
import time
from collections import OrderedDict
from collections.abc import Mapping

from offbeat.durable import snapshots, tables
from offbeat.durable.live import Live, Work, feed
from offbeat.durable.models import Models
from offbeat.durable.records import Entry, Head, table_of
from offbeat.durable.settings import StreamSettings
from offbeat.durable.slabs import Slabs
from offbeat.streams.engine import Engine
from offbeat.streams.stores.base import Store

SNAPSHOT_POINTS = 256
BASELINE_STATES, BASELINE_BYTES = 4, 2**20
"""A stream with its own baseline also holds an engine: two more states, a history of about one, and a network."""

logger = logging.getLogger(__name__)


class Cache:
    """States are taken out to be advanced and put back once stored, so a failure can never leave a wrong one here."""

    def __init__(self, store: Store, models: Models, settings: StreamSettings) -> None:
        self._store, self._models, self._settings = store, models, settings
        self._live: OrderedDict[str, Live] = OrderedDict()
        self._taken: set[Live] = set()
        self._slabs: dict[int, Slabs] = {}
        self._bytes, self._has_warned = 0, False

    def __len__(self) -> int:
        return len(self._live)

    def take(self, heads: Mapping[str, Head]) -> dict[str, Live]:
        """Each stream's state as of its head. One that another replica has just moved on is left out."""
        taken, behind = {}, []
        for stream, head in heads.items():
            live = self.drop(head.log)
            if not live or live.points < head.points - SNAPSHOT_POINTS or live.points < head.options_since:
                live = self.restore(head)
            taken[stream] = live
            if live.points != head.points:
                behind.append(stream)
        if behind:
            self._catch_up([(taken[stream], heads[stream]) for stream in behind])
            return {stream: live for stream, live in taken.items() if live.points == heads[stream].points}
        return taken

    def restore(self, head: Head) -> Live:
        """Take the state at the stream's latest snapshot."""
        engine, counters = self.engine(head), self._models.counters(head.version, head.channels, head.options)
        snapshot = head.points and self._store.get("snapshot", head.log)
        points, state = snapshots.load(snapshot, engine, counters) if snapshot else (0, engine.new_state(counters))
        slabs = self._slabs.setdefault(state.nbytes, Slabs(state.nbytes))
        size = BASELINE_STATES * state.nbytes + BASELINE_BYTES if head.baseline else state.nbytes
        self._taken.add(live := Live(engine, slabs.add(state), points, head.options.zone, size))
        self._bytes += size
        return live

    def engine(self, head: Head) -> Engine:
        return self._models.engine(head.version, len(head.channels), head.options.rules(head.events_per_row))

    def put(self, log: str, live: Live) -> None:
        self._taken.remove(live)
        live.used = time.monotonic()
        self._live[log] = live

    def drop(self, log: str) -> Live | None:
        if live := self._live.pop(log, None):
            self._taken.add(live)
        return live

    def evict(self) -> None:
        """Free the states that were not put back, and those that are idle or too many."""
        while self._taken:
            self._free(self._taken.pop())
        idle_since = time.monotonic() - self._settings.idle_seconds
        while self._live:
            if next(iter(self._live.values())).used > idle_since:
                if self._bytes <= self._settings.cache_bytes:
                    return
                if not self._has_warned:
                    logger.warning(
                        "The streams in use do not fit in memory, and rebuilding them is slow. Raise --cache-gib."
                    )
                    self._has_warned = True
            self._free(self._live.popitem(last=False)[1])

    def _free(self, live: Live) -> None:
        live.slot.slabs.remove(live.slot)
        self._bytes -= live.size

    def _catch_up(self, behind: list[tuple[Live, Head]]) -> None:
        work = []
        logs = self._store.entries([(head.log, live.points) for live, head in behind])
        for (live, head), log in zip(behind, logs, strict=True):
            entries = [entry for entry in map(Entry.load, log) if entry.first < head.points]
            if entries and entries[0].first == live.points:
                table = table_of(entries, head)
                work.append(Work(live, table[:, tables.TIME], tables.sent(table)))
        feed(work)

"""New points for a stream, and the change that stores them."""

import zlib
from dataclasses import dataclass
from typing import Any

from offbeat.durable.cache import SNAPSHOT_POINTS
from offbeat.durable.events import served, to_store
from offbeat.durable.incidents.news import news
from offbeat.durable.leaps import since_last_leap
from offbeat.durable.live import Live, Scored
from offbeat.durable.options import StreamOptions
from offbeat.durable.records import Entry, Head
from offbeat.streams.stores.base import Change

RETRY_POINTS = 1024
"""A repeated point is recognised among this many of a stream's latest, and anywhere in its latest request."""


@dataclass(slots=True)
class Addition:
    stream: str
    stored: bytes | None
    head: Head
    times: Any
    rows: Any
    new_options: StreamOptions | None = None
    """They apply from these points on."""

    def change(self, live: Live, scored: Scored) -> tuple[Change, Entry]:
        """Moves the head on. `live` has had the points."""
        stream, head = self.stream, self.head
        # A replay could not change options midway, and would be slow to learn a baseline's history again.
        is_needed = self.new_options or (head.baseline and not head.points)
        snapshot = live.snapshot() if self._count_toward_snapshot() or is_needed else None
        entry = Entry(head.points, scored.table, served(stream, head.channels, scored.events) if scored.events else [])
        head.end_with(entry)
        if self.new_options:
            head.options_since = head.points
        logged, forget_until = self._to_log(entry)
        change = Change(stream, self.stored, head.dump(), head.log, head.points, logged.dump(), snapshot, forget_until)
        if entry.events:
            records = news(stream, head.labels, head.step, entry.events)
            change = change._replace(events=to_store(stream, entry.events), records=records)
        return change, entry

    def _to_log(self, entry: Entry) -> tuple[Entry, int]:
        """The part that the log keeps, and up to where a snapshot lets it forget."""
        return entry, entry.stop - RETRY_POINTS

    def _count_toward_snapshot(self) -> bool:
        """Whether one is due after these points. One is skipped after a leap in time, but never two in a row."""
        head, count = self.head, len(self.times)
        since_leap, head.step = since_last_leap(head.latest, head.step, self.times)
        if since_leap is not None or head.in_doubt:
            head.in_doubt = max(head.in_doubt - count if since_leap is None else SNAPSHOT_POINTS - since_leap, 0)
        if not self._is_snapshot_due():
            return False
        head.skipped_snapshot = head.in_doubt > 0 and not head.skipped_snapshot
        return not head.skipped_snapshot

    def _is_snapshot_due(self) -> bool:
        """Each stream has its own phase, so that thousands in step do not all write a snapshot at once."""
        phase = (self.head.points + zlib.crc32(self.head.log.encode())) % SNAPSHOT_POINTS
        return phase + len(self.times) >= SNAPSHOT_POINTS

"""Formats 1 and 2 had events only in heads and logs. They move to the store's events before a log is trimmed."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from offbeat.durable.events import latest_by_id, to_store, with_all_fields
from offbeat.durable.health import Health
from offbeat.durable.records import Head, read_log
from offbeat.streams.stores.base import Change, Store

BATCH_STREAMS = 64
PROGRESS = "events_migrated"
DONE = b"\0"
"""No stream's id."""


class EventMigration:
    """Any replica may go on with it, since its progress is in the store."""

    def __init__(self, store: Store, health: Health) -> None:
        self._store, self._health, self._is_done = store, health, False

    def move(self, streams: Sequence[str]) -> bool:
        """Whether these streams have no events left to move. One that changed meanwhile may have."""
        changes = [
            self._change(stream, stored, head)
            for stream, stored in zip(streams, self._store.heads(streams), strict=True)
            if stored and (head := Head.load(stored)).event
        ]
        return not changes or all(self._health.commit(changes))

    def advance(self, seconds: float) -> bool:
        """Go through the store's streams for about so long, and say whether all are done."""
        if self._is_done:
            return True
        deadline = time.monotonic() + seconds
        reached = before = self._store.get("meta", PROGRESS) or b""
        while reached != DONE:
            streams = self._store.names(reached.decode(), BATCH_STREAMS)
            if self.move(streams):
                reached = streams[-1].encode() if len(streams) == BATCH_STREAMS else DONE
            if time.monotonic() > deadline:
                break
        if reached != before:
            self._store.put("meta", PROGRESS, reached)
        self._is_done = reached == DONE
        return self._is_done

    def _change(self, stream: str, stored: bytes, head: Head) -> Change:
        assert head.event
        logged = (event for entry in read_log(self._store, stream, head) for event in entry.events)
        events = to_store(stream, latest_by_id([*logged, with_all_fields(stream, head.event)]).values())
        new_head = replace(head, event=None).dump()
        return Change(stream, stored, new_head, head.log, head.points, b"", None, -1, events=events)

"""A stream's events as they are served and stored: the fields of offline events, with times in ISO 8601 and UTC."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

import orjson

from offbeat.alarms.events import FIELDS, Event, event_id
from offbeat.durable.timestamps import EARLIEST_SECONDS, iso
from offbeat.streams.stores.base import EventQuery, Store, StoredEvent

Served: TypeAlias = dict[str, Any]

EARLIEST = datetime.fromtimestamp(EARLIEST_SECONDS, UTC)
KEY_PATTERN = r"^[0-9]{18}[0-9a-f]{1,64}$"


def served(stream: str, channels: Sequence[str], events: Iterable[Event]) -> list[Served]:
    return [event.record(stream, channels, lambda moment: iso(moment.seconds)) for event in events]


def with_all_fields(stream: str, event: Served) -> Served:
    """An event of format 1 or 2 gets the id that the tracker would give it, and None for what was not recorded."""
    if "id" in event:
        return event
    start = datetime.fromisoformat(event["start"]).timestamp()
    return dict.fromkeys(FIELDS) | event | {"id": event_id(stream, start), "ongoing": False, "adopted": False}


def latest_by_id(events: Iterable[Served]) -> dict[str, Served]:
    return {event["id"]: event for event in events}


def time_key(time: str) -> str:
    """Digits that sort as the times do."""
    return f"{(datetime.fromisoformat(time) - EARLIEST) // timedelta(microseconds=1):018d}"


def key_of(event: Served) -> str:
    """An id depends on the stream and the start, so an event keeps its key, and shares it with no other."""
    return time_key(event["start"]) + event["id"]


def to_store(stream: str, events: Iterable[Served]) -> list[StoredEvent]:
    return [StoredEvent(key_of(event), event["ongoing"], orjson.dumps({"stream": stream} | event)) for event in events]


def read_events(store: Store, stream: str, limit: int, ongoing: bool | None = None) -> list[Served]:
    """One stream's, newest first."""
    events = [orjson.loads(data) for _, data in store.events(EventQuery(limit, stream, ongoing))]
    return [{name: value for name, value in event.items() if name != "stream"} for event in events]

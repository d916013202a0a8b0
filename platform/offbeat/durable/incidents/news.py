"""The book's outbox. A change to an event is stored with the points that caused it, and filed later."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from offbeat.alarms.grouping import Labels, digest
from offbeat.durable.events import Served
from offbeat.streams.stores.base import Record

NEWS = "incident-news"


@dataclass(frozen=True)
class News:
    stream: str
    labels: dict[str, str]
    step: float
    event: Served | None
    """None if it was withdrawn."""


def news(
    stream: str, labels: Labels | None, step: float, events: Iterable[Served], withdrawn_ids: Iterable[str] = ()
) -> list[Record]:
    """Each replaces any earlier news of its event that has not been filed. `step` is in seconds."""
    changes: dict[str, Served | None] = {**dict.fromkeys(withdrawn_ids), **{event["id"]: event for event in events}}
    return [
        Record(NEWS, event_key(stream, name), msgspec.json.encode(News(stream, dict(labels or {}), step, event)))
        for name, event in changes.items()
    ]


def event_key(stream: str, event_id: str) -> str:
    """Those of one stream sort together."""
    return digest(stream) + event_id

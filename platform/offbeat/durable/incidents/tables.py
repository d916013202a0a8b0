"""Where the book's records lie in the store, and the indexes on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from offbeat.durable.events import time_key
from offbeat.durable.incidents.records import Feedback, Incident
from offbeat.durable.timestamps import LATEST_SECONDS, iso
from offbeat.streams.stores.base import LAST_KEY, Record, Store

Value = TypeVar("Value")

FORMAT_VERSION = 1
PAGE = 1000

BOOK, HEADER = "incident-book", "cover"
"""The table and the key of the `Header`."""
INCIDENTS, MEMBERS = "incidents", "incident-members"
"""By the incident's id."""
FILED, EXCERPTS = "incident-events", "incident-excerpts"
"""By the event's key: its incident's id, and the rows around it."""
FEEDBACK = "feedback"
PRECEDENTS = "feedback-precedents"
"""By the event's key, for those that have a verdict."""
# Each index has ids as its values.
BY_START, BY_GROUP, BY_REVISION = "incidents-by-start", "incidents-by-group", "incidents-by-revision"
ONGOING, DISPOSABLE, ONGOING_EVENTS = "incidents-ongoing", "incidents-disposable", "incident-events-ongoing"
FEEDBACK_BY_TIME, WINDOWS_BY_END = "feedback-by-time", "feedback-windows-by-end"


@dataclass(frozen=True)
class Header:
    """The book's one shared record. Every change replaces it by compare-and-set, so writers take turns."""

    version: int = FORMAT_VERSION
    revision: int = 0
    disposable: int = 0


@dataclass(frozen=True)
class Entry:
    """An incident, and what places it in the indexes."""

    incident: Incident
    group: str
    stop: float
    revision: int
    has_verdict: bool

    def index(self) -> Iterator[Record]:
        incident, name = self.incident, self.incident.id
        keys = {BY_REVISION: f"{self.revision:016d}"}
        if incident.replaced_by is None:
            keys |= {BY_START: time_key(incident.start), BY_GROUP: self.group + seconds_key(self.stop)}
        if incident.ongoing:
            keys[ONGOING] = time_key(incident.start)
        elif not self.has_verdict:
            keys[DISPOSABLE] = time_key(incident.end)
        return (Record(table, key + name, name.encode()) for table, key in keys.items())


def feedback_records(feedback: Feedback) -> Iterator[Record]:
    yield Record(FEEDBACK, feedback.id, msgspec.json.encode(feedback))
    yield Record(FEEDBACK_BY_TIME, time_key(feedback.created) + feedback.id, feedback.id.encode())
    if feedback.window:
        end = feedback.window.last_end
        yield Record(
            WINDOWS_BY_END, seconds_key(end.timestamp() if end else LATEST_SECONDS) + feedback.id, feedback.id.encode()
        )


def seconds_key(seconds: float) -> str:
    return time_key(iso(min(seconds, LATEST_SECONDS)))


def load(store: Store, table: str, keys: Sequence[str], kind: type[Value]) -> dict[str, Value]:
    """Those that are there, in the order of `keys`."""
    found = zip(keys, store.read(table, keys) if keys else (), strict=True)
    return {key: msgspec.json.decode(data, type=kind) for key, data in found if data}


def walk(
    store: Store, index: str, lowest: str = "", below: str = LAST_KEY, descending: bool = False, page: int = PAGE
) -> Iterator[dict[str, str]]:
    """An index's ids by key, a page at a time."""
    while rows := store.scan(index, page, lowest, below, descending):
        yield {key: name.decode() for key, name in rows}
        if len(rows) < page:
            return
        lowest, below = (lowest, rows[-1][0]) if descending else (rows[-1][0] + " ", below)


def ids_in(store: Store, index: str, lowest: str = "", below: str = LAST_KEY) -> list[str]:
    return [name for page in walk(store, index, lowest, below) for name in page.values()]

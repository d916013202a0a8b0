"""What is stored of a rule, beside its streams and incidents."""

from dataclasses import dataclass, field
from typing import TypeVar

import msgspec

from offbeat.errors import InputError
from offbeat.monitor.paging import Pager
from offbeat.monitor.roster import Mark
from offbeat.monitor.scrape_gaps import ScrapeGaps
from offbeat.streams.stores.base import Store

Stored = TypeVar("Stored")

FORMAT_VERSION = 1
RULES, SERIES, WATCHER = "watch-rules", "watch-series", "watch"
"""Kinds of blob. The first two are keyed by the rule's name."""


@dataclass
class Progress:
    """It is stored last in a tick, and every write before it can be repeated."""

    fingerprint: str
    """Of what the rule's history depends on, such as its query."""
    scored_until: int | None = None
    counted_steps: int = 0
    marks: dict[str, Mark] = field(default_factory=dict)
    """Of the series that had no value at the last step."""
    last_answer: int | None = None
    """The last step at which the query returned a series."""
    empty_since: int | None = None
    """The start of the event that reports an empty query, while it goes on."""
    unreachable_since: float | None = None
    recovering_until: float = 0
    """After the source's downtime, a query may be empty until its range has filled again."""
    gaps: ScrapeGaps | None = None
    book_cursor: str = ""
    pager: Pager = field(default_factory=Pager)

    @property
    def usual_mark(self) -> Mark:
        return self.scored_until or 0, self.counted_steps, self.counted_steps


def check_format(store: Store) -> None:
    if (found := int(store.get(WATCHER, "format_version") or 0)) > FORMAT_VERSION:
        raise InputError(f"The watcher's state has format version {found}, newer than this release's. Upgrade Offbeat.")
    if found < FORMAT_VERSION:
        store.put(WATCHER, "format_version", str(FORMAT_VERSION).encode())


def load(store: Store, kind: str, key: str, type: type[Stored]) -> Stored | None:
    return msgspec.json.decode(data, type=type) if (data := store.get(kind, key)) else None


def save(store: Store, kind: str, key: str, value: object) -> None:
    store.put(kind, key, msgspec.json.encode(value))

"""What a store does. It holds bytes, and knows nothing of what they mean."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from offbeat.errors import ServiceError

FORMAT_VERSION = 4
KEPT_EVENTS = 1000
"""Of each stream's events that have ended, those with the highest keys. Ongoing ones are all kept."""
LAST_KEY = "~"
"""Sorts after every key of an event or a record."""


class UnavailableError(ServiceError):
    """The request may succeed if it is sent again."""


class StoredEvent(NamedTuple):
    key: str
    """ASCII, and unique among all streams. An event replaces the one that has its key."""
    ongoing: bool
    data: bytes


class EventQuery(NamedTuple):
    limit: int
    stream: str | None = None
    ongoing: bool | None = None
    lowest: str = ""
    below: str = LAST_KEY
    """Keys run from `lowest` up to this, which is left out."""

    @property
    def states(self) -> list[int]:
        """Ended events (0) and ongoing ones (1) are indexed apart, so that no query passes over any."""
        return [0, 1] if self.ongoing is None else [int(self.ongoing)]


class Record(NamedTuple):
    """A row of a table that is ordered by key."""

    table: str
    key: str
    """ASCII, and below `LAST_KEY`."""
    value: bytes | None
    """None is absent. Never empty."""


class Change(NamedTuple):
    """One append to a stream, which happens whole, and only if its head is still `expected`."""

    stream: str
    expected: bytes | None
    head: bytes
    log: str
    """Names the log and the snapshot. A stream that is deleted and made again gets a new one."""
    sequence: int
    """How many points the stream has with this entry."""
    entry: bytes
    """Empty if the change adds no points."""
    snapshot: bytes | None
    forget_until: int
    """With a snapshot, entries up to this sequence number are dropped."""
    replaces: str | None = None
    """The stream's former log, which is dropped with its snapshot."""
    earlier: Sequence[tuple[int, bytes]] = ()
    """Sequence numbers and entries that a new log starts with, before `entry`."""
    events: Sequence[StoredEvent] = ()
    removed_events: Sequence[str] = ()
    """By key."""
    records: Sequence[Record] = ()

    @property
    def entries(self) -> Sequence[tuple[int, bytes]]:
        return [*self.earlier, (self.sequence, self.entry)] if self.entry else self.earlier


class Removal(NamedTuple):
    """Of a stream with its log, snapshot and events. It happens whole, and only if its head is still `expected`."""

    stream: str
    expected: bytes
    log: str
    records: Sequence[Record] = ()
    """Written with it."""


class Store(Protocol):
    def heads(self, streams: Sequence[str]) -> list[bytes | None]: ...

    def entries(self, wanted: Sequence[tuple[str, int]]) -> list[list[bytes]]:
        """For each log and sequence number, the entries that end after it, in order."""

    def commit(self, changes: Sequence[Change]) -> list[bool]:
        """Whether each change was made. Those that were are durable."""

    def events(self, query: EventQuery) -> list[tuple[str, bytes]]:
        """Keys and data, the highest key first."""

    def delete(self, removals: Sequence[Removal]) -> list[bool]:
        """Whether each was made."""

    def names(self, after: str, limit: int) -> list[str]: ...

    def count(self) -> int: ...

    def read(self, table: str, keys: Sequence[str]) -> list[bytes | None]: ...

    def scan(
        self, table: str, limit: int, lowest: str = "", below: str = LAST_KEY, descending: bool = False
    ) -> list[tuple[str, bytes]]:
        """Keys and values, from `lowest` up to `below`, which is left out."""

    def swap(self, expected: Sequence[Record], writes: Sequence[Record], consumed: Sequence[Record] = ()) -> bool:
        """Only if all of `expected` hold: make the writes in order, and remove each of `consumed` that still holds.

        It happens whole, and is durable.
        """

    def get(self, kind: str, key: str) -> bytes | None:
        """A blob. Those of the kind `snapshot` are keyed by log."""

    def has(self, kind: str, key: str) -> bool: ...

    def put(self, kind: str, key: str, value: bytes | None) -> None:
        """None removes the blob."""

    def all(self, kind: str) -> dict[str, bytes]: ...

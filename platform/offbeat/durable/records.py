"""What is stored of a stream: a head, a log of entries, and now and then a snapshot."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import orjson

from offbeat.alarms.events import Assessment
from offbeat.durable.events import Served, served, with_all_fields
from offbeat.durable.options import DEFAULT_OPTIONS, StreamOptions
from offbeat.streams.stores.base import Store

Band: TypeAlias = list[list[float | None]]
"""Of one row: the expected value, the lower edge and the upper edge, each for every channel."""


@dataclass
class Entry:
    """The new points of one request, and what was answered."""

    first: int
    times: list[float]
    rows: list[list[float | None]]
    scores: list[float | None]
    events: list[Served]
    bands: list[Band] | None = None
    """Only if the request asked for them."""

    @property
    def stop(self) -> int:
        return self.first + len(self.times)

    def head(self, count: int) -> "Entry":
        bands = self.bands and self.bands[:count]
        return Entry(self.first, self.times[:count], self.rows[:count], self.scores[:count], self.events, bands)

    def dump(self) -> bytes:
        fields = vars(self).copy()
        if self.bands is None:
            del fields["bands"]
        return orjson.dumps(fields)

    @classmethod
    def load(cls, data: bytes) -> Self:
        return cls(**orjson.loads(data))


@dataclass
class Head:
    log: str
    model: str
    version: str
    channels: list[str]
    events_per_row: float
    """The budget, unless `options` has one."""
    points: int = 0
    latest: float | None = None
    warm: bool = False
    event: Served | None = None
    """Formats 1 and 2 kept the latest event here. It is None once the stream's events have been migrated."""
    options: StreamOptions = DEFAULT_OPTIONS
    step: float = 0
    """Seconds between the last two points."""
    in_doubt: int = 0
    """For how many more points the last leap in time is kept out of snapshots, so that it can be undone."""
    skipped_snapshot: bool = False

    def dump(self) -> bytes:
        """Without defaults: in SQLite, a head of more than about 200 bytes takes a page of its own."""
        fields = vars(self).copy()
        for name, default in _HEAD_DEFAULTS:
            if fields[name] is default:
                del fields[name]
        return orjson.dumps(fields, StreamOptions.named)

    @classmethod
    def load(cls, data: bytes) -> Self:
        fields = orjson.loads(data)
        fields.pop("last_alarm", None)  # of formats 1 and 2
        if "options" in fields:  # not validated again, so that a stricter release cannot lock a stream out
            fields["options"] = StreamOptions.model_construct(**fields["options"])
        return cls(**fields)

    @property
    def status(self) -> str:
        return "scoring" if self.warm else "warming_up"

    def append(
        self, stream: str, times: list[float], rows: list[list[float | None]], found: Assessment, with_bands: bool
    ) -> Entry:
        scores = [None if score != score else score for score in found.score.tolist()]
        events = served(stream, self.channels, found.events) if found.events else []
        bands = found.outlook.band().transpose(2, 0, 1).tolist() if with_bands else None
        entry = Entry(self.points, times, rows, scores, events, bands)
        self.points, self.latest, self.warm = self.points + len(times), times[-1], scores[-1] is not None
        return entry


_HEAD_DEFAULTS = [(name, getattr(Head, name)) for name in Head.__annotations__ if hasattr(Head, name)]


def read_log(store: Store, stream: str, head: Head, since: int = 0) -> list[Entry]:
    log = [Entry.load(entry) for entry in store.entries([(head.log, max(since, 0))])[0]]
    for entry in log:
        if entry.events:
            entry.events = [with_all_fields(stream, event) for event in entry.events]
    return log

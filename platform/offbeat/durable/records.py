"""What is stored of a stream: a head, a log of entries, and now and then a snapshot."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import msgspec
import numpy as np
import orjson

from offbeat.data.arrays import Floats
from offbeat.durable import tables
from offbeat.durable.events import Served, with_all_fields
from offbeat.durable.options import DEFAULT_OPTIONS, StreamOptions
from offbeat.streams.stores.base import Store

ENTRY_HEADER = struct.Struct("<BQII")
"""The format, the first point's number, and the table's shape. The table follows, and then any events as JSON."""
ENTRY_FORMAT = 4


@dataclass(eq=False, slots=True)
class Entry:
    """The new points of one request, and what was answered."""

    first: int
    table: Floats
    """See `tables`."""
    events: list[Served]

    @property
    def stop(self) -> int:
        return self.first + len(self.table)

    @property
    def times(self) -> Floats:
        return self.table[:, tables.TIME]

    def head(self, count: int) -> "Entry":
        return self if count == len(self.table) else Entry(self.first, self.table[:count], self.events)

    def tail(self, count: int) -> "Entry":
        return self if count >= len(self.table) else Entry(self.stop - count, self.table[-count:], self.events)

    def dump(self) -> bytes:
        data = ENTRY_HEADER.pack(ENTRY_FORMAT, self.first, *self.table.shape) + self.table.tobytes()
        return data + orjson.dumps(self.events) if self.events else data

    @classmethod
    def load(cls, data: bytes) -> Self:
        if data[0] != ENTRY_FORMAT:
            return cls._from_json(**orjson.loads(data))
        _, first, rows, columns = ENTRY_HEADER.unpack_from(data)
        table = np.ndarray((rows, columns), np.float64, data, ENTRY_HEADER.size)
        events = data[ENTRY_HEADER.size + table.nbytes :]
        return cls(first, table, orjson.loads(events) if events else [])

    @classmethod
    def _from_json(cls, first: int, times: Any, rows: Any, scores: Any, events: Any, bands: Any = None) -> Self:
        """Formats 1 to 3 kept no rates, and bands only if the request asked for them."""
        values = np.array(rows, np.float64) if rows else np.empty((0, 1))
        band = np.array(bands, np.float64).swapaxes(0, 1) if bands else np.full((3, *values.shape), np.nan)
        return cls(first, tables.build(np.array(times), np.array(scores, np.float64), values, values, band), events)


class Head(msgspec.Struct, omit_defaults=True, gc=False):
    """Written again with every point, so it is stored without its defaults."""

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
    options_since: int = 0
    """A state with fewer points than this was made with other options."""
    labels: dict[str, str] = {}
    baseline: str | None = None
    """With a fleet model, the series whose baseline it has, or "" if it is scored zero-shot."""
    step: float = 0
    """Seconds between the last two points."""
    in_doubt: int = 0
    """For how many more points the last leap in time is kept out of snapshots, so that it can be undone."""
    skipped_snapshot: bool = False

    def dump(self) -> bytes:
        return _HEAD_ENCODER.encode(self)

    @staticmethod
    def load(data: bytes) -> "Head":
        return _HEAD_DECODER.decode(data)

    @property
    def status(self) -> str:
        return "scoring" if self.warm else "warming_up"

    @property
    def fleet_fields(self) -> dict[str, Any]:
        return {} if self.baseline is None else {"baseline": self.baseline or None, "zero_shot": not self.baseline}

    def end_with(self, entry: Entry) -> None:
        score = entry.table.item(-1, tables.SCORE)
        self.points, self.latest, self.warm = entry.stop, entry.table.item(-1, tables.TIME), score == score


@lru_cache(1024)
def _stored_options(named: bytes) -> StreamOptions:
    """Not validated again, so that a stricter release cannot lock a stream out."""
    return StreamOptions.model_construct(**orjson.loads(named))


_HEAD_ENCODER = msgspec.json.Encoder(enc_hook=StreamOptions.named)
_HEAD_DECODER = msgspec.json.Decoder(Head, dec_hook=lambda _, named: _stored_options(orjson.dumps(named)))


def read_log(store: Store, stream: str, head: Head, since: int = 0) -> list[Entry]:
    log = [Entry.load(entry) for entry in store.entries([(head.log, max(since, 0))])[0]]
    for entry in log:
        if entry.events:
            entry.events = [with_all_fields(stream, event) for event in entry.events]
    return log


def table_of(log: Sequence[Entry], head: Head) -> Floats:
    """All the entries' points."""
    return np.concatenate([tables.blank(0, len(head.channels)), *(entry.table for entry in log if len(entry.table))])

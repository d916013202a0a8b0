"""The rows around an event, kept for its chart after its stream has moved on."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import msgspec
import numpy as np

from offbeat.data.arrays import Floats, Ints
from offbeat.durable.incidents import tables
from offbeat.durable.incidents.draft import Draft
from offbeat.durable.incidents.records import Member, in_order
from offbeat.streams.stores.base import Record

CONTEXT_ROWS = 100
"""On each side of the event. A long event's rows are also copied this often, before the stream's log drops them."""
MOST_ROWS = 3000
"""Of a longer event, the middle is left out."""
MOST_CHANNELS = 4
MOST_MEMBERS = 20
MOST_AT_ONCE = 200
"""Each reads a stream's log, so this bounds the time that filing takes in a storm."""


@dataclass(frozen=True)
class Excerpt:
    """Rows of one stream, in time order. NaN is unknown."""

    channels: Sequence[str]
    seconds: Floats
    values: Floats
    """(rows, channels), as they were scored: counters are rates."""
    band: Floats
    """(3, rows, channels): expected, lower and upper."""
    scores: Floats

    def around(self, member: Member) -> "Excerpt":
        """Its event's first channels, in its rows and up to `CONTEXT_ROWS` on each side."""
        start, end = member.seconds("start"), member.seconds("end")
        first, stop = int(self.seconds.searchsorted(start)), int(self.seconds.searchsorted(end, "right"))
        has_moved_on = first == stop == 0
        rows = np.arange(
            max(first - CONTEXT_ROWS, 0), 0 if has_moved_on else min(stop + CONTEXT_ROWS, len(self.scores))
        )
        if len(rows) > MOST_ROWS:
            rows = np.delete(rows, slice(MOST_ROWS // 2, -MOST_ROWS // 2))
        return self._take(rows, (member.event["channels"] or self.channels)[:MOST_CHANNELS])

    def followed_by(self, later: "Excerpt") -> "Excerpt":
        """With the channels of `later`, whose rows win where both have some."""
        if not len(later.seconds):
            return self
        early = self._take(np.flatnonzero(self.seconds < later.seconds[0]), later.channels)
        parts = (("seconds", 0), ("values", 0), ("band", 1), ("scores", 0))
        arrays = (np.concatenate([getattr(early, name), getattr(later, name)], axis) for name, axis in parts)
        return Excerpt(later.channels, *arrays)

    def dump(self) -> bytes:
        arrays = (self.seconds, self.values, self.band, self.scores)
        parts = [list(self.channels), *(np.asarray(array, "<f8").tobytes() for array in arrays)]
        return zlib.compress(msgspec.msgpack.encode(parts), 1)

    @classmethod
    def load(cls, data: bytes) -> Self:
        channels, *parts = msgspec.msgpack.decode(zlib.decompress(data))
        seconds, values, band, scores = (np.frombuffer(part, "<f8") for part in parts)
        shape = len(seconds), len(channels)
        return cls(channels, seconds, values.reshape(shape), band.reshape(3, *shape), scores)

    def _take(self, rows: Ints, channels: Sequence[str]) -> "Excerpt":
        """A channel that it lacks is NaN."""
        columns = [self.channels.index(name) if name in self.channels else -1 for name in channels]
        cells = np.concatenate([self.values[None, rows], self.band[:, rows]])
        cells = np.pad(cells, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)[..., columns]
        return Excerpt(list(channels), self.seconds[rows], cells[0], cells[1:], self.scores[rows])


Recent: TypeAlias = Callable[[str], Excerpt | None]
"""A stream's latest rows, or None if there is no such stream."""


def combined(member: Member, kept: bytes | None, recent: Excerpt | None) -> Excerpt | None:
    """What was kept of an event's rows, brought up to date with its stream's latest."""
    old, new = Excerpt.load(kept) if kept else None, recent.around(member) if recent else None
    if old and new and np.count_nonzero(old.seconds > member.seconds("end")) < CONTEXT_ROWS:
        old = old.followed_by(new).around(member)
    return excerpt if (excerpt := old or new) and len(excerpt.seconds) else None


def keep_excerpts(draft: Draft, keys: set[str], recent: Recent) -> None:
    """Copy the rows of those changed events that have ended, or have gone on for a while since the last copy."""
    due = [
        (copy, member)
        for copy in draft.copies.values()
        if any(_is_due(copy.members[key]) for key in keys & copy.members.keys())
        for member in in_order(copy.members.values())[:MOST_MEMBERS]
        if member.key in keys and _is_due(member)
    ]
    due = sorted(due, key=lambda pair: -pair[1].event["score"])[:MOST_AT_ONCE]
    all_kept = draft.store.read(tables.EXCERPTS, [member.key for _, member in due])
    stream, rows = None, None
    for (copy, member), kept in sorted(zip(due, all_kept, strict=True), key=lambda item: item[0][1].stream):
        if member.stream != stream:
            stream, rows = member.stream, recent(member.stream)
        if excerpt := combined(member, kept, rows):
            draft.writes.append(Record(tables.EXCERPTS, member.key, excerpt.dump()))
        copy.members[member.key] = replace(member, charted=member.seconds("end"))


def _is_due(member: Member) -> bool:
    end = member.seconds("end")
    if not member.event["ongoing"]:
        return member.charted != end
    return end - (member.charted or member.seconds("start")) >= CONTEXT_ROWS * member.step

"""One change to the book. It is worked out in memory, and then stored whole or not at all."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import msgspec

from offbeat.alarms.grouping import Span
from offbeat.durable.incidents import tables
from offbeat.durable.incidents.records import Member, in_order, summarise
from offbeat.durable.incidents.tables import Entry, Header, load
from offbeat.errors import InputError
from offbeat.streams.stores.base import Record, Store

KEPT_INCIDENTS = 20_000
"""Of those that are over and have no verdict, the latest to end. All others are kept."""


@dataclass
class WorkingCopy:
    """An incident in memory, while it is being changed."""

    id: str
    group: str
    labels: dict[str, str]
    members: dict[str, Member] = field(default_factory=dict)
    """By key."""
    stored: Entry | None = None
    stored_members: dict[str, Member] = field(default_factory=dict)
    merged_into: str = ""

    @property
    def span(self) -> Span:
        spans = [member.span for member in self.members.values()]
        return Span(min(span.start for span in spans), max(span.stop for span in spans))


class Draft:
    """What it reads may be changing meanwhile. Then `commit` fails, and the caller starts again."""

    def __init__(self, store: Store) -> None:
        self.store = store
        (self._stored_header,) = store.read(tables.BOOK, [tables.HEADER])
        self.header = msgspec.json.decode(self._stored_header or b"{}", type=Header)
        if self.header.version > tables.FORMAT_VERSION:
            raise InputError(f"The stored incidents have format version {self.header.version}. Upgrade Offbeat.")
        self.copies: dict[str, WorkingCopy] = {}
        self.writes: list[Record] = []
        self.consumed: list[Record] = []
        """The news that it files."""

    def open(self, names: Iterable[str]) -> list[WorkingCopy]:
        """Those that exist. One that was merged or withdrawn has no members."""
        names = list(dict.fromkeys(names))
        entries = load(self.store, tables.INCIDENTS, [name for name in names if name not in self.copies], Entry)
        all_members = load(self.store, tables.MEMBERS, list(entries), list[Member])
        for name, entry in entries.items():
            members = {member.key: member for member in all_members.get(name, ())}
            self.copies[name] = WorkingCopy(name, entry.group, entry.incident.labels, members, entry, dict(members))
        return [self.copies[name] for name in names if name in self.copies]

    def remove(self, records: Iterable[Record]) -> None:
        self.writes += _removals(records)

    def dispose_of_oldest(self) -> None:
        """Remove the incidents that are past the limit."""
        if (excess := self.header.disposable - KEPT_INCIDENTS) <= 0:
            return
        for copy in self.open(name.decode() for _, name in self.store.scan(tables.DISPOSABLE, excess)):
            self.remove(_indexes(copy.stored, copy.members.values()))
            self.writes += (Record(table, copy.id, None) for table in (tables.INCIDENTS, tables.MEMBERS))
            self.writes += (Record(tables.EXCERPTS, key, None) for key in copy.members)

    def commit(self) -> bool:
        before: set[Record] = set()
        after: set[Record] = set()
        for copy in self.copies.values():
            if copy.members != copy.stored_members:
                members = in_order(copy.members.values())
                entry = self._entry(copy, members)
                before.update(_indexes(copy.stored, copy.stored_members.values()))
                after.update(_indexes(entry, members))
                self.writes.append(Record(tables.INCIDENTS, copy.id, msgspec.json.encode(entry)))
                self.writes.append(Record(tables.MEMBERS, copy.id, msgspec.json.encode(members)))
        if not (writes := [*_removals(before - after), *(after - before), *self.writes]) and not self.consumed:
            return True
        growth = sum(1 if record.value else -1 for record in writes if record.table == tables.DISPOSABLE)
        header = Header(revision=self.header.revision + 1, disposable=self.header.disposable + growth)
        old, new = (
            Record(tables.BOOK, tables.HEADER, data) for data in (self._stored_header, msgspec.json.encode(header))
        )
        return self.store.swap([old], [new, *writes], self.consumed)

    def _entry(self, copy: WorkingCopy, members: list[Member]) -> Entry:
        revision = self.header.revision + 1
        if members:
            incident, has_verdict = summarise(copy.id, copy.labels, members), any(one.verdict for one in members)
            return Entry(incident, copy.group, copy.span.stop, revision, has_verdict)
        assert copy.stored is not None
        incident = replace(copy.stored.incident, ongoing=False, firing=False, replaced_by=copy.merged_into)
        return replace(copy.stored, incident=incident, revision=revision, has_verdict=False)


def _indexes(entry: Entry | None, members: Iterable[Member]) -> Iterator[Record]:
    if entry is None:
        return
    yield from entry.index()
    name = entry.incident.id.encode()
    for member in members:
        yield Record(tables.FILED, member.key, name)
        if member.event["ongoing"]:
            yield Record(tables.ONGOING_EVENTS, member.key, name)
        if member.verdict and member.extent:
            yield Record(tables.PRECEDENTS, member.key, msgspec.json.encode((member.verdict, member.extent)))


def _removals(records: Iterable[Record]) -> list[Record]:
    return [record._replace(value=None) for record in records]

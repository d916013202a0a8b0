"""One change to the book. It is worked out in memory, and then stored whole or not at all."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import msgspec

from offbeat.alarms.grouping import Span
from offbeat.durable.incidents import tables
from offbeat.durable.incidents.records import Member, in_order, summarise
from offbeat.durable.incidents.tables import Cover, Entry, load
from offbeat.errors import InputError
from offbeat.streams.stores.base import Record, Store

KEPT_INCIDENTS = 20_000
"""Of those that are over and have no verdict, the latest to end. All others are kept."""


@dataclass
class Folder:
    """An incident while it is being changed."""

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
        (self._stored_cover,) = store.read(tables.BOOK, ["cover"])
        self.cover = msgspec.json.decode(self._stored_cover or b"{}", type=Cover)
        if self.cover.version > tables.FORMAT_VERSION:
            raise InputError(f"The stored incidents have format version {self.cover.version}. Upgrade Offbeat.")
        self.folders: dict[str, Folder] = {}
        self.writes: list[Record] = []
        self.consumed: list[Record] = []
        """The news that it files."""

    def open(self, names: Iterable[str]) -> list[Folder]:
        """Those that exist. One that was merged or withdrawn has no members."""
        names = list(dict.fromkeys(names))
        entries = load(self.store, tables.INCIDENTS, [name for name in names if name not in self.folders], Entry)
        all_members = load(self.store, tables.MEMBERS, list(entries), list[Member])
        for name, entry in entries.items():
            members = {member.key: member for member in all_members.get(name, ())}
            self.folders[name] = Folder(name, entry.group, entry.incident.labels, members, entry, dict(members))
        return [self.folders[name] for name in names if name in self.folders]

    def remove(self, records: Iterable[Record]) -> None:
        self.writes += _removals(records)

    def dispose_of_oldest(self) -> None:
        """Remove the incidents that are past the limit."""
        if (excess := self.cover.disposable - KEPT_INCIDENTS) <= 0:
            return
        for folder in self.open(name.decode() for _, name in self.store.scan(tables.DISPOSABLE, excess)):
            self.remove(_indexes(folder.stored, folder.members.values()))
            self.writes += (Record(table, folder.id, None) for table in (tables.INCIDENTS, tables.MEMBERS))
            self.writes += (Record(tables.EXCERPTS, key, None) for key in folder.members)

    def commit(self) -> bool:
        before: set[Record] = set()
        after: set[Record] = set()
        for folder in self.folders.values():
            if folder.members != folder.stored_members:
                members = in_order(folder.members.values())
                entry = self._entry(folder, members)
                before.update(_indexes(folder.stored, folder.stored_members.values()))
                after.update(_indexes(entry, members))
                self.writes.append(Record(tables.INCIDENTS, folder.id, msgspec.json.encode(entry)))
                self.writes.append(Record(tables.MEMBERS, folder.id, msgspec.json.encode(members)))
        if not (writes := [*_removals(before - after), *(after - before), *self.writes]) and not self.consumed:
            return True
        growth = sum(1 if record.value else -1 for record in writes if record.table == tables.DISPOSABLE)
        cover = Cover(revision=self.cover.revision + 1, disposable=self.cover.disposable + growth)
        old, new = (Record(tables.BOOK, "cover", data) for data in (self._stored_cover, msgspec.json.encode(cover)))
        return self.store.swap([old], [new, *writes], self.consumed)

    def _entry(self, folder: Folder, members: list[Member]) -> Entry:
        revision = self.cover.revision + 1
        if members:
            incident, has_verdict = summarise(folder.id, folder.labels, members), any(one.verdict for one in members)
            return Entry(incident, folder.group, folder.span.stop, revision, has_verdict)
        assert folder.stored is not None
        incident = replace(folder.stored.incident, ongoing=False, firing=False, replaced_by=folder.merged_into)
        return replace(folder.stored, incident=incident, revision=revision, has_verdict=False)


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

"""Puts news of events into incidents."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from operator import attrgetter
from typing import TypeAlias

from offbeat.alarms.grouping import Labels, group_key, incident_id, overlapping
from offbeat.durable.incidents import tables
from offbeat.durable.incidents.draft import Draft, WorkingCopy
from offbeat.durable.incidents.news import News
from offbeat.durable.incidents.records import Member, in_order
from offbeat.streams.stores.base import LAST_KEY, Record

GroupOf: TypeAlias = Callable[[str, Labels], Labels | None]
"""From a stream and its labels to the labels that its group shares, or to None if it stands alone."""
NameOf: TypeAlias = Callable[[str, Labels], str]


def file_news(draft: Draft, all_news: Mapping[str, News], group_of: GroupOf, name_of: NameOf) -> None:
    """An event stays in its incident for good. Incidents grow and merge, and never split."""
    keys = list(all_news)
    homes = {key: name.decode() for key, name in zip(keys, draft.store.read(tables.FILED, keys), strict=True) if name}
    draft.open(homes.values())
    moved: dict[str, list[Member]] = defaultdict(list)
    for key, news in all_news.items():
        copy = draft.copies.get(homes.get(key, ""))
        if news.event is None:
            if copy:
                copy.members.pop(key, None)
                draft.writes.append(Record(tables.EXCERPTS, key, None))
        elif copy and key in copy.members:
            copy.members[key] = replace(copy.members[key], step=news.step, event=news.event)
            moved[copy.group].append(copy.members[key])
        else:  # in a copy of its own, until it meets another
            member = Member(news.stream, name_of(news.stream, news.labels), news.labels, news.step, news.event)
            shared = group_of(news.stream, news.labels)
            labels = dict(news.labels if shared is None else shared)
            copy = draft.copies[key] = WorkingCopy(key, group_key(shared, news.stream), labels, {key: member})
            moved[copy.group].append(member)
    for group, members in moved.items():
        _open_neighbours(draft, group, members)
    _merge_overlapping(draft)
    _name_new(draft)


def _open_neighbours(draft: Draft, group: str, members: list[Member]) -> None:
    """A group's incidents are indexed by where they stop. They do not overlap, so that is the order of starts too."""
    start, stop = min(member.span.start for member in members), max(member.span.stop for member in members)
    for page in tables.walk(draft.store, tables.BY_GROUP, group + tables.seconds_key(start), group + LAST_KEY, page=8):
        if any(copy.members and copy.span.start >= stop for copy in draft.open(page.values())):
            return


def _merge_overlapping(draft: Draft) -> None:
    groups = defaultdict(list)
    for copy in draft.copies.values():
        if copy.members:
            groups[copy.group].append(copy)
    for copies in groups.values():
        for part in overlapping(copies, attrgetter("span")):
            survivor = min(part, key=_precedence)
            for copy in part:
                if copy is not survivor:
                    survivor.members |= copy.members
                    copy.members, copy.merged_into = {}, survivor.id


def _precedence(copy: WorkingCopy) -> tuple[bool, bool]:
    """An id that someone is being paged for lives on, and otherwise the earliest that has been given out."""
    return not (copy.stored and copy.stored.incident.firing), copy.stored is None


def _name_new(draft: Draft) -> None:
    new = [draft.copies.pop(key) for key, copy in list(draft.copies.items()) if copy.stored is None]
    named = {incident_id(in_order(one.members.values())[0].event["id"]): one for one in new if one.members}
    for (name, copy), taken in zip(named.items(), draft.store.read(tables.INCIDENTS, list(named)), strict=True):
        # An event that was withdrawn may come again, while its first incident is still on record.
        copy.id = incident_id(f"{name} {draft.header.revision}") if taken else name
        draft.copies[copy.id] = copy

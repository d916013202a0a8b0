"""The incident book. Any number of processes may share one store, and any of them may be killed at any moment."""

import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import TypeVar

import msgspec

from offbeat.alarms.feedback import Verdict
from offbeat.alarms.feedback_windows import Window
from offbeat.alarms.grouping import digest, overlapping
from offbeat.durable.errors import NotFoundError
from offbeat.durable.incidents import feedback as changes
from offbeat.durable.incidents import tables
from offbeat.durable.incidents.draft import Draft, WorkingCopy
from offbeat.durable.incidents.excerpts import Excerpt, Recent, combined, keep_excerpts
from offbeat.durable.incidents.filing import GroupOf, NameOf, file_news
from offbeat.durable.incidents.muting import mute_news
from offbeat.durable.incidents.news import NEWS, News, news
from offbeat.durable.incidents.records import Feedback, Incident, Member, in_order, summarise
from offbeat.streams.stores.base import LAST_KEY, Record, Store, UnavailableError

Outcome = TypeVar("Outcome")

NEWS_AT_ONCE = 10_000
ATTEMPTS = 20
BACKOFF_SECONDS = 0.01


class Book:
    def __init__(
        self, store: Store, group_of: GroupOf | None = None, recent: Recent | None = None, name_of: NameOf | None = None
    ) -> None:
        """Without `group_of`, each stream is a group of its own. Without `recent`, there are no charts.

        `name_of` gives each member's `series`, which is by default its stream's id.
        """
        self._store, self._lock = store, threading.Lock()
        self._group_of: GroupOf = group_of or (lambda stream, labels: None)
        self._name_of: NameOf = name_of or (lambda stream, labels: stream)
        self._recent: Recent = recent or (lambda stream: None)

    def record(self, records: Sequence[Record]) -> None:
        """Store `news` of events that no stream's points brought. The next `settle` files them."""
        if records:
            self._store.swap([], records)

    def settle(self) -> None:
        """File the news so far."""
        if not self._store.scan(NEWS, 1):
            return
        after: str | None = ""
        while after is not None:
            after = self._change(partial(self._file, after=after))
        self._change(Draft.dispose_of_oldest)

    def close(self, *streams: str) -> None:
        """End the streams' ongoing events, since they will bring no more points. Each incident is filed once."""
        self.settle()
        ongoing = (
            name
            for prefix in map(digest, streams)
            for name in tables.ids_in(self._store, tables.ONGOING_EVENTS, prefix, prefix + LAST_KEY)
        )
        closing, records = set(streams), []
        for name in set(ongoing):
            for member in self.members(name):
                if member.stream in closing and member.event["ongoing"]:
                    records += news(member.stream, member.labels, member.step, [member.event | {"ongoing": False}])
        self.record(records)
        self.settle()

    def get(self, name: str) -> Incident | None:
        """The incident with this id, or the one that it was merged into."""
        while name and name.isascii() and (found := self._incidents([name])):
            if found[0].replaced_by is None:
                return found[0]
            name = found[0].replaced_by
        return None

    def require(self, name: str) -> Incident:
        if not (incident := self.get(name)):
            raise _unknown(name)
        return incident

    def members(self, name: str) -> list[Member]:
        """The earliest and strongest first."""
        incident = self.get(name)
        return (
            tables.load(self._store, tables.MEMBERS, [incident.id], list[Member]).get(incident.id, [])
            if incident
            else []
        )

    def paging_part(self, incident: Incident) -> Incident:
        """An incident that is partly muted, as its alert tells it: by the latest run of events that are not."""
        members = incident.leaders if incident.event_count == len(incident.leaders) else self.members(incident.id)
        unmuted = [member for member in members if not member.muted]
        if len(unmuted) in (0, len(members)):
            return incident
        return summarise(incident.id, incident.labels, in_order(overlapping(unmuted, attrgetter("span"))[-1]))

    def excerpt(self, member: Member) -> Excerpt | None:
        return combined(member, self._store.read(tables.EXCERPTS, [member.key])[0], self._recent(member.stream))

    def ongoing(self) -> list[Incident]:
        return [incident for _, incident in self.latest(ongoing=True)]

    def latest(self, ongoing: bool | None = None, below: str = LAST_KEY) -> Iterator[tuple[str, Incident]]:
        """Incidents, the latest start first, each after the key that continues the list as `below`."""
        index = tables.ONGOING if ongoing else tables.BY_START
        for page in tables.walk(self._store, index, below=below, descending=True, page=200):
            found = {incident.id: incident for incident in self._incidents(page.values())}
            for key, name in page.items():
                if name in found and ongoing in (None, found[name].ongoing):
                    yield key, found[name]

    def changes(self, after: str = "") -> tuple[list[Incident], str]:
        """Incidents that have changed since the cursor `after`, the oldest change first; and the next cursor."""
        page = next(tables.walk(self._store, tables.BY_REVISION, after + " "), {})
        return self._incidents(page.values()), max(page, default=after)

    def mark(self, incident: str, verdict: Verdict, note: str = "") -> Feedback:
        def give(draft: Draft) -> Feedback:
            if not (copy := self._working_copy(draft, incident)):
                raise _unknown(incident)
            return changes.give_verdict(draft, copy, verdict, note)

        return self._change(give)

    def add_window(self, window: Window, note: str = "") -> Feedback:
        return self._change(lambda draft: changes.add_window(draft, window, note))

    def undo(self, name: str) -> Feedback:
        def take_back(draft: Draft) -> Feedback:
            feedback = changes.find_feedback(draft, name)
            if feedback.window:
                changes.undo_window(draft, feedback, feedback.window)
            else:
                changes.undo_verdict(draft, feedback, self._working_copy(draft, feedback.incident or ""))
            return feedback

        return self._change(take_back)

    def feedback(self, below: str = LAST_KEY) -> Iterator[tuple[str, Feedback]]:
        """The latest first, each after the key that continues the list as `below`."""
        for page in tables.walk(self._store, tables.FEEDBACK_BY_TIME, below=below, descending=True):
            found = tables.load(self._store, tables.FEEDBACK, list(page.values()), Feedback)
            yield from ((key, found[name]) for key, name in page.items() if name in found)

    def _incidents(self, names: Iterable[str]) -> list[Incident]:
        return [
            entry.incident for entry in tables.load(self._store, tables.INCIDENTS, list(names), tables.Entry).values()
        ]

    def _working_copy(self, draft: Draft, name: str) -> WorkingCopy | None:
        incident = self.get(name)
        return next(iter(draft.open([incident.id] if incident else [])), None)

    def _file(self, draft: Draft, after: str) -> str | None:
        """Some of the news after a key. Gives the last key, if there may be more."""
        rows = self._store.scan(NEWS, NEWS_AT_ONCE, after + " ")
        all_news = {key: msgspec.json.decode(data, type=News) for key, data in rows}
        file_news(draft, all_news, self._group_of, self._name_of)
        mute_news(draft, set(all_news))
        keep_excerpts(draft, set(all_news), self._recent)
        draft.consumed += (Record(NEWS, *row) for row in rows)
        return rows[-1][0] if len(rows) == NEWS_AT_ONCE else None

    def _change(self, work: Callable[[Draft], Outcome]) -> Outcome:
        for attempt in range(ATTEMPTS):
            time.sleep(random.uniform(0, attempt * BACKOFF_SECONDS))
            with self._lock:
                outcome = work(draft := Draft(self._store))
                if draft.commit():
                    return outcome
        raise UnavailableError("Other requests keep changing the incidents. Send this again.")


def _unknown(name: str) -> NotFoundError:
    return NotFoundError(f"There is no incident {name!r}. Check the id: old incidents are not kept for ever.")

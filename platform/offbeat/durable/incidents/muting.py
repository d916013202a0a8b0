"""Which events page, given the feedback so far."""

import math
from collections.abc import Iterable
from dataclasses import replace

import msgspec

from offbeat.alarms.feedback import DEFAULT_FEEDBACK, Precedent, was_expected
from offbeat.alarms.feedback_windows import Window, covers
from offbeat.alarms.grouping import digest
from offbeat.durable.incidents import tables
from offbeat.durable.incidents.draft import Draft, WorkingCopy
from offbeat.durable.incidents.records import Feedback, Member, Muted
from offbeat.streams.stores.base import LAST_KEY, Store

MOST_PRECEDENTS = 10_000
"""Of one stream."""


class Muting:
    """Judges some members. New feedback changes `windows` before it is stored."""

    def __init__(self, store: Store, members: Iterable[Member]) -> None:
        members = list(members)
        self._store, self._has_precedents = store, bool(members and store.scan(tables.PRECEDENTS, 1))
        self._without_verdict = {member.key for member in members if not member.verdict}
        self.windows = windows_after(store, min(member.seconds("peak") for member in members)) if members else {}

    def judge(self, copy: WorkingCopy, keys: Iterable[str]) -> None:
        for key in list(keys):
            copy.members[key] = replace(copy.members[key], muted=self._reason(copy.members[key], copy.labels))

    def _reason(self, member: Member, group_labels: dict[str, str]) -> Muted | None:
        if member.verdict:
            return "expected" if member.verdict == "expected" else None
        labels = group_labels | member.labels
        windows = (window for window in self.windows.values() if window.applies_to(member.stream, labels))
        # From the peak, since a start is dated back, perhaps to before the window in which the event was first noticed.
        if covers(windows, member.seconds("peak"), member.seconds("end")):
            return "window"
        if self._has_precedents and member.extent and was_expected(member.extent, self._precedents(member.stream)):
            return "precedent"
        return None

    def _precedents(self, stream: str) -> list[Precedent]:
        """Without those whose verdicts are being undone."""
        stored = self._store.scan(tables.PRECEDENTS, MOST_PRECEDENTS, digest(stream), digest(stream) + LAST_KEY)
        return [msgspec.json.decode(data, type=Precedent) for key, data in stored if key not in self._without_verdict]


def windows_after(store: Store, seconds: float) -> dict[str, Window]:
    """Those that are not over by then, by id."""
    names = tables.ids_in(store, tables.WINDOWS_BY_END, tables.seconds_key(seconds))
    return {
        name: one.window for name, one in tables.load(store, tables.FEEDBACK, names, Feedback).items() if one.window
    }


def mute_news(draft: Draft, keys: set[str]) -> None:
    """Judge the events that changed. One that has paged goes on paging: only new feedback can stop it."""
    known = {key: member for copy in draft.copies.values() for key, member in copy.stored_members.items()}
    to_judge = {key for key in keys if key not in known or known[key].muted}
    copies = [(copy, to_judge & copy.members.keys()) for copy in draft.copies.values()]
    for copy, own in copies:
        _drop_outgrown_verdicts(copy, own)
    muting = Muting(draft.store, (copy.members[key] for copy, own in copies for key in own))
    for copy, own in copies:
        _extend_verdict(copy, own - known.keys())
        muting.judge(copy, own)


def _drop_outgrown_verdicts(copy: WorkingCopy, keys: set[str]) -> None:
    """An outage soon after an expected blip is the same event, and must page."""
    for key in keys:
        member = copy.members[key]
        if member.expected_deviation and member.extent:
            growth = member.extent.deviation / member.expected_deviation
            if not 0 <= growth < DEFAULT_FEEDBACK.escalation:
                copy.members[key] = replace(member, verdict=None, feedback=None, expected_deviation=None)


def _extend_verdict(copy: WorkingCopy, new_keys: set[str]) -> None:
    """A verdict also covers events that join later. "Expected" covers only more of the same.

    An expected event can go on for days, as a retired series' absence does, and must not hide its group's next outage.
    """
    if not (new_keys and copy.stored and (incident := copy.stored.incident).verdict):
        return
    strongest, latest_start = dict[str | None, float](), dict[str | None, float]()
    for member in copy.members.values():
        if member.verdict:
            direction = member.event["direction"]
            strongest[direction] = max(strongest.get(direction, 0), member.event["score"])
            latest_start[direction] = max(latest_start.get(direction, -math.inf), member.seconds("start"))
    for key in new_keys:
        member = copy.members[key]
        direction = member.event["direction"]
        is_more_of_the_same = (
            direction in strongest
            and member.event["score"] < DEFAULT_FEEDBACK.escalation * strongest[direction]
            and member.seconds("start") <= latest_start[direction] + member.lag
        )
        if incident.verdict == "real" or is_more_of_the_same:
            copy.members[key] = replace(member, verdict=incident.verdict, feedback=incident.feedback)

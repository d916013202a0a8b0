"""Events for what a query does not return: a series that stops, or no series at all."""

import math

from offbeat.alarms.events import FIELDS, event_id
from offbeat.durable.events import Served
from offbeat.durable.incidents.news import news
from offbeat.durable.timestamps import iso
from offbeat.monitor.config import Rule
from offbeat.monitor.labels import RULE_LABEL
from offbeat.monitor.progress import Progress
from offbeat.monitor.roster import Presence, Roster
from offbeat.streams.stores.base import Record

SCORE, SEVERITY = 2.0, "major"
"""Absence is not scored. Among other events, it ranks as a major one."""


def absent_steps(rule: Rule) -> int:
    """0 if absence is not reported."""
    return math.ceil((rule.absent_for or 0) / rule.step)


def absence_news(rule: Rule, roster: Roster, presence: Presence) -> list[Record]:
    """An absence ends when its series expires, however many steps are taken in at once."""
    records = []
    for row, start, end, ongoing in presence.absences(absent_steps(rule)) if rule.absent_for else ():
        member, expires = roster.members[row], start + (math.ceil(rule.expiry / rule.step) - 1) * rule.step
        event = _event(member.stream, start, min(end, expires), ongoing and end < expires)
        records += news(member.stream, member.stream_labels, rule.step, [event])
    return records


def empty_since(rule: Rule, progress: Progress, last_answer: int | None, now: int) -> int | None:
    """Where the silence of the whole query began, if it is to be reported."""
    if rule.allow_empty:
        return None
    if last_answer == progress.last_answer and progress.empty_since is not None:
        return progress.empty_since
    if last_answer is None:
        return now
    return last_answer + rule.step if now - max(last_answer, progress.recovering_until) >= rule.empty_after else None


def empty_query_news(rule: Rule, progress: Progress, since: int | None, now: int) -> list[Record]:
    """`progress` is from before this block."""
    stream, events = f"{rule.name} (the whole query)", []
    if progress.empty_since and progress.scored_until and progress.empty_since != since:
        events.append(_event(stream, progress.empty_since, progress.scored_until, ongoing=False))
    if since is not None:
        events.append(_event(stream, since, now, ongoing=True))
    return news(stream, {RULE_LABEL: rule.name}, rule.step, events)


def _event(stream: str, start: int, end: int, ongoing: bool) -> Served:
    return dict.fromkeys(FIELDS) | {
        "id": event_id(stream, float(start)),
        "kind": "missing",
        "start": iso(start),
        "peak": iso(start),
        "end": iso(end),
        "score": SCORE,
        "severity": SEVERITY,
        "channels": [],
        "ongoing": ongoing,
        "adopted": False,
    }

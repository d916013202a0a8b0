"""What the book holds. These are stored, and served, as JSON."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, TypeAlias

from offbeat.alarms.feedback import Extent, Verdict
from offbeat.alarms.feedback_windows import Window
from offbeat.alarms.grouping import Span, member_order
from offbeat.durable.incidents.news import event_key

Muted: TypeAlias = Literal["expected", "precedent", "window"]

LEADERS = 5
LAG_SECONDS, LAG_STEPS = 1800, 10
"""An ongoing event reaches this far past its end, since other streams of its group may be ahead of its own."""


@dataclass(frozen=True)
class Member:
    """One event of an incident."""

    stream: str
    series: str
    """The name that the reader gives it in data from its source, for exported labels."""
    labels: dict[str, str]
    step: float
    """Seconds between the stream's points, or 0 if that is not known."""
    event: dict[str, Any]
    muted: Muted | None = None
    """Why it does not page: a verdict on it or on an event like it, or a window."""
    verdict: Verdict | None = None
    feedback: str | None = None
    """The id of that verdict."""
    charted: float | None = None
    """The event's end when its rows were last copied, in epoch seconds."""
    expected_deviation: float | None = None
    """Seen less expected, when someone called the event expected."""

    @cached_property
    def key(self) -> str:
        return event_key(self.stream, self.event["id"])

    @cached_property
    def span(self) -> Span:
        return Span.of(self.seconds("start"), self.seconds("end") + self.lag * self.event["ongoing"], self.step)

    @property
    def lag(self) -> float:
        return max(LAG_SECONDS, LAG_STEPS * self.step)

    @property
    def extent(self) -> Extent | None:
        """None if it has seen no value."""
        event, length = self.event, (self.seconds("end") - self.seconds("start")) / (self.step or math.inf) + 1
        if event["seen"] is None or event["expected"] is None:
            return None
        return Extent(event["channels"][0], event["score"], event["seen"] - event["expected"], length)

    def seconds(self, moment: Literal["start", "peak", "end"]) -> float:
        return datetime.fromisoformat(self.event[moment]).timestamp()


@dataclass(frozen=True)
class Incident:
    """Events that share labels and overlap in time."""

    id: str
    labels: dict[str, str]
    start: str
    end: str
    ongoing: bool
    firing: bool
    """Whether an event goes on that is not muted."""
    muted: bool
    """Whether all its events are."""
    verdict: Verdict | None
    feedback: str | None
    """The id of the verdict, if one covers all its events."""
    score: float
    severity: str
    event_count: int
    series_count: int
    leaders: list[Member]
    """The first few members."""
    replaced_by: str | None = None
    """The id of the incident that it was merged into, or empty if all its events were withdrawn."""


@dataclass(frozen=True)
class Feedback:
    """A verdict on an incident, or a window."""

    id: str
    kind: Literal["expected", "real", "window"]
    created: str
    note: str = ""
    incident: str | None = None
    window: Window | None = None


def in_order(members: Iterable[Member]) -> list[Member]:
    return sorted(members, key=lambda member: member_order(member.span, member.event["score"], member.event["id"]))


def summarise(name: str, labels: dict[str, str], members: list[Member]) -> Incident:
    """`members` are in order."""
    first, strongest = members[0], max(members, key=lambda member: member.event["score"]).event
    is_agreed = all(member.feedback == first.feedback for member in members)
    return Incident(
        id=name,
        labels=labels,
        start=first.event["start"],
        end=max(members, key=lambda member: member.seconds("end")).event["end"],
        ongoing=any(member.event["ongoing"] for member in members),
        firing=any(member.event["ongoing"] and not member.muted for member in members),
        muted=all(member.muted for member in members),
        verdict=first.verdict if is_agreed else None,
        feedback=first.feedback if is_agreed else None,
        score=strongest["score"],
        severity=strongest["severity"],
        event_count=len(members),
        series_count=len({member.stream for member in members}),
        leaders=members[:LEADERS],
    )

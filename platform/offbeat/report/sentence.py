"""One sentence that says what happened, for pages, the terminal and alerts."""

from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import pandas as pd

from offbeat.report.numbers import as_text, counted, seen_and_expected, to_scale

if TYPE_CHECKING:
    from offbeat.durable.incidents.records import Incident, Member

UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))
VERBS = {
    "spike": ("spiked above expected", "dipped below expected"),
    "shift": ("rose above expected", "fell below expected"),
    "drift": ("drifted above expected", "drifted below expected"),
    "pattern": ("left its usual pattern",) * 2,
    "relation": ("stopped following the other channels",) * 2,
    "stuck": ("got stuck",) * 2,
    "missing": ("had no values",) * 2,
}
LEAST_PERCENT, MOST_PERCENT = 1, 1000
"""Outside these, the difference itself says more."""


def describe_event(event: Mapping[str, Any], step: pd.Timedelta | None = None) -> str:
    """`event` is a row of `Result.events`, or the same as JSON. With the series' `step`, the last row's time counts.

    The sentence is plain text that holds users' names, so escape it wherever markup is read.
    """
    first, *others = event["channels"] or [""]
    subject = " ".join(filter(None, [event.get("series"), f"channel {first}" if first.isdigit() else first]))
    verb = VERBS[event["kind"] or "pattern"][event["direction"] == "down"]  # the oldest stored events have no kind
    length, start = duration_text(event, step), moment_text(event["start"])
    when = f"for {length} from {start}" if length else f"at {start}"
    company = f", with {counted(len(others), 'other channel')}" if others else ""
    state = ", and is not back yet" if event["ongoing"] else ", until that became normal" if event["adopted"] else ""
    return f"{subject} {verb} {when}{company}{state}{_at_peak(event['seen'], event['expected'])}."


def describe_group(labels: Mapping[str, str], series_count: int, event_count: int, first_sentence: str) -> str:
    """An incident, by its size and its first event."""
    if event_count == 1:
        return first_sentence
    size = f"{series_count:,} series with {labels_text(labels)}".removesuffix(" with ")
    return f"{size if series_count > 1 else counted(event_count, 'event')}; first, {first_sentence}"


def describe_incident(incident: "Incident") -> str:
    """One of the incident book's. The sentence is plain text, as `describe_event`'s is."""
    first = describe_member(incident.leaders[0])
    return describe_group(incident.labels, incident.series_count, incident.event_count, first)


def describe_member(member: "Member") -> str:
    step = pd.Timedelta(seconds=member.step)
    unnamed: dict[str, Any] = {"channels": []} if member.event["channels"] in (["0"], ["value"]) else {}
    return describe_event(member.event | {"series": member.stream} | unnamed, step)


def labels_text(labels: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in labels.items())


def kind_text(event: Mapping[str, Any]) -> str:
    """Its kind, and its direction if it has seen a value."""
    return event["kind"] if pd.isna(event["seen"]) else f"{event['kind']} {event['direction']}"


def moment_text(moment: Any) -> str:
    """A row number, or a time in its own zone."""
    if isinstance(moment, Real):
        return f"row {int(moment):,}"  # type: ignore[call-overload]
    time = pd.Timestamp(moment)
    seconds = f":{time:%S.%f}".rstrip("0").rstrip(".") if time.second or time.microsecond else ""
    return f"{time:%a} {time.day} {time:%b %Y %H:%M}{seconds} {time.tzname() or ''}".rstrip()


def duration(event: Mapping[str, Any], step: pd.Timedelta | None) -> float:
    """In seconds, or in rows without timestamps."""
    if isinstance(event["start"], Real):
        return abs(event["end"] - event["start"]) + 1
    return (pd.Timestamp(event["end"]) - pd.Timestamp(event["start"]) + (step or pd.Timedelta(0))).total_seconds()


def duration_text(event: Mapping[str, Any], step: pd.Timedelta | None) -> str:
    """Empty for a single moment of unknown length."""
    length = duration(event, step)
    return counted(length, "row") if isinstance(event["start"], Real) else span_text(length)


def span_text(seconds: float) -> str:
    """In the two largest units."""
    if seconds < 60:
        return counted(float(to_scale(seconds, seconds)), "second") if seconds > 0 else ""
    at = next(at for at, (_, size) in enumerate(UNITS) if round(seconds) >= size)
    (large, large_size), (small, small_size) = UNITS[at : at + 2]
    whole, rest = divmod(round(seconds / small_size), large_size // small_size)
    return counted(whole, large) + (f" {counted(rest, small)}" if rest else "")


def _at_peak(seen: float | None, expected: float | None) -> str:
    if seen is None or expected is None or pd.isna(seen - expected):
        return ""
    seen_text, expected_text = seen_and_expected(seen, expected)
    if seen_text == expected_text:
        return ""
    difference = abs(seen - expected)
    percent = 100 * difference / expected if expected > 0 and seen >= 0 else 0
    if LEAST_PERCENT <= percent < MOST_PERCENT:
        size = f"{min(percent, 99) if 0 < seen < expected else percent:.0f}%"  # 100% below means nothing is left
    else:
        size = as_text(float(to_scale(difference, difference)))
    return f": at the peak {size} {'above' if seen > expected else 'below'} ({seen_text} against {expected_text})"

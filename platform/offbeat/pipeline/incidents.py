"""The incidents among the events of series that were scored whole."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import pandas as pd

from offbeat.alarms.grouping import Labels, Span, group_key, group_labels, incident_id, member_order, overlapping

FIELDS = ("id", "start", "end", "score", "severity", "ongoing", "series", "events")


class Candidate(NamedTuple):
    event: Mapping[str, Any]
    """Needs `id`, `start`, `end`, `score`, `severity` and `ongoing`."""
    series: str | None
    tags: Labels
    span: Span


def find_incidents(candidates: Iterable[Candidate], group_by: Sequence[str] | None) -> list[dict[str, Any]]:
    """Each incident's `labels` and `FIELDS`, by start. `series` and `events` (ids) are earliest and strongest first."""
    groups = defaultdict(list)
    for candidate in candidates:
        groups[group_key(group_labels(candidate.tags, group_by), candidate.series)].append(candidate)
    parts = [sorted(part, key=_order) for group in groups.values() for part in overlapping(group, attrgetter("span"))]
    return [_incident(members, group_by) for members in sorted(parts, key=lambda members: _order(members[0]))]


def incident_table(incidents: Sequence[Mapping[str, Any]], group_by: Sequence[str] | None) -> pd.DataFrame:
    """With a column for each label, after the id. A label that has a field's name gets the suffix `_key`."""
    table = pd.DataFrame(incidents, columns=FIELDS)
    for position, name in enumerate(dict.fromkeys(group_by or ()), 1):
        values = [incident["labels"].get(name) for incident in incidents]
        table.insert(position, name + "_key" * (name in FIELDS), pd.Series(values, dtype="str"))
    return table


def _order(member: Candidate) -> tuple[float, float, str]:
    return member_order(member.span, member.event["score"], member.event["id"])


def _incident(members: list[Candidate], group_by: Sequence[str] | None) -> dict[str, Any]:
    first, strongest = members[0].event, max((member.event for member in members), key=lambda event: event["score"])
    return {
        "id": incident_id(first["id"]),
        "labels": group_labels(members[0].tags, group_by) or {},
        "start": first["start"],
        "end": max(member.event["end"] for member in members),
        "score": strongest["score"],
        "severity": strongest["severity"],
        "ongoing": any(member.event["ongoing"] for member in members),
        "series": list(dict.fromkeys(member.series for member in members if member.series is not None)),
        "events": [member.event["id"] for member in members],
    }

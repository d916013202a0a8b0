"""A result's events or incidents, as a table in the terminal."""

from typing import Any

import pandas as pd

from offbeat.cli.terminal import print_table
from offbeat.data.series import name_some
from offbeat.pipeline.result import Result
from offbeat.report.numbers import counted
from offbeat.report.sentence import kind_text, labels_text

LISTED = 100


def print_result(result: Result) -> None:
    """The incidents if it was grouped, and otherwise the events."""
    events, rows = result.events.to_dict("records"), f"in {len(result.table.keys):,} rows."
    if result.table.group_by is None or not events:
        listed, total = [_event_row(event) for event in _strongest(events)], len(events)
        summary = f"{counted(total, 'event', zero='No')} {rows}"
    else:
        by_id, total = {event["id"]: event for event in events}, len(result.incident_records)
        listed = [_incident_row(one, by_id[one["events"][0]]) for one in _strongest(result.incident_records)]
        summary = f"{counted(total, 'incident', zero='No')} of {counted(len(events), 'event', zero='No')} {rows}"
    if listed:
        print_table(listed)
    print(summary + f" The {LISTED} strongest are listed; --json has all." * (total > LISTED))


def _strongest(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """In their own order."""
    return [records[at] for at in sorted(sorted(range(len(records)), key=lambda at: -records[at]["score"])[:LISTED])]


def _event_row(event: dict[str, Any]) -> dict[str, str]:
    state = ", ongoing" if event["ongoing"] else ", now normal" if event["adopted"] else ""
    return (
        {name: str(event[name]) for name in ("series", "start", "end", "peak") if name in event}
        | {"what": kind_text(event) + state, "score": _score(event), "channels": name_some(event["channels"], 3)}
        | _values(event)
    )


def _incident_row(incident: dict[str, Any], first: dict[str, Any]) -> dict[str, Any]:
    return {
        "group": labels_text(incident["labels"]),
        "start": str(incident["start"]),
        "end": str(incident["end"]) + ", ongoing" * incident["ongoing"],
        "score": _score(incident),
        "events": len(incident["events"]),
        "first": " ".join(filter(None, [first.get("series"), *first["channels"][:1]])),
        "what": kind_text(first),
    } | _values(first)


def _score(record: dict[str, Any]) -> str:
    return f"{record['score']:.1f} {record['severity']}"


def _values(event: dict[str, Any]) -> dict[str, str]:
    return {name: "" if pd.isna(event[name]) else f"{event[name]:.6g}" for name in ("seen", "expected")}

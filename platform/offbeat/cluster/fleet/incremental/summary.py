"""What a run tells of each series, and of the rows that it did not score."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from offbeat.cluster.fleet.incremental.ledger import (
    Entry,
    Ledger,
)
from offbeat.cluster.fleet.incremental.tables import as_times
from offbeat.cluster.fleet.incremental.unit import Outcome
from offbeat.cluster.fleet.inputs import File
from offbeat.cluster.fleet.pieces import Unread
from offbeat.data.series import name_some
from offbeat.detectors.fleet import Model
from offbeat.pipeline.arrivals import CHANGED, CONFIRMING_ROWS, LATE, REMEMBERED_ROWS, UNCHECKED
from offbeat.pipeline.detect import zero_shot_notes

COUNTS = ("rows", "events", "ongoing", "new_rows", "new_events", "late_rows", "changed_rows")
REFUSALS = {
    LATE: "Not scored, as later rows of their series already were: {count:,} late rows, of {names}.",
    CHANGED: "Not scored again, though their values have changed: {count:,} rows, of {names}.",
    UNCHECKED: f"Passed over without comparing, as over {REMEMBERED_ROWS:,} later rows were scored: "
    "{count:,} rows, of {names}.",
}


def summarise(ledger: Ledger, outcomes: Sequence[Outcome], faults: Mapping[File, str]) -> pd.DataFrame:
    """Faults come first, then the series with new or ongoing events, and within each the worst."""
    rows: dict[str, dict[str, Any]] = {key: _totals(entry) for key, entry in ledger.entries.items()}
    for one in outcomes:
        news = {"new_rows": one.new_rows, "new_events": one.new_events, "fault": one.fault or None}
        news |= {"late_rows": one.refused[LATE], "changed_rows": one.refused[CHANGED]}
        rows[str(one.key)] = rows.get(str(one.key), one.key._asdict()) | news
    records = [*rows.values(), *({"file": file.name, "fault": fault} for file, fault in faults.items())]
    summary = pd.DataFrame(records, columns=["file", "series", *COUNTS, "worst", "latest", "fault"])
    summary = summary.astype(dict.fromkeys(COUNTS, "Int64") | dict.fromkeys(("file", "series", "fault"), "str"))
    summary = summary.assign(worst=summary.worst.astype(float), latest=as_times(summary.latest.to_numpy(float)))
    is_quiet = (summary.new_events + summary.ongoing).fillna(0) == 0
    order = summary.assign(is_scored=summary.fault.isna(), is_quiet=is_quiet, best=-summary.worst)
    return summary.loc[order.sort_values(["is_scored", "is_quiet", "best", "file", "series"]).index]


def notes(model: Model, unread: Sequence[Unread], outcomes: Sequence[Outcome]) -> Iterator[str]:
    scored = [one for one in outcomes if one.entry]
    yield from (note.message for note in zero_shot_notes(model, [one.key.series for one in scored]))
    for cause, message in REFUSALS.items():
        if affected := [one for one in scored if one.refused[cause]]:
            yield message.format(count=sum(one.refused[cause] for one in affected), names=_names(affected))
    if affected := [one for one in scored if one.entry and one.entry.progress.waiting_rows]:
        yield f"Rows dated long after the rest wait until there are {CONFIRMING_ROWS} of them: {_names(affected)}."
    if affected := [one for one in scored if one.is_restarted]:
        yield f"The model changed, so these series start afresh and their events are closed: {_names(affected)}."
    if channels := dict.fromkeys(channel for one in scored for channel in one.ignored_channels):
        yield f"Not scored, as their series began without them: the channels {name_some(channels)}."
    if files := [one.file.name for one in unread if one.has_unfinished_line]:
        yield f"The last line is not scored until it ends with a newline: {name_some(files)}."


def _totals(entry: Entry) -> dict[str, Any]:
    progress, ongoing = entry.progress, len(entry.progress.open_events)
    totals = {"rows": progress.rows, "events": progress.closed_events + ongoing, "ongoing": ongoing}
    state = {"file": entry.file, "series": entry.series, "worst": progress.worst, "latest": progress.latest}
    return dict.fromkeys(COUNTS, 0) | totals | state


def _names(outcomes: Sequence[Outcome]) -> str:
    return name_some(sorted(one.key.file or one.key.series or "" for one in outcomes))

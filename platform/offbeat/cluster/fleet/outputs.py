"""A fleet's results, with one schema whatever the inputs were."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from offbeat.alarms.grouping import Span
from offbeat.data import storage
from offbeat.data.arrays import Ints
from offbeat.data.series import Series
from offbeat.data.writer import write_table
from offbeat.errors import InputError
from offbeat.pipeline.incidents import Candidate, find_incidents, incident_table
from offbeat.pipeline.result import Scored

_TEXT, _TIME, _ROW, _NUMBER = pa.string(), pa.timestamp("ns"), pa.int64(), pa.float64()
_KEYS = {"file": _TEXT, "series": _TEXT}
_NO_TIME = np.datetime64("NaT", "s")
EARLIEST, LATEST = np.datetime64("1700"), np.datetime64("2250")
"""What nanoseconds can hold."""
DONE = "_done"
SUMMARY = "summary.parquet"
INCIDENTS = "incidents.parquet"
MOMENTS = ("start", "end", "peak")
SCHEMAS = {
    "scores": pa.schema(_KEYS | {"row": _ROW, "timestamp": _TIME, "score": _NUMBER, "anomaly": pa.bool_()}),
    "events": pa.schema(
        _KEYS
        | dict.fromkeys(MOMENTS, _TIME)
        | {f"{moment}_row": _ROW for moment in MOMENTS}
        | {"score": _NUMBER, "channels": pa.list_(_TEXT), "severity": _TEXT, "direction": _TEXT}
        | {"seen": _NUMBER, "expected": _NUMBER, "id": _TEXT, "kind": _TEXT}
        | {"ongoing": pa.bool_(), "adopted": pa.bool_(), "tags": pa.map_(_TEXT, _TEXT), "step": _NUMBER}
    ),
    DONE: pa.schema(_KEYS | {"rows": _ROW, "events": _ROW, "worst": _NUMBER, "fault": _TEXT}),
}
"""By folder, in the order they are written: a unit is done once its summary is there."""


def write_unit(out: str, unit: str, results: Sequence[tuple[str | None, Scored]], faults: list[dict[str, Any]]) -> None:
    """`results` pairs each series with its file's name, or None in a long dataset."""
    summary = [
        {
            "file": file,
            "series": scored.series.name,
            "rows": np.count_nonzero(scored.series.rows >= 0),
            "events": len(scored.events),
            "worst": scored.scores.max(),
        }
        for file, scored in results
    ]
    tables = {
        "scores": _scores(results) if results else SCHEMAS["scores"].empty_table(),
        "events": pa.Table.from_pylist([event for result in results for event in _events(*result)], SCHEMAS["events"]),
        DONE: pa.Table.from_pylist(summary + faults, SCHEMAS[DONE]),
    }
    for folder, table in tables.items():
        write_part(storage.join(out, folder, f"{unit}.parquet"), table)


def write_part(location: str, table: pa.Table) -> None:
    with storage.writing(location) as file:
        pq.write_table(table, file, use_dictionary=list(_KEYS), write_statistics=list(_KEYS))


def read_part(location: str) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(storage.read_bytes(location))).read()  # one request to an object store


def finished_units(out: str) -> set[str]:
    return {name.removesuffix(".parquet") for name in storage.list_files(storage.join(out, DONE))}


def read_summary(out: str, unit: str) -> pa.Table:
    return read_part(storage.join(out, DONE, f"{unit}.parquet"))


def write_summary(out: str, units: Sequence[str]) -> pd.DataFrame:
    """Join the units' summaries: faults, then the worst series first."""
    tables = [SCHEMAS[DONE].empty_table(), *(read_summary(out, unit) for unit in units)]
    summary = pa.concat_tables(tables).to_pandas().drop_duplicates()  # every bucket lists its dataset's damaged files
    summary = summary.sort_values(["worst", "file", "series"], ascending=[False, True, True], na_position="first")
    summary = summary.astype({"rows": "Int64", "events": "Int64"})
    write_table(summary, storage.join(out, SUMMARY))
    return summary


def write_incidents(out: str, group_by: Sequence[str], keeps_ids: bool = False) -> None:
    """Group all events. If it `keeps_ids`, an incident that takes in an earlier event keeps the id that it had."""
    files = storage.list_files(folder := storage.join(out, "events")).keys()
    events = (event for name in files for event in read_part(storage.join(folder, name)).to_pylist())
    incidents, location = find_incidents(map(_candidate, events), group_by), storage.join(out, INCIDENTS)
    if keeps_ids and storage.exists(location):
        ids = {event: one["id"] for one in read_part(location).to_pylist() for event in one["events"]}
        for incident in incidents:
            incident["id"] = next((ids[event] for event in incident["events"] if event in ids), incident["id"])
    write_table(incident_table(incidents, group_by), location)


def _candidate(event: dict[str, Any]) -> Candidate:
    name = " ".join(filter(None, [event["file"], event["series"]]))
    if event["start"] is None:  # such series are compared by position
        span = Span.of(event["start_row"], event["end_row"], 1)
        event |= {"start": pd.NaT, "end": pd.NaT}
    else:
        span = Span.of(event["start"].timestamp(), event["end"].timestamp(), event["step"] or 0)
    return Candidate(event, name, dict(event["tags"]), span)


def check_times(series: Series) -> None:
    if ((times := _times(series)) < EARLIEST).any() or (times >= LATEST).any():
        raise InputError(f"Times must lie between the years {EARLIEST} and {LATEST}.")


def _rows(file: str | None, series: Series) -> Ints:
    """A long dataset has no order of its own, so there a row is a place in its series' time order."""
    return series.rows if file is not None else np.cumsum(series.rows >= 0) - 1


def _times(series: Series) -> NDArray[np.datetime64]:
    """In UTC where they had offsets. NaT for absent samples, and throughout if there are no times."""
    if (times := series.input_times) is None:
        return np.full(len(series.rows), _NO_TIME)
    return np.where(series.rows >= 0, times.asi8[series.rows].view(f"M8[{times.unit}]"), _NO_TIME)


def _scores(results: Sequence[tuple[str | None, Scored]]) -> pa.Table:
    files, series = [file for file, _ in results], [scored.series for _, scored in results]
    owners = np.repeat(np.arange(len(series)), [len(one.rows) for one in series])
    scores = np.concatenate([scored.scores for _, scored in results])
    columns = [
        pa.array(files, _TEXT).take(owners),
        pa.array([one.name for one in series], _TEXT).take(owners),
        np.concatenate(list(map(_rows, files, series))),
        np.concatenate(list(map(_times, series)), dtype="M8[ns]"),
        scores,
        scores > 1,
    ]
    return pa.table(columns, schema=SCHEMAS["scores"]).filter(np.concatenate([one.rows >= 0 for one in series]))


def _events(file: str | None, scored: Scored) -> Iterator[dict[str, Any]]:
    if not scored.events:
        return
    rows, dated = _rows(file, scored.series), scored.series.input_times is not None
    step = scored.series.step.total_seconds() if scored.series.step else None
    for record, event in zip(scored.event_records(file), scored.events, strict=True):
        for moment, row in zip(MOMENTS, (event.start.row, event.end.row, event.peak.row), strict=True):
            record |= {moment: record[moment] if dated else None, f"{moment}_row": rows[row]}
        yield record | {"file": file, "tags": scored.series.tags, "step": step}

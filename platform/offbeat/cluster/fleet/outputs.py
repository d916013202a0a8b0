"""A fleet's results, with one schema whatever the inputs were."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from offbeat.data import storage
from offbeat.data.series import Series
from offbeat.pipeline.result import Scored

_TEXT, _TIME, _ROW, _NUMBER = pa.string(), pa.timestamp("ns"), pa.int64(), pa.float64()
_KEYS = {"file": _TEXT, "series": _TEXT}
MOMENTS = ("start", "end", "peak")
SCHEMAS = {
    "scores": pa.schema(_KEYS | {"row": _ROW, "timestamp": _TIME, "score": _NUMBER, "anomaly": pa.bool_()}),
    "events": pa.schema(
        _KEYS
        | dict.fromkeys(MOMENTS, _TIME)
        | {f"{moment}_row": _ROW for moment in MOMENTS}
        | {"score": _NUMBER, "channels": pa.list_(_TEXT), "severity": _TEXT, "direction": _TEXT}
        | {"seen": _NUMBER, "expected": _NUMBER}
    ),
    "_done": pa.schema(_KEYS | {"rows": _ROW, "events": _ROW, "worst": _NUMBER, "fault": _TEXT}),
}
"""By folder, in the order they are written: a unit is done once its summary is there."""


def write_unit(out: str, unit: str, results: Sequence[tuple[str | None, Scored]], faults: list[dict[str, Any]]) -> None:
    """`results` pairs each series with its file's name, or None in a long dataset."""
    summary = [
        {"file": file, "series": scored.series.name, "rows": int((scored.series.rows >= 0).sum())}
        | {"events": len(scored.events), "worst": scored.scores.max()}
        for file, scored in results
    ]
    tables = {
        "scores": pa.Table.from_batches([_scores(*result) for result in results], SCHEMAS["scores"]).combine_chunks(),
        "events": pa.Table.from_pylist([event for result in results for event in _events(*result)], SCHEMAS["events"]),
        "_done": pa.Table.from_pylist(summary + faults, SCHEMAS["_done"]),
    }
    for folder, table in tables.items():
        with storage.writing(storage.join(out, folder, f"{unit}.parquet")) as file:
            pq.write_table(table, file, use_dictionary=list(_KEYS), write_statistics=list(_KEYS))


def read_summary(out: str, unit: str) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(storage.read_bytes(storage.join(out, "_done", f"{unit}.parquet")))).read()


def _rows(file: str | None, series: Series) -> np.ndarray:
    """A long dataset has no order of its own, so there a row is a place in its series' time order."""
    return series.rows if file is not None else np.cumsum(series.rows >= 0) - 1


def _times(series: Series) -> pd.DatetimeIndex | None:
    return series.times if series.times is None or series.times.tz is None else series.times.tz_convert(None)


def _scores(file: str | None, scored: Scored) -> pa.RecordBatch:
    present, times = scored.series.rows >= 0, _times(scored.series)
    scores = scored.scores[present]
    keys = [pa.repeat(pa.scalar(key, _TEXT), len(scores)) for key in (file, scored.series.name)]
    stamps = pa.nulls(len(scores), _TIME) if times is None else pa.array(times.to_numpy()[present]).cast(_TIME)
    return pa.record_batch([*keys, _rows(file, scored.series)[present], stamps, scores, scores > 1], SCHEMAS["scores"])


def _events(file: str | None, scored: Scored) -> list[Mapping[str, Any]]:
    rows, times = _rows(file, scored.series), _times(scored.series)
    records = scored.event_records()
    for record, event in zip(records, scored.events, strict=True):
        for moment, row in zip(MOMENTS, (event.start, event.stop - 1, event.peak), strict=True):
            record |= {"file": file, moment: None if times is None else times[row], f"{moment}_row": rows[row]}
    return list(records)

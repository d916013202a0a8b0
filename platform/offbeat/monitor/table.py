"""A query's past as a table, which `detect` scores like a file."""

from dataclasses import replace

import numpy as np
import pandas as pd

from offbeat.data.options import ReadOptions, TooLargeError
from offbeat.data.reader import read
from offbeat.data.series import Note, Table, name_some
from offbeat.errors import InputError
from offbeat.monitor.labels import Labels, series_name
from offbeat.monitor.prometheus import Query, Source

COLUMNS = 3
"""Each sample is a row: its series, time and value."""


def read_query(source: Source, query: Query, steps: range, options: ReadOptions) -> Table:
    _check_size(len(steps), options)
    codes, labels_of, parts, warnings, samples = dict[str, int](), dict[str, Labels](), [], dict[str, None](), 0
    for page in source.pages(query, steps):
        names = list(map(series_name, page.labels))
        labels_of |= zip(names, page.labels, strict=True)
        own = np.array([codes.setdefault(name, len(codes)) for name in names], np.int32)
        rows, columns = np.nonzero(page.present)
        parts.append((own[rows], page.steps.start + steps.step * columns, page.values[rows, columns]))
        samples, warnings = samples + len(rows), warnings | dict.fromkeys(page.warnings)
        _check_size(samples + int(page.present[:, -1].sum()) * ((steps[-1] - page.steps[-1]) // steps.step), options)
    message = f"Prometheus says: {name_some(warnings, 3).rstrip('.')}."
    notes = [Note("source", message, {"warnings": list(warnings)[:20]})] if warnings else []
    if not codes:
        raise InputError(
            f"The query returns no series.{f' {message}' * len(notes)} Check the query and its time range."
        )
    series_codes, seconds, values = map(np.concatenate, zip(*parts, strict=True))
    del parts
    frame = pd.DataFrame(
        {
            "series": pd.Categorical.from_codes(series_codes, list(codes)),
            "timestamp": pd.to_datetime(seconds, unit="s", utc=True),
            "value": values,
        }
    )
    table = read(frame, replace(options, time="timestamp", series=["series"]))
    series = [replace(one, tags=labels_of.get(one.name or "", one.tags)) for one in table.series]
    return replace(table, series=series, notes=table.notes + notes)


def _check_size(samples: int, options: ReadOptions) -> None:
    if samples * COLUMNS > options.max_values:
        raise TooLargeError(
            f"The query would return about {samples:,} samples, and the limit is {options.max_values // COLUMNS:,}. "
            "Aggregate it, or ask for a longer --step or a shorter --since."
        )

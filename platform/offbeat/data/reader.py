"""The one reader: a file, bytes, a DataFrame or an array in; series out, with notes on what was inferred."""

import os
from collections import Counter
from dataclasses import replace
from itertools import count
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from offbeat.data import formats, storage
from offbeat.data.absences import Absences
from offbeat.data.arrays import Flags, Rows, as_pandas
from offbeat.data.formats.parsed import Parsed
from offbeat.data.names import is_label
from offbeat.data.notes import describe
from offbeat.data.options import ReadOptions
from offbeat.data.remarks import find_remarks, refuse_stacked_tables, refuse_tables_side_by_side, refuse_times_across
from offbeat.data.roles import Roles, assign_roles, usable_columns
from offbeat.data.series import Note, Table, name_some
from offbeat.data.splitting import group_rows, split
from offbeat.data.storage import Location
from offbeat.data.tags import find_tags
from offbeat.data.text import Columns, as_names
from offbeat.data.time_columns import Time, find_time
from offbeat.data.zones import localize
from offbeat.errors import InputError, NoValuesError

Source: TypeAlias = Location | bytes | Rows

SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".jtl", ".gz", ".xlsx", ".json", ".jsonl", ".ndjson"),
    *(".parquet", ".feather", ".arrow", ".arrows", ".ipc", ".npy"),
)
"""What counts as a data file in a folder."""


def read(source: Source, options: ReadOptions | None = None) -> Table:
    """Interpret and repair an input. Text is a path or URI; bytes are a file's content."""
    table = _read(source, options or ReadOptions())
    pa.default_memory_pool().release_unused()  # or a large file's text stays in memory while it is scored
    return table


def _read(source: Source, options: ReadOptions) -> Table:
    parsed, index = _load(source, options)
    frame = parsed.frame
    options.check_shape(*frame.shape)
    if frame.empty:
        raise NoValuesError("The input has 0 rows of data, and at least 32 are needed. Check the export.")
    options = replace(
        options,
        series=parsed.series if options.series is None else options.series,
        decimal=options.decimal or parsed.decimal,
    )
    frame = frame.set_axis(_distinct_names(frame.columns), axis=1).reset_index(drop=True)
    if options.series is None and options.fitted_series and set(options.fitted_series) <= set(frame.columns):
        options = replace(options, series=options.fitted_series)
    columns, roles, remarks = _interpret(dict(frame.items()), options, from_file=index is None)
    is_data = _is_data(columns, roles, from_file=index is None)
    rows = slice(None) if is_data.all() else np.flatnonzero(is_data)  # a slice copies nothing
    values = np.stack([column.values[rows] for column in roles.channels.values()], 1)
    keys = {name: columns[name].iloc[rows] for name in roles.time_columns + roles.series}
    groups = group_rows({name: keys[name] for name in roles.series}, len(values))
    time = None if roles.time is None else roles.time.iloc[rows]
    if time is not None and time.dtype.kind == "M" and options.timezone:
        local = localize(pd.DatetimeIndex(time), options.timezone, series=(own for _, own in groups))
        time = pd.Series(local, name=time.name)
    labels = None if roles.labels is None else roles.labels[rows]

    repairs, absences = Counter({"lines without data": len(frame) - len(values)}), Absences()
    missing = np.array([np.count_nonzero(np.isnan(column.values[rows])) for column in roles.channels.values()])
    tagging = {name: columns[name].iloc[rows] for name in (*roles.series, *(options.group_by or ())) if name in columns}
    tags = find_tags(tagging, [own[0] for _, own in groups], options.group_by)
    channels, any_missing = tuple(roles.channels), bool(missing.any())
    series = list(split(values, channels, groups, tags, time, labels, any_missing, options, repairs, absences))
    index = pd.RangeIndex(len(values)) if index is None else index
    return Table(
        series,
        pd.DataFrame(keys, copy=False).set_axis(index) if keys else pd.DataFrame(index=index),
        time.set_axis(index) if time is not None and time.dtype.kind == "M" else None,
        labels,
        describe(roles, series, missing, repairs, absences) + remarks + parsed.notes,
        options.group_by,
        _constants({name: columns[name].iloc[rows] for name in roles.ignored if not is_label(name)}),
    )


def _constants(columns: Columns) -> dict[str, str]:
    likely = {name: column for name, column in columns.items() if str(column.iloc[0]) == str(column.iloc[-1])}
    texts = {name: as_names(column).categories for name, column in likely.items()}
    return {name: found[0] for name, found in texts.items() if len(found) == 1 and found[0]}


def _interpret(columns: Columns, options: ReadOptions, from_file: bool) -> tuple[Columns, Roles, list[Note]]:
    """The columns without a file's remarks, their roles, and notes on those remarks."""
    time, notes = find_time(usable_columns(columns, options), options), list[Note]()
    if not time.columns:
        refuse_times_across(columns)
    if not from_file:
        return columns, assign_roles(columns, time, options), notes
    if time.columns and not options.time:
        refuse_tables_side_by_side(columns, time.columns[0])
    remarks, notes = find_remarks(columns, time)
    if not remarks.any():
        return columns, assign_roles(columns, time, options), notes
    rest = {name: column[~remarks] for name, column in columns.items()}
    roles = assign_roles(rest, Time(time.columns, None if time.values is None else time.values[~remarks]), options)
    refuse_stacked_tables(columns, remarks, roles)
    return rest, roles, notes


def _load(source: Source, options: ReadOptions) -> tuple[Parsed, pd.Index | None]:
    """The raw table, and the index that results must keep if it did not come from a file."""
    if isinstance(source, str | os.PathLike):
        options.check_bytes(storage.size(source))
        return formats.parse(storage.read_bytes(source), options), None
    if isinstance(source, bytes):
        return formats.parse(source, options), None
    source = as_pandas(source)
    if isinstance(source, pd.Series):
        source = source.to_frame()
    if not isinstance(source, pd.DataFrame):
        try:
            source = formats.from_array(np.asarray(source, None if isinstance(source, np.ndarray) else np.float64))
        except (TypeError, ValueError) as error:
            raise InputError(f"Give a path, a DataFrame or an array of numbers ({error})") from None
    index = source.index
    if isinstance(index, pd.PeriodIndex):
        source = source.to_timestamp()
    if isinstance(source.index, pd.DatetimeIndex | pd.MultiIndex) or index.name is not None:
        name = "timestamp" if index.names == [None] else None
        source = source.reset_index(names=name, allow_duplicates=True)
    return Parsed(source), index


def _distinct_names(columns: pd.Index) -> list[str]:
    """A repeated name gets a number. Repeated blank names stay blank."""
    names: dict[str, None] = {}
    for column in columns:
        name = distinct = str(column).strip()
        numbers = count(1)
        while distinct in names:
            distinct = f"{name}.{next(numbers)}" if name else " " * next(numbers)
        names[distinct] = None
    return list(names)


def _is_data(columns: Columns, roles: Roles, from_file: bool) -> Flags:
    """In a file, a line with neither a time nor a number is a blank, a remark or a repeated header."""
    numbered = np.logical_or.reduce([~np.isnan(column.values) for column in roles.channels.values()])
    if not numbered.any():
        raise NoValuesError(f"There is nothing to score: every value of {name_some(roles.channels)} is missing.")
    if roles.time is None:
        return np.ones(len(numbered), bool)
    timed = roles.time.notna().to_numpy()
    if (untimed := ~timed & (numbered | (not from_file))).any():
        row = roles.time.index[untimed.argmax()]
        cell, column = " ".join(str(columns[name][row]) for name in roles.time_columns), roles.time_columns[0]
        raise InputError(
            f"Cannot read {cell[:100]!r} as a time, in row {row + 1} of column {column!r}. "
            "Mend or remove that row, or name another column with --time. Keep one table to a file."
        )
    return timed

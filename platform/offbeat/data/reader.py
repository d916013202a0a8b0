"""The one reader: a file, bytes, a DataFrame or an array in; series out, with notes on what was inferred."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from offbeat.data import formats, storage
from offbeat.data.arrays import Flags, Floats, Ints, Rows
from offbeat.data.counters import as_rate, is_counter
from offbeat.data.numbers import parse_numbers
from offbeat.data.options import ReadOptions
from offbeat.data.roles import Roles, assign_roles
from offbeat.data.series import Note, Series, Table, name_some
from offbeat.data.storage import Location
from offbeat.data.timeline import Timeline, arrange
from offbeat.data.times import epoch_seconds
from offbeat.errors import InputError

Source: TypeAlias = Location | bytes | Rows

SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".xlsx", ".npy", ".json")
"""What counts as a data file in a folder."""


def read(source: Source, options: ReadOptions | None = None) -> Table:
    """Interpret and repair an input. Text is a path or URI; bytes are a file's content."""
    table = _read(source, options or ReadOptions())
    pa.default_memory_pool().release_unused()  # or a large file's text stays in memory while it is scored
    return table


def _read(source: Source, options: ReadOptions) -> Table:
    frame, index = _load(source, options)
    options.check_shape(*frame.shape)
    if frame.empty:
        raise InputError("The input has 0 rows of data, and at least 32 are needed. Check the export.")
    frame = frame.set_axis(_distinct_names(frame.columns), axis=1).reset_index(drop=True)
    roles = assign_roles(frame, options)
    rows = np.flatnonzero(_is_data(frame, roles, from_file=index is None))
    repairs = Counter({"lines without data": len(frame) - len(rows)})
    values = np.stack([column.values[rows] for column in roles.channels.values()], 1)
    keys = frame[roles.time_columns + roles.series].iloc[rows]
    time = None if roles.time is None else roles.time.iloc[rows]

    series = list(_split(values, tuple(roles.channels), keys[roles.series], time, options, repairs))
    index = pd.RangeIndex(len(rows)) if index is None else index
    labels = None if roles.labels is None else parse_numbers({"": roles.labels.iloc[rows]}, "point").get("")
    return Table(
        series,
        keys.set_axis(index),
        time.set_axis(index) if time is not None and time.dtype.kind == "M" else None,
        None if labels is None else labels.values > 0,
        _notes(roles, series, np.isnan(values).sum(0), repairs),
    )


def _load(source: Source, options: ReadOptions) -> tuple[pd.DataFrame, pd.Index | None]:
    """The raw table, and the index that results must keep if it did not come from a file."""
    if isinstance(source, str | os.PathLike):
        options.check_bytes(storage.size(source))
        return formats.parse(storage.read_bytes(source), options), None
    if isinstance(source, bytes):
        return formats.parse(source, options), None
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
    return source, index


def _distinct_names(columns: pd.Index) -> list[str]:
    """A repeated name gets a number. Repeated blank names stay blank."""
    names: dict[str, None] = {}
    for name in (str(column).strip() for column in columns):
        candidates = (f"{name}.{number}" if name else " " * number for number in count(1))
        names[name if name not in names else next(other for other in candidates if other not in names)] = None
    return list(names)


def _is_data(frame: pd.DataFrame, roles: Roles, from_file: bool) -> Flags:
    """In a file, a line with neither a time nor a number is a blank, a remark or a repeated header."""
    numbered = np.logical_or.reduce([~np.isnan(column.values) for column in roles.channels.values()])
    if not numbered.any():
        raise InputError(f"There is nothing to score: every value of {name_some(roles.channels)} is missing.")
    if roles.time is None:
        return np.ones(len(frame), bool)
    timed = roles.time.notna().to_numpy()
    if (untimed := ~timed & (numbered | (not from_file))).any():
        row, column = int(untimed.argmax()), roles.time_columns[0]
        raise InputError(
            f"Cannot read {frame[column].iloc[row]!r} as a time, in row {row + 1} of column {column!r}. "
            "Mend or remove that row, or name another column with --time."
        )
    return timed


def _split(
    values: Floats,
    channels: tuple[str, ...],
    names: pd.DataFrame,
    time: pd.Series | None,
    options: ReadOptions,
    repairs: Counter[str],
) -> Iterator[Series]:
    stamps = pd.DatetimeIndex(time) if time is not None and time.dtype.kind == "M" else None
    wall_clock = stamps is not None and stamps.tz is None
    seconds = None if time is None else time.to_numpy(float) if stamps is None else epoch_seconds(stamps)
    named = channels != tuple(map(str, range(len(channels))))
    for name, rows in _groups(names):
        if seconds is None:
            timeline = Timeline(np.arange(len(rows)), np.arange(len(rows), dtype=float), None)
        else:
            timeline = arrange(seconds[rows], wall_clock, options.fill_gaps and stamps is not None, repairs)
        present = timeline.order >= 0
        rows = np.where(present, rows[timeline.order], -1)
        own = values if np.array_equal(rows, np.arange(len(values)) if name is None else ()) else values[rows]
        own[~present] = np.nan
        counters = _convert_counters(own, channels, timeline, options.counters)
        # An absent sample borrows the time of the row before it.
        dated = rows[np.maximum.accumulate(np.arange(len(rows)) * present)]
        times = None if stamps is None else stamps[dated]
        step = pd.Timedelta(round(timeline.step, 6), "s") if stamps is not None and timeline.step else None
        yield Series(own, channels, rows, times, step, name, named, counters)


def _groups(names: pd.DataFrame) -> Iterator[tuple[str | None, Ints]]:
    if not len(names.columns):
        yield None, np.arange(len(names))
        return
    text = names.astype("str").fillna("").apply(lambda column: column.str.strip())
    for key, rows in text.groupby(list(text.columns), sort=False).indices.items():
        yield " ".join(key) if isinstance(key, tuple) else key, rows


def _convert_counters(
    values: Floats, channels: tuple[str, ...], timeline: Timeline, wanted: Sequence[str] | None
) -> tuple[str, ...]:
    if unknown := set(wanted or ()) - set(channels):
        raise InputError(f"The counter {min(unknown)!r} is not a channel. Choose from {name_some(channels, 20)}.")
    counters = []
    for name, channel in zip(channels, values.T, strict=True):
        if is_counter(channel) if wanted is None else name in wanted:
            channel[:] = as_rate(channel, timeline.seconds / timeline.step if timeline.step else None)
            counters.append(name)
    return tuple(counters)


def _notes(roles: Roles, series: list[Series], missing: Ints, repairs: Counter[str]) -> list[Note]:
    notes = []
    if roles.time_columns:
        step = series[0].step
        every = f", every {_duration(step)}" if step is not None else ""
        details = {"columns": roles.time_columns, "step_seconds": step.total_seconds() if step is not None else None}
        notes.append(Note("time", f"Time: {' and '.join(roles.time_columns)}{every}.", details))
    if roles.series:
        message = f"{len(series):,} series, named by {name_some(roles.series)}."
        notes.append(Note("series", message, {"columns": roles.series, "count": len(series)}))
    notes.append(Note("channels", f"Channels: {name_some(roles.channels)}.", {"columns": list(roles.channels)}))
    if ignored := [name for name in roles.ignored if name.strip()]:
        notes.append(Note("ignored", f"Not scored: {name_some(ignored)}.", {"columns": ignored}))
    if missing.any():
        words = sum((Counter(column.words) for column in roles.channels.values()), Counter[str]())
        counts = {name: int(cells) for name, cells in zip(roles.channels, missing, strict=True) if cells}
        among = f", among them {name_some(words, 3)}" if words else ""
        details = {"cells": int(missing.sum()), "by_channel": counts, "words": dict(words)}
        notes.append(Note("missing", f"Missing cells: {missing.sum():,}{among}.", details))
    if counters := [" ".join(filter(None, [one.name, name])) for one in series for name in one.counters]:
        notes.append(Note("counters", f"Counters, scored as rates: {name_some(counters)}.", {"channels": counters}))
    if repairs := +repairs:
        message = "; ".join(f"{kind}: {number:,}" for kind, number in repairs.items())
        notes.append(Note("repairs", f"Allowed for {message}.", dict(repairs)))
    return notes


def _duration(step: pd.Timedelta) -> str:
    seconds = step.total_seconds()
    unit, size = next(
        ((unit, size) for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)) if not seconds % size), ("s", 1)
    )
    return f"{seconds / size:g} {unit}"

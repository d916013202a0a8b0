"""Which columns are the series' names, the labels and the channels."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from offbeat.data import names
from offbeat.data.arrays import Flags, Floats
from offbeat.data.numbers import Numbers, parse_numbers
from offbeat.data.options import ReadOptions
from offbeat.data.series import name_some
from offbeat.data.series_columns import dividing_columns, further_series_columns, named_series_columns
from offbeat.data.text import Columns, early_numbers
from offbeat.data.time_columns import Time, restates_time
from offbeat.data.times import looks_like_clock, looks_like_dates
from offbeat.errors import InputError

INFLUX_BOOKKEEPING = ("", "result", "table", "_start", "_stop")
JMETER = {"elapsed", "label"}
"""In a JMeter log, `label` names the request. Its times are uneven, so nothing else shows that it names series."""


@dataclass(frozen=True)
class Roles:
    time_columns: list[str]
    time: pd.Series | None
    series: list[str]
    channels: dict[str, Numbers]
    labels: Flags | None
    ignored: list[str]


def usable_columns(columns: Columns, options: ReadOptions) -> Columns:
    """All but those that only the exporting program needs. Refuses options that name no column."""
    wanted = [*filter(None, [options.time]), *(options.series or ()), *(options.channels or ())]
    _require(columns, wanted)
    is_influx = "_time" in columns and ("_value" in columns or "table" in columns)
    return _without(columns, set(INFLUX_BOOKKEEPING if is_influx else ()) - set(wanted))


def assign_roles(columns: Columns, time: Time, options: ReadOptions) -> Roles:
    free = _without(usable_columns(columns, options), time.columns)
    label_names = sorted(filter(names.is_label, free), key=lambda name: names.LABELS.index(names.plain(name)))
    marks = {name: parse_numbers({name: free[name]}, "point").get(name) for name in label_names}
    labels = next((mark.values > 0 for mark in marks.values() if mark is not None), None)
    worded = [name for name, mark in marks.items() if mark is None]
    free = _without(free, [*label_names, *filter(names.is_time, free)])

    if options.series is not None:
        series = list(options.series)
    else:
        series = named_series_columns(free) + (worded[:1] if set(map(names.plain, columns)) >= JMETER else [])
    kept = [name for name in options.channels or options.fitted_channels if name in columns]
    wanted = {name: columns[name] for name in options.channels or columns if name in kept or name in free}
    wanted = {name: column for name, column in wanted.items() if name in kept or not _holds_ids(name, column)}
    grouping = [name for name in options.group_by or () if name in columns and name not in series]
    series += dividing_columns(columns, series, grouping)
    taken = series + grouping + label_names + (time.columns if options.channels else [])
    channels = parse_numbers(_without(wanted, taken), options.decimal)
    if options.channels and (unusable := [name for name in options.channels if name not in channels]):
        raise InputError(f"Column {unusable[0]!r} cannot be a channel: it holds text, times or labels.")
    times = [
        name for name, one in channels.items() if name not in kept and restates_time(name, one.values, time.values)
    ]
    channels = {name: column for name, column in channels.items() if name not in times}

    if options.series is None and time.values is not None:
        others = [name for name in [*free, *worded] if name not in series + times + kept]
        texts = [name for name in others if _could_name(name, columns[name], name in channels)]
        whole = [name for name in others if name in channels and name not in texts and _is_whole(channels[name].values)]
        # The last column of numbers is the value, if nothing else is.
        codes = whole[:-1] if len(whole) == len(channels) else whole
        values = next((one.values for name, one in reversed(channels.items()) if name not in texts), None)
        if values is not None:
            series += further_series_columns(columns, time.values, series, texts, codes, values)
    if not options.channels:
        channels = _without_fillers({name: column for name, column in channels.items() if name not in series}, kept)
    if not channels:
        raise InputError(
            f"No column holds numbers to score (found {name_some(columns)}). "
            "Check the delimiter, or name the columns with --time and --channel."
        )
    ignored = list(_without(columns, {*time.columns, *series, *grouping, *channels}))
    return Roles(time.columns, time.values, series, channels, labels, ignored)


def _without(columns: Columns, taken: Container[str]) -> Columns:
    return {name: column for name, column in columns.items() if name not in taken}


def _require(columns: Columns, wanted: Iterable[str]) -> None:
    for name in wanted:
        if name not in columns:
            raise InputError(f"There is no column {name!r}. Choose from {name_some(columns, 20)}.")


def _holds_ids(name: str, column: pd.Series) -> bool:
    """Fractions show a measurement, as in `Id` for a current or `cpu_id` for idle time."""
    return names.is_id(name) and _is_whole(early_numbers(column))


def _is_whole(values: Floats) -> bool:
    return not (values[:2000] % 1 > 0).any()


def _could_name(name: str, column: pd.Series, is_numeric: bool) -> bool:
    if is_numeric:
        return names.plain(name) in names.SERIES_IF_TEXT
    return names.plain(name) not in names.DATE_PARTS and not looks_like_dates(column) and not looks_like_clock(column)


def _without_fillers(channels: dict[str, Numbers], kept: Container[str]) -> dict[str, Numbers]:
    """Fillers stay if there is nothing else."""
    first = next(iter(channels), None)
    useful = {
        name: column
        for name, column in channels.items()
        if name in kept or not _is_filler(name, column.values, name == first)
    }
    return useful or channels


def _is_filler(name: str, values: Floats, is_first: bool) -> bool:
    """A row counter, or the empty column that a trailing delimiter leaves."""
    plain, values = names.plain(name), values[~np.isnan(values)]
    if not len(values):
        return plain == "" or plain.isdigit()
    named_as_counter = plain in names.ROW_COUNTERS
    suspect = named_as_counter or is_first or np.all(np.diff(values[:50]) == 1)
    if not suspect or (values != values.round()).any():
        return False
    steps = np.diff(values)
    counts_rows = len(steps) > 1 and np.mean(np.abs(steps) == 1) > 0.98 and abs(np.sign(steps).mean()) > 0.96
    return counts_rows or (named_as_counter and len(np.unique(values)) == len(values))

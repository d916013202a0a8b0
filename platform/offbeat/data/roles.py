"""Which columns are the time, the series' names, the labels and the channels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from offbeat.data import names
from offbeat.data.arrays import Floats
from offbeat.data.numbers import Numbers, parse_numbers
from offbeat.data.options import ReadOptions
from offbeat.data.series import name_some
from offbeat.data.text import as_names
from offbeat.data.times import has_time_of_day, looks_like_clock, looks_like_dates, looks_like_epoch, parse_times
from offbeat.errors import InputError

INFLUX_BOOKKEEPING = ("", "result", "table", "_start", "_stop")


@dataclass(frozen=True)
class Roles:
    time_columns: list[str]
    time: pd.Series | None
    series: list[str]
    channels: dict[str, Numbers]
    labels: pd.Series | None
    ignored: list[str]


def assign_roles(frame: pd.DataFrame, options: ReadOptions) -> Roles:
    """`frame` has distinct text column names."""
    _require(frame, [*filter(None, [options.time]), *(options.series or ()), *(options.channels or ())])
    free = list(frame.columns)
    if {"_time", "_value"} <= set(free):
        free = [name for name in free if name not in INFLUX_BOOKKEEPING]
    time_columns = [options.time] if options.time else _time_columns(frame[free])
    time = _parse_time(frame, time_columns, options)
    labels = sorted(filter(names.is_label, free), key=lambda name: names.LABELS.index(names.plain(name)))
    free = [name for name in free if name not in time_columns + labels and not names.is_time(name)]

    series = list(options.series) if options.series is not None else _named_series_columns(frame[free])
    candidates = [name for name in options.channels or free if name not in series + labels + time_columns]
    channels = parse_numbers({name: frame[name] for name in candidates}, options.decimal)
    if options.channels and (unusable := [name for name in options.channels if name not in channels]):
        raise InputError(f"Column {unusable[0]!r} cannot be a channel: it holds text, times or labels.")
    if options.series is None and time is not None:
        others = [name for name in free if name not in series and (name not in channels or _is_identifier(name))]
        series += _columns_that_part_repeats(frame, time, series, others)
    if not options.channels:
        channels = {name: column for name, column in channels.items() if name not in series}
        first = next(iter(channels), None)
        useful = {name: one for name, one in channels.items() if not _is_filler(name, one.values, name == first)}
        channels = useful or channels
    if not channels:
        raise InputError(
            f"No column holds numbers to score (found {name_some(frame.columns)}). "
            "Check the delimiter, or name the columns with --time and --channel."
        )
    ignored = [name for name in frame.columns if name not in (*time_columns, *series, *channels)]
    return Roles(time_columns, time, series, channels, frame[labels[0]] if labels else None, ignored)


def _require(frame: pd.DataFrame, wanted: Iterable[str]) -> None:
    for name in wanted:
        if name not in frame.columns:
            raise InputError(f"There is no column {name!r}. Choose from {name_some(frame.columns, 20)}.")


def _time_columns(frame: pd.DataFrame) -> list[str]:
    """The time column, or a date column and a clock column."""
    named = sorted(filter(names.is_time, frame), key=lambda name: names.TIMES.index(names.plain(name)))
    columns = {name: frame[name] for name in [*named, *frame]}
    dated = [name for name, column in columns.items() if looks_like_dates(column)]
    clocks = [name for name, column in columns.items() if looks_like_clock(column)]
    if dated and clocks and not has_time_of_day(frame[dated[0]]):
        return [dated[0], clocks[0]]
    epochs = [name for name in frame if ("time" in name.lower() or name.isdigit()) and looks_like_epoch(frame[name])]
    # A named epoch column is finer than a column of dates beside it.
    return [*(name for name in epochs if name in named), *dated, *named, *epochs, *clocks][:1]


def _parse_time(frame: pd.DataFrame, columns: list[str], options: ReadOptions) -> pd.Series | None:
    if len(columns) == 2:
        days, clock = (frame[name].astype("str").str.strip() for name in columns)
        joined = days.str.replace(r"[ T]0?0:00.*", "", regex=True) + " " + clock
        return parse_times(joined.rename(columns[0]), options.dates)
    return parse_times(frame[columns[0]], options.dates).rename(columns[0]) if columns else None


def _named_series_columns(frame: pd.DataFrame) -> list[str]:
    def names_series(name: str) -> bool:
        plain, column = names.plain(name), frame[name]
        if plain not in (*names.SERIES, *names.SERIES_IF_TEXT):
            return False
        numbers = pd.to_numeric(column.head(200).astype("str").str.replace(",", "."), errors="coerce").dropna()
        is_name = numbers.empty or (plain in names.SERIES and not (numbers % 1).any() and len(frame.columns) > 1)
        return is_name and len(as_names(column).categories) <= max(len(column) / 2, 1)

    return list(filter(names_series, frame))


def _is_identifier(name: str) -> bool:
    return names.plain(name) in names.SERIES_IF_TEXT or name.lower().endswith(("_id", " id"))


def _columns_that_part_repeats(frame: pd.DataFrame, time: pd.Series, chosen: list[str], others: list[str]) -> list[str]:
    """The columns that tell apart rows with the same time."""
    if not others:
        return []

    def repeats(keys: list[pd.Categorical]) -> int:
        return int(pd.DataFrame(dict(enumerate([time, *keys])))[time.notna()].duplicated().sum())

    added: list[str] = []
    keys = [as_names(frame[name]) for name in chosen]
    left, negligible = repeats(keys), len(frame) / 100
    for name in others:
        if left <= negligible:
            break
        key = as_names(frame[name])
        if len(key.categories) <= len(frame) / 10 and (fewer := repeats([*keys, key])) < left - negligible:
            keys, added, left = [*keys, key], [*added, name], fewer
    return added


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

"""Which columns make up each row's time, and which others only restate a time."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from offbeat.data import names
from offbeat.data.arrays import Floats
from offbeat.data.options import ReadOptions
from offbeat.data.text import Columns, early_numbers, mostly
from offbeat.data.times import (
    EPOCH_UNITS,
    EXCEL_DAYS,
    at_clock,
    compact_dates,
    epoch_seconds,
    lacks_year,
    looks_like_clock,
    looks_like_dates,
    parse_times,
)

DAY = 86_400
SUMMARY_ROWS = 3
"""So many rows, such as totals, may hold numbers that are no part of a date."""
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
RANGES = {"year": (1700, 2250), "month": (1, 12), "day": (1, 31), "hour": (0, 25), "minute": (0, 59)}
RANGES |= {"second": (0, 60), "day_of_year": (1, 366), "week": (1, 53), "quarter": (1, 4)}

_HALF_OF_DAY, _BARE_CLOCK = re.compile("[AaPp][Mm]$"), re.compile(r"[\d:]+$")


@dataclass(frozen=True)
class Time:
    columns: list[str]
    values: pd.Series | None
    """Timestamps, or numbers that only order the rows. NaT or NaN where they cannot be read."""


def find_time(columns: Columns, options: ReadOptions) -> Time:
    def parse(name: str) -> pd.Series:
        return parse_times(columns[name], options.dates, utc_epochs=options.timezone is not None).rename(name)

    if options.time:
        return Time([options.time], parse(options.time))
    named = sorted(filter(names.is_time, columns), key=lambda name: names.TIMES.index(names.plain(name)))
    likeliest_first = [*named, *(name for name in columns if name not in named)]
    numeric = {name: early for name in likeliest_first if len(early := early_numbers(columns[name]))}
    texts = [name for name in likeliest_first if name not in numeric]
    epochs = [name for name, early in numeric.items() if _are_epochs(name, early, len(numeric) == 1)]
    dated = [
        name
        for name in likeliest_first
        if (_are_compact(name, numeric[name]) if name in numeric else looks_like_dates(columns[name]))
    ]
    dated.sort(key=lambda name: name not in named and _is_constant(columns[name]))  # such as the day of the export
    clocks = [name for name in texts if looks_like_clock(columns[name])]
    dated = [name for name in dated if name not in clocks] or dated

    # A named epoch column is finer than a column of dates beside it.
    main = [*(name for name in epochs if name in named), *dated][:1]
    time = Time(main, parse(*main)) if main else _from_parts(columns)
    if time is None:
        yearless = [name for name in texts[:1] if lacks_year(columns[name])]
        named.sort(key=lambda name: not names.plain(name).startswith("dat"))  # `time` may be only the time of day
        main = [*(name for name in named if name not in clocks), *epochs, *yearless, *clocks][:1]
        time = Time(main, parse(*main)) if main else _from_parts(columns, alone=True)
    return _with_time_of_day(time, columns, clocks) if time else Time([], None)


def restates_time(name: str, values: Floats, time: pd.Series | None) -> bool:
    """Whether a column of numbers holds dates, epoch times, or a part of the date such as the hour."""
    first = float(values[0])
    if first % 1 > 0 and first < EPOCH_UNITS["s"] and "date" not in name.lower():  # settles most channels at once
        return False
    known = ~np.isnan(values[:2000])
    if not len(early := values[:2000][known]):
        return False
    words, whole = names.words(name), not (early % 1).any()
    if whole and (names.plain(name) in names.DATE_PARTS or _are_compact(name, early)):
        return True
    if time is None or time.dtype.kind != "M":
        return False
    if _is_fraction_of(str(time.name), name):
        return True
    if "date" in words and EXCEL_DAYS[0] < early.min() <= early.max() < EXCEL_DAYS[1]:
        return True
    if early[0] > EPOCH_UNITS["s"]:
        seconds = epoch_seconds(pd.DatetimeIndex(time.iloc[:2000])[known])
        distance = min(np.median(np.abs(early * EPOCH_UNITS["s"] / least - seconds)) for least in EPOCH_UNITS.values())
        return bool(distance < DAY * (400 if names.hints_at_time(name) else 2))
    parts = [part for part, spellings in names.PARTS.items() if whole and set(words) & set(spellings)]
    if not parts or not np.ptp(early):
        return False
    stamps = pd.DatetimeIndex(time.iloc[:2000])[known]
    return any(np.array_equal(early, getattr(stamps, part, ())) for part in parts)


def _is_fraction_of(time_name: str, name: str) -> bool:
    """Protocol Buffers, Firestore and Zabbix give a time as seconds and nanoseconds."""
    parent, _, leaf = name.rpartition(".")
    is_sibling = bool(parent) and parent == time_name.rpartition(".")[0] and "second" in names.leaf(time_name)
    return (is_sibling and names.plain(leaf).startswith("nano")) or (time_name, name) == ("clock", "ns")


def _is_constant(column: pd.Series) -> bool:
    return column.iloc[:: max(1, len(column) // 50)].astype("str").nunique() == 1


def _are_epochs(name: str, numbers: Floats, is_only_number: bool) -> bool:
    """Numbers that fall between 2001 and 2065 in some unit. Sizes and durations do too, but not in order."""
    if len(numbers) < 3 or not any(10 * least <= numbers[0] < 30 * least for least in EPOCH_UNITS.values()):
        return False
    steps = np.diff(numbers)
    if names.hints_at_time(name):
        return names.is_time(name) or bool(abs(np.sign(steps).sum()) > 0.8 * np.count_nonzero(steps) > 0)
    is_even = bool(np.median(steps) and np.mean(steps == np.median(steps)) > 0.8)
    return is_even and (name.isdigit() or not is_only_number)


def _are_compact(name: str, numbers: Floats) -> bool:
    """Such as 20260301. Without a name that suggests it, several distinct values must all be dates."""
    if not 190_000 < numbers[0] < 2.1e13:
        return False
    if {"month", "period", "yearmonth", "yyyymm"} & set(names.words(name)) and numbers[0] < 210_000:
        numbers = numbers * 100 + 1
    if not str(int(numbers[0])).startswith(("19", "20")) or compact_dates(pd.Series(numbers)) is None:
        return False
    return names.hints_at_time(name) or (len(np.unique(numbers)) > 4 and not names.is_id(name))


def _part(columns: Columns, part: str, taken: Collection[str]) -> tuple[str, pd.Series] | None:
    """The first column that has the name and the range of this part of a date."""
    for name, column in columns.items():
        if name in taken or not names.names_part(name, part) or column.dtype.kind in "bmM":
            continue
        codes, cells = pd.factorize(column.astype("str"), use_na_sentinel=False)
        cells = pd.Series(cells).str.strip().str.lower()
        if part == "hour":
            cells = cells.str.replace(r"(\d) ?- ?\d\d?$", r"\1", regex=True)  # the start of `10 - 11`
        numbers = pd.to_numeric(cells.str.strip("qwh"), errors="coerce").astype(float)
        if part == "month":
            numbers = numbers.fillna(cells.str[:3].map(dict(zip(MONTHS, range(1, 13), strict=True))))
        fits = numbers.between(*RANGES[part]) & ((numbers % 1 == 0) | (part == "second"))
        values = pd.Series(numbers.where(fits).to_numpy()[codes], column.index)
        misfits = np.count_nonzero((numbers.notna() & ~fits).to_numpy()[codes])
        if misfits <= SUMMARY_ROWS and 2 * values.count() > len(values):
            return name, values
    return None


def _from_parts(columns: Columns, alone: bool = False) -> Time | None:
    """A year with a month and perhaps a day, or with a day of the year, a week or a quarter; or else `alone`."""
    if not (found := _part(columns, "year", ())):
        return None
    used, year = [found[0]], found[1]

    def take(part: str) -> pd.Series | None:
        if found := _part(columns, part, used):
            used.append(found[0])
        return found[1] if found else None

    def date(month: pd.Series | int, day: pd.Series | int) -> pd.Series:
        text = (year * 10_000 + month * 100 + day).astype("Int64").astype("str")
        return pd.to_datetime(text, format="ISO8601", errors="coerce")

    if (days := take("day_of_year")) is not None:
        dates = date(1, 1) + pd.to_timedelta(days - 1, "D")
    elif (week := None if _part(columns, "day", ()) else take("week")) is not None:
        fourth = date(1, 4)  # always in ISO week 1
        dates = fourth + pd.to_timedelta(7 * (week - 1) - fourth.dt.day_of_week, "D")
    elif (month := take("month")) is not None:
        dates = date(month, 1 if (day := take("day")) is None else day)
    elif (quarter := take("quarter")) is not None:
        dates = date(3 * quarter - 2, 1)
    elif alone and year.nunique() > 9:
        dates = date(1, 1)
    else:
        return None
    return Time(used, dates.rename("timestamp"))


def _with_time_of_day(time: Time, columns: Columns, clocks: list[str]) -> Time:
    """Add a clock column, or columns of hours, minutes and seconds, to dates that have no time of day."""
    dates, used = time.values, list(time.columns)
    if dates is None or dates.dtype.kind != "M":
        return time
    early = pd.DatetimeIndex(dates.iloc[:2000]).dropna()
    if not early.is_normalized:
        return time
    repeats = dates.dropna().duplicated().any()
    # Daily rows may have a column of durations, which look like clock times.
    clocks = [name for name in clocks if name not in used and (repeats or names.is_time(name))]
    clocks += [name for name in columns if columns[name].dtype.kind == "m" and names.plain(name) in names.CLOCKS]
    if clocks:
        clock = columns[clocks[0]]
        halves = [name for name in columns if mostly(columns[name], _HALF_OF_DAY) and mostly(clock, _BARE_CLOCK)][:1]
        if halves:
            clock = (clock.astype("str") + " " + columns[halves[0]].astype("str")).rename(clock.name)
        return Time([*used, clocks[0], *halves], at_clock(dates, clock).rename(dates.name))
    if not repeats:
        return time
    seconds = pd.Series(0.0, dates.index)
    for part, size in (("hour", 3600), ("minute", 60), ("second", 1)):
        if not (found := _part(columns, part, used)) or _is_minimum(found[0], columns):
            break
        used.append(found[0])
        seconds += found[1] * size
    for name in (name for name in columns if name not in used and used == time.columns):
        is_period = bool({"period", "interval", "slot"} & set(names.words(name)))
        convert = _period_numbers if is_period else _clock_numbers if names.plain(name) in names.CLOCKS else None
        if convert and (own := convert(columns[name].where(dates.notna()))) is not None:
            used, seconds = [*used, name], own
    return Time(used, (dates + pd.to_timedelta(seconds, "s")).rename(dates.name))


def _is_minimum(name: str, columns: Columns) -> bool:
    return names.plain(name) == "min" and "max" in map(names.plain, columns)


def _clock_numbers(column: pd.Series) -> pd.Series | None:
    """Seconds since midnight from hours, HHMM, HHMMSS, or a spreadsheet's fractions of a day."""
    numbers = pd.to_numeric(column.astype("str").str.replace(",", "."), errors="coerce").astype(float)
    known = numbers.dropna()
    if 2 * len(known) <= len(numbers) or not 0 <= known.min() < known.max() <= 240_000:
        return None
    if (known % 1).any():
        return (numbers * (DAY if known.max() <= 1 else 3600)).round() if known.max() <= 24 else None
    clock = numbers * (10_000 if known.max() <= 24 else 100 if known.max() <= 2400 else 1)
    hours, minutes, seconds = clock // 10_000, clock // 100 % 100, clock % 100
    return hours * 3600 + minutes * 60 + seconds if max(minutes.max(), seconds.max()) < 60 else None


def _period_numbers(column: pd.Series) -> pd.Series | None:
    """Seconds since midnight from periods numbered through the day, such as half hours from 1 to 48."""
    numbers = pd.to_numeric(column.astype("str"), errors="coerce").astype(float)
    count = numbers.max() - numbers.min() + 1
    # The day on which clocks go back has an hour more.
    usual = next((usual for usual in (24, 48, 96, 288) if count in (usual, usual * 25 / 24)), None)
    return (numbers - numbers.min()) * DAY / usual if usual and numbers.min() in (0, 1) else None

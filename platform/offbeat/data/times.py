"""Timestamps from one column of text or numbers."""

import re

import numpy as np
import pandas as pd

from offbeat.data.arrays import Floats
from offbeat.data.clocks import HALVES_BEFORE
from offbeat.data.dates import DATE, YEARLESS, parse_dates
from offbeat.data.text import as_text, fold_column, mostly
from offbeat.errors import InputError

EPOCH_UNITS = {"ns": 1e17, "us": 1e14, "ms": 1e11, "s": 1e8}
"""Each unit with the least value that it is taken for: 1973 onwards."""
EXCEL_DAYS = (32_874, 54_789)
"""1990 to 2050, as a spreadsheet's serial numbers."""
WINDOWS_EPOCHS = (621_355_968 * 10**9, 116_444_736 * 10**9)
"""1970 in .NET's ticks and as a Windows FILETIME, which both count tenths of a microsecond."""
COMPACT_DIGITS = (8, 10, 12, 14)
"""20260301, and the same with hours, minutes and seconds."""

_DATE = re.compile(DATE)
_YEARLESS = re.compile(YEARLESS)
_NO_DAY = r"^1899-12-3[01][ T]"  # Excel and Access put a bare time of day on this date
_HALF = r"\s?[AaPp]\.? ?[Mm]\.?"
_CLOCK = re.compile(
    rf"({_NO_DAY}|({'|'.join(HALVES_BEFORE)}) ?)?(\d\d?:\d\d(:\d\d([.,:]\d+)?)?({_HALF})?|\d\d?{_HALF})"
    rf"( ?[-+\u2013] ?\d\d?:?\d\d({_HALF})?| ?(Z|Uhr|[A-Z]{{3,4}}))?$"
)
_NUMBER = re.compile(r"-?\d+([.,]\d*)?([eE]\+?\d+)?$")


def looks_like_dates(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or mostly(column, _DATE)


def looks_like_clock(column: pd.Series) -> bool:
    return mostly(column.iloc[:200].astype("str") if column.dtype.kind == "M" else column, _CLOCK)


def lacks_year(column: pd.Series) -> bool:
    return mostly(column, _YEARLESS) and not looks_like_dates(column)


def parse_times(column: pd.Series, dates: str | None = None, utc_epochs: bool = False) -> pd.Series:
    """Timestamps, with NaT for what cannot be read. Numbers too small to be epochs come back as floats.

    `utc_epochs` marks epoch numbers as UTC, so that `zones.localize` does not take them for local times.
    """
    if column.dtype.kind == "M":
        return column
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    if column.dtype.kind in "iuf":
        return _from_numbers(column, dates, utc_epochs)
    text = _text(column)
    if mostly(text, _NUMBER):
        return _from_numbers(pd.to_numeric(text.str.replace(",", "."), errors="coerce"), dates, utc_epochs)
    if looks_like_clock(text) and not looks_like_dates(text):
        times = at_clock(pd.Series(pd.Timestamp(0), text.index), text)
        seconds = (times - pd.Timestamp(0, tz=times.dt.tz and "UTC")).dt.total_seconds()  # they go on past midnight
        return seconds - 86_400 * (seconds.diff() / 86_400).round().fillna(0).cumsum()
    if lacks_year(text):
        raise InputError(
            f"Times such as {text.dropna().iloc[0]!r} in column {column.name!r} have no year. "
            "Export them with a four-digit year, or remove the column to score the rows in their order."
        )
    return _from_text(text, dates)


def at_clock(dates: pd.Series, clock: pd.Series) -> pd.Series:
    """Each date at its time of day. A span such as `10:00-11:00` stands for its start, and a blank for midnight."""
    if clock.dtype.kind == "m":
        return dates + clock
    text = _text(clock).str.replace(_NO_DAY, "", regex=True).str.replace(r"^(\d\d?:\d\d) ?-.*", r"\1", regex=True)
    times = _from_text(("2000-01-01 " + text.fillna("")).rename(clock.name), None)
    if dates.dt.tz or not times.dt.tz:
        return dates + (times.dt.tz_localize(None) - pd.Timestamp("2000-01-01"))
    return (dates.dt.tz_localize("UTC") + (times - pd.Timestamp("2000-01-01", tz="UTC"))).dt.tz_convert(times.dt.tz)


def epoch_seconds(stamps: pd.DatetimeIndex) -> Floats:
    return stamps.asi8 / (pd.Timedelta(1, "s") / pd.Timedelta(1, stamps.unit))


def compact_dates(numbers: pd.Series) -> pd.Series | None:
    """Numbers such as 20260301 or 2026030114 as times, if every one is a valid date."""
    known = numbers.dropna()
    digits = str(int(min(known.iloc[0], 1e20))) if len(known) and known.iloc[0] > 0 else ""
    if len(digits) not in COMPACT_DIGITS or not digits.startswith(("19", "20")) or (known % 1).any():
        return None
    if not (19 <= known.min() / 10 ** (len(digits) - 2) <= known.max() / 10 ** (len(digits) - 2) < 21):
        return None
    codes, distinct = pd.factorize(known.astype(np.int64))
    # Whole days are read apart from the clock, since strptime lets a month have one digit and refuses hour 24.
    days, clock = np.divmod(distinct.to_numpy() * 10 ** (14 - len(digits)), 10**6)
    hours, minutes, seconds = clock // 10**4, clock // 100 % 100, clock % 100
    if (clock > 240_000).any() or (minutes > 59).any() or (seconds > 59).any():
        return None
    times = pd.to_datetime(days.astype(str), format="ISO8601", errors="coerce")
    times += pd.to_timedelta(hours * 3600 + minutes * 60 + seconds, "s")
    return None if times.hasnans else pd.Series(times.take(codes), known.index).reindex(numbers.index)


def _text(column: pd.Series) -> pd.Series:
    return pd.Series(fold_column(as_text(column)), column.index, "str", column.name)


def _from_text(text: pd.Series, dates: str | None) -> pd.Series:
    codes, distinct = pd.factorize(text, use_na_sentinel=False)  # long files repeat each time for every series
    try:
        times = parse_dates(pd.Series(distinct), dates, str(text.name))
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise InputError(f"The times in column {text.name!r} mix forms or offsets ({error}). Use one form.") from None
    return pd.Series(times.array.take(codes), text.index)


def _from_numbers(numbers: pd.Series, dates: str | None, utc: bool) -> pd.Series:
    typical = numbers.median()
    if pd.isna(typical):
        return numbers.astype(float)
    if (compact := compact_dates(numbers)) is not None:
        return compact
    # A column that is merely called `time` may as well hold elapsed seconds.
    name = str(numbers.name).lower()
    if re.search("dat|stamp", name) and EXCEL_DAYS[0] < numbers.min() <= numbers.max() < EXCEL_DAYS[1]:
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30").dt.round("s")
    if re.search("dat|month|period", name) and (short := _short_dates(numbers, dates)) is not None:
        return short
    if (centuryless := _without_century(numbers, typical)) is not None:
        return centuryless
    for epoch in WINDOWS_EPOCHS:  # 2001 to 2065. As nanoseconds, these would be a few months of 1990 or 1974.
        if epoch + 10**16 < numbers.min() <= numbers.max() < epoch + 3 * 10**16:
            return pd.to_datetime((numbers - epoch) // 10, unit="us", utc=utc)
    unit = next((unit for unit, least in EPOCH_UNITS.items() if typical >= least), None)
    if unit is None:
        return numbers.astype(float)
    times = pd.to_datetime(numbers.where(numbers.abs() < 90 * EPOCH_UNITS[unit]), unit=unit, errors="coerce", utc=utc)
    return times.dt.round("us") if numbers.dtype.kind == "f" else times


def _without_century(numbers: pd.Series, typical: float) -> pd.Series | None:
    """2603101430 or 260310143000. As epoch numbers they would lie decades away, and would not all be valid dates."""
    scale = next((10**digits for digits in (10, 12) if 0.2 <= typical / 10**digits < 0.5), None)
    return compact_dates(numbers.astype(float) + 20 * scale) if scale and numbers.iloc[:2000].nunique() >= 20 else None


def _short_dates(numbers: pd.Series, dates: str | None) -> pd.Series | None:
    """202603, 13032026 or 130326. Spreadsheets drop a leading zero."""
    known = numbers.dropna()
    if (known % 1).any() or not 10**4 < known.min() <= known.max() < 10**8:
        return None
    if (months := compact_dates(numbers * 100.0 + 1) if known.max() < 10**6 else None) is not None:
        return months
    text = numbers.astype("Int64").astype("str").str.zfill(6 if known.max() < 10**6 else 8)
    times = _from_text((text.str[:2] + "-" + text.str[2:4] + "-" + text.str[4:]).rename(numbers.name), dates)
    return times if times.count() == len(known) and times.dt.year.dropna().between(1900, 2100).all() else None

"""Timestamps from text. Arrow reads ISO 8601. Anything else is split into a date, which pandas reads, and a clock."""

import re
from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from offbeat.data.clocks import read_clocks
from offbeat.errors import InputError

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_GAP = r"[-/., ]*"
_IN_NUMBERS = (
    r"\d{1,4}(?:-\d\d?-|/\d\d?/|\.\d\d?\.|\. \d\d?\. |_\d\d?_)\d{1,4}|\d\d? \d\d? \d{4}"
    r"|\d{4}(?: \d\d? |:\d\d:| ?[年년] ?\d\d? ?[月월] ?)\d\d?"
)
_IN_WORDS = (
    rf"{_DAY}(?: of)?{_GAP}{_MONTH}{_GAP}(?:\d{{4}}|\d\d)|{_MONTH}{_GAP}{_DAY}[-/., ]+\d{{4}}"
    rf"|\d{{4}}{_GAP}{_MONTH}{_GAP}{_DAY}"
)
_PERIOD = r"(?:19|20)\d\d(?:[-/M]\d\d?|[- ]?[QW]\d\d?(?:-\d)?| ?[年년] ?\d\d? ?[月월])|(?:\d\d?/|Q\d[ /-])(?:19|20)\d\d"
_OPENING = r"[\['\x22=]*"
_LEADING_CLOCK = r"\d\d?:\d\d[\d:.]*(?: ?[AaPp][Mm])?(?: [A-Z]{3,4}\b)?"

DATE = (
    rf"{_OPENING}([A-Za-z]{{2,9}}[.,]* +|{_LEADING_CLOCK},? )?("
    rf"({_IN_NUMBERS})($|[^.\d]|\.( |$))|(19|20)\d{{6}}[T_ :-]\d|({_PERIOD})$|\d{{4}} ?[年년]"
    rf"|(.*[^A-Za-z])?{_MONTH}([^A-Za-z].*)?\d{{4}}|\d{{4}}[- /]{_MONTH}"
    r"|\d\d?\.?[-/ ]?[A-Za-z]{3}[-/ ]?\d\d($|[^:\d])|\d\d?[A-Za-z]{3}\d\d:|\d\d?\.? [^\d ]{3,10} \d{4})"
)
"""How a cell that holds a date with its year begins. Some cannot be read, and must be refused rather than ignored."""
YEARLESS = (
    rf"([A-Za-z]{{3}},? )?({_MONTH}[ -]+\d\d?|\d\d?[ .-]+{_MONTH})($|,? +\d\d?:)|\d\d?[-/.]\d\d?\.?,? +\d\d?:\d\d"
)

ORDERS = {"day-first": "%d %m %Y", "month-first": "%m %d %Y"}
FORMATS = (
    *("%Y %m %d", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y"),
    *("%Y %m", "%m %Y", "%b %Y", "%Y %b", "%G W %V %u"),
)
"""Of dates that have one reading, once single spaces part their numbers and words."""

_PARTS = (
    rf"^{_OPENING}(?P<weekday>[A-Za-z]{{2,9}}[.,]* +)??"
    rf"(?P<date>{_IN_NUMBERS}|(?:19|20)\d{{6}}|{_IN_WORDS}|(?:{_PERIOD}|{_MONTH}{_GAP}\d{{4}}|\d{{4}}{_GAP}{_MONTH})$)"
    r"(?P<clock>$|\D.*)"
)
_CLOCK_LAST = {
    r"^(\D+\d\d?\D*) (\d\d?:\d\d.*) (\d{4})$": r"\1 \3 \2",  # Tue Mar 10 15:00:00 2026
    rf"^({_LEADING_CLOCK}),? (.*\d)$": r"\2 \1",
}
_YEAR_LAST = r"\d\d? \d\d? (\d{4}|\d\d)"
_SPAN = r"[ T](\d\d?)(?::(\d\d))?-(\d\d?)(?::(\d\d))?$"
_QUARTERS = {"Q 1": "Jan", "Q 2": "Apr", "Q 3": "Jul", "Q 4": "Oct"}


def parse_dates(text: pd.Series, order: str | None, name: str) -> pd.Series:
    """NaT for what cannot be read. `order` is `day-first`, `month-first`, or None to let the dates show it."""
    if _are_spans(text):
        text = text.str.replace(r"-[\d:]+$", "", regex=True)
    if (times := _plain_iso(text)) is not None:
        return times
    parts = _split(pa.array(text, pa.large_string()))
    dates, clocks = (pc.dictionary_encode(pc.struct_field(parts, part).fill_null("")) for part in ("date", "clock"))
    midnights = _read_dates(dates.dictionary.to_pandas(), order, name).to_numpy()[dates.indices]
    nanoseconds, has_clock, offsets = (one[clocks.indices] for one in read_clocks(clocks.dictionary))
    unit, size = ("ns", 1) if (nanoseconds % 1000 > 0).any() else ("us", 1000)
    times = pd.Series(midnights, text.index) + (nanoseconds / size).astype(f"m8[{unit}]")
    if np.isnan(offsets).all():
        return times
    if (lacks_offset := has_clock & np.isnan(offsets)).any():
        example = text.iloc[lacks_offset.argmax()]
        raise InputError(f"The time {example!r} has no UTC offset, but others do. Give all or none one.")
    shared = np.nanmin(offsets) if np.nanmin(offsets) == np.nanmax(offsets) else 0.0
    instants = times - np.nan_to_num(offsets, nan=shared).astype("m8[m]")
    return instants.dt.tz_localize("UTC").dt.tz_convert(timezone(timedelta(minutes=shared)))


def _are_spans(text: pd.Series) -> bool:
    """`10:00-11:00` is also a time with an offset. The end of a span moves with its start, and an offset does not."""
    if len(text) < 3 or not re.search(_SPAN, str(text.iloc[0])[:80]):
        return False
    numbers = text.iloc[:2000].str.extract(_SPAN).astype(float).fillna(0).to_numpy()
    starts, ends = numbers[:, :2] @ [60, 1], numbers[:, 2:] @ [60, 1]
    lengths = (ends - starts) % (24 * 60)
    return len(np.unique(ends)) > 2 and bool(np.mean(lengths == np.median(lengths)) > 0.9)


def _plain_iso(text: pd.Series) -> pd.Series | None:
    """Arrow is many times quicker than the rest, but takes all cells or none."""
    cells = pa.array(text, pa.large_string())
    for zone in (None, "UTC"):
        try:
            pc.cast(cells[:20], pa.timestamp("us", zone))  # Arrow goes on past a failure, slowly
            times = pc.cast(cells, pa.timestamp("us", zone)).to_pandas().set_axis(text.index)
        except pa.ArrowInvalid:
            continue
        return _in_own_offset(times, text.dropna()) if zone else times
    return None


def _in_own_offset(times: pd.Series, text: pd.Series) -> pd.Series:
    """Times that share one offset keep it, and others are in UTC."""
    endings = text.str.slice(-len("+01:00")).unique()
    one_offset = len(endings) == 1 and re.fullmatch(r"[-+]\d\d:\d\d", endings[0])
    return times.dt.tz_convert(endings[0]) if one_offset else times


def _split(cells: pa.Array) -> pa.Array:
    """Each cell's date and clock; null if it has no date with a year."""
    for pattern, reordered in _CLOCK_LAST.items():
        cells = pc.replace_substring_regex(cells, pattern, reordered)
    parts = pc.extract_regex(pc.if_else(pc.match_substring_regex(cells, f"^({YEARLESS})"), None, cells), _PARTS)
    parts = parts.combine_chunks() if isinstance(parts, pa.ChunkedArray) else parts
    # A word before only a few dates is no weekday, but something like `Total`.
    has_word = pc.not_equal(pc.struct_field(parts, "weekday"), "")
    return parts if (pc.mean(has_word).as_py() or 0) > 0.5 else pc.if_else(has_word, None, parts)


def _read_dates(written: pd.Series, order: str | None, name: str) -> pd.Series:
    spaced = written.map(_spaced).astype("str")
    dates = pd.Series(pd.NaT, written.index, "datetime64[us]")
    if (is_year_last := spaced.str.fullmatch(_YEAR_LAST)).any():
        dates[is_year_last] = _in_one_order(spaced[is_year_last], order, written[is_year_last].iloc[0], name)
    left = spaced[~is_year_last & (spaced != "")]
    for form in dict.fromkeys([*FORMATS, *(form.replace("%b", "%B") for form in FORMATS)]):
        if len(left) and len(found := pd.to_datetime(left, format=form, errors="coerce").dropna()):
            dates[found.index], left = found, left.drop(found.index)
    return dates


def _spaced(date: str) -> str:
    """In one of `FORMATS`, if it is a date. A quarter or a week stands for its first day."""
    words = (word for word in re.findall(r"\d+|[A-Za-z]+", date) if word not in ("st", "nd", "rd", "th", "of", "M"))
    spaced = re.sub(r"Q \d+", lambda quarter: _QUARTERS.get(quarter[0], "?"), " ".join(words))
    return re.sub(r"(?i)\bsept\b", "Sep", re.sub(r"W \d+$", r"\g<0> 1", spaced))


def _in_one_order(spaced: pd.Series, order: str | None, example: str, name: str) -> pd.Series:
    """Dates such as `13 03 2026`. The whole column has one order, which no library ensures."""
    short = ~spaced.str.contains(r"\d{4}")

    def reading(pattern: str) -> pd.Series:
        full, brief = (
            pd.to_datetime(spaced.where(wanted), format=form, errors="coerce").dt.as_unit("us")
            for wanted, form in ((~short, pattern), (short, pattern.replace("Y", "y")))
        )
        return full.fillna(brief)

    if order:
        return reading(ORDERS[order])
    best, other = sorted(map(reading, ORDERS.values()), key=lambda dates: -dates.count())
    # Read day-first, 26-03-01, 26-03-02 and so on would lie a year apart.
    if short.all() and (dates := reading("%Y %m %d")).count() >= best.count():
        travels = [one.diff().abs().dt.days.sum() for one in (dates, best, other) if one.count() == dates.count()]
        if all(10 * travels[0] < travel for travel in travels[1:]):
            return dates
    # Dates with points are day-first in every locale that writes them.
    if best.count() == other.count() and not best.equals(other) and "." not in example:
        raise InputError(
            f"Dates such as {example!r} in column {name!r} could be day-first or month-first. "
            "Say which with --dates day-first or --dates month-first."
        )
    return best

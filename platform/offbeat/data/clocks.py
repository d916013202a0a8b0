"""What follows the date in a timestamp: a time of day, and perhaps a zone."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offbeat.data.arrays import Flags, Floats

UTC_NAMES = ("Z", "z", "UTC", "GMT")
HALVES_BEFORE = {"上午": "a", "午前": "a", "오전": "a", "下午": "p", "午後": "p", "오후": "p"}
"""Where AM and PM are written before the time."""

_MORNING, _AFTERNOON = (
    (half, half.upper(), *(word for word, own in HALVES_BEFORE.items() if own == half)) for half in "ap"
)
_SPACE = r"[ \t\x{a0}\x{202f}]*"
_CLOCK = _SPACE.join(
    [
        r"^[日일]?",
        r"(?:\([^)\d]*\)|,? ?(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*)?[-,_:./@]*",  # a weekday, and punctuation
        r"(?:[Tt@-]|at|um|à|kl\.)?",
        rf"(?P<half_before>{'|'.join(HALVES_BEFORE)})?",
        r"(?:(?P<hour>\d\d?)(?:(?P<minute>-\d\d-?|(?:[:.h_时時]|시 ?)?\d\d|:\d)"
        r"(?:(?P<second>(?:[:._m分]|분 ?)?\d\d|:\d)(?P<fraction>[.,:]\d+)?)?)?",
        r"(?:hr?s?|Uhr|[ms时時시分분秒초])?",
        r"(?:(?P<half>[AaPp])(?:\.? ?[Mm])?\b\.?)?",
        r"\(?(?P<zone>[Zz]|[A-Z]{3,5})?",
        r"(?:(?P<offset_hours>[-+]\d\d?)(?P<offset_minutes>:?\d\d)?)?\)?",
        r"(?:\(\D*\)|\[\D*\]|[A-Z]{3,5})?",  # the zone's name, after its offset
        r"(?:(?:- |to |[/~\x{2013}]).*\d.*)?)?[\]'\x22]?$",  # the end of a span
    ]
)


class Clocks(NamedTuple):
    nanoseconds: Floats
    """Since midnight. NaN for text that is no time of day, and 0 for none."""
    is_given: Flags
    offset_minutes: Floats
    """NaN without an offset. An abbreviation gives none: CST is in Chicago and in Shanghai."""


def read_clocks(text: pa.Array) -> Clocks:
    """Every character must be understood. Lenient parsers drop the `p` of `3:00p`, and read GMT+1 as GMT-1."""
    parts = pc.extract_regex(text, _CLOCK)

    def number(name: str, prefix: str = "0") -> Floats:
        digits = pc.replace_substring_regex(pc.struct_field(parts, name), r"\D", "")
        return pc.cast(pc.utf8_replace_slice(digits, 0, 0, prefix), pa.float64()).to_numpy(zero_copy_only=False)

    def is_among(words: tuple[str, ...], *names: str) -> Flags:
        found = (pc.is_in(pc.struct_field(parts, name), pa.array(words, text.type)) for name in names)
        return np.logical_or.reduce([one.to_numpy(zero_copy_only=False) for one in found])

    hour, minute, second = map(number, ("hour", "minute", "second"))
    is_morning, is_afternoon = (is_among(words, "half", "half_before") for words in (_MORNING, _AFTERNOON))
    is_valid = (minute < 60) & (second <= 60) & (hour + minute / 60 <= np.where(is_morning, 12.99, 24))
    hour = hour - 12 * (is_morning & (hour == 12)) + 12 * (is_afternoon & (hour < 12))
    nanoseconds = ((hour * 60 + minute) * 60 + second) * 1e9 + np.rint(number("fraction", "0.") * 1e9)

    offset = 60 * number("offset_hours") + number("offset_minutes")
    is_valid &= (offset <= 14 * 60) & (number("offset_minutes") < 60)
    is_behind = pc.starts_with(pc.struct_field(parts, "offset_hours"), "-").fill_null(False).to_numpy(False)
    # Beside BST, GMT is London's winter time.
    is_utc = is_among(UTC_NAMES[:-1] if is_among(("BST", "IST"), "zone").any() else UTC_NAMES, "zone")
    has_offset = is_valid & (is_utc | ~is_among(("",), "offset_hours"))
    return Clocks(
        np.where(is_valid, nanoseconds, np.nan),
        is_valid & ~is_among(("",), "hour"),
        np.where(has_offset, np.where(is_behind, -offset, offset), np.nan),
    )

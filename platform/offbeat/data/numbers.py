"""Numbers as people write them: decimal commas, thousands marks, units, and status words that mean missing."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from offbeat.data.arrays import Floats, without_infinities
from offbeat.data.series import name_some
from offbeat.data.text import as_text, fold_column
from offbeat.errors import InputError

SWITCHES = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0, "yes": 1.0, "no": 0.0}
BLANKS = ["", "nan", "na", "n/a", "null", "none", "-"]

_BARE = r"^-?\d+([.,]\d+)?$"
_DIGITS = r"[.,]?\d(?:[\d.,]|[ '’\x{a0}\x{202f}]\d{3})*(?:[eE][-+]?\d+)?"  # noqa: RUF001
_QUANTITY = rf"^'?(?P<sign>[-+−(]?)(?P<currency>[$€£]?) ?(?P<digits>-?{_DIGITS})(?P<minus>-?)[\s\x{{a0}}]?(?P<unit>[\pL%°$€£][\pL/²³]{{0,7}})?\)?$"  # noqa: E501, RUF001
_WITH_POINT = r"^-?(\d*|\d{1,3}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?$"
_WITH_COMMA = r"^-?(\d*|\d{1,3}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$"
_EITHER = r"^-?[1-9]\d{0,2}[.,]\d{3}$"
_EMPTY = pa.scalar("", pa.large_string())


@dataclass(frozen=True)
class Numbers:
    values: Floats
    """Float64, with NaN for whatever is not a finite number."""
    words: dict[str, int]
    """The status words that were taken as missing, with their counts."""


def parse_numbers(columns: Mapping[str, pd.Series], decimal: str | None) -> dict[str, Numbers]:
    """The columns that hold numbers. One whose decimal mark is unclear follows the others."""
    parsed: dict[str, Numbers] = {}
    marks: set[str] = set()
    unclear: dict[str, _Quantities] = {}
    for name, column in columns.items():
        if column.dtype.kind in "biuf":
            parsed[name] = _finite(column.to_numpy(np.float64, na_value=np.nan))
            continue
        if column.dtype.kind in "mMc":
            continue
        text = as_text(column)
        if decimal != "comma" and (plain := _cast(text)) is not None and not _all_could_be_thousands(text):
            parsed[name] = _finite(plain)
            if "point" not in marks and (parsed[name].values % 1 > 0).any():
                marks.add("point")
        elif (switches := _switches(text)) is not None:
            parsed[name] = switches
        elif (quantities := _Quantities(name, text)).numeric:
            if mark := decimal or quantities.mark():
                parsed[name] = quantities.read(mark)
                marks.add(mark)
            else:
                unclear[name] = quantities
    for name, quantities in unclear.items():
        parsed[name] = quantities.read(next(iter(marks)) if len(marks) == 1 else None)
    return {name: parsed[name] for name in columns if name in parsed}


class _Quantities:
    """A column of text, split into signs, digits and units."""

    def __init__(self, name: str, text: pa.Array) -> None:
        self.name, self.text = name, text
        # Capturing the parts is slow, and most cells are nothing but digits.
        bare = pc.match_substring_regex(text, _BARE)
        self.parts = pc.extract_regex(fold_column(pc.if_else(bare, None, text)), _QUANTITY)
        self.digits = pc.if_else(bare, text, pc.replace_substring_regex(self._part("digits"), r"[^-+\deE.,]", ""))
        self.fits = {
            mark: pc.fill_null(pc.match_substring_regex(self.digits, pattern), False)
            for mark, pattern in (("point", _WITH_POINT), ("comma", _WITH_COMMA))
        }
        self.found = pc.or_(*self.fits.values())
        self.words = text.filter(pc.and_(pc.invert(self.found), pc.invert(_is_blank(text))))
        distinct = len(pc.unique(self.digits.filter(self.found)))
        # Status words may fill most of a column, but they repeat. Names and remarks vary more than their numbers.
        self.numeric = distinct >= len(pc.unique(self.words)) or _count(self.found) > len(self.words)

    def mark(self) -> str | None:
        """The decimal mark, if some cell can be read one way only."""
        clear = pc.invert(pc.match_substring_regex(self.digits, _EITHER))
        marked = pc.and_(clear, pc.match_substring_regex(self.digits, "[.,]"))
        votes = {mark: _count(pc.and_(marked, fits)) for mark, fits in self.fits.items()}
        return None if votes["point"] == votes["comma"] else max(votes, key=votes.__getitem__)

    def read(self, mark: str | None) -> Numbers:
        if mark is None and _count(commas := pc.match_substring(self.digits, ",")):
            self._refuse(commas, "could have a decimal comma or a thousands comma. Say which with --decimal")
        mark = mark or "point"
        if _count(misfits := pc.and_not(self.found, self.fits[mark])):
            self._refuse(misfits, f"does not have a decimal {mark} like the rest. Mend it, or set --decimal")
        units = pc.unique(
            pc.binary_join_element_wise(*map(self._part, ("currency", "unit")), _EMPTY).filter(self.found)
        )
        if len(named := [unit for unit in units.to_pylist() if unit]) > 1:
            raise InputError(
                f"Column {self.name!r} is formatted with varying units ({name_some(named)}). "
                "Export raw data instead: in Grafana, turn off 'Formatted data'."
            )
        digits = pc.replace_substring(pc.if_else(self.found, self.digits, None), "," if mark == "point" else ".", "")
        values = _cast(pc.replace_substring(digits, ",", "."))
        assert values is not None
        signs = pc.binary_join_element_wise(self._part("sign"), self._part("minus"), _EMPTY)
        negative = pc.fill_null(pc.match_substring_regex(signs, "[^+]"), False).to_numpy(zero_copy_only=False)
        words = {entry["values"]: entry["counts"] for entry in pc.value_counts(self.words)[:100].to_pylist()}
        return Numbers(_finite(np.where(negative, -values, values)).values, words)

    def _part(self, name: str) -> pa.Array:
        return pc.struct_field(self.parts, name)

    def _refuse(self, cells: pa.Array, problem: str) -> None:
        row = pc.index(cells, True).as_py()
        raise InputError(f"{self.text[row].as_py()!r} in row {row + 1} of column {self.name!r} {problem}.")


def _cast(text: pa.Array) -> Floats | None:
    try:
        pc.cast(text[:100], pa.float64())  # Arrow goes on past a failure, slowly
        return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _all_could_be_thousands(text: pa.Array) -> bool:
    """Whether `1.234` may mean 1234 here: no early cell has its point anywhere else."""
    pointed = (early := text[:1000]).filter(pc.match_substring(early, "."))
    return 0 < len(pointed) == _count(pc.match_substring_regex(pointed, _EITHER))


def _switches(text: pa.Array) -> Numbers | None:
    position = pc.index_in(pc.utf8_lower(text), pa.array(SWITCHES, pa.large_string()))
    if not len(text) - position.null_count or position.null_count > _count(_is_blank(text)):
        return None
    return _finite(pc.take(pa.array(SWITCHES.values()), position).to_numpy(zero_copy_only=False))


def _is_blank(text: pa.Array) -> pa.Array:
    return pc.is_in(pc.utf8_lower(pc.fill_null(text, "")), pa.array(BLANKS, pa.large_string()))


def _count(flags: pa.Array) -> int:
    return pc.sum(flags).as_py() or 0


def _finite(values: Floats) -> Numbers:
    return Numbers(without_infinities(values), {})

"""A column's cells as text."""

import re
from collections.abc import Mapping
from itertools import islice
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from offbeat.data.arrays import Floats

Columns: TypeAlias = Mapping[str, pd.Series]
"""Not a DataFrame, from which selecting costs more than a short file takes to score."""

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_EMPTY, _NULL = pa.scalar("", pa.large_string()), pa.scalar(None, pa.large_string())  # slow to make for each column
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_NEEDS_FOLDING = r"[^\P{Nd}0-9]|[\x{ff01}-\x{ff5e}]"


def as_text(column: pd.Series) -> pa.Array:
    """Trimmed text, with null for empty cells."""
    text = pc.utf8_trim_whitespace(pa.array(column.astype("str"), pa.large_string(), from_pandas=True))
    return pc.if_else(pc.equal(text, _EMPTY), _NULL, text)


def as_names(column: pd.Series) -> pd.Categorical:
    """Trimmed text, with "" for empty cells, in order of appearance. Each distinct cell is converted once.

    An accented letter may be saved as one character or two, so names are put in Unicode's composed form.
    """
    # Objects may be unhashable, or equal though spelled differently.
    codes, cells = pd.factorize(column.astype("str") if column.dtype == object else column, use_na_sentinel=False)
    cells = cells.astype("str").fillna("").str.strip()
    merged, names = pd.factorize(cells if cells.str.isascii().all() else cells.str.normalize("NFC"))
    return pd.Categorical.from_codes(merged[codes], names)


def mostly(column: pd.Series, pattern: re.Pattern[str]) -> bool:
    """Whether most of the first cells that hold anything start with the pattern."""
    if column.dtype.kind in "biufcmM":
        return False
    cells = _early_cells(column)
    return 2 * sum(bool(pattern.match(cell)) for cell in cells) > len(cells)


def early_numbers(column: pd.Series) -> Floats:
    """The plain numbers among the first cells, if most are; else none. Cheap enough to ask of every column."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        numbers = column.to_numpy()[:200].astype(np.float64)
    elif column.dtype.kind in "iuf":
        numbers = column.array[:200].to_numpy(np.float64, na_value=np.nan)
    elif column.dtype.kind in "bcmM":
        return np.empty(0)
    else:
        cells = _early_cells(column)
        found = [float(cell.replace(",", ".")) for cell in cells if _NUMBER.fullmatch(cell)]
        numbers = np.array(found if 2 * len(found) > len(cells) else [])
    return numbers[np.isfinite(numbers)]


def _early_cells(column: pd.Series) -> list[str]:
    head = column.array[:200]
    early = (str(cell).strip() for cell in head.to_numpy()[~head.isna()])
    return [fold_digits(cell[:80]) for cell in islice(filter(None, early), 50)]


def fold_digits(cell: str) -> str:
    """Full-width characters, and the digits of every script, as ASCII. Unicode's NFKC would turn 10² into 102."""
    return cell if cell.isascii() else re.sub(r"\d", lambda digit: str(int(digit[0])), cell.translate(_FULL_WIDTH))


def fold_column(text: pa.Array) -> pa.Array:
    """`fold_digits` for each cell."""
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    foreign = pc.unique(text.filter(pc.match_substring_regex(text, _NEEDS_FOLDING)))
    folded = pa.array(map(fold_digits, foreign.to_pylist()), text.type)
    return pc.coalesce(pc.take(folded, pc.index_in(text, foreign)), text)

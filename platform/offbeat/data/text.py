"""A column's cells as text."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_NEEDS_FOLDING = r"[^\P{Nd}0-9]|[\x{ff01}-\x{ff5e}]"


def as_text(column: pd.Series) -> pa.Array:
    """Trimmed text, with null for empty cells."""
    text = pc.utf8_trim_whitespace(pa.array(column.astype("str"), pa.large_string(), from_pandas=True))
    return pc.if_else(pc.equal(text, ""), None, text)


def as_names(column: pd.Series) -> pd.Categorical:
    """Trimmed text, with "" for empty cells, in order of appearance. Each distinct cell is converted once."""
    # Objects may be unhashable, or equal though spelled differently.
    codes, cells = pd.factorize(column.astype("str") if column.dtype == object else column, use_na_sentinel=False)
    merged, names = pd.factorize(cells.astype("str").fillna("").str.strip())
    return pd.Categorical.from_codes(merged[codes], names)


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

"""Tables out, as CSV or Parquet."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from offbeat.data import storage
from offbeat.data.storage import Location
from offbeat.errors import InputError

TABLE_SUFFIXES = (".csv", ".parquet")


def check_destination(out: Location, others: Iterable[Location | None], suffixes: tuple[str, ...]) -> None:
    """Refuse, before any work is done, to write over one of `others` or in an unknown format."""
    for other in filter(None, others):
        both_exist = Path(out).exists() and Path(other).exists()
        if storage.absolute(out) == storage.absolute(other) or (both_exist and Path(out).samefile(other)):
            raise InputError(
                f"Writing {storage.shown(out)} would overwrite {storage.shown(other)}. Choose another name."
            )
    if not storage.has_suffix(out, suffixes) or storage.is_folder(out):
        raise InputError(f"Cannot write {storage.shown(out)}. Name a file that ends in {' or '.join(suffixes)}.")


def write_table(frame: pd.DataFrame, out: Location) -> None:
    """The format follows the suffix. The file appears whole or not at all."""
    with storage.writing(out) as file:
        if storage.has_suffix(out, ".parquet"):
            pq.write_table(pa.Table.from_pandas(frame, preserve_index=False), file)
        else:
            columns = [pa.array(_escape_formulas(column), from_pandas=True) for _, column in frame.items()]
            pyarrow.csv.write_csv(pa.table(columns, list(_escape_formulas(frame.columns.to_series()))), file)


def _escape_formulas(column: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if column.dtype.kind in "biuf":
        return column
    if column.dtype.kind == "M":  # formatting is slow, and a long table repeats each time
        codes, times = pd.factorize(column, use_na_sentinel=False)
        return pd.Series(times.astype("str").take(codes))
    text = column.astype("str")
    risky = text.str.match(r"\s*[=+\-@]|[\t\r]", na=False)
    return text.mask(risky & ~text.str.fullmatch(r"[-+]?[\d.]+", na=False), "'" + text) if risky.any() else text

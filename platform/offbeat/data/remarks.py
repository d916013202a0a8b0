"""Lines of a file that are not rows of data: units, totals, remarks, and the headers of further tables."""

import re

import numpy as np
import pandas as pd

from offbeat.data import names
from offbeat.data.arrays import Flags
from offbeat.data.numbers import BLANKS
from offbeat.data.roles import Roles
from offbeat.data.series import Note, name_some
from offbeat.data.text import Columns, as_text, early_numbers, fold_column
from offbeat.data.time_columns import Time
from offbeat.data.times import looks_like_dates, parse_times
from offbeat.errors import InputError

EDGE_ROWS = 8
"""Units and totals stand this near the top or the bottom."""
SEVERAL_TABLES = "The input holds several tables: another starts at row {row} ({cells}). Keep one table to a file."

_SUMMARY = (
    r"(?i)\W*((grand|sub|overall)[ -]?)?(totals?|totale|totaal|sum|summe|summary|gesamt\w*|insgesamt|somme|suma|average"
    r"|avg|mean|median|mittelwert|moyenne|min|minimum|max|maximum|all|count|std ?dev)(\W.*)?$"
    r"|.* (total|ergebnis)$|[合总総][計计]"
)
_NUMBER = r"[-+−($€£ ]*[.,]?\d[\d.,' ]*([eE][-+]?\d+)?($|[^/\d:.,-])"  # noqa: RUF001


def find_remarks(columns: Columns, time: Time) -> tuple[Flags, list[Note]]:
    """Which rows to leave out. An unreadable time beside numbers is left in, for the reader to refuse."""
    first = next(iter(columns.values()))
    remarks = np.zeros(len(first), bool)
    if time.values is not None:
        (rows,) = time.values.isna().to_numpy().nonzero()
    elif all(column.dtype.kind in "biuf" for column in columns.values()):
        return remarks, []
    else:
        titles = first.astype("str").str.strip().str.lower().isin([*names.TIMES, str(first.name).lower() or "#"])
        rows = np.unique([0, len(first) - 1, *np.flatnonzero(titles)])
    if not len(rows) or len(rows) == len(first):
        return remarks, []

    grid = np.column_stack([column.array[rows].astype(object) for column in columns.values()])
    flat = pd.Series(fold_column(as_text(pd.Series(grid.ravel()))), dtype="str")
    summary, number = (flat.str.match(one, na=False).to_numpy().reshape(grid.shape) for one in (_SUMMARY, _NUMBER))
    if time.values is None and number.all():
        return remarks, []
    cells = pd.DataFrame(flat.to_numpy().reshape(grid.shape), rows, list(columns), dtype=object)
    numeric = np.array([name not in time.columns and len(early_numbers(columns[name])) > 0 for name in columns])
    numbered = number[:, numeric].any(1)
    _refuse_further_tables(cells[~numbered], len(first))

    totals = summary.any(1) & numbered
    units = ~numbered & (rows < EDGE_ROWS) & (rows == np.arange(len(rows)))
    if time.values is None:
        totals &= (rows > 0) & _stands_out(columns, cells, summary)
        units &= units.any() and _could_be_units(columns, cells.iloc[0], numeric)
        remarks[rows] = totals | units | (~numbered & (rows > 0) & titles.to_numpy()[rows])
    else:
        # A mistyped time in a series named `max` is no total.
        times = cells[time.columns[0]].fillna("").str.contains(r"\d").to_numpy(bool)
        totals &= ~times | summary[:, list(columns).index(time.columns[0])]
        edge = (rows < EDGE_ROWS) | (rows >= len(first) - EDGE_ROWS)
        for at in np.flatnonzero(edge & numbered & ~totals):
            totals[at] = _adds_up(columns, cells.iloc[at][numeric], rows)
            units[at] = rows[at] == 0 and 2 * number[at, numeric].sum() < cells.iloc[at][numeric].count()
        remarks[rows] = totals | units | ~numbered
    return remarks, _notes(cells, totals, units & ~totals, numeric)


def refuse_stacked_tables(columns: Columns, remarks: Flags, roles: Roles) -> None:
    """Tables under one header are pages, unless they give other values for the same times and nothing names them."""
    if roles.time is None or roles.series:
        return
    name = roles.time_columns[0]
    headers = np.flatnonzero(remarks)[(columns[name][remarks].astype("str").str.strip() == name).to_numpy()]
    if not len(headers):
        return
    rows = pd.DataFrame({"time": roles.time.array, "value": next(iter(roles.channels.values())).values})
    if rows.time.duplicated().sum() - rows.duplicated().sum() > len(rows) / 4:
        raise InputError(SEVERAL_TABLES.format(row=headers[0] + 1, cells=name_some(columns)))


def refuse_tables_side_by_side(columns: Columns, name: str) -> None:
    """Historians repeat the time column for each tag. That is one table only while the times agree."""
    if f"{name}.1" not in columns:
        return
    try:
        first, second = (parse_times(columns[one]) for one in (name, f"{name}.1"))
    except InputError:
        return
    if (
        first.dtype.kind == "M"
        and first.dtype == second.dtype
        and (first - second).abs().median() > first.drop_duplicates().diff().abs().median()
    ):
        raise InputError(
            f"The input holds several tables side by side: the columns named {name!r} give different times. "
            "Keep one table to a file, or choose with --time and --channel."
        )


def refuse_times_across(columns: Columns) -> None:
    """For a table without a time column. A header of dates may have been taken for a row."""
    last = list(columns)[-20:]
    rows = (pd.Series(last), pd.Series([str(columns[name].iloc[0]) for name in last]))
    if len(last) > 3 and any(map(looks_like_dates, rows)):
        raise InputError("The input has a column for each date. Transpose it, so that each row is one moment in time.")


def _refuse_further_tables(wordy: pd.DataFrame, count: int) -> None:
    """A header that is repeated exactly is a page break. One with other names starts another table."""
    header = list(map(names.plain, wordy.columns))
    rows = wordy.index.to_numpy()
    wordy = wordy[(rows != np.arange(len(rows))) & (rows < count - 1)].dropna(thresh=2).drop_duplicates()
    for row, cells in wordy.head(1000).iterrows():
        plain = [names.plain(cell) for cell in cells.fillna("")]
        repeated = all(own.startswith(one) for one, own in zip(plain, header, strict=True) if one)
        if not repeated and any(map(names.is_time, plain)):
            raise InputError(SEVERAL_TABLES.format(row=row + 1, cells=name_some(cells.dropna())))


def _stands_out(columns: Columns, cells: pd.DataFrame, summary: Flags) -> Flags:
    """Whether a word such as `Total` is in no other row of its column."""
    alone = np.zeros(len(cells), bool)
    for at, place in zip(*summary.nonzero(), strict=True):
        column = columns[cells.columns[place]]
        alone[at] |= np.count_nonzero(column.astype("str").str.strip() == cells.iat[at, place]) == 1
    return alone


def _could_be_units(columns: Columns, row: pd.Series, numeric: Flags) -> bool:
    """Status words are longer, or come again."""
    words = row[numeric].dropna()
    return len(words) > 0 and all(
        word.lower() not in BLANKS
        and not re.search(r"[A-Za-z]{3} [A-Za-z]{3}|^#|(?i:bad|err|fail|inf)", word)
        and np.count_nonzero(columns[name].astype("str").str.strip() == word) == 1
        for name, word in words.items()
    )


def _adds_up(columns: Columns, row: pd.Series, untimed: np.ndarray) -> bool:
    """Whether a row without a label holds the sum of some column."""
    for name, total in pd.to_numeric(row, errors="coerce").dropna().items():
        others = pd.to_numeric(columns[name].astype("str"), errors="coerce").drop(untimed).sum()
        if total and np.isclose(total, others, rtol=1e-5):
            return True
    return False


def _notes(cells: pd.DataFrame, totals: Flags, units: Flags, numeric: Flags) -> list[Note]:
    notes = []
    if units.any() and len(named := cells[units].iloc[0][numeric].dropna()):
        listed = name_some(f"{name} in {unit}" for name, unit in named.items())
        notes.append(Note("units", f"Units: {listed}.", {"units": named.to_dict()}))
    if totals.any():
        rows = {int(row) + 1: name_some(line.dropna(), 3) for row, line in cells[totals].head(20).iterrows()}
        listed = name_some((f"row {row} ({text})" for row, text in rows.items()), 3)
        details = {"count": int(totals.sum()), "rows": list(rows)}
        notes.append(Note("totals", f"Totals and other summaries, left out: {listed}.", details))
    return notes

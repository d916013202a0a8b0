"""Excel workbooks."""

import io
import re
import zipfile
from datetime import datetime, timedelta
from functools import reduce

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from offbeat.data.formats.header import SAMPLE_ROWS, find_header
from offbeat.data.options import ReadOptions
from offbeat.data.series import name_some
from offbeat.errors import InputError


def read_workbook(data: bytes, options: ReadOptions) -> pd.DataFrame:
    """The named sheet, or the only one that holds more than a few notes."""
    if data.startswith(b"PK"):
        _check_size(zipfile.ZipFile(io.BytesIO(data)), options)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise InputError(f"There is no sheet {options.sheet!r}. Choose from {name_some(book.sheet_names)}.")
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([options.sheet] if options.sheet else book.sheet_names)
        ]
    except CalamineError as error:
        raise InputError(f"The file is not a workbook that can be read ({error}). Save it as xlsx or CSV.") from None
    if len(tables := [sheet for sheet in sheets if sheet.height > 30]) > 1:
        raise InputError(
            f"Several sheets hold data: {name_some(sheet.name for sheet in tables)}. Name one with --sheet."
        )
    sheet = max(sheets, key=lambda sheet: sheet.height)
    options.check_shape(sheet.height, sheet.width)
    rows = [[_text(cell) for cell in row] for row in sheet.to_python()]
    names, first = find_header(rows[:SAMPLE_ROWS])
    return pd.DataFrame(rows[first:], columns=names, dtype="str")


def _check_size(archive: zipfile.ZipFile, options: ReadOptions) -> None:
    """Before parsing, which allocates the whole rectangle around a sheet's cells, however few they are."""
    options.check_bytes(sum(member.file_size for member in archive.infolist()))
    for sheet in (archive.read(name) for name in archive.namelist() if "worksheets/" in name):
        columns = set(re.findall(rb'<c r="([A-Z]{1,3})\d+"[^>]*(?<!/)>', sheet)) or {b"A"}
        width = max(reduce(lambda number, letter: 26 * number + letter - 64, column, 0) for column in columns)
        options.check_shape(max(map(int, re.findall(rb'<c r="[A-Z]+(\d{1,9})"[^>]*(?<!/)>', sheet)), default=0), width)


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime):  # Excel keeps times as fractions of a day, so they come back slightly off
        return (cell + timedelta(microseconds=500)).isoformat(" ", "milliseconds").removesuffix(".000")
    return str(cell)

"""Excel workbooks."""

import io
import zipfile
from datetime import datetime, timedelta

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from offbeat.data.formats.header import SAMPLE_ROWS, find_header
from offbeat.data.options import ReadOptions
from offbeat.data.series import name_some
from offbeat.errors import InputError


def read_workbook(data: bytes, options: ReadOptions) -> pd.DataFrame:
    """The named sheet, or the only one that holds more than a few notes."""
    if data.startswith(b"PK"):
        options.check_bytes(sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise InputError(f"There is no sheet {options.sheet!r}. Choose from {name_some(book.sheet_names)}.")
        sheets = [book.get_sheet_by_name(name) for name in ([options.sheet] if options.sheet else book.sheet_names)]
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


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime):  # Excel keeps times as fractions of a day, so they come back slightly off
        return (cell + timedelta(microseconds=500)).isoformat(" ", "milliseconds").removesuffix(".000")
    return str(cell)

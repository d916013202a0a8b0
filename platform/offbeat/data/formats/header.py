"""Where the table starts in a grid of text that may open with titles and notes."""

import re
from collections.abc import Sequence
from statistics import mode

from offbeat.data.names import has_role
from offbeat.data.text import fold_digits
from offbeat.errors import InputError

SAMPLE_ROWS = 200

_NUMBER_OR_TIME = re.compile(r"[-+−(]?[$€£]?[.,]?\d[\d\s.,:/'’TZ+-]*([eE][-+]?\d+)?\)?(\s?%|\s\S{1,8})?")  # noqa: RUF001
_INSIDE_NUMBER_OR_TIME = re.compile(r"\d[-/.:]\d")


def find_header(rows: Sequence[Sequence[str]]) -> tuple[list[str] | None, int]:
    """The column names, if there are any, and the index of the first row after them."""
    filled = {index: count for index, row in enumerate(rows) if (count := sum(bool(cell.strip()) for cell in row))}
    if not filled:
        raise InputError("The input is empty. Give a table with a row for each moment in time.")
    lines = list(filled)
    is_data = [_is_data(rows[index]) for index in lines]
    if not any(is_data):
        return list(rows[lines[0]]), lines[0] + 1
    usual = mode(filled[index] for index, data in zip(lines, is_data, strict=True) if data)
    # A line or two of metadata may hold numbers, but not as many as the table's rows, nor three in a row.
    solid = (at for at, index in enumerate(lines) if all(is_data[at : at + 3]) and filled[index] >= usual)
    body = next(solid, is_data.index(True))
    titles = [index for index, data in zip(lines[:body], is_data, strict=False) if not data]
    if wide := [index for index in titles if 2 * filled[index] >= usual and (filled[index] > 1 or usual <= 2)]:

        def likeness(index: int) -> tuple[bool, int, bool, int]:
            opens_block = index - 1 not in wide  # a row of units is as full as the names, but stands below them
            return any(map(has_role, rows[index])), filled[index], opens_block, index

        header = max(wide, key=likeness)
        after_blank_corner = len(rows[header]) > 1 and not rows[header][0].strip()
        if filled[header] > 1 or usual == 1 or after_blank_corner:
            return list(rows[header]), header + 1
    return None, lines[is_data.index(True)]


def _is_data(row: Sequence[str]) -> bool:
    cells = [fold_digits(cell.strip()) for cell in row if cell.strip()]
    numbered_columns = len(cells) > 1 and cells == [str(number) for number in range(len(cells))]
    named = not any(map(_INSIDE_NUMBER_OR_TIME.search, cells)) and any(map(has_role, cells))
    return not numbered_columns and not named and any(map(_NUMBER_OR_TIME.fullmatch, cells))

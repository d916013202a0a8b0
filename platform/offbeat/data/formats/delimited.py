"""CSV and its relatives."""

import csv
import io
import re
from itertools import islice

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from offbeat.data.formats.header import SAMPLE_ROWS, find_header
from offbeat.data.options import ReadOptions
from offbeat.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
"""In order of preference. Ranking by how much the text looks like a language goes wrong on tables of numbers."""
DELIMITERS = "\t;|,"
"""In order of preference: where semicolons and commas both fit, the commas are decimal."""
SAMPLE_BYTES = 2**22

_REMARK = re.compile(r"sep=|#(?!N/A|[A-Z/0]+[!?])")


def decode(data: bytes) -> bytes:
    """Text in any common encoding as UTF-8."""
    fitting = charset_normalizer.from_bytes(data, threshold=100, cp_isolation=ENCODINGS, preemptive_behaviour=False)
    return str(min(fitting, key=lambda match: ENCODINGS.index(match.encoding))).encode()


def read_delimited(text: bytes, options: ReadOptions) -> pd.DataFrame:
    sample = text[:SAMPLE_BYTES].decode(errors="ignore")
    if "\0" in sample:
        raise InputError("The input is not text, Parquet, xlsx or npy. Export it as one of those, such as UTF-8 CSV.")
    lines = list(islice(io.StringIO(sample, newline=""), SAMPLE_ROWS))
    delimiter = _delimiter(lines)
    try:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows, ends = [], [0]
        for row in reader:
            rows.append([] if _is_remark(delimiter.join(row), delimiter) else row)
            ends.append(reader.line_num)
        names, first = find_header(rows)
        width = len(names or rows[first])
        options.check_shape(text.count(b"\n"), width)
        body = pa.py_buffer(text)[len("".join(lines[: ends[first]]).encode()) :]
        frame = _parse(body, delimiter, width, ends[first])
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"The text is not a table ({str(error)[:200]}). Check its quotes and delimiters.") from None
    return frame.set_axis(names or pd.RangeIndex(width), axis=1)


def _delimiter(lines: list[str]) -> str:
    body = [line.strip("\r\n") for line in lines if line.strip() and not line.startswith("#")]
    if body and (declared := re.match(r'"?sep=(.)', body[0])):
        return declared[1]
    middle = body[len(body) // 2 :][:20]
    if len(body) > 1 and "," not in body[0] and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in body[1:]):
        return ";"  # one named column, with decimal commas
    if middle and all(re.fullmatch(r"[-+.\deE]+( [-+.\deE]+)+", line) for line in middle):
        return " "
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    try:
        # Quoted text is blanked, since the sniffer would count the delimiters inside it.
        return sniffer.sniff(re.sub(r"\"[^\"]*\"|'", "x", "\n".join(middle)), DELIMITERS).delimiter
    except csv.Error:  # rows of differing lengths, or one column
        return next((mark for mark in DELIMITERS if any(mark in line for line in middle)), ",")


def _is_remark(line: str, delimiter: str) -> bool:
    """A comment or an InfluxDB annotation; not a header whose first column is `#`, nor a row that opens with `#N/A`."""
    return bool(_REMARK.match(line)) and not line.startswith(f"#{delimiter}")


def _parse(body: pa.Buffer, delimiter: str, width: int, lines_before: int) -> pd.DataFrame:
    names = [str(number) for number in range(width)]
    if not body.size:
        return pd.DataFrame(columns=names, dtype="str")
    ragged = False

    def note_ragged(row: pyarrow.csv.InvalidRow) -> str:
        nonlocal ragged
        ragged = bool(row.text.strip()) and not _is_remark(row.text, delimiter)
        return "error" if ragged else "skip"

    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, block_size=SAMPLE_BYTES, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=note_ragged),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        return _parse(_square(body, delimiter, width, lines_before), delimiter, width, lines_before)
    return table.to_pandas()


def _square(body: pa.Buffer, delimiter: str, width: int, lines_before: int) -> pa.Buffer:
    """Give every row `width` cells. Spreadsheets leave out empty cells at the end of a row, or add some."""
    reader = csv.reader(io.StringIO(body.to_pybytes().decode(), newline=""), delimiter=delimiter, strict=True)
    squared = io.StringIO()
    writer = csv.writer(squared, delimiter=delimiter)
    for row in reader:
        if not row or _is_remark(delimiter.join(row), delimiter):
            continue
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"Line {lines_before + reader.line_num} has {len(row)} cells, but the table has {width} columns. "
                f"Quote cells that hold {delimiter!r}, and keep one table to a file."
            )
        writer.writerow((row + [""] * width)[:width])
    return pa.py_buffer(squared.getvalue().encode())

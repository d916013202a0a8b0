"""Check a body for `/v1/detect` before the reader, which is made for trusted files, spends memory on it."""

import io
import json
import re
import zipfile
import zlib
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from offbeat.data.formats import GZIP, gunzip
from offbeat.data.options import MAX_CHANNELS, ReadOptions, TooLargeError
from offbeat.errors import InputError
from offbeat.serving.json_uploads import admit_json
from offbeat.serving.settings import MAX_DETECT_CELLS, MAX_UNPACKED_BYTES

FREE_CELLS = 100_000
LONGEST_LINE = 256 * MAX_CHANNELS
SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]")
SHARED_USE = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")
LIMITS = ReadOptions(max_bytes=MAX_UNPACKED_BYTES, max_values=MAX_DETECT_CELLS)


def admit(body: bytes) -> tuple[bytes | pd.DataFrame, int]:
    """What the reader is to read, and the most cells that it may hold."""
    if (body := gunzip(body, LIMITS)).startswith(GZIP):
        raise InputError("The file is compressed twice. Compress it once.")
    if body.startswith(b"PAR1"):
        _check_parquet(body)
        return body, MAX_DETECT_CELLS
    if body.startswith(b"PK\x03\x04"):
        _check_workbook(body)
        return body, MAX_DETECT_CELLS
    if (opening := _opening(body)) is None:
        return body, MAX_DETECT_CELLS
    # In text, a cell takes at least a byte. More can only come from padding short rows.
    most_cells = min(len(body) + FREE_CELLS, MAX_DETECT_CELLS)
    if opening in ("{", "["):
        return admit_json(body), most_cells
    _check_lines(body)
    return body, most_cells


def _opening(body: bytes) -> str | None:
    """The first character that is not white space, or None for a binary format."""
    encoding = json.detect_encoding(body)
    if "\0" in body[:4096].decode(encoding, "replace"):
        return None
    first = re.search(rb"[^\s\0\xef\xbb\xbf\xfe\xff]", body)
    return first[0].decode("latin-1") if first else ""


def _check_lines(body: bytes) -> None:
    """The reader splits the first lines into cells before it counts them."""
    for start in range(0, len(body) - LONGEST_LINE, LONGEST_LINE):
        if all(body.find(end, start, start + LONGEST_LINE) < 0 for end in (b"\n", b"\r")):
            raise TooLargeError(f"A line is over the limit of {LONGEST_LINE:,} bytes. Give each row its own line.")


def _check_workbook(body: bytes) -> None:
    """A workbook stores a repeated text once, and the reader copies it to each cell."""
    with suppress(zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError):  # the reader explains damage
        archive = zipfile.ZipFile(io.BytesIO(body))
        LIMITS.check_bytes(sum(member.file_size for member in archive.infolist()))
        shared = b"".join(archive.read(name) for name in archive.namelist() if "sharedstrings" in name.lower())
        sizes = np.diff([*(text.start() for text in SHARED_TEXT.finditer(shared)), len(shared)]).tolist()
        sheets = (archive.read(name) for name in archive.namelist() if sizes and "worksheets/" in name)
        uses = (int(use[1]) for sheet in sheets for use in SHARED_USE.finditer(sheet))
        LIMITS.check_bytes(sum(sizes[index] for index in uses if index < len(sizes)))


def _check_parquet(body: bytes) -> None:
    """A file's stated size counts a repeated text once, and its rows count a list as one cell."""
    with suppress(pa.ArrowException, OSError):  # the reader explains damage
        file = pq.ParquetFile(pa.BufferReader(body))
        groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
        LIMITS.check_shape(file.metadata.num_rows, file.metadata.num_columns)
        LIMITS.check_bytes(sum(group.total_byte_size for group in groups))
        size, cells = 0, 0
        for index, column in enumerate(file.schema):
            count = sum(group.column(index).num_values for group in groups)
            LIMITS.check_shape(cells := cells + count, 1)
            size += _text_bytes(body, column.path) if column.physical_type == "BYTE_ARRAY" else count * column.length
            LIMITS.check_bytes(size)


def _text_bytes(body: bytes, path: str) -> int:
    """Of a Parquet column once each row has its own copy."""
    table = pq.ParquetFile(pa.BufferReader(body), read_dictionary=[path]).read([path], use_threads=False)
    return sum(_dictionary_bytes(chunk) for column in table.columns for chunk in column.chunks)


def _dictionary_bytes(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices), min_count=0).as_py()
    if pa.types.is_struct(array.type):
        return sum(map(_dictionary_bytes, array.flatten()))
    return _dictionary_bytes(array.values) if hasattr(array, "values") else array.nbytes

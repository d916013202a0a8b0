"""From a file's bytes to a DataFrame. Text formats give columns of text, for the reader to interpret."""

import gzip
import io
import math
import re
import zipfile
import zlib

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa

from offbeat.data.formats import arrow, influx
from offbeat.data.formats.delimited import SAMPLE_BYTES, read_delimited
from offbeat.data.formats.json_forms import read_json
from offbeat.data.formats.parsed import Parsed
from offbeat.data.formats.workbook import read_workbook
from offbeat.data.options import ReadOptions
from offbeat.errors import InputError

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "iso8859-1"]
GZIP = b"\x1f\x8b"
OPENING_BYTES = 2**13
UNSUPPORTED = {
    rb"\s*(Linux|AIX|SunOS|HP-UX) \S+ .*\d\d[-/.]\d\d[-/.]\d\d[^\n]*\n\s*\d\d:\d\d:\d\d"
    rb"|\s*\d\d:\d\d:\d\d( [AP]M)?\s+(CPU|IFACE|DEV|kbmemfree|tps|runq-sz|proc/s|pgpgin/s)\s": (
        "The input is a report of `sar`, with no date on its rows. Export one activity with `sadf -d` instead."
    ),
    rb'\s*(```|//|/\*|#)[^\n]*\n\s*(\[\s*)?\{\s*"': "The JSON starts with a comment or a code fence. Remove that line.",
    rb"\s*<(\?xml|!DOCTYPE|html|table)": "The input is XML or HTML. Export it as CSV or JSON.",
    rb"[\w.-]+(,[\w.-]+=\S+)* \w+=\S+ \d{10,19}\r?\n": (
        "The input is InfluxDB line protocol. Export the result of a query as CSV."
    ),
}
"""How text that is no table begins, and what to do instead."""

_JSON = re.compile(rb"\s*(\{|\[\s*([\[\]{\"\d-]|null|NaN|true|false))")


def parse(data: bytes, options: ReadOptions) -> Parsed:
    """The format is told from the content, since standard input and HTTP bodies have no file name."""
    options.check_bytes(len(data))
    data = gunzip(data, options)
    try:
        if data.startswith(b"PAR1"):
            return Parsed(arrow.read_parquet(data, options))
        if data.startswith((arrow.IPC_FILE, arrow.IPC_STREAM)):
            return Parsed(arrow.read_ipc(data, options))
        if data.startswith(b"\x93NUMPY"):
            return Parsed(_read_npy(data, options))
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return Parsed(read_workbook(data, options))
    except InputError:
        raise
    except (pa.ArrowException, zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError) as error:
        raise _damaged(error) from None
    text = _decode(data)
    del data
    opening = text[:OPENING_BYTES]
    for pattern, message in UNSUPPORTED.items():
        if re.match(pattern, opening):
            raise InputError(message)
    if _JSON.match(text):
        return read_json(text, options)
    if influx.is_influx(opening):
        return influx.read_influx(text, options)
    return Parsed(read_delimited(text, options))


def gunzip(data: bytes, options: ReadOptions) -> bytes:
    """Anything but gzip comes back as it is."""
    if not data.startswith(GZIP):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(options.max_bytes + 1)
    except (zlib.error, OSError, EOFError) as error:
        raise _damaged(error) from None
    options.check_bytes(len(data))
    return data


def from_array(array: np.ndarray) -> pd.DataFrame:
    if array.ndim not in (1, 2):
        raise InputError(f"An array must have the shape (rows,) or (rows, channels), not {array.shape}.")
    return pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False), copy=False)


def _damaged(error: Exception) -> InputError:
    return InputError(f"The file is damaged or truncated ({error}). Export it again.")


def _decode(data: bytes) -> bytes:
    """Text in any common encoding as UTF-8."""
    encoding = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    text = data.decode(encoding, "replace").encode() if encoding else None
    if text is None or b"\0" in text[:SAMPLE_BYTES]:
        raise InputError("The input is not text, Parquet, Arrow, xlsx or npy. Export it as one of those, such as CSV.")
    return text


def _read_npy(data: bytes, options: ReadOptions) -> pd.DataFrame:
    file = io.BytesIO(data)
    version = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError("The .npy file holds pickled objects, which are never loaded. Save an array of numbers.")
    options.check_bytes(math.prod(shape) * dtype.itemsize)  # the header alone decides what NumPy allocates
    return from_array(np.load(io.BytesIO(data), allow_pickle=False))

"""From a file's bytes to a DataFrame. Text formats give columns of text, for the reader to interpret."""

import gzip
import io
import math
import zipfile
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from offbeat.data.formats.delimited import decode, read_delimited
from offbeat.data.formats.json_forms import read_json
from offbeat.data.formats.workbook import read_workbook
from offbeat.data.options import ReadOptions
from offbeat.errors import InputError


def parse(data: bytes, options: ReadOptions) -> pd.DataFrame:
    """The format is told from the content, since standard input and HTTP bodies have no file name."""
    options.check_bytes(len(data))
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(options.max_bytes + 1)
            options.check_bytes(len(data))
        if data.startswith(b"PAR1"):
            return _read_parquet(data, options)
        if data.startswith(b"\x93NUMPY"):
            return _read_npy(data, options)
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return read_workbook(data, options)
    except InputError:
        raise
    except (pa.ArrowException, zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError) as error:
        raise InputError(f"The file is damaged or truncated ({error}). Export it again.") from None
    text = decode(data)
    del data
    return read_json(text, options) if text.lstrip()[:1] in (b"{", b"[") else read_delimited(text, options)


def from_array(array: np.ndarray) -> pd.DataFrame:
    if array.ndim not in (1, 2):
        raise InputError(f"An array must have the shape (rows,) or (rows, channels), not {array.shape}.")
    return pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False), copy=False)


def _read_parquet(data: bytes, options: ReadOptions) -> pd.DataFrame:
    file = pq.ParquetFile(pa.BufferReader(data))
    options.check_shape(file.metadata.num_rows, file.metadata.num_columns)
    options.check_bytes(sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups)))
    frame = file.read().to_pandas()
    return frame.reset_index(drop=not isinstance(frame.index, pd.DatetimeIndex) and not any(frame.index.names))


def _read_npy(data: bytes, options: ReadOptions) -> pd.DataFrame:
    file = io.BytesIO(data)
    version = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError("The .npy file holds pickled objects, which are never loaded. Save an array of numbers.")
    options.check_bytes(math.prod(shape) * dtype.itemsize)  # the header alone decides what NumPy allocates
    return from_array(np.load(io.BytesIO(data), allow_pickle=False))

"""A stream's state as it is stored: its count of points, then its record's layout and bytes, compressed.

That is several times faster than going field by field, which is needed only for the layout of another release.
"""

import ast
import struct
import zlib
from functools import lru_cache

import numpy as np
import pyarrow as pa
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from offbeat.compilation import Record
from offbeat.streams import snapshots as by_field
from offbeat.streams.engine import Engine, State

POINTS_BYTES = 8
MARK = b"offbeat4"
"""Formats 1 to 3 have a safetensors file after the count, and none starts with this."""
LAYOUT_LENGTH = struct.Struct("<I")


def dump(points: int, engine: Engine, state: State) -> bytes:
    layout, packed = _layout(engine.dtype), pa.compress(state, "zstd", asbytes=True)
    return b"".join([points.to_bytes(POINTS_BYTES, "little"), MARK, LAYOUT_LENGTH.pack(len(layout)), layout, packed])


def load(snapshot: bytes, engine: Engine, counters: Record | None = None) -> tuple[int, State]:
    """`counters` is what the stream began with."""
    points, data = int.from_bytes(snapshot[:POINTS_BYTES], "little"), snapshot[POINTS_BYTES:]
    if not data.startswith(MARK):
        return points, engine.load(data, counters)
    start = len(MARK) + LAYOUT_LENGTH.size
    stop = start + LAYOUT_LENGTH.unpack_from(data, len(MARK))[0]
    dtype = _dtype(layout := data[start:stop])
    state = np.frombuffer(pa.decompress(data[stop:], dtype.itemsize, "zstd"), np.uint8)
    if layout != _layout(engine.dtype):
        state = engine.load(by_field.dump(state.view(dtype)), counters)
    return points, state


@lru_cache(256)
def _layout(dtype: np.dtype) -> bytes:
    """As in the header of a .npy file."""
    return zlib.compress(repr(dtype_to_descr(dtype)).encode())


@lru_cache(256)
def _dtype(layout: bytes) -> np.dtype:
    return descr_to_dtype(ast.literal_eval(zlib.decompress(layout).decode()))

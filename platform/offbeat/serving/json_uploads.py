"""JSON for `/v1/detect`."""

import json
import re
from contextlib import suppress

import msgspec
import numpy as np
import pandas as pd

from offbeat.data.options import MAX_CHANNELS, ReadOptions
from offbeat.errors import InputError
from offbeat.serving.json_limits import check_density, check_items, parse_json
from offbeat.serving.schemas import Rows
from offbeat.serving.settings import MAX_DETECT_CELLS

LARGE_BYTES = 2**17
PIECE_BYTES = 2**16
FIRST_ROW = re.compile(rb"\[\s*\[[^\]]*")


def admit_json(body: bytes) -> bytes | pd.DataFrame:
    """The text for the reader, or its table if it is many plain numbers, which then take less time and memory."""
    if (encoding := json.detect_encoding(body)) != "utf-8":
        body = body.decode(encoding, "replace").encode()
    check_items(body, MAX_DETECT_CELLS + 2 * MAX_CHANNELS, f"{MAX_DETECT_CELLS:,} cells")
    if row := FIRST_ROW.search(body):  # pandas takes hundreds of bytes for each column
        ReadOptions().check_shape(1, body.count(b",", *row.span()) + 1)
    fields = _fields(body)
    if "values" in fields and (unknown := fields.keys() - Rows.model_fields.keys()):
        raise InputError(
            f"There is no field {min(unknown)[:64]!r}. Choose from {', '.join(Rows.model_fields)}, "
            "and put options in the query."
        )
    if len(body) > LARGE_BYTES:
        with suppress(KeyError, TypeError, ValueError):  # the reader explains what is wrong
            return _table(fields)
    check_density(body)
    return body


def _fields(body: bytes) -> dict[str, msgspec.Raw]:
    """The top-level fields, with their values left as text. Empty if the body is not one JSON document."""
    try:
        if body.lstrip().startswith(b"["):
            return {"values": msgspec.json.decode(body, type=msgspec.Raw)}
        return msgspec.json.decode(body, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return {}


def _table(fields: dict[str, msgspec.Raw]) -> pd.DataFrame:
    channels, timestamps = (parse_json(bytes(fields.get(name, b"null"))) for name in ("channels", "timestamps"))
    table = pd.DataFrame(_matrix(bytes(fields["values"])), columns=channels, copy=False)
    if timestamps is not None:
        table.insert(0, "timestamp", timestamps)
    return table


def _matrix(text: bytes) -> np.ndarray:
    """From a list of numbers or of lists of numbers, a piece at a time."""
    if not text.startswith(b"[") or any(mark in text for mark in (b'"', b"{", b"t", b"f")):
        raise ValueError("not only numbers")
    text, start, pieces = text[1:-1].strip(), 0, []
    row_end = b"]" if text.startswith(b"[") else b","
    while start < len(text):
        stop = text.find(row_end, start + PIECE_BYTES) + 1 or len(text)
        pieces.append(np.array(parse_json(b"[%s]" % text[start:stop].strip(b", \t\r\n")), np.float64))
        start = stop
    return np.concatenate(pieces)

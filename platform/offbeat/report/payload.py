"""What the view reads: JSON values for events, series and lanes. A report embeds them, and a server can send them."""

import base64
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
import pandas as pd

from offbeat.report.lanes import Lane
from offbeat.report.numbers import seen_and_expected
from offbeat.report.sentence import describe_event, duration, duration_text, moment_text


def event_payload(record: Mapping[str, Any], step: pd.Timedelta | None) -> dict[str, Any]:
    """An event in words. A value that it has not seen is None, and so is its direction then."""
    has_values = not (pd.isna(record["seen"]) or pd.isna(record["expected"]))
    seen, expected = seen_and_expected(record["seen"], record["expected"]) if has_values else (None, None)
    return (
        {name: record[name] for name in ("id", "kind", "severity", "ongoing", "channels", "score")}
        | {name: moment_text(record[name]) for name in ("start", "end", "peak")}
        | {"direction": record["direction"] if has_values else None, "seen": seen, "expected": expected}
        | {"sentence": describe_event(record, step)}
        | {"length": duration(record, step), "duration": duration_text(record, step)}
    )


def lane_payload(lane: Lane) -> dict[str, Any]:
    """Positions are steps from the one before, which compress far better."""
    columns = {name: np.ascontiguousarray(column) for name, column in lane.columns.items()}
    return {"title": lane.title, "thinned": lane.is_thinned, "steps": np.diff(lane.x, prepend=0), "columns": columns}


def pack(payload: Any) -> str:
    """Compressed JSON in base64, with null for NaN. `unpack` in `page.js` is the inverse."""
    return base64.b64encode(zlib.compress(orjson.dumps(payload, option=orjson.OPT_SERIALIZE_NUMPY), 4)).decode()

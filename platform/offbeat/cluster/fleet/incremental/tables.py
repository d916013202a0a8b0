"""New scores and events, in the schemas that every scoring job writes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from offbeat.cluster.fleet import outputs
from offbeat.cluster.fleet.parts import Key
from offbeat.pipeline.incremental import Increment


def score_table(key: Key, increment: Increment) -> pa.Table:
    count, scores = len(increment.scores), increment.scores
    rows, names = (
        np.arange(count) + increment.progress.rows - count,
        (pa.repeat(pa.scalar(one, pa.string()), count) for one in key),
    )
    columns = [*names, rows, as_times(increment.arrival.seconds), scores, scores > 1]
    return pa.table(columns, schema=outputs.SCHEMAS["scores"])


def event_table(events: Iterable[tuple[Key, Mapping[str, Any]]]) -> pa.Table:
    records = [
        {**event, **key._asdict()} | {moment: pd.Timestamp(as_times(event[moment])) for moment in outputs.MOMENTS}
        for key, event in events
    ]
    return pa.Table.from_pylist(records, outputs.SCHEMAS["events"])


def as_times(seconds: Any) -> Any:
    """From epoch seconds, which hold microseconds but no less."""
    return np.round(np.multiply(seconds, 1e6)).astype("M8[us]").astype("M8[ns]")

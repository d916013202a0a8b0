"""What `offbeat.detect` returns."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from offbeat.alarms.events import Event, severity
from offbeat.data.arrays import Floats
from offbeat.data.series import Note, Series, Table

EVENT_COLUMNS = ["start", "end", "peak", "score", "channels", "severity", "direction", "seen", "expected"]


@dataclass(frozen=True)
class Scored:
    series: Series
    scores: Floats
    """One for each row of the series, in time order. NaN where it was not scored."""
    events: list[Event]

    def event_records(self) -> list[dict[str, Any]]:
        series = self.series

        def moment(row: int) -> Any:
            return int(series.rows[row]) if series.times is None else series.times[row]

        return [
            ({} if series.name is None else {"series": series.name})
            | {
                "start": moment(event.start),
                "end": moment(event.stop - 1),
                "peak": moment(event.peak),
                "score": float(event.score),
                "channels": [series.channels[channel] for channel in event.channels],
                "severity": severity(event.score),
                "direction": event.direction,
                "seen": float(event.seen),
                "expected": float(event.expected),
            }
            for event in self.events
        ]


@dataclass(frozen=True, repr=False)
class Result:
    table: Table
    scored: list[Scored]
    detector: str
    notes: list[Note]
    """What was inferred and repaired."""

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row per input row, on its index: its time and series columns, `score`, and `anomaly` (score above 1)."""
        time = self.table.time
        return self.with_scores(self.table.keys if time is None else self.table.keys.assign(**{str(time.name): time}))

    @cached_property
    def events(self) -> pd.DataFrame:
        """One row per incident. `start`, `end` (inclusive) and `peak` are timestamps, or else row numbers."""
        named = ["series"] if self.table.series[0].name is not None else []
        records = [record for scored in self.scored for record in scored.event_records()]
        return pd.DataFrame(records, columns=named + EVENT_COLUMNS)

    def with_scores(self, keys: pd.DataFrame) -> pd.DataFrame:
        scores = np.full(len(keys), np.nan)
        for scored in self.scored:
            present = scored.series.rows >= 0
            scores[scored.series.rows[present]] = scored.scores[present]
        keys = keys.rename(columns={"score": "score_key", "anomaly": "anomaly_key"})
        return keys.assign(score=scores, anomaly=scores > 1)

    def summary(self) -> dict[str, Any]:
        """The events and notes as JSON values, with times in ISO 8601."""
        events = [
            {name: value.isoformat() if isinstance(value, pd.Timestamp) else value for name, value in record.items()}
            for scored in self.scored
            for record in scored.event_records()
        ]
        notes = [asdict(note) for note in self.notes]
        return {"events": events, "rows": len(self.table.keys), "detector": self.detector, "notes": notes}

    def __repr__(self) -> str:
        return f"Result({len(self.table.keys):,} rows, {len(self.events):,} events)"

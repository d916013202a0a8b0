"""What scoring gives. `offbeat.detect` returns it with the plots and pages of `report.result` added."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from offbeat.alarms.events import FIELDS, Event, Moment
from offbeat.alarms.grouping import Span
from offbeat.data.arrays import Floats
from offbeat.data.series import Note, Series, Table
from offbeat.evidence.expectation.records import Outlook
from offbeat.pipeline.incidents import Candidate, find_incidents, incident_table

BAND = ("expected", "lower", "upper")


@dataclass(frozen=True)
class Scored:
    series: Series
    scores: Floats
    """One for each row of the series, in time order. NaN where it was not scored."""
    events: list[Event]
    outlook: Outlook | None = None

    def event_records(self, file: str | None = None) -> list[dict[str, Any]]:
        """In a fleet, the `file` keeps apart the ids of series that have the same name."""
        series = self.series

        def moment(at: Moment) -> Any:
            return int(series.rows[at.row]) if series.times is None else series.times[at.row]

        name = series.name if file is None else repr((file, series.name))
        named = {} if series.name is None else {"series": series.name}
        return [named | event.record(name, series.channels, moment) for event in self.events]

    def candidates(self) -> Iterator[Candidate]:
        """Its events, ready for grouping. Without timestamps, series are compared by position."""
        series = self.series
        step = series.step.total_seconds() if series.step else 0
        for event, record in zip(self.events, self.event_records(), strict=True):
            times, rows = (event.start.seconds, event.end.seconds, step), (event.start.row, event.end.row, 1)
            yield Candidate(record, series.name, series.tags, Span.of(*(rows if series.seconds is None else times)))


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
        """One row per event. `start`, `end` (inclusive) and `peak` are timestamps, or else row numbers."""
        named = ["series"] if self.table.series[0].name is not None else []
        records = [record for scored in self.scored for record in scored.event_records()]
        return pd.DataFrame(records, columns=[*named, *FIELDS])

    @cached_property
    def incidents(self) -> pd.DataFrame:
        """One row per group of events that share the `group_by` labels and overlap in time.

        `series` and `events` list the members' names and ids, the earliest and strongest first.
        """
        return incident_table(self.incident_records, self.table.group_by)

    @cached_property
    def incident_records(self) -> list[dict[str, Any]]:
        return find_incidents((one for scored in self.scored for one in scored.candidates()), self.table.group_by)

    @cached_property
    def expected(self) -> pd.DataFrame:
        """One row per input row, on its index. The columns are `expected`, `lower` and `upper`, each by channel."""
        # A fleet model's series may differ in their channels.
        channels = list(dict.fromkeys(name for one in self.scored if one.outlook for name in one.series.channels))
        band = np.full((len(self.table.keys), len(BAND), len(channels)), np.nan)
        for scored in self.scored:
            if scored.outlook:
                present, own = scored.series.rows >= 0, list(map(channels.index, scored.series.channels))
                cells = np.ix_(scored.series.rows[present], np.arange(len(BAND)), np.array(own))
                band[cells] = scored.outlook.band().transpose(2, 0, 1)[present]
        columns = pd.MultiIndex.from_product([BAND, channels], names=[None, "channel"])
        return pd.DataFrame(band.reshape(len(band), -1), self.table.keys.index, columns, copy=False)

    def with_scores(self, keys: pd.DataFrame) -> pd.DataFrame:
        scores = np.full(len(keys), np.nan)
        for scored in self.scored:
            present = scored.series.rows >= 0
            scores[scored.series.rows[present]] = scored.scores[present]
        keys = keys.rename(columns={"score": "score_key", "anomaly": "anomaly_key"})
        return keys.assign(score=scores, anomaly=scores > 1)

    def summary(self) -> dict[str, Any]:
        """The events and notes as JSON values, with times in ISO 8601; and with `group_by`, the incidents."""
        events = [_as_json(record) for scored in self.scored for record in scored.event_records()]
        notes = [asdict(note) for note in self.notes]
        grouped = {} if self.table.group_by is None else {"incidents": list(map(_as_json, self.incident_records))}
        return grouped | {"events": events, "rows": len(self.table.keys), "detector": self.detector, "notes": notes}

    def __repr__(self) -> str:
        return f"Result({len(self.table.keys):,} rows, {len(self.events):,} events)"


def _as_json(record: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN, which is what a `missing` event has seen."""
    return {
        name: value.isoformat() if isinstance(value, pd.Timestamp) else None if value != value else value
        for name, value in record.items()
    }

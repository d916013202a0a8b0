"""Score the new rows of one unit of series."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from offbeat.alarms.rules import Rules
from offbeat.cluster.fleet import outputs
from offbeat.cluster.fleet.incremental.ledger import (
    Entry,
    draft_results,
    run_of,
    state_location,
)
from offbeat.cluster.fleet.incremental.tables import score_table
from offbeat.cluster.fleet.parts import Key, Part, Units
from offbeat.data import storage
from offbeat.data.options import ReadOptions
from offbeat.detectors.fleet import rebuild_model
from offbeat.errors import InputError
from offbeat.pipeline.groups import in_groups
from offbeat.pipeline.incremental import Increment, Resumer, score_increments

CHANNELS_AT_ONCE = 256
"""Bounds the memory that streams' states take."""


@dataclass
class Outcome:
    """What one run did with one series."""

    key: Key
    sources: set[str]
    fault: str = ""
    entry: Entry | None = None
    new_rows: int = 0
    new_events: int = 0
    closed_events: list[dict[str, Any]] = field(default_factory=list)
    refused: Counter[str] = field(default_factory=Counter)
    ignored_channels: list[str] = field(default_factory=list)
    is_restarted: bool = False


@dataclass(frozen=True)
class UnitScorer:
    model: tuple[Any, Any]
    rules: Rules
    reading: ReadOptions
    units: Units
    entries: Mapping[str, Entry]
    out: str
    attempt: str

    def __call__(self, unit: int) -> list[Outcome]:
        """Writes the series' states and a draft of their scores."""
        outcomes: list[Outcome] = []
        tables = []
        prepared = self._prepare(self.units.read(unit), outcomes)
        for group in in_groups(prepared, lambda pair: len(pair[1].progress.channels), CHANNELS_AT_ONCE):
            score_increments([increment for _, increment in group])
            for outcome, increment in group:
                storage.write_bytes(state_location(self.out, str(outcome.key), self.attempt), increment.dump())
                self._describe(outcome, increment)
                tables.append(score_table(outcome.key, increment))
        if sum(map(len, tables)):
            name = f"{run_of(self.attempt):06d}-{unit:04d}.parquet"
            location = storage.join(draft_results(self.out, self.attempt), "scores", name)
            outputs.write_part(location, pa.concat_tables(tables))
        return outcomes

    def _prepare(self, found: Mapping[Key, list[Part]], outcomes: list[Outcome]) -> Iterator[tuple[Outcome, Increment]]:
        resumer = Resumer(rebuild_model(*self.model), self.rules, self.reading)
        for key, parts in found.items():
            outcomes.append(outcome := Outcome(key, {part.source for part in parts}))
            entry, series = self.entries.get(str(key)), [part.series for part in parts]
            try:
                for one in series:
                    outputs.check_times(one)
                stored = storage.read_bytes(state_location(self.out, str(key), entry.attempt)) if entry else None
                name = key.series if key.file is None else repr(tuple(key))
                yield outcome, resumer.prepare(name, series, entry.progress if entry else None, stored)
            except InputError as error:
                outcome.fault = str(error)

    def _describe(self, outcome: Outcome, increment: Increment) -> None:
        outcome.entry = Entry(**outcome.key._asdict(), progress=increment.progress, attempt=self.attempt)
        outcome.new_rows, outcome.new_events = len(increment.scores), increment.new_events
        outcome.closed_events, outcome.refused = increment.closed_events, increment.refused
        outcome.ignored_channels, outcome.is_restarted = increment.ignored_channels, increment.is_restarted

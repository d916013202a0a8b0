"""Score a series' new rows as a stream would, from the state that its earlier rows left."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import safetensors.numpy
from pydantic import BaseModel

from offbeat.alarms.events import Assessment, Event, Moment
from offbeat.alarms.rules import Rules
from offbeat.data.arrays import Floats
from offbeat.data.joining import concatenate, with_channels
from offbeat.data.options import ReadOptions
from offbeat.data.series import Series, name_some
from offbeat.data.timeline import usual_step
from offbeat.data.times import epoch_seconds
from offbeat.data.zones import utc_offsets
from offbeat.detectors.contract import Detector
from offbeat.detectors.fleet import FleetModel, Model, detector_for
from offbeat.detectors.folder import digest
from offbeat.errors import InputError
from offbeat.pipeline.arrivals import CHANGED, Memory, TimedRows
from offbeat.streams.engine import Arrival, Engine, State, advance
from offbeat.streams.stream import counters_for

COMPRESSION = "zstd"


class Progress(BaseModel):
    """How far a series has been scored. The times in its events are epoch seconds."""

    channels: tuple[str, ...]
    has_zone: bool
    baseline: str
    """The checksum of what its detector was fitted on; empty if it is scored zero-shot."""
    rows: int = 0
    latest: float | None = None
    worst: float | None = None
    closed_events: int = 0
    first_row: int = 0
    """Where its stream began. A new baseline starts a new stream."""
    open_events: dict[int, dict[str, Any]] = {}
    """Those that later rows can change, by the stream's number for them."""
    waiting_rows: int = 0


@dataclass
class Increment:
    """One series' part in one run."""

    name: str | None
    """What its events' ids are made from."""
    progress: Progress
    arrival: Arrival
    memory: Memory
    refused: Counter[str]
    """Rows that are not new, by cause."""
    tags: dict[str, str]
    ignored_channels: list[str]
    is_restarted: bool = False
    new_events: int = 0
    scores: Floats = field(default_factory=lambda: np.empty(0))
    closed_events: list[dict[str, Any]] = field(default_factory=list)

    def dump(self) -> bytes:
        """The state that the next run needs beside `progress`."""
        snapshot = np.frombuffer(self.arrival.engine.dump(self.arrival.state), np.uint8)
        arrays = {name: np.ascontiguousarray(array) for name, array in vars(self.memory).items()}
        with pa.CompressedOutputStream(sink := pa.BufferOutputStream(), COMPRESSION) as stream:
            stream.write(safetensors.numpy.save(arrays | {"snapshot": snapshot}))
        return sink.getvalue().to_pybytes()

    def take(self, found: Assessment) -> None:
        progress, engine = self.progress, self.arrival.engine
        self.scores, progress.waiting_rows = found.score, len(self.memory.waiting)
        if not len(found.score):
            return
        progress.rows, progress.latest = progress.rows + len(found.score), float(self.memory.seconds[-1])
        if not np.isnan(found.score).all():
            progress.worst = max(progress.worst or 0, float(np.nanmax(found.score)))
        for event in found.events:
            self.new_events += event.number not in progress.open_events
            progress.open_events[event.number] = self._record(event)
        self.close(progress.open_events.keys() - engine.open_events(self.arrival.state))

    def close(self, numbers: Iterable[int]) -> None:
        for number in sorted(numbers):
            self.closed_events.append(self.progress.open_events.pop(number) | {"ongoing": False})
            self.progress.closed_events += 1

    def _record(self, event: Event) -> dict[str, Any]:
        moments: dict[str, Moment] = {"start": event.start, "end": event.end, "peak": event.peak}
        record = event.record(self.name, self.progress.channels, lambda moment: moment.seconds)
        record |= {f"{name}_row": self.progress.first_row + moment.row for name, moment in moments.items()}
        earlier = self.progress.open_events.get(event.number, {})
        kept = {"id": earlier.get("id", record["id"]), "step": earlier.get("step") or usual_step(self.memory.seconds)}
        return record | kept | {"ongoing": True, "tags": self.tags}


class Resumer:
    """Takes up series where they were left. Those that share a detector share an engine, and so move together."""

    def __init__(self, model: Model, rules: Rules, reading: ReadOptions) -> None:
        self._model, self._rules, self._kinds = model, rules, (reading.counters, reading.gauges)
        self._engines: dict[int, Engine] = {}

    def prepare(
        self, name: str | None, parts: Sequence[Series], before: Progress | None, stored: bytes | None
    ) -> Increment:
        """`parts` were read `for_parts`. `before` and `stored` are what the series' last increment left, if any."""
        series, differing = concatenate(parts)
        times, detector = _times(series, before), detector_for(self._model, series.name)
        baseline = digest(detector.fitted) if detector.fitted else ""
        snapshot, memory = (b"", Memory.empty()) if stored is None else _load(stored)
        progress = before or Progress(channels=(), has_zone=times.tz is not None, baseline=baseline)
        stream = self._resume(series, detector, progress, snapshot) if before and before.baseline == baseline else None
        is_restarted, channels = bool(before and not stream), progress.channels
        if stream is None:
            channels = detector.in_order(series).channels
            engine = self._engine(series, detector, len(channels))
            stream = engine, engine.new_state(counters_for(detector, channels, *self._kinds))
        if set(channels).isdisjoint(series.channels):
            raise InputError(f"The new rows have none of the series' channels: {name_some(channels)}.")
        rows = TimedRows(epoch_seconds(times), utc_offsets(times), with_channels(series, channels))
        new, memory, refused = memory.admit(rows)
        changes = {"channels": channels, "baseline": baseline} | ({"first_row": progress.rows} if is_restarted else {})
        increment = Increment(
            name,
            progress.model_copy(update=changes, deep=True),
            Arrival(*stream, new.values, new.seconds, new.utc_offsets),
            memory,
            refused + Counter({CHANGED: differing}),
            dict(parts[-1].tags),
            [] if baseline else [channel for channel in series.channels if channel not in channels],
            is_restarted,
        )
        if is_restarted:
            increment.close(progress.open_events)
        return increment

    def _resume(
        self, series: Series, detector: Detector, progress: Progress, snapshot: bytes
    ) -> tuple[Engine, State] | None:
        """None if the state does not suit the detector's settings."""
        engine = self._engine(series, detector, len(progress.channels))
        try:
            return engine, engine.load(snapshot)
        except InputError:
            return None

    def _engine(self, series: Series, detector: Detector, channels: int) -> Engine:
        if isinstance(self._model, FleetModel) and series.name in self._model:
            return Engine(detector, channels, self._rules)
        if channels not in self._engines:
            self._engines[channels] = Engine(detector, channels, self._rules)
        return self._engines[channels]


def score_increments(increments: Sequence[Increment]) -> None:
    for increment, found in zip(increments, advance([one.arrival for one in increments]), strict=True):
        increment.take(found)


def _times(series: Series, before: Progress | None) -> pd.DatetimeIndex:
    if (times := series.input_times) is None:
        raise InputError("Without timestamps, new rows cannot be told from old ones. Name the time column with --time.")
    if before and before.has_zone != (times.tz is not None):
        raise InputError("Some of the series' times have UTC offsets and others have none. Export them in one form.")
    return times


def _load(stored: bytes) -> tuple[bytes, Memory]:
    try:
        arrays = safetensors.numpy.load(pa.CompressedInputStream(pa.BufferReader(stored), COMPRESSION).read())
        return arrays.pop("snapshot").tobytes(), Memory(**arrays)
    except (OSError, safetensors.SafetensorError, KeyError, TypeError) as error:
        raise InputError(
            f"Its stored state is damaged ({error}). Restore the output folder, or use a new one."
        ) from None

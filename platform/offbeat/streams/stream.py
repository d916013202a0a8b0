"""One stream, as the library offers it."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from offbeat.alarms.events import Assessment, Event, admitted
from offbeat.alarms.rules import Rules
from offbeat.compilation import Record
from offbeat.data.arrays import Floats, Rows, as_matrix, as_pandas
from offbeat.data.counters import new_counters
from offbeat.data.options import ReadOptions
from offbeat.data.series import name_some
from offbeat.errors import InputError
from offbeat.evidence.expectation.records import Outlook
from offbeat.streams.causal import Streamable
from offbeat.streams.engine import Arrival, Engine, Stepper, advance
from offbeat.streams.timekeeper import Readings, Timekeeper

_NO_TIME = np.full(1, np.nan)


def counters_for(
    detector: Streamable, channels: Sequence[str], counters: Collection[str] | None, gauges: Collection[str] | None
) -> Record:
    """A fitted detector knows its counters. Otherwise, channels that are not named show their kind by their values."""
    if unknown := {*(counters or ()), *(gauges or ())} - set(channels):
        raise InputError(f"{min(unknown)!r} is not a channel. Choose from {name_some(channels, 20)}.")
    if counters is None and detector.channel_count is not None:
        counters = set(detector.counters) - set(gauges or ())
    return new_counters(channels, counters, gauges or ())


class Stream:
    """Scores rows as they arrive, in bounded memory. Scores do not depend on how the rows are split between calls."""

    def __init__(self, detector: Streamable, rules: Rules, reading: ReadOptions) -> None:
        detector.require_trained()
        self._detector, self._rules, self._reading = detector, rules, reading
        self._engine: Engine | None = None
        self._names: tuple[str, ...] | None = None
        self._times = Timekeeper(reading.timezone)
        self._changed: list[Event] = []

    @property
    def events(self) -> list[dict[str, Any]]:
        """The events that began, changed or ended in the last update."""
        return [event.record(None, self._channels, self._times.moment) for event in self._changed]

    def update(self, rows: Rows, timestamps: Any = None) -> Floats:
        """One score per row; NaN only while warming up. Rows that are refused leave the stream as it was.

        Once the stream has several channels, a flat list of that many values is one row.
        Timestamps (ISO 8601, datetimes or epoch numbers) must not go back. By default they are a DataFrame's own.
        """
        values, readings = self._read(rows, timestamps)
        if len(values) != 1:
            return self._assess(values, readings).score
        stepper = self._one_row
        stepper.values[0, :, 0] = values[0]
        seconds, utc_offsets = readings or (_NO_TIME, None)
        stepper.seconds[0, 0], stepper.utc_offsets[0, 0] = seconds[0], 0 if utc_offsets is None else utc_offsets[0]
        step = stepper()
        self._changed = step.events[0] and admitted(step.events[0])
        return step.scores[0].copy()

    def assess(self, rows: Rows, timestamps: Any = None) -> Assessment:
        """As `update`, with each channel's evidence and expectation in the model's order."""
        return self._assess(*self._read(rows, timestamps))

    def __getstate__(self) -> dict[str, Any]:
        """A copy binds its own state."""
        return {name: value for name, value in vars(self).items() if name != "_one_row"}

    @cached_property
    def _one_row(self) -> Stepper:
        assert self._engine is not None
        return Stepper(self._engine, self._state.view(self._engine.dtype), 1)

    def _assess(self, values: Floats, readings: Readings | None) -> Assessment:
        if self._engine is None or not len(values):
            self._changed = []
            return Assessment(np.empty(0), values, values, Outlook.empty(values.T.shape), [])
        (found,) = advance([Arrival(self._engine, self._state, values, *(readings or ()))])
        self._changed = list(found.events)
        return found

    def _read(self, rows: Rows, timestamps: Any) -> tuple[Floats, Readings | None]:
        """Values (rows, channels) in the model's order, and their times. The first rows begin the stream."""
        rows = [rows] if isinstance(rows, float) else as_pandas(rows)
        values, names = as_matrix(rows if isinstance(rows, list) or np.ndim(rows) else np.atleast_1d(rows))
        channels = self._engine.channels if self._engine else self._detector.channel_count
        if values.shape[1] == 1 and channels != 1 and len(values) in (0, channels) and np.ndim(rows) == 1:
            values = values.reshape(-1, channels or 1)
        if not len(values):
            return values, None
        if self._names and names and set(names) == set(self._names):
            values, names = values[:, [names.index(name) for name in self._names]], self._names
        values = values[:, self._detector.column_order(values.shape[1], names)]
        if channels not in (None, values.shape[1]):
            raise InputError(f"The stream has {channels} channels, and these rows have {values.shape[1]}.")
        readings = self._times.read(rows, timestamps, len(values))
        if self._engine is None:
            self._begin(values.shape[1], names, is_timed=readings is not None)
        return values, readings

    def _begin(self, count: int, names: tuple[str, ...] | None, is_timed: bool) -> None:
        self._rules.check_step(pd.Timedelta(1, "s") if is_timed else None)
        channels = self._detector.channels or names or tuple(map(str, range(count)))
        counters = counters_for(self._detector, channels, self._reading.counters, self._reading.gauges)
        self._engine, self._names, self._channels = Engine(self._detector, count, self._rules), names, channels
        self._state = self._engine.new_state(counters)

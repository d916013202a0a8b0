"""One stream, as the library offers it."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from offbeat.alarms.events import Assessment
from offbeat.alarms.rules import Rules
from offbeat.compilation import Record
from offbeat.data.arrays import Floats, Rows, as_matrix, as_pandas
from offbeat.data.counters import new_counters
from offbeat.data.options import ReadOptions
from offbeat.data.series import name_some
from offbeat.errors import InputError
from offbeat.evidence.expectation.records import OUTLOOK, Outlook
from offbeat.streams.causal import Streamable
from offbeat.streams.engine import Arrival, Engine, advance
from offbeat.streams.timekeeper import Timekeeper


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
        self.events: list[dict[str, Any]] = []
        """The events that began, changed or ended in the last update."""

    def update(self, rows: Rows, timestamps: Any = None) -> Floats:
        """One score per row; NaN only while warming up. Rows that are refused leave the stream as it was.

        Once the stream has several channels, a flat list of that many values is one row.
        Timestamps (ISO 8601, datetimes or epoch numbers) must not go back. By default they are a DataFrame's own.
        """
        return self.assess(rows, timestamps).score

    def assess(self, rows: Rows, timestamps: Any = None) -> Assessment:
        """As `update`, with each channel's evidence and expectation in the model's order."""
        rows = as_pandas(rows)
        values, names = as_matrix(np.atleast_1d(rows) if np.ndim(rows) == 0 else rows)
        channels = self._engine.channels if self._engine else self._detector.channel_count
        if np.ndim(rows) == 1 and len(values) in (0, channels):
            values = values.reshape(-1, channels or 1)
        if not len(values):
            self.events, empty = [], np.empty(values.T.shape)
            return Assessment(np.empty(0), empty.T, empty.T, Outlook(np.empty(empty.shape, OUTLOOK), empty, empty), [])
        if self._names and names and set(names) == set(self._names):
            values, names = values[:, [names.index(name) for name in self._names]], self._names
        values = values[:, self._detector.column_order(values.shape[1], names)]
        if channels not in (None, values.shape[1]):
            raise InputError(f"The stream has {channels} channels, and these rows have {values.shape[1]}.")
        readings = self._times.read(rows, timestamps, len(values))
        if self._engine is None:
            self._begin(values.shape[1], names, is_timed=readings is not None)
        assert self._engine is not None
        (found,) = advance([Arrival(self._engine, self._state, values, *(readings or ()))])
        self.events = [event.record(None, self._channels, self._times.moment) for event in found.events]
        return found

    def _begin(self, count: int, names: tuple[str, ...] | None, is_timed: bool) -> None:
        self._rules.check_step(pd.Timedelta(1, "s") if is_timed else None)
        channels = self._detector.channels or names or tuple(map(str, range(count)))
        counters = counters_for(self._detector, channels, self._reading.counters, self._reading.gauges)
        self._engine, self._names, self._channels = Engine(self._detector, count, self._rules), names, channels
        self._state = self._engine.new_state(counters)

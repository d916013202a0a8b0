"""Streams in memory, and moving them on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from offbeat.alarms.events import Event, admitted
from offbeat.data.arrays import Floats, without_infinities
from offbeat.durable import snapshots, tables
from offbeat.durable.slabs import Slot
from offbeat.durable.timestamps import utc_offsets
from offbeat.hardware import run_on_cores
from offbeat.streams.engine import Arrival, Engine, advance

STEP_CHANNELS = 256


@dataclass(eq=False, slots=True)
class Live:
    engine: Engine
    slot: Slot
    points: int
    zone: tzinfo
    size: int
    """About how many bytes it keeps in memory."""
    used: float = 0

    def snapshot(self) -> bytes:
        return snapshots.dump(self.points, self.engine, self.slot.state)


class Work(NamedTuple):
    """New points for one stream, as lists or arrays."""

    live: Live
    times: Any
    rows: Any


class Scored(NamedTuple):
    table: Floats
    events: list[Event]
    """Those that began, changed or ended."""


def feed(work: Sequence[Work]) -> list[Scored]:
    """Move each stream on by its points."""
    singles: defaultdict[Engine, list[Work]] = defaultdict(list)
    others: list[Work] = []
    for one in work:
        one.live.points += len(one.times)
        (singles[one.live.engine] if len(one.times) == 1 else others).append(one)
    scored = _advance(others)
    for engine, alike in singles.items():
        scored |= _step_in_place(engine, alike)
    return [scored[one.live] for one in work]


def _advance(work: list[Work]) -> dict[Live, Scored]:
    arrivals = []
    for live, times, rows in work:
        values = np.array(rows, np.float64).reshape(len(times), live.engine.channels)
        seconds = np.array(times, np.float64)
        arrivals.append(Arrival(live.engine, live.slot.state, values, seconds, utc_offsets(times, live.zone)))
    scored = {}
    for (live, times, _), arrival, found in zip(work, arrivals, advance(arrivals) if work else [], strict=True):
        band = found.outlook.band().swapaxes(1, 2)
        table = tables.build(np.asarray(times), found.score, arrival.values, found.values, band)
        scored[live] = Scored(table, found.events)
    return scored


def _step_in_place(engine: Engine, work: list[Work]) -> dict[Live, Scored]:
    """One point each. `advance` would spend most of its time on copying states."""
    slots = [one.live.slot for one in work]
    views = slots[0].slabs.gather(slots, max(STEP_CHANNELS // engine.channels, 1))
    work.sort(key=lambda one: one.live.slot.index)
    jobs, first = [], 0
    for states in views:
        jobs.append(partial(_step, engine, states.view(engine.dtype)[:, 0], work[first : first + len(states)]))
        first += len(states)
    return {live: scored for part in run_on_cores(jobs) for live, scored in part}


def _step(engine: Engine, states: Any, work: list[Work]) -> list[tuple[Live, Scored]]:
    lives, times, rows = zip(*work, strict=True)
    seconds, values = np.array(times, np.float64), np.array(rows, np.float64).reshape(len(work), 1, -1)
    offsets = np.zeros_like(seconds)
    for index, live in enumerate(lives):
        if live.zone is not UTC:
            offsets[index] = utc_offsets(times[index], live.zone)
    step = engine.step(states, without_infinities(values.swapaxes(1, 2).copy()), seconds, offsets)
    found = tables.build(seconds, step.scores, values, step.values.swapaxes(1, 2), step.outlook.band().swapaxes(2, 3))
    return [
        (live, Scored(table, changes and admitted(changes)))
        for live, table, changes in zip(lives, found, step.events, strict=True)
    ]

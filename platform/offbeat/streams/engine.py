"""Advance many streams of one model in vectorised steps."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from offbeat.alarms.events import Assessment, Event, follow_events, latest_of_each, turn_down
from offbeat.alarms.rules import Rules
from offbeat.alarms.tracker import state as tracker
from offbeat.alarms.weighing import blame, weigh, without_routine
from offbeat.compilation import Record
from offbeat.data.arrays import Floats, without_infinities
from offbeat.data.counters import new_counters, to_rates
from offbeat.evidence.clock import advance_clocks
from offbeat.evidence.expectation.forecaster import detach
from offbeat.evidence.expectation.offline import learn_history
from offbeat.evidence.expectation.records import OUTLOOK, Outlook
from offbeat.evidence.pieces import BLOCK_ROWS, States, as_states
from offbeat.evidence.routine import ROUTINE, routine_evidence
from offbeat.hardware import run_on_cores
from offbeat.streams import repair, snapshots
from offbeat.streams.causal import Streamable
from offbeat.streams.threshold import Threshold

STEP_POINTS = 2**14
STEP_CHANNELS = 128
MODE_PRIMING_ROWS = 256
"""Where a baseline knows modes, the calendar is not used, and shapes count only within one mode."""

State: TypeAlias = NDArray[np.uint8]
"""The bytes of one stream's record."""


@dataclass(frozen=True)
class Arrival:
    """New rows for one stream."""

    engine: "Engine"
    state: State
    values: Floats
    """Float64 (rows, channels), with NaN where missing."""
    seconds: Floats | None = None
    utc_offsets: Floats | None = None
    """In seconds: what local time is ahead of `seconds`."""


class Step(NamedTuple):
    """What one piece gave, with a first axis of streams."""

    scores: Floats
    by_channel: Floats
    values: Floats
    outlook: Outlook
    events: list[list[Event]]


@dataclass
class _Cursor:
    """How far an arrival has been scored."""

    arrival: Arrival
    done: int = 0
    changes: list[Event] = field(default_factory=list)

    def __post_init__(self) -> None:
        rows, channels = self.arrival.values.shape
        self.seen = int(self.arrival.state[:8].view(np.int64)[0])  # `seen` is the first field
        self.scores, self.by_channel = np.empty(rows), np.empty((rows, channels), np.float32)
        self.values = np.empty((rows, channels))
        self.outlook = Outlook(np.empty((channels, rows), OUTLOOK), *np.empty((2, channels, rows)))

    def next_length(self) -> int:
        """Up to the end of a block, or from there many whole ones."""
        left, position = len(self.scores) - self.done, self.seen + self.done
        if position % BLOCK_ROWS or left < BLOCK_ROWS:
            return min(left, BLOCK_ROWS - position % BLOCK_ROWS)
        return max(min(left, STEP_POINTS // self.arrival.engine.channels) // BLOCK_ROWS, 1) * BLOCK_ROWS

    def take(self, step: Step, index: int) -> None:
        span, outlook = slice(self.done, self.done + step.scores.shape[1]), step.outlook
        self.scores[span], self.by_channel[span] = step.scores[index], step.by_channel[index]
        self.values[span], self.outlook.records[:, span] = step.values[index].T, outlook.records[index]
        self.outlook.origin[:, span], self.outlook.unit[:, span] = outlook.origin[index], outlook.unit[index]
        self.changes += step.events[index]
        self.done = span.stop

    def result(self) -> Assessment:
        events = [event for event in latest_of_each(self.changes) if event.admitted] if self.changes else []
        return Assessment(self.scores, self.by_channel, self.values, self.outlook, events)


def advance(arrivals: Sequence[Arrival]) -> list[Assessment]:
    """Score each stream's new rows, and update its state in place. Streams of one engine move together."""
    active = cursors = list(map(_Cursor, arrivals))
    while active := [cursor for cursor in active if cursor.done < len(cursor.scores)]:
        alike = defaultdict(list)
        for cursor in active:
            alike[cursor.arrival.engine, cursor.next_length()].append(cursor)
        steps = []
        for (engine, length), members in alike.items():
            size = max(1, min(STEP_POINTS // length, STEP_CHANNELS) // engine.channels)
            steps += [partial(_step, members[first : first + size], length) for first in range(0, len(members), size)]
        run_on_cores(steps)
    return [cursor.result() for cursor in cursors]


def _step(cursors: list[_Cursor], length: int) -> None:
    engine = cursors[0].arrival.engine
    own_states = [cursor.arrival.state for cursor in cursors]
    records = np.stack(own_states) if len(cursors) > 1 else own_states[0][None]
    values = np.empty((len(cursors), engine.channels, length))
    seconds, utc_offsets = np.full((len(cursors), length), np.nan), np.zeros((len(cursors), length))
    for index, cursor in enumerate(cursors):
        arrival, span = cursor.arrival, slice(cursor.done, cursor.done + length)
        values[index] = arrival.values[span].T
        if arrival.seconds is not None:
            seconds[index] = arrival.seconds[span]
        if arrival.utc_offsets is not None:
            utc_offsets[index] = arrival.utc_offsets[span]
    step = engine.step(records.view(engine.dtype)[:, 0], without_infinities(values), seconds, utc_offsets)
    for index, cursor in enumerate(cursors):
        if len(cursors) > 1:
            cursor.arrival.state[:] = records[index]
        cursor.take(step, index)


class Engine:
    """One model and one set of rules, for streams of so many channels."""

    def __init__(self, detector: Streamable, channels: int, rules: Rules) -> None:
        detector.require_trained()
        self.causal, self.forecaster, self.checker = detector.causal(), detector.forecaster, detector.checker
        self.channels, self.rules, self._history = channels, rules, detector.history
        self.threshold = Threshold(self.causal.prior(channels), rules.budget, self.causal.config, detector.drift)
        checks = self.checker.initial(channels)
        self._unstarted = {
            **repair.initial(channels, self.causal.context),
            **tracker.initial(channels),
            **checks,
            "counters": new_counters([""] * channels, counters=()),
        }
        learned = {**self.causal.initial(channels), **self.forecaster.initial(channels)}
        if self.forecaster.judge:
            learned["routine"] = np.zeros(channels, ROUTINE)
        self._of_channels = [*(learned.keys() - {"clock"}), "rows", "ages", "absent", "excursions"]
        self._of_all_channels = list(checks)
        self._blank = as_states({"seen": np.array(0), **self.threshold.initial(), **learned, **self._unstarted})
        self.dtype = self._blank.dtype

    def new_state(self, counters: Record | None = None) -> State:
        """`counters` says which channels are running totals. By default, each shows its kind by its values."""
        state = self._fresh.view(np.uint8).copy()
        state.view(self.dtype)["counters"] = new_counters([""] * self.channels) if counters is None else counters
        return state

    def start(self, values: Floats, seconds: Floats | None = None) -> Arrival:
        """The rows of a new stream."""
        return Arrival(self, self.new_state(), values, seconds)

    def step(self, states: States, values: Floats, seconds: Floats, utc_offsets: Floats) -> Step:
        """Move streams on by values (streams, channels, rows), or only up to where a channel's kind is revised."""
        clocks, counters, config = states["clock"].copy(), states["counters"].copy(), self.causal.config
        ticks = advance_clocks(clocks, seconds, utc_offsets)
        rates, length = to_rates(counters, values, ticks["elapsed"], ticks["step"], states["seen"])
        if length < values.shape[2]:
            return self.step(states, values[..., :length], seconds[:, :length], utc_offsets[:, :length])
        states["clock"], states["counters"] = clocks, counters

        piece = repair.take_in(states, rates, seconds)
        jobs: list[Callable[[], Any]] = [
            *self.causal.jobs(states, piece),
            partial(self.forecaster.follow, states, ticks, rates),
        ]
        *parts, outlook = run_on_cores(jobs) if length > BLOCK_ROWS else [job() for job in jobs]
        evidence, has_head = self.causal.combine(states, piece, parts), self.forecaster.judge is not None
        self.checker.follow(states, ticks, rates, outlook)
        if has_head:
            usual = routine_evidence(
                states["routine"], ticks, outlook.records, evidence.by_channel.swapaxes(1, 2), config.routine
            )
            evidence = without_routine(evidence, usual.swapaxes(1, 2), config.weighing)
        events_per_row = self.rules.budget.at_steps(ticks["step"])
        ranking, shape = self.threshold.advance(states, piece, evidence, events_per_row)
        weighing, records = config.weighing, outlook.records
        scores = weigh(
            evidence, ranking, shape, records, has_head, events_per_row, weighing.live_shape_weight, weighing
        )
        by_channel = blame(evidence, records, weighing)
        arrays = ticks, rates, outlook, scores, by_channel.swapaxes(1, 2)
        events, owners = follow_events(states, *arrays, self.rules, config.tracker)
        turn_down(scores, owners <= 0)
        if counters["revised"].any():
            self._restart(states, counters["revised"])
        return Step(scores, by_channel, rates, outlook, events)

    def dump(self, state: State) -> bytes:
        return snapshots.dump(state.view(self.dtype))

    def load(self, data: bytes, counters: Record | None = None) -> State:
        """`counters` is what the stream began with, for a snapshot from before that was recorded."""
        stored = snapshots.parse(data)
        state = (
            self._blank.view(np.uint8).copy() if snapshots.is_whole(stored, self._blank) else self.new_state(counters)
        )
        snapshots.load(stored, state.view(self.dtype), self.causal)
        return state

    def open_events(self, state: State) -> set[int]:
        """The numbers of the events that later rows can still change."""
        return set(state.view(self.dtype)["events"]["number"].ravel().tolist()) - {0}

    @cached_property
    def _fresh(self) -> States:
        """The state of a new stream. The calendar learns all of a history, and the detector its last rows."""
        if (history := self._history) is None:
            return self._blank
        if self.checker.baseline and self.checker.baseline.has_modes:
            history = history.take(slice(-MODE_PRIMING_ROWS, None))
        states = self._blank.view(np.uint8).copy().view(self.dtype)
        primed = min(self.causal.priming_rows, len(history.values)) // BLOCK_ROWS * BLOCK_ROWS
        boundary = len(history.values) - primed
        learned = learn_history(self.forecaster, history.head(boundary))
        for name in learned.dtype.names:
            states[name] = learned[name]
        seconds, utc_offsets = history.clock_readings(slice(boundary, None))
        advance([Arrival(self, states.view(np.uint8), history.values[boundary:], seconds, utc_offsets)])
        detach(states)
        for name, value in self._unstarted.items():
            states[name] = value
        return states

    def _restart(self, states: States, is_revised: Any) -> None:
        """What a channel learned of totals says nothing of rates, nor the other way round."""
        streams, channels = np.nonzero(is_revised)
        for name in self._of_channels:
            states[name][streams, channels] = self._fresh[name][0, channels]
        for name in self._of_all_channels:
            states[name][streams] = self._blank[name]
        events = states["events"]
        events["adopted"] |= np.take_along_axis(is_revised, events["channel"], 1) & events["ongoing"]

"""Advance many streams of one model in vectorised steps."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from offbeat.alarms.events import Assessment, Event, EventFollower, admitted
from offbeat.alarms.rules import Rules
from offbeat.alarms.tracker import state as tracker
from offbeat.alarms.weighing import RATIOS, bind_weighing, bind_without_routine
from offbeat.compilation import Call, Record, in_turn
from offbeat.data.arrays import Floats, without_infinities
from offbeat.data.counters import bind_rates, new_counters
from offbeat.evidence.clock import TICK, advance_clocks, bind_clocks
from offbeat.evidence.expectation.forecaster import detach
from offbeat.evidence.expectation.offline import learn_history
from offbeat.evidence.expectation.records import OUTLOOK, Outlook
from offbeat.evidence.pieces import BLOCK_ROWS, Piece, States, as_states
from offbeat.evidence.routine import ROUTINE, bind_routine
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
        self.outlook = Outlook(np.empty((channels, rows), OUTLOOK), np.empty((channels, rows, 2)))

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
        self.outlook.scales[:, span] = outlook.scales[index]
        self.changes += step.events[index]
        self.done = span.stop

    def result(self) -> Assessment:
        return Assessment(self.scores, self.by_channel, self.values, self.outlook, admitted(self.changes))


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
        length = values.shape[2]
        if length > BLOCK_ROWS:  # a trial on copies finds the first revision
            ticks = advance_clocks(states["clock"].copy(), seconds, utc_offsets)
            given = states["counters"].copy(), values.copy(), ticks["elapsed"], ticks["step"], states["seen"]
            length = bind_rates(*given)() or length
        stepper = Stepper(self, states, length)
        stepper.values[:], stepper.seconds[:], stepper.utc_offsets[:] = (
            part[..., :length] for part in (values, seconds, utc_offsets)
        )
        return stepper()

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

    def restart(self, states: States, is_revised: Any) -> None:
        """What a channel learned of totals says nothing of rates, nor the other way round."""
        streams, channels = np.nonzero(is_revised)
        for name in self._of_channels:
            states[name][streams, channels] = self._fresh[name][0, channels]
        for name in self._of_all_channels:
            states[name][streams] = self._blank[name]
        events = states["events"]
        events["adopted"] |= np.take_along_axis(is_revised, events["channel"], 1) & events["ongoing"]


class Stepper:
    """The path of a piece from values to events, bound to some streams and a number of rows.

    Fill `values`, `seconds` and `utc_offsets`, and call it. Binding takes far longer than scoring one row does, so it
    can be filled and called again, which overwrites the last `Step`.
    """

    def __init__(self, engine: Engine, states: States, length: int) -> None:
        config, shape, has_head = (
            engine.causal.config,
            (len(states), engine.channels, length),
            bool(engine.forecaster.judge),
        )
        values = self.values = np.empty(shape)
        self.seconds, self.utc_offsets, scores = np.empty((3, len(states), length))
        ticks, ratios = np.empty(scores.shape, TICK), np.empty(scores.shape, RATIOS)
        piece, outlook = Piece.empty(*shape, engine.causal.context), Outlook.empty(shape)

        self._advance_clocks = bind_clocks(states["clock"], self.seconds, self.utc_offsets, ticks)
        self._make_rates = bind_rates(states["counters"], values, ticks["elapsed"], ticks["step"], states["seen"])
        own, evidence = engine.causal.bind(states, piece)
        own = [repair.bind_repair(states, values, self.seconds, piece), *own]
        expectation = [
            *engine.forecaster.bind(states, ticks, values, outlook),
            *engine.checker.bind(states, ticks, values, outlook),
        ]
        calls: list[Call] = [*own, *expectation]
        if length > BLOCK_ROWS:
            calls = [partial(run_on_cores, [partial(in_turn, own), partial(in_turn, expectation)])]

        sizes, records, weighing = evidence.by_channel.swapaxes(1, 2), outlook.records, config.weighing
        if has_head:
            usual = np.empty(shape, np.float32)
            calls.append(bind_routine(states["routine"], ticks, records, sizes, config.routine, usual))
            calls.append(bind_without_routine(evidence, usual, weighing))
        calls.append(engine.threshold.bind(states, piece.seen, ticks, evidence, ratios))
        calls.append(bind_weighing(evidence, ratios, records, has_head, weighing.live_shape_weight, weighing, scores))
        self._calls, self._found = calls, (scores, evidence.by_channel, values, outlook)
        self._follow_events = EventFollower(states, ticks, values, outlook, scores, sizes, engine.rules, config.tracker)
        self._restart = partial(engine.restart, states, states["counters"]["revised"])

    def __call__(self) -> Step:
        self._advance_clocks()
        is_revised = self._make_rates()
        in_turn(self._calls)
        events = self._follow_events()
        if is_revised:
            self._restart()
        return Step(*self._found, events)

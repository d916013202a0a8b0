"""Advance many streams of one model in vectorised steps."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from offbeat.alarms.drift import TRAILING_BLOCKS, lift
from offbeat.alarms.scale import LEAST_LINE, to_alarm_scale
from offbeat.alarms.spot import BLOCK_ROWS, fit_tails
from offbeat.data.arrays import Flags, Floats
from offbeat.detectors.evidence import Assessment, Causal, States
from offbeat.detectors.hardware import run_on_cores
from offbeat.detectors.streams import repair
from offbeat.errors import InputError

REMEMBERED_BLOCKS = 256
"""The threshold follows the peaks of this many blocks."""
PRIOR_BLOCKS = 12
LEEWAY = 1.5
"""How far a stream's own peaks may move its line from the calibrated one."""
STEP_POINTS = 1024
STEP_CHANNELS = 128
PRIMING_ROWS = 4096

State: TypeAlias = NDArray[np.uint8]
"""The bytes of one stream's record."""


@dataclass(frozen=True)
class Arrival:
    """New rows for one stream."""

    state: State
    values: Floats
    """Float64 (rows, channels), with NaN where missing."""
    seconds: Floats | None = None


class Engine:
    """Everything that changes a stream happens at multiples of `BLOCK_ROWS` from its start, so chunking cannot matter.

    `counters` marks the channels that are running totals; with None, each stream finds its own.
    """

    def __init__(self, causal: Causal, channels: int, events_per_row: float, counters: Flags | None) -> None:
        self.causal, self.channels, self.events_per_row = causal, channels, events_per_row
        self.prior = causal.prior(channels)
        self.finds_counters = counters is None
        maxima = np.full(REMEMBERED_BLOCKS, np.nan)
        maxima[-PRIOR_BLOCKS:] = self.prior.floor
        line = max(self.prior.level(events_per_row), LEAST_LINE)
        fields: dict[str, Any] = {
            "seen": np.int64(0),
            "maxima": maxima,
            "block_maximum": np.float64("nan"),
            "line": np.full(1, line),
            "lift": np.zeros(1),
        }
        fields |= causal.initial(channels) | repair.initial(np.zeros(channels, bool), causal.context)
        self.dtype = np.dtype([(name, value.dtype, value.shape) for name, value in fields.items()], align=True)
        self._fresh = self._record(fields)
        if causal.history is not None:
            history = causal.history[-PRIMING_ROWS:]
            self.advance([Arrival(self._fresh, history[len(history) % BLOCK_ROWS :])])
        # History teaches what is normal, but a new stream does not carry on from its last row.
        unstarted = repair.initial(np.zeros(channels, bool) if counters is None else counters, causal.context)
        for name, value in unstarted.items():
            self._fresh.view(self.dtype)[name] = value

    def new_state(self) -> State:
        return self._fresh.copy()

    def dump(self, state: State) -> bytes:
        record = state.view(self.dtype)
        return safetensors.numpy.save({name: np.ascontiguousarray(record[name]) for name in self.dtype.names or ()})

    def load(self, data: bytes) -> State:
        fields = safetensors.numpy.load(data)
        expected = {name: (1, *self.dtype[name].shape) for name in self.dtype.names or ()}
        if {name: value.shape for name, value in fields.items()} != expected:
            raise InputError("The stream's state is from another model or release. Delete the stream to start again.")
        return self._record(fields)

    def advance(self, arrivals: Sequence[Arrival]) -> list[Assessment]:
        """Score each stream's new rows, and update its state in place."""
        results = [Assessment(np.empty(len(one.values)), np.empty(one.values.shape, np.float32)) for one in arrivals]
        seen = [int(one.state[:8].view(np.int64)[0]) for one in arrivals]  # the first field
        done = [0] * len(arrivals)
        active = [index for index, one in enumerate(arrivals) if len(one.values)]
        while active:
            by_length = defaultdict(list)
            for index in active:
                to_boundary = BLOCK_ROWS - (seen[index] + done[index]) % BLOCK_ROWS
                by_length[min(to_boundary, len(arrivals[index].values) - done[index])].append(index)
            for length, members in by_length.items():
                size = max(1, min(STEP_POINTS // length, STEP_CHANNELS) // self.channels)
                pieces = [(arrivals[i], results[i], slice(done[i], done[i] + length)) for i in members]
                run_on_cores(
                    [partial(self._step, pieces[first : first + size]) for first in range(0, len(pieces), size)]
                )
                for index in members:
                    done[index] += length
            active = [index for index in active if done[index] < len(arrivals[index].values)]
        return results

    def _step(self, pieces: list[tuple[Arrival, Assessment, slice]]) -> None:
        records = np.stack([arrival.state for arrival, _, _ in pieces])
        states = records.view(self.dtype)[:, 0]
        values = np.stack([arrival.values[span] for arrival, _, span in pieces]).swapaxes(1, 2)
        length = values.shape[2]
        untimed = np.full(length, np.nan)
        seconds = np.stack([untimed if one.seconds is None else one.seconds[span] for one, _, span in pieces])

        missing = repair.take_in(states, values, seconds)
        rows, ages = states["rows"][..., BLOCK_ROWS - length :], states["ages"][..., -length:]
        evidence = self.causal.score(states, rows, ages * ~missing)
        scores = to_alarm_scale(evidence.score / states["line"], evidence.focus > states["line"] + states["lift"])
        states["block_maximum"] = np.fmax(states["block_maximum"], np.fmax.reduce(evidence.focus, 1))
        states["seen"] += length
        ended = states["seen"] % BLOCK_ROWS == 0
        if ended.all():
            self._end_block(states)
        elif ended.any():
            subset = records[ended]
            self._end_block(subset.view(self.dtype)[:, 0])
            records[ended] = subset
        for (arrival, result, span), record, score, by_channel in zip(
            pieces, records, scores, evidence.by_channel, strict=True
        ):
            arrival.state[:], result.score[span], result.by_channel[span] = record, score, by_channel

    def _end_block(self, states: States) -> None:
        if self.finds_counters and (deciding := states["seen"] == BLOCK_ROWS).any():
            repair.recognise_counters(states, deciding)
        self.causal.learn(states, states["rows"], states["ages"])
        shifted = np.concatenate([states["maxima"][:, 1:], states["block_maximum"][:, None]], 1)
        states["maxima"] = np.where(np.isnan(shifted[:, -1:]), states["maxima"], shifted)
        states["block_maximum"] = np.nan
        states["lift"] = lift(states["maxima"][:, -TRAILING_BLOCKS:], self.prior.floor, states["line"][:, 0])[:, None]
        # Alarms are not learned from in full, and the lift rather than the floor answers for a lasting rise.
        tails = fit_tails(np.minimum(states["maxima"], states["line"]), self.prior)
        calibrated = self.prior.level(self.events_per_row)
        line = tails.level(self.events_per_row).clip(calibrated / LEEWAY, calibrated * LEEWAY)
        states["line"] = line.clip(LEAST_LINE)[:, None]

    def _record(self, fields: dict[str, Any]) -> State:
        record = np.zeros(1, self.dtype)
        for name, value in fields.items():
            record[name] = value
        return record.view(np.uint8)

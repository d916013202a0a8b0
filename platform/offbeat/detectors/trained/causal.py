"""A windowed detector on streams: each row is judged as the last of its window."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch

from offbeat.alarms.spot import Tail
from offbeat.data.arrays import Floats
from offbeat.detectors.config import DetectorConfig
from offbeat.detectors.trained.network import WindowNetwork
from offbeat.evidence.pieces import BLOCK_ROWS, Fields, Piece, States
from offbeat.evidence.scores import Evidence
from offbeat.streams.causal import LiveEvidence


class ErrorScorer(Protocol):
    """The part of `Windowed` that scales rows and turns errors into scores."""

    def scale(self, channels: Floats) -> Floats: ...

    def combine(self, errors: Floats, aside: Floats, running: Any) -> tuple[Floats, Floats]: ...

    def running(self) -> dict[str, Floats]: ...

    def adapt(self, running: Any, errors: Floats, aside: Floats) -> None: ...


@dataclass(frozen=True)
class CausalWindows:
    detector: ErrorScorer
    config: DetectorConfig
    network: WindowNetwork
    tail: Tail
    priming_rows = 0

    @property
    def context(self) -> int:
        return self.network.window - 1

    def initial(self, channels: int) -> Fields:
        block = {"errors": np.zeros((BLOCK_ROWS, channels), np.float32), "aside": np.zeros(BLOCK_ROWS, np.float32)}
        return block | self.detector.running()

    def prior(self, channels: int) -> Tail:
        return self.tail

    def bind(self, states: States, piece: Piece) -> LiveEvidence:
        evidence = Evidence.empty(piece.ages.shape, takes_verdicts=True)
        return LiveEvidence([partial(self._judge, states, piece, evidence)], evidence)

    @torch.inference_mode()
    def _judge(self, states: States, piece: Piece, evidence: Evidence) -> None:
        streams, channels, length = piece.ages.shape
        scaled = np.nan_to_num(self.detector.scale(piece.rows))
        windows = torch.from_numpy(scaled).unfold(2, self.context + 1, 1).permute(0, 2, 3, 1).flatten(0, 1)
        errors, aside = (part[:, -1] for part in self.network.run(windows))
        warm = piece.seen[:, None] + np.arange(length) >= self.context
        counts = warm[..., None] & ((piece.ages > self.context) & ~piece.missing).swapaxes(1, 2)
        errors, aside = np.where(counts, errors.reshape(streams, length, channels), np.nan), aside.reshape(streams, -1)
        score, evidence.by_channel[:] = self._scores(states, piece, errors, aside)
        evidence.ranking_score[:] = evidence.alarm_score[:] = np.where(warm, score, np.nan)
        # After a gap, a window is not whole for a while. The expectation stands in until it is.
        np.logical_and(warm[:, None], piece.ages <= self.context, out=evidence.takes_verdict)

    def migrate(self, states: States, stored: Fields) -> bool:
        return False  # the fields are as they have always been

    def _scores(self, states: States, piece: Piece, errors: Floats, aside: Floats) -> tuple[Floats, Floats]:
        """Block by block, if the detector goes on learning."""
        if not (names := list(self.detector.running())):
            return self.detector.combine(errors, aside, states)
        score, by_channel, ended = np.empty(aside.shape), np.empty_like(errors), piece.ends_block
        for stop in piece.stops:
            block = np.s_[:, max(stop - BLOCK_ROWS, 0) : stop]
            score[block], by_channel[block] = self.detector.combine(errors[block], aside[block], states)
            for name, part in (("errors", errors[block]), ("aside", aside[block])):
                states[name] = np.concatenate([states[name], part], 1)[:, -BLOCK_ROWS:]
            if ended.any():
                running = {name: states[name][ended] for name in names}
                self.detector.adapt(running, states["errors"][ended], states["aside"][ended])
                for name in names:
                    states[name][ended] = running[name]
        return score, by_channel

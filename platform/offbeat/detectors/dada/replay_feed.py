"""The stream network's training data: windows with injected anomalies, each replayed as a new stream."""

from typing import Self

import numpy as np
from numpy.random import Generator

from offbeat.corpus.shards import Split
from offbeat.data.arrays import Arrays
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.feed import Source, WindowFeed
from offbeat.detectors.dada.stream_network import describe
from offbeat.evidence.nearest_windows import live_state
from offbeat.evidence.nearest_windows.live import bind_windows
from offbeat.evidence.pieces import Piece, as_states

ROUNDS = 5


class ReplayFeed(WindowFeed):
    @classmethod
    def of(cls, source: Source, config: DadaConfig) -> Self:
        """Its `config` has the settings of `stream_training` in place of the network's."""
        own = config.stream_training.model_dump()
        return cls(source, config.updated(**own, patch=2, rounds=ROUNDS, patience=0, precision="float32"))

    def windows(self, split: Split, count: int, rng: Generator) -> Arrays:
        windows = super().windows(split, count, rng)
        values = windows["dirty"].astype(np.float64)
        ages = np.arange(1, values.shape[1] + 1)[None, None]
        found = np.empty(values.shape, live_state.NOVELTY)
        for rows, judged in zip(values[:, None, None], found[:, None, None], strict=True):
            piece = Piece(rows, ages, ages == 0, np.zeros(1, np.int64))
            bind_windows(as_states(live_state.initial(1)), piece, self.config.live_windows, judged)()
        is_warm = ~np.isnan(found["novelty"][..., 0])
        return {"features": describe(values, found), "label": windows["label"], "is_warm": is_warm.astype(np.float32)}

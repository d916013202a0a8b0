"""A windowed detector on streams: each row is judged as the last of its window."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from offbeat.alarms.spot import BLOCK_ROWS, Tail
from offbeat.data.arrays import Floats, Ints
from offbeat.detectors.evidence import Evidence, States
from offbeat.detectors.trained.network import WindowNetwork

if TYPE_CHECKING:
    from offbeat.detectors.trained.windowed import Windowed


@dataclass(frozen=True)
class CausalWindows:
    detector: "Windowed"
    network: WindowNetwork
    tail: Tail
    history = None

    @property
    def context(self) -> int:
        return self.network.window - 1

    def initial(self, channels: int) -> dict[str, NDArray[Any]]:
        block = {"errors": np.zeros((BLOCK_ROWS, channels), np.float32), "aside": np.zeros(BLOCK_ROWS, np.float32)}
        return block | self.detector.running()

    def prior(self, channels: int) -> Tail:
        return self.tail

    def score(self, states: States, rows: Floats, ages: Ints) -> Evidence:
        streams, channels, length = ages.shape
        scaled = self.detector.scale(rows)
        scaled[states["absent"][..., 0] > states["seen"][:, None] + length] = 0  # a channel that has never had a value
        windows = torch.from_numpy(scaled).unfold(2, self.context + 1, 1).permute(0, 2, 3, 1).flatten(0, 1)
        errors, aside = (part[:, -1] for part in self.network.run(windows))
        warm = states["seen"][:, None] + np.arange(length) >= self.context
        counts = warm[..., None] & (ages.swapaxes(1, 2) > self.context)
        errors, aside = np.where(counts, errors.reshape(streams, length, channels), np.nan), aside.reshape(streams, -1)
        for name, piece in (("errors", errors), ("aside", aside)):
            states[name] = np.concatenate([states[name][:, length:], piece], 1)
        score, by_channel = self.detector.combine(errors, aside, states)
        score = np.where(warm, score, np.nan).astype(np.float64)
        return Evidence(score, score, by_channel)

    def learn(self, states: States, rows: Floats, ages: Ints) -> None:
        self.detector.adapt(states, states["errors"], states["aside"])

"""DADA on streams: the memory judges every row, and the network looks back at the end of each block."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from offbeat.alarms.spot import BLOCK_ROWS, Tail
from offbeat.data.arrays import Floats, Ints
from offbeat.detectors.dada import bank
from offbeat.detectors.dada.bank import WIDTHS
from offbeat.detectors.dada.line import for_channels
from offbeat.detectors.dada.memory import contrast
from offbeat.detectors.dada.network import DadaNetwork
from offbeat.detectors.dada.offline import over_channels
from offbeat.detectors.evidence import Evidence, States
from offbeat.detectors.scaling import centre_and_range, skew_of_noise, tame

DESCRIPTOR_WEIGHTS = np.array([[0.6], [1.4]])
"""For statistics and for shapes."""
ADAPTATION_BLOCKS = 128
WARM_UP_BLOCKS = 2
SKEW_ROWS = 96
ALARMING_WIDTH = 64
WIDTH_POWER = 0.3
NETWORK_ROWS = 256
NETWORK_WEIGHT = 3.0
STRONGEST_WIDTH_SHARE = 0.6
PRIOR = Tail(floor=1.9, shape=0.15, scale=1.1, peaks_per_row=0.0055)
"""Measured on calm generated series. The memory sets it, so it holds for any weights."""


@dataclass(frozen=True)
class CausalDada:
    """Arrays' axes run streams, channels, widths, features or descriptors, rows."""

    network: DadaNetwork
    history: Floats | None
    context: int = NETWORK_ROWS

    def initial(self, channels: int) -> dict[str, NDArray[Any]]:
        each = (channels, len(WIDTHS))
        return bank.initial(channels) | {
            "distances": np.full((*each, 2, BLOCK_ROWS), np.nan, np.float32),
            "usual": np.zeros((*each, 2, 1)),
            "spread": np.zeros((*each, 2, 1)),
            "measured": np.zeros((*each, 1, 1), np.int64),
            "network": np.zeros((channels, 1)),
            "skew": np.ones((channels, 1)),
        }

    def prior(self, channels: int) -> Tail:
        return for_channels(PRIOR, channels)

    def score(self, states: States, rows: Floats, ages: Ints) -> Evidence:
        length = ages.shape[2]
        queries = bank.describe(states, rows, length)
        distances = bank.search(states, queries)
        distances[np.isinf(distances) | (ages[:, :, None, None] <= WIDTHS[:, None, None])] = np.nan
        for name, piece in (("block", queries), ("distances", distances)):
            states[name] = np.concatenate([states[name][..., length:], piece], -1)

        ready = states["measured"] >= WARM_UP_BLOCKS
        novelty = np.nan_to_num(contrast(distances, states["usual"], states["spread"]) * ready)
        novelty /= states["skew"][..., None, None]
        by_width = (novelty * DESCRIPTOR_WEIGHTS).sum(3)
        network = NETWORK_WEIGHT * states["network"] * (ages >= BLOCK_ROWS)
        # Wide windows stay novel long after a spike has passed, so they rank but do not alarm.
        placed = _over_widths(by_width[:, :, WIDTHS <= ALARMING_WIDTH]) + network
        broad = np.maximum(_over_widths(by_width * (WIDTHS[:, None] / 32).clip(1) ** WIDTH_POWER) + network, placed)
        warm = np.where(ready.any((1, 2, 3)), 0, np.nan)
        return Evidence(over_channels(broad) + warm, over_channels(placed) + warm, placed.clip(0).swapaxes(1, 2))

    def learn(self, states: States, rows: Floats, ages: Ints) -> None:
        bank.anchor(states, rows, ages)
        bank.remember(states, ages)
        bank.reweigh(states)
        _adapt(states)
        _follow_skew(states, rows, ages[..., -1])
        self._look_back(states, rows, ages[..., -1])

    def _look_back(self, states: States, rows: Floats, ages: Ints) -> None:
        config = self.network.config
        length = min(NETWORK_ROWS, config.window) // config.patch * config.patch
        states["network"] = 0
        if (unbroken := ages >= length).any():
            windows = rows[unbroken][:, -length:]
            tensor = torch.from_numpy(tame(windows, *centre_and_range(windows))).to(self.network.mask_token.device)
            evidence = torch.cat([self.network(batch) for batch in tensor.split(64)])
            states["network"][unbroken] = evidence[:, -BLOCK_ROWS:].mean(1, keepdim=True).cpu().numpy()


def _adapt(states: States) -> None:
    """Follow the usual distance and its spread, letting no block pull them far."""
    distances, usual, spread = states["distances"], states["usual"], states["spread"]
    valid = ~np.isnan(distances)
    count = valid.sum(-1, keepdims=True)
    states["measured"] += count[..., :1, :] >= BLOCK_ROWS // 4
    measured = states["measured"]
    rate = (count >= BLOCK_ROWS // 4) * np.maximum(2 / (measured + 1), 1 / ADAPTATION_BLOCKS)
    capped = np.where(
        measured > WARM_UP_BLOCKS, np.minimum(distances, usual + 4 * spread + 0.2 * usual + 0.03), distances
    )
    usual += rate * (np.nansum(capped, -1, keepdims=True) / count.clip(1) - usual)
    spread += rate * (1.6 * np.nansum(np.abs(capped - usual), -1, keepdims=True) / count.clip(1) - spread)


def _follow_skew(states: States, rows: Floats, ages: Ints) -> None:
    """Skewed noise is full of spikes, so its evidence counts for less."""
    unbroken = ages >= SKEW_ROWS
    ratio = skew_of_noise(rows[unbroken][:, -SKEW_ROWS:])[2].clip(max=5)
    rate = np.maximum(1 / states["measured"][:, :, 0, 0].clip(1), 1 / 16)[unbroken]
    states["skew"][unbroken] += rate * (ratio - states["skew"][unbroken])


def _over_widths(curves: Floats) -> Floats:
    return STRONGEST_WIDTH_SHARE * curves.max(2) + (1 - STRONGEST_WIDTH_SHARE) * curves.mean(2)

"""DADA on streams: the memory judges every row, and the network looks back at the end of each block."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from offbeat.alarms.spot import BLOCK_ROWS, Tail, sorted_share
from offbeat.data.arrays import Floats, Ints
from offbeat.detectors.dada.descriptors import STATISTICS, windows_of
from offbeat.detectors.dada.line import for_channels
from offbeat.detectors.dada.memory import contrast
from offbeat.detectors.dada.network import DadaNetwork
from offbeat.detectors.dada.offline import over_channels
from offbeat.detectors.evidence import Evidence, States
from offbeat.detectors.scaling import centre_and_range, skew_of_noise, tame

WIDTHS = np.array([8, 16, 32, 64, 128, 256])
FEATURES = 2 * STATISTICS
"""The statistics, and a shape of as many points."""
SPAN = 4
"""Where the statistics hold a window's highest less its lowest value."""
BANK = 256
HORIZON = 8192
"""The bank is an even sample of all windows so far, and later of about this many of the latest."""
DELAY = 64
"""A window serves as a reference only after this many rows, so that an incident does not vouch for itself."""
NEIGHBOURS = 2
DESCRIPTOR_WEIGHTS = np.array([[0.6], [1.4]])
ADAPTATION_BLOCKS = 128
WARM_UP_BLOCKS = 2
ABSURD_DISTANCE = 200
LEAST_SPAN = 1e-3
CACHE_POINTS = 6
"""How many banks are searched at once, so that they stay in the processor's cache."""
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
        return {
            "origin": np.full((channels, 1), np.nan),
            "unit": np.zeros((channels, 1)),
            "bank": np.zeros((*each, FEATURES, BANK), np.float32),
            "stored_at": np.full((*each, BANK), np.inf),
            "offered": np.zeros((*each, 1), np.int64),
            "weights": np.zeros((*each, FEATURES, 1), np.float32),
            "block": np.zeros((*each, FEATURES, BLOCK_ROWS), np.float32),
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
        queries = _describe(states, rows, length)
        now = states["seen"][:, None, None, None] + np.arange(1, length + 1)
        usable_until = now - WIDTHS[:, None] - np.minimum(now // 4, DELAY)
        step = max(1, CACHE_POINTS // (ages.shape[1] * -(-length // 8)))
        parts = (slice(first, first + step) for first in range(0, len(states), step))
        distances = np.concatenate([_nearest(states[part], queries[part], usable_until[part]) for part in parts])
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
        if (starting := np.isnan(states["origin"][..., 0]) & (ages[..., -1] >= WIDTHS[0])).any():
            recent = rows[starting][:, -WIDTHS[0] :]
            states["origin"][starting] = np.median(recent, 1, keepdims=True)
            states["unit"][starting] = np.median(np.abs(np.diff(recent)), 1, keepdims=True)
            states["block"][starting] = _describe(states, rows, BLOCK_ROWS)[starting]
        _remember(states, ages)
        _reweigh(states)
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


def _describe(states: States, rows: Floats, length: int) -> Floats:
    """The windows that end at each of the last `length` rows."""
    offsets = np.nan_to_num(rows[..., -WIDTHS[-1] - length :] - states["origin"])
    # A channel that starts constant takes its first change as its unit; until then, any unit gives zeros.
    newest = offsets[..., -length:]
    first_change = np.abs(np.take_along_axis(newest, (newest != 0).argmax(2, keepdims=True), 2))
    states["unit"] = np.where(states["unit"] > 0, states["unit"], first_change)
    scaled = (offsets / np.where(states["unit"] > 0, states["unit"], 1)).clip(-1e12, 1e12)
    described = [
        torch.cat(windows.describe(torch.arange(windows.count - length, windows.count)), 2)
        for windows in windows_of(torch.from_numpy(scaled).float().flatten(0, 1), WIDTHS.tolist(), STATISTICS)
    ]
    return torch.stack(described, 1).mT.unflatten(0, rows.shape[:2]).numpy()


def _nearest(states: States, queries: Floats, usable_until: Ints) -> Floats:
    """The mean distance to the nearest windows in the bank, by statistics and by shape."""
    # In float64, since the product cancels most digits of a near match.
    queries, bank = queries.astype(np.float64), states["bank"].astype(np.float64)
    weights = states["weights"].astype(np.float64)
    queries *= weights
    bank *= weights
    queries, bank = (part.reshape(*part.shape[:3], 2, STATISTICS, -1) for part in (queries, bank))
    squares = -2 * queries.mT @ bank
    squares += np.einsum("...fb,...fb->...b", bank, bank)[..., None, :]
    np.copyto(squares, np.inf, where=(states["stored_at"][..., None, :] > usable_until[..., None])[:, :, :, None])
    squares.partition(NEIGHBOURS - 1)
    nearest = squares[..., :NEIGHBOURS] + np.square(queries).sum(-2)[..., None]
    return np.sqrt(nearest.clip(0)).mean(-1).astype(np.float32)


def _remember(states: States, ages: Ints) -> None:
    """Offer the block's windows to the bank, by reservoir sampling on a hash of their row numbers."""
    # One absurd reading would set the scale of all that follows. It is kept only if it lasts, or all was constant.
    absurd = states["distances"][..., 0, :] > ABSURD_DISTANCE
    glitch = absurd & ~absurd[:, :, :1, -1:] & (states["weights"][..., -1, :] < 0.5 / LEAST_SPAN)
    whole = (ages[:, :, None] > WIDTHS[:, None]) & ~glitch
    number = states["offered"] + whole.cumsum(-1)
    states["offered"] = number[..., -1:]
    mixed = number.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = ((mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)) >> np.uint64(32)
    slots = np.where(number <= BANK, number - 1, mixed.astype(np.int64) % number.clip(1, HORIZON))
    stream, channel, width, row = taken = np.nonzero(whole & (slots < BANK))
    states["bank"][stream, channel, width, :, slots[taken]] = states["block"][stream, channel, width, :, row]
    states["stored_at"][stream, channel, width, slots[taken]] = states["seen"][stream] - BLOCK_ROWS + 1 + row


def _reweigh(states: States) -> None:
    """Weigh each statistic by its range in the bank, and shapes by the span of a large window."""
    statistics = np.where(np.isinf(states["stored_at"][..., None, :]), np.nan, states["bank"][..., :STATISTICS, :])
    ascending = np.sort(statistics).reshape(-1, BANK)
    counts = states["offered"].clip(max=BANK).repeat(STATISTICS)
    low, high = (
        np.nan_to_num(sorted_share(ascending, counts, share)).reshape(statistics.shape[:4]) for share in (0.02, 0.98)
    )
    span = high[..., SPAN, None] + LEAST_SPAN
    states["weights"][..., :STATISTICS, 0] = 4 / (high - low + 0.04 * span)
    states["weights"][..., STATISTICS:, 0] = 1 / span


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

"""A stream's memory: a bounded sample of its own windows. Axes run streams, channels, widths, features, rows."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from offbeat.alarms.spot import BLOCK_ROWS, sorted_share
from offbeat.data.arrays import Floats, Ints
from offbeat.detectors.dada.descriptors import STATISTICS, windows_of
from offbeat.detectors.evidence import States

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
ABSURD_DISTANCE = 200
LEAST_SPAN = 1e-3
CACHE_POINTS = 6
"""How many banks are searched at once, so that they stay in the processor's cache."""


def initial(channels: int) -> dict[str, NDArray[Any]]:
    each = (channels, len(WIDTHS))
    return {
        "origin": np.full((channels, 1), np.nan),
        "unit": np.zeros((channels, 1)),
        "bank": np.zeros((*each, FEATURES, BANK), np.float32),
        "stored_at": np.full((*each, BANK), np.inf),
        "offered": np.zeros((*each, 1), np.int64),
        "weights": np.zeros((*each, FEATURES, 1), np.float32),
        "block": np.zeros((*each, FEATURES, BLOCK_ROWS), np.float32),
    }


def anchor(states: States, rows: Floats, ages: Ints) -> None:
    """At a channel's first block with values, fix the origin and unit that keep its windows within float32."""
    if (starting := np.isnan(states["origin"][..., 0]) & (ages[..., -1] >= WIDTHS[0])).any():
        recent = rows[starting][:, -WIDTHS[0] :]
        states["origin"][starting] = np.median(recent, 1, keepdims=True)
        states["unit"][starting] = np.median(np.abs(np.diff(recent)), 1, keepdims=True)
        states["block"][starting] = describe(states, rows, BLOCK_ROWS)[starting]


def describe(states: States, rows: Floats, length: int) -> Floats:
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


def search(states: States, queries: Floats) -> Floats:
    """Distances (streams, channels, widths, 2, rows) for the piece that comes next."""
    length = queries.shape[-1]
    now = states["seen"][:, None, None, None] + np.arange(1, length + 1)
    usable_until = now - WIDTHS[:, None] - np.minimum(now // 4, DELAY)
    step = max(1, CACHE_POINTS // (queries.shape[1] * -(-length // 8)))
    parts = (slice(first, first + step) for first in range(0, len(states), step))
    return np.concatenate([_nearest(states[part], queries[part], usable_until[part]) for part in parts])


def _nearest(states: States, queries: Floats, usable_until: Ints) -> Floats:
    """The mean distance to the nearest windows in the bank, by statistics and by shape."""
    # In float64, since the product cancels most digits of a near match.
    known = states["bank"][..., :1]  # measuring from any one window keeps exact matches exact
    queries, bank = (np.subtract(part, known, dtype=np.float64) for part in (queries, states["bank"]))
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


def remember(states: States, ages: Ints) -> None:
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


def reweigh(states: States) -> None:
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

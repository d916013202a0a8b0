"""DADA's stream states of earlier format versions."""

import numpy as np

from offbeat.evidence.nearest_windows import live
from offbeat.evidence.nearest_windows.live_state import BANK, NOVELTY, POOLINGS, STATISTICS, LiveWindowSettings
from offbeat.evidence.pieces import Fields, Piece, States

UNCHANGED = ("seen", "rows", "ages", "absent", "times", "network")
MOVES_WITH_ORIGIN = np.array([1, 0, 1, -1, 0, 0, 0, 0])[:, None]
"""The mean, the highest value and the negated lowest."""


def from_version_1(states: States, stored: Fields, settings: LiveWindowSettings) -> bool:
    """Its bank and its recent rows carry over, and the rest of its state is learned again from those rows.

    Its alarm line was in other units, so that starts as a new stream's does.
    """
    if "block" not in stored or stored["rows"].shape != states["rows"].shape:
        return False
    for name in UNCHANGED:
        states[name] = stored[name]
    _carry_bank(states, stored)

    # Only the last gap is on record, and zeros stood for the rows before a channel's first.
    rows, length = states["rows"], states["rows"].shape[2]
    since_gap = (states["ages"][..., -1:] - np.arange(length)[::-1]).clip(max=np.arange(1, length + 1))
    ages = np.where(since_gap >= 0, since_gap, np.logical_or.accumulate(rows != 0, 2).cumsum(2))
    piece = Piece(rows, ages, ages == 0, states["seen"] - length)
    live.bind_windows(states, piece, settings, np.empty(ages.shape, NOVELTY))()
    return True


def _carry_bank(states: States, stored: Fields) -> None:
    """An even sample of it, in the origin and unit that a fitted model's history has already set, if any."""
    channels, levels = states["channels"], states["levels"]
    origin, unit = stored["origin"][..., 0], stored["unit"][..., 0]
    channels["origin"] = np.where(np.isnan(channels["origin"]), origin, channels["origin"])
    channels["unit"] = np.where(channels["unit"] > 0, channels["unit"], unit)
    new_unit = np.where(channels["unit"] > 0, channels["unit"], 1)
    scale, shift = (part[..., None, None, None] for part in (unit, np.nan_to_num(origin - channels["origin"])))

    offered = stored["offered"][..., 0]
    count = offered.clip(max=stored["stored_at"].shape[-1])
    slots = np.arange(BANK) * count.clip(BANK)[..., None] // BANK
    bank = np.take_along_axis(stored["bank"][..., :STATISTICS, :], slots[..., None, :], -1)
    levels["bank"] = (bank * scale + shift * MOVES_WITH_ORIGIN) / new_unit[..., None, None, None]
    levels["stored_at"] = np.nan_to_num(np.take_along_axis(stored["stored_at"], slots, -1), posinf=0)
    levels["stored"], levels["offered"] = count.clip(max=BANK), offered // POOLINGS

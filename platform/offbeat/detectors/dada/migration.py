"""DADA's stream states of earlier format versions."""

import numpy as np

from offbeat.detectors.dada import recall
from offbeat.detectors.streams.causal import Fields, Piece, States

UNCHANGED = ("seen", "rows", "ages", "absent", "times", "counter", "total", "network")


def from_version_1(states: States, stored: Fields) -> bool:
    """Its bank and its recent rows carry over, and the rest of the memory is learned again from those rows.

    Its alarm line was in other units, so that starts from the calibrated one.
    """
    if "block" not in stored or stored["rows"].shape != states["rows"].shape:
        return False
    for name in UNCHANGED:
        states[name] = stored[name]
    states["channels"], states["levels"] = recall.initial(states["levels"].shape[1]).values()
    for name in ("origin", "unit"):
        states["channels"][name] = stored[name][..., 0]

    levels, count = states["levels"], stored["offered"][..., 0].clip(max=stored["stored_at"].shape[-1])
    levels["stored"] = count.clip(max=recall.BANK)
    levels["offered"] = stored["offered"][..., 0] // recall.POOLINGS
    slots = np.arange(recall.BANK) * count.clip(recall.BANK)[..., None] // recall.BANK
    levels["bank"] = np.take_along_axis(stored["bank"][..., : recall.STATISTICS, :], slots[..., None, :], -1)
    levels["stored_at"] = np.nan_to_num(np.take_along_axis(stored["stored_at"], slots, -1), posinf=0)

    rows, length = states["rows"], states["rows"].shape[2]
    ages = (states["ages"][..., -1:] - np.arange(length)[::-1]).clip(0, np.arange(1, length + 1))
    recall.follow(states, Piece(rows, ages, ages == 0, states["seen"] - length))
    return True

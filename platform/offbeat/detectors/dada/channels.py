"""Choose the channels of a series that are worth scoring, and bring them to a common size."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from offbeat.data.arrays import Floats, Ints, interpolate_gaps
from offbeat.detectors.scaling import centre_and_range, filled, tame, unskew

GLITCH = 4.7
"""Tamed; about a hundred times the channel's range."""
GLITCH_WEIGHT = 30
MAX_GLITCH_ROWS = 8

Glitches: TypeAlias = tuple[tuple[Ints, ...], Floats]
"""Their channels and rows, and their evidence."""


@dataclass
class Channels:
    """The channels of one series that are worth scoring, tamed, with room for their evidence."""

    columns: list[int]
    values: Floats
    history: Floats | None
    glitches: Glitches
    broad: Floats
    placed: Floats
    unfamiliar: Floats


def prepare(values: Floats, history: Floats | None) -> Channels:
    known = 0 if history is None else len(history)
    columns: list[int] = []
    switches: list[int] = []
    tamed = np.empty((values.shape[1], known + len(values)), np.float32)
    step = max(1, 2**20 // tamed.shape[1])
    for first in range(0, values.shape[1], step):
        parts = [part[:, first : first + step].T for part in (history, values) if part is not None]
        channels = np.concatenate([filled(part) for part in parts], 1)
        present = np.logical_and.reduce([~np.isnan(part).all(1) for part in parts])
        varying = present & (np.ptp(channels, axis=1) > 0)
        binary = ((channels == 0) | (channels == 1)).all(1)
        unskew(channels)
        tamed[first : first + step] = tame(channels, *centre_and_range(channels))
        columns += (first + np.flatnonzero(varying)).tolist()
        switches += (first + np.flatnonzero(varying & binary)).tolist()
    if are_commands(len(switches), len(columns) - len(switches)):
        columns = sorted(set(columns) - set(switches))
    tamed = tamed[columns] if len(columns) < len(tamed) else tamed
    now = tamed[:, known:]
    room = (np.zeros(now.shape, np.float32) for _ in range(3))
    return Channels(columns, now, tamed[:, :known] if known else None, _take_out_glitches(now), *room)


def are_commands(switches: Any, measurements: Any) -> Any:
    """Where 0/1 channels outnumber the measurements they are commands and modes, whose changes are no faults."""
    return (measurements > 0) & (switches > measurements)


def _take_out_glitches(values: Floats) -> Glitches:
    """Bridge a few absurd readings in place, so that they cannot dwarf all else, and return evidence for them."""
    absurd = (values > GLITCH) | (values < -GLITCH)
    absurd &= absurd.sum(1, keepdims=True) < MAX_GLITCH_ROWS
    glitches = np.nonzero(absurd), GLITCH_WEIGHT * np.abs(values[absurd])
    for index in np.flatnonzero(absurd.any(1)):
        values[index] = interpolate_gaps(np.where(absurd[index], np.nan, values[index]))
    return glitches

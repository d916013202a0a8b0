"""Score whole series: every channel alone, in batches of equal length, and then together."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from offbeat.data.arrays import Floats
from offbeat.detectors.dada.fusion import fuse
from offbeat.detectors.dada.memory import novelty
from offbeat.detectors.dada.network import DadaNetwork
from offbeat.detectors.dada.relations import broken_relations, departure
from offbeat.detectors.dada.sliding import network_evidence
from offbeat.detectors.evidence import Evidence
from offbeat.detectors.hardware import compute_dtype, run_on_cores
from offbeat.detectors.scaling import centre_and_range, filled, tame, unskew

BATCH_POINTS = 2**16
PART_ROWS = 2**18
"""A longer channel is scored in parts, which bounds memory and keeps the references near in time."""
PART_MARGIN = 1024
STRONGEST_CHANNEL_SHARE = 0.2
RELATION_WEIGHT = 1.0
LOUD = 4.0
DEPARTURE_WEIGHT = 0.4


@dataclass
class Channels:
    """The channels of one series that are worth scoring, tamed, with room for their evidence."""

    columns: list[int]
    values: Floats
    history: Floats | None
    broad: Floats
    placed: Floats


class Piece(NamedTuple):
    """Rows `start` to `stop` of one channel, of which the rows `kept` are not margin."""

    owner: Channels
    channel: int
    start: int
    stop: int
    kept: slice


def score_series(network: DadaNetwork, series: Sequence[Floats], history: Floats | None) -> list[Evidence]:
    """Evidence for each of several (rows, channels), which does not depend on the others."""
    prepared = [_prepare(values, history) for values in series]
    batches = list(_batches(prepared))
    run_on_cores([partial(_score_batch, network, batch) for batch in batches])
    return [_combine(channels, values) for channels, values in zip(prepared, series, strict=True)]


def _prepare(values: Floats, history: Floats | None) -> Channels:
    known = 0 if history is None else len(history)
    columns, switches, tamed = [], [], np.empty((values.shape[1], known + len(values)), np.float32)
    step = max(1, 2**20 // tamed.shape[1])
    for first in range(0, values.shape[1], step):
        parts = [part[:, first : first + step].T for part in (history, values) if part is not None]
        channels = np.concatenate([filled(part) for part in parts], 1)
        present = np.logical_and.reduce([~np.isnan(part).all(1) for part in parts])
        varying = present & (np.ptp(channels, axis=1) > 0)
        binary = ((channels == 0) | (channels == 1)).all(1)
        unskew(channels)
        tamed[first : first + step] = tame(channels, *centre_and_range(channels))
        columns += list(first + np.flatnonzero(varying))
        switches += list(first + np.flatnonzero(varying & binary))
    # Where 0/1 channels outnumber the measurements they are commands and modes, whose changes are no faults.
    if 0 < len(columns) - len(switches) < len(switches):
        columns = sorted(set(columns) - set(switches))
    tamed = tamed[columns] if len(columns) < len(tamed) else tamed
    now = tamed[:, known:]
    return Channels(columns, now, tamed[:, :known] if known else None, np.empty_like(now), np.empty_like(now))


def _batches(prepared: list[Channels]) -> Iterator[list[Piece]]:
    by_length: dict[int, list[Piece]] = defaultdict(list)
    for owner in prepared:
        rows = owner.values.shape[1]
        parts = math.ceil(rows / PART_ROWS)
        for part in range(parts):
            kept = slice(part * rows // parts, (part + 1) * rows // parts)
            start, stop = max(kept.start - PART_MARGIN, 0), min(kept.stop + PART_MARGIN, rows)
            by_length[stop - start] += [Piece(owner, channel, start, stop, kept) for channel in range(len(owner.values))]
    for length, pieces in by_length.items():
        size = max(1, BATCH_POINTS // length)
        yield from (pieces[first : first + size] for first in range(0, len(pieces), size))


def _score_batch(network: DadaNetwork, pieces: list[Piece]) -> None:
    config, device = network.config, network.mask_token.device
    values = np.stack([piece.owner.values[piece.channel, piece.start : piece.stop] for piece in pieces])
    pasts = [piece.owner.history[piece.channel] for piece in pieces if piece.owner.history is not None]
    tensor = torch.from_numpy(values).to(device)
    history = torch.from_numpy(np.stack(pasts)).to(device) if pasts else None
    if config.memory_widths:
        dtype = compute_dtype(config.precision, device)
        # These two share the cores when there is only one batch; inside the pool they run in turn.
        jobs = [partial(network_evidence, network, tensor), partial(novelty, tensor, history, config.memory_widths, dtype)]
        broad, placed = fuse(values, *run_on_cores(jobs))
    else:
        broad = placed = run_on_cores([partial(network_evidence, network, tensor)])[0]
    for index, (owner, channel, start, _, kept) in enumerate(pieces):
        inner = slice(kept.start - start, kept.stop - start)
        owner.broad[channel, kept], owner.placed[channel, kept] = broad[index, inner], placed[index, inner]


def _combine(channels: Channels, values: Floats) -> Evidence:
    by_channel = np.zeros(values.shape[::-1], np.float32)
    if not channels.columns:
        return Evidence(np.zeros(len(values)), np.zeros(len(values)), by_channel.T)
    broad, placed, history = channels.broad, channels.placed, channels.history
    shared: Floats | float = 0.0
    if len(broad) > 1:
        # A channel that is often far from normal says less each time.
        loudness = np.maximum(broad.std(1, keepdims=True) / LOUD, 1)
        broad /= loudness
        placed /= loudness
        relations = RELATION_WEIGHT * broken_relations(channels.values, channels.values if history is None else history)
        broad += relations
        placed += relations
        if history is not None:
            shared = DEPARTURE_WEIGHT * departure(channels.values, history)
    if (missing := np.isnan(values).T[channels.columns]).any():
        broad[missing] = placed[missing] = 0
    by_channel[channels.columns] = placed
    return Evidence(over_channels(broad) + shared, over_channels(placed) + shared, by_channel.clip(0, out=by_channel).T)


def over_channels(curves: Floats) -> Floats:
    """One curve from (..., channels, rows). The strongest channel counts extra, since most faults touch few."""
    return (STRONGEST_CHANNEL_SHARE * curves.max(-2) + (1 - STRONGEST_CHANNEL_SHARE) * curves.mean(-2)).astype(np.float64)


def quieter_for(channels: int) -> float:
    """How the spread of normal evidence shrinks as channels are averaged."""
    return 0.35 + 0.65 / max(channels, 1)

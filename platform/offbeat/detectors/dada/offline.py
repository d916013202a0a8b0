"""Score whole series: every channel alone, in batches of equal length, and then together."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from offbeat.data.arrays import Floats
from offbeat.detectors.dada.config import DadaConfig, LengthSettings
from offbeat.detectors.dada.fusion import Curves, fuse
from offbeat.detectors.dada.network import DadaNetwork
from offbeat.detectors.dada.sliding import network_evidence
from offbeat.evidence.channels import Channels, idle_weights, over_channels, prepare
from offbeat.evidence.nearest_windows.offline import Novelty, novelty
from offbeat.evidence.points import Points, point_evidence
from offbeat.evidence.relations import broken_relations, departure
from offbeat.evidence.scores import Evidence
from offbeat.hardware import run_on_cores

BATCH_POINTS = 2**16
BATCHES_PER_CORE = 4
"""Bounds the evidence, and the copies of a history, that are held at once."""


class Piece(NamedTuple):
    """Rows `start` to `stop` of one channel, of which the rows `kept` are not margin."""

    owner: Channels
    channel: int
    start: int
    stop: int
    kept: slice


def score_series(
    network: DadaNetwork, series: Sequence[Floats], history: Floats | None, wander: Floats | None = None
) -> list[Evidence]:
    """Evidence for each of several (rows, channels), which does not depend on the others.

    `wander` is how far each channel of the history drifts.
    """
    config = network.config
    prepared = prepare(series, history, config)
    batches, together = list(_batches(prepared, config.lengths)), BATCHES_PER_CORE * torch.get_num_threads()
    for first in range(0, len(batches), together):
        _score_batches(network, batches[first : first + together])
    return [_combine(channels, values, wander, config) for channels, values in zip(prepared, series, strict=True)]


def _batches(prepared: list[Channels], settings: LengthSettings) -> Iterator[list[Piece]]:
    by_length: dict[int, list[Piece]] = defaultdict(list)
    for owner in prepared:
        rows = owner.values.shape[1]
        parts = math.ceil(rows / settings.part_rows)
        for part in range(parts):
            kept = slice(part * rows // parts, (part + 1) * rows // parts)
            start, stop = max(kept.start - settings.part_margin, 0), min(kept.stop + settings.part_margin, rows)
            by_length[stop - start] += [
                Piece(owner, channel, start, stop, kept) for channel in range(len(owner.values))
            ]
    for length, pieces in by_length.items():
        size = max(1, BATCH_POINTS // length)
        yield from (pieces[first : first + size] for first in range(0, len(pieces), size))


def _score_batches(network: DadaNetwork, batches: list[list[Piece]]) -> None:
    """Each kind of evidence is a job of its own, the longest first, so that even one batch keeps the cores busy."""
    config = network.config
    inputs = [_stack(pieces) for pieces in batches]
    jobs: list[Callable[[], Any]] = [partial(network_evidence, network, values) for values, _ in inputs]
    if config.memory_widths:
        jobs += [partial(novelty, *given, config.memory_widths, config.nearest_windows) for given in inputs]
        jobs += [partial(point_evidence, values, config.points) for values, _ in inputs]
    found = run_on_cores(jobs)
    run_on_cores(
        [partial(_store, pieces, config, *found[index :: len(batches)]) for index, pieces in enumerate(batches)]
    )


def _stack(pieces: list[Piece]) -> tuple[Floats, Floats | None]:
    """Their values, and their histories."""
    pasts = [piece.owner.history[piece.channel] for piece in pieces if piece.owner.history is not None]
    values = [piece.owner.values[piece.channel, piece.start : piece.stop] for piece in pieces]
    return np.stack(values), np.stack(pasts) if pasts else None


def _store(
    pieces: list[Piece], config: DadaConfig, head: Floats, windows: Novelty | None = None, points: Points | None = None
) -> None:
    ranking_score, alarm_score, from_fit = (
        fuse(windows, head, points, config.fusion) if windows and points else Curves(head, head)
    )
    for index, (owner, channel, start, _, kept) in enumerate(pieces):
        inner = slice(kept.start - start, kept.stop - start)
        owner.ranking_score[channel, kept] = ranking_score[index, inner]
        owner.alarm_score[channel, kept] = alarm_score[index, inner]
        if from_fit is not None:
            owner.from_fit[channel, kept] = from_fit[index, inner]


def _combine(channels: Channels, values: Floats, wander: Floats | None, config: DadaConfig) -> Evidence:
    by_channel = np.zeros(values.shape[::-1], np.float32)
    if not channels.columns:
        return Evidence(np.zeros(len(values)), np.zeros(len(values)), by_channel.T)
    ranking_score, alarm_score, history = channels.ranking_score, channels.alarm_score, channels.history
    is_steady = np.ones(len(ranking_score), bool)
    if wander is not None and (wander[channels.columns] <= config.channel_weights.wander).any():
        is_steady = wander[channels.columns] <= config.channel_weights.wander
    if len(ranking_score) > 1:
        weights = idle_weights(channels.values, config.channel_weights)
        weights[~is_steady] = config.channel_weights.idle_weight
        channels.from_fit[~is_steady] = 0
        relations = broken_relations(channels.values, channels.values if history is None else history, config.relations)
        for curves in (ranking_score, alarm_score):
            curves *= weights
            curves += relations
    if (missing := np.isnan(values).T[channels.columns]).any():
        ranking_score[missing] = alarm_score[missing] = channels.from_fit[missing] = 0
    where, evidence = channels.glitches
    ranking_score[where] = alarm_score[where] = evidence
    ranking, alarm = (over_channels(curves, config.channel_weights) for curves in (ranking_score, alarm_score))
    from_fit = None
    if history is not None:
        shared = (
            departure(channels.values[is_steady], history[is_steady], config.relations) if is_steady.sum() > 1 else 0
        )
        from_fit = over_channels(channels.from_fit, config.channel_weights) + shared
        ranking, alarm, alarm_score = ranking + shared, alarm + from_fit, alarm_score + channels.from_fit
    by_channel[channels.columns] = alarm_score
    takes_verdict = None
    if config.alarm_head.enabled:
        takes_verdict = np.zeros(by_channel.shape, bool)
        takes_verdict[channels.columns] = True
    return Evidence(ranking, alarm, by_channel.clip(0, out=by_channel).T, from_fit, takes_verdict)

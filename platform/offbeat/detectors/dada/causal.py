"""DADA on streams: nearest windows score every row, and the network runs at the end of each block."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from offbeat.alarms.spot import Tail
from offbeat.data.arrays import Flags, Floats
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.line import for_channels
from offbeat.detectors.dada.live_fusion import fuse_live
from offbeat.detectors.dada.network import DadaNetwork
from offbeat.evidence.channels import ChannelWeightSettings, are_commands, over_channels
from offbeat.evidence.nearest_windows import live, live_state, migration
from offbeat.evidence.pieces import BLOCK_ROWS, Fields, Piece, States
from offbeat.evidence.scaling import centre_and_range, robust_scale
from offbeat.evidence.scores import Evidence

NETWORK_ROWS = 256
NETWORK_BATCH = 64

ZERO, ONE, OTHER = 1, 2, 4
"""Bits for the kinds of value that a channel has had."""
PRIOR_SWITCHES = 2
"""A young stream has not had the time to show that its 0/1 channels are steady."""


@dataclass(frozen=True)
class CausalDada:
    """Arrays' axes run streams, channels, widths, rows."""

    network: DadaNetwork
    calibration: Tail
    context: int = NETWORK_ROWS

    @property
    def config(self) -> DadaConfig:
        return self.network.config

    @property
    def priming_rows(self) -> int:
        return self.config.lengths.priming_rows

    def initial(self, channels: int) -> Fields:
        each = (channels, 1)
        commands: Fields = {"kinds": np.zeros(each, np.uint8), "switches": np.zeros((channels, 2), np.int64)}
        return {**live_state.initial(channels), "network": np.zeros(each), **commands}

    def prior(self, channels: int) -> Tail:
        tail = self.config.live_prior.tail if self._is_used.any() else self.calibration
        return for_channels(tail, channels, self.config.line)

    def jobs(self, states: States, piece: Piece) -> Sequence[Callable[[], Any]]:
        if not self._is_used.any():  # the calibration was fitted to each block's maximum
            return [partial(self._network_evidence, states, piece, torch.amax)]
        return [
            partial(live.follow, states, piece, self.config.live_windows),
            partial(self._network_evidence, states, piece, torch.mean),
        ]

    def combine(self, states: States, piece: Piece, parts: Sequence[Any]) -> Evidence:
        ranking_score, alarm_score, is_warm = self._fused(*parts) if self._is_used.any() else self._alone(piece, *parts)
        is_scored = ~piece.missing & ~_commands(states, piece, self.config.channel_weights)
        ranking_score, alarm_score = ranking_score * is_scored, alarm_score * is_scored
        ranking, alarm = (
            np.where(is_warm, over_channels(curves, self.config.channel_weights), np.nan)
            for curves in (ranking_score, alarm_score)
        )
        takes_verdict = is_scored if self.config.alarm_head.enabled else None
        return Evidence(ranking, alarm, alarm_score.clip(0).swapaxes(1, 2), takes_verdict=takes_verdict)

    def migrate(self, states: States, stored: Fields) -> bool:
        return migration.from_version_1(states, stored, self.config.live_windows)

    @cached_property
    def _is_used(self) -> Flags:
        """Which widths count."""
        return self.config.live_windows.widths_for(self.config.memory_widths)

    @property
    def _window_rows(self) -> int:
        return min(NETWORK_ROWS, self.config.window) // self.config.patch * self.config.patch

    def _fused(self, found: live_state.LiveNovelty, network: Floats) -> tuple[Floats, Floats, Flags]:
        """Each channel's ranking and alarm scores, and (streams, rows): whether the stream has warmed up."""
        is_warm = np.logical_or.reduce(~np.isnan(found.novelty[:, :, self._is_used.argmax()]), 1)
        return *fuse_live(found, network, self._is_used, self.config.live_fusion), is_warm

    def _alone(self, piece: Piece, network: Floats) -> tuple[Floats, Floats, Flags]:
        """As `_fused`, from the network alone."""
        rows_before = piece.seen[:, None] + np.arange(piece.length)
        return network, network, rows_before - rows_before % BLOCK_ROWS >= self._window_rows

    def _network_evidence(self, states: States, piece: Piece, reduce: Callable[..., torch.Tensor]) -> Floats:
        """(streams, channels, rows): the network's score for the last block that ended before each row."""
        if piece.is_within_block:
            return states["network"] * (piece.ages >= BLOCK_ROWS)
        length, scaling = self._window_rows, self.config.scaling
        due = (piece.ages[..., piece.stops - 1] >= length) & piece.ends_block[:, None, None]
        block_scores = np.zeros(due.shape)
        if due.any():
            stream, channel, block = np.nonzero(due)
            starts = self.context + piece.stops[block] - length
            windows = sliding_window_view(piece.rows, length, 2)[stream, channel, starts]
            scaled = robust_scale(windows, *centre_and_range(windows, scaling), scaling)
            tensor = torch.from_numpy(scaled).to(self.network.mask_token.device)
            evidence = torch.cat([self.network(batch) for batch in tensor.split(NETWORK_BATCH)])
            block_scores[due] = reduce(evidence[:, -BLOCK_ROWS:], 1).cpu().numpy()
        return piece.hold(states["network"], block_scores) * (piece.ages >= BLOCK_ROWS)


def _commands(states: States, piece: Piece, settings: ChannelWeightSettings) -> Flags:
    """Where a channel has only ever been 0 or 1, and such channels are taken for commands."""
    values = piece.rows[..., -piece.length :]
    if values.shape[1] < 3:  # too few to outnumber a measurement
        return np.zeros(values.shape, bool)
    kinds = (ZERO * (values == 0) + ONE * (values == 1)).astype(np.uint8)
    kinds[(kinds == 0) & ~np.isnan(values)] = OTHER
    kinds = np.bitwise_or.accumulate(kinds, 2) | states["kinds"]
    states["kinds"] = kinds[..., -1:]
    is_continuous = (kinds & OTHER) > 0
    is_binary = kinds == (ZERO | ONE)
    has_switched = (is_binary & (values != piece.rows[..., -piece.length - 1 : -1])).any(1, keepdims=True)
    counts = states["switches"][..., None] + np.stack([has_switched, np.ones_like(has_switched)], 2).cumsum(3)
    states["switches"] = counts[..., -1]
    share = (counts[:, :, 0] + PRIOR_SWITCHES) / counts[:, :, 1]
    numbers = is_binary.sum(1, keepdims=True), is_continuous.sum(1, keepdims=True)
    return ~is_continuous & are_commands(*numbers, share, settings)

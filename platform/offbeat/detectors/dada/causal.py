"""DADA on streams: nearest windows and the stream network score every row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from offbeat.alarms.spot import Tail
from offbeat.compilation import Call, Record
from offbeat.data.arrays import Flags, Floats
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.line import for_channels
from offbeat.detectors.dada.live_fusion import bind_fusion
from offbeat.detectors.dada.network import DadaNetwork
from offbeat.detectors.dada.stream_network import MEMORY, bind_stream_network
from offbeat.evidence import live_channels
from offbeat.evidence.nearest_windows import live_state, migration
from offbeat.evidence.nearest_windows.live import bind_windows
from offbeat.evidence.pieces import BLOCK_ROWS, Fields, Piece, States
from offbeat.evidence.scaling import centre_and_range, robust_scale
from offbeat.evidence.scores import Evidence
from offbeat.streams.causal import LiveEvidence

NETWORK_ROWS = 256
NETWORK_BATCH = 64


@dataclass(frozen=True)
class CausalDada:
    """The windowed `network` runs at the end of each block, if it has a weight or there are no nearest windows."""

    network: DadaNetwork
    stream_weights: Record
    calibration: Tail
    context: int = NETWORK_ROWS

    @property
    def config(self) -> DadaConfig:
        return self.network.config

    @property
    def priming_rows(self) -> int:
        return self.config.lengths.priming_rows

    def initial(self, channels: int) -> Fields:
        fields = {**live_state.initial(channels), "network": np.zeros((channels, 1)), **live_channels.initial(channels)}
        return fields | {"recurrent": np.zeros(channels, MEMORY)} if self._is_recurrent else fields

    def prior(self, channels: int) -> Tail:
        tail = self.config.live_prior.tail if self._is_used.any() else self.calibration
        return for_channels(tail, channels, self.config.line)

    def bind(self, states: States, piece: Piece) -> LiveEvidence:
        curves = np.zeros(piece.ages.shape, live_channels.CURVES)
        evidence = Evidence.empty(curves.shape, takes_verdicts=self.config.alarm_head.enabled)
        calls = (
            self._bind_fused(states, piece, curves)
            if self._is_used.any()
            else [partial(self._alone, states, piece, curves)]
        )
        combine = live_channels.bind_channels(states, piece, curves, self.config.channel_weights, evidence)
        return LiveEvidence([*calls, combine], evidence)

    def migrate(self, states: States, stored: Fields) -> bool:
        return migration.from_version_1(states, stored, self.config.live_windows)

    @cached_property
    def _is_used(self) -> Flags:
        """Which widths count."""
        return self.config.live_windows.widths_for(self.config.memory_widths)

    @property
    def _window_rows(self) -> int:
        return min(NETWORK_ROWS, self.config.window) // self.config.patch * self.config.patch

    @property
    def _is_recurrent(self) -> bool:
        return bool(self.config.live_fusion.stream_weight and self._is_used.any())

    def _bind_fused(self, states: States, piece: Piece, curves: Record) -> list[Call]:
        found, (windowed, recurrent) = np.empty(curves.shape, live_state.NOVELTY), np.zeros((2, *curves.shape))
        calls, settings = [bind_windows(states, piece, self.config.live_windows, found)], self.config.live_fusion
        if self._is_recurrent:
            calls.append(bind_stream_network(states["recurrent"], piece, found, self.stream_weights, recurrent))
        if settings.head_weight:
            calls.append(lambda: np.copyto(windowed, self._network_evidence(states, piece, torch.mean)))
        return [*calls, bind_fusion(found, windowed, recurrent, piece.seen, self._is_used, settings, curves)]

    def _alone(self, states: States, piece: Piece, curves: Record) -> None:
        """The calibration was fitted to each block's maximum."""
        curves["ranking"] = curves["alarm"] = self._network_evidence(states, piece, torch.amax)
        rows_before = piece.seen[:, None, None] + np.arange(piece.length)
        curves["is_warm"] = rows_before - rows_before % BLOCK_ROWS >= self._window_rows

    @torch.inference_mode()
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

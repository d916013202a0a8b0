"""A stream's alarm line, which follows its own peaks and rises with a lasting rise of its scores."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d

from offbeat.alarms.budget import Budget
from offbeat.alarms.drift import DriftSettings, lift
from offbeat.alarms.scale import LEAST_LINE
from offbeat.alarms.spot import SpotSettings, Tail, fit_tails
from offbeat.data.arrays import Floats
from offbeat.evidence.clock import UNTIMED_STEP
from offbeat.evidence.pieces import Fields, Piece, States
from offbeat.evidence.scores import Evidence
from offbeat.settings import SettingsGroup, setting

REMEMBERED_BLOCKS = 256


class ThresholdSettings(SettingsGroup):
    """How a stream's line moves from the calibrated one."""

    prior_blocks: int = setting(
        12, 1, REMEMBERED_BLOCKS, "A new stream starts with this many blocks at the prior's floor."
    )
    few_alarms: int = setting(2, 0, REMEMBERED_BLOCKS, "Up to this many runs of alarms are left out of the fit.")
    shoulder_blocks: int = setting(1, 0, 32, "Blocks on each side of an alarm that belong to it.")
    leeway: float = setting(1.5, 1, 100, "The factor by which a stream's own peaks may move its line.")


class ThresholdConfig(Protocol):
    """The groups of a config that a threshold reads."""

    spot: SpotSettings
    stream_threshold: ThresholdSettings


@dataclass(frozen=True)
class Threshold:
    prior: Tail
    budget: Budget
    config: ThresholdConfig
    drift: DriftSettings

    def calibrated(self, events_per_row: Any) -> Any:
        return np.maximum(self.prior.level(events_per_row), LEAST_LINE)

    def initial(self) -> Fields:
        maxima = np.full(REMEMBERED_BLOCKS, np.nan)
        maxima[-self.config.stream_threshold.prior_blocks :] = self.prior.floor
        return {
            "maxima": maxima,
            "block_maximum": np.array(np.nan),
            "line": np.full(1, self.calibrated(self.budget.at_steps(UNTIMED_STEP))),
            "lift": np.zeros(1),
        }

    def advance(self, states: States, piece: Piece, evidence: Evidence, events_per_row: Any) -> tuple[Floats, Floats]:
        """The ranking and the alarm score (streams, length), over the line as it stood when each row's block began."""
        streams, blocks, ended = len(states), len(piece.stops), piece.ends_block
        maxima = np.fmax.reduce(evidence.alarm_score.reshape(streams, blocks, -1), 2)
        maxima[:, 0] = np.fmax(maxima[:, 0], states["block_maximum"])
        states["block_maximum"] = np.where(ended, np.nan, maxima[:, 0])
        lines, lifts = np.zeros((2, streams, blocks))
        if not piece.is_within_block:
            joined = np.concatenate([states["maxima"][ended, 1:], maxima[ended]], 1)
            remembered = sliding_window_view(joined, REMEMBERED_BLOCKS, 1)
            states["maxima"][ended] = remembered[:, -1]
            rates = np.broadcast_to(events_per_row, evidence.alarm_score.shape)[ended][:, piece.stops - 1]
            lines[ended] = self._fit(remembered.reshape(-1, REMEMBERED_BLOCKS), rates.ravel()).reshape(-1, blocks)
            trailing = remembered[..., -self.drift.trailing_blocks :]
            lifts[ended] = lift(trailing, self.prior.floor, lines[ended], self.drift)
        line = piece.hold(states["line"], lines)
        return evidence.ranking_score / line, evidence.alarm_score / (line + piece.hold(states["lift"], lifts))

    def _fit(self, maxima: Floats, events_per_row: Floats) -> Floats:
        settings, calibrated = self.config.stream_threshold, self.calibrated(events_per_row)
        # A few alarms are incidents, and teach nothing. Many are a sign of a heavy tail, but none counts in full.
        alarms = maximum_filter1d(maxima > calibrated[:, None], 2 * settings.shoulder_blocks + 1, axis=1)
        incident = alarms & ((alarms[:, 1:] & ~alarms[:, :-1]).sum(1, keepdims=True) <= settings.few_alarms)
        tails = fit_tails(
            np.where(incident, np.nan, np.minimum(maxima, calibrated[:, None])), self.config.spot, self.prior
        )
        level = tails.level(events_per_row)
        return level.clip(calibrated / settings.leeway, calibrated * settings.leeway)

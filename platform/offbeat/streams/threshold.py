"""A stream's alarm line, which follows its own peaks and rises with a lasting rise of its scores."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from offbeat.alarms.budget import Budget
from offbeat.alarms.drift import DriftSettings, lift
from offbeat.alarms.scale import LEAST_LINE
from offbeat.alarms.spot import Parameters, SpotSettings, Tail, fit_maxima, level_of
from offbeat.compilation import Call, Record, compiled, kernel, shared
from offbeat.data.arrays import Floats, Ints
from offbeat.evidence.clock import UNTIMED_STEP
from offbeat.evidence.pieces import BLOCK_ROWS, Fields, States
from offbeat.evidence.scores import Evidence
from offbeat.settings import SettingsGroup, as_record, setting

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

    def initial(self) -> Fields:
        maxima = np.full(REMEMBERED_BLOCKS, np.nan)
        maxima[-self.config.stream_threshold.prior_blocks :] = self.prior.floor
        return {
            "maxima": maxima,
            "block_maximum": np.array(np.nan),
            "line": np.full(1, _calibrated(self.prior.parameters, self.budget.at_steps(UNTIMED_STEP))),
            "lift": np.zeros(1),
        }

    def bind(self, states: States, seen: Ints, ticks: Record, evidence: Evidence, ratios: Record) -> Call:
        """Fill `RATIOS` (streams, rows), over the line as it stood when each row's block began."""
        kept = (states[name] for name in ("maxima", "block_maximum", "line", "lift"))
        rows = seen, ticks, evidence.ranking_score, evidence.alarm_score
        settings = map(as_record, (self.config.stream_threshold, self.config.spot, self.drift))
        constants = self.prior.parameters, self.budget.rates, *settings
        return _follow.bind(*kept, *rows, *constants, np.empty(REMEMBERED_BLOCKS), ratios)


@shared
def _calibrated(prior: Parameters, events_per_row: float) -> float:
    return max(level_of(prior, events_per_row), LEAST_LINE)


@compiled
def _fit_line(
    maxima: Floats, prior: Parameters, events_per_row: float, settings: Record, spot: Record, kept: Floats
) -> float:
    """A few alarms are incidents, and teach nothing. Many are a sign of a heavy tail, but none counts in full."""
    calibrated, shoulder = _calibrated(prior, events_per_row), settings.shoulder_blocks
    runs, stop = 0, 0
    for block, maximum in enumerate(maxima):
        kept[block] = np.minimum(maximum, calibrated)
        if maximum > calibrated:
            runs, stop = runs + (block - shoulder > stop), block + shoulder + 1
    for block in range(len(maxima) if stop and runs <= settings.few_alarms else 0):
        if maxima[block] > calibrated:
            kept[max(block - shoulder, 0) : block + shoulder + 1] = np.nan
    level = level_of(fit_maxima(kept, spot, prior), events_per_row)
    return min(max(level, calibrated / settings.leeway), calibrated * settings.leeway)


@kernel
def _follow(
    all_maxima: Floats,
    block_maxima: Floats,
    lines: Floats,
    lifts: Floats,
    seen: Ints,
    ticks: Record,
    ranking_scores: Floats,
    alarm_scores: Floats,
    prior: Parameters,
    budget: tuple[float, float],
    records: Record,
    spots: Record,
    drifts: Record,
    room: Floats,
    ratios: Record,
) -> None:
    for stream in range(len(ratios)):
        maxima = all_maxima[stream]
        for row in range(ratios.shape[1]):
            found, line, alarm_score = ratios[stream, row], lines[stream, 0], alarm_scores[stream, row]
            found.ranking, found.alarm = ranking_scores[stream, row] / line, alarm_score / (line + lifts[stream, 0])
            found.events_per_row, found.is_news = budget[0] + budget[1] * ticks[stream, row].step, True
            block_maxima[stream] = np.fmax(block_maxima[stream], alarm_score)
            if (seen[stream] + row + 1) % BLOCK_ROWS:
                continue
            for block in range(REMEMBERED_BLOCKS - 1):
                maxima[block] = maxima[block + 1]
            maxima[-1], block_maxima[stream] = block_maxima[stream], np.nan
            line = lines[stream, 0] = _fit_line(maxima, prior, found.events_per_row, records[0], spots[0], room)
            lifts[stream, 0] = lift(maxima, prior[0], line, drifts[0])

"""Weigh a detector's own evidence with the verdict on each row's deviation, offline and live."""

from dataclasses import replace
from typing import Any

import numpy as np

from offbeat.alarms.budget import DEFAULT_EVENTS_PER_ROW
from offbeat.alarms.scale import to_alarm_scale
from offbeat.compilation import Record
from offbeat.data.arrays import Flags, Floats, Ints
from offbeat.evidence.expectation.records import CHANGING
from offbeat.evidence.scaling import blend_max_and_mean, ramp
from offbeat.evidence.scores import Evidence
from offbeat.settings import SettingsGroup, setting


class WeighingSettings(SettingsGroup):
    """Verdicts are logits, with the line at 0. The shape ratio is the detector's own evidence over its line."""

    shape_weight: float = setting(1.25, 0, 100, "The logarithm of the shape ratio adds this much to a verdict.")
    live_shape_weight: float = setting(1.75, 0, 100, "The same on a stream, whose shape evidence is weaker.")
    shape_ratio_low: float = setting(0.3, 0.001, 1, "A lower shape ratio counts as this, which adds nothing.")
    shape_ratio_high: float = setting(3.0, 1, 1000, "A higher one counts as this.")
    channel_cost: float = setting(0.5, 0, 100, "Taken from a verdict, times the logarithm of the number of channels.")
    untrusted_channel_cost: float = setting(4.5, 0, 100, "And this more, while the calendar is not trusted.")
    budget_weight: float = setting(1.0, 0, 100, "A tighter budget takes this from a verdict, times its logarithm.")
    trusted_days_low: float = setting(2.0, 0, 9, "The calendar is trusted once it refers to more days than this.")
    trusted_days_high: float = setting(5.0, 0, 9, "And in full from this many.")
    untrusted_cost: float = setting(5.0, 0, 1000, "Taken from a verdict while the calendar is not trusted.")
    trusted_shape_ratio: float = setting(4.0, 1, 1e6, "Once it is, the shape alone alarms only from this ratio.")
    ordinary_peak: int = setting(4, 1, 1000, "Offline, a series' peak of this rank is an ordinary one.")
    ordinary_margin: float = setting(2.0, 0, 1000, "The shape alone must reach this many times that peak.")
    certain_shape_ratio: float = setting(2.3, 1, 1e6, "Or this ratio.")
    certain_power: float = setting(0.25, 0, 10, "Its excess over 1 falls by this power of the number of channels.")
    budget_share: float = setting(0.5, 0, 1000, "Or be among as many peaks as this share of the budget allows, or one.")
    tie_share: float = setting(0.75, 0, 0.999, "Or reach this share of the lowest of those.")
    peak_rows: int = setting(32, 1, 100_000, "Peaks within this many rows count as one.")
    foreseen_rows: int = setting(
        64, 0, 100_000, "Offline, the shape is no news this close to a jump that was expected."
    )
    foreseen_jump: float = setting(3.0, 0, 1e9, "That is a move of the expectation by this many bands in one row...")
    foreseen_miss: float = setting(1.5, 0, 1e9, "...with no deviation as large as this nearby.")
    band_weight: float = setting(4.0, 0.01, 100, "Without a head, a verdict is this times the logarithm of...")
    band_reaches: float = setting(2.0, 0.01, 1e6, "...the row's deviation over this many bands.")
    size_power: float = setting(0.7, 0, 2, "A verdict's alarm scores at least its deviation in bands, to this power.")
    excess_budget_power: float = setting(0.05, 0, 1, "A baseline's limits grow by this power of a tighter budget.")
    excess_power: float = setting(0.1, 0, 2, "Its alarm scores its excess to this power, or with modes `size_power`.")
    excess_blame: float = setting(4.0, 0, 1000, "The logarithm of 1 + that excess adds this to a channel's evidence.")
    max_share: float = setting(0.25, 0, 1, "The strongest channel's share when routine evidence is taken away.")


def without_routine(evidence: Evidence, routine: Floats, settings: WeighingSettings) -> Evidence:
    """`routine` is the part of `evidence.by_channel` that is usual at its time."""
    if not (rows := routine.any(-1)).any():
        return evidence
    by_channel, alarm_score = evidence.by_channel - routine, evidence.alarm_score.copy()
    left, whole = (blend_max_and_mean(part[rows], settings.max_share, -1) for part in (by_channel, evidence.by_channel))
    kept = 0 if evidence.from_fit is None else evidence.from_fit[rows]  # what a fit finds new never becomes routine
    alarm_score[rows] = kept + (alarm_score[rows] - kept) * left / whole
    return replace(evidence, alarm_score=alarm_score, by_channel=by_channel)


def blame(evidence: Evidence, outlooks: Record, settings: WeighingSettings) -> Floats:
    """Each channel's evidence (..., rows, channels), with its excess over a baseline. A change of mode is none."""
    if evidence.takes_verdict is None or not (outlooks["excess"] > 1).any():
        return evidence.by_channel
    excess = (outlooks["excess"] * evidence.takes_verdict).swapaxes(-1, -2)
    own = evidence.by_channel * (outlooks["mode"].swapaxes(-1, -2) != CHANGING)
    is_alarm = (excess > 1).any(-1, keepdims=True)
    return np.where(is_alarm, own + settings.excess_blame * np.log1p(excess), evidence.by_channel)


def weigh(
    evidence: Evidence,
    ranking: Floats,
    shape: Floats,
    outlooks: Record,
    has_head: bool,
    events_per_row: Any,
    shape_weight: float,
    settings: WeighingSettings,
    is_news: Flags | bool = True,
) -> Floats:
    """Scores (..., rows), from the detector's `ranking` and `shape` ratios and `OUTLOOK` records (..., channels, rows).

    A ratio is NaN while the detector warms up. The score then is too, unless there is a verdict. The shape alone
    alarms only where it `is_news`, and needs more where the calendar is trusted. A baseline alarms by itself. Where
    it knows modes, it takes the verdict's place.
    """
    if evidence.takes_verdict is None:
        return to_alarm_scale(ranking, shape > 1)
    sizes = np.where(evidence.takes_verdict, np.abs(outlooks["deviation"]), np.nan)
    if has_head:
        verdicts = np.where(evidence.takes_verdict, outlooks["verdict"], np.nan)
        trust = ramp(outlooks["days"].max(-2), settings.trusted_days_low, settings.trusted_days_high)
    else:
        verdicts, trust = settings.band_weight * np.log(sizes / settings.band_reaches + 1e-9), np.zeros(1)
    verdict, size = np.fmax.reduce(verdicts, -2), np.fmax.reduce(sizes, -2)
    support = np.log(
        np.fmax(shape, settings.shape_ratio_low).clip(max=settings.shape_ratio_high) / settings.shape_ratio_low
    )
    line = (
        settings.untrusted_cost * (1 - trust)
        + (settings.channel_cost + settings.untrusted_channel_cost * (1 - trust)) * np.log(outlooks.shape[-2])
        + settings.budget_weight * np.log(DEFAULT_EVENTS_PER_ROW / events_per_row)
    )
    mode = outlooks["mode"].max(-2)
    by_verdict = (verdict + shape_weight * support > line) & (mode == 0)
    ranking = np.where(np.isnan(ranking) & ~np.isnan(verdict), size / settings.band_reaches, ranking)
    ranking[by_verdict] = np.maximum(ranking[by_verdict], size[by_verdict] ** settings.size_power)
    by_shape = is_news & (shape > 1 + (settings.trusted_shape_ratio - 1) * np.maximum(trust, mode > 0))
    alarms = by_verdict | (by_shape & (mode != CHANGING))
    if outlooks["excess"].any():
        excess = (outlooks["excess"] * evidence.takes_verdict).max(-2)
        excess = excess * (events_per_row / DEFAULT_EVENTS_PER_ROW) ** settings.excess_budget_power
        ranking, alarms = _rank_by_baseline(ranking, excess, mode, settings), alarms | (excess > 1)
    return to_alarm_scale(ranking, alarms)


def _rank_by_baseline(ranking: Floats, excess: Floats, mode: Ints, settings: WeighingSettings) -> Floats:
    """Without modes, a lasting alarm scores little, so that what happens during it still ranks first."""
    own = excess ** np.where(mode, settings.size_power, settings.excess_power)
    return np.where(mode == CHANGING, own, np.where(excess > 1, np.fmax(ranking, own), ranking))

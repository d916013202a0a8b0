"""Weigh a detector's own evidence with the verdict on each row's deviation, offline and live."""

import numpy as np

from offbeat.alarms.budget import DEFAULT_EVENTS_PER_ROW
from offbeat.alarms.scale import to_alarm_scale
from offbeat.compilation import Call, Record, compiled, kernel
from offbeat.data.arrays import Flags, Floats
from offbeat.evidence.expectation.records import CHANGING
from offbeat.evidence.scaling import blend, ramp
from offbeat.evidence.scores import Evidence
from offbeat.settings import SettingsGroup, as_record, setting

RATIOS = np.dtype(
    [
        ("ranking", "f8"),  # the detector's ranking score over its line; NaN while it warms up
        ("alarm", "f8"),  # and its alarm score, which is the shape ratio
        ("events_per_row", "f8"),  # the budget
        ("is_news", "?"),  # whether the shape may alarm alone
    ],
    align=True,
)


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
    warm_up_weight: float = setting(0.05, 0, 1, "While the shape warms up, a row ranks by this times that ratio.")
    size_power: float = setting(0.7, 0, 2, "A verdict's alarm scores at least its deviation in bands, to this power.")
    excess_budget_power: float = setting(0.05, 0, 1, "A baseline's limits grow by this power of a tighter budget.")
    excess_power: float = setting(0.1, 0, 2, "Its alarm scores its excess to this power, or with modes `size_power`.")
    excess_blame: float = setting(4.0, 0, 1000, "The logarithm of 1 + that excess adds this to a channel's evidence.")
    max_share: float = setting(0.25, 0, 1, "The strongest channel's share when routine evidence is taken away.")


def bind_without_routine(evidence: Evidence, routine: Floats, settings: WeighingSettings) -> Call:
    """Take the part of each channel's evidence that is usual at its time (streams, channels, rows) away, in place."""
    from_fit = np.zeros(evidence.alarm_score.shape) if evidence.from_fit is None else evidence.from_fit
    return _take_away.bind(evidence.by_channel, evidence.alarm_score, from_fit, routine, settings.max_share)


def bind_weighing(
    evidence: Evidence,
    ratios: Record,
    outlooks: Record,
    has_head: bool,
    shape_weight: float,
    settings: WeighingSettings,
    scores: Floats,
) -> Call:
    """Fill `scores` (streams, rows), from `RATIOS` and from `OUTLOOK` records (streams, channels, rows).

    A score is NaN while the detector warms up, unless there is a verdict. Where a baseline alarms, each channel's
    excess is added to its evidence.
    """
    if evidence.takes_verdict is None:
        return _by_shape_alone.bind(ratios, scores)
    rows = ratios, outlooks, evidence.takes_verdict, evidence.by_channel
    return _weigh_all.bind(*rows, has_head, shape_weight, as_record(settings), scores)


@kernel
def _take_away(by_channel: Floats, alarm_scores: Floats, from_fit: Floats, routine: Floats, max_share: float) -> None:
    streams, channels, rows = routine.shape
    for stream in range(streams):
        for row in range(rows):
            whole = highest = left = highest_left = 0.0
            for channel in range(channels):
                size = by_channel[stream, row, channel]
                rest = by_channel[stream, row, channel] = size - routine[stream, channel, row]
                whole, highest, left, highest_left = (
                    whole + size,
                    max(highest, size),
                    left + rest,
                    max(highest_left, rest),
                )
            if left == whole:
                continue
            share = blend(highest_left, left / channels, max_share) / blend(highest, whole / channels, max_share)
            kept = from_fit[stream, row]
            # What a fit finds new never becomes routine.
            alarm_scores[stream, row] = kept + (alarm_scores[stream, row] - kept) * share


@kernel
def _by_shape_alone(ratios: Record, scores: Floats) -> None:
    for stream in range(len(scores)):
        for row in range(scores.shape[1]):
            scores[stream, row] = to_alarm_scale(ratios[stream, row].ranking, ratios[stream, row].alarm > 1)


@compiled
def _least_verdict(trust: float, channels: int, events_per_row: float, settings: Record) -> float:
    per_channel = settings.channel_cost + settings.untrusted_channel_cost * (1 - trust)
    budget = settings.budget_weight * np.log(DEFAULT_EVENTS_PER_ROW / events_per_row)
    return settings.untrusted_cost * (1 - trust) + per_channel * np.log(channels) + budget


@compiled
def _weigh(
    ratios: Record, outlooks: Record, takes_verdict: Flags, has_head: bool, shape_weight: float, settings: Record
) -> tuple[float, float]:
    """One row's score, and its highest excess over a baseline.

    The shape alone needs more where the calendar is trusted. A baseline alarms by itself, and where it knows modes
    it takes the verdict's place.
    """
    verdict = size = np.nan
    excess, days, mode = 0.0, 0, 0
    for channel, outlook in enumerate(outlooks):
        days, mode = max(days, outlook.days), max(mode, outlook.mode)
        if takes_verdict[channel]:
            verdict, size = np.fmax(verdict, outlook.verdict), np.fmax(size, abs(outlook.deviation))
            excess = max(excess, outlook.excess)
    trust = ramp(days, settings.trusted_days_low, settings.trusted_days_high)
    if not has_head:
        verdict, trust = settings.band_weight * np.log(size / settings.band_reaches + 1e-9), 0.0

    is_early = np.isnan(ratios.ranking) and not np.isnan(verdict)
    ranking = settings.warm_up_weight * size / settings.band_reaches if is_early else ratios.ranking
    shape = min(np.fmax(ratios.alarm, settings.shape_ratio_low), settings.shape_ratio_high)
    verdict += shape_weight * np.log(shape / settings.shape_ratio_low)
    is_alarm = not mode and verdict > _least_verdict(trust, len(outlooks), ratios.events_per_row, settings)
    if is_alarm:
        ranking = max(ranking, size**settings.size_power)
    least_shape = 1 + (settings.trusted_shape_ratio - 1) * (1.0 if mode else trust)
    is_alarm |= ratios.is_news and ratios.alarm > least_shape and mode != CHANGING

    if excess:
        over_limit = excess * (ratios.events_per_row / DEFAULT_EVENTS_PER_ROW) ** settings.excess_budget_power
        if mode == CHANGING or over_limit > 1:
            # Without modes, a lasting alarm scores little, so that what happens during it still ranks first.
            own = over_limit ** (settings.size_power if mode else settings.excess_power)
            ranking, is_alarm = own if mode == CHANGING else np.fmax(ranking, own), is_alarm or over_limit > 1
    return to_alarm_scale(ranking, is_alarm), excess


@kernel
def _weigh_all(
    ratios: Record,
    all_outlooks: Record,
    takes_verdict: Flags,
    by_channel: Floats,
    has_head: bool,
    shape_weight: float,
    records: Record,
    scores: Floats,
) -> None:
    settings = records[0]
    for stream in range(len(scores)):
        for row in range(scores.shape[1]):
            outlooks, counts, sizes = (
                all_outlooks[stream, :, row],
                takes_verdict[stream, :, row],
                by_channel[stream, row],
            )
            scores[stream, row], excess = _weigh(
                ratios[stream, row], outlooks, counts, has_head, shape_weight, settings
            )
            for channel in range(len(sizes) if excess > 1 else 0):
                own = 0.0 if outlooks[channel].mode == CHANGING else sizes[channel]  # a change of mode is no evidence
                sizes[channel] = own + settings.excess_blame * np.log1p(outlooks[channel].excess * counts[channel])

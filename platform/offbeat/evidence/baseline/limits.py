"""How far, and for how long, a healthy channel strays: a history's records, with a margin."""

import numpy as np
from scipy.signal import lfilter

from offbeat.data.arrays import Flags, Floats
from offbeat.evidence.baseline.records import LIMITS, NOISE_SPANS, SPANS
from offbeat.evidence.baseline.settings import BaselineSettings

BLOCK_ROWS = 64


def set_limits(
    known: Floats, held_back: Floats, is_settled: Flags, is_flag: Flags, settings: BaselineSettings
) -> tuple[Floats, float]:
    """Limits (channels, 2, `LIMITS`) from deviations (rows, channels), and the factor of caution that they include.

    A system that would have alarmed on its own held-back rows, or is full of spikes, will surprise again in any of its
    channels. Changes of mode, and the blips of flags, are no sign of that.
    """
    least = np.append(np.maximum(settings.row_limit / np.sqrt(SPANS), settings.lasting_limit), settings.noise_limit)
    limits, is_alarm = np.empty((known.shape[1], 2, LIMITS)), np.zeros(len(known), bool)
    for channel, (settled, changing) in enumerate(limits):
        own, later = (_averages(deviations[:, channel], settings) for deviations in (known, held_back))
        is_alarm |= ~is_flag[channel] & (
            later > np.maximum(settings.record_margin * _records(own), least)[:, None]
        ).any(0)
        sizes = np.maximum(settings.record_margin * own, settings.held_back_margin * later)
        changing[:] = settled[:] = np.maximum(_records(sizes), least)
        if is_settled.sum() > 4 * BLOCK_ROWS:
            settled[:] = np.maximum(_records(sizes[:, is_settled]), least)
        changing[:] = settled + settings.changing_margin * (changing - settled)  # a history has few of each kind
    spikes = _records(np.nan_to_num(np.abs(known[is_settled].T[~is_flag])))
    tails = np.log((spikes[spikes > 1] / settings.normal_spike).clip(1))
    caution = 1 + settings.caution * np.count_nonzero(is_alarm & is_settled) / len(known)
    caution *= np.exp(settings.tail_power * tails.sum() / max(len(tails), 1))
    return caution * limits, caution


def _averages(deviations: Floats, settings: BaselineSettings) -> Floats:
    """The sizes that have limits: (`LIMITS`, rows), with 0 where there is no value."""
    is_present, sizes = ~np.isnan(deviations), np.zeros((LIMITS, len(deviations)))
    bounded = deviations[is_present].clip(-settings.largest_deviation, settings.largest_deviation)
    averages = [_smoothed(bounded, span) for span in SPANS[1:]]
    swings = _smoothed(np.abs(bounded - averages[0]), NOISE_SPANS[-1])
    sizes[:, is_present] = np.abs([deviations[is_present], *averages, swings])
    return sizes


def _smoothed(values: Floats, span: float) -> Floats:
    return lfilter([1 / span], [1, 1 / span - 1], values)


def _records(sizes: Floats) -> Floats:
    """The second highest block, so that one glitch does not set them."""
    padded = np.pad(sizes, ((0, 0), (0, 2 * BLOCK_ROWS)))
    return np.sort(np.maximum.reduceat(padded, np.arange(0, padded.shape[1], BLOCK_ROWS), 1))[:, -2]


def stuck_limit(channel: Floats, settings: BaselineSettings) -> tuple[float, float]:
    """The rows without a change from which a channel is stuck, and the value, if any, at which it rests."""
    channel = channel[~np.isnan(channel)]
    starts = np.flatnonzero(np.diff(channel, prepend=np.nan) != 0)
    lengths, rest = np.diff(starts, append=len(channel)), np.nan
    if lengths.max(initial=0) >= settings.stuck_rows:
        rest = channel[starts[lengths.argmax()]]
        lengths = lengths[channel[starts] != rest]
    is_lively = lengths[lengths >= settings.stuck_rows].sum() < settings.holding_share * lengths.sum()
    if not is_lively or len(lengths) < BLOCK_ROWS:
        return np.inf, rest
    return max(settings.stuck_factor * lengths.max(), settings.stuck_rows), rest


def missing_limit(channel: Floats, settings: BaselineSettings) -> float:
    """The rows without a value from which a channel is missing. One outage, or a late start, does not set it."""
    gaps = np.sort(np.append([0, 0], np.diff(np.flatnonzero(~np.isnan(channel))) - 1))
    return max(settings.stuck_factor * gaps[-2], settings.stuck_rows)

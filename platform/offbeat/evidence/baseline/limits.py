"""How far, and for how long, a healthy channel strays: a history's records, with a margin."""

import numpy as np
from scipy.signal import lfilter

from offbeat.data.arrays import Flags, Floats, runs
from offbeat.evidence.baseline.records import SPANS
from offbeat.evidence.baseline.settings import BaselineSettings

BLOCK_ROWS = 64


def set_limits(known: Floats, held_back: Floats, is_settled: Flags, settings: BaselineSettings) -> tuple[Floats, float]:
    """Limits (channels, spans) from deviations (rows, channels), and the factor of caution that they include.

    A system that would have alarmed on its own held-back rows, or is full of spikes, will surprise again in any of its
    channels. Changes of mode are no sign of that.
    """
    least = np.maximum(settings.row_limit / SPANS ** (1 / 3), settings.lasting_limit)
    limits, is_alarm = np.empty((known.shape[1], len(SPANS))), np.zeros(len(known), bool)
    for channel in range(len(limits)):
        own, later = (_averages(deviations[:, channel], settings) for deviations in (known, held_back))
        first = np.maximum(settings.record_margin * _records(own), least)
        is_alarm[~np.isnan(held_back[:, channel])] |= (later > first[:, None]).any(0)
        limits[channel] = np.maximum(first, settings.held_back_margin * _records(later))
    spikes = _records(np.nan_to_num(np.abs(known[is_settled].T)))
    tails = np.log((settings.record_margin * spikes[spikes > 1] / least[0]).clip(1))
    caution = 1 + settings.caution * np.count_nonzero(is_alarm & is_settled) / len(known)
    caution *= np.exp(settings.tail_power * tails.sum() / max(len(tails), 1))
    return caution * limits, caution


def _averages(deviations: Floats, settings: BaselineSettings) -> Floats:
    """Their sizes (spans, rows that have a value)."""
    deviations = deviations[~np.isnan(deviations)]
    bounded = deviations.clip(-settings.largest_deviation, settings.largest_deviation)
    return np.abs([deviations, *(lfilter([1 / span], [1, 1 / span - 1], bounded) for span in SPANS[1:])])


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
    """The rows without a value from which a channel is missing."""
    starts, stops = runs(np.isnan(channel))
    return max(settings.stuck_factor * (stops - starts).max(initial=0), settings.stuck_rows)

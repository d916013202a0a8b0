"""One channel's evidence on a stream, from the networks, nearest windows and single rows."""

import numpy as np

from offbeat.alarms.spot import Tail
from offbeat.compilation import Call, Record, compiled, kernel
from offbeat.data.arrays import Flags, Floats, Ints
from offbeat.evidence.nearest_windows.live_state import WIDTHS
from offbeat.evidence.scaling import blend, compress, ramp
from offbeat.settings import SettingsGroup, as_record, setting


class LiveFusionSettings(SettingsGroup):
    """The weights of each kind of evidence, on streams."""

    head_weight: float = setting(0.0, 0, 100, "Of the windowed network's evidence. It runs every 32 rows, unless 0.")
    stream_weight: float = setting(6.0, 0, 100, "Of the stream network's evidence, in the ranking score.")
    youth_rows: int = setting(
        500, 0, 10**6, "Much is new to a young stream, so its ranking score is halved at this age."
    )
    alarm_width: int = setting(
        64, 8, 256, "Wider windows stay novel long after a spike, so they rank but do not alarm."
    )
    max_width_share: float = setting(
        0.25, 0, 1, "The strongest width's share of the alarm score. The mean has the rest."
    )
    ranking_weight: float = setting(2.5, 0, 100, "Of the ranking score, against the alarm score.")
    point_weight: float = setting(1.2, 0, 100, "Of a single row in noise, in the ranking score.")
    point_margin: float = setting(1.5, 0, 100, "A row counts beyond this many usual deviations.")
    point_knee: float = setting(4.0, 0.01, 100, "Its evidence grows logarithmically beyond this.")
    point_roughness_low: float = setting(
        0.9, 0, 10, "Single rows start to count at this roughness. White noise has 1.3."
    )
    point_roughness_high: float = setting(1.3, 0, 10, "And count in full from this.")
    skew_weight: float = setting(
        1.6, 0, 100, "How much less the evidence of skewed noise counts, since it is full of spikes."
    )
    skew_share_low: float = setting(
        0.55, 0.5, 0.99, "Noise is skewed when more than this share of its deviation is upwards."
    )
    skew_share_high: float = setting(0.85, 0.5, 0.99, "A greater share counts as this.")
    skew_roughness_low: float = setting(0.7, 0, 10, "Skew starts to count at this roughness.")
    skew_roughness_high: float = setting(1.0, 0, 10, "And counts in full from this.")


class LivePriorSettings(SettingsGroup):
    """The tail of the live alarm score on calm generated series. It holds for any network weights."""

    floor: float = setting(0.9, 0, 1000, "The level above which peaks are modelled.")
    shape: float = setting(0.18, -1, 0.9, "Heavier than measured, to allow for real noise.")
    scale: float = setting(0.7, 1e-6, 1000, "Of the excesses over the floor.")
    peaks_per_row: float = setting(0.0051, 1e-6, 1, "The rate of peaks above the floor.")

    @property
    def tail(self) -> Tail:
        return Tail(self.floor, self.shape, self.scale, self.peaks_per_row)


def bind_fusion(
    found: Record,
    windowed: Floats,
    recurrent: Floats,
    seen: Ints,
    is_used: Flags,
    settings: LiveFusionSettings,
    curves: Record,
) -> Call:
    """Fill `CURVES` from `NOVELTY` records and the networks' evidence, all (streams, channels, rows).

    `is_used` is a mask of `WIDTHS`.
    """
    return _fuse_all.bind(found, windowed, recurrent, seen, is_used, as_record(settings), curves)


@compiled
def _point_evidence(found: Record, settings: Record) -> float:
    """In noise, a window says no more than its rows do one by one."""
    if found.deviation <= settings.point_margin:
        return 0.0
    noisiness = ramp(found.roughness, settings.point_roughness_low, settings.point_roughness_high)
    return settings.point_weight * compress(found.deviation - settings.point_margin, settings.point_knee) * noisiness


@compiled
def _skew_divisor(found: Record, settings: Record) -> float:
    """1 for a smooth or symmetric channel, and more for skewed noise."""
    least = settings.skew_share_low
    upward = min(max(found.upward_share, least), settings.skew_share_high)
    noisiness = ramp(found.roughness, settings.skew_roughness_low, settings.skew_roughness_high)
    return 1 + settings.skew_weight * noisiness * (upward / (1 - upward) - least / (1 - least))


@compiled
def _fuse(found: Record, windowed: float, maturity: float, is_used: Flags, settings: Record, curves: Record) -> None:
    widths, narrow, total, narrow_total, highest = 0, 0, 0.0, 0.0, -np.inf
    for index in range(len(WIDTHS)):
        if not is_used[index]:
            continue
        is_settled = not np.isnan(found.novelty[index])
        novelty = found.novelty[index] if is_settled else 0.0
        if not widths:
            curves.is_warm = is_settled
        if not widths or WIDTHS[index] <= settings.alarm_width:
            narrow, narrow_total, highest = narrow + 1, narrow_total + novelty, max(highest, novelty)
        widths, total = widths + 1, total + novelty
    network, skew = settings.head_weight * windowed, _skew_divisor(found, settings)
    curves.alarm = blend(highest, narrow_total / narrow, settings.max_width_share) / skew + network
    ranking = settings.ranking_weight * ((total / widths + _point_evidence(found, settings)) / skew + network)
    curves.ranking = maturity * max(ranking, curves.alarm)


@kernel
def _fuse_all(
    found: Record, windowed: Floats, recurrent: Floats, seen: Ints, is_used: Flags, records: Record, curves: Record
) -> None:
    settings, (streams, channels, rows) = records[0], found.shape
    for stream in range(streams):
        for channel in range(channels):
            for row in range(rows):
                at, age = (stream, channel, row), seen[stream] + row + 1
                maturity = age / (age + settings.youth_rows)
                _fuse(found[at], windowed[at], maturity, is_used, settings, curves[at])
                curves[at].vote = maturity * settings.stream_weight * recurrent[at]

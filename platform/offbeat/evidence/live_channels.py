"""A stream's evidence, from that of its channels."""

import numpy as np

from offbeat.compilation import Call, Record, compiled, kernel
from offbeat.data.arrays import Flags, Floats, Ints
from offbeat.evidence.channels import ChannelWeightSettings, are_commands
from offbeat.evidence.pieces import Fields, Piece, States
from offbeat.evidence.scaling import blend
from offbeat.evidence.scores import Evidence
from offbeat.settings import as_record

CURVES = np.dtype(
    [
        ("ranking", "f8"),
        ("alarm", "f8"),
        ("vote", "f8"),  # noisy evidence for the ranking, which counts more when more channels give it
        ("is_warm", "?"),
    ],
    align=True,
)
"""One channel's evidence at one row."""

ZERO, ONE, OTHER = 1, 2, 4
"""Bits for the kinds of value that a channel has had."""
PRIOR_SWITCHES = 2
"""A young stream has not had the time to show that its 0/1 channels are steady."""


def initial(channels: int) -> Fields:
    return {"kinds": np.zeros((channels, 1), np.uint8), "switches": np.zeros((channels, 2), np.int64)}


def bind_channels(
    states: States, piece: Piece, curves: Record, settings: ChannelWeightSettings, evidence: Evidence
) -> Call:
    """Fill `evidence` from `CURVES` (streams, channels, rows). Missing values and commands count as 0."""
    is_scored = np.empty(curves.shape, bool) if evidence.takes_verdict is None else evidence.takes_verdict
    given = states["kinds"], states["switches"], piece.rows, piece.missing, curves, as_record(settings)
    return _combine.bind(*given, is_scored, evidence.ranking_score, evidence.alarm_score, evidence.by_channel)


@compiled
def _has_commands(kinds: Ints, switches: Ints, before: Floats, values: Floats, settings: Record) -> bool:
    """Learn from a row, and say whether channels that have only been 0 or 1 are taken for commands."""
    if len(values) < 3:  # too few to outnumber a measurement
        return False
    binary, continuous, has_switched = 0, 0, False
    for channel, value in enumerate(values):
        kinds[channel] |= ZERO if value == 0 else ONE if value == 1 else 0 if np.isnan(value) else OTHER
        is_binary = kinds[channel] == ZERO | ONE
        binary, continuous = binary + is_binary, continuous + (kinds[channel] >= OTHER)
        has_switched |= is_binary and value != before[channel]
    for channel in range(len(values)):
        switches[channel, 0], switches[channel, 1] = switches[channel, 0] + has_switched, switches[channel, 1] + 1
    return are_commands(binary, continuous, (switches[0, 0] + PRIOR_SWITCHES) / switches[0, 1], settings)


@compiled
def _over_channels(sizes: Floats, is_scored: Flags, settings: Record) -> float:
    """As `channels.over_channels`, for one row."""
    highest, total = -np.inf, 0.0
    for channel in range(len(sizes)):
        size = sizes[channel] if is_scored[channel] else 0.0
        size = max(size, 0.0) ** 2 if settings.squared else size
        highest, total = max(highest, size), total + size
    blended = blend(highest, total / len(sizes), settings.max_share)
    return np.sqrt(blended) if settings.squared else blended


@kernel
def _combine(
    all_kinds: Ints,
    switches: Ints,
    rows: Floats,
    missing: Flags,
    all_curves: Record,
    records: Record,
    is_scored: Flags,
    ranking_scores: Floats,
    alarm_scores: Floats,
    by_channel: Floats,
) -> None:
    settings, (streams, channels, length) = records[0], all_curves.shape
    for stream in range(streams):
        kinds = all_kinds[stream, :, 0]
        for row in range(length):
            curves, counts, now = all_curves[stream, :, row], is_scored[stream, :, row], rows.shape[2] - length + row
            has_commands = _has_commands(
                kinds, switches[stream], rows[stream, :, now - 1], rows[stream, :, now], settings
            )
            is_warm, votes, voters = False, 0.0, 0
            for channel in range(channels):
                counts[channel] = not (missing[stream, channel, row] or (has_commands and kinds[channel] < OTHER))
                by_channel[stream, row, channel] = max(curves[channel].alarm, 0.0) * counts[channel]
                is_warm |= curves[channel].is_warm
                votes, voters = votes + curves[channel].vote * counts[channel], voters + counts[channel]
            ranking = _over_channels(curves.ranking, counts, settings) + votes * np.sqrt(voters) / channels
            ranking_scores[stream, row] = ranking if is_warm else np.nan
            alarm_scores[stream, row] = _over_channels(curves.alarm, counts, settings) if is_warm else np.nan

"""Choose the channels of a series that are worth scoring, and bring them to a common size."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from offbeat.compilation import Record, shared
from offbeat.data.arrays import Flags, Floats, Ints, interpolate_gaps
from offbeat.evidence.scaling import (
    ScalingSettings,
    SkewSettings,
    blend_max_and_mean,
    centre_and_range,
    filled,
    robust_scale,
    unskew,
)
from offbeat.settings import SettingsGroup, setting, switch

Glitches: TypeAlias = tuple[tuple[Ints, ...], Floats]
"""Their channels and rows, and their evidence."""


class GlitchSettings(SettingsGroup):
    """A few extreme readings are scored apart, so that they cannot dwarf all else."""

    threshold: float = setting(4.7, 0.1, 100, "In scaled units. 4.7 is about a hundred times the channel's range.")
    weight: float = setting(30.0, 0, 1000, "A glitch's evidence for each scaled unit.")
    max_rows: int = setting(8, 1, 1000, "A channel with this many such rows has no glitches.")


class ChannelWeightSettings(SettingsGroup):
    """How channels are combined."""

    max_share: float = setting(0.25, 0, 1, "The strongest channel's share of the score. The mean has the rest.")
    idle_share: float = setting(0.9, 0, 1, "Offline, a channel that rests at its median more than this is idle.")
    idle_weight: float = setting(
        0.3, 0, 1, "An idle channel's weight: any blip is wholly new there, and would dominate."
    )
    wander: float = setting(0.41, 0, 1e6, "A channel that drifts by this share of its spread weighs as an idle one.")
    skip_commands: bool = switch(True, "Whether 0/1 channels that outnumber the measurements go unscored.")
    command_share: float = setting(0.02, 0, 1, "Only if one of them changes in this share of rows. Flags are steadier.")
    squared: bool = switch(False, "Combine the channels' squares, and take the root.")


class Preparation(Protocol):
    """The groups of a config that `prepare` reads."""

    scaling: ScalingSettings
    skew: SkewSettings
    glitches: GlitchSettings
    channel_weights: ChannelWeightSettings


@dataclass
class Channels:
    """The channels of one series that are worth scoring, scaled, with room for their evidence."""

    columns: list[int]
    values: Floats
    history: Floats | None
    glitches: Glitches
    ranking_score: Floats
    alarm_score: Floats
    from_fit: Floats


def prepare(series: Sequence[Floats], history: Floats | None, config: Preparation) -> list[Channels]:
    """For each of several (rows, channels). Those of one shape are scaled together, which suits many short ones."""
    if history is not None:  # together, each would need its own copy of the history
        return [_choose(*_scale(values, history, config), len(history), config) for values in series]
    by_shape: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, values in enumerate(series):
        by_shape[values.shape].append(index)
    prepared = {}
    for (_, count), members in by_shape.items():
        values = np.hstack([series[index] for index in members]) if len(members) > 1 else series[members[0]]
        scaled, is_varying, is_binary = _scale(values, None, config)
        for place, index in enumerate(members):
            own = slice(place * count, (place + 1) * count)
            prepared[index] = _choose(scaled[own], is_varying[own], is_binary[own], 0, config)
    return [prepared[index] for index in range(len(series))]


def _scale(values: Floats, history: Floats | None, config: Preparation) -> tuple[Floats, Flags, Flags]:
    """(channels, history's rows + rows); which channels vary; and which hold only 0 and 1."""
    wholes = [part for part in (history, values) if part is not None]
    scaled = np.empty((values.shape[1], sum(map(len, wholes))), np.float32)
    is_varying, is_binary = np.empty((2, len(scaled)), bool)
    step = max(1, 2**20 // scaled.shape[1])
    for some in (slice(first, first + step) for first in range(0, len(scaled), step)):
        parts = [whole[:, some].T for whole in wholes]
        channels = np.concatenate([filled(part) for part in parts], 1)
        present = np.logical_and.reduce([~np.isnan(part).all(1) for part in parts])
        is_varying[some] = present & (np.ptp(channels, axis=1) > 0)
        is_binary[some] = ((channels == 0) | (channels == 1)).all(1)
        unskew(channels, config.skew)
        scaled[some] = robust_scale(channels, *centre_and_range(channels, config.scaling), config.scaling)
    return scaled, is_varying, is_binary


def _choose(scaled: Floats, is_varying: Flags, is_binary: Flags, known: int, config: Preparation) -> Channels:
    is_continuous = is_varying & ~is_binary
    binary = scaled[is_varying & is_binary]
    changes = np.count_nonzero((binary[:, 1:] != binary[:, :-1]).any(0)) if len(binary) else 0
    share = changes / scaled.shape[1]
    commands = are_commands(len(binary), int(np.count_nonzero(is_continuous)), share, config.channel_weights)
    columns = np.flatnonzero(is_continuous if commands else is_varying).tolist()
    scaled = scaled[columns] if len(columns) < len(scaled) else scaled
    now = scaled[:, known:]
    room = (np.zeros(now.shape, np.float32) for _ in range(3))
    glitches = _take_out_glitches(now, config.glitches)
    return Channels(columns, now, scaled[:, :known] if known else None, glitches, *room)


def idle_weights(values: Floats, settings: ChannelWeightSettings) -> Floats:
    """(channels, 1), for scaled (channels, rows)."""
    return np.where((values == 0).mean(1, keepdims=True) > settings.idle_share, settings.idle_weight, 1)


def over_channels(curves: Floats, settings: ChannelWeightSettings) -> Floats:
    """One float64 curve from (..., channels, rows). The strongest channel counts extra, since most faults touch few."""
    share = np.float64(settings.max_share)
    if settings.squared:
        return np.sqrt(blend_max_and_mean(np.square(curves.clip(0)), share, -2))
    return blend_max_and_mean(curves, share, -2)


@shared
def are_commands(binary_count: int, continuous_count: int, changing_share: float, settings: Record) -> bool:
    """Busy 0/1 channels that outnumber the measurements are commands and modes, whose changes are no faults."""
    return (
        bool(settings.skip_commands)
        and binary_count > continuous_count > 0
        and changing_share >= settings.command_share
    )


def _take_out_glitches(values: Floats, settings: GlitchSettings) -> Glitches:
    """Bridge a few extreme readings in place, and return evidence for them."""
    is_glitch = (values > settings.threshold) | (values < -settings.threshold)
    is_glitch &= is_glitch.sum(1, keepdims=True) < settings.max_rows
    glitches = np.nonzero(is_glitch), settings.weight * np.abs(values[is_glitch])
    for index in np.flatnonzero(is_glitch.any(1)):
        values[index] = interpolate_gaps(np.where(is_glitch[index], np.nan, values[index]))
    return glitches

"""How far each window lies from its nearest neighbours elsewhere in the series, and in its history."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from offbeat.data.arrays import Floats, Ints
from offbeat.evidence.nearest_windows.descriptors import Windows, windows_of
from offbeat.evidence.nearest_windows.neighbours import nearest_distances, overlapping, spread_evenly
from offbeat.evidence.scaling import compress, quantiles
from offbeat.settings import SettingsGroup, setting

OVERLAP = 4
"""Queries start every quarter of a width."""
NARROWEST = 8


class NearestWindowSettings(SettingsGroup):
    """The references of a whole series, and how distances to them become evidence."""

    statistics_references: int = setting(512, 64, 16_384, "How many windows a query is compared with by statistics.")
    shape_references_per_row: int = setting(
        128, 8, 4096, "And by shape, per row of width: wide windows have fewer queries."
    )
    max_shape_references: int = setting(4096, 64, 65_536, "The most references by shape.")
    history_share: float = setting(0.2, 0, 1, "The share of the evidence that is measured against a fitted history.")
    statistics_limit: float = setting(
        1.5, 0.01, 100, "Statistics are clipped here for their scale, so one anomaly cannot set it."
    )
    statistics_floor: float = setting(0.001, 1e-6, 1, "Added to that scale.")
    history_statistics_floor: float = setting(0.01, 1e-6, 1, "Added instead when the references are the history's.")
    size_floor: float = setting(0.001, 1e-6, 1, "Added to a window's deviation before its shape is divided by it.")
    sample_windows: int = setting(2000, 100, 1_000_000, "Windows behind the quantiles of the distances.")
    spread_quantile: float = setting(0.9, 0.5, 1, "The spread of the distances is this quantile less their median.")
    deviation_share: float = setting(
        0.25, 0, 10, "Plus this share of their deviation, which is large in bursty channels."
    )
    cap_quantile: float = setting(
        0.99, 0.5, 1, "For that deviation, distances are capped at a multiple of this quantile."
    )
    cap_factor: float = setting(2.0, 1, 100, "That multiple. The cap keeps one huge burst from hiding the next.")
    relative_spread: float = setting(0.1, 0, 10, "The share of the median distance that is added to the spread.")
    min_spread: float = setting(0.015, 1e-6, 10, "Added too, so that a change must be large in absolute terms.")
    knee: float = setting(12.0, 0.01, 1000, "Evidence grows logarithmically beyond this many spreads.")
    shape_points: Literal[8, 16, 32, 64, 128] = Field(
        default=32, description="A shape is averaged down to this many points."
    )
    neighbours: Literal[1, 2, 4, 8, 16] = Field(
        default=8, description="By statistics, how many neighbours from different periods are averaged."
    )


class Novelty(NamedTuple):
    """For each width that fits, evidence (channels, cells) for cells of a quarter width; about 0 where normal."""

    overall: dict[int, Floats]
    within: dict[int, Floats]
    """Without what only the history finds new; empty if there is no history."""


def novelty(values: Floats, history: Floats | None, widths: Sequence[int], settings: NearestWindowSettings) -> Novelty:
    """Of scaled float32 (channels, rows)."""
    rows = values.shape[1]
    own_widths = [width for width in widths if OVERLAP * width <= rows] or [NARROWEST]
    past_widths = [] if history is None else [w for w in widths if w <= rows and OVERLAP * w <= history.shape[1]]
    past = windows_of(history, past_widths, settings.shape_points) if history is not None else iter(())
    found = Novelty({}, {})
    for windows in windows_of(values, {*own_widths, *past_widths}, settings.shape_points):
        parts = []
        if windows.width in own_widths:
            distances = _distances(windows, windows, settings)
            parts.append(_contrast(distances, distances, settings))
        if windows.width in past_widths:
            earlier = next(past)
            distances, normal = (_distances(queries, earlier, settings) for queries in (windows, earlier))
            parts.append(_contrast(distances, normal, settings))
        overall = found.overall[windows.width] = (parts[0] + settings.history_share * (parts[-1] - parts[0])).sum(0)
        if history is not None:
            found.within[windows.width] = np.minimum(overall, parts[0].sum(0) * (windows.width in own_widths))
    return found


def _contrast(distances: Floats, normal: Floats, settings: NearestWindowSettings) -> Floats:
    """Distances above the median of the `normal` ones, in units of their spread."""
    usual, high, cap = quantiles(
        normal, [0.5, settings.spread_quantile, settings.cap_quantile], settings.sample_windows
    )
    deviation = np.minimum(normal, settings.cap_factor * cap).std(-1, keepdims=True)
    spread = high - usual + settings.deviation_share * deviation
    unit = spread + settings.relative_spread * usual + settings.min_spread
    return compress((distances - usual) / unit, settings.knee)


def _distances(windows: Windows, bank: Windows, settings: NearestWindowSettings) -> Floats:
    """(3, channels, cells): by statistics, by shape, and by shape whatever its size."""
    width, stride = windows.width, windows.width // OVERLAP
    starts = np.arange(0, windows.count + stride - 1, stride).clip(max=windows.count - 1)
    most_shapes = min(settings.shape_references_per_row * width, settings.max_shape_references)
    shape_starts = spread_evenly(bank.count, most_shapes)
    picks = spread_evenly(len(shape_starts), settings.statistics_references)
    statistics, shapes = windows.describe(starts)
    known_statistics, known_shapes = bank.describe(shape_starts)
    gains, known_gains = (1 / (part[..., 1] + settings.size_floor) for part in (statistics, known_statistics))

    def left_out(first_rows: Ints) -> Ints:
        return overlapping(starts if bank is windows else starts[:0], first_rows, width)

    chosen = known_statistics[:, picks]
    bulk = chosen.clip(-settings.statistics_limit, settings.statistics_limit).swapaxes(1, 2).copy()
    floor = settings.statistics_floor if bank is windows else settings.history_statistics_floor
    centre, size = bulk.mean(2)[:, None], bulk.std(2)[:, None] + floor
    standard = (statistics - centre) / size, (chosen - centre) / size, gains, known_gains[:, picks]
    by_statistics = nearest_distances(*standard, left_out(shape_starts[picks]), settings.neighbours)[:1]
    by_shape = nearest_distances(shapes, known_shapes, gains, known_gains, left_out(shape_starts), 1)
    # A cell gets the mean of the windows that cover it.
    padded = np.pad(np.concatenate([by_statistics, by_shape]), ((0, 0), (0, 0), (OVERLAP - 1, OVERLAP - 1)), "edge")
    cells = padded.shape[2] - OVERLAP + 1
    return np.mean([padded[..., shift : shift + cells] for shift in range(OVERLAP)], 0)

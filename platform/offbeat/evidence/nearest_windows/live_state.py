"""The settings, stored state and result of nearest windows on a stream."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from offbeat.settings import SettingsGroup, setting

WIDTHS = np.array([8, 16, 32, 64, 128, 256])
CELLS = 16
"""In a window; the narrowest has one for each of its rows."""
POOLINGS = (WIDTHS // CELLS).clip(1)
TRACE = 512
STATISTICS = 8
BANK = 128

LEVEL = np.dtype(
    [
        ("trace", "f8", TRACE + CELLS - 1),
        ("sizes", "f4", TRACE),  # the deviation of the window that ends at each cell; negative if it is not whole
        ("cells", "i8"),  # how many the trace has taken in all
        ("bank", "f4", (STATISTICS, BANK)),
        ("stored_at", "i8", BANK),  # rows
        ("offered", "i8"),  # how many windows the bank was offered
        ("stored", "i8"),  # and how many it took
        ("weights", "f8", STATISTICS),
        ("span", "f8"),  # of a large window
        ("usual", "f8", 3),  # each descriptor's distance
        ("spread", "f8", 3),
        ("measured", "i8"),  # how many windows are behind those two
        ("novelty", "f8"),  # of the latest window
    ],
    align=True,
)
CHANNEL = np.dtype(
    [
        ("origin", "f8"),  # with the unit, it keeps the bank within float32
        ("unit", "f8"),
        ("resolution", "f8"),  # the smallest step so far
        ("above", "f8"),  # the usual deviation from the recent median, upwards
        ("below", "f8"),
        ("step", "f8"),
        ("rows", "i8"),  # how many are behind those three
        ("glitch_at", "i8"),  # the row of the latest
    ],
    align=True,
)
NOVELTY = np.dtype(
    [
        ("novelty", "f4", len(WIDTHS)),  # about 0 where normal, and NaN until the level has settled
        ("deviation", "f4"),  # from the median of the rows just before, in usual deviations
        ("roughness", "f4"),  # the usual step over the usual deviation: 1.3 for white noise, and less if smoother
        ("upward_share", "f4"),  # how much of the usual deviation is upwards
    ]
)
"""What the nearest windows say of one row."""


class LiveWindowSettings(SettingsGroup):
    """A stream's references, and how distances to them become evidence."""

    taper: float = setting(
        3.0, 0, 20, "How much more a window's newest cells count, so evidence is prompt and fades soon."
    )
    stretches: int = setting(
        8, 2, 32, "The two neighbours come from different ones, so a repeated anomaly scores high."
    )
    horizon_rows: int = setting(
        8192, 2048, 10_000_000, "The bank is an even sample of the windows in about this many rows."
    )
    delay_rows: int = setting(
        64, 0, 256, "A window is a reference only after this, so an incident does not match itself."
    )
    early_delay_share: float = setting(0.25, 0, 0.5, "In a young stream, the delay is at most this share of its rows.")
    reweigh_every: int = setting(8, 1, 1024, "The statistics are weighed again after this many windows enter the bank.")
    range_units: float = setting(4.0, 0.01, 100, "The distance that a statistic's range in the bank counts for.")
    range_floor: float = setting(0.04, 1e-6, 10, "Added to that range, in spans of a large window.")
    size_floor: float = setting(
        0.001, 1e-6, 1, "Added to a window's deviation before its shape is divided by it, in spans."
    )
    span_floor: float = setting(0.001, 1e-6, 1, "Added to the span, in units of the channel's smallest step.")
    statistics_weight: float = setting(0.5, 0, 100, "Of the distance by statistics.")
    shape_weight: float = setting(1.0, 0, 100, "Of the distance by shape.")
    scaled_shape_weight: float = setting(0.3, 0, 100, "Of the distance by shape, whatever its size.")
    spread_factor: float = setting(1.6, 0.01, 100, "The spread of the distances, in mean absolute deviations.")
    relative_spread: float = setting(0.1, 0, 10, "The share of the usual distance that is added to the spread.")
    min_spread: float = setting(0.01, 1e-6, 10, "Added too, so that a change must be large in absolute terms.")
    knee: float = setting(8.0, 0.01, 1000, "Evidence grows logarithmically beyond this many spreads.")
    adaptation_rows: int = setting(4096, 32, 10_000_000, "The usual distances follow about this many rows.")
    adaptation_limit: float = setting(4.0, 0.1, 1000, "No window pulls them by more than this many spreads.")
    settling_rows: int = setting(24, 1, 10_000, "Rows that are measured before any evidence is given.")
    settling_share: float = setting(0.5, 0, 100, "Or this share of the window's width, if that is more.")
    median_rows: int = setting(15, 1, 255, "A single row is compared with the median of this many before it.")
    noise_rows: int = setting(1024, 1, 10_000_000, "The usual deviation from that median follows about this many rows.")
    noise_limit: float = setting(8.0, 1, 1000, "No row pulls it by more than this many deviations.")
    noise_span: float = setting(4.0, 0, 100, "For glitches, a span is at least this many deviations.")
    glitch_spans: float = setting(
        50.0, 1, 1e6, "A row this far from the median is not learned from, since it would set the scale."
    )
    widths: tuple[Literal[8, 16, 32, 64, 128, 256], ...] | None = Field(
        default=None, description="The widths that count. By default they follow the offline ones."
    )

    def widths_for(self, offline_widths: tuple[int, ...]) -> NDArray[np.bool_]:
        """A mask of `WIDTHS`. Each offline width stands for the live one nearest to half of it."""
        halves = (np.array(offline_widths) // 2).clip(WIDTHS[0], WIDTHS[-1])
        return np.isin(WIDTHS, halves if self.widths is None else self.widths)


def initial(channels: int) -> dict[str, NDArray[Any]]:
    unstarted = np.zeros(channels, CHANNEL)
    unstarted["origin"] = np.nan
    return {"channels": unstarted, "levels": np.zeros((channels, len(WIDTHS)), LEVEL)}

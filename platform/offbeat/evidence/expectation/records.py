"""What the expectation says of each row and channel. Values are in the channel's own unit, from its origin."""

from dataclasses import dataclass

import numpy as np

from offbeat.compilation import Record
from offbeat.data.arrays import Floats

PERIOD_STEPS = 64
RELATION, NOISY, STUCK, MISSING = 1, 2, 3, 4
"""Faults that a baseline can name. The last two are the sensor's own."""
SETTLED, CHANGING = 1, 2
"""Whether a machine with modes has changed its mode lately."""
OUTLOOK = np.dtype(
    [
        ("expected", "f4"),  # NaN for a stream's first rows
        ("below", "f4"),  # the band's reach on each side
        ("above", "f4"),
        ("deviation", "f4"),  # -1 and 1 are the band's edges; NaN if the row is missing
        ("verdict", "f4"),  # the alarm head's logit; NaN without a head, or while it warms up
        ("excess", "f4"),  # the deviation from a baseline over its limit
        ("period", "u2"),  # in 64ths of a step
        ("shift", "i2"),  # of the calendar, in buckets
        ("days", "u1"),  # how many earlier days, with real timestamps, the calendar refers to
        ("unprecedented", "?"),  # whether it lies far beyond all that the calendar holds for this time
        ("was_negative", "?"),
        ("adopted", "?"),  # whether a new level became normal at this row
        ("fault", "u1"),  # 0 if there is none
        ("mode", "u1"),  # 0 without modes
    ],
    align=True,
)
DETAIL = np.dtype(
    [
        ("value", "f8"),  # NaN if the row is missing
        ("seasonal", "f8"),
        ("expected", "f8"),
        ("reach", "f4"),  # of the band, downwards
        ("seasonal_deviation", "f4"),  # these five are in spreads
        ("local_deviation", "f4"),
        ("hour_off", "f4"),  # the least deviation if the clock is an hour off
        ("beyond_any_day", "f4"),  # from the values about this time of day
        ("beyond_most_days", "f4"),
        ("tail", "f4"),  # the band's reach on the row's side, in spreads
        ("smoothness", "f4"),  # the seasonal spread over the local one
        ("seasonality", "f4"),  # the level's error, in spreads
        ("days", "f4"),
        ("known", "f4"),  # rows
        ("departed", "f4"),  # steps
    ],
    align=True,
)
"""What the alarm head's features are made of."""


@dataclass(frozen=True)
class Outlook:
    """`OUTLOOK` records (..., channels, rows), and their origins and units (..., channels, 1 or rows, 2)."""

    records: Record
    scales: Floats

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> "Outlook":
        """With one origin and one unit for each channel."""
        return cls(np.empty(shape, OUTLOOK), np.empty((*shape[:-1], 1, 2)))

    @property
    def origin(self) -> Floats:
        return self.scales[..., 0]

    @property
    def unit(self) -> Floats:
        return self.scales[..., 1]

    def as_piece(self, span: slice) -> "Outlook":
        """A view of these rows of a whole series, as those of one stream."""
        return Outlook(self.records[None, :, span], self.scales[None])

    def band(self) -> Floats:
        """(3, ..., channels, rows): the expected value, and the lower and upper edge of the band."""
        records = self.records
        expected = self.origin + self.unit * records["expected"]
        band = np.stack([expected, expected - self.unit * records["below"], expected + self.unit * records["above"]])
        return np.where(records["was_negative"], band, band.clip(0))

"""A fitted baseline, and what a stream keeps for the checks against it."""

from dataclasses import dataclass

import numpy as np

from offbeat.compilation import Record
from offbeat.data.arrays import Floats

GROUP = 64
"""Channels are related within groups of this many neighbours, which bounds the work for each."""
SPANS = np.array([1.0, 4.0, 16.0, 64.0])
"""Deviations are averaged over each of these numbers of rows."""
NOISE_SPANS = np.array([8.0, 32.0])
"""And so is the size of their swings about the second of those averages. The longer of these two alarms."""
LIMITS = len(SPANS) + 1

CLUSTER = np.dtype([("mean", "f8"), ("spread", "f8"), ("cost", "f8")])
"""One channel in one cluster. `cost` is what its spread and the cluster's rarity count against a row."""
SENSOR = np.dtype(
    [
        ("origin", "f8"),  # all else is in units from here
        ("unit", "f8"),  # its noise; NaN if the history has no values
        ("limits", "f8", (2, LIMITS)),  # of the averages and the swings: when settled, and after a change of mode
        ("jump", "f8"),  # the least change of mode; infinite if modes do not move it
        ("lowest", "f8"),
        ("highest", "f8"),
        ("stuck_rows", "f8"),  # without a change; infinite if it often holds a value
        ("rest", "f8"),  # a value that it may hold for any time, as during stops; NaN if there is none
        ("missing_rows", "f8"),
        ("leads", "f8"),  # 1 if the baseline always gives its expectation
        ("wander", "f8"),  # its healthy drift, over its spread in the history
        ("related", "f8"),  # 1 if the other channels explain most of it
    ]
)
CHECK = np.dtype(
    [
        ("averages", "f8", len(SPANS)),
        ("swings", "f8", len(NOISE_SPANS)),
        ("records", "f8", len(SPANS)),  # without a fit: their largest sizes, which fade
        ("spike", "f8"),  # and the largest deviation that may yet turn out to be a spike
        ("excess", "f8"),  # of the latest row
        ("away", "?"),
        ("away_rows", "i8"),
        ("away_since", "f8"),
        ("residual", "f8"),  # its mean while away
        ("offset", "f8"),  # of a level that was adopted
        ("last", "f8"),
        ("move", "f8"),  # from the value before
        ("flat", "i8"),  # rows since the value changed
        ("absent", "i8"),  # rows since there was one
        ("stopped_away", "?"),  # whether it was away as it stopped changing
        ("stuck", "?"),
        ("doubted", "i8"),  # rows for which the expectation is still misled by a stuck value
        ("anchor", "f8"),  # the recent mean of its clusters' means
        ("anchored", "?"),
        ("unsettled", "i8"),  # rows until the last change of mode has settled
    ],
    align=True,
)
ROW = np.dtype(
    [
        ("offset", "f8"),  # the value less the mean; NaN if it is not to be trusted
        ("spread", "f8"),  # of that alone
        ("is_suspect", "?"),  # whether it was away at the row before
        ("pull", "f8"),  # the precision matrix times the offsets
        ("residual", "f8"),  # the value less what the others imply
        ("error", "f8"),  # the spread of that
        ("is_out", "?"),  # whether the others are judged without it
        ("trusted", "f8"),  # the offset or, if that is faulty, what the others imply
        ("turn", "i8"),  # at which it was found faulty, from 1; else 0
        ("precision", "f8", GROUP),
    ],
    align=True,
)
"""The room in which one channel of one row is worked on."""


@dataclass(frozen=True)
class Baseline:
    """A mixture of Gaussians over a healthy history's rows."""

    sensors: Record
    """`SENSOR` records (channels,)."""
    clusters: Record
    """`CLUSTER` records (clusters, channels)."""
    precisions: Floats
    """Float32 (clusters, channels, at most `GROUP`): each channel's row of its group's inverse covariance."""

    @property
    def has_modes(self) -> bool:
        return bool(np.isfinite(self.sensors["jump"]).any())

    def to_arrays(self) -> dict[str, Floats]:
        tables = {"sensors": self.sensors, "clusters": self.clusters}
        columns = {f"{name}.{field}": table[field] for name, table in tables.items() for field in table.dtype.names}
        return columns | {"precisions": self.precisions}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Floats]) -> "Baseline":
        shape = arrays["precisions"].shape
        tables = {"sensors": np.empty(shape[1], SENSOR), "clusters": np.empty(shape[:2], CLUSTER)}
        for name, table in tables.items():
            for field in table.dtype.names or ():
                table[field] = arrays[f"{name}.{field}"]
        return cls(**tables, precisions=arrays["precisions"].copy())

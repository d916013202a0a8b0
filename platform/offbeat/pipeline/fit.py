"""Fit on series that the reader gave."""

from collections.abc import Callable
from typing import TypeAlias

from offbeat.data.series import Series, Table, name_some
from offbeat.detectors.contract import Detector
from offbeat.detectors.training import Feed
from offbeat.errors import InputError

Train: TypeAlias = Callable[[Detector, Feed], None]
"""Updates a detector's weights, here or on a cluster."""


def only_series(table: Table) -> Series:
    if len(table.series) > 1:
        raise InputError(
            f"The input holds {len(table.series):,} series ({name_some((one.name for one in table.series), 3)}), "
            "and a fit is for one. Save one alone, or each as a column."
        )
    return table.series[0]


def fit_series(detector: Detector, series: Series, train: Train = Detector.train) -> None:
    """As `Detector.fit`, with a choice of where to train."""
    values = detector.begin_fit(series)
    if detector.needs_training:
        train(detector, detector.feed(values))
    detector.calibrate(values)

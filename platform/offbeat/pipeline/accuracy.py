"""`offbeat.evaluate`: how well a detector finds labelled anomalies, beside chance."""

import os
from copy import deepcopy
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from offbeat.data import storage
from offbeat.data.reader import Source, read
from offbeat.data.storage import Location
from offbeat.detectors.contract import Detector
from offbeat.detectors.registry import load
from offbeat.errors import InputError
from offbeat.pipeline import evaluate as evaluation
from offbeat.pipeline.evaluate import AS_GIVEN, MEASURES, Case, Protocol


def evaluate(
    data: Source,
    model: Detector | Location | None = None,
    *,
    labels: Any = None,
    protocol: Protocol | None = None,
    train_rows: int = 0,
    suite: str | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Measure a detector on one labelled series, or on a folder of them as `offbeat evaluate` does.

    One series has a `label` column, or `labels` with a 0 or 1 for each row; the answer has a row for the detector and
    one for chance. The protocol `history` fits a copy of the detector on the first `train_rows`. It is the default with
    those, or for an untrained detector. `reading` takes the fields of `ReadOptions`.
    """
    if protocol not in (None, *get_args(Protocol)):
        raise InputError(f"There is no protocol {protocol!r}. Choose from {', '.join(get_args(Protocol))}.")
    detector = model if isinstance(model, Detector) else load(model)
    protocol = protocol or ("history" if train_rows or detector.calibration is None else "zero-shot")

    def measure(cases: list[Case]) -> pd.DataFrame:
        return pd.DataFrame(evaluation.evaluate(cases, lambda _: deepcopy(detector), protocol))

    if isinstance(data, str | os.PathLike) and storage.is_folder(data):
        if labels is not None or train_rows or reading:
            raise InputError("A folder's files bring their own labels and history. Give only a protocol and a suite.")
        if not (cases := list(evaluation.read_cases(data, suite))):
            raise InputError(f"There are no labelled files in {storage.shown(data)}. Check the path, and the suite.")
        return evaluation.summarise_all(measure(cases))
    if protocol == "history" and train_rows <= 0:
        raise InputError("Fitting needs history. Give train_rows, or a detector that is already fitted.")
    found = measure([_case(data, labels, train_rows, reading)]).iloc[0]
    rows = [[found[prefix + name] for name in MEASURES] for prefix in ("", "chance ")]
    return pd.DataFrame(rows, [detector.name, "chance"], list(MEASURES))


def _case(data: Source, labels: Any, train_rows: int, reading: dict[str, Any]) -> Case:
    table = read(data, replace(AS_GIVEN, **reading))
    if len(table.series) > 1:
        raise InputError(f"The input holds {len(table.series):,} series. Give one, or a folder with a file for each.")
    (series,) = table.series
    if labels is not None:
        marks = np.asarray(labels)
        if marks.shape != (len(table.keys),) or not np.isin(marks, (0, 1)).all():
            raise InputError(f"The labels must be a 0 or 1 for each of the {len(table.keys):,} rows.")
        series = replace(series, labels=marks.astype(bool)[series.rows] & (series.rows >= 0))
    if series.labels is None or not series.labels.any():
        raise InputError("No row is labelled as an anomaly. Give labels, or a `label` column.")
    return Case("", "", "", train_rows, series)

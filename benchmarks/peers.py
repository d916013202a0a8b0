"""Run by speed.py in the peers' own environment: `peers.py NAME FOLDER` scores each .npz file in place."""

import sys
import time
from functools import cache
from pathlib import Path

import numpy as np


def centred(scores, rows):
    """Put each window's score at its middle row."""
    before = (rows - len(scores)) // 2
    return np.pad(scores, (before, rows - len(scores) - before), "edge")


def matrix_profile(values, period):
    import stumpy

    return centred(stumpy.stump(values, period)[:, 0].astype(float), len(values))


def isolation_forest(values, period):
    from pyod.models.iforest import IForest

    windows = np.lib.stride_tricks.sliding_window_view(values, period)
    return centred(IForest(random_state=0).fit(windows).decision_scores_, len(values))


@cache
def tspulse_pipeline():
    from tsfm_public.models.tspulse import TSPulseForReconstruction
    from tsfm_public.toolkit.time_series_anomaly_detection_pipeline import TimeSeriesAnomalyDetectionPipeline

    name = "ibm-granite/granite-timeseries-tspulse-r1"
    model = TSPulseForReconstruction.from_pretrained(name, num_input_channels=1, mask_type="user")
    modes = ["time", "fft", "forecast"]
    return TimeSeriesAnomalyDetectionPipeline(
        model,
        timestamp_column="time",
        target_columns=["value"],
        prediction_mode=modes,
        aggregation_length=96,
        smoothing_length=8,
    )


def tspulse(values, period):
    import pandas as pd

    table = pd.DataFrame({"time": pd.date_range("2026", periods=len(values), freq="min"), "value": values})
    return tspulse_pipeline()(table, batch_size=128)["anomaly_score"].to_numpy(float)


score = {peer.__name__: peer for peer in (matrix_profile, isolation_forest, tspulse)}[sys.argv[1]]
score(np.random.default_rng(0).normal(size=600), 20)  # imports and compilation are not timed
for path in Path(sys.argv[2]).glob("*.npz"):
    case, started = dict(np.load(path)), time.perf_counter()
    np.savez(path, scores=score(case["values"], int(case["period"])), seconds=time.perf_counter() - started)

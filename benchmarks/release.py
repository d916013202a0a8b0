"""Speed beside an earlier release and River's HalfSpaceTrees, in one run. Run it under scripts/loopback.

`RELEASE` is a checkout of that release. Each measurement runs in a process of its own, for both versions in turn.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import OFFBEAT, best_rate, chosen, half_space_trees, show, telemetry

import offbeat


def timestamped(rows, channels=1, seed=0):
    times = pd.date_range("2026", periods=rows, freq="min", name="timestamp")
    return pd.DataFrame(telemetry(rows, channels, seed).round(4), times).add_prefix("c").reset_index()


def one_row_at_a_time(rows=10_000):
    points = list(zip(telemetry(rows).tolist(), (1.7e9 + 60 * np.arange(rows))[:, None].tolist(), strict=True))

    def feed():
        stream = detector.stream()
        for values, times in points:
            stream.update(values, times)

    return best_rate(rows, feed)


def replaying_one_stream(rows=500_000):
    values = telemetry(rows)
    return best_rate(rows, lambda: detector.stream().update(values))


def offline_scoring():
    tables = [timestamped(rows, channels, seed) for seed, (rows, channels) in enumerate(SHAPES)]
    return best_rate(sum(map(np.prod, SHAPES)), lambda: [offbeat.detect(table, detector) for table in tables])


def many_short_series(count=100_000, rows=200):
    times = np.tile(pd.date_range("2026", periods=rows, freq="min"), count)
    table = {"unique_id": np.arange(count).repeat(rows), "ds": times, "y": telemetry(rows, count).T.ravel()}
    return best_rate(count * rows, partial(offbeat.detect, pd.DataFrame(table), detector), runs=1)


def one_large_file(is_command, rows=10_000_000):
    """The library reads and scores it. `offbeat score` also starts, and writes the scores."""
    with tempfile.TemporaryDirectory() as folder:
        timestamped(rows).to_parquet(path := Path(folder, "large.parquet"))
        score = [*OFFBEAT, "score", path, "--out", Path(folder, "out")]
        run = partial(subprocess.run, score, check=True, capture_output=True)
        return best_rate(rows, run if is_command else partial(offbeat.detect, path, detector), runs=1)


SHAPES = [*[(4000, 1)] * 20, *[(30_000, 1)] * 10, (400_000, 1), (30_000, 10), (3000, 50)]
WORK = {
    "one row at a time": one_row_at_a_time,
    "replaying one stream": replaying_one_stream,
    "offline scoring": offline_scoring,
    "100,000 series of 200 rows": many_short_series,
    "10M rows, library": partial(one_large_file, False),
    "10M rows, offbeat score": partial(one_large_file, True),
}


def measure(checkout, name):
    environment = os.environ | {"PYTHONPATH": str(Path(checkout, "platform").resolve())}
    return float(subprocess.check_output([sys.executable, __file__, checkout, "--measure", name], env=environment))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("release", metavar="RELEASE")
parser.add_argument("--rows", default="", help="Only the rows whose names match this regular expression.")
parser.add_argument("--measure", choices=WORK, help=argparse.SUPPRESS)
options = parser.parse_args()
if options.measure:
    detector = offbeat.load()
    for causal in (False, True):  # loads the compiled code
        offbeat.detect(timestamped(30_000, 2), detector, causal=causal)
    print(WORK[options.measure]())
else:
    found = []
    for name in chosen(WORK, options.rows):
        release, current = (measure(checkout, name) for checkout in (options.release, Path(__file__).parents[1]))
        found.append({"points/s": name, "release": release, "current": current, "ratio": current / release})
    show([*found, {"points/s": "one row at a time, River", "current": half_space_trees()}])

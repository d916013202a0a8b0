"""What the benchmarks share. Each takes the folder of labelled files as its first argument."""

import argparse
import re
import sys
import time

import numpy as np
import pandas as pd

from offbeat.cli.terminal import print_table
from offbeat.metrics import ranking

OFFBEAT = [sys.executable, "-c", "from offbeat.cli.app import main; main()"]
"""The command, from whichever source this interpreter imports."""


def arguments(description, **options):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", help="A folder of labelled files with an index.csv.")
    for name, default in options.items():
        parser.add_argument(f"--{name.replace('_', '-')}", default=default, type=type(default or ""))
    return parser.parse_args()


def chosen(rows, pattern):
    """The rows whose names match `--rows`, a regular expression."""
    return {name: row for name, row in rows.items() if re.search(pattern, name)}


def accuracy(case, scores):
    """VUS-PR."""
    return ranking.vus(case.labels, ranking.untie(scores), ranking.buffer_for(case.values[:, 0]))[0]


def chance(case):
    return accuracy(case, np.zeros(len(case.labels)))


def timed(function, *values):
    """The result, and the seconds it took."""
    started = time.perf_counter()
    result = function(*values)
    return result, time.perf_counter() - started


def best_rate(points, function, runs=3):
    return points / min(timed(function)[1] for _ in range(runs))


def show(rows):
    print_table(pd.DataFrame(rows).to_dict("records"))


def half_space_trees(rows=20_000):
    """Single rows a second, for River's detector."""
    from river.anomaly import HalfSpaceTrees

    model, points = HalfSpaceTrees(limits={"x": (-2, 2)}), [{"x": value} for value in telemetry(rows)[:, 0].tolist()]
    return best_rate(rows, lambda: [(model.score_one(point), model.learn_one(point)) for point in points])


def telemetry(rows, channels=1, seed=0):
    """Cycles with noise and a few spikes: input for timing, which nothing was tuned to."""
    rng = np.random.default_rng(seed)
    values = np.sin(np.arange(rows)[:, None] / rng.uniform(3, 40, channels)) + rng.normal(0, 0.2, (rows, channels))
    values[rng.integers(rows, size=rows // 20_000), 0] += 5
    return values

"""Pre-training and fleet scoring on Ray, against the same work in one process. Run it under scripts/loopback."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from common import show, telemetry, timed

import offbeat
from offbeat.alarms.rules import Rules
from offbeat.cluster import capacity, runtime
from offbeat.cluster.fleet.job import plan_fleet
from offbeat.cluster.fleet.scorer import score_fleet
from offbeat.cluster.pretrain import pretrain
from offbeat.cluster.train import Workers
from offbeat.data.options import ReadOptions
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.detector import Dada
from offbeat.detectors.dada.feed import Segments, WindowFeed

ROWS = 10_000
CONFIG = DadaConfig(steps=512, rounds=4, batch_size=64)


def training(name, train):
    """The first round, which holds the start-up, is left out."""
    train((rounds := []).append)
    return {
        "pre-training": name,
        "windows/s": 1 / np.mean([1 / progress.windows_per_second for progress in rounds[1:]]),
    }


def bare_loop(observe):
    (detector := Dada(CONFIG)).reset_network()
    detector.train(WindowFeed(Segments(), CONFIG), observe)


def series(number):
    return pd.DataFrame(
        {"timestamp": pd.date_range("2026", periods=ROWS, freq="min"), "value": telemetry(ROWS, seed=number)[:, 0]}
    )


def fleet(count, folder):
    (source := folder / f"fleet-{count}").mkdir()
    for number in range(count):
        series(number).to_parquet(source / f"{number}.parquet")
    reading = ReadOptions()
    _, seconds = timed(
        lambda: score_fleet(
            plan_fleet(str(source), f"{source}-out", reading), offbeat.load(), Rules(), reading, None, len
        )
    )
    memory = psutil.Process().memory_info().rss / 2**20
    return {
        "scoring": f"fleet of {count:,}",
        "seconds": seconds,
        "points/s": count * ROWS / seconds,
        "driver MB": memory,
    }


def library(count=200):
    tables = list(map(series, range(count)))
    _, seconds = timed(lambda: list(map(offbeat.detect, tables)))
    return {"scoring": f"offbeat.detect on {count}", "seconds": seconds, "points/s": count * ROWS / seconds}


trainings, scorings = [training("bare PyTorch", bare_loop)], [library()]
with tempfile.TemporaryDirectory() as name, runtime.connect():
    workers = Workers(int(capacity.count("CPU")))
    trainings.append(
        training(
            f"{workers.count} Ray workers",
            lambda observe: pretrain(Dada(CONFIG), {"network"}, None, workers, name, observe),
        )
    )
    scorings += [fleet(count, Path(name)) for count in (200, 2000)]
show(trainings)
show(scorings)

"""A generated series to try things on."""

import numpy as np
import pandas as pd

from offbeat.corpus.draws import persist


def web_service(days: int = 21, seed: int = 0) -> pd.DataFrame:
    """Five-minute metrics of a web service. Its last third holds an outage, a latency spike and a stuck CPU gauge."""
    rng = np.random.default_rng(seed)
    times = pd.date_range("2026-03-02", periods=288 * days, freq="5min")
    rows = len(times)
    daily = 1 - 0.6 * np.cos(2 * np.pi * (np.arange(rows) / 288 - 0.15))
    load = daily * np.where(times.day_of_week < 5, 1, 0.85) * (1 + persist(rng.normal(0, 0.004, rows), 0.95))
    requests = rng.poisson(1200 * load).astype(float)
    latency = 80 + 20 * load + rng.normal(0, 3, rows)
    cpu = 10 + 35 * load + rng.normal(0, 1.5, rows)

    outage, spike, stuck = (
        slice(int(rows * at), int(rows * at) + span) for at, span in ((0.742, 20), (0.84, 5), (0.922, 90))
    )
    requests[outage] *= 0.1
    cpu[outage] *= 0.6
    latency[spike] += 90
    cpu[stuck] = 97
    return pd.DataFrame(
        {"timestamp": times, "requests": requests.round(), "latency_ms": latency.round(1), "cpu": cpu.round(1)}
    )

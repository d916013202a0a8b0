"""A seeded compressor, which runs at set speeds and stops."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

START = pd.Timestamp("2025-03-03")


def compressor(rows=6000, seed=0, speeds=(0, 0.5, 0.8, 1), dwell=(60, 300), ramp=1, drift=0.0, step="5min"):
    """`speeds` of None takes any speed. `drift` is the step of a random walk in the oil's temperature."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(*dwell, rows // dwell[0] + 1)
    levels = rng.uniform(0.4, 1, len(lengths)) if speeds is None else rng.choice(speeds, len(lengths))
    speed = np.convolve(np.repeat(levels, lengths)[: rows + ramp - 1], np.ones(ramp) / ramp, "valid")
    noise = rng.normal(size=(9, rows))
    demand = speed * (1 + 0.04 * lfilter([0.3], [1, -0.95], noise[0]))
    times = pd.date_range(START, periods=rows, freq=step)
    room = 20 + 3 * np.sin(2 * np.pi * (times.hour + times.minute / 60).to_numpy() / 24)
    return pd.DataFrame(
        {
            "timestamp": times,
            "rpm": 3000 * speed + 4 * noise[1] * (speed > 0),
            "flow": 50 * demand + 0.2 * noise[2],
            "amps": 30 * demand + 0.1 * noise[3],
            "shake": (0.1 + speed) * (1 + 0.03 * noise[4]),
            "oil": room + 30 * lagged(speed, 0.08) + drift * noise[5].cumsum() + 0.2 * noise[6],
            "room": room + 0.1 * noise[7],
            "volts": 400 + 2 * noise[8],
            "ready": 1.0,
        }
    )


def lagged(values, rate):
    return lfilter([rate], [1, rate - 1], values, zi=[values[0] * (1 - rate)])[0]


def split(table, rows=4000):
    """The history, and a copy of the rows after it."""
    return table[:rows], table[rows:].reset_index(drop=True)

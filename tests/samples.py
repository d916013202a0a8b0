"""Seeded series that many tests share."""

import numpy as np
import pandas as pd


def sines(rows=2000, channels=3, seed=0, period=50, noise=0.1):
    """Sines of one period and different phases, with noise: (rows, channels)."""
    phases = np.arange(channels) * 2.0
    clean = np.sin(2 * np.pi * np.arange(rows)[:, None] / period + phases)
    return clean + np.random.default_rng(seed).normal(0, noise, clean.shape)


def frame(values, step="1min"):
    """`values` with a timestamp column, and channels named a, b, c and so on."""
    table = pd.DataFrame(values, columns=list("abcdefghijklmnopqrstuvwxyz"[: values.shape[1]]))
    table.insert(0, "timestamp", pd.date_range("2026-03-01", periods=len(values), freq=step))
    return table


def spiked(values, *rows, size=3.0, channel=0):
    """A copy with `size` added at these rows of one channel."""
    copy = values.copy()
    copy[list(rows), channel] += size
    return copy


def covered(events, row, margin=0):
    """Whether some event of a DataFrame of row numbers holds this row."""
    return bool(((events.start - margin <= row) & (row <= events.end + margin)).any())


def noise_with_outliers(rows=3000):
    """The values, and the 4% of rows that are outliers."""
    rng = np.random.default_rng(0)
    values, outliers = rng.normal(size=rows), rng.random(rows) < 0.04
    values[outliers] += rng.choice([-8, 8], outliers.sum())
    return values, outliers

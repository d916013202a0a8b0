"""A small seeded fleet, in which each machine has its own level."""

import numpy as np
import pandas as pd

from samples import frame, sines

LEVELS = {"pump-1": 10, "../pump 2": 50, "007": 200}
DAY = 96


def machines(days=4, levels=LEVELS, seed=0):
    """A long table in time order, with a row every 15 minutes."""
    tables = [
        frame(level + sines(days * DAY, 2, seed + level, period=DAY), "15min").assign(machine=name)
        for name, level in levels.items()
    ]
    return pd.concat(tables).sort_values("timestamp", kind="stable", ignore_index=True)


def day_of(table):
    return (table.timestamp - pd.Timestamp("2026-03-01", tz=table.timestamp.dt.tz)).dt.days


def raised(table, machine, start, end, size=8):
    """A copy with one machine's first channel raised from `start` to before `end`, in days."""
    days = (table.timestamp - pd.Timestamp("2026-03-01")) / pd.Timedelta("1D")
    return table.assign(a=table.a + np.where((table.machine == machine) & (start <= days) & (days < end), size, 0))

"""Fit a generated fleet, and score it day by day with the commands as users run them. Run it under scripts/loopback."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import OFFBEAT, show, timed

HISTORY_DAYS = 14
ROWS_PER_DAY = 288
START = pd.Timestamp("2026-03-02")
SENSORS = ("speed", "flow", "pressure", "current", "vibration", "bearing", "winding", "voltage")
NOISE = np.array([4, 0.8, 0.04, 0.4, 0.05, 0.25, 0.3, 1.5])
DRIFT = np.array([0, 0.5, 0.5, 0.5, 1, 2, 2, 1])
"""How far each healthy sensor wanders over a few days, in units of its noise."""
FAULTS = ("vibration up", "flow down", "bearing heats", "pressure stuck", "current lost")


class Plant:
    """Pumps that stop or run at one of three speeds. Their sensors follow the speed, the load and the weather."""

    def __init__(self, machines, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.names = np.array([f"pump-{number:04d}" for number in range(machines)])
        self.speeds = np.array([0, 0.6, 0.8, 1]) * rng.uniform(0.9, 1.1, (machines, 4))
        self.sizes = rng.uniform(0.7, 1.4, (machines, len(SENSORS)))
        self.mode, self.load, self.heat = np.full(machines, 2), np.zeros(machines), np.full(machines, 0.6)
        self.drift, self.last = rng.normal(size=self.sizes.shape), np.zeros(self.sizes.shape)
        # Every tenth machine has a fault, from some time on the first day after the history until that day ends.
        self.fault = np.where(np.arange(machines) % 10 == 0, np.arange(machines) // 10 % len(FAULTS), -1)
        self.onset = rng.integers(ROWS_PER_DAY // 12, 2 * ROWS_PER_DAY // 3, machines)

    def day(self, number):
        """Days count from 1, and must be asked for in order."""
        values = np.stack([self._row(row, number == HISTORY_DAYS + 1) for row in range(ROWS_PER_DAY)])
        times = START + pd.to_timedelta((number - 1) * ROWS_PER_DAY + np.arange(ROWS_PER_DAY), "min") * 5
        table = pd.DataFrame(values.reshape(-1, len(SENSORS)).round(3), columns=SENSORS)
        return table.assign(timestamp=times.repeat(len(self.names)), machine=np.tile(self.names, ROWS_PER_DAY))

    def _row(self, row, has_faults):
        rng, count = self.rng, len(self.names)
        switches = rng.random(count) < np.where(self.mode == 0, 1 / 18, 1 / 48)
        self.mode = np.where(switches, rng.choice(4, count, p=[0.15, 0.25, 0.35, 0.25]), self.mode)
        self.load, self.drift = self._wander(self.load, 24), self._wander(self.drift, 3 * ROWS_PER_DAY)
        speed, load = self.speeds[np.arange(count), self.mode], 1 + 0.03 * self.load
        self.heat += (speed**2 * load - self.heat) / 6
        air = 18 + 3 * np.sin(2 * np.pi * row / ROWS_PER_DAY)
        clean = [1450 * speed, 120 * speed * load, 6 * speed**2 / load, 45 * speed**2 * load, 0.3 + 2 * speed]
        clean += [air + 30 * self.heat, air + 50 * self.heat, 400 - 4 * speed]
        values = self.sizes * (np.stack(clean, 1) + NOISE * (DRIFT * self.drift + rng.normal(size=self.sizes.shape)))
        fault = np.where(has_faults & (row >= self.onset), self.fault, -1)
        values[fault == 0, 4] *= 1.6
        values[fault == 1, 1] *= 0.7
        values[fault == 2, 5] += 0.2 * (row - self.onset[fault == 2])
        values[fault == 3, 2] = self.last[fault == 3, 2]
        values[fault == 4, 3] = np.nan
        self.last = values
        return values

    def _wander(self, level, rows):
        return level * (1 - 1 / rows) + np.sqrt(2 / rows) * self.rng.normal(size=level.shape)


def offbeat(name, line, measured):
    command = [*OFFBEAT, *line.split()]
    _, seconds = timed(lambda: subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL))
    megabytes = sum(path.stat().st_size for path in (folder / measured).rglob("*") if path.is_file()) / 1e6
    timings.append({"work": name, "seconds": seconds, "folder": measured, "MB": megabytes})


def add_days(first, last):
    for day in range(first, last + 1):
        plant.day(day).to_parquet(folder / "data" / f"day-{day:03d}.parquet")


def with_events(name, out, first, last):
    """The shares of machines with an event in these days."""
    events = pd.read_parquet(folder / out / "events")
    during = (events.end >= START + pd.Timedelta(days=first - 1)) & (events.start < START + pd.Timedelta(days=last))
    has_event = np.isin(plant.names, events.series[during])
    row = {"scoring": name, "healthy": has_event[plant.fault < 0].mean()}
    if first == HISTORY_DAYS + 1:
        row["faulty"] = has_event[plant.fault >= 0].mean()
        row |= {FAULTS[kind]: has_event[plant.fault == kind].mean() for kind in np.unique(plant.fault)[1:]}
    shares.append(row)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--machines", type=int, default=2000)
parser.add_argument("--last-day", type=int, default=60, help="15 leaves out the later days.")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--folder", help="Keep the files here. By default they are deleted.")
arguments = parser.parse_args()
plant, timings, shares, new_day = Plant(arguments.machines, arguments.seed), [], [], HISTORY_DAYS + 1
INCREMENTAL = "score data --series machine --model models --incremental --out daily"

with tempfile.TemporaryDirectory() as temporary:
    ((folder := Path(arguments.folder or temporary)) / "data").mkdir(parents=True)
    add_days(1, HISTORY_DAYS)
    offbeat(f"fit on {HISTORY_DAYS} days", "fit data --series machine --out models", "models")
    offbeat(f"first incremental run, on {HISTORY_DAYS} days", INCREMENTAL, "daily/_states")
    add_days(new_day, new_day)
    offbeat(f"day {new_day}", INCREMENTAL, "daily/_states")
    with_events(f"day {new_day}, incremental", "daily", new_day, new_day)
    offbeat(f"all {new_day} days again", "score data --series machine --model models --out whole", "whole")
    with_events(f"day {new_day}, with all days", "whole", new_day, new_day)
    if (last := arguments.last_day) > new_day + 1:
        add_days(new_day + 1, last - 1)
        offbeat(f"days {new_day + 1} to {last - 1}", INCREMENTAL, "daily/_states")
        add_days(last, last)
        offbeat(f"day {last}", INCREMENTAL, "daily/_states")
        with_events(f"day {last}, incremental", "daily", last, last)
show(timings)
show(shares)

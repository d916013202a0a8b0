"""Each in-process feature on a small and a large input. Peak memory is that of a process of its own."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import show, telemetry, timed

import offbeat
from offbeat.alarms.rules import Rules
from offbeat.data.reader import read
from offbeat.data.writer import write_table
from offbeat.pipeline.detect import score_table
from offbeat.pipeline.evaluate import Case, record
from offbeat.report.incidents import write_report

OFFBEAT = Path(sys.executable).with_name("offbeat")
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20)
"""
detector = offbeat.load()


def wide(rows, channels):
    table = pd.DataFrame(telemetry(rows, channels).round(4)).add_prefix("c")
    return table.assign(timestamp=pd.date_range("2026", periods=rows, freq="s"))


def long(count, rows):
    times = np.tile(pd.date_range("2026", periods=rows, freq="min"), count)
    return pd.DataFrame(
        {"unique_id": np.arange(count).repeat(rows), "ds": times, "y": telemetry(rows, count).T.ravel()}
    )


def stages(name, table, suffix, folder):
    write_table(table, path := folder / f"in.{suffix}")
    table, reading = timed(read, path)
    result, scoring = timed(score_table, table, detector, Rules())
    _, writing = timed(lambda: write_table(result.with_scores(table.keys), folder / f"out.{suffix}"))
    _, reporting = timed(write_report, result, name, folder / "report.html")
    points = sum(series.values.size for series in table.series)
    figures = {"read s": reading, "score s": scoring, "write s": writing, "report s": reporting}
    return {"input": f"{name}, {suffix}", **figures, "points/s": points / scoring}


def command(name, *arguments):
    peak, seconds = timed(subprocess.check_output, [sys.executable, "-c", PEAK, OFFBEAT, *arguments])
    return {"command": name, "seconds": seconds, "peak GB": float(peak)}


def other_features():
    for rows in (2000, 50_000):
        yield {"feature": "stream", "rows": rows, "seconds": timed(detector.stream().update, telemetry(rows))[1]}
    for rows in (2000, 1_000_000):
        case = Case("", "", "", 0, values := telemetry(rows), np.arange(rows) % 1000 < 20)
        yield {
            "feature": "evaluate",
            "rows": rows,
            "seconds": timed(record, case, values[:, 0], values[:, 0] > 1, 0, 0)[1],
        }
    for name in ("anomaly-transformer", "mad-gan", "maf-lstm"):
        yield {
            "feature": f"fit {name}, 38 channels",
            "rows": 25_000,
            "seconds": timed(offbeat.create(name).fit, telemetry(25_000, 38))[1],
        }


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    detector.decision_function(telemetry(2000))
    rows, commands = [], [command("--help", "--help")]
    for count, channels in ((2000, 1), (100_000, 10), (1_000_000, 10)):
        rows.append(stages(label := f"{count:,} x {channels}", wide(count, channels), "csv", folder))
        commands.append(command(f"detect {label}", "detect", folder / "in.csv", "--out", folder / "out.csv"))
    rows.append(stages("10,000 x 500", wide(10_000, 500), "parquet", folder))
    rows.append(stages("10,000,000 x 1", wide(10_000_000, 1), "parquet", folder))
    rows.append(stages("100,000 series of 200", long(100_000, 200), "parquet", folder))
    for table in (rows, commands, other_features()):
        show(list(table))

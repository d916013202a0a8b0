"""Seconds for every feature through every interface, on inputs of each shape. Run it under scripts/loopback."""

import argparse
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import orjson
import pandas as pd
import ray
from common import show, telemetry, timed
from ray.job_submission import JobStatus, JobSubmissionClient

import offbeat
from offbeat.alarms.rules import Rules
from offbeat.cluster.runtime import connect
from offbeat.data.options import ReadOptions
from offbeat.data.reader import read
from offbeat.data.writer import write_table
from offbeat.durable.settings import MAX_STREAM_CHANNELS
from offbeat.pipeline.detect import score_table
from offbeat.pipeline.evaluate import Case, record
from offbeat.report.incidents import write_report
from offbeat.report.run import Run
from offbeat.serving import settings
from offbeat.serving.deployments import serving
from offbeat.serving.models import read_models

OFFBEAT, JOBS, PORT = Path(sys.executable).with_name("offbeat"), Path(__file__).parents[1] / "jobs", 8123
SHAPES = {
    "2,000 x 1": (1, 2000, 1, "csv"),
    "1M x 10": (1, 1_000_000, 10, "csv"),
    "10M x 1": (1, 10_000_000, 1, "parquet"),
    "10,000 x 500": (1, 10_000, 500, "parquet"),
    "100,000 of 200": (100_000, 200, 1, "parquet"),
}
"""Series, rows, channels and format."""
SWEEP = ["--detector", "maf-lstm", "--trials", "2", "--set", "steps=100", "--no-labels"]


def write_input(folder, count, rows, channels, suffix):
    values = telemetry(rows, count * channels).round(4)
    times = pd.date_range("2026", periods=rows, freq="s")
    if count > 1:
        table = pd.DataFrame(
            {"unique_id": np.arange(count).repeat(rows), "ds": np.tile(times, count), "y": values.T.ravel()}
        )
    else:
        table = pd.DataFrame(values).add_prefix("c").assign(timestamp=times, label=np.arange(rows) % 5000 // 20 == 50)
    write_table(table, path := folder / "in" / f"in.{suffix}")
    return path


def library(path, out):
    detector, seconds = offbeat.load(), {}
    table, seconds["read"] = timed(read, path)
    result, seconds["detect"] = timed(score_table, table, detector, Rules())
    seconds["write"] = timed(lambda: write_table(result.with_scores(table.keys), out / f"out{path.suffix}"))[1]
    seconds["report"] = timed(write_report, result, Run(), out / "report.html")[1]
    seconds["stream"] = timed(score_table, table, detector, Rules(), ReadOptions())[1]
    if len(table.series) == 1:
        values, scores = table.series[0].values, result.scored[0].scores
        seconds["measure"] = timed(record, Case("", "", "", 0, table.series[0]), scores, scores > 1, 0, 0)[1]
        for name in ("dada", "maf-lstm", "mad-gan", "anomaly-transformer"):
            seconds[f"fit {name}"] = timed(offbeat.create(name).fit, values)[1]
    return seconds


def command_line(path, out):
    def run(*arguments):
        return timed(partial(subprocess.run, [OFFBEAT, *arguments], check=True, capture_output=True))[1]

    seconds = {
        "--help": run("--help"),
        "detect --out --report": run("detect", path, "--out", out / f"out{path.suffix}", "--report", out / "a.html"),
        "score": run("score", path.parent, "--out", out / "scored"),
    }
    if is_one_series(path):
        seconds["evaluate"] = run("evaluate", path.parent)
        seconds["fit maf-lstm"] = run("fit", path, "--detector", "maf-lstm", "--out", out / "model")
        seconds["sweep"] = run("sweep", path, *SWEEP, "--out", out / "swept")
    return seconds


def ray_job(path, out):
    def run(script, *arguments):
        words = [sys.executable, JOBS / f"{script}.py", *arguments, "--out", out / f"job-{script}"]
        job = client.submit_job(entrypoint=shlex.join(map(str, words)))
        while not client.get_job_status(job).is_terminal():
            time.sleep(0.2)
        assert client.get_job_status(job) == JobStatus.SUCCEEDED, client.get_job_logs(job)

    client = JobSubmissionClient()
    seconds = {"score": timed(run, "score", path.parent)[1]}
    if is_one_series(path):
        seconds["sweep"] = timed(run, "sweep", path, *SWEEP)[1]
    return seconds


def http(path, out):
    """Whatever is past one of the server's limits is cut down to it."""

    def post(route, body):
        url = f"http://127.0.0.1:{PORT}/v1/{route}"
        return timed(lambda: httpx.post(url, content=body, timeout=300).raise_for_status())[1]

    table = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    table[: settings.MAX_DETECT_CELLS // table.shape[1] // 2].to_parquet(cut := out / "cut.parquet")
    values = [one.values[:, :MAX_STREAM_CHANNELS] for one in read(cut).series]
    rows = min(len(values[0]), settings.MAX_STREAM_VALUES // values[0].shape[1])
    streams = [
        {"id": secrets.token_hex(8), "values": one[:rows].tolist(), "timestamps": list(range(rows))}
        for one in values[: settings.MAX_STREAM_VALUES // values[0][:rows].size]
    ]
    return {
        "detect, 5M cells at most": post("detect", cut.read_bytes()),
        "streams, 250,000 values at most": post("streams", orjson.dumps({"streams": streams})),
    }


def is_one_series(path):
    return SHAPES[path.parents[1].name][0] == 1


def measure(interface, paths):
    columns = {name: interface(path, path.parents[1]) for name, path in paths.items()}
    show(pd.DataFrame(columns).rename_axis(interface.__name__).reset_index())


parser = argparse.ArgumentParser(description=__doc__)
names = [interface.__name__ for interface in (library, command_line, http, ray_job)]
parser.add_argument("--only", nargs="+", choices=names, default=names)
wanted = parser.parse_args().only
offbeat.detect(telemetry(2000), causal=True)  # compiles what streams need
with tempfile.TemporaryDirectory() as folder:
    paths = {name: write_input(Path(folder, name), *shape) for name, shape in SHAPES.items()}
    for interface in (library, command_line):
        if interface.__name__ in wanted:
            measure(interface, paths)
    if "http" in wanted:
        with connect(), serving(settings.Settings(state=folder), read_models([]), "127.0.0.1", PORT):
            measure(http, paths)
    if "ray_job" in wanted:
        Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")  # or Ray probes for a cloud
        os.environ["HOME"] = folder
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(16))
        with ray.init(include_dashboard=True, log_to_driver=False):
            measure(ray_job, paths)

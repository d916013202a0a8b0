"""`offbeat finetune`: labels, the comparison with the untouched model, lineage and tracking."""

import io
import os
import threading
from contextlib import redirect_stdout
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import offbeat
from offbeat.cli.app import app
from offbeat.cluster.tracking.credentials import scrubbed
from offbeat.cluster.tracking.opening import tracking
from offbeat.data.reader import read
from offbeat.detectors.training import Progress
from offbeat.pipeline.finetune_job import FinetuneJob
from operations import at, during, scaled, traffic
from samples import frame, sines
from tracked import mlflow_runs

SMALL = "--set steps=150 --set batch_size=120 --set head_training.generated_series=30"


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())


def service(seed):
    """Surges are routine for this team, and dips are incidents. Gives the table, and where each dip starts."""
    rng, table, dips = np.random.default_rng(seed), traffic(days=40, seed=seed), []
    for day in range(9, 40):
        start = at(day, int(rng.integers(4, 18)))
        is_dip = day % 2 == 0
        table = scaled(table, start, "1h", rng.uniform(0.6, 0.75) if is_dip else rng.uniform(1.4, 1.8))
        dips += [start] * is_dip
    return table, dips


def paged(table, dips, model):
    """How many dips alarm, and how many other events there are."""
    events = offbeat.detect(table, model, causal=True).events
    is_dip = np.array([[start <= peak < start + pd.Timedelta("3h") for start in dips] for peak in events.peak])
    return is_dip.any(0).sum(), (~is_dip.any(1)).sum()


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """One fine-tune on three labelled services: its folder, its model, what it printed, and its environment."""
    folder = tmp_path_factory.mktemp("finetune")
    services = {name: service(seed) for seed, name in enumerate(["cart", "pay", "search"])}
    ranges = [(dip, dip + pd.Timedelta("45min"), name) for name, (_, dips) in services.items() for dip in dips]
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()) as printed:
        patch.chdir(folder)
        patch.setattr(os, "environ", environment := os.environ.copy())
        pd.concat(table.assign(service=name) for name, (table, _) in services.items()).to_parquet("in.parquet")
        pd.DataFrame(ranges, columns=["start", "end", "service"]).to_csv("incidents.csv", index=False)
        app(
            f"finetune in.parquet --incidents incidents.csv {SMALL} --track mlruns --out tuned".split(),
            standalone_mode=False,
        )
        logged = mlflow_runs("mlruns")["finetune"]
    model = offbeat.load(folder / "tuned")
    return SimpleNamespace(
        folder=folder, model=model, printed=printed.getvalue(), logged=logged, environment=environment
    )


def test_labels_teach_the_model_what_this_team_calls_an_incident(tuned):
    assert "more than the noise" in tuned.printed
    assert "offbeat detect FILE --model tuned" in (tuned.folder / "tuned/leaderboard.html").read_text()
    (caught, false), (caught_before, false_before) = (paged(*service(7), model) for model in (tuned.model, None))
    assert caught >= max(caught_before, 12)
    assert false <= false_before / 3


def test_a_tuned_model_still_pages_on_an_outage_unlike_its_labels(tuned):
    outage = scaled(traffic(), at(25, 12), "2h", 0)
    assert (offbeat.detect(outage, tuned.model, causal=True).scores.score[during(outage, at(25, 12), "2h")] > 1).any()


def test_a_tuned_model_records_its_lineage_and_keeps_the_long_schedule(tuned):
    shipped, (step,) = offbeat.load(), tuned.model.provenance["lineage"]
    assert tuned.model.config.head_training == shipped.config.head_training
    assert (step["parent"], step["parts"]) == (shipped.export()[0].tensors_sha256, ["alarm-head"])
    data = {"name": "in.parquet", "series": 3, "rows": 11_520, "channels": 1, "labelled_rows": 180}
    assert step["data"][0] | {"sha256": ""} == data | {"sha256": ""}


def test_a_finetune_is_logged_without_telemetry(tuned):
    from mlflow.telemetry.client import get_telemetry_client

    logged, (step,) = tuned.logged, tuned.model.provenance["lineage"]
    assert (logged.info.status, logged.data.params["steps"]) == ("FINISHED", "150")
    assert logged.data.metrics["margin"] == step["comparison"]["margin"]
    assert logged.data.tags["data.0.sha256"] == step["data"][0]["sha256"]
    assert get_telemetry_client() is None
    assert tuned.environment["MLFLOW_DISABLE_TELEMETRY"] == "true"


def test_a_finetune_that_does_harm_leaves_the_untouched_model_unless_told_not_to_compare(run):
    frame(sines(600, 1)).to_csv("in.csv", index=False)
    line = "finetune in.csv --set steps=4 --set batch_size=4 --set learning_rate=0.3 --set line.calibration_series=4"
    assert "Saved the untouched model" in run(f"{line} --out kept").out
    assert offbeat.load("kept").export()[0].tensors_sha256 == offbeat.load().export()[0].tensors_sha256
    assert pd.read_csv("kept/leaderboard.csv").trial.tolist() == ["untouched", "tuned"]

    run(f"{line} --no-compare --model kept --out kept")
    assert offbeat.load("kept").export()[0].tensors_sha256 != offbeat.load().export()[0].tensors_sha256
    assert [step["parts"] for step in offbeat.load("kept").provenance["lineage"]] == [[], ["network"]]
    assert not Path("kept/leaderboard.html").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--incidents expected.csv", "No real incident is labelled"),
        ("--only alarm-head", "No real incident is labelled"),
        ("--incidents real.csv --set pool=[8,16]", "add --only network"),
        ("", "--no-compare"),
    ],
)
def test_what_cannot_be_learned_is_refused(run, options, message):
    frame(sines(300, 1)).to_csv("in.csv", index=False)
    for verdict in ("real", "expected"):
        Path(f"{verdict}.csv").write_text(f"start,end,verdict\n200,210,{verdict}\n")
    assert message in run(f"finetune in.csv {options} --out tuned", status=2).err
    assert not Path("tuned").exists()


def test_a_series_in_overlapping_files_is_one_so_no_incident_is_both_learned_and_held_back(run, monkeypatch):
    table = frame(sines(900, 1)).assign(host="web", label=np.arange(900) // 10 == 55)
    table[:600].to_csv("first.csv", index=False)
    table[500:].to_csv("second.csv", index=False)
    planned = []
    monkeypatch.setattr(FinetuneJob, "plan", lambda base, series, *options: planned.extend(series))
    run("finetune second.csv first.csv --series host --out tuned --check")
    assert [one.labels.tolist() for one in planned] == [table.label.tolist()]


def test_a_tracking_server_gets_the_credentials_and_nothing_prints_them(run):
    seen = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            self.send_error(403)

    frame(sines(600, 1)).to_csv("in.csv", index=False)
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        output = run(f"finetune in.csv --track http://me:hunter%402@127.0.0.1:{server.server_port} --out m", status=2)
        server.shutdown()
    assert set(seen) == {"Basic bWU6aHVudGVyQDI="}
    assert "Cannot log to MLflow" in output.err
    assert "hunter" not in output.out + output.err


@pytest.mark.parametrize(
    "uri",
    ["postgresql://me:hunter2@db/runs", "https://hunter2@host", "mysql://me:hun/ter2@db", "x://db?password=hunter2"],
)
def test_messages_lose_the_credentials(uri):
    assert "hun" not in (message := scrubbed(f"Cannot open {uri}.", uri))
    assert "ter2" not in message


def test_a_store_that_fails_midway_does_not_end_the_training(tmp_path):
    said = []
    with tracking(str(tmp_path / "store"), "pretrain", said.append) as tracker:
        (tmp_path / "store").rename(tmp_path / "gone")
        for step in (1, 2):
            tracker.progress(Progress(step, 2, {}, 0.5, 1))
    assert len(said) == 1
    assert "Logging to MLflow has stopped" in said[0]


def test_the_head_learns_from_untimed_channels_beside_series_that_teach_nothing():
    values, labels = sines(900, 2), np.isin(np.arange(900) // 5, [60, 100, 150])
    values[labels, 1] += 3
    inputs = [frame(values).assign(flat=1.0, label=labels)[["a", "b", "flat", "label"]], np.ones(3), sines(40, 1)]
    settings = {"steps": 4, "batch_size": 10, "head_training.generated_series": 20}
    job = FinetuneJob.plan(offbeat.load(), [read(one).series[0] for one in inputs], settings)
    _, board = job.run([])
    assert job.part == "alarm-head"
    assert board.table.objective.between(0.1, 1).all()

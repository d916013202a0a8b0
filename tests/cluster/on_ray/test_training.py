"""Corpora, training and sweeps."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import offbeat
from offbeat.cluster.pretrain import pretrain
from offbeat.cluster.train import Workers
from offbeat.corpus.shards import Corpus
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.detector import Dada
from operations import at, scaled, traffic
from samples import frame, sines, spiked
from tracked import mlflow_runs

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("cluster")]


def test_a_corpus_trains_two_workers(run):
    for domain in ("plant", "web"):
        Path("series", domain).mkdir(parents=True)
    frame(sines(3000)).to_csv("series/plant/line.csv", index=False)
    pd.DataFrame({"series_id": ["a", "b"], "values": list(sines(2500, 2).T)}).to_parquet("series/web/lists.parquet")
    run("corpus series --synthetic 20 --out corpus")
    corpus, seen = Corpus.open("corpus"), []
    assert corpus.domains == ["plant", "synthetic", "web"]

    config = DadaConfig.from_preset("debug", steps=400, rounds=4)
    pretrain(detector := Dada(config), {"network"}, corpus, Workers(2), "runs", seen.append)
    assert seen[-1].step == 400
    assert seen[-1].validation < seen[0].validation
    assert detector.decision_function(spiked(sines(), 700)).argmax() == 700


def test_a_gan_fits_on_two_workers(run):
    frame(sines(400)).to_csv("in.csv", index=False)
    run("fit in.csv --detector mad-gan --preset debug --workers 2 --out model")
    assert offbeat.load("model").provenance["workers"] == 2
    assert offbeat.load("model").decision_function(spiked(sines(), 700, size=20)).argmax() == 700


def test_a_sweep_outlives_failed_trials_resumes_and_keeps_the_untouched_model(run):
    frame(sines(500)).to_csv("in.csv", index=False)
    Path("space.yaml").write_text("anomaly-transformer: {window: [500]}\ndada: {train: false}")
    line = "sweep in.csv --detector all --preset debug --space space.yaml --out sweep --trials"
    run(f"{line} 1")
    first = set(pd.read_csv("sweep/leaderboard.csv").trial)
    output = run(f"{line} 2")
    board = pd.read_csv("sweep/leaderboard.csv")
    assert first < set(board.trial)
    assert board.detector.value_counts().tolist() == [3] * 4
    assert set(board[board.status == "failed"].detector) == {"anomaly-transformer"}
    assert "at least 1500 rows" in board.fault.dropna().iloc[0]
    assert "stopped" not in set(board.status[board.trial.str.startswith("default-")])
    assert board.trial[board.baseline].tolist() == board.trial[board.winner].tolist() == ["default-dada"]
    assert board["fusion.head_weight"].count() == 2

    model, shipped = offbeat.load("sweep/model"), offbeat.load()
    assert model.config == shipped.config
    assert all(model.export()[1][name].equal(weights) for name, weights in shipped.export()[1].items())
    assert len(model.history.values) == 500
    assert "The winner is the baseline, the untouched dada" in Path("sweep/leaderboard.html").read_text()
    assert output.out.endswith(f"offbeat detect FILE --model {Path('sweep/model').resolve()}\n")
    assert "another sweep" in run(f"{line} 2 --rows 400", status=2).err


def test_a_sweep_for_paging_mends_a_bad_line_leaves_incidents_out_and_is_tracked(run):
    table, starts = traffic(), [at(day, 7 * day % 23) for day in range(10, 30)]
    for start in starts:
        table = scaled(table, start, "45min", 0.75)
    table.to_csv("in.csv", index=False)
    ends = pd.DatetimeIndex(starts) + pd.Timedelta("30min")
    pd.DataFrame({"start": starts, "end": ends}).to_csv("incidents.csv", index=False)
    deaf = offbeat.load()
    deaf.config = deaf.config.updated(alarm_head={"line": 500})
    deaf.save("deaf")
    fixed = "--set train=false --set alarm_head.line=-4 --trials 1 --track sqlite:///runs.db"
    output = run(f"sweep in.csv --incidents incidents.csv --objective paging-f1 --model deaf {fixed} --out sweep")
    assert "Left out of normal, as labelled incidents: 60 of" in output.err
    assert "more than the noise" in output.err
    model = offbeat.load("sweep/model")
    assert model.config.alarm_head.line == -4
    assert np.isnan(model.history.values).sum() == 60
    (step,) = model.provenance["lineage"]
    assert (step["command"], step["data"][0]["name"], step["data"][0]["labelled_rows"]) == ("sweep", "in.csv", 60)

    runs = mlflow_runs("sqlite:///runs.db")
    parent, trial = runs["sweep"], runs[step["comparison"]["winner"]]
    assert trial.data.tags["mlflow.parentRunId"] == parent.info.run_id
    assert trial.data.params["train"] == "False"
    assert trial.data.metrics["objective"] == parent.data.metrics["challenger"] > parent.data.metrics["baseline"]
    assert not [path for path in Path("sweep").rglob("*") if path.is_file() and b"runs.db" in path.read_bytes()]


def test_the_alarm_head_is_trained_from_a_labelled_corpus_and_the_network_is_kept(run, tmp_path):
    index = pd.DataFrame({"file": ["a.parquet", "b.parquet"], "suite": "pages", "source": "web", "fold": [0, 1]})
    (tmp_path / "data").mkdir()
    index.to_csv("data/index.csv", index=False)
    for seed, name in enumerate(index.file):
        table = scaled(traffic(seed=seed), at(20), "2h", 0)
        table.assign(label=table.value == 0).to_parquet(f"data/{name}")
    run("corpus data --suite pages --without-fold 1 --synthetic 0 --out corpus")
    ((labelled,),) = map((corpus := Corpus.open("corpus")).read_labelled, corpus.labelled)
    assert (np.diff(labelled.seconds) == 900).all()
    assert labelled.labels.sum() == 8

    small = "--set head_training.steps=60 --set head_training.generated_series=40"
    run(f"pretrain --corpus corpus --only alarm-head --workers 1 {small} --track sqlite:///runs.db --out fold-1")
    trained, shipped = offbeat.load("fold-1").export()[1], offbeat.load().export()[1]
    assert {name.partition(".")[0] for name in trained if not trained[name].equal(shipped[name])} == {"alarm_head"}
    assert offbeat.load("fold-1").provenance["alarm_head"]["corpus_domains"] == ["web"]
    assert offbeat.load("fold-1").provenance["lineage"][-1]["data"][0]["sha256"] == corpus.fingerprint()
    assert "validation" in mlflow_runs("sqlite:///runs.db")["pretrain"].data.metrics
    offbeat.load().save("fold-0")
    figures = json.loads(run("evaluate data --protocol causal --model fold-{fold} --json").out)
    assert figures[0]["recall"] == 1


def test_the_stream_network_is_trained_alone(run):
    small = "--set stream_training.steps=10 --set stream_training.batch_size=4 --set stream_training.window=256"
    run(f"pretrain --only stream-network --workers 1 {small} --out model")
    trained, shipped = offbeat.load("model").export()[1], offbeat.load().export()[1]
    assert {name.partition(".")[0] for name in trained if not trained[name].equal(shipped[name])} == {"stream_network"}
    assert offbeat.load("model").provenance["stream_network"]["steps"] == 10


def test_pretraining_trials_on_several_workers_rank_by_the_network_against_labels(run):
    labels = (np.arange(500) >= 400) & (np.arange(500) < 420)
    frame(sines(500) + 2 * labels[:, None]).assign(label=labels).to_csv("in.csv", index=False)
    run("corpus --synthetic 10 --out corpus")
    output = run("sweep in.csv --corpus corpus --preset debug --trials 1 --seeds 1 --workers 2 --out sweep")
    assert "your labels" in output.err
    (trial,) = pd.read_csv("sweep/leaderboard.csv", dtype={"trial": "str"}).query("not baseline").itertuples()
    assert trial.objective == trial.network != trial.fused
    assert offbeat.load(f"sweep/trials/{trial.trial}").provenance["workers"] == 2

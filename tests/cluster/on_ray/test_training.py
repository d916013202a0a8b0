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
from programs import descendants
from samples import frame, sines, spiked

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("cluster")]


def test_a_corpus_trains_two_workers_through_the_loss_of_one(run):
    for domain in ("plant", "web"):
        Path("series", domain).mkdir(parents=True)
    frame(sines(3000)).to_csv("series/plant/line.csv", index=False)
    pd.DataFrame({"series_id": ["a", "b"], "values": list(sines(2500, 2).T)}).to_parquet("series/web/lists.parquet")
    run("corpus series --synthetic 20 --out corpus")
    corpus, seen = Corpus.open("corpus"), []
    assert corpus.domains == ["plant", "synthetic", "web"]

    def kill_a_worker_once(progress):
        seen.append(progress)
        if len(seen) == 2:
            descendants("RayTrainWorker")[-1].kill()

    config = DadaConfig.from_preset("debug", steps=400, rounds=8)
    pretrain(detector := Dada(config), {"network"}, corpus, Workers(2), "runs", kill_a_worker_once)
    assert [progress.step for progress in seen].count(50) == 1
    assert seen[-1].step == 400
    assert seen[-1].validation < seen[0].validation
    assert detector.decision_function(spiked(sines(), 700)).argmax() == 700


def test_a_gan_fits_on_two_workers(run):
    frame(sines(400)).to_csv("in.csv", index=False)
    run("fit in.csv --detector mad-gan --preset debug --workers 2 --out model")
    assert offbeat.load("model").provenance["workers"] == 2
    assert offbeat.load("model").decision_function(spiked(sines(), 700, size=20)).argmax() == 700


def test_a_sweep_outlives_failed_trials_resumes_and_leaves_a_winner(run):
    frame(sines(500)).to_csv("in.csv", index=False)
    Path("space.yaml").write_text("anomaly-transformer: {window: [500]}")
    line = "sweep in.csv --detector all --preset debug --space space.yaml --out sweep --trials"
    run(f"{line} 1")
    first = set(pd.read_csv("sweep/leaderboard.csv").trial)
    run(f"{line} 2")
    board = pd.read_csv("sweep/leaderboard.csv")
    assert first < set(board.trial)
    assert board.detector.value_counts().tolist() == [2] * 4
    assert set(board[board.status == "failed"].detector) == {"anomaly-transformer"}
    assert "at least 1500 rows" in board.fault.dropna().iloc[0]
    assert board.objective[0] == board[board.status == "finished"].objective.max()
    assert offbeat.load("sweep/model").name == board.detector[0]
    page = Path("sweep/leaderboard.html").read_text()
    assert f"The winner is {board.detector[0]} (trial {board.trial[0]})" in page
    assert page.count('class="badge default"') >= 3
    assert "another sweep" in run(f"{line} 2 --rows 400", status=2).err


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
    run(f"pretrain --corpus corpus --only alarm-head --workers 1 {small} --out fold-1")
    trained, shipped = offbeat.load("fold-1").export()[1], offbeat.load().export()[1]
    assert {name.partition(".")[0] for name in trained if not trained[name].equal(shipped[name])} == {"alarm_head"}
    assert offbeat.load("fold-1").provenance["alarm_head"]["corpus_domains"] == ["web"]
    offbeat.load().save("fold-0")
    figures = json.loads(run("evaluate data --protocol causal --model fold-{fold} --json").out)
    assert figures[0]["recall"] == 1


def test_pretraining_trials_on_several_workers_rank_by_the_network_against_labels(run):
    labels = (np.arange(500) >= 400) & (np.arange(500) < 420)
    frame(sines(500) + 2 * labels[:, None]).assign(label=labels).to_csv("in.csv", index=False)
    run("corpus --synthetic 10 --out corpus")
    output = run("sweep in.csv --corpus corpus --preset debug --trials 1 --seeds 1 --workers 2 --out sweep")
    assert "your labels" in output.err
    (trial,) = pd.read_csv("sweep/leaderboard.csv").itertuples()
    assert trial.objective == trial.network != trial.fused
    assert offbeat.load("sweep/model").provenance["workers"] == 2

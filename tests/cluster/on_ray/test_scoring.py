"""Scoring fleets."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.fs
import pytest

import offbeat
from offbeat.cluster.fleet import buckets, inputs, job, pool
from offbeat.data.options import ReadOptions
from samples import frame, sines, spiked
from small_fleet import LEVELS, day_of, machines, raised

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("cluster")]


def fleet(count=6, rows=400):
    return {f"s{number}": frame(spiked(sines(rows, 1, seed=number), 200, size=number)) for number in range(count)}


def assert_equal_to_the_library(scores, key, tables):
    assert len(scores) == sum(map(len, tables.values()))
    for name, table in tables.items():
        own = scores[scores[key] == name].sort_values("timestamp")
        np.testing.assert_allclose(own.score, offbeat.detect(table).scores.score, atol=1e-4)


def test_a_bad_file_is_listed_and_a_rerun_does_only_what_changed(run, monkeypatch):
    monkeypatch.setattr(inputs, "UNIT_BYTES", 2**14)
    tables = {f"{name}.csv": table for name, table in fleet().items()}
    Path("fleet").mkdir()
    for name, table in tables.items():
        table.to_csv(f"fleet/{name}", index=False)
    Path("fleet/s0.csv").write_text("time,x\n")
    assert "0 rows" in run("score fleet --out out", status=1).out
    assert pd.read_parquet("out/summary.parquet").file.tolist()[:2] == ["s0.csv", "s5.csv"]

    tables["s0.csv"].to_csv("fleet/s0.csv", index=False)
    with monkeypatch.context() as killed:
        killed.setattr(pool.Pool, "run", lambda *arguments: sys.exit(137))
        run("score fleet --out out --workers 1", status=137)
    assert not Path("out/summary.parquet").exists()
    assert len(list(Path("out/_done").iterdir())) == len(job.plan_fleet("fleet", "out", ReadOptions()).units) - 1
    assert run("score fleet --out out").err.startswith("1 of ")
    assert_equal_to_the_library(pd.read_parquet("out/scores"), "file", tables)
    assert set(pd.read_parquet("out/events").peak_row) == {200}
    assert "another scoring job" in run("score 'fleet/s1*' --out out", status=2).err


@pytest.mark.parametrize("store", ["disk", "s3"])
def test_a_shuffled_long_dataset_scores_as_the_library_does(run, store, request, tmp_path, monkeypatch):
    monkeypatch.setattr(buckets, "BUCKET_CELLS", 2400)
    monkeypatch.setattr(buckets, "SPILL_CELLS", 3000)
    uri = request.getfixturevalue("s3") if store == "s3" else lambda path: (tmp_path / "bucket" / path).as_uri()
    tables, (system, root) = fleet(), pyarrow.fs.FileSystem.from_uri(uri(""))
    system.create_dir(f"{root}/long")
    long = pd.concat(tables, names=["unique_id"]).reset_index(0).sample(frac=1, random_state=0)
    for part in range(4):
        long[part::4].to_parquet(f"{root}/long/part-{part}.parquet", filesystem=system, row_group_size=250)
    offbeat.load().save(uri("model"))
    run(f"score {uri('long')} --model {uri('model')} --out {uri('out')}")
    assert_equal_to_the_library(pd.read_parquet(f"{root}/out/scores", filesystem=system), "series", tables)
    assert json.loads(system.open_input_stream(f"{root}/model/config.json").read())["detector"] == "dada"


def test_a_fleet_is_fitted_and_scored_on_an_object_store_as_the_library_does(run, s3):
    table = machines(6, LEVELS | {"new": 3})
    table = raised(raised(table, "007", 5, 5.2), "pump-1", 5.1, 5.3).assign(site="north")
    history, later = table[(day_of(table) < 4) & (table.machine != "new")], table[day_of(table) >= 4]
    history.to_csv("history.csv", index=False)
    later.to_parquet("later.parquet")
    run(f"fit history.csv --series machine --workers 1 --out {s3('models')}")
    model, (system, root) = offbeat.fit(history, series="machine"), pyarrow.fs.FileSystem.from_uri(s3(""))
    assert offbeat.load(s3("models")).manifest.members == model.manifest.members
    for out, causal in (("whole", False), ("incremental", True)):
        line = f"score later.parquet --model {s3('models')} --group-by site --workers 1 --out {s3(out)}"
        assert "no baseline for them: new." in run(line + " --incremental" * causal).err
        expected = offbeat.detect(later, model, causal=causal, group_by=["site"])
        scores = pd.read_parquet(f"{root}/{out}/scores", filesystem=system).sort_values(["series", "row"])
        np.testing.assert_allclose(scores.score, expected.scores.sort_values(["machine", "timestamp"]).score, atol=1e-4)
        incidents = pd.read_parquet(f"{root}/{out}/incidents.parquet", filesystem=system)
        assert incidents.id.tolist() == expected.incidents.id.tolist()
        assert {"007", "pump-1"} <= set(max(incidents.series, key=len))

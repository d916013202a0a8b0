"""The parts of fleet scoring that need no cluster."""

import numpy as np
import pandas as pd
import pytest

import offbeat
from offbeat.cluster.fleet import buckets
from offbeat.cluster.fleet.job import plan_fleet
from offbeat.cluster.fleet.outputs import check_times, write_unit
from offbeat.data.options import ReadOptions
from offbeat.data.reader import read
from samples import frame, sines, spiked


def test_a_long_dataset_with_more_channels_gets_more_buckets(tmp_path, monkeypatch):
    monkeypatch.setattr(buckets, "BUCKET_CELLS", 4000)
    long = pd.DataFrame(np.ones((400, 99))).add_prefix("c").assign(host=np.arange(400) % 50)
    long.to_parquet(tmp_path / "in.parquet")
    plan = plan_fleet(str(tmp_path / "in.parquet"), str(tmp_path / "out"), ReadOptions())
    (spill,) = plan.spills
    spill.write()
    found = [buckets.read_bucket(unit.spills, unit.bucket)[0] for unit in plan.units]
    assert len(found) == 10
    assert sum(map(len, found)) == 400
    assert sum(part.host.nunique() for part in found) == 50


def test_a_spill_of_nothing_but_a_damaged_file_names_it(tmp_path):
    frame(sines(40)).assign(host="a").to_parquet(path := tmp_path / "in.parquet")
    plan = plan_fleet(str(path), str(tmp_path / "out"), ReadOptions())
    path.write_bytes(path.read_bytes()[:100])
    plan.spills[0].write()
    rows, faults = buckets.read_bucket(plan.units[0].spills, 0)
    assert rows.empty
    assert "damaged" in faults["in.parquet"]


def test_a_unit_holds_the_rows_of_dated_and_undated_files_and_no_absent_ones(tmp_path):
    dated = frame(spiked(sines(400, 1), 200, size=8)).drop(index=[50, 51])
    dated["timestamp"] = dated.timestamp.dt.tz_localize("Asia/Tokyo")
    results = {"dated": offbeat.detect(dated), "undated": offbeat.detect(dated[["a"]].to_numpy()[52:])}
    write_unit(str(tmp_path), "unit", [(file, result.scored[0]) for file, result in results.items()], [])
    scores, events = (pd.read_parquet(tmp_path / folder).set_index("file") for folder in ("scores", "events"))
    for file, result in results.items():
        np.testing.assert_allclose(scores.score[file], result.scores.score)
    assert scores.timestamp["dated"].tolist() == dated.timestamp.dt.tz_convert(None).tolist()
    assert scores.timestamp["undated"].isna().all()
    assert events.peak_row.to_dict() == {"dated": 198, "undated": 146}
    assert events.peak["dated"] == dated.timestamp[200].tz_convert(None)


def test_times_that_the_output_cannot_hold_are_refused():
    (series,) = read(frame(sines(40)).assign(timestamp=pd.date_range("2300", periods=40, unit="s"))).series
    with pytest.raises(offbeat.InputError, match="1700 and 2250"):
        check_times(series)


def test_one_file_is_scored_without_a_cluster(run, monkeypatch):
    monkeypatch.delattr("offbeat.cluster.runtime.connect")
    (table := frame(spiked(sines(400, 1), 200, size=8))).to_parquet("in.parquet")
    assert "1 event in 1 series" in run("score in.parquet --out out").out
    np.testing.assert_allclose(pd.read_parquet("out/scores").score, offbeat.detect(table).scores.score)
    assert run("score in.parquet --out out").err.startswith("0 of 1 ")

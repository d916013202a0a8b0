"""Fitting on several files, without labelled incidents, and a baseline for each series."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import offbeat
from offbeat.cluster.fleet.buckets import read_row_groups
from offbeat.cluster.fleet.inputs import find_files
from offbeat.data import storage
from samples import frame, sines
from small_fleet import DAY, LEVELS, day_of, machines, raised

TABLE = machines(6)
HISTORY, LATER = TABLE[day_of(TABLE) < 4], TABLE[day_of(TABLE) >= 4]
ONE = frame(sines(600, 2))


@pytest.fixture(scope="module")
def fleet():
    return offbeat.fit(HISTORY, series="machine")


def same_fit(one, other):
    return one.export()[0].tensors_sha256 == other.export()[0].tensors_sha256 and one.counters == other.counters


def test_files_in_any_order_and_format_fit_as_one_file_does(run):
    whole = ONE.assign(total=np.random.default_rng(0).poisson(50, 600).cumsum()).drop(index=range(195, 205))
    whole = whole.round({"a": 4, "b": 4})
    whole.to_csv("whole.csv", index=False)
    whole.loc[:199].to_csv("first.csv", index=False)
    whole.loc[200:420, ["total", "b", "timestamp", "a"]].to_parquet("second.parquet", index=False)
    whole.loc[400:].to_csv("third.csv", index=False)  # repeats the end of the second
    run("fit whole.csv --out whole")
    assert "Joined 3 files" in run("fit first.csv third.csv second.parquet --out parts").err
    assert offbeat.load("parts").counters == ("total",)
    assert same_fit(offbeat.load("parts"), offbeat.load("whole"))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (ONE[["a", "b"]], "others have none"),
        (ONE.assign(timestamp=ONE.timestamp.dt.tz_localize("UTC")), "--timezone"),
        (ONE.rename(columns={"a": "x", "b": "y"}), "same channels"),
        (ONE[:0], "Input 2: The input has 0 rows"),
    ],
)
def test_files_that_cannot_be_joined_are_refused(other, message):
    with pytest.raises(offbeat.InputError, match=message):
        offbeat.fit([ONE, other])


def test_a_channel_that_only_some_files_have_is_missing_in_the_others():
    history = offbeat.fit([ONE[300:], ONE[:300].drop(columns="b")]).history.values
    assert np.isnan(history).sum(0).tolist() == [0, 300]


def test_where_files_overlap_a_time_counts_once_and_keeps_the_labels_and_cells_of_both():
    later = ONE[380:].assign(a=ONE.a[380:].round(1), label=ONE.index[380:] < 390)
    history = offbeat.fit([ONE[:400].drop(columns="b"), later]).history.values
    assert np.isnan(history).sum(0).tolist() == [10, 390]
    np.testing.assert_array_equal(history[390:400], ONE[["a", "b"]][390:400])


def test_runs_with_the_same_times_are_learned_one_after_another(run):
    ONE.to_parquet("slow.parquet")
    ONE.assign(a=ONE.a + 50).to_parquet("fast.parquet")
    assert "separate runs" in run("fit slow.parquet fast.parquet --out model").err
    history = offbeat.load("model").history.values[:, 0]
    np.testing.assert_array_equal(history[~np.isnan(history)], [*ONE.a, *(ONE.a + 50)])


def test_a_channel_without_normal_values_is_named(run):
    ONE.assign(b=np.nan).to_parquet("in.parquet")
    assert "no baseline: b." in run("fit in.parquet --out model").err


def test_labelled_incidents_are_left_out_of_normal(run):
    is_incident = (ONE.index >= 300) & (ONE.index < 340)
    (table := ONE.assign(a=ONE.a + 50 * is_incident)).to_csv("plain.csv", index=False)
    table.assign(label=is_incident).to_csv("labelled.csv", index=False)
    Path("ranges.csv").write_text(f"start,end\n{ONE.timestamp[300]},{ONE.timestamp[339]}\n")
    for inputs in ("labelled.csv", "plain.csv --incidents ranges.csv"):
        assert "40 of 600 rows" in run(f"fit {inputs} --out model").err
        assert np.nanmax(offbeat.load("model").history.values) < 2
    table.assign(label=True).to_csv("all.csv", index=False)
    assert "labelled as incidents" in run("fit all.csv --out model", status=2).err


@pytest.mark.parametrize("causal", [False, True])
def test_each_series_is_scored_against_its_own_baseline_and_an_unknown_one_zero_shot(fleet, causal):
    later = pd.concat([raised(LATER, "007", 5, 5.2), machines(2, {"new": 5})], ignore_index=True)
    result = offbeat.detect(later, fleet, causal=causal)
    for name in ("007", "new"):
        model = offbeat.fit(HISTORY[HISTORY.machine == name].drop(columns="machine")) if name in LEVELS else None
        alone = offbeat.detect(later[later.machine == name].drop(columns="machine"), model, causal=causal)
        np.testing.assert_allclose(result.scores.score[later.machine == name], alone.scores.score, atol=1e-5)
    assert "007" in set(result.events.series)
    assert [note.details for note in result.notes if note.topic == "zero-shot"] == [{"series": ["new"]}]


def test_the_command_fits_a_folder_as_the_library_fits_a_frame(run, fleet):
    Path("history").mkdir()
    for day, rows in HISTORY.groupby(day_of(HISTORY)):
        rows.sample(frac=1, random_state=0).to_parquet(f"history/{day}.parquet", index=False)
    machines(1, {"short": 3})[:5].to_csv("history/short.csv", index=False)
    output = run("fit history --series machine --out models")
    assert "3 series" in output.out
    assert "zero-shot: short" in output.err
    assert set(loaded := offbeat.load("models")) == set(LEVELS)
    assert all(same_fit(loaded[name], fleet[name]) for name in LEVELS)
    assert sorted(path.name for path in Path("models").iterdir()) == ["baselines", "config.json"]
    assert "one model is needed" in run("finetune history/0.parquet --model models --out tuned", status=2).err


def test_a_long_dataset_names_its_series_as_a_fit_does(tmp_path):
    (table := HISTORY.assign(machine=(HISTORY.machine == "007") + 1.0)).to_parquet(tmp_path / "in.parquet")
    (file,) = find_files(str(tmp_path), "out")
    assert set(read_row_groups(file, [0], ["machine"])["machine"].to_pylist()) == set(
        offbeat.fit(table, series="machine")
    )


def test_weights_are_stored_once_and_a_baseline_is_read_alone(fleet, tmp_path):
    fleet.save(tmp_path)
    *baselines, shared = sorted((tmp_path / "baselines").iterdir(), key=lambda path: path.stat().st_size)
    assert len(baselines) == 3
    assert sum(path.stat().st_size for path in baselines) < shared.stat().st_size
    damaged = tmp_path / "baselines" / f"{fleet.manifest.members['007'].sha256}.safetensors"
    damaged.write_bytes(damaged.read_bytes()[:-1])
    assert same_fit(offbeat.load(tmp_path)["pump-1"], fleet["pump-1"])
    with pytest.raises(offbeat.InputError, match="damaged"):
        offbeat.load(tmp_path)["007"]


@pytest.mark.parametrize(
    ("change", "message"), [({"fleet_format_version": 99}, "Upgrade"), ({"tensors_sha256": "../x"}, "damaged")]
)
def test_a_bad_list_of_baselines_is_refused(fleet, tmp_path, change, message):
    fleet.save(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps(json.loads((tmp_path / "config.json").read_text()) | change))
    with pytest.raises(offbeat.InputError, match=message):
        offbeat.load(tmp_path)


def test_an_interrupted_save_leaves_the_whole_old_fleet_or_the_whole_new_one(fleet, tmp_path, monkeypatch):
    newer, write = offbeat.fit(TABLE, series="machine"), storage.write_bytes
    for allowed in range(6):
        fleet.save(folder := tmp_path / "models")
        writes = iter(range(allowed))
        with monkeypatch.context() as patch:
            patch.setattr(storage, "write_bytes", lambda *given, left=writes: (next(left), write(*given)))
            try:
                newer.save(folder)
            except StopIteration:
                expected = fleet
            else:
                expected = newer
        assert all(same_fit(offbeat.load(folder)[name], expected[name]) for name in LEVELS)
    assert expected is newer
    assert len(list((folder / "baselines").iterdir())) == 4


def test_each_series_keeps_its_own_counters():
    rises = np.random.default_rng(0).poisson(50, len(TABLE))
    table = TABLE.assign(b=np.where(TABLE.machine == "007", pd.Series(rises).groupby(TABLE.machine).cumsum(), TABLE.b))
    result = offbeat.detect(table[-3 * 40 :], offbeat.fit(table[: 3 * 4 * DAY], series="machine"))
    assert {one.series.name: one.series.counters for one in result.scored if one.series.counters} == {"007": ("b",)}


def test_a_trained_detector_gives_each_series_its_own_weights(tmp_path):
    offbeat.fit(HISTORY, "maf-lstm", preset="debug", series="machine").save(tmp_path)
    fleet = offbeat.load(tmp_path)
    alone = offbeat.fit(HISTORY[HISTORY.machine == "007"].drop(columns="machine"), "maf-lstm", preset="debug")
    assert same_fit(fleet["007"], alone)
    assert fleet.detector_for("new").name == "dada"


def test_a_fit_can_start_from_other_weights(run):
    (tuned := offbeat.load()).network.mask_token.data += 1
    tuned.save("tuned")
    HISTORY.to_parquet("in.parquet")
    run("fit in.parquet --series machine --model tuned --out models")
    fleet = offbeat.load("models")
    assert all(one.network.mask_token.equal(tuned.network.mask_token) for one in (fleet["007"], fleet.zero_shot))
    assert fleet.manifest.provenance["lineage"][-1]["parent"] == tuned.export()[0].tensors_sha256

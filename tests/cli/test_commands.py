"""The commands that run in process."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pyarrow.fs import LocalFileSystem

from offbeat.cluster.corpus import find_series
from offbeat.data import storage
from programs import OFFBEAT
from samples import frame, sines, spiked

TABLE = frame(spiked(sines(600), 400, channel=2))


@pytest.fixture(autouse=True)
def _input_file(tmp_path):
    TABLE.to_csv(tmp_path / "in.csv", index=False)


def test_detect_prints_events_and_what_it_inferred(run):
    output = run("detect in.csv")
    assert "2026-03-01 06:40:00" in output.out
    assert "1 event in 600 rows." in output.out
    assert "Time: timestamp, every 1 min." in output.err


def test_json_is_alone_on_standard_output_and_a_pipe_is_read():
    done = subprocess.run(
        [OFFBEAT, "detect", "-", "--json"], input=TABLE.to_csv(), capture_output=True, text=True, check=True
    )
    (event,) = json.loads(done.stdout)["events"]
    assert (event["peak"], event["channels"][0]) == ("2026-03-01T06:40:00", "c")


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    TABLE.rename(columns={"c": "Süd"}).to_csv(tmp_path / "in.csv", index=False)
    assert rb"S\xfcd" in subprocess.check_output([OFFBEAT, "detect", tmp_path / "in.csv"])


def test_outputs_keep_the_inputs_keys_and_order(run):
    reversed_epochs = TABLE.assign(timestamp=TABLE.timestamp.dt.as_unit("ms").astype("int64"))[::-1]
    reversed_epochs.to_csv("in.csv", index=False)
    run("detect in.csv --out scores.csv")
    run("detect in.csv --out scores.parquet")
    text, binary = pd.read_csv("scores.csv"), pd.read_parquet("scores.parquet")
    assert text.timestamp.tolist() == reversed_epochs.timestamp.tolist()
    assert text.score.argmax() == 199
    np.testing.assert_allclose(text.score, binary.score)


def test_a_fitted_model_remembers_its_counters(run):
    counted = TABLE.assign(a=np.random.default_rng(0).poisson(50, 600).cumsum())
    counted.to_csv("in.csv", index=False)
    run("fit in.csv --rows 350 --detector maf-lstm --set steps=200 --out model")
    for mode in ("", "--causal"):
        events = json.loads(run(f"detect in.csv --model model --json {mode}").out)["events"]
        assert max(events, key=lambda event: event["score"])["peak"] == "2026-03-01T06:40:00"
        assert all(event["channels"][0] != "a" for event in events)


def test_one_setting_on_the_command_line_keeps_the_config_files_others(run, tmp_path):
    (tmp_path / "fit.yaml").write_text("out: model\nset: {seed: 1, steps: 7}")
    run("fit in.csv --config fit.yaml --set seed=2")
    settings = json.loads((tmp_path / "model/config.json").read_text())["settings"]
    assert (settings["seed"], settings["steps"]) == (2, 7)


def test_a_finetuned_model_scores_other_channels(run):
    run("finetune in.csv --set steps=4 --set batch_size=4 --out tuned")
    assert "1 event" in run("detect in.csv --model tuned --channel c").out


@pytest.mark.parametrize("protocol", ["zero-shot", "history", "causal"])
def test_evaluate_reads_tsb_ad_names_and_shows_chance(run, tmp_path, protocol):
    (tmp_path / "set").mkdir()
    labels = (np.arange(1000) >= 700) & (np.arange(1000) < 740)
    table = pd.DataFrame({"Data": sines(1000, 1)[:, 0] + 2 * labels, "Label": labels.astype(int)})
    table.to_csv("set/001_NAB_id_1_Facility_tr_500_1st_700.csv", index=False)
    summary = pd.read_json(io.StringIO(run(f"evaluate set --json --protocol {protocol}").out)).set_index("source")
    assert list(summary.index) == ["NAB", "overall", "chance"]
    assert summary["VUS-PR"]["overall"] > 0.5 > 0.15 > summary["VUS-PR"]["chance"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("detect absent.csv", "No such file"),
        ("detect in.csv --out in.csv", "would overwrite"),
        ("detect in.csv --out scores.txt", "ends in .csv or .parquet"),
        ("detect in.csv --time when", "no column 'when'"),
        ("detect in.csv --model in.csv", "not a model folder"),
        ("detect in.csv --min-duration soon", "Cannot read the duration"),
        ("fit in.csv --out m --detector lstm", "no detector 'lstm'"),
        ("fit in.csv --out m --set sead=1", "no setting 'sead'"),
        ("fit in.csv --out in.csv", "is a file"),
        ("finetune in.csv --out m --set width=32", "cannot change width"),
        ("pretrain --out m --set top_k=9", "pool has only"),
        ("pretrain --out m --corpus .", "not a corpus"),
        ("pretrain --config in.csv", "name: value"),
        ("sweep in.csv --out s --set hiden=3 --detector maf-lstm", "no setting 'hiden'"),
        ("score absent --out s", "no data files"),
        ("serve --host 0.0.0.0", "needs an API key"),
        ("evaluate .", "label"),
        ("evaluate . --model m --set window=64", "not both"),
        ("evaluate . --model m --detector mad-gan", "not both"),
    ],
)
def test_bad_input_exits_2_with_one_message(run, line, message):
    output = run(line, status=2)
    assert message in output.err.splitlines()[-1]
    assert not output.out


def test_checking_a_fit_finds_that_the_file_holds_several_series(run):
    TABLE.melt("timestamp").to_csv("long.csv", index=False)
    assert "3 series" in run("fit long.csv --out m --check", status=2).err.splitlines()[-1]


def test_help_and_import_load_nothing_heavy():
    script = "import sys, offbeat, offbeat.cli.app; print({'torch', 'ray', 'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """Turns a name into an object store's URI, with a password and a query, that stands for the local file."""

    def resolve(location):
        return LocalFileSystem(), str(tmp_path / storage.without_query(location).split("@bucket/")[-1])

    monkeypatch.setattr(storage, "resolve", resolve)
    return lambda name: f"s3://me:hunter2@bucket/{name}?scheme=http"


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("fit in.csv --out {}", 0),
        ("score in.csv --out {}", 0),
        ("score {} --out scored", 2),
        ("detect in.csv --out {}", 2),
        ("evaluate {}", 2),
        ("corpus {} --out corpus", 2),
    ],
)
def test_a_password_in_a_uri_is_not_printed(run, bucket, line, status):
    printed = "".join(run(line.format(bucket("folder")), status))
    assert "s3://me:***@bucket/folder" in printed
    assert "hunter2" not in printed


def test_a_csv_uri_with_a_query_keeps_the_inputs_spelling_of_times(run, bucket):
    epochs = TABLE.assign(timestamp=TABLE.timestamp.dt.as_unit("s").astype("int64"))
    epochs.to_csv("in.csv", index=False)
    run(f"detect in.csv --out {bucket('scores.csv')}")
    assert pd.read_csv("scores.csv").timestamp.tolist() == epochs.timestamp.tolist()


def test_a_corpus_reads_parquet_lists_from_a_uri_with_a_query(bucket, tmp_path):
    (tmp_path / "web").mkdir()
    pd.DataFrame({"series_id": ["a", "b"], "values": list(sines(50, 2).T)}).to_parquet(tmp_path / "web/lists.parquet")
    (file,) = find_series([bucket("web")], synthetic=0)
    assert [name for name, _ in file.channels([])] == ["lists.parquet/a", "lists.parquet/b"]

"""A fleet model and an incremental output, each in its format 1. Never write these files again.

The model is a tiny DADA, fitted on days 0 to 3 of `TABLE`. The output has scored days 4 and 5 with it.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import offbeat
from offbeat.cluster.fleet.incremental.ledger import LEDGER, Ledger
from small_fleet import DAY, day_of, machines, raised

STORED = Path(__file__).parent / "fleet_1"
LEVELS = {"pump": 10, "fan": 50}
TABLE = raised(raised(machines(7, LEVELS), "pump", 4.5, 4.55), "fan", 5.9, 6.2).drop(columns="b").round({"a": 2})
LINE = "score data --model model --incremental --group-by machine --out out"


def days(first, last):
    return TABLE[day_of(TABLE).between(first, last)]


def table(name):
    return pd.read_parquet(f"out/{name}")


@pytest.fixture(autouse=True)
def _stored(run):
    for name in ("model", "out"):
        shutil.unpack_archive(STORED / f"{name}.zip", name)
    Path("data").mkdir()


def test_a_fleet_model_keeps_each_series_history_and_its_lineage():
    fleet = offbeat.load("model")
    assert (fleet.series_columns, fleet.manifest.channels, len(fleet)) == (("machine",), ("a",), 2)
    assert fleet.manifest.provenance["lineage"][-1]["data"][0]["rows"] == 8 * DAY
    for name, rows in days(0, 3).groupby("machine"):
        np.testing.assert_array_equal(fleet[name].history.values, rows[["a"]])


def test_a_fleet_model_scores_each_series_against_its_own_baseline():
    normal = days(5, 5).query("machine == 'pump'")
    assert offbeat.detect(normal, "model").events.empty
    assert offbeat.detect(normal.assign(machine="fan"), "model").events.direction.tolist() == ["down"]


def test_a_ledger_is_read_without_losing_a_field():
    stored = json.loads(Path("out", LEDGER).read_text())
    assert Ledger.read("out").model_dump(mode="json") == stored


def test_an_incremental_output_knows_the_rows_that_it_has_scored(run):
    scores, events = table("scores"), table("events")
    days(4, 5).to_parquet("data/again.parquet")
    output = run(LINE)
    assert (output.err, "0 new rows and 0 new events" in output.out) == ("", True)
    pd.testing.assert_frame_equal(table("scores"), scores)
    pd.testing.assert_frame_equal(table("events"), events)


def test_an_incremental_output_carries_its_rows_events_and_incidents_on(run):
    before, incidents = table("events").set_index("id"), set(table("incidents.parquet").id)
    (closed,), (ongoing,) = before.index[~before.ongoing], before.index[before.ongoing]
    days(6, 6).to_parquet("data/new.parquet")
    assert run(LINE).err == ""
    scores, after = table("scores"), table("events").set_index("id")
    assert scores.groupby("series").row.agg(sorted).tolist() == [list(range(3 * DAY))] * 2
    assert scores[scores.row >= 2 * DAY].score.notna().all(), "no series warms up again"
    pd.testing.assert_frame_equal(after.loc[[closed]], before.loc[[closed]])
    assert after.start[ongoing] == before.start[ongoing]
    assert after.end[ongoing] > before.end[ongoing]
    assert incidents <= set(table("incidents.parquet").id)

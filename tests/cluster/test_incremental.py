"""`offbeat score --incremental`, in this process."""

import json
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st

import offbeat
from offbeat.cluster.fleet import pieces
from offbeat.cluster.fleet.incremental.ledger import Ledger
from offbeat.data import storage
from offbeat.pipeline.arrivals import Memory, TimedRows
from small_fleet import DAY, day_of, machines, raised

LEVELS = {"pump-1": 10, "../pump 2": 50}
TABLE = raised(raised(machines(8, LEVELS), "pump-1", 4.1, 4.15), "../pump 2", 5.9, 6.2).round({"a": 4, "b": 4})
DAYS = [rows for _, rows in TABLE.groupby(day_of(TABLE))]
LINE = "score data --series machine --incremental --out out"


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def data(run):
    Path("data").mkdir()


def add_file(day):
    DAYS[day].to_parquet(f"data/{day}.parquet", index=False)


def append_lines(day):
    DAYS[day].to_csv("data/all.csv", mode="a", header=not Path("data/all.csv").exists(), index=False)


def rewrite_parquet(day):
    pd.concat(DAYS[: day + 1]).to_parquet("data/all.parquet", index=False, row_group_size=300)


def rewrite_by_machine(day):
    pd.concat(DAYS[: day + 1]).sort_values(["machine", "timestamp"]).to_csv("data/all.csv", index=False)


def scores(out="out"):
    return pd.read_parquet(f"{out}/scores").sort_values(["series", "row"], ignore_index=True)


def events(out="out"):
    return pd.read_parquet(f"{out}/events").set_index("id").sort_index()


def assert_as_replayed(table, model=None):
    replay, found = offbeat.detect(table, model, series="machine", causal=True), scores()
    expected = replay.scores.sort_values(["machine", "timestamp"])
    assert found.timestamp.tolist() == expected.timestamp.tolist()
    np.testing.assert_allclose(found.score, expected.score, atol=1e-4)
    columns = ["series", "start", "end", "peak", "kind"]
    assert events()[columns].to_dict("index") == replay.events.set_index("id")[columns].to_dict("index")


@pytest.mark.parametrize("arrive", [add_file, append_lines, rewrite_parquet, rewrite_by_machine])
def test_day_by_day_gives_what_one_replay_gives_and_closed_events_never_change(run, arrive):
    for day in range(5):
        arrive(day)
    run(LINE)
    for day in range(5, 8):
        before = events()
        arrive(day)
        output = run(LINE)
        assert (output.err, f"{2 * DAY} new rows" in output.out) == ("", True)
        pd.testing.assert_frame_equal(events().loc[before.index[~before.ongoing]], before[~before.ongoing])
        assert set(before.index) <= set(events().index)
        if day == 5:
            assert events().ongoing[events().series == "../pump 2"].any()
    assert not events().ongoing.all()
    assert_as_replayed(TABLE)


def test_each_series_goes_on_from_its_own_baseline_until_that_is_fitted_again(run):
    history = pd.concat(DAYS[:4])
    offbeat.fit(history, series="machine").save("models")
    new = machines(6, {"new": 3})[4 * DAY :]
    for day in (4, 5):
        add_file(day)
        new[day_of(new) == day].to_csv(f"data/new-{day}.csv", index=False)
        assert "zero-shot, as the model has no baseline for them: new." in run(f"{LINE} --model models").err
    assert_as_replayed(pd.concat([*DAYS[4:6], new]), "models")
    assert "with a fitted model" in run(LINE, status=2).err

    before = events()
    offbeat.fit([history, DAYS[4][DAYS[4].machine == "../pump 2"]], series="machine").save("models")
    add_file(6)
    assert "events are closed: ../pump 2." in run(f"{LINE} --model models").err
    assert not events().loc[before.index[before.series == "../pump 2"]].ongoing.any()
    assert scores().query("series == '../pump 2'").row.tolist() == list(range(3 * DAY))


def test_a_kill_before_any_write_or_deletion_loses_and_doubles_nothing(run, monkeypatch):
    for day in range(6):
        add_file(day)
    run(f"{LINE} --group-by machine")
    shutil.copytree("out", "start")
    add_file(6)
    add_file(7)
    run(f"{LINE} --group-by machine")
    shutil.move("out", "whole")
    for allowed in count():
        shutil.copytree("start", "out")
        Path("data/7.parquet").unlink()  # more rows come between the kill and the next run
        steps = count()

        def dying(act, steps=steps, allowed=allowed):
            def act_or_die(*arguments):
                if next(steps) >= allowed:
                    raise Killed
                return act(*arguments)

            return act_or_die

        with monkeypatch.context() as patch:
            for name in ("writing", "delete", "delete_folder"):
                patch.setattr(storage, name, dying(getattr(storage, name)))
            try:
                run(f"{LINE} --group-by machine")
                break
            except Killed:
                if Path("out/summary.parquet").exists():
                    assert len(scores()) == pd.read_parquet("out/summary.parquet").rows.sum()
        add_file(7)
        run(f"{LINE} --group-by machine")
        pd.testing.assert_frame_equal(scores(), scores("whole"), atol=1e-4)
        pd.testing.assert_frame_equal(events(), events("whole"), atol=1e-4)
        assert set(pd.read_parquet("out/incidents.parquet").id) == set(pd.read_parquet("whole/incidents.parquet").id)
        assert (len(list(Path("out/_states").iterdir())), list(Path("out/_drafts").iterdir())) == (2, [])
        shutil.rmtree("out")
    assert allowed > 10


@pytest.mark.parametrize("arrive", [add_file, append_lines, rewrite_parquet])
def test_old_rows_are_not_read_again(run, arrive, monkeypatch):
    monkeypatch.setattr(pieces, "EDGE_BYTES", 500)
    for day in range(7):
        arrive(day)
    run(LINE)
    arrive(7)
    sizes, read = [], pieces.read
    monkeypatch.setattr(pieces, "read", lambda *given: (table := read(*given), sizes.append(len(table.keys)))[0])
    run(LINE)
    assert 2 * DAY <= sum(sizes) < 2 * DAY + 300
    sizes.clear()
    assert ("0 new rows" in run(LINE).out, sizes) == (True, [])


def test_late_and_changed_rows_are_counted_and_change_nothing(run):
    DAYS[0].drop(index=[10, 12]).to_csv("data/first.csv", index=False)
    run(LINE)
    before = scores()
    DAYS[0].assign(a=DAYS[0].a + (DAYS[0].index == 21)).to_csv("data/again.csv", index=False)
    said = run(LINE).err
    assert "2 late rows, of pump-1" in said
    assert "changed: 1 rows, of ../pump 2" in said
    pd.testing.assert_frame_equal(scores(), before)
    assert pd.read_parquet("out/summary.parquet")[["late_rows", "changed_rows"]].sum().tolist() == [2, 1]


def test_rows_that_come_twice_in_one_run_are_scored_once(run):
    pd.concat([DAYS[0], DAYS[1], DAYS[1]]).to_csv("data/retried.csv", index=False)
    pd.concat([DAYS[1][-6:].assign(a=0.0), DAYS[2]]).to_parquet("data/corrected.parquet")
    assert "changed: 6 rows" in run(LINE).err
    assert_as_replayed(pd.concat(DAYS[:3]))


def test_a_mistyped_date_does_not_make_later_rows_late(run):
    typo = DAYS[0].timestamp.mask(DAYS[0].index == 10, pd.Timestamp("2027-03-01"))
    DAYS[0].assign(timestamp=typo).to_parquet("data/0.parquet")
    assert "wait until" in run(LINE).err
    add_file(1)
    assert f"{2 * DAY} new rows" in run(LINE).out


def test_a_half_written_line_waits_for_its_end(run):
    text = pd.concat(DAYS[:2])[["timestamp", "machine", "a", "b"]].to_csv(index=False)
    for size in (text.index("\n", 2000) - 10, text.index("\n", 4000) - 2):
        Path("data/all.csv").write_text(text[:size])
        assert "last line" in run(LINE).err
    Path("data/all.csv").write_text(text)
    assert not run(LINE).err
    assert_as_replayed(pd.concat(DAYS[:2]))


def test_a_day_without_values_is_no_fault(run):
    add_file(0)
    DAYS[1][:0].to_csv("data/shut.csv", index=False)
    DAYS[1].assign(a=np.nan, b=np.nan).to_parquet("data/dark.parquet")
    assert "dark.parquet, shut.csv" in run(LINE).err
    DAYS[2].to_csv("data/shut.csv", mode="a", header=False, index=False)
    assert not run(LINE).err
    assert_as_replayed(pd.concat([DAYS[0], DAYS[2]]))


def test_a_file_that_cannot_be_scored_is_listed_and_tried_again(run):
    add_file(0)
    Path("data/1.parquet").write_bytes(b"PAR1 still being written")
    DAYS[0].drop(columns="timestamp").assign(machine="undated").to_csv("data/undated.csv", index=False)
    for _ in range(2):
        listed = run(LINE, status=1).out
        assert "damaged" in listed
        assert "Without timestamps" in listed
    add_file(1)
    Path("data/undated.csv").unlink()
    run(LINE)
    assert_as_replayed(pd.concat(DAYS[:2]))


@pytest.mark.parametrize("zone", ["+05:30", "Asia/Tokyo"])
def test_a_file_without_a_series_column_is_one_series_and_times_come_in_utc(run, zone):
    table = TABLE[TABLE.machine == "pump-1"].drop(columns="machine")
    table["timestamp"] = table.timestamp.dt.tz_localize(zone)
    for rows in (300, 500):
        table[:rows].to_parquet("data/pump.parquet")
        run("score data --incremental --out out")
    assert set(scores().file) == {"pump.parquet"}
    assert scores().timestamp.tolist() == table.timestamp[:500].dt.tz_convert(None).tolist()
    np.testing.assert_allclose(scores().score, offbeat.detect(table[:500], causal=True).scores.score, atol=1e-4)


@pytest.fixture
def scored_once(run, data):
    add_file(0)
    run(LINE)


def test_other_options_are_refused(run, scored_once):
    assert "another `direction`" in run(f"{LINE} --direction up", status=2).err


def test_overlapping_runs_are_refused_with_or_without_a_lock(run, scored_once):
    with FileLock("out/_lock"):
        assert "Another run is writing" in run(LINE, status=2).err
    with pytest.raises(offbeat.InputError, match="meanwhile"):
        Ledger(attempt="000001-other").commit("out", Ledger())


def test_a_newer_ledger_is_refused(run, scored_once):
    Path("out/_ledger.json").write_text(json.dumps({"format_version": 99}))
    assert "newer release" in run(LINE, status=2).err


def test_a_folder_with_other_files_is_refused(run):
    add_file(0)
    Path("out").mkdir()
    Path("out/a.txt").touch()
    assert "holds other files" in run(LINE, status=2).err


@given(st.lists(st.lists(st.sampled_from([*range(40), *range(10**6, 10**6 + 40)]), unique=True, min_size=1)))
def test_every_row_is_scored_once_and_in_order_or_else_waits_or_is_counted(batches):
    memory, scored, refused = Memory.empty(), [], set()
    for batch in batches:
        seconds = np.array(batch, float)
        new, memory, causes = memory.admit(TimedRows(seconds, 0 * seconds, seconds[:, None]))
        scored += new.seconds.tolist()
        unscored = set(batch) - set(scored) - set(memory.waiting[:, 0])
        assert causes.total() == causes["late"] == len(unscored)
        refused |= unscored
    assert scored == sorted(set(scored))
    assert {*scored, *refused, *memory.waiting[:, :1].ravel()} == {second for batch in batches for second in batch}

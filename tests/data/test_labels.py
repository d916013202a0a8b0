import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offbeat.data.labels import Ranges, without_incidents
from offbeat.data.options import ReadOptions
from offbeat.data.reader import read
from offbeat.errors import InputError

HOURS = pd.date_range("2026-03-28", periods=96, freq="h")
ONE = pd.DataFrame({"time": HOURS, "load": np.sin(np.arange(96.0))})
LONG = pd.concat([ONE.assign(service=service, zone=zone) for service in ("cart", "=pay") for zone in "ab"])


def marked(tmp_path, text, data=ONE, file=None, **options):
    (path := tmp_path / "incidents.csv").write_text(text)
    table = Ranges.read(path).label(read(data, ReadOptions(**options)), file)
    return {one.name: np.flatnonzero(one.labels).tolist() for one in table.series}


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("start,end\n2026-03-28 02:00,2026-03-28 04:00\n", [2, 3, 4]),
        ("Start;End;note\n28.03.2026 02:00;28.03.2026 03:30;disk 3 full\n", [2, 3]),
        ("start,end\n2026-03-28T04:00+02:00,2026-03-28T05:00+02:00\n", [2, 3]),
        ("start,end\n1774663200,1774666800\n", [2, 3]),
        ("start,end\n2026-03-29,2026-03-29\n", list(range(24, 48))),
        ("start,end\n2026-03-28 02:10,2026-03-28 02:20\n", [3]),
        ("start,end\n2026-03-31 22:00,\n", [94, 95]),
        ("start,end\n2025-01-01,2025-02-01\n2027-01-01,2027-01-02\n", []),
        ("start,end\n5,6\n", [5, 6]),
        ("start,end,verdict\n5,6,real\n6,9,Expected\n", [5, 6]),
        ("start,end,series\n5,6,web\n7,7,load\n8,8,other\n", [5, 6, 7]),
        ("start,end,series,verdict\n", []),
    ],
)
def test_ranges_mark_their_rows(tmp_path, text, rows):
    assert marked(tmp_path, text, file="exports/web.csv") == {None: rows}


def test_times_without_a_zone_are_local_across_a_clock_change(tmp_path):
    data = ONE.assign(time=HOURS.tz_localize("UTC"))
    for start in ("2026-03-30 02:00", "2026-03-30T00:00Z"):
        assert marked(tmp_path, f"start,end\n{start},{start}\n", data, timezone="Europe/Berlin") == {None: [48]}


def test_columns_choose_series(tmp_path):
    text = "start,end,service,zone,series,by\n1,1,cart,,,x\n2,2,'=pay,b,,y\n3,3,,,cart b,\n4,4,,,,\n"
    found = marked(tmp_path, text, LONG, series=["service", "zone"])
    assert found == {"cart a": [1, 4], "cart b": [1, 3, 4], "=pay a": [4], "=pay b": [2, 4]}


def test_a_file_of_one_machine_takes_only_the_ranges_of_that_machine(tmp_path):
    text = "start,end,machine\n1,1,pump\n2,2,fan\n3,3,\n"
    assert marked(tmp_path, text, ONE.assign(machine="pump")) == {None: [1, 3]}


def test_columns_choose_prometheus_labels(tmp_path):
    values = [[1774656000 + 60 * row, str(row % 7)] for row in range(40)]
    result = [{"metric": metric, "values": values} for metric in ({"job": "a"}, {"job": "b"}, {"other": "a"})]
    reply = json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}}).encode()
    assert list(marked(tmp_path, "start,end,job\n3,3,b\n", reply).values()) == [[], [3], []]


def test_an_expected_range_clears_the_label_column(tmp_path):
    data = ONE.assign(label=np.isin(np.arange(96), [10, 50]).astype(int))
    assert marked(tmp_path, "start,end,verdict\n45,55,expected\n", data) == {None: [10]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from,to\n1,2\n", "need one column `start`"),
        ("start,end\n1,2\n5,3\n", "range 2 ends before"),
        ("start,end\n2026-03-28,2026-03-29\n2026-03-29,2026-03-29\nsoon,2026-03-30\n", "range 3 has a start"),
        ("start,end,verdict\n1,2,maybe\n", "neither real nor expected"),
        ("start,end\n2026-03-28,2026-03-29\n", "Give row numbers"),
    ],
)
def test_bad_ranges_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        marked(tmp_path, text, ONE[["load"]])


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 95), st.integers(0, 30)), min_size=1, max_size=4))
def test_shuffled_rows_are_labelled_by_their_times(spans):
    ranges = pd.DataFrame([(HOURS[at], HOURS[at] + pd.Timedelta(hours=n)) for at, n in spans], columns=["start", "end"])
    data = ONE.sample(frac=1, random_state=0).reset_index(drop=True)
    table = Ranges.read(ranges).label(read(data))
    naive = np.any([data.time.between(start, end) for start, end in ranges.itertuples(index=False)], 0)
    assert (table.labels == naive).all()
    assert np.isnan(without_incidents(table.series[0]).values).sum() == naive.sum()

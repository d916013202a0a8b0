"""Grouping offline, and feedback simulated from labels."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import offbeat
from offbeat.cli.listing import print_result
from offbeat.data.options import ReadOptions
from offbeat.data.reader import read
from offbeat.errors import InputError
from offbeat.pipeline.simulated_feedback import flags_with_feedback
from results import result_of

TIMES = pd.date_range("2026-03-01", periods=400, freq="min")
HOSTS = {"a": "cart", "b": "cart", "c": "cart", "d": "search"}


def fleet():
    """`host` alone tells the series apart. The outage reaches `b` first, and `c` hardest."""
    frames = []
    for number, (host, service) in enumerate(HOSTS.items()):
        values = np.random.default_rng(number).normal(100, 1, len(TIMES))
        values[300 - 2 * (host == "b") : 315] -= 60 if host == "c" else 20
        frames.append(pd.DataFrame({"timestamp": TIMES, "service": service, "host": host, "requests": values}))
    return pd.concat(frames, ignore_index=True)


def test_events_that_share_a_label_and_time_are_one_incident(capsys):
    result = offbeat.detect(fleet(), group_by=["service"])
    cart, search = result.incidents.to_dict("records")
    assert (cart["service"], cart["start"], cart["end"]) == ("cart", TIMES[298], TIMES[314])
    assert (cart["series"][0], sorted(cart["series"]), search["series"]) == ("b", ["a", "b", "c"], ["d"])
    scores = result.events.set_index("id").score[cart["events"]]
    assert scores.iloc[1] >= scores.iloc[2]
    assert cart["score"] == scores.max()
    assert json.loads(json.dumps(result.summary()))["incidents"][0]["labels"] == {"service": "cart"}
    print_result(result)
    assert "2 incidents of 4 events in 1,600 rows." in capsys.readouterr().out


@pytest.mark.parametrize(("group_by", "sizes"), [(None, [1, 1, 1, 1]), ([], [4]), ("service", [1, 3])])
@pytest.mark.parametrize("timed", [True, False])
def test_series_stay_apart_unless_asked(group_by, sizes, timed):
    data = fleet() if timed else fleet().drop(columns="timestamp")
    result = result_of(data, 100, [(300, 310, 2, [0])], ReadOptions(group_by=group_by))
    assert sorted(map(len, result.incidents.events)) == sizes


def test_groups_come_from_prometheus_labels_and_from_numeric_columns():
    data = fleet()
    named = data.assign(host='up{service="' + data.service + '",note="a,b",host="' + data.host + '"}')
    tags = read(named.drop(columns="service"), ReadOptions(group_by="service")).series[0].tags
    assert (tags["__name__"], tags["service"], tags["note"]) == ("up", "cart", "a,b")
    last = read(data.assign(rack=(data.host == "d") * 7), ReadOptions(group_by="rack")).series[-1]
    assert (last.name, last.tags["rack"], last.channels) == ("d", "7", ("requests",))
    with pytest.raises(InputError, match="no column or label 'team' to group by"):
        read(data, ReadOptions(group_by="team"))


def test_a_missing_event_has_no_value_or_direction(capsys):
    result = result_of(fleet(), 100, [(300, 310, 2, [0])])
    for scored in result.scored:
        scored.events[0] = replace(scored.events[0], kind="missing", seen=np.nan)
    assert json.loads(json.dumps(result.summary(), allow_nan=False))["events"][0]["seen"] is None
    assert result.describe()[0] == "a requests had no values for 11 minutes from Sun 1 Mar 2026 05:00."
    print_result(result)
    assert not {"nan", "down"} & set(capsys.readouterr().out.split())


def test_simulated_feedback_uses_only_the_labels_of_earlier_pages():
    spans = [(50, 52, 3, [0]), (150, 152, 3, [0]), (250, 252, 3, [0]), (350, 352, 3, [0])]
    scored = result_of(np.zeros(400), 0, spans).scored[0]
    deviations, labels = np.full((400, 1), 10.0), np.zeros(400, bool)
    labels[150:153], deviations[250:] = True, 30
    flags = flags_with_feedback(scored.scores, deviations, scored.events, labels)
    assert flags[[50, 150, 250, 350]].tolist() == [True, False, True, False]


def test_evaluate_counts_pages_with_feedback(run, tmp_path):
    values = np.random.default_rng(0).normal(100, 1, 1500)
    values[[500, 730, 1010, 1300]] += 12
    (tmp_path / "suite").mkdir()
    times = pd.date_range("2026-03-01", periods=1500, freq="min")
    pd.DataFrame({"timestamp": times, "value": values, "label": 0}).to_csv("suite/a.csv", index=False)
    overall = json.loads(run("evaluate suite --feedback --json").out)[1]
    assert 0 < overall["false pages/week with feedback"] < overall["false pages/week"]

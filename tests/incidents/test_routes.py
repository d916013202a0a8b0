"""Incidents and feedback over HTTP and from the command line."""

import json

import numpy as np
import pandas as pd
import pytest
import redis

from books import ORIGIN, at, listed, open_book, report
from offbeat.data.labels import Ranges
from offbeat.data.reader import read
from outage import ROWS, START, STOP, STREAMS, send
from programs import redis_server
from servers import replica


def incidents(client, **query):
    return client.get("/v1/incidents", params=query).raise_for_status().json()["incidents"]


def test_an_outage_is_one_incident_on_any_replica_and_its_verdict_exports_as_labels(state, tmp_path):
    with replica(state, group_by=["service"]) as one, replica(state, group_by=["service"]) as other:
        send(one, 0, START + 5)
        send(other, 0, START + 5)
        (first,) = incidents(one, ongoing=True)
        assert (first["labels"], first["series_count"], first["firing"]) == ({"service": "cart"}, 3, True)
        assert first["summary"].startswith("3 series with service=cart; first, ")
        path = f"/v1/incidents/{first['id']}"
        given = other.post(f"{path}/feedback", json={"verdict": "expected"}).json()
        assert not one.get(path).json()["firing"]
        assert one.delete(f"/v1/feedback/{given['id']}").json() == given
        assert other.get(path).json()["firing"]

        send(other, START + 5, ROWS)
        whole = one.get(path).json()
        assert (whole["ongoing"], whole["start"], whole["end"]) == (False, at(START), at(STOP - 1))
        assert len(whole["members"]) == 3
        one.post(f"{path}/feedback", json={"verdict": "real", "note": "=1+1"}).raise_for_status()
        (tmp_path / "labels.csv").write_bytes(other.get("/v1/feedback/labels").content)

    assert '"=' not in (tmp_path / "labels.csv").read_text()
    times = pd.to_datetime(ORIGIN + 60 * np.arange(ROWS), unit="s", utc=True)
    table = read(pd.concat(pd.DataFrame({"timestamp": times, "series": name, "value": 0.5}) for name in STREAMS))
    labelled = Ranges.read(tmp_path / "labels.csv").label(table).series
    assert [np.flatnonzero(series.labels).tolist() for series in labelled] == [list(range(START, STOP))] * 3 + [[]]


def test_lists_are_paged_and_searched_and_bad_requests_refused(tmp_path):
    book = open_book(state := str(tmp_path / "streams.db"))
    for number in range(450):
        report(book, f"s{number % 9}/0", 10 * number, 10 * number, settle=False)
    book.settle()
    with replica(state) as client:
        first = client.get("/v1/incidents", params={"limit": 250}).json()
        rest = client.get("/v1/incidents", params={"limit": 250, "after": first["next"]}).json()
        assert [one["id"] for one in first["incidents"] + rest["incidents"]] == [one.id for one in listed(book)][::-1]
        assert (rest["next"], len(incidents(client, search="SERVICE=s3 shift"))) == (None, 50)

        verdict = f"/v1/incidents/{rest['incidents'][0]['id']}/feedback"
        for path, body, status in [
            (verdict, {"verdict": "maybe"}, 422),
            (verdict, {"verdict": "real", "note": "x" * 10**6}, 413),
            ("/v1/incidents/é/feedback", {"verdict": "real"}, 404),
            ("/v1/feedback/windows", {"duration": "1h", "timezone": "../x"}, 422),
            ("/v1/feedback/windows", {"start": "4999-01-01", "duration": "90000D"}, 422),
        ]:
            assert client.post(path, json=body).status_code == status
        assert client.get("/v1/feedback").json() == {"feedback": [], "next": None}


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "https://other.example"}, {"Origin": "http://localhost:1"}, {"Sec-Fetch-Site": "same-site"}],
)
def test_another_site_cannot_give_feedback(tmp_path, headers):
    with replica(str(tmp_path)) as client:
        assert client.post("/v1/feedback/windows", json={"duration": "1h"}, headers=headers).status_code == 403
        assert "frame-ancestors 'none'" in client.get("/inbox").headers["content-security-policy"]


@pytest.fixture
def firing(tmp_path):
    """A book where `offbeat feedback` finds it, and the id of its one incident."""
    book = open_book(str(tmp_path / "offbeat-watch.db"))
    report(book, "cart/0", 0, 5, ongoing=True)
    return book, listed(book)[0].id


def test_the_command_needs_a_state_that_exists(run):
    assert "Give --state" in run("feedback list", 2).err
    assert "no state at typo.db" in run("feedback list --state typo.db", 2).err


def test_the_command_lists_incidents_and_gives_and_exports_a_verdict(run, firing):
    book, name = firing
    assert all(text in run("feedback incidents").out for text in (name, "firing", "cart/0 fell below expected"))
    run(f"feedback expected {name} --note sale")
    assert not book.get(name).firing
    run("feedback export labels.csv")
    assert pd.read_csv("labels.csv")[["series", "verdict", "note"]].values.tolist() == [["cart/0", "expected", "sale"]]


def test_the_command_declares_lists_and_undoes_a_window(run, firing):
    book, name = firing
    book.mark(name, "expected")
    nightly = "--start 2027-01-01T02:00 --duration 1h --timezone Europe/Berlin --repeat daily --label service=cart"
    window = json.loads(run(f"feedback window {nightly} --json").out)
    assert "2027-01-01 02:00 to 2027-01-01 03:00 (Europe/Berlin), daily, for service=cart" in run("feedback list").out
    assert "1 incident range" in run("feedback export labels.csv").err, "a window is no label"
    run(f"feedback undo {window['id']}")
    assert [one["kind"] for one in json.loads(run("feedback list --json").out)] == ["expected"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("real", "takes an incident's id"),
        ("real 123", "no incident '123'"),
        ("list extra", "takes only options"),
        ("real {} --duration 1h", "describe a window"),
        ("window --duration 1h --label cart", "NAME=VALUE"),
    ],
)
def test_bad_feedback_is_refused(run, firing, line, message):
    assert message in run(f"feedback {line.format(firing[1])}", 2).err


def test_a_store_that_refuses_feedback_is_one_message_and_status_1(run, tmp_path):
    with redis_server(tmp_path) as url, redis.Redis.from_url(url) as server:
        server.config_set("maxmemory", 1)
        assert "The stream store failed" in run(f"feedback window --duration 1h --state {url}", 1).err

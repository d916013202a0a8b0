"""No timestamp blocks a stream for good."""

import gzip
import time

import pytest

from offbeat.durable.timestamps import iso
from offbeat.streams.stores import open_store
from programs import ROOT
from servers import VALUES, assert_as_the_library, points, replica, send

DAY = 86_400
PATH = "/v1/streams/a"


def post(client, start, stop, origin, path=PATH):
    times = [origin + 60 * row for row in range(start, stop)]
    return client.post(path, json={"values": VALUES[start:stop].tolist(), "timestamps": times})


def scores(reply):
    return reply.raise_for_status().json()["scores"]


def test_a_far_leap_inside_a_request_stores_nothing(state):
    with replica(state) as client:
        client.post(PATH, json={"values": [1], "timestamps": ["2026-01-01T00:00"]}).raise_for_status()
        for path in (PATH, "/v1/streams/new"):
            reply = client.post(path, json={"values": [1, 2], "timestamps": ["2026-01-01T00:01", "2162-01-01T00:02"]})
            assert (reply.status_code, "years after" in reply.text) == (409, True)
        assert client.get("/v1/streams").json()["streams"] == ["a"]
        assert client.post(PATH, json={"values": [3], "timestamps": ["2026-01-01T00:01"]}).json()["points"] == 2


def test_a_mistyped_date_is_withdrawn_without_a_trace(state):
    with replica(state) as one, replica(state) as other:
        for origin in (1e9, round(time.time()) - 400 * 60):  # a replay, and live data
            for days in (30, 365):
                for right in (0, 1, 300):
                    path = f"/v1/streams/{origin}/{days}/{right}"
                    found = scores(post(one, 0, right, origin, path)) if right else []
                    scores(post(one, right, right + 1, origin + days * DAY, path))
                    reply = post(other, right, right + 1, origin, path)
                    assert (reply.json()["withdrawn"], reply.json()["points"]) == (1, right + 1)
                    found += scores(reply) + scores(post(one, right + 1, 400, origin, path))
                    assert_as_the_library(found, origin=origin)


def test_a_corrected_request_replaces_the_mistyped_one(state):
    with replica(state) as client:
        mistyped = points(0, 600)  # long enough that a snapshot is due
        mistyped["timestamps"][-1] += 365 * DAY
        client.post(PATH, json=mistyped).raise_for_status()
        assert client.post(PATH, json=points(590, 600, VALUES + 1)).status_code == 409
        assert client.get(PATH).json()["points"] == 600
        reply = send(client, 0, 600)
        assert reply["withdrawn"] == 1
        assert_as_the_library(reply["scores"] + send(client, 600, 700)["scores"])
    assert len(open_store(state).all("snapshot")) == 1


@pytest.mark.parametrize("wrong", [100, 1400])
def test_a_clock_that_ran_ahead_can_be_put_right(state, wrong):
    origin = round(time.time()) - 210 * 60
    with replica(state) as client:
        found = scores(post(client, 0, 200, origin))
        for start in range(200, 200 + wrong, 100):
            scores(post(client, start, start + 100, origin + DAY))
        reply = post(client, 200, 210, origin)
        assert reply.json()["status"] == "scoring"
        later = scores(post(client, 210, 300, origin))
    if wrong == 100:
        assert_as_the_library(found + scores(reply) + later, origin=origin)


@pytest.mark.parametrize(("first", "rest"), [(0, 1e9), (0, None), (9e9, 1e9), (9e9, None)])
def test_a_first_point_from_another_era_does_not_block(client, first, rest):
    scores(post(client, 0, 1, first))
    origin = rest or round(time.time()) - 180
    assert len(scores(post(client, 1, 3, origin))) == 2
    assert client.get(PATH).json()["last_timestamp"] == iso(origin + 120)


def test_a_pause_is_kept_and_a_late_point_does_not_undo_it(state):
    with replica(state) as client:
        for name, days, resumed in (("weekend", 3, 1), ("year", 365, 20)):
            path = f"/v1/streams/{name}"
            scores(post(client, 0, 200, 1e9, path))
            scores(post(client, 201, 201 + resumed, 1e9 + days * DAY, path))
            for origin in (1e9, 1e9 + days * DAY, 1e9 - 400 * DAY):
                reply = post(client, 200, 201, origin, path)
                assert (reply.status_code, "rewind_to" in reply.text) == (409, True)
            assert client.get(path).json()["points"] == 200 + resumed


def test_old_data_can_be_followed_by_live_data(client):
    scores(post(client, 0, 200, 1e9))
    scores(post(client, 200, 201, round(time.time()) - 200 * 60))
    assert post(client, 200, 201, 1e9).status_code == 409


def test_a_rewind_keeps_what_was_learned_before(state):
    with replica(state) as one, replica(state) as other:
        found = send(one, 0, 450)["scores"]
        scores(post(one, 450, 550, 1e9 + DAY))
        assert one.get(PATH).json()["last_event"]
        assert post(one, 450, 451, 1e9).status_code == 409
        for _ in range(2):
            info = other.patch(PATH, json={"rewind_to": 1e9 + 60 * 449}).raise_for_status().json()
            assert (info["points"], info["last_event"]) == (450, None)
        assert send(one, 440, 450)["scores"] == found[440:]
        assert_as_the_library(found + send(one, 450, 600)["scores"])

        info = one.patch(PATH, json={"rewind_to": "1970-01-01"}).json()
        assert (info["points"], info["last_timestamp"], info["status"]) == (0, None, "warming_up")
        assert_as_the_library(send(other, 0, 200)["scores"])
        assert send(one, 0, 200)["points"] == 200
        assert one.patch("/v1/streams/none", json={"rewind_to": 0}).status_code == 404
        assert one.patch(PATH, json={"rewind_to": "soon"}).status_code == 422


def test_a_stream_of_an_earlier_release_can_be_rewound(tmp_path):
    (tmp_path / "streams.db").write_bytes(
        gzip.decompress((ROOT / "tests/formats/version_2/streams.db.gz").read_bytes())
    )
    with replica(str(tmp_path)) as client:
        assert client.patch("/v1/streams/dada", json={"rewind_to": 289}).json()["points"] == 290
        reply = client.post("/v1/streams/dada", json={"values": [0], "timestamps": [290], "direction": "both"}).json()
        assert (reply["points"], reply["status"]) == (291, "scoring")

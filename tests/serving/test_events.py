"""Served events are the library's, are kept, and follow retries and rewinds."""

import numpy as np
import pandas as pd
import pytest
import redis

import offbeat
from offbeat.alarms.events import FIELDS
from offbeat.durable.additions import Addition
from offbeat.durable.events import key_of, to_store
from offbeat.durable.timestamps import iso
from offbeat.serving.schemas import Event, EventList
from offbeat.streams.stores import is_shared, open_store
from offbeat.streams.stores.base import KEPT_EVENTS, Change, EventQuery
from samples import sines, spiked
from servers import points, replica

PATH = "/v1/streams/a"
NORMAL = sines(2200, 1)
SHIFTED = spiked(spiked(NORMAL, 300, size=20), *range(600, 640), size=20)


def at(row):
    return iso(1e9 + 60 * row)


def post(client, start, stop, values=SHIFTED, path=PATH):
    return client.post(path, json=points(start, stop, values)).raise_for_status().json()


def listed(client, **filters):
    reply = client.get("/v1/events", params=filters).raise_for_status().json()
    EventList.model_validate(reply)
    return reply["events"]


def rewind(client, row):
    return client.patch(PATH, json={"rewind_to": at(row)}).raise_for_status().json()


@pytest.fixture
def snapshot_at(monkeypatch):
    """Otherwise, each stream has its own random turn."""

    def choose(*counts):
        monkeypatch.setattr(Addition, "_count_toward_snapshot", lambda new: new.head.points + len(new.times) in counts)

    return choose


def test_events_have_the_fields_and_values_of_the_librarys(client):
    body, stream = points(0, 700, SHIFTED), offbeat.load().stream()
    stream.update(body["values"], pd.to_datetime(body["timestamps"], unit="s", utc=True))
    events = post(client, 0, 700)["events"]
    assert len(events) >= 2
    for event, own in zip(events, stream.events, strict=True):
        assert event == own | {name: own[name].isoformat() for name in FIELDS[:3]} | {"id": event["id"]}
    assert tuple(Event.model_fields) == tuple(client.post("/v1/detect", json=body).json()["events"][0]) == FIELDS


def test_an_event_is_updated_in_place_and_every_retry_repeats_its_answer(state):
    with replica(state) as client:
        post(client, 0, 598)
        spans = [(row, row + 1) for row in range(598, 680)]
        replies = []
        for span in spans:
            replies.append(post(client, *span))
            if span[0] == 620:
                assert listed(client, ongoing=True) == [{"stream": "a"} | replies[-1]["events"][0]]
        assert [post(client, *span)["events"] for span in spans] == [reply["events"] for reply in replies]

        versions = [event for reply in replies for event in reply["events"] if event["start"] == at(600)]
        assert len({event["id"] for event in versions}) == 1
        assert (versions[-1]["end"], versions[-1]["ongoing"]) == (at(639), False)
        assert any(reply["events"] and reply["scores"][0] <= 1 for reply in replies)
        assert listed(client, since=at(600), until=at(600)) == [{"stream": "a"} | versions[-1]]
        assert listed(client, ongoing=True) == []
        assert post(client, 610, 690) == post(client, 610, 690)


def test_events_outlive_the_log_and_go_with_their_stream(state):
    with replica(state) as client:
        post(client, 0, 400, path="/v1/streams/b")
        post(client, 0, 700)
        post(client, 700, 2200)
        assert client.post(PATH, json=points(300, 301, SHIFTED)).status_code == 409
    with replica(state) as client:
        events = listed(client, stream="a")
        assert {at(300), at(600)} <= {event["start"] for event in events}
        assert {"stream": "a"} | client.get(PATH).json()["last_event"] == events[0]
        assert b"start" not in open_store(state).heads(["a"])[0]
        client.delete(PATH).raise_for_status()
        assert {event["stream"] for event in listed(client)} == {"b"}
        client.delete("/v1/streams/b").raise_for_status()
        assert listed(client) == listed(client, stream="a") == []
    if is_shared(state):
        with redis.Redis.from_url(state) as server:
            assert server.keys("offbeat:event*") == []


def made_up(stream, row, ongoing=False):
    known = {"score": 2.0, "channels": ["0"], "severity": "major", "ongoing": ongoing, "adopted": False}
    return dict.fromkeys(FIELDS) | dict.fromkeys(FIELDS[:3], at(row)) | known | {"id": stream.encode().hex()}


def store_events(store, stream, events, expected=None):
    head = b'{"log":"%s","model":"","version":"","channels":[],"events_per_row":1}' % stream.encode()
    return store.commit([Change(stream, expected, head, stream, 0, b"", None, 0, events=to_store(stream, events))])


def test_filters_and_pages_agree_with_a_plain_search(state):
    events, store = [], open_store(state)
    for stream in ("a", "a:1", "b"):
        own = [made_up(stream, row, ongoing=row % 3 == 0) for row in range(-5, 15)]
        store_events(store, stream, own)
        events += [{"stream": stream} | event for event in own]
    events.sort(key=key_of, reverse=True)
    with replica(state) as client:
        for filters, is_wanted in (
            ({}, lambda event: True),
            ({"stream": "a"}, lambda event: event["stream"] == "a"),
            ({"ongoing": False}, lambda event: not event["ongoing"]),
            ({"stream": "b", "ongoing": True}, lambda event: event["stream"] == "b" and event["ongoing"]),
            ({"since": 1e9, "until": at(6)}, lambda event: at(0) <= event["start"] <= at(6)),
        ):
            pages = [client.get("/v1/events", params=filters | {"limit": 7}).json()]
            while after := pages[-1]["next"]:
                pages.append(client.get("/v1/events", params=filters | {"limit": 7, "after": after}).json())
            assert [event for page in pages for event in page["events"]] == list(filter(is_wanted, events))
            assert pages[-1]["events"]
        for query in ("since=soon", "until=nan", "since=1e15", "since=2&until=1", "after=x", "limit=0", "ongoing=2"):
            assert client.get(f"/v1/events?{query}").status_code == 422


def test_a_stream_keeps_its_ongoing_events_and_its_newest_others(state):
    store = open_store(state)
    events = [made_up("a", row, ongoing=row == 0) for row in range(KEPT_EVENTS + 5)]
    assert store_events(store, "a", events) == [True]
    assert store_events(store, "a", [made_up("a", 9999)], expected=b"another head") == [False]
    for stream in ("a", None):
        keys = [key for key, _ in store.events(EventQuery(9999, stream))]
        assert keys == [key_of(event) for event in (*events[:4:-1], events[0])]


@pytest.mark.parametrize("row", [590, 610, 620, 645])
def test_a_rewind_leaves_the_events_of_a_stream_that_never_had_the_points(state, snapshot_at, row):
    snapshot_at(500)
    with replica(state) as client:
        spans = [(0, 500), (500, 605), (605, 611), (611, 700)]
        replies = [post(client, *span)["events"] for span in spans]
        rewind(client, row)
        for span, events in zip(spans, replies, strict=True):
            assert span[1] > row + 1 or post(client, *span)["events"] == events
        found = [listed(client), post(client, row + 1, 700, NORMAL)["events"], listed(client)]
        client.delete(PATH)
        post(client, 0, row + 1)
        assert found == [listed(client), post(client, row + 1, 700, NORMAL)["events"], listed(client)]


@pytest.mark.parametrize("row", [590, 610])
def test_a_rewind_past_the_snapshot_closes_events_and_later_alarms_start_their_own(state, snapshot_at, row):
    snapshot_at(630)
    with replica(state) as client:
        post(client, 0, 630, spiked(SHIFTED, *range(612, 630), size=5))
        assert listed(client, ongoing=True)
        rewind(client, row)
        left = listed(client)
        assert left[0]["start"] == at(600 if row == 610 else 300)
        assert all(event["peak"] <= event["end"] <= at(row) and not event["ongoing"] for event in left)
        later = post(client, row + 1, 700, spiked(NORMAL, row + 3, size=500))["events"]
        assert later
        assert all(event["start"] > at(row) for event in later)
        assert listed(client, until=at(row)) == left


def test_a_rewind_past_the_log_removes_later_events(state):
    with replica(state) as client:
        post(client, 0, 700)
        post(client, 700, 2200)
        assert rewind(client, 400)["last_event"]["start"] == at(300)
        assert client.post(PATH, json=points(399, 400, SHIFTED)).status_code == 409
        assert rewind(client, 200)["last_event"] is None


def test_expected_values_are_given_when_asked_for_and_repeated(state):
    body = points(0, 300, sines(300, 2))
    band = offbeat.load().stream().assess(body["values"], body["timestamps"]).outlook.band()
    with replica(state) as client:
        assert "expected" not in post(client, 0, 100, sines(300, 2))
        first, again = (client.post(f"{PATH}?expected=true", json=body).json() for _ in range(2))
        (bulk,) = client.post("/v1/streams?expected=true", json={"streams": [body | {"id": "a"}]}).json()["streams"]
        assert first == again
        assert bulk == first | {"id": "a"}
        assert "expected" not in client.post(PATH, json=body).json()
    found = np.array([list(first[name].values()) for name in ("expected", "lower", "upper")], float)
    np.testing.assert_allclose(found, band, atol=1e-4)


def test_detect_gives_expected_values_when_asked_for(client):
    body = {"values": sines(300, 2).tolist(), "channels": ["x", "y"]}
    assert "expected" not in client.post("/v1/detect", json=body).json()
    reply, own = client.post("/v1/detect?expected=true", json=body).json(), offbeat.detect(sines(300, 2)).expected
    for name in ("expected", "lower", "upper"):
        np.testing.assert_allclose(pd.DataFrame(reply[name], dtype=float)[["x", "y"]], own[name], atol=1e-4)

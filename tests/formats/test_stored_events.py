"""Formats 1 and 2 kept events, with fewer fields, in heads and log entries."""

import json

from offbeat.durable.event_migration import BATCH_STREAMS
from offbeat.durable.events import with_all_fields
from offbeat.durable.models import Models
from offbeat.durable.timestamps import iso
from offbeat.serving.models import read_models
from offbeat.serving.schemas import EventList
from offbeat.streams.stores import open_store
from offbeat.streams.stores.base import Change
from programs import wait_until
from servers import points, replica, send


def old_event(start, end):
    times = {"start": iso(1e9 + 60 * start), "end": iso(1e9 + 60 * end), "peak": iso(1e9 + 60 * start)}
    return times | {"score": 3.0, "channels": ["1"], "severity": "major"}


def store_as_the_release(state, streams):
    """Each stream has 200 points, an event at row 110, and one from row 148 that goes on into a second request."""
    store = open_store(state)
    models = Models(read_models([]), store)
    head = {"model": "dada", "version": models.versions["dada"], "channels": ["0", "1"], "events_per_row": 5e-5}
    head |= {"latest": 1e9 + 60 * 199, "warm": True, "event": old_event(148, 155), "last_alarm": 155, "points": 200}
    changes = []
    for stream in streams:
        stored, expected = json.dumps(head | {"log": stream}).encode(), None
        for first, stop, events in ((0, 150, [old_event(110, 110), old_event(148, 149)]), (150, 200, [head["event"]])):
            body = points(first, stop)
            entry = {"first": first, "times": body["timestamps"], "rows": body["values"], "events": events}
            entry["scores"] = [0.5] * (stop - first)
            changes.append(Change(stream, expected, stored, stream, stop, json.dumps(entry).encode(), None, 0))
            expected = stored
    assert all(store.commit(changes))


def spans(client, **filters):
    wait_until(lambda: client.get("/v1/events", params=filters).status_code != 503)
    reply = client.get("/v1/events", params=filters)
    return [(event.start, event.end) for event in EventList.model_validate(reply.json()).events]


def span(start, end):
    return iso(1e9 + 60 * start), iso(1e9 + 60 * end)


def test_old_events_are_served_listed_and_kept(state):
    streams = [f"s{number}" for number in range(BATCH_STREAMS + 2)]
    store_as_the_release(state, streams)
    with replica(state) as client:
        last = client.get("/v1/streams/s0").json()["last_event"]
        assert last.items() >= (old_event(148, 155) | {"kind": None, "seen": None, "ongoing": False}).items()
        assert send(client, 150, 200, "/v1/streams/s0")["events"] == [last]

        send(client, 200, 1700, "/v1/streams/s0")  # which trims the log
        assert spans(client, stream="s0")[-2:] == [span(148, 155), span(110, 110)]
        client.patch("/v1/streams/s1", json={"rewind_to": 1e9 + 60 * 152}).raise_for_status()
        assert spans(client, stream="s1")[-1] == span(110, 110)
        assert span(148, 149) <= spans(client, stream="s1")[0] <= span(148, 152)

        assert spans(client, limit=1000).count(span(110, 110)) == len(streams)
        assert client.get("/v1/streams/s2").json()["last_event"] | {"id": last["id"]} == last
    assert not any(b"last_alarm" in head for head in open_store(state).heads(streams))


def test_an_old_event_gets_the_id_that_the_tracker_gives_its_start(client):
    event = send(client, 0, 510)["events"][-1]
    assert with_all_fields("a", {"start": event["start"]})["id"] == event["id"]

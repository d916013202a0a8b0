"""Many streams from arrays, as the watcher sends them."""

import numpy as np
import orjson
import pandas as pd
import pytest

import offbeat
from offbeat.durable.errors import ConflictError
from offbeat.durable.incidents.news import NEWS
from offbeat.durable.models import Models, read_model
from offbeat.durable.options import StreamOptions
from offbeat.durable.settings import StreamSettings
from offbeat.durable.streams import Streams
from offbeat.durable.timestamps import iso
from offbeat.errors import InputError
from offbeat.streams.stores import open_store
from offbeat.streams.stores.base import UnavailableError
from samples import sines

IDS = ["a", "b", "c", "d"]
TIMES = 1e9 + 60 * np.arange(700)
VALUES = sines(700, 4).T.copy()


def streams_on(store, **settings):
    return Streams(store, Models({"dada": read_model()}, store), StreamSettings(**settings))


def append(streams, start, stop, values=VALUES, **choices):
    return streams.append_arrays(IDS, TIMES[start:stop], values[:, start:stop], **choices)


def in_the_library(values):
    known = ~np.isnan(values)
    return offbeat.load().stream().assess(values[known], pd.to_datetime(TIMES[: len(values)][known], unit="s"))


def news_in(store):
    return [orjson.loads(value) for _, value in store.scan(NEWS, 100)]


def streams_with_event_at(store, row):
    return [one["stream"] for one in news_in(store) if one["event"]["start"] <= iso(TIMES[row]) <= one["event"]["end"]]


def test_replicas_that_take_turns_give_the_librarys_scores_and_bands(state):
    rng, values = np.random.default_rng(0), VALUES[:, :660].copy()
    values[1, :100] = values[2, rng.random(660) < 0.3] = np.nan
    values[3, 640:] += 10
    replicas = [streams_on(open_store(state), cache_bytes=size) for size in (2**30, 2**30, 0)]
    append(replicas[0], 0, 300, values)
    append(replicas[1], 200, 620, values)
    ticks = [append(replicas[rng.integers(3)], row - 3, row + 1, values) for row in range(620, 660)]
    for index, stream in enumerate(IDS):
        found, is_new = in_the_library(values[index]), ~np.isnan(values[index, 620:])
        got = np.array([[tick.score, tick.expected, tick.lower, tick.upper] for tick in ticks])[..., index]
        wanted = np.vstack([found.score, found.outlook.band()[:, 0]]).T
        np.testing.assert_allclose(got[is_new], wanted[-is_new.sum() :], atol=1e-4)
        assert np.isnan(got[~is_new]).all()
        recent = replicas[2].recent(stream)
        np.testing.assert_allclose(recent.band[:, -256:, 0].T, wanted[-256:, 1:], atol=1e-4)
        np.testing.assert_array_equal(recent.values[-256:], found.values[-256:])
    assert streams_with_event_at(open_store(state), 640) == ["d"]


def test_a_call_that_failed_can_be_made_again(monkeypatch):
    streams = streams_on(store := open_store(":memory:"))
    append(streams, 0, 300)

    def fail(changes):
        raise UnavailableError

    with monkeypatch.context() as patch:
        patch.setattr(store, "commit", fail)
        with pytest.raises(UnavailableError):
            append(streams, 300, 301, VALUES + 100)
    assert append(streams, 300, 301).score[0] == pytest.approx(in_the_library(VALUES[0, :301]).score[-1], abs=1e-4)
    assert np.isnan(append(streams, 0, 301).seconds).all()
    assert streams.describe("a")["points"] == 301


def test_new_options_apply_on_every_replica_and_keep_the_history(tmp_path):
    one, other = (streams_on(open_store(str(tmp_path))) for _ in range(2))
    values, up = VALUES.copy(), StreamOptions(direction="up")
    values[:2, 410] += -20, 20
    append(one, 0, 400)
    assert (append(other, 400, 401, options=up).score < 1).all()
    append(one, 401, 420, values, options=up)
    assert streams_with_event_at(open_store(str(tmp_path)), 410) == ["b"]


def test_events_reach_the_book_with_labels_and_end_when_their_stream_is_deleted(state):
    streams, values = streams_on(store := open_store(state)), VALUES.copy()
    values[0, 390:] += 10
    append(streams, 0, 400, values, labels=[{"pod": name} for name in IDS])
    assert [(one["labels"], one["step"], one["event"]["ongoing"]) for one in news_in(store)] == [
        ({"pod": "a"}, 60, True)
    ]
    streams.delete_many(["a", "unknown", "c"])
    assert [one["event"]["ongoing"] for one in news_in(store)] == [False]
    assert (list(streams.names()), list(streams.names("b")), streams.recent("a")) == (["b", "d"], ["b"], None)
    assert streams.describe("b")["points"] == 400


def test_bad_arrays_and_too_many_streams_are_refused():
    streams = streams_on(open_store(":memory:"), max_streams=3)
    for ids, times in ((["a", "a"], [1, 2]), (["a", "b"], [2, 2]), (["a"], [1, 2])):
        with pytest.raises(InputError, match="rising times"):
            streams.append_arrays(ids, times, np.ones((2, 2)))
    with pytest.raises(ConflictError, match="limit of 3"):
        append(streams, 0, 1)
    assert not list(streams.names())

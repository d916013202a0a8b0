"""A watcher's progress in format 1, with its streams in format 4. Never write these files again.

It stopped at row `STORED_ROW`, during an outage of `cart`, with `search` absent. Its receiver had not got either alert.
"""

import gzip
import json
from pathlib import Path

import msgspec
import numpy as np
import pytest

from offbeat.monitor.config import parse_config
from offbeat.monitor.matrix import Matrix
from offbeat.monitor.progress import RULES
from offbeat.monitor.replay import Recorder, SetClock
from offbeat.monitor.services import Scoring, Services
from offbeat.monitor.watcher import Watcher
from offbeat.streams.stores import open_store
from samples import sines

STORED = Path(__file__).parent / "watch_1"
STEPS, STORED_ROW = range(1_800_000_000, 1_800_000_000 + 60 * 400, 60), 305
RULE = {"name": "traffic", "query": "requests", "step": "1m", "backfill": "5h", "absent_for": "3m"}
CONFIG = parse_config({"prometheus": {"url": "http://127.0.0.1:9090"}, "rules": [RULE | {"group_by": ["service"]}]})


class Shop:
    """A source whose outage and absence end at row 315."""

    def __init__(self):
        values = 100 + sines(len(STEPS), 2).T.round(2)
        values[0, 302:315], values[1, 302:315] = 10, np.nan
        self.matrix, self.asked = Matrix(STEPS, [{"service": "cart"}, {"service": "search"}], values, values > 0), []

    def pages(self, query, steps):
        self.asked.append(steps)
        yield self.matrix.during(steps)


@pytest.fixture
def store(tmp_path):
    (tmp_path / "streams.db").write_bytes(gzip.decompress((STORED / "watcher.db.gz").read_bytes()))
    return open_store(str(tmp_path))


def resume(store, source, receiver):
    return Watcher(CONFIG, source, Services(CONFIG, Scoring.of(CONFIG), store, {"test": receiver}), SetClock())


def tick(watcher, row):
    watcher.clock.now = STEPS[row] + 30
    watcher.run_once()
    assert not watcher.health.failures


def test_progress_is_read_without_losing_a_field(store):
    stored = json.loads(store.get(RULES, "traffic"))
    (watch,) = resume(store, Shop(), Recorder()).rules
    assert json.loads(msgspec.json.encode(watch.progress)).items() >= stored.items()
    assert watch.roster.marks["seen"].tolist() == [STEPS[STORED_ROW], STEPS[301]]


def test_it_goes_on_without_a_back_fill(store):
    tick(watcher := resume(store, source := Shop(), Recorder()), STORED_ROW + 1)
    assert source.asked == [STEPS[STORED_ROW - 4 : STORED_ROW + 2]]
    assert watcher.services.streams.describe('traffic{service="cart"}')["points"] == STORED_ROW + 2
    assert watcher.rules[0].roster.readings["score"][0] > 1


def test_waiting_alerts_are_delivered_and_resolve_under_their_ids(store):
    watcher, expected = resume(store, Shop(), receiver := Recorder()), json.loads((STORED / "alerts.json").read_text())
    tick(watcher, STORED_ROW)
    assert [alert.as_json() for alert in receiver.alerts.values()] == expected
    for row in range(STORED_ROW + 1, 330):
        tick(watcher, row)
    resolved = {name: alert.resolved_at is not None for name, alert in receiver.alerts.items()}
    assert resolved == {alert["id"]: True for alert in expected}

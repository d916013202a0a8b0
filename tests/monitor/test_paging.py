"""Orders of events in which an alert could be lost, doubled or left firing."""

import json
import time

import yaml

from monitoring import LIVE, OUTAGE, Driven, at, config_for, row_of, unavailable
from offbeat.monitor.receivers import Webhook
from offbeat.streams.stores import open_store

FIRST, LAST = OUTAGE.start, OUTAGE.stop - 1
CART = {"query": 'requests{service="cart",zone=~"z[01]"}', "group_by": ["service"], "backfill": "3h"}


def rows_of(watcher):
    return [(fired, resolved) for _, fired, resolved in watcher.story]


def test_a_spike_that_is_over_when_its_late_samples_come_pages_once(proxy):
    def spike(reply, params):
        series = reply["data"]["result"][0]
        series["values"] = [
            [moment, "900" if moment == at(LIVE + 1) else value]
            for moment, value in series["values"]
            if moment <= at(LIVE) or int(params["end"]) >= at(LIVE + 4)
        ]

    proxy.fault = spike
    watcher = Driven(config_for(proxy.url, CART)).tick(LIVE, LIVE + 4)
    watcher.book.mark(watcher.alerts[0].annotations["incident"], "real")
    assert rows_of(watcher.tick(LIVE + 5, LIVE + 6)) == [(LIVE + 4, LIVE + 4)]


def test_feedback_on_an_incident_that_ended_with_the_back_fill_does_not_page(prometheus):
    watcher = Driven(config_for(prometheus, CART)).tick(LAST + 2)
    watcher.book.mark(next(watcher.book.latest())[1].id, "real")
    assert not watcher.tick(LAST + 3).story


def test_a_verdict_that_is_undone_at_once_gives_a_new_alert(prometheus, webhook):
    watcher = Driven(config_for(prometheus, CART, webhook={"url": webhook.url})).tick(FIRST)
    feedback = watcher.book.mark(watcher.alerts[0].annotations["incident"], "expected")
    watcher.tick(FIRST).book.undo(feedback.id)
    watcher.tick(FIRST, FIRST + 1).tick(LAST + 4)
    first, _, second, end = ids = [change["id"] for change in webhook.posted]
    assert first != second == end, ids


def test_an_outage_pages_in_its_own_words_beside_an_expected_absence(prometheus):
    query = 'pods{pod="old"} or requests{service="cart",zone="z0"}'
    rule = {"query": query, "group_by": [], "absent_for": "2m", "backfill": "3h"}
    watcher = Driven(config_for(prometheus, rule)).tick(FIRST - 2)
    watcher.book.mark(watcher.alerts[0].annotations["incident"], "expected")
    _, outage = watcher.tick(FIRST - 1).tick(LAST + 4).alerts
    assert (row_of(outage.start), outage.annotations["series_count"]) == (FIRST, "1")
    assert "below expected" in outage.annotations["summary"]


def test_a_series_that_died_long_ago_is_no_part_of_a_later_outage(prometheus):
    query = 'pods{pod="old"} or requests{service="search",zone="z0"}'
    rule = {"query": query, "group_by": [], "absent_for": "2m", "expire_after": "10m", "backfill": "3h"}
    (alert,) = Driven(config_for(prometheus, rule)).tick(872).alerts
    assert (row_of(alert.start), alert.annotations["series_count"]) == (870, "1")


def test_a_rule_learns_its_history_again_in_a_new_zone(prometheus):
    watcher = Driven(config_for(prometheus, CART)).tick(LIVE)
    watcher.restart(config_for(prometheus, CART | {"timezone": "Asia/Tokyo"}))
    assert watcher.store.count() == 0


class Erasable:
    def __init__(self):
        self.erase()

    def erase(self):
        self.store = open_store(":memory:")

    def __getattr__(self, name):
        return getattr(self.store, name)


def test_alerts_go_on_after_the_store_has_lost_everything(prometheus):
    watcher = Driven(config_for(prometheus, CART), store := Erasable()).tick(FIRST - 1, FIRST + 8)
    store.erase()
    assert rows_of(watcher.tick(FIRST + 9, LAST + 5)) == [(FIRST, LAST + 3)]
    assert len(watcher.book.members(watcher.alerts[0].annotations["incident"])) == 2


def test_a_removed_rules_alert_resolves_once_its_receiver_is_back(prometheus, webhook, monkeypatch):
    servers = {"webhook": {"url": webhook.url}}
    watcher = Driven(config_for(prometheus, CART, **servers)).tick(FIRST)
    watcher.restart(config_for(prometheus, {"name": "other", "query": "odd"}, **servers))
    loop, waits = watcher.watcher, iter([False, True])
    loop.rules, webhook.fault = [], unavailable
    monkeypatch.setattr(loop.stopping, "wait", lambda _: setattr(webhook, "fault", None) or next(waits))
    loop.run()
    assert [change["status"] for change in webhook.posted] == ["firing", "resolved"]


def test_an_unforeseen_failure_of_one_receiver_stops_no_other(prometheus, webhook, monkeypatch):
    monkeypatch.setattr(Webhook, "send", lambda *_: 1 / 0)
    watcher = Driven(config_for(prometheus, CART, webhook={"url": webhook.url})).tick(FIRST)
    assert rows_of(watcher) == [(FIRST, None)]
    assert "ZeroDivisionError" in watcher.watcher.delivery_failures["traffic"][0]


def test_a_replay_stops_at_the_present(prometheus, run, tmp_path):
    rule = {"query": f"vector(1) and vector(time()) < {time.time() + 60}", "step": "1h", "backfill": "3h"}
    (tmp_path / "watch.yaml").write_text(yaml.dump(config_for(prometheus, rule)))
    now = int(time.time())
    assert json.loads(run(f"watch watch.yaml --replay {now - 7200} --until {now + 86_400} --json").out)["alerts"] == []

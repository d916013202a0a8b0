"""The loop against real servers, with the clock in the test's hands."""

import json
import subprocess

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

import offbeat
from monitoring import LIVE, ODD, OUTAGE, ROWS, Driven, at, config_for, get, row_of, unavailable
from offbeat.alarms.feedback_windows import Window
from offbeat.durable.timestamps import iso
from offbeat.monitor.exposition import Exposition
from offbeat.streams.stores import open_store
from offbeat.streams.stores.base import UnavailableError
from programs import alertmanager_server, find, free_port

BY_SERVICE = {"group_by": ["service"]}
CART, SEARCH = ({"alertname": "traffic", "service": service} for service in ("cart", "search"))
SOURCE_DOWN, STORE_DOWN, RULE_FAILING = (
    {"alertname": f"Offbeat{fault}", "severity": "critical"} for fault in ("SourceDown", "StoreDown", "RuleFailing")
)
FIRST, LAST = OUTAGE.start, OUTAGE.stop - 1


def active(alertmanager):
    return get(f"{alertmanager}/api/v2/alerts").json()


def test_an_outage_of_fifteen_series_is_one_alert_from_start_to_end(prometheus, webhook, tmp_path):
    with alertmanager_server(tmp_path) as alertmanager:
        rule = BY_SERVICE | {"direction": "down", "labels": {"team": "shop"}}
        servers = {"alertmanager": {"url": alertmanager}, "webhook": {"url": webhook.url}}
        fields = config_for(prometheus, rule, external_url="https://offbeat.example", **servers)
        watcher = Driven(fields, tmp_path / "state.db").tick(LIVE, FIRST - 1)
        assert not active(alertmanager)
        assert [one.labels for _, one in watcher.book.latest()] == [SEARCH], "the back-fill's outage is only listed"

        watcher.tick(FIRST, FIRST + 1)
        (alert,) = active(alertmanager)
        notes = alert["annotations"]
        assert alert["labels"] == CART | {"team": "shop"}
        assert notes["series_count"] == "15"
        assert float(notes["seen"]) < 0.2 * float(notes["expected"])
        assert alert["generatorURL"] == f"https://offbeat.example/inbox#incident={notes['incident']}"

        watcher.restart()
        watcher.tick(FIRST + 6, LAST)
        assert [(one["fingerprint"], one["startsAt"]) for one in active(alertmanager)] == [
            (alert["fingerprint"], alert["startsAt"])
        ]
        watcher.tick(LAST + 1, LAST + 5)
        assert not active(alertmanager)
    firing, resolved = webhook.posted
    assert (firing["status"], resolved["status"], firing["id"]) == ("firing", "resolved", resolved["id"])


def test_a_replay_lists_the_alerts_of_a_live_run(prometheus, run, tmp_path):
    fields = config_for(prometheus, BY_SERVICE, {"name": "nodes", "query": "nodes", "absent_for": "3m"})
    live = Driven(fields).tick(LIVE, ROWS - 20)
    (tmp_path / "watch.yaml").write_text(yaml.dump(fields))
    replayed = json.loads(run(f"watch watch.yaml --replay {at(LIVE)} --until {at(ROWS - 20)} --json").out)
    assert replayed["alerts"] == [alert.as_json() for alert in live.alerts]
    assert [labels["alertname"] for labels, *_ in live.story] == ["traffic", "nodes", "traffic"]
    assert not list(tmp_path.glob("*.db"))


def test_a_window_mutes_a_live_run_and_a_replay_alike(prometheus, run, tmp_path):
    fields = config_for(prometheus, {"query": "odd", "backfill": "3h"})
    (tmp_path / "watch.yaml").write_text(yaml.dump(fields))
    live, replay = Driven(fields, "offbeat-watch.db"), f"watch watch.yaml --replay 20m --until {at(LAST + 4)}"
    assert "1 alert would have been sent" in run(replay).out
    live.book.add_window(Window.parse(iso(at(FIRST - 1)), duration="20min", labels={"alertname": "traffic"}))
    assert not live.tick(FIRST - 1, LAST + 4).story
    assert "No alerts" in run(replay).out


def test_an_incident_that_goes_on_when_the_back_fill_ends_pages(prometheus):
    assert Driven(config_for(prometheus, BY_SERVICE)).tick(FIRST + 5).story == [(CART, FIRST + 5, None)]


def test_an_incident_that_ends_while_a_slow_back_fill_runs_does_not_page(proxy):
    watcher = Driven(config_for(proxy.url, BY_SERVICE))
    proxy.fault = lambda *_: setattr(watcher.clock, "now", at(LAST + 10))
    assert not watcher.tick(FIRST + 5).story
    assert watcher.watcher.rules[0].is_live


def test_the_size_of_pages_and_blocks_changes_no_incident(prometheus, monkeypatch):
    def incidents():
        rules = BY_SERVICE | {"query": 'requests{zone="z0"}'}, {"name": "nodes", "query": "nodes", "absent_for": "3m"}
        book = Driven(config_for(prometheus, *rules)).tick(ROWS - 1).book
        return [(one.labels, one.start, one.end, one.ongoing) for _, one in book.latest()]

    whole = incidents()
    monkeypatch.setattr("offbeat.monitor.prometheus.PAGE_POINTS", 81)
    monkeypatch.setattr("offbeat.monitor.rule_watch.BLOCK_POINTS", 170)
    assert incidents() == whole
    assert len(whole) == 4


def test_incidents_that_begin_and_end_during_downtime_still_notify(prometheus, tmp_path):
    with alertmanager_server(tmp_path) as alertmanager:
        watcher = Driven(config_for(prometheus, BY_SERVICE, alertmanager={"url": alertmanager})).tick(LIVE)
        watcher.restart()
        assert watcher.tick(ROWS - 2, ROWS - 1).story == [(CART, ROWS - 2, ROWS - 2), (SEARCH, ROWS - 2, ROWS - 2)]
        assert sorted(alert["labels"]["service"] for alert in active(alertmanager)) == ["cart", "search"]


class Failing:
    """A store that takes only so many more writes, as if its process were killed then."""

    def __init__(self):
        self.store, self.writes_left = open_store(":memory:"), float("inf")

    def __getattr__(self, name):
        def call(*arguments, **options):
            self.writes_left -= name in ("commit", "swap", "put")
            if self.writes_left < 0:
                raise UnavailableError("Killed.")
            return getattr(self.store, name)(*arguments, **options)

        return call


@pytest.mark.parametrize("writes", range(4))
def test_a_crash_between_any_two_writes_loses_no_alert_and_adds_none(prometheus, writes):
    store, rule = Failing(), BY_SERVICE | {"query": 'requests{zone="z0"}', "backfill": "3h"}
    watcher = Driven(config_for(prometheus, rule), store).tick(FIRST - 1)
    for row in (FIRST, *range(LAST, LAST + 5)):
        store.writes_left = writes
        watcher.tick(row)
        store.writes_left = float("inf")
        watcher.restart()
        watcher.tick(row)
    assert watcher.story == [(CART, FIRST, LAST + 3)]


def test_a_store_that_stays_down_is_an_alert_and_firing_ones_go_on(prometheus):
    watcher = Driven(config_for(prometheus, BY_SERVICE), store := Failing()).tick(FIRST)
    store.writes_left = 0
    watcher.tick(FIRST + 1, FIRST + 3)
    store.writes_left = float("inf")
    assert watcher.tick(FIRST + 4).story == [
        (CART, FIRST, None),
        (STORE_DOWN, FIRST + 3, FIRST + 4),
    ]


def test_alerts_wait_for_a_receiver_in_order_and_across_a_restart(prometheus, webhook, tmp_path):
    port = free_port()
    servers = {"webhook": {"url": webhook.url}, "alertmanager": {"url": f"http://127.0.0.1:{port}"}}
    webhook.fault = unavailable
    watcher = Driven(config_for(prometheus, BY_SERVICE, **servers)).tick(FIRST).tick(LAST + 5)
    assert len(watcher.watcher.delivery_failures["traffic"]) == 2
    webhook.fault = None
    watcher.restart()
    with alertmanager_server(tmp_path, port=port) as alertmanager:
        watcher.tick(LAST + 6, LAST + 7)
        assert [alert["labels"] for alert in active(alertmanager)] == [CART]
    assert [change["status"] for change in webhook.posted] == ["firing", "resolved"]


def test_an_unreachable_source_is_one_alert_and_the_watcher_catches_up(proxy):
    rules = BY_SERVICE | {"absent_for": "2m"}, {"name": "steady", "query": 'nodes{node="steady"}', "absent_for": "2m"}
    watcher = Driven(config_for(proxy.url, *rules)).tick(LIVE)
    proxy.fault = unavailable
    watcher.tick(LIVE + 1, FIRST + 2)
    proxy.fault = None
    assert watcher.tick(FIRST + 3).story == [(SOURCE_DOWN, LIVE + 3, FIRST + 3), (CART, FIRST + 3, None)]


def test_rates_around_prometheuss_own_downtime_are_no_outage(proxy):
    watcher = Driven(config_for(proxy.url, {"query": "rate(hits_total[5m])", "absent_for": "2m"})).tick(FIRST - 1)
    proxy.fault = unavailable
    watcher.tick(FIRST, LAST)
    proxy.fault = None
    assert [labels for labels, *_ in watcher.tick(LAST + 1, LAST + 12).story] == [SOURCE_DOWN]


def test_late_samples_are_scored_when_they_come(proxy):
    def hold_back_cart(reply, params):
        for series in reply["data"]["result"]:
            series["values"] = series["values"][: -2 if series["metric"]["service"] == "cart" else None]

    proxy.fault = hold_back_cart
    watcher = Driven(config_for(proxy.url, BY_SERVICE | {"absent_for": "3m"})).tick(FIRST - 2, LAST + 6)
    assert watcher.story == [(CART, FIRST + 2, LAST + 4)]


def test_a_reply_with_a_storage_warning_makes_no_series_absent(proxy, caplog):
    def lose_a_store(reply, params):
        del reply["data"]["result"][:5]
        reply["warnings"] = ["remote_read: connection refused"]

    watcher = Driven(config_for(proxy.url, {"absent_for": "2m"})).tick(LIVE)
    proxy.fault = lose_a_store
    assert not watcher.tick(LIVE + 1, LIVE + 4).story
    assert caplog.text.count("remote_read") == 1


def test_a_series_that_stops_is_reported_on_request_and_nan_is_not(prometheus):
    rules = {"name": "asked", "query": "nodes", "absent_for": "3m"}, {"name": "unasked", "query": "nodes"}
    watcher = Driven(config_for(prometheus, *rules)).tick(FIRST - 1, FIRST + 1)
    watcher.restart()
    labels = {"alertname": "asked", "metric": "nodes", "node": "stops"}
    assert watcher.tick(FIRST + 2, LAST + 5).story == [(labels, FIRST + 2, LAST + 3)]
    assert "had no values for 15 minutes" in watcher.alerts[0].annotations["summary"]


def test_a_query_that_returns_nothing_is_one_alert(prometheus):
    rules = [
        {"name": "typo", "query": "reqests"},
        {"name": "stops", "query": "hits_total", "absent_for": "3m"},
        {"name": "allowed", "query": "reqests", "allow_empty": True},
    ]
    watcher = Driven(config_for(prometheus, *rules)).tick(FIRST - 1, LAST + 5)
    assert watcher.story == [({"alertname": "typo"}, FIRST - 1, None), ({"alertname": "stops"}, FIRST + 2, LAST + 3)]


def test_a_series_that_dies_during_an_event_resolves_and_expires(prometheus):
    watcher = Driven(config_for(prometheus, {"query": "dies", "expire_after": "10m"})).tick(FIRST - 1, FIRST + 11)
    assert [story[1:] for story in watcher.story] == [(FIRST, FIRST + 7)]
    assert watcher.store.count() == 2
    watcher.tick(FIRST + 12).restart()
    assert watcher.store.count() == len(watcher.watcher.rules[0].roster.members) == 1


def test_a_new_pod_inherits_its_predecessors_history(prometheus):
    rules = {"name": "heir", "query": "pods", "ignore_labels": ["pod"], "absent_for": "2m"}, {"query": "pods"}
    watcher = Driven(config_for(prometheus, *rules)).tick(LIVE, FIRST + 2)
    assert watcher.story == [({"alertname": "heir", "metric": "pods", "app": "api"}, FIRST, None)]


def test_each_rule_has_its_own_options(prometheus):
    options = {"up": {"direction": "up"}, "large": {"min_deviation": 200}, "long": {"for": "5m"}, "plain": {}}
    rules = [{"name": name, "query": "odd"} | own for name, own in options.items()]
    watcher = Driven(config_for(prometheus, *rules)).tick(FIRST - 1, FIRST + 6)
    assert [(labels["alertname"], fired) for labels, fired, _ in watcher.story] == [
        ("plain", FIRST),
        ("long", FIRST + 4),
    ]


def test_a_rule_scores_with_its_own_model_and_starts_again_when_that_changes(prometheus, tmp_path):
    offbeat.load().adopting_after("14").save(tmp_path / "model")
    watcher = Driven(config_for(prometheus, {"query": "odd"})).tick(LIVE)
    (stream,) = watcher.watcher.services.streams.names()
    before = watcher.watcher.services.streams.describe(stream)
    watcher.restart(config_for(prometheus, {"query": "odd", "model": str(tmp_path / "model")}))
    after = watcher.tick(LIVE).watcher.services.streams.describe(stream)
    assert after["model_version"] != before["model_version"]
    assert after["points"] == before["points"] == LIVE + 1


def test_a_runaway_query_fails_alone(prometheus):
    watcher = Driven(config_for(prometheus, {"name": "runaway", "max_series": 5}, BY_SERVICE)).tick(FIRST, FIRST + 2)
    assert [labels for labels, *_ in watcher.story] == [CART, RULE_FAILING | {"rule": "runaway"}]
    assert "more than 5 series" in watcher.alerts[1].annotations["summary"]


def test_feedback_resolves_an_alert_between_steps_and_undoing_it_fires_again(prometheus):
    watcher = Driven(config_for(prometheus, BY_SERVICE)).tick(FIRST + 1)
    feedback = watcher.book.mark(watcher.alerts[0].annotations["incident"], "expected")
    watcher.book.mark(next(one.id for _, one in watcher.book.latest(ongoing=False)), "real")
    assert watcher.tick(FIRST + 1).story == [(CART, FIRST + 1, FIRST + 1)]
    watcher.book.undo(feedback.id)
    assert watcher.tick(FIRST + 2).story[1:] == [(CART, FIRST + 2, None)]


def test_a_changed_query_keeps_its_alert_and_a_removed_rule_resolves_it(prometheus):
    watcher = Driven(config_for(prometheus, BY_SERVICE)).tick(FIRST)
    watcher.restart(config_for(prometheus, BY_SERVICE | {"query": "requests * 1000"}))
    assert watcher.tick(FIRST + 1, FIRST + 6).story == [(CART, FIRST, None)]
    assert watcher.store.count() == 17
    watcher.restart(config_for(prometheus, {"name": "other", "query": "odd"}))
    watcher.watcher.retire_removed_rules()
    assert row_of(watcher.alerts[0].resolved_at) == FIRST + 6
    assert not watcher.book.ongoing()
    watcher.clock.now += 4 * 86_400
    watcher.watcher.retire_removed_rules()
    assert watcher.store.count() == 0


def test_label_values_stay_text_in_alerts_and_metrics(prometheus, tmp_path):
    with alertmanager_server(tmp_path) as alertmanager:
        watcher = Driven(config_for(prometheus, {"query": "odd"}, alertmanager={"url": alertmanager})).tick(FIRST)
        own = {"metric": "odd", "path": ODD}
        assert active(alertmanager)[0]["labels"] == own | {
            "alertname": "traffic",
            "exported_alertname": "theirs",
            "rule": "theirs",
        }
    text = Exposition(watcher.watcher).text(at(FIRST) + 40)
    subprocess.run([find("promtool"), "check", "metrics"], input=text, check=True)
    found = {family.name: family.samples for family in text_string_to_metric_families(text.decode())}
    value, lower, expected, upper = (
        found[f"offbeat_{name}"][0].value for name in ("value", "lower", "expected", "upper")
    )
    assert value < lower < expected < upper
    assert found["offbeat_score"][0].labels == own | {
        "rule": "traffic",
        "exported_rule": "theirs",
        "alertname": "theirs",
    }
    assert found["offbeat_score"][0].value > 1
    assert found["offbeat_watch_lag_seconds"][0].value == 40
    assert b"offbeat_score{" not in Exposition(watcher.watcher).text(at(FIRST + 10)), "old values must go stale"

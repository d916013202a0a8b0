import pytest
import yaml

from offbeat.errors import InputError
from offbeat.monitor.config import parse_config, read_config
from offbeat.monitor.durations import parse_duration, parse_period
from offbeat.monitor.labels import join_labels, with_classic_names

SERVER = {"url": "http://localhost:9090"}
RULE = {"name": "traffic", "query": "up"}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"groupby": ["a"]}, r"rules\[0\].groupby: There is no such key here; the nearest is `group_by`"),
        ({"query": None}, r"rules\[0\].query"),
        ({"name": "a{b"}, r"rules\[0\].name"),
        ({"step": 60}, "Cannot read the duration 60"),
        ({"step": "0s"}, "greater than or equal to 1"),
        ({"for": "soon"}, r"rules\[0\].for: Cannot read"),
        ({"direction": "left"}, "'up', 'down' or 'both'"),
        ({"budget": "lots"}, "Cannot read the budget"),
        ({"min_deviation": float("nan")}, "finite"),
        ({"timezone": "Mars/Base"}, "Unknown time zone"),
        ({"labels": {"not a name": "x"}}, "labels"),
        ({"labels": {"alertname": "x"}}, "has the label 'alertname' already"),
        ({"group_by": ["pod"], "ignore_labels": ["pod"]}, "both group_by and ignore_labels"),
        ({"absent_for": "1h", "expire_after": "30m"}, "expire before it is reported"),
    ],
)
def test_a_bad_rule_is_named_by_its_place(rule, message):
    with pytest.raises(InputError, match=message):
        parse_config({"prometheus": SERVER, "rules": [RULE | rule]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- hunter2", "must hold `prometheus` and `rules`"),
        ("prometheus: {url: 'http://me:hunter2@h', x: [}", "not valid YAML at line 1"),
        (
            "prometheus: {url: 'http://a'}\nprometheus: {url: 'http://me:hunter2@h'}",
            "line 2: the key `prometheus` comes",
        ),
        ("prometheus: {bearer_token: *hunter2}", "undefined alias"),
        ("prometheus: {url: 'http://h', bearer_token:hunter2}", "nearest is `bearer_token`"),
        ("prometheus: {url: 'me:hunter2@h'}", "http://HOST:PORT"),
        ("prometheus: {url: 'http://h', bearer_tokn: hunter2}", "nearest is `bearer_token`"),
        ('prometheus: {url: "http://h", bearer_token: "hunter2\\nX: y"}', "one line of ASCII"),
        ("prometheus: {url: 'http://me:hunter2@h', bearer_token: hunter2}", "Give one of"),
        ("prometheus: {url: 'http://h', bearer_token: '${OFFBEAT_UNSET}'}", "OFFBEAT_UNSET is not set"),
        ("prometheus: {url: 'http://h', bearer_token_file: absent}", "Cannot read .*absent"),
        ("prometheus: {url: 'http://h', ca_file: watch.yaml}", "Cannot read certificates"),
        ("prometheus: {url: 'http://h'}\nrules: [{name: a, query: x}, {name: a, query: y}]", "2 rules are named 'a'"),
    ],
)
def test_a_bad_file_is_refused_without_showing_its_secrets(tmp_path, text, message):
    (tmp_path / "watch.yaml").write_text(text)
    with pytest.raises(InputError, match=message) as refusal:
        read_config(str(tmp_path / "watch.yaml"))
    assert "hunter2" not in str(refusal.value)


def test_variables_are_expanded_for_servers_but_not_in_queries(tmp_path, monkeypatch):
    monkeypatch.setenv("TENANT", "team-a")
    (tmp_path / "password").write_text("hunter2\n")
    server = SERVER | {"headers": {"X-Scope-OrgID": "${TENANT}"}}
    server["basic_auth"] = {"username": "me", "password_file": "password"}
    query = 'label_replace(up, "a", "${1}", "b", "(.*)")'
    (tmp_path / "watch.yaml").write_text(yaml.dump({"prometheus": server, "rules": [RULE | {"query": query}]}))
    config = read_config(str(tmp_path / "watch.yaml"))
    assert config.prometheus.request_headers() == {"X-Scope-OrgID": "team-a", "Authorization": "Basic bWU6aHVudGVyMg=="}
    assert config.rules[0].query == query
    assert "team-a" not in repr(config)


def test_durations_and_periods():
    assert list(map(parse_duration, ["90s", "1h30m", "4w", "15min", "3D", 0])) == [90, 5400, 2419200, 900, 259200, 0]
    assert parse_period("1h", "1d", now=1e9) == (1e9 - 90_000, 1e9 - 86_400)
    assert parse_period("2001-09-09T02:46:40+01:00", "1000000060", now=2e9) == (1e9, 1e9 + 60)
    with pytest.raises(InputError, match="begin before it ends"):
        parse_period("2030-01-01", None, now=1e9)


def test_no_label_is_lost_to_a_name_that_is_taken_or_not_allowed():
    labels = {"__name__": "a", "metric": "b", "k8s.pod": "c", "k8s_pod": "d", "rule": "e", "__x": "f", "empty": ""}
    assert with_classic_names(join_labels({"rule": "own"}, labels)) == {
        "rule": "own",
        "exported_rule": "e",
        "metric": "b",
        "exported_metric": "a",
        "k8s_pod": "d",
        "exported_k8s_pod": "c",
        "label__x": "f",
    }

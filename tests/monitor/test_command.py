"""`offbeat watch` as users run it, on the wall clock."""

import json
import os
import re
import subprocess
import time

import httpx
import numpy as np
import pytest
import yaml

from monitoring import StandIn, config_for, get, samples
from offbeat.monitor.config import read_config
from programs import (
    OFFBEAT,
    ROOT,
    alertmanager_server,
    find,
    free_port,
    is_listening,
    prometheus_server,
    running,
    wait_until,
)

EXAMPLES = ROOT / "deploy" / "watch"
WORKING, BROKEN = {"query": "vector(1)", "backfill": "1h"}, {"query": "sum("}


def test_from_a_scrape_to_one_page_that_survives_kill_9(tmp_path, webhook):
    rng, level, port = np.random.default_rng(0), [100], free_port()

    def export(reply, params):
        lines = (f'sessions{{service="cart",zone="{zone}"}} {rng.normal(level[0], 2)}\n' for zone in range(15))
        return 200, "".join(lines).encode(), {"Content-Type": "text/plain; version=0.0.4"}

    past, target = np.arange(-600, 0) + int(time.time()), {"service": "cart", "job": "shop", "instance": "shop"}
    history = [
        line
        for zone in range(15)
        for line in samples("sessions", rng.normal(100, 2, 600), past, zone=str(zone), **target)
    ]
    with StandIn() as shop, alertmanager_server(tmp_path, webhook.url) as alertmanager:
        shop.fault = export
        jobs = [
            {"job_name": "shop", "static_configs": [{"targets": [shop.url[7:]], "labels": {"instance": "shop"}}]},
            {"job_name": "offbeat", "honor_labels": True, "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]},
        ]
        jobs[1]["authorization"] = {"credentials": "api-key"}
        scraping = {"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}
        with prometheus_server(tmp_path, history, scraping=scraping) as prometheus:
            rule = {"query": "sessions", "step": "1s", "backfill": "10m", "delay": "1s", "group_by": ["service"]}
            fields = config_for(
                prometheus, rule | {"min_deviation": 50, "empty_for": "1m"}, alertmanager={"url": alertmanager}
            )
            fields["prometheus"]["bearer_token"] = "${TOKEN}"
            (tmp_path / "watch.yaml").write_text(yaml.dump(fields))
            environment, log = os.environ | {"TOKEN": "hunter2", "OFFBEAT_API_KEY": "api-key"}, tmp_path / "log"
            url, key = f"http://127.0.0.1:{port}", {"X-API-Key": "api-key"}

            def start(output):
                command = [OFFBEAT, "watch", "watch.yaml", "--port", port]
                return running(*command, cwd=tmp_path, env=environment, stderr=output)

            def query(text):
                reply = get(f"{prometheus}/api/v1/query", params={"query": text}).raise_for_status()
                return reply.json()["data"]["result"]

            with log.open("w") as output:
                with start(output) as watcher:
                    wait_until(lambda: is_listening(port) and query('offbeat_expected{service="cart",job="shop"}'))
                    level[0] = 10
                    wait_until(lambda: webhook.posted)
                    watcher.kill()
                with start(output) as watcher:
                    wait_until(lambda: is_listening(port))
                    wait_until(lambda: get(f"{url}/healthz", timeout=60).json()["status"] == "ready")
                    assert get(f"{url}/metrics").status_code == get(f"{url}/v1/incidents").status_code == 401
                    (incident,) = get(f"{url}/v1/incidents?ongoing=true", headers=key).json()["incidents"]
                    for panel in json.loads((EXAMPLES / "grafana-dashboard.json").read_text())["panels"]:
                        for one in panel["targets"]:
                            text = one["expr"].replace("$rule", ".*").replace("${__range_s}", "600")
                            wait_until(lambda text=text: query(text), 30)
                    level[0] = 100
                    wait_until(lambda: len(webhook.posted) > 1)
    assert watcher.returncode == 0
    assert [(page["status"], len(page["alerts"])) for page in webhook.posted] == [("firing", 1), ("resolved", 1)]
    assert webhook.posted[0]["alerts"][0]["generatorURL"] == f"{url}/inbox#incident={incident['id']}"
    assert incident["series_count"] == 15
    assert not any(b"hunter2" in file.read_bytes() for file in (log, *tmp_path.glob("offbeat-watch.db*")))


@pytest.fixture
def watch(prometheus, run, tmp_path, webhook):
    """Runs the command on a config with these rules. `path` follows Prometheus's address."""

    def run_watch(options, status, *rules, path=""):
        config = config_for(prometheus + path, *rules, webhook={"url": webhook.url})
        (tmp_path / "watch.yaml").write_text(yaml.dump(config))
        return run(f"watch watch.yaml {options}", status)

    return run_watch


def test_check_counts_the_series_and_stores_nothing(watch, tmp_path, webhook):
    assert "traffic: 1 series" in watch("--check", 0, WORKING).err
    assert (list(tmp_path.glob("*.db")), webhook.posted) == ([], [])


def test_check_names_every_bad_rule(watch):
    bad = [BROKEN, {"query": "nothing"}, WORKING | {"group_by": ["service"]}]
    said = watch("--check", 2, *(rule | {"name": f"r{number}"} for number, rule in enumerate(bad))).err
    assert re.search(r"(?s)r0: .*parse error.*r1: WARNING: no series.*r2: .*label 'service'.*2 of 3 rules", said)


def test_check_exits_1_if_prometheus_is_not_there(watch):
    assert "Check the URL" in watch("--check", 1, path="/nowhere").err


def test_shards_need_redis(watch):
    assert "redis://" in watch("--address 127.0.0.1:1", 2).err


def test_an_open_address_needs_a_key(watch):
    assert "needs an API key" in watch(f"--host 0.0.0.0 --port {free_port()}", 2).err


def test_once_pages_at_once_for_a_failure_and_says_which_in_its_status(watch, webhook):
    assert "Check the URL" in watch("--once", 1, WORKING, path="/nowhere").err
    assert watch("--once", 0, WORKING).out == "No alerts firing, in 1 series.\n"
    assert "parse error" in watch("--once", 2, BROKEN).err
    assert [(change["labels"]["alertname"], change["status"]) for change in webhook.posted] == [
        ("OffbeatSourceDown", "firing"),
        ("OffbeatSourceDown", "resolved"),
        ("OffbeatRuleFailing", "firing"),
    ]


def test_the_examples_are_valid(prometheus):
    subprocess.run([find("promtool"), "check", "config", EXAMPLES / "prometheus.yaml"], check=True, capture_output=True)
    for rule in read_config(str(EXAMPLES / "watch.yaml")).rules:
        assert get(f"{prometheus}/api/v1/query", params={"query": rule.query}).status_code == httpx.codes.OK

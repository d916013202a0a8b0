"""The whole loop on one machine: a made-up shop, Prometheus, `offbeat watch` and Alertmanager, all on 127.0.0.1.

It needs `prometheus`, `promtool` and `alertmanager` (on Debian: apt install prometheus prometheus-alertmanager).
"""

import argparse
import json
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import numpy as np
import yaml

SERIES = [f'service="{service}",zone="z{zone}"' for service in ("cart", "search") for zone in range(1, 16)]
STEP, HISTORY_SECONDS, OUTAGE_SECONDS, PATIENCE_SECONDS = 2, 1800, 20, 300


class Shop(ThreadingHTTPServer):
    """Exports each zone's open sessions, and stands in for the pager."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), ShopHandler)
        self.random, self.is_cart_down, self.pages = np.random.default_rng(0), False, list[str]()

    def sessions(self, moment: float) -> list[float]:
        usual = 500 + 100 * np.sin(moment / 600) + self.random.normal(0, 10, len(SERIES))
        return (usual * [0.1 if self.is_cart_down and "cart" in labels else 1 for labels in SERIES]).round().tolist()


class ShopHandler(BaseHTTPRequestHandler):
    server: Shop

    def do_GET(self) -> None:
        values = zip(SERIES, self.server.sessions(time.time()), strict=True)
        self.reply("".join(f"shop_sessions{{{labels}}} {value}\n" for labels, value in values))

    def do_POST(self) -> None:
        for alert in json.loads(self.rfile.read(int(self.headers["content-length"])))["alerts"]:
            print(f"\nPAGE [{alert['status']}] {alert['annotations']['summary']}\n     {alert['generatorURL']}\n")
            self.server.pages.append(alert["status"])
        self.reply("")

    def reply(self, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_: object) -> None:
        pass


def program(*names: str) -> str:
    return next(filter(None, map(shutil.which, names)), None) or sys.exit(f"Install {names[0]} first. {__doc__}")


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if condition():
                return
        time.sleep(0.2)
    sys.exit(f"Gave up waiting for {what}.")


def write_configs(folder: Path, shop: str, prometheus: str, alertmanager: str, watcher: str) -> None:
    route = {"receiver": "pager", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"}
    rule = {"name": "sessions", "query": "sum by (service, zone) (shop_sessions)", "step": f"{STEP}s"}
    configs = {
        "prometheus": {
            "global": {"scrape_interval": "1s"},
            "scrape_configs": [
                {"job_name": "shop", "static_configs": [{"targets": [shop], "labels": {"instance": "shop"}}]},
                {"job_name": "offbeat", "honor_labels": True, "static_configs": [{"targets": [watcher]}]},
            ],
        },
        "alertmanager": {
            "route": route,
            "receivers": [{"name": "pager", "webhook_configs": [{"url": f"http://{shop}"}]}],
        },
        "watch": {
            "prometheus": {"url": f"http://{prometheus}"},
            "alertmanager": {"url": f"http://{alertmanager}"},
            "rules": [rule | {"backfill": "30m", "group_by": ["service"], "direction": "down", "min_deviation": 100}],
        },
    }
    for name, config in configs.items():
        (folder / f"{name}.yaml").write_text(yaml.dump(config))


def write_history(folder: Path, shop: Shop) -> None:
    moments = range(int(time.time()) - HISTORY_SECONDS, int(time.time()), STEP)
    lines = [
        f'shop_sessions{{{labels},instance="shop",job="shop"}} {value} {moment}\n'
        for labels, values in zip(SERIES, np.transpose([shop.sessions(moment) for moment in moments]), strict=True)
        for moment, value in zip(moments, values, strict=True)
    ]
    (folder / "history.txt").write_text("".join([*lines, "# EOF\n"]))
    backfill = [program("promtool"), "tsdb", "create-blocks-from", "openmetrics", "history.txt", "data"]
    subprocess.run(backfill, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def main(stay: bool) -> None:
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        folder, shop = Path(stack.enter_context(tempfile.TemporaryDirectory())), stack.enter_context(Shop())
        client = stack.enter_context(httpx.Client(trust_env=False))

        def start(*command: str, quiet: bool = True) -> None:
            process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL if quiet else None)
            stack.callback(process.wait)
            stack.callback(process.terminate)

        threading.Thread(target=shop.serve_forever, daemon=True).start()
        prometheus, alertmanager, watcher = free_address(), free_address(), free_address()
        write_configs(folder, f"127.0.0.1:{shop.server_port}", prometheus, alertmanager, watcher)
        write_history(folder, shop)
        start(
            program("prometheus"),
            "--config.file=prometheus.yaml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={prometheus}",
        )
        flags = ["--config.file=alertmanager.yaml", "--storage.path=alerts", "--cluster.listen-address="]
        start(program("alertmanager", "prometheus-alertmanager"), *flags, f"--web.listen-address={alertmanager}")
        up = {"query": 'up{job="shop"}'}
        wait_for("a scrape", lambda: "shop" in client.get(f"http://{prometheus}/api/v1/query", params=up).text)
        offbeat = str(Path(sys.executable).with_name("offbeat"))
        start(offbeat, "watch", "watch.yaml", "--state", "state.db", "--port", watcher.partition(":")[2], quiet=False)
        wait_for("the back-fill", lambda: "ready" in client.get(f"http://{watcher}/healthz").text)
        print(f"Inbox http://{watcher}/inbox\nPrometheus http://{prometheus}\nAlertmanager http://{alertmanager}")

        for is_down, news, status in ((True, "goes down in all 15 zones", "firing"), (False, "is back", "resolved")):
            time.sleep(3 * STEP if is_down else OUTAGE_SECONDS)
            print(f"\nThe cart service {news}.")
            shop.is_cart_down = is_down
            wait_for(f"the page that says {status}", lambda status=status: status in shop.pages)
        if stay:
            print("Open the inbox to see the incident and give feedback. Ctrl-C stops everything.")
            threading.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exit", action="store_true", help="Stop once the alert has resolved.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    main(stay=not parser.parse_args().exit)

"""The ways in which `offbeat watch` runs."""

import json
import logging
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from pydantic import SecretStr

from offbeat.cli.terminal import counting, plain, print_table, say
from offbeat.errors import InputError
from offbeat.monitor.config import Config
from offbeat.monitor.durations import parse_period
from offbeat.monitor.lock import as_only_watcher
from offbeat.monitor.prometheus import Prometheus
from offbeat.report.numbers import counted
from offbeat.streams.stores import is_shared, open_store

if TYPE_CHECKING:
    from offbeat.monitor.services import Scorer, Scoring
    from offbeat.monitor.watcher import Watcher

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Setup:
    state: str
    host: str
    port: int | None
    api_key: str | None
    once: bool
    address: str | None
    shards: int | None


class _OneLine(logging.Formatter):
    """Label values reach the log, and must not start lines of their own or act on a terminal."""

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return str(plain(super().formatMessage(record)))


def check(config: Config) -> None:
    from offbeat.monitor.check import check_rule

    source, mistakes = Prometheus(config.prometheus), 0
    for rule in config.rules:
        try:
            say(f"{rule.name}: {check_rule(rule, source, time.time())}")
        except InputError as error:
            say(f"{rule.name}: {error}")
            mistakes += 1
    if mistakes:
        raise InputError(f"{mistakes} of {len(config.rules)} rules cannot work as they are.")
    print("The config and its queries are valid.")


def back_test(config: Config, state: str, since: str, until: str | None, as_json: bool) -> None:
    from offbeat.durable.incidents.book import Book
    from offbeat.monitor.labels import selector
    from offbeat.monitor.replay import replay

    now = time.time() - max(rule.query_delay for rule in config.rules)
    first, last = parse_period(since, until, now)
    if first >= (last := min(last, now)):  # every query is empty in the future, which would be an alert
        raise InputError("A replay must begin in the past.")
    has_state = is_shared(state) or Path(state).exists()
    windows = [one.window for _, one in Book(open_store(state)).feedback() if one.window] if has_state else []
    source = Prometheus(config.prometheus)
    found = replay(config, source, first, last, windows, lambda steps, rule: counting(steps, len(steps), rule.name))
    alerts = [alert.as_json() for alert in found]
    if as_json:
        print(json.dumps({"alerts": alerts}))
        return
    if alerts:
        print_table(
            [
                {"fired": alert["fired_at"], "resolved": alert["resolved_at"] or "still firing"}
                | {"labels": selector(alert["labels"]), "summary": alert["annotations"]["summary"]}
                for alert in alerts
            ]
        )
    print(f"{counted(len(alerts), 'alert', zero='No')} would have been sent.")


def run(config: Config, setup: Setup) -> None:
    from offbeat.monitor.receivers import receivers_of
    from offbeat.monitor.services import Scoring, Services
    from offbeat.monitor.watcher import Watcher

    if (setup.address or setup.shards) and not is_shared(setup.state):
        raise InputError("Scoring actors cannot share an SQLite file. Give --state a redis:// URL.")
    key, stopping = SecretStr(setup.api_key) if setup.api_key else None, threading.Event()
    with ExitStack() as stack:
        stack.enter_context(_logging())
        if setup.port:
            from offbeat.serving.guard import listen

            config = _linked_to_inbox(config, setup.host, setup.port)
            listener = None if setup.once else stack.enter_context(listen(setup.host, setup.port, key))
        scoring, store = Scoring.of(config), open_store(setup.state)
        stack.enter_context(as_only_watcher(setup.state, store, stopping))
        scorer = stack.enter_context(_sharded(setup, scoring)) if setup.address or setup.shards else None
        if not (receivers := receivers_of(config)):
            log.warning("The config has no alertmanager and no webhook, so alerts are only logged.")
        services = Services(config, scoring, store, receivers, scorer)
        watcher = Watcher(config, Prometheus(config.prometheus, stopping), services, stopping=stopping)
        if setup.once:
            _run_once(watcher)
            return
        if setup.port and listener:
            from offbeat.serving.watcher import serving_watcher

            stack.enter_context(serving_watcher(watcher, listener, key))
            log.info(f"The inbox is at {config.external_url}/inbox.")
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: stopping.set()))
        log.info(f"Watching {counted(len(config.rules), 'rule')}.")
        watcher.run()
    say("Stopped.")


def _run_once(watcher: "Watcher") -> None:
    watcher.run_once()
    faults = {failure.fault for failure in watcher.health.failures.values()}
    if faults or any(watcher.delivery_failures.values()):  # the log has said why
        raise typer.Exit(2 if faults == {"OffbeatRuleFailing"} else 1)
    firing = sum(len(watch.progress.pager.ledger.firing) for watch in watcher.rules)
    series = sum(len(watch.roster.members) for watch in watcher.rules)
    print(f"{counted(firing, 'alert', zero='No')} firing, in {series:,} series.")


def _linked_to_inbox(config: Config, host: str, port: int) -> Config:
    name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return config.model_copy(update={"external_url": config.external_url or f"http://{name}:{port}"})


@contextmanager
def _sharded(setup: Setup, scoring: "Scoring") -> Iterator["Scorer"]:
    from offbeat.cluster.runtime import connect
    from offbeat.cluster.watch_shards import Shards

    with connect(setup.address):
        yield Shards(setup.state, scoring, setup.shards)


@contextmanager
def _logging() -> Iterator[None]:
    """Only Offbeat's own loggers: httpx's would show URLs."""
    logger, handler = logging.getLogger("offbeat"), logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(levelname)s %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)

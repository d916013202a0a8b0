"""Where alerts go: Alertmanager's v2 API, and a plain webhook."""

import logging
import time
from itertools import islice
from typing import Any

import httpx

from offbeat.durable.timestamps import iso
from offbeat.monitor.alerts import Alert, Receiver
from offbeat.monitor.config import Config
from offbeat.monitor.endpoint import Connection, Endpoint, UnreachableError

TIMEOUT_SECONDS = 10
BATCH_ALERTS = 256
VALID_SECONDS, VALID_STEPS = 3600, 4
"""An alert that is not sent again lapses after the longer of these. A restart must not resolve it and page again."""
BRIEF_SECONDS = 300
"""Alertmanager notifies nobody of an alert that arrives resolved, so one that is over fires for this long."""

log = logging.getLogger(__name__)


def receivers_of(config: Config) -> dict[str, Receiver]:
    """By names that stay the same across restarts."""
    alertmanagers = {f"alertmanager-{number}": Alertmanager(one) for number, one in enumerate(config.alertmanager, 1)}
    return {**alertmanagers, **{f"webhook-{number}": Webhook(one) for number, one in enumerate(config.webhook, 1)}}


class Alertmanager:
    def __init__(self, endpoint: Endpoint) -> None:
        self._connection = Connection("Alertmanager", endpoint, TIMEOUT_SECONDS)

    def send(self, changes: list[Alert], firing: list[Alert]) -> None:
        """All firing alerts go each time, since Alertmanager forgets them when it restarts."""
        now, unsent = time.time(), {alert.id for alert in changes if alert.resolved_at is None}
        ends = [
            (alert, now + BRIEF_SECONDS if alert.id in unsent else min(alert.resolved_at, now))
            for alert in changes
            if alert.resolved_at is not None
        ]
        ends += [(alert, now + max(VALID_SECONDS, VALID_STEPS * alert.step)) for alert in firing]
        bodies = (_postable(alert, end) for alert, end in ends)
        while batch := list(islice(bodies, BATCH_ALERTS)):
            _post(self._connection, "/api/v2/alerts", batch)
        changes.clear()


class Webhook:
    def __init__(self, endpoint: Endpoint) -> None:
        self._connection = Connection("The webhook", endpoint, TIMEOUT_SECONDS)

    def send(self, changes: list[Alert], firing: list[Alert]) -> None:
        while changes:
            _post(self._connection, "", changes[0].as_json())
            del changes[0]


def _postable(alert: Alert, end: float) -> dict[str, Any]:
    return {
        "labels": alert.labels,
        "annotations": alert.annotations,
        "startsAt": iso(min(alert.start, end)),
        "endsAt": iso(end),
    } | ({"generatorURL": alert.link} if alert.link else {})


def _post(connection: Connection, path: str, body: Any) -> None:
    with connection.request("POST", path, json=body) as response:
        status = response.status_code
    if status in (400, 413, 422):  # sending it again would fail again, and hold up every later alert
        log.error(f"{connection.name} refuses an alert (HTTP {status}). It is not sent again.")
    elif not httpx.codes.is_success(status):
        raise UnreachableError(f"{connection.name} answers with HTTP {status}.")

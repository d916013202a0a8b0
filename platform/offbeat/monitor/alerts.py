"""Alerts, and the ledger of those that fire and those that receivers have yet to hear of."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from offbeat.alarms.grouping import digest
from offbeat.durable.timestamps import iso
from offbeat.monitor.endpoint import UnreachableError
from offbeat.monitor.labels import Labels, selector

MOST_UNDELIVERED = 10_000
"""For each receiver. Beyond this, the oldest changes are dropped."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Alert:
    """Times are epoch seconds. Everything that can change while it fires is an annotation, so labels are stable."""

    labels: Labels
    annotations: dict[str, str]
    start: float
    end: float
    """The last moment at which the trouble is known to have gone on."""
    fired_at: float
    resolved_at: float | None = None
    step: int = 0
    link: str = ""
    repeat: int = 0
    """Tells apart alerts that fire at the same step, as when a verdict is given and undone."""

    @property
    def key(self) -> str:
        """Alertmanager tells alerts apart by their labels alone."""
        return selector(self.labels)

    @property
    def id(self) -> str:
        return digest((self.key, float(self.start), float(self.fired_at), self.repeat))

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "status": "firing" if self.resolved_at is None else "resolved",
            "labels": self.labels,
            "annotations": self.annotations,
            "start": iso(self.start),
            "fired_at": iso(self.fired_at),
            "resolved_at": None if self.resolved_at is None else iso(self.resolved_at),
            "link": self.link,
        }


class Receiver(Protocol):
    def send(self, changes: list[Alert], firing: list[Alert]) -> None:
        """Removes from `changes` those that it delivers, and raises `UnreachableError` if it fails."""


@dataclass
class Ledger:
    """It is stored before anything is sent, so a restart neither loses an alert nor starts a second one."""

    firing: dict[str, Alert] = field(default_factory=dict)
    """By key."""
    undelivered: dict[str, list[Alert]] = field(default_factory=dict)
    """By receiver, oldest first."""

    def address_to(self, receivers: Mapping[str, Receiver]) -> None:
        """A new receiver hears of the alerts that fire."""
        self.undelivered = {name: self.undelivered.get(name, list(self.firing.values())) for name in receivers}

    def fire(self, alert: Alert) -> None:
        """One that fires already is only brought up to date."""
        if known := self.firing.get(alert.key):
            alert = replace(known, annotations=alert.annotations, end=max(alert.end, known.end), link=alert.link)
        else:
            log.info(f"Firing {alert.key}: {alert.annotations['summary']}")
            self._announce(alert)
        self.firing[alert.key] = alert

    def resolve(self, key: str, moment: float) -> None:
        if alert := self.firing.pop(key, None):
            log.info(f"Resolved {key}.")
            self._announce(replace(alert, resolved_at=moment))

    def deliver(self, receivers: Mapping[str, Receiver]) -> list[str]:
        """Gives a message for each receiver that failed."""
        failures = []
        for name, receiver in receivers.items():
            try:
                receiver.send(self.undelivered[name], list(self.firing.values()))
            except UnreachableError as error:
                failures.append(str(error))
            except Exception as error:  # it must not stop the other receivers, and its words may hold a credential
                failures.append(f"{name} takes no alerts ({type(error).__name__}).")
        return failures

    def _announce(self, change: Alert) -> None:
        for name, changes in self.undelivered.items():
            changes.append(change)
            if len(changes) > MOST_UNDELIVERED:
                log.error(f"Too many alerts wait for {name}. Dropped: {changes.pop(0).key}.")

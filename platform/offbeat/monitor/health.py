"""Alerts on the watcher itself. A fault that all rules share is one alert."""

import threading
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, TypeAlias

from offbeat.monitor.alerts import Alert, Ledger, Receiver
from offbeat.monitor.labels import RULE_LABEL
from offbeat.monitor.progress import WATCHER, load, save
from offbeat.streams.stores.base import Store, UnavailableError

LEAST_RESEND_SECONDS = 10
"""Every rule's tick reports here, and need not send the same alerts again."""

Fault: TypeAlias = Literal["OffbeatSourceDown", "OffbeatStoreDown", "OffbeatRuleFailing"]


@dataclass(frozen=True)
class Failure:
    fault: Fault
    message: str
    since: float
    is_lasting: bool
    """Whether it has gone on for long enough to page."""


class Health:
    def __init__(self, store: Store, receivers: Mapping[str, Receiver], rules: Collection[str]) -> None:
        self._store, self._receivers, self._lock = store, receivers, threading.Lock()
        self._untried, self._sent_at, self._unsent = set(rules), 0.0, list[str]()
        self.failures: dict[str, Failure] = {}
        """By rule."""
        self.ledger = load(store, WATCHER, "health", Ledger) or Ledger()
        self.ledger.address_to(receivers)

    def report(self, rule: str, failure: Failure | None, now: float) -> list[str]:
        """Take in how a rule's tick went, and send what follows from it. Gives the receivers' failures."""
        with self._lock:
            self._untried.discard(rule)
            others = {name: one for name, one in self.failures.items() if name != rule}
            self.failures = others | ({rule: failure} if failure else {})
            due, before = set(), set(self.ledger.firing)
            for name, one in self.failures.items():
                due.add((alert := _alert(name, one, now)).key)
                if one.is_lasting:
                    self.ledger.fire(alert)
            for key, alert in list(self.ledger.firing.items()):
                if key not in due and alert.labels.get("rule") not in self._untried:
                    self.ledger.resolve(key, now)
            if not (self.ledger.firing or any(self.ledger.undelivered.values())):
                return []
            if before != set(self.ledger.firing) or abs(now - self._sent_at) >= LEAST_RESEND_SECONDS:
                self._save()
                self._sent_at, self._unsent = now, self.ledger.deliver(self._receivers)
                self._save()
            return self._unsent

    def _save(self) -> None:
        with suppress(UnavailableError):  # which may be the very fault to report
            save(self._store, WATCHER, "health", self.ledger)


def _alert(rule: str, failure: Failure, now: float) -> Alert:
    if failure.fault == "OffbeatRuleFailing":
        labels, effect = {"rule": rule}, f"The rule {rule} is not being checked."
    else:
        labels, effect = {}, "Offbeat cannot check its rules, and will catch up later."
    return Alert(
        {RULE_LABEL: failure.fault, "severity": "critical", **labels},
        {"summary": f"{effect} {failure.message}"},
        failure.since,
        now,
        now,
    )

"""From a rule's incidents to its alerts."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime

from offbeat.durable.incidents.book import Book
from offbeat.durable.incidents.records import Incident
from offbeat.monitor.alerts import Alert, Ledger
from offbeat.monitor.config import LATE_STEPS, Rule
from offbeat.monitor.labels import RULE_LABEL, join_labels, with_classic_names
from offbeat.report.sentence import describe_incident


@dataclass(frozen=True)
class Links:
    inbox: str | None
    graph: str
    """The query in Prometheus's own pages, for when there is no inbox."""

    def to(self, incident: Incident) -> str:
        return f"{self.inbox}#incident={incident.id}" if self.inbox else self.graph


@dataclass
class Pager:
    """Incidents of one group that follow each other within `keep_firing_for` share an alert."""

    ledger: Ledger = field(default_factory=Ledger)
    active: dict[str, str] = field(default_factory=dict)
    """The key of each firing incident's alert, by the incident's id."""
    until: int | None = None
    """The step at which alerts were last decided. None until the back-fill is done."""
    known_ends: dict[str, float] = field(default_factory=dict)
    """By id, for incidents so recent that late samples could still have brought them."""
    muted_now: dict[str, int] = field(default_factory=dict)
    """By key: how often feedback has resolved the alert at this step."""

    def follow(self, rule: Rule, links: Links, book: Book, incidents: Iterable[Incident], now: int) -> None:
        """Take in the incidents that have changed.

        One that began and ended during downtime, or within late samples, is news too. One that only got feedback is
        not, nor is one that ended within the back-fill.
        """
        late_seconds = LATE_STEPS * rule.step
        if self.until is None:
            self.active.clear()
        if now != self.until:
            self.muted_now.clear()
        for incident in sorted(incidents, key=lambda incident: _seconds(incident.start)):
            key = self.active.pop(incident.id, None)
            if incident.replaced_by is not None:
                continue
            known_end = math.inf if self.until is None else self.known_ends.get(incident.id, self.until - late_seconds)
            self.known_ends[incident.id] = end = _seconds(incident.end)
            if incident.muted:
                if key and key not in self.active.values():
                    self.ledger.resolve(key, now)
                    self.muted_now[key] = self.muted_now.get(key, 0) + 1
            elif key or incident.firing or end > known_end:
                alert = _alert(rule, links, book.paging_part(incident), now)
                if key or incident.firing or alert.end > known_end:
                    if key is None:
                        self._end_earlier(alert, rule, now)
                    self.ledger.fire(replace(alert, repeat=self.muted_now.get(alert.key, 0)))
                    self.active |= {incident.id: alert.key} if incident.firing else {}
        active = set(self.active.values())
        for key, alert in list(self.ledger.firing.items()):
            if key not in active and now - alert.end >= rule.keep_firing:
                self.ledger.resolve(key, now)
        self.known_ends = {name: end for name, end in self.known_ends.items() if end > now - late_seconds}
        self.until = now

    def resolve_all(self, now: float) -> None:
        for key in list(self.ledger.firing):
            self.ledger.resolve(key, now)
        self.active, self.until = {}, None

    def _end_earlier(self, alert: Alert, rule: Rule, now: int) -> None:
        """After downtime, an alert may still fire for an incident that ended long before this one began."""
        earlier = self.ledger.firing.get(alert.key)
        is_over = earlier and alert.start - earlier.end > rule.keep_firing + rule.step
        if is_over and self.until is not None and alert.key not in self.active.values():
            self.ledger.resolve(alert.key, now)


def _alert(rule: Rule, links: Links, incident: Incident, now: int) -> Alert:
    shared = {name: value for name, value in incident.labels.items() if name != RULE_LABEL}
    labels = with_classic_names(join_labels({RULE_LABEL: rule.name, **rule.labels}, shared))
    first = incident.leaders[0]
    annotations = {
        "summary": describe_incident(incident),
        **{name: f"{first.event[name]:.7g}" for name in ("seen", "expected") if first.event[name] is not None},
        "kind": first.event["kind"],
        "score": f"{incident.score:.3g}",
        "severity": incident.severity,
        "series": "\n".join(dict.fromkeys(member.series for member in incident.leaders)),
        "series_count": str(incident.series_count),
        "incident": incident.id,
        "link": links.to(incident),
    }
    start, end = _seconds(incident.start), _seconds(incident.end)
    return Alert(labels, annotations | rule.annotations, start, end, now, step=rule.step, link=links.to(incident))


def _seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()

"""The watcher's `/metrics`: each series' score and band under its own labels, and the watcher's health."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from offbeat.monitor.config import LATE_STEPS
from offbeat.monitor.labels import join_labels, selector, with_classic_names
from offbeat.monitor.roster import Member
from offbeat.monitor.rule_watch import RuleWatch
from offbeat.monitor.watcher import Watcher

HEADER = "# HELP offbeat_{name} {text}\n# TYPE offbeat_{name} gauge\n"
OF_SERIES = {
    "score": "The newest point's anomaly score. Above 1 is an alarm.",
    "value": "The newest point, as it was scored. For a counter, its rise in one step.",
    "expected": "The value that was expected.",
    "lower": "The lower edge of the expected band.",
    "upper": "The upper edge of the expected band.",
}


class Exposition:
    """Series are written by hand from cached label text, since the client library takes seconds for 100,000 samples."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._selectors: dict[str, str] = {}

    def text(self, now: float) -> bytes:
        selectors: dict[str, str] = {}
        lines = {name: [HEADER.format(name=name, text=text)] for name, text in OF_SERIES.items()}
        for watch in self._watcher.rules:
            with watch.roster.lock:
                members, readings = list(watch.roster.members), watch.roster.readings.copy()
            oldest = watch.rule.newest_step(now) - LATE_STEPS * watch.rule.step
            rows = np.flatnonzero(readings["seconds"] >= oldest)
            own = {members[row].stream: self._selector(watch, members[row]) for row in rows}
            for name, family in lines.items():
                samples = zip(own.values(), readings[name][rows].tolist(), strict=True)
                family += [f"offbeat_{name}{labels} {value}\n" for labels, value in samples if value == value]
            selectors |= own
        self._selectors = selectors
        return generate_latest(_Health(self._watcher, now)) + "".join(map("".join, lines.values())).encode()

    def _selector(self, watch: RuleWatch, member: Member) -> str:
        known = self._selectors.get(member.stream)
        return known or selector(with_classic_names(join_labels({"rule": watch.rule.name}, member.labels)))


@dataclass
class _Health:
    watcher: Watcher
    now: float

    def collect(self) -> Iterator[Metric]:
        watcher, failures = self.watcher, self.watcher.health.failures
        gauges: dict[str, tuple[str, Callable[[RuleWatch], float | None]]] = {
            "up": ("Whether the rule's last tick succeeded.", lambda watch: watch.rule.name not in failures),
            "backfilling": ("Whether the rule is still learning its history.", lambda watch: not watch.is_live),
            "step_seconds": ("The rule's step.", lambda watch: watch.rule.step),
            "lag_seconds": ("The age of the newest step that has been scored.", self._lag),
            "tick_seconds": ("How long the last tick took.", lambda watch: watcher.tick_seconds.get(watch.rule.name)),
            "series": ("Series that have not expired.", lambda watch: len(watch.roster.members)),
            "alerts_firing": ("Alerts that fire.", lambda watch: len(watch.progress.pager.ledger.firing)),
        }
        for name, (text, read) in gauges.items():
            yield self._by_rule(GaugeMetricFamily(f"offbeat_watch_{name}", text, labels=["rule"]), read)
        for name, text in {"points": "Samples taken in.", "warnings": "Warnings in Prometheus's replies."}.items():
            family = CounterMetricFamily(f"offbeat_watch_{name}", text, labels=["rule"])
            yield self._by_rule(family, lambda watch, name=name: getattr(watch.counts, name))
        is_up = all(failure.fault != "OffbeatSourceDown" for failure in failures.values())
        yield GaugeMetricFamily("offbeat_watch_source_up", "Whether Prometheus answers.", is_up)
        waiting = GaugeMetricFamily("offbeat_watch_undelivered", "Changes of alerts that wait.", labels=["receiver"])
        ledgers = [watcher.health.ledger, *(watch.progress.pager.ledger for watch in watcher.rules)]
        for receiver in watcher.services.receivers:
            waiting.add_metric([receiver], sum(len(ledger.undelivered[receiver]) for ledger in ledgers))
        yield waiting

    def _lag(self, watch: RuleWatch) -> float | None:
        return watch.progress.scored_until and self.now - watch.progress.scored_until

    def _by_rule(self, family: GaugeMetricFamily | CounterMetricFamily, read: Callable[..., float | None]) -> Metric:
        for watch in self.watcher.rules:
            if (value := read(watch)) is not None:
                family.add_metric([watch.rule.name], value)
        return family

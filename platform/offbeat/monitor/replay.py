"""The back-test: the watch loop over the past, a step at a time, with its alerts listed and not sent."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from offbeat.alarms.feedback_windows import Window
from offbeat.errors import InputError
from offbeat.monitor.alerts import Alert
from offbeat.monitor.config import LATE_STEPS, Config, Rule
from offbeat.monitor.endpoint import UnreachableError
from offbeat.monitor.matrix import Matrix
from offbeat.monitor.prometheus import Query, Source
from offbeat.monitor.services import Scoring, Services
from offbeat.monitor.watcher import Watcher
from offbeat.streams.stores import open_store


@dataclass
class Recorder:
    """A receiver that keeps each alert as it last was."""

    alerts: dict[str, Alert] = field(default_factory=dict)

    def send(self, changes: list[Alert], firing: list[Alert]) -> None:
        self.alerts |= {alert.id: alert for alert in (*changes, *firing)}
        changes.clear()


@dataclass
class SetClock:
    now: float = 0

    def __call__(self) -> float:
        return self.now


class ReadAhead:
    """A source that answers each tick from a long page, which saves a query for each step."""

    def __init__(self, source: Source, until: float) -> None:
        self._source, self._until = source, int(until)
        self._held: dict[tuple[Query, int], Matrix] = {}

    def pages(self, query: Query, steps: range) -> Iterator[Matrix]:
        key = query, steps.step
        if len(steps) <= LATE_STEPS + 1 and not self._holds(key, steps):
            self._held[key] = next(self._source.pages(query, range(steps.start, self._until + 1, steps.step)))
        yield from [self._held[key].during(steps)] if self._holds(key, steps) else self._source.pages(query, steps)

    def _holds(self, key: tuple[Query, int], steps: range) -> bool:
        return key in self._held and steps[0] in self._held[key].steps and steps[-1] in self._held[key].steps


def replay(
    config: Config,
    source: Source,
    since: float,
    until: float,
    windows: Iterable[Window] = (),
    counting: Callable[[range, Rule], Iterable[int]] = lambda steps, rule: steps,
) -> list[Alert]:
    """The alerts of a watcher whose first step is at `since`, by when they fired. `counting` can show the progress."""
    recorder, clock = Recorder(), SetClock()
    services = Services(config, Scoring.of(config), open_store(":memory:"), {"replay": recorder})
    for window in windows:
        services.book.add_window(window)
    watcher = Watcher(config, ReadAhead(source, until), services, clock)
    for watch in watcher.rules:
        rule = watch.rule
        for step in counting(range(int(since) // rule.step * rule.step, int(until) + 1, rule.step), rule):
            clock.now = step + rule.query_delay
            watcher.tick(watch)
            if failure := watcher.health.failures.get(rule.name):
                error = UnreachableError if failure.fault == "OffbeatSourceDown" else InputError
                raise error(f"{rule.name}: {failure.message}")
    return sorted(recorder.alerts.values(), key=lambda alert: (alert.fired_at, alert.key))

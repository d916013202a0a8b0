"""The watch loop. Each rule has a thread, so that a slow query or a long back-fill holds up no other."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from offbeat.durable.timestamps import iso
from offbeat.errors import InputError, ServiceError
from offbeat.monitor.config import Config
from offbeat.monitor.endpoint import UnreachableError
from offbeat.monitor.health import Failure, Fault, Health
from offbeat.monitor.paging import Links
from offbeat.monitor.progress import RULES, Progress, check_format, load, save
from offbeat.monitor.prometheus import Source, graph_url
from offbeat.monitor.rule_watch import RuleWatch, end_events, forget_series
from offbeat.monitor.services import Services
from offbeat.streams.stores.base import UnavailableError

RESEND_SECONDS = 30
"""Between steps, this often: feedback is applied, failures are tried again, and firing alerts are sent again."""
GRACE_SECONDS, GRACE_STEPS = 120, 2
"""A failure pages once it has lasted for the shorter of these."""
BACKFILLS_AT_ONCE = 2
BACKFILL_ROUNDS = 3
"""Time passes during a back-fill. Further rounds take in those steps too, so that nothing that is over can page."""
STOP_SECONDS = 10
REMOVED_RULE_SECONDS = 3 * 86_400
"""How long the history of a rule that has left the config is kept, in case it comes back."""

log = logging.getLogger(__name__)


class Watcher:
    """A replay runs the same code, with another clock and another receiver."""

    def __init__(
        self,
        config: Config,
        source: Source,
        services: Services,
        clock: Callable[[], float] = time.time,
        stopping: threading.Event | None = None,
    ) -> None:
        check_format(services.store)
        self.services, self.clock, self.stopping = services, clock, stopping or threading.Event()
        inbox = config.external_url and f"{config.external_url.rstrip('/')}/inbox"
        self.rules = [
            RuleWatch(rule, source, services, Links(inbox, graph_url(config.prometheus, rule.query)))
            for rule in config.rules
        ]
        self.health = Health(services.store, services.receivers, [rule.name for rule in config.rules])
        self.tick_seconds: dict[str, float] = {}
        """By rule: how long its last tick with new steps took."""
        self.delivery_failures: dict[str, list[str]] = {}
        """By rule, from its last tick."""
        self._removed_rules = services.store.all(RULES).keys() - {rule.name for rule in config.rules}
        self._backfills = threading.Semaphore(BACKFILLS_AT_ONCE)

    def run(self) -> None:
        """Until `stopping` is set. A tick that is cut short is repeated by the next run."""
        self.retire_removed_rules()
        threads = [threading.Thread(target=self._keep_ticking, args=[watch], daemon=True) for watch in self.rules]
        for thread in threads:
            thread.start()
        while not self.stopping.wait(RESEND_SECONDS):
            with suppress(UnavailableError):  # the rules' ticks report it
                self.services.scorer.tidy()
                self.retire_removed_rules()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def run_once(self) -> None:
        """There is no later tick to wait for, so a failure pages at once."""
        self.retire_removed_rules()
        for watch in self.rules:
            self.tick(watch, has_grace=False)

    def tick(self, watch: RuleWatch, has_grace: bool = True) -> None:
        """Failures go to `health`."""
        name, before = watch.rule.name, self.health.failures.get(watch.rule.name)
        failure, now = None, self.clock()
        try:
            self._work(watch)
        except Exception as error:
            fault, message = _classify(error)
            with suppress(UnavailableError):
                watch.save()
            since = before.since if before and before.fault == fault else now
            grace = min(GRACE_SECONDS, GRACE_STEPS * watch.rule.step) * has_grace
            failure = Failure(fault, message, since, now - since >= grace)
            if not before or before.message != message:
                is_bug = not isinstance(error, ServiceError | InputError)
                log.error(f"{name}: {message}", exc_info=is_bug)
        if before and not failure:
            log.info(f"{name}: working again.")
        self._note_deliveries(name, self._deliver(watch) + self.health.report(name, failure, now))

    def retire_removed_rules(self) -> None:
        """Resolve their alerts. It is repeated, since a receiver may be down."""
        services, now = self.services, self.clock()
        for name in self._removed_rules:
            if not (progress := load(services.store, RULES, name, Progress)):
                continue
            end_events(services, name)
            progress.empty_since = None
            (ledger := progress.pager.ledger).address_to(services.receivers)
            progress.pager.resolve_all(now)
            is_delivered = not ledger.deliver(services.receivers)
            save(services.store, RULES, name, progress)
            if is_delivered and now - (progress.scored_until or 0) > REMOVED_RULE_SECONDS:
                forget_series(services, name)
                services.store.put(RULES, name, None)

    def _keep_ticking(self, watch: RuleWatch) -> None:
        rule = watch.rule
        while not self.stopping.is_set():
            next_step = rule.newest_step(self.clock()) + rule.step + rule.query_delay
            self.tick(watch)
            self.stopping.wait(min(next_step - self.clock(), RESEND_SECONDS))

    def _work(self, watch: RuleWatch) -> None:
        if watch.is_live:
            try:
                self._advance(watch)
            finally:  # whatever the source does, feedback applies
                watch.page()
        else:
            with self._backfills:
                for _ in range(BACKFILL_ROUNDS):
                    if self.stopping.is_set():
                        return
                    self._advance(watch)
            if not self.stopping.is_set():
                watch.page()
        watch.save()

    def _advance(self, watch: RuleWatch) -> None:
        name, now, started = watch.rule.name, self.clock(), time.perf_counter()
        for reached in watch.advance(now):
            self.tick_seconds[name] = time.perf_counter() - started
            if not watch.is_live:
                log.info(f"{name}: learned {len(watch.roster.members):,} series up to {iso(reached)}.")
            if reached != watch.rule.newest_step(now):
                watch.save()
                self._deliver(watch)
            if self.stopping.is_set():
                return

    def _deliver(self, watch: RuleWatch) -> list[str]:
        ledger = watch.progress.pager.ledger
        had_changes = any(ledger.undelivered.values())
        failures = ledger.deliver(self.services.receivers)
        if had_changes:
            with suppress(UnavailableError):  # the next tick reports it
                watch.save()
        return failures

    def _note_deliveries(self, rule: str, failures: list[str]) -> None:
        known = {message for messages in list(self.delivery_failures.values()) for message in messages}
        for message in set(failures) - known:
            log.error(f"{message} Alerts wait until it does.")
        self.delivery_failures[rule] = failures


def _classify(error: Exception) -> tuple[Fault, str]:
    if isinstance(error, UnreachableError):
        return "OffbeatSourceDown", str(error)
    if isinstance(error, UnavailableError):
        return "OffbeatStoreDown", str(error)
    if isinstance(error, InputError):
        return "OffbeatRuleFailing", str(error)
    return "OffbeatRuleFailing", f"Offbeat has failed with {type(error).__name__}. See its log."

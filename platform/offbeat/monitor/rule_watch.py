"""One rule's tick: query the new steps, score them, file the events, and decide the alerts."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from offbeat.alarms.grouping import digest
from offbeat.data.arrays import Flags, Floats, Ints
from offbeat.durable.incidents.records import Incident
from offbeat.durable.options import StreamOptions
from offbeat.durable.timestamps import iso
from offbeat.errors import InputError
from offbeat.monitor import silence
from offbeat.monitor.config import LATE_STEPS, Rule
from offbeat.monitor.endpoint import UnreachableError
from offbeat.monitor.labels import RULE_LABEL, Labels, key_of
from offbeat.monitor.matrix import Matrix
from offbeat.monitor.paging import Links, Pager
from offbeat.monitor.progress import RULES, SERIES, Progress, load, save
from offbeat.monitor.prometheus import Query, Source
from offbeat.monitor.roster import READINGS, Presence, Roster, stream_prefix
from offbeat.monitor.scrape_gaps import ScrapeGaps
from offbeat.monitor.services import Services
from offbeat.streams.stores.base import UnavailableError

BLOCK_POINTS = 2**24
"""Scored at once. Each block costs a snapshot of every stream, so blocks are as large as memory allows."""
LONGEST_RECOVERY = 300

log = logging.getLogger(__name__)


@dataclass
class Counts:
    """Since the process started."""

    points: int = 0
    warnings: int = 0


class RuleWatch:
    """Any failure leaves it as it was after the last whole block, and the next tick goes on from there."""

    def __init__(self, rule: Rule, source: Source, services: Services, links: Links) -> None:
        self.rule, self._source, self._services, self._links = rule, source, services, links
        self._model, store = services.model_of[rule.name], services.store
        self._options = _stream_options(rule)
        fingerprint = digest((rule.query.split(), rule.step, sorted(rule.ignore_labels), rule.timezone, self._model))
        self.progress, self.roster = load(store, RULES, rule.name, Progress) or Progress(fingerprint), Roster(rule.name)
        if self.progress.fingerprint != fingerprint:
            log.info(f"{rule.name}: its query, step, zone or model has changed, so it learns its history again.")
            self._start_again(fingerprint)
        self.progress.pager.ledger.address_to(services.receivers)
        save(store, RULES, rule.name, self.progress)
        self.roster.rows(load(store, SERIES, rule.name, list[Labels]) or [])
        self.roster.restore_marks(self.progress.usual_mark, self.progress.marks)
        self._is_roster_saved, self._warnings, self.counts = True, set[str](), Counts()

    @property
    def is_live(self) -> bool:
        return self.progress.pager.until is not None

    def advance(self, now: float) -> Iterator[int]:
        """Catch up with `now`. After each block, it gives the step that it has reached."""
        rule, progress, newest = self.rule, self.progress, self.rule.newest_step(now)
        if progress.scored_until is None:
            first = newest - rule.history // rule.step * rule.step
        elif progress.scored_until > now + rule.step:
            raise InputError(f"Its state is at {iso(progress.scored_until)}, ahead of the clock. Check the clock.")
        elif progress.scored_until >= newest:
            return
        else:
            first = progress.scored_until - (LATE_STEPS - 1) * rule.step
        try:
            self._look_for_gaps(first, newest)
            for block in self._blocks(range(first, newest + 1, rule.step)):
                self._note_recovery(now)
                self._take(block, is_newest=(reached := block.steps[-1]) == newest)
                del block  # or it stays in memory beside the next
                yield reached
        except UnreachableError:
            progress.unreachable_since = progress.unreachable_since or now
            raise

    def page(self) -> None:
        """Decide the alerts from the incidents that have changed. The first call ends the back-fill."""
        progress, book = self.progress, self._services.book
        if progress.scored_until is None:
            return
        book.settle()
        changed, cursor = dict[str, Incident](), progress.book_cursor
        while (page := book.changes(cursor))[1] != cursor:
            changed, cursor = changed | {one.id: one for one in page[0] if self._owns(one)}, page[1]
        progress.pager.follow(self.rule, self._links, book, changed.values(), progress.scored_until)
        progress.book_cursor = cursor

    def save(self) -> None:
        """A store can lose everything, as Redis does without persistence. Then the rule is back-filled again."""
        store, name = self._services.store, self.rule.name
        if is_lost := not store.has(RULES, name):
            self._start_again(self.progress.fingerprint)
        save(store, RULES, name, self.progress)
        if is_lost:
            raise UnavailableError("The store has lost its state, so the rule learns its history again.")

    def _start_again(self, fingerprint: str) -> None:
        """Its alerts go on until the back-fill is done."""
        forget_series(self._services, self.rule.name)
        self.progress = Progress(fingerprint, pager=Pager(self.progress.pager.ledger))
        self.roster.remove(np.ones(len(self.roster.members), bool))

    def _owns(self, incident: Incident) -> bool:
        return incident.labels.get(RULE_LABEL) == self.rule.name

    def _blocks(self, steps: range) -> Iterator[Matrix]:
        """Each reaches past the steps that were scored before."""
        pages: list[Matrix] = []
        keys, scored_until = set[bytes](), self.progress.scored_until or 0
        for page in self._source.pages(Query(self.rule.query, self.rule.max_series), steps):
            page = page.without(self.rule.ignore_labels)
            keys |= (own := set(map(key_of, page.labels)))
            points = len(keys) * sum(len(one.steps) for one in (*pages, page))
            if pages and points > BLOCK_POINTS and pages[-1].steps[-1] > scored_until:
                yield _joined(pages)
                keys = own
            pages.append(page)
        yield _joined(pages)

    def _look_for_gaps(self, first: int, newest: int) -> None:
        progress, step = self.progress, self.rule.step
        if progress.scored_until is None or not self.is_live:
            return
        if progress.unreachable_since or newest - progress.scored_until > 2 * step:
            before = range(first, progress.scored_until + 1, step)
            progress.gaps = ScrapeGaps.after_downtime(self._source, self.rule.query, before, newest)
        elif progress.gaps and progress.gaps.until < first:
            progress.gaps = None

    def _note_recovery(self, now: float) -> None:
        if since := self.progress.unreachable_since:
            self.progress.recovering_until = now + min(now - since, LONGEST_RECOVERY)
            self.progress.unreachable_since = None

    def _take(self, block: Matrix, is_newest: bool) -> None:
        rule, progress, roster = self.rule, self.progress, self.roster
        self._log_warnings(block)
        is_answered: Flags = np.logical_or.reduce(block.present)
        is_counted = (is_answered | rule.allow_empty) & (not block.may_lack_series)
        if progress.gaps:
            is_distorted = progress.gaps.distorted(self._source, block.steps)
            if is_distorted[-1]:
                log.warning(
                    f"{rule.name}: {iso(block.steps[-1])} is not scored, since scrapes in its range are missing."
                )
            block = replace(block, values=np.where(is_distorted, np.nan, block.values))
            is_counted &= ~is_distorted
        times, now = np.asarray(block.steps), block.steps[-1]
        old = 0 if progress.scored_until is None else int(np.count_nonzero(times <= progress.scored_until))

        known, rows = len(roster.members), roster.rows(block.labels)
        self._is_roster_saved &= known == len(roster.members)
        self._save_roster()  # first, so that no stream is ever stored that the roster does not know
        self._score(rows, times.astype(float), block.values)
        presence = Presence(roster.marks, rows, block, is_counted, progress.counted_steps, old)
        last_answer = max([*times[is_answered][-1:].tolist(), progress.last_answer or 0]) or None
        empty_since = silence.empty_since(rule, progress, last_answer, now) if is_newest else progress.empty_since
        self._file_silence(presence, empty_since, now)

        roster.marks, progress.counted_steps, progress.scored_until = presence.marks, presence.count, now
        progress.last_answer, progress.empty_since = last_answer, empty_since
        self.counts.points += int(np.count_nonzero(block.present[:, old:]))
        progress.marks = roster.marks_other_than(progress.usual_mark)
        self._expire(now)

    def _score(self, rows: Ints, times: Floats, values: Floats) -> None:
        members = [self.roster.members[row] for row in rows]
        newest = self._services.scorer.append_arrays(
            [member.stream for member in members],
            times,
            values,
            model=self._model,
            options=self._options,
            labels=[member.stream_labels for member in members],
        )
        has_news = ~np.isnan(newest.seconds)
        for name in READINGS:
            self.roster.readings[name][rows[has_news]] = getattr(newest, name)[has_news]

    def _file_silence(self, presence: Presence, empty_since: int | None, now: int) -> None:
        """Only points can end an event, so that of a series without them is ended here, as its absence begins."""
        rule, book = self.rule, self._services.book
        silent = presence.fell_silent(max(LATE_STEPS, silence.absent_steps(rule)))
        book.close(*(self.roster.members[row].stream for row in silent))
        records = silence.absence_news(rule, self.roster, presence)
        book.record(records + silence.empty_query_news(rule, self.progress, empty_since, now))
        book.settle()

    def _expire(self, now: int) -> None:
        """With more series than the rule may have, those that have been gone for longest expire early."""
        seen = self.roster.marks["seen"]
        is_expired: Flags = now - seen >= self.rule.expiry
        is_expired[np.argsort(-seen, kind="stable")[self.rule.max_series :]] = True
        if is_expired.any():
            streams = [self.roster.members[row].stream for row in np.flatnonzero(is_expired)]
            self._services.book.close(*streams)
            self._services.streams.delete_many(streams)
            self.roster.remove(is_expired)
            self._is_roster_saved = False
            self._save_roster()

    def _save_roster(self) -> None:
        if not self._is_roster_saved:
            save(self._services.store, SERIES, self.rule.name, [member.labels for member in self.roster.members])
            self._is_roster_saved = True

    def _log_warnings(self, block: Matrix) -> None:
        for warning in set(block.warnings) - self._warnings:
            log.warning(f"{self.rule.name}: Prometheus says: {warning}")
        self._warnings = set(block.warnings)
        self.counts.warnings += len(block.warnings)


def end_events(services: Services, rule: str) -> None:
    """Of a rule that is no longer watched as it was."""
    book = services.book
    book.settle()
    incidents = (incident for incident in book.ongoing() if incident.labels.get(RULE_LABEL) == rule)
    book.close(*{member.stream for incident in incidents for member in book.members(incident.id)})


def forget_series(services: Services, rule: str) -> None:
    end_events(services, rule)
    services.streams.delete_many(list(services.streams.names(stream_prefix(rule))))
    services.store.put(SERIES, rule, None)


def _joined(pages: list[Matrix]) -> Matrix:
    """Empties the list, so that the pages are freed before the block is scored."""
    block = Matrix.join(pages)
    pages.clear()
    return block


def _stream_options(rule: Rule) -> StreamOptions:
    return StreamOptions(
        budget=rule.budget,
        direction=rule.direction,
        min_deviation=rule.min_deviation,
        min_duration=f"{rule.min_duration}s" if rule.min_duration else None,
        timezone=None if rule.timezone == "UTC" else rule.timezone,
        counters=None,
        gauges=None,
    )

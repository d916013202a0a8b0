"""The series that a rule follows, and when each was last seen."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import NamedTuple, TypeAlias

import numpy as np

from offbeat.alarms.grouping import digest
from offbeat.compilation import Record
from offbeat.data.arrays import Flags, Ints
from offbeat.durable.settings import MAX_ID_LENGTH
from offbeat.monitor.labels import RULE_LABEL, Labels, join_labels, key_of, selector
from offbeat.monitor.matrix import Matrix

MARKS = np.dtype([("seen", "i8"), ("seen_count", "i8"), ("valued_count", "i8")])
"""When a series last had a sample; and the count of steps then, and when a sample last was a number.

A step is counted only if the query answered in full. So silence is measured in steps in which other series were heard,
and downtime of the source makes none of them absent.
"""
NEVER = -1
READINGS = ("seconds", "score", "value", "expected", "lower", "upper")
"""Of a series' newest point. They are not stored."""
READING = np.dtype([(name, "f8") for name in READINGS])

Mark: TypeAlias = tuple[int, int, int]


class Member(NamedTuple):
    stream: str
    labels: Labels
    """As the query gives them, but for the ignored ones."""
    stream_labels: Labels
    """With the rule's name."""


class Absence(NamedTuple):
    row: int
    start: int
    end: int
    ongoing: bool


def stream_id(rule: str, labels: Labels) -> str:
    """Readable, and of bounded length."""
    name = rule + selector(labels)
    return name if len(name) <= MAX_ID_LENGTH else f"{name[: MAX_ID_LENGTH - 19]}...{digest(name)}"


def stream_prefix(rule: str) -> str:
    return rule + "{"


class Roster:
    def __init__(self, rule: str) -> None:
        self._rule = rule
        self._row_of: dict[bytes, int] = {}
        self.members: list[Member] = []
        self.marks, self.readings = np.empty(0, MARKS), np.empty(0, READING)
        self.lock = threading.Lock()
        """Held while series are added or removed, for those who read from another thread."""

    def rows(self, all_labels: Sequence[Labels]) -> Ints:
        """Series that are new are added."""
        rows, added = np.empty(len(all_labels), np.int64), []
        for index, labels in enumerate(all_labels):
            if (key := key_of(labels)) not in self._row_of:
                self._row_of[key] = len(self._row_of)
                added.append(
                    Member(stream_id(self._rule, labels), labels, join_labels({RULE_LABEL: self._rule}, labels))
                )
            rows[index] = self._row_of[key]
        if added:
            with self.lock:
                self.members += added
                self.marks = np.append(self.marks, np.full(len(added), NEVER, MARKS))
                self.readings = np.append(self.readings, np.full(len(added), np.nan, READING))
        return rows

    def remove(self, is_removed: Flags) -> None:
        with self.lock:
            self.members = list(compress(self.members, ~is_removed))
            self.marks, self.readings = self.marks[~is_removed], self.readings[~is_removed]
        self._row_of = {key_of(member.labels): row for row, member in enumerate(self.members)}

    def marks_other_than(self, usual: Mark) -> dict[str, Mark]:
        """By stream. Nearly every series was seen at the newest step, so this is all that a tick needs to store."""
        rows = np.flatnonzero(self.marks != np.array(usual, MARKS))
        return {self.members[row].stream: self.marks[row].item() for row in rows}

    def restore_marks(self, usual: Mark, others: Mapping[str, Mark]) -> None:
        self.marks = np.array([others.get(member.stream, usual) for member in self.members], MARKS)


class Presence:
    """What one block of steps adds to the marks. The roster is not changed, so that a failed tick can be repeated."""

    def __init__(self, marks: Record, rows: Ints, block: Matrix, is_counted: Flags, count: int, old: int) -> None:
        """`rows` are the block's series in `marks`. Its first `old` steps were seen before, and brought the `count`."""
        self._before, self._rows, self._block = marks, rows, block
        self._times = np.asarray(block.steps)
        self._is_counted = np.concatenate([np.ones(old, bool), is_counted[old:]])
        self._counts = count - old + np.cumsum(self._is_counted)
        self.count = int(self._counts[-1])
        self.marks = marks.copy()
        self._advance_marks("seen", block.present, self._times)
        self._advance_marks("seen_count", block.present, self._counts)
        self._advance_marks("valued_count", ~np.isnan(block.values), self._counts)
        self._count_before = count

    def fell_silent(self, steps: int) -> Ints:
        """The series that have now gone for so many steps without a number, and had not before."""
        valued = self.marks["valued_count"]
        return np.flatnonzero(
            (self._count_before - valued < steps) & (self.count - valued >= steps) & (valued != NEVER)
        )

    def absences(self, steps: int) -> Iterator[Absence]:
        """Those of at least so many steps that ended within the block, or still go on."""
        step, before = self._block.steps.step, self._before[self._rows]
        was_behind = before["seen_count"] < self._count_before
        for index in np.flatnonzero(was_behind | ~self._block.present.all(1)):
            seen, seen_count, _ = before[index].item()
            columns = np.flatnonzero(self._block.present[index] & (self._times > seen))
            times, counts = np.append(seen, self._times[columns]), np.append(seen_count, self._counts[columns])
            is_long = np.diff(counts) - self._is_counted[columns] >= steps
            # One that was reported must end, even if late samples have since filled it.
            is_long[:1] = seen != NEVER and (is_long[:1].any() or self._count_before - seen_count >= steps)
            for gap in np.flatnonzero(is_long):
                start = int(times[gap]) + step
                yield Absence(int(self._rows[index]), start, max(int(times[gap + 1]) - step, start), False)
        seen = self.marks["seen"]
        for row in np.flatnonzero((self.count - self.marks["seen_count"] >= steps) & (seen != NEVER)):
            yield Absence(int(row), int(seen[row]) + step, self._block.steps[-1], True)

    def _advance_marks(self, field: str, is_there: Flags, by_step: Ints) -> None:
        last = by_step[is_there.shape[1] - 1 - is_there[:, ::-1].argmax(1)]
        marks = self.marks[field]
        marks[self._rows] = np.maximum(marks[self._rows], np.where(is_there.any(1), last, NEVER))

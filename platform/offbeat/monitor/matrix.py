"""The result of a range query, as arrays."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from offbeat.data.arrays import Flags, Floats
from offbeat.monitor.labels import Labels, key_of

ANNOTATION_PREFIXES = ("PromQL info", "PromQL warning")
"""These warnings are about the query. Any other comes from storage, and means that data may be missing."""


@dataclass(frozen=True)
class Matrix:
    steps: range
    """The epoch seconds of the columns."""
    labels: list[Labels]
    values: Floats
    """(series, steps). NaN where a series has no sample, or its sample is NaN or infinite."""
    present: Flags
    """(series, steps). A series whose value is NaN still exists."""
    warnings: tuple[str, ...] = ()

    @classmethod
    def empty(cls, steps: range, labels: list[Labels], warnings: tuple[str, ...] = ()) -> Self:
        shape = len(labels), len(steps)
        return cls(steps, labels, np.full(shape, np.nan), np.zeros(shape, bool), warnings)

    @classmethod
    def join(cls, pages: Sequence[Self]) -> Self:
        """Pages that follow each other in time."""
        if len(pages) == 1:
            return pages[0]
        row_of, labels, places = dict[bytes, int](), list[Labels](), []
        for page in pages:
            places.append([_row(one, row_of, labels) for one in page.labels])
        first, last = pages[0].steps, pages[-1].steps
        warnings = tuple(dict.fromkeys(warning for page in pages for warning in page.warnings))
        joined = cls.empty(range(first.start, last[-1] + 1, first.step), labels, warnings)
        for page, rows in zip(pages, places, strict=True):
            columns = joined.columns(page.steps)
            joined.values[rows, columns], joined.present[rows, columns] = page.values, page.present
        return joined

    @property
    def may_lack_series(self) -> bool:
        return any(not warning.startswith(ANNOTATION_PREFIXES) for warning in self.warnings)

    def columns(self, steps: range) -> slice:
        return slice(first := self.steps.index(steps.start), first + len(steps))

    def during(self, steps: range) -> Self:
        """What a query for only these steps would give."""
        columns = self.columns(steps)
        rows = np.flatnonzero(self.present[:, columns].any(1))
        values, present = self.values[rows, columns], self.present[rows, columns]
        return replace(self, steps=steps, labels=[self.labels[row] for row in rows], values=values, present=present)

    def without(self, names: Collection[str]) -> Self:
        """Series that differ only in these labels become one. Where several have a value, it is their mean."""
        if not names:
            return self
        row_of, labels = dict[bytes, int](), list[Labels]()
        rows = [_row({name: one[name] for name in one if name not in names}, row_of, labels) for one in self.labels]
        if len(labels) == len(self.labels):
            return replace(self, labels=labels)
        order = np.argsort(rows, kind="stable")
        firsts = np.searchsorted(np.take(rows, order), np.arange(len(labels)))
        values = self.values[order]
        with np.errstate(invalid="ignore", over="ignore"):
            means = np.add.reduceat(np.nan_to_num(values), firsts) / np.add.reduceat(~np.isnan(values), firsts)
        return replace(self, labels=labels, values=means, present=np.logical_or.reduceat(self.present[order], firsts))


def _row(labels: Labels, row_of: dict[bytes, int], known: list[Labels]) -> int:
    if (row := row_of.setdefault(key_of(labels), len(known))) == len(known):
        known.append(labels)
    return row

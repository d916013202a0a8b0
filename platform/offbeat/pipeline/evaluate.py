"""Measure a detector on labelled files, with chance beside it."""

import io
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from offbeat.alarms.rules import Rules
from offbeat.data import storage
from offbeat.data.arrays import Flags, Floats, interpolate_gaps
from offbeat.data.options import ReadOptions
from offbeat.data.reader import SUFFIXES, read
from offbeat.data.series import Series, name_some
from offbeat.data.storage import Location
from offbeat.detectors.contract import Detector
from offbeat.errors import InputError
from offbeat.metrics import flags as by_flags
from offbeat.metrics import ranking
from offbeat.metrics.paging import PagingCounts, paging_counts
from offbeat.pipeline.detect import score_all
from offbeat.pipeline.result import Scored
from offbeat.pipeline.simulated_feedback import flags_with_feedback

Protocol: TypeAlias = Literal["zero-shot", "history", "causal"]

INDEX = "index.csv"
FEEDBACK = " with feedback"
MEASURES = ("VUS-PR", "VUS-ROC", "AUC-PR", "AUC-ROC", "F1", "event F1", "affiliation F1", "adjusted F1")
AS_GIVEN = ReadOptions(counters=(), fill_gaps=False)
"""Benchmarks compare detectors on the same rows."""
_TSB_AD_NAME = re.compile(r"\d+_(?P<source>.+?)_id_.*_tr_(?P<train_rows>\d+)_")


@dataclass(frozen=True)
class Case:
    file: str
    suite: str
    source: str
    train_rows: int
    series: Series
    fold: str = ""

    @property
    def values(self) -> Floats:
        return self.series.values

    @property
    def labels(self) -> Flags:
        assert self.series.labels is not None
        return self.series.labels


def read_cases(folder: Location, suite: str | None = None) -> Iterator[Case]:
    """The files in the folder's `index.csv`, or else all its files, with sources and history from TSB-AD's names."""
    for entry in list_entries(folder, suite):
        try:
            table = read(storage.join(folder, entry["file"]), AS_GIVEN)
            if table.labels is None or len(table.series) > 1:
                raise InputError("It needs one series, and a `label` column.")
        except InputError as error:
            raise InputError(f"{entry['file']}: {error}") from None
        (series,) = table.series
        kind = entry.get("suite") or ("univariate" if len(series.channels) == 1 else "multivariate")
        if suite in (None, kind):
            source, train_rows = entry.get("source", "all"), int(entry.get("train_rows", 0))
            yield Case(entry["file"], kind, source, train_rows, series, entry.get("fold", ""))


def evaluate(
    cases: list[Case], create: Callable[[Case], Detector], protocol: Protocol, feedback: bool = False
) -> Iterator[dict[str, object]]:
    """A record for each case: the measures, the same for random scores, and times. Labels reach no detector.

    With `feedback`, pages are also counted as if each had been given its true verdict.
    """
    for case in cases:
        detector, started = create(case), time.perf_counter()
        series = replace(case.series, labels=None)
        if protocol == "history":
            if not case.train_rows:
                raise InputError(f"{case.file} has no history: give train_rows in {INDEX}, or _tr_N_ in its name.")
            detector.fit(series.head(case.train_rows))
        fitted = time.perf_counter()
        (scored,) = score_all([series], detector, Rules(), ReadOptions() if protocol == "causal" else None)
        flags, seconds = scored.scores > 1, time.perf_counter() - fitted
        pages = _pages(case, scored, feedback) if protocol == "causal" else {}
        yield record(case, scored.scores, flags, fitted - started, seconds) | pages


def _pages(case: Case, scored: Scored, feedback: bool) -> dict[str, float]:
    if (seconds := case.series.seconds) is None:
        return {}
    counts = paging_counts(seconds, case.labels, scored.scores > 1)._asdict()
    if feedback and scored.outlook:
        deviations = scored.series.values - scored.outlook.band()[0].T
        left = flags_with_feedback(scored.scores, deviations, scored.events, case.labels)
        counts |= {
            name + FEEDBACK: count for name, count in paging_counts(seconds, case.labels, left)._asdict().items()
        }
    return counts


def record(case: Case, scores: Floats, flags: Flags, fit_seconds: float, seconds: float) -> dict[str, object]:
    buffer = ranking.buffer_for(interpolate_gaps(case.values[:, 0]))
    # Chance flags as many rows as the detector did, at random.
    random = ranking.untie(np.zeros(len(scores)))
    chance = measure(case.labels, random, random > len(scores) - flags.sum(), buffer)
    return (
        {"file": case.file, "suite": case.suite, "source": case.source}
        | measure(case.labels, ranking.untie(scores), flags, buffer)
        | {f"chance {name}": value for name, value in chance.items()}
        | {"points": case.values.size, "fit seconds": fit_seconds, "seconds": seconds}
    )


def measure(labels: Flags, scores: Floats, flags: Flags, buffer: int) -> dict[str, float]:
    """NaN for a series without an incident, which counts only for its false pages."""
    if not labels.any():
        return dict.fromkeys(MEASURES, np.nan)
    by_flag = (by_flags.point_f1, by_flags.event_f1, by_flags.affiliation_f1, by_flags.point_adjusted_f1)
    values = [
        *ranking.vus(labels, scores, buffer),
        *ranking.auc(labels, scores),
        *(f1(labels, flags) for f1 in by_flag),
    ]
    return dict(zip(MEASURES, values, strict=True))


def summarise(records: pd.DataFrame) -> pd.DataFrame:
    """Means over files: for each source, and for each suite with chance under it."""
    rows = []
    for suite, files in records.groupby("suite", sort=False):
        for source, group in [*files.groupby("source"), ("overall", files)]:
            figures = {
                "chance VUS-PR": group["chance VUS-PR"].mean(),
                "points/s": group.points.sum() / group.seconds.sum(),
            }
            rows.append(
                {"suite": suite, "source": source, "files": len(group), **group[list(MEASURES)].mean(), **figures}
            )
        chance = {name: files[f"chance {name}"].mean() for name in MEASURES}
        rows.append({"suite": suite, "source": "chance", "files": len(files), **chance})
    return pd.DataFrame(rows)


def summarise_paging(records: pd.DataFrame) -> pd.DataFrame:
    """Of the timed files that were scored live: each source's pooled counts, and each suite's mean over sources."""
    rows = []
    timed = records.dropna(subset="weeks") if "weeks" in records else records[:0]
    for suite, files in timed.groupby("suite", sort=False):
        sources = [
            {"suite": suite, "source": source, "files": len(group)}
            | _paging_measures(group, "")
            | (_paging_measures(group, FEEDBACK) if f"weeks{FEEDBACK}" in group else {})
            for source, group in files.groupby("source")
        ]
        overall = pd.DataFrame(sources).mean(numeric_only=True).to_dict()
        rows += [*sources, {"suite": suite, "source": "overall"} | overall | {"files": len(files)}]
    return pd.DataFrame(rows)


def _paging_measures(files: pd.DataFrame, suffix: str) -> dict[str, float]:
    counts = PagingCounts(*(files[name + suffix].sum() for name in PagingCounts._fields))
    return {name + suffix: value for name, value in counts.measures().items()}


def summarise_all(records: pd.DataFrame) -> pd.DataFrame:
    """Both summaries in one table."""
    summary, paging = summarise(records), summarise_paging(records)
    return summary.merge(paging.drop(columns="files"), "left", ["suite", "source"]) if len(paging) else summary


def list_entries(folder: Location, suite: str | None) -> list[dict[str, str]]:
    """Each file's name, and what the index or the name says of it."""
    if storage.exists(index := storage.join(folder, INDEX)):
        table = pd.read_csv(io.BytesIO(storage.read_bytes(index)), dtype="str", keep_default_na=False)
        if "file" not in table:
            raise InputError(
                f"{storage.shown(index)} needs a `file` column; `suite`, `source` and `train_rows` are optional."
            )
        if suite and "suite" in table and suite not in set(table.suite):
            raise InputError(f"There is no suite {suite!r}. Choose from {name_some(table.suite.unique())}.")
        return [entry for entry in table.to_dict("records") if suite in (None, entry.get("suite", suite))]
    names = [name for name in storage.list_files(folder) if name.lower().endswith(SUFFIXES)]
    return [{"file": name} | (found.groupdict() if (found := _TSB_AD_NAME.search(name)) else {}) for name in names]

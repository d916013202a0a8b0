"""Score one unit of a fleet, with all its history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from offbeat.alarms.rules import Rules
from offbeat.cluster.fleet.buckets import read_bucket
from offbeat.cluster.fleet.inputs import File
from offbeat.cluster.fleet.outputs import check_times, write_unit
from offbeat.data.options import ReadOptions
from offbeat.data.reader import read
from offbeat.data.series import Series
from offbeat.detectors.contract import Detector
from offbeat.detectors.fleet import Model, by_detector
from offbeat.errors import InputError
from offbeat.pipeline.detect import read_options_for, score_all
from offbeat.pipeline.result import Scored


@dataclass(frozen=True)
class Unit:
    """Whole files, or one bucket of a long dataset."""

    name: str
    files: Sequence[File] = ()
    spills: Sequence[str] = ()
    bucket: int = 0
    keys: tuple[str, ...] = ()


def score_unit(unit: Unit, model: Model, rules: Rules, reading: ReadOptions, out: str) -> None:
    """The faults of single files and series go into the output."""
    faults: list[dict[str, Any]] = []
    found = list(_read(unit, read_options_for(reading, model), faults))
    files, scored = {id(series): file for file, series in found}, list[tuple[str | None, Scored]]()
    for detector, members in by_detector(model, [series for _, series in found]):
        usable = []
        for series in members:
            try:
                _check(detector, series, rules)
                usable.append(series)
            except InputError as error:
                faults.append({"file": files[id(series)], "series": series.name, "fault": str(error)})
        scored += zip([files[id(one)] for one in usable], score_all(usable, detector, rules), strict=True)
    write_unit(out, unit.name, scored, faults)


def _read(unit: Unit, reading: ReadOptions, faults: list[dict[str, Any]]) -> Iterator[tuple[str | None, Series]]:
    sources: Sequence[File | None] = unit.files or [None]
    for source in sources:
        file = source.name if source else None
        try:
            found = read(source.location, reading).series if source else _read_bucket(unit, reading, faults)
        except Exception as error:  # whatever one file does, the rest must finish
            faults.append({"file": file, "fault": str(error) or repr(error)})
        else:
            yield from ((file, series) for series in found)


def _read_bucket(unit: Unit, reading: ReadOptions, faults: list[dict[str, Any]]) -> list[Series]:
    frame, unreadable = read_bucket(unit.spills, unit.bucket)
    faults += [{"file": file, "fault": cause} for file, cause in unreadable.items()]
    return read(frame, replace(reading, series=unit.keys)).series if len(frame) else []


def _check(detector: Detector, series: Series, rules: Rules) -> None:
    """Whatever scoring or writing would refuse, so that one series cannot fail those batched with it."""
    detector.require_rows(series.values, detector.min_rows, "score")
    detector.column_order(len(series.channels), series.channels if series.named else None)
    rules.check_step(series.step)
    check_times(series)

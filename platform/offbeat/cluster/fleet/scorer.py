"""The actor that scores units of a fleet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import ray

from offbeat.alarms.rules import Rules
from offbeat.cluster.fleet.buckets import read_bucket
from offbeat.cluster.fleet.inputs import File
from offbeat.cluster.fleet.outputs import check_times, write_unit
from offbeat.cluster.fleet.pool import Worker
from offbeat.cluster.sharing import SharedFolder
from offbeat.data.options import ReadOptions
from offbeat.data.reader import read
from offbeat.data.series import Series
from offbeat.detectors.contract import Detector
from offbeat.detectors.fleet import by_detector, rebuild_model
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


class Scorer(Worker):
    """The faults of single files and series go into the output."""

    def __init__(
        self, work: ray.ObjectRef, rules: Rules, reading: ReadOptions, out: SharedFolder, threads: int = 1
    ) -> None:
        """`work` holds the exported model and the units."""
        super().__init__(work, out, threads)
        exported, self._units = self._work
        self._detector, self._rules, self._out = rebuild_model(*exported), rules, out.folder
        self._reading = read_options_for(reading, self._detector)

    def do(self, unit: int) -> None:
        faults: list[dict[str, Any]] = []
        found = list(self._read(self._units[unit], faults))
        files, scored = {id(series): file for file, series in found}, list[tuple[str | None, Scored]]()
        for detector, members in by_detector(self._detector, [series for _, series in found]):
            usable = []
            for series in members:
                try:
                    self._check(detector, series)
                    usable.append(series)
                except InputError as error:
                    faults.append({"file": files[id(series)], "series": series.name, "fault": str(error)})
            scored += zip([files[id(one)] for one in usable], score_all(usable, detector, self._rules), strict=True)
        write_unit(self._out, self._units[unit].name, scored, faults)

    def _read(self, unit: Unit, faults: list[dict[str, Any]]) -> Iterator[tuple[str | None, Series]]:
        sources: Sequence[File | None] = unit.files or [None]
        for source in sources:
            file = source.name if source else None
            try:
                found = read(source.location, self._reading).series if source else self._read_bucket(unit, faults)
            except Exception as error:  # whatever one file does, the rest must finish
                faults.append({"file": file, "fault": str(error) or repr(error)})
            else:
                yield from ((file, series) for series in found)

    def _read_bucket(self, unit: Unit, faults: list[dict[str, Any]]) -> list[Series]:
        frame, unreadable = read_bucket(unit.spills, unit.bucket)
        faults += [{"file": file, "fault": cause} for file, cause in unreadable.items()]
        return read(frame, replace(self._reading, series=unit.keys)).series if len(frame) else []

    def _check(self, detector: Detector, series: Series) -> None:
        """Whatever scoring or writing would refuse, so that one series cannot fail those batched with it."""
        detector.require_rows(series.values, detector.min_rows, "score")
        detector.column_order(len(series.channels), series.channels if series.named else None)
        self._rules.check_step(series.step)
        check_times(series)

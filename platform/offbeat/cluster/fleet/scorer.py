"""Score a fleet's units on Ray Data."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import ray

from offbeat.alarms.rules import Rules
from offbeat.cluster import sharing, waiting
from offbeat.cluster.datasets import numbers
from offbeat.cluster.fleet.buckets import Spill
from offbeat.cluster.fleet.job import Plan, begin, finish, withdraw_outdated
from offbeat.cluster.fleet.pool import ACTOR, Pool, Worker
from offbeat.cluster.fleet.units import score_unit
from offbeat.cluster.sharing import SharedFolder
from offbeat.data import storage
from offbeat.data.options import ReadOptions
from offbeat.detectors.fleet import Model, export_model, rebuild_model
from offbeat.errors import InputError


class Scorer(Worker):
    def __init__(
        self, work: ray.ObjectRef, rules: Rules, reading: ReadOptions, out: SharedFolder, threads: int = 1
    ) -> None:
        """`work` holds the exported model and the units."""
        super().__init__(work, out, threads)
        exported, self._units = self._work
        self._detector, self._rules, self._reading, self._out = rebuild_model(*exported), rules, reading, out.folder

    def do(self, unit: int) -> None:
        score_unit(self._units[unit], self._detector, self._rules, self._reading, self._out)


def score_fleet(
    plan: Plan, model: Model, rules: Rules, reading: ReadOptions, workers: int | None, say: Callable[[str], None]
) -> pd.DataFrame:
    """As `score_here`, on the cluster that this process is connected to."""
    with sharing.shared(plan.out) as folder:
        left = begin(plan, model, rules, reading, say)
        pool = Pool.for_units(len(left), workers) if left else None
        withdraw_outdated(plan)
        if pool:
            needed, work = {location for unit in left for location in unit.spills}, ray.put((export_model(model), left))
            with waiting.watching_room(ACTOR, 1):
                _spill([spill for spill in plan.spills if spill.location in needed], folder)
                pool.run(Scorer, (work, rules, reading, folder), len(left), "Scored", say)
    return finish(plan, model, reading, say)


def _spill(spills: Sequence[Spill], folder: SharedFolder) -> None:
    if missing := [spill for spill in spills if not storage.exists(spill.location)]:
        shared = ray.put(missing)

        def write(row: dict[str, Any]) -> dict[str, Any]:
            if not (fault := folder.fault()):
                ray.get(shared)[row["id"]].write()
            return {"fault": fault}

        for row in numbers(range(len(missing)), ordered=False).map(write).take_all():
            if row["fault"]:
                raise InputError(row["fault"])

"""Score a fleet, doing only the units that no earlier run finished."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa
import ray
import ray.data

from offbeat.alarms.rules import Rules
from offbeat.cluster import runtime
from offbeat.cluster.datasets import numbers
from offbeat.cluster.fleet.buckets import Spill, count_buckets, plan_spills
from offbeat.cluster.fleet.inputs import digest, find_files, find_long, group_files
from offbeat.cluster.fleet.outputs import SCHEMAS, finished_units, read_summary, write_summary
from offbeat.cluster.fleet.scorer import Scorer, Unit
from offbeat.data import storage
from offbeat.data.options import ReadOptions
from offbeat.detectors.contract import Detector

SPILLS = "_spills"


@dataclass(frozen=True)
class Plan:
    source: str
    out: str
    units: list[Unit]
    spills: list[Spill]


def plan_fleet(source: str, out: str, reading: ReadOptions) -> Plan:
    """Needs no cluster, so a bad path is found before one starts."""
    out = storage.absolute(out)
    files = find_files(source, out)
    datasets = defaultdict(list)
    for long in find_long(files, reading.series):
        datasets[long.keys].append(long)
    joined = {long.file for members in datasets.values() for long in members}
    units = [Unit(digest(group), group) for group in group_files([file for file in files if file not in joined])]
    spills = []
    for keys, members in datasets.items():
        buckets = count_buckets(members)
        own = plan_spills(members, buckets, storage.join(out, SPILLS))
        dataset, locations = digest(members), [spill.location for spill in own]
        units += [Unit(digest((dataset, bucket)), (), locations, bucket, keys) for bucket in range(buckets)]
        spills += own
    return Plan(storage.absolute(source), out, units, spills)


def score_fleet(
    plan: Plan, detector: Detector, rules: Rules, reading: ReadOptions, workers: int | None, say: Callable[[str], None]
) -> pd.DataFrame:
    """Write `scores/`, `events/` and `summary.parquet`, and return the summary: faults, then the worst series first."""
    out, model = plan.out, detector.export()
    runtime.require_shared(out)
    storage.claim(out, "scoring job", repr((plan.source, model[0], rules, reading)))
    finished = finished_units(out)
    # A unit with a fault is tried again, since the cause may have passed.
    left = [unit for unit in plan.units if unit.name not in finished or _has_fault(read_summary(out, unit.name))]
    say(f"{len(left):,} of {len(plan.units):,} units to score.")
    needed = {location for unit in left for location in unit.spills}
    _spill([spill for spill in plan.spills if spill.location in needed])
    if left:
        most = min(workers or max(int(runtime.count("CPU")), 1), len(left))
        pool = ray.data.ActorPoolStrategy(min_size=1, max_size=most, initial_size=most, max_tasks_in_flight_per_actor=1)
        arguments = (ray.put((model, left)), rules, reading, out)
        scored = numbers(range(len(left)), ordered=False).map(
            Scorer, fn_constructor_args=arguments, compute=pool, num_cpus=1
        )
        for count, _ in enumerate(scored.iter_batches(batch_size=None), 1):
            if count % math.ceil(len(left) / 20) == 0:
                say(f"Scored {count:,} of {len(left):,} units.")
    _remove_outdated(plan)
    return write_summary(out, [unit.name for unit in plan.units])


def _has_fault(summary: pa.Table) -> bool:
    return summary["fault"].null_count < len(summary)


def _spill(spills: Sequence[Spill]) -> None:
    if missing := [spill for spill in spills if not storage.exists(spill.location)]:
        shared = ray.put(missing)

        def write(row: dict[str, Any]) -> dict[str, Any]:
            ray.get(shared)[row["id"]].write()
            return row

        numbers(range(len(missing)), ordered=False).map(write).take_all()


def _remove_outdated(plan: Plan) -> None:
    """The spills, and the results of inputs that have since changed, which would otherwise count twice."""
    current = {f"{unit.name}.parquet" for unit in plan.units}
    for folder in (SPILLS, *reversed(SCHEMAS)):
        for name in storage.list_files(storage.join(plan.out, folder)).keys() - current:
            storage.delete(storage.join(plan.out, folder, name))

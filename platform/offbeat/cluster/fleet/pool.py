"""A pool of Ray Data actors that works through numbered units, and outlives the loss of actors."""

import math
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import ray
import ray.data
from ray import cloudpickle

from offbeat.cluster import capacity, devices, waiting
from offbeat.cluster.datasets import numbers
from offbeat.cluster.sharing import SharedFolder
from offbeat.errors import InputError

ACTOR = {"CPU": 1}
ATTEMPTS = 5
MOST_THREADS = 8


class Worker:
    def __init__(self, work: ray.ObjectRef, out: SharedFolder, threads: int = 1) -> None:
        """`work` may be too large to be an actor's argument. Here, it is a function of a unit's number."""
        devices.keep_to_reservation(threads)
        self._work, self._node_fault = ray.get(work), out.fault()

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        """Adds the unit's result, or what stopped it."""
        result, fault = None, self._node_fault
        try:
            result = None if fault else self.do(int(row["id"]))
        except Exception as error:  # if raised, it would be taken for a lost actor
            fault = str(error) if isinstance(error, InputError) else traceback.format_exc()
        return row | {"fault": fault, "result": cloudpickle.dumps(result)}

    def do(self, unit: int) -> Any:
        return self._work(unit)


@dataclass(frozen=True)
class Pool:
    actors: int
    threads: int

    @classmethod
    def for_units(cls, units: int, workers: int | None) -> Self:
        """Waits for room. With fewer units than CPUs, each actor takes several."""
        waiting.wait_for_room(ACTOR, 1)
        actors = waiting.limit_to_room(ACTOR, min(workers or capacity.default_parallelism(ACTOR), units))
        return cls(actors, 1 if workers else capacity.threads_for(actors, MOST_THREADS))

    def run(
        self, kind: type[Worker], arguments: tuple[Any, ...], units: int, verb: str, say: Callable[[str], None]
    ) -> list[Any]:
        """Each unit's result. Those of lost actors are tried again, but not for ever: one may be what kills them."""
        results: dict[int, Any] = {}
        for _ in range(ATTEMPTS):
            for unit, result in self._attempt(kind, arguments, [unit for unit in range(units) if unit not in results]):
                results[unit] = result
                if len(results) % math.ceil(units / 20) == 0:
                    say(f"{verb} {len(results):,} of {units:,} units.")
            if len(results) == units:
                return [results[unit] for unit in range(units)]
        raise InputError(
            f"{units - len(results):,} units lost their actor {ATTEMPTS} times. Check the nodes' memory, and run again."
        )

    def _attempt(
        self, kind: type[Worker], arguments: tuple[Any, ...], units: Sequence[int]
    ) -> Iterator[tuple[int, Any]]:
        work, actors = numbers(units, ordered=False), min(self.actors, len(units))
        work.context.max_errored_blocks = -1  # the other actors go on when one is lost
        work.context.max_consecutive_actor_init_deaths = ATTEMPTS * actors
        # Ray Data would shrink a pool of variable size to the nodes that are up, before an autoscaler had added more.
        pool = ray.data.ActorPoolStrategy(size=actors, max_tasks_in_flight_per_actor=1)
        # The pool replaces lost actors. Ray core could restart them too, but logs an error whenever it is asked to.
        with warnings.catch_warnings():  # Ray 2.61 has no named parameter for it
            warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
            given = (*arguments, self.threads)
            done = work.map(kind, fn_constructor_args=given, compute=pool, num_cpus=self.threads, max_restarts=0)
        for row in done.iter_rows():
            if row["fault"]:
                raise InputError(row["fault"])
            yield int(row["id"]), cloudpickle.loads(row["result"])

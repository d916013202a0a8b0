"""Where a job's units run. Starting Ray takes longer than a small job does, so that stays in this process."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

Result = TypeVar("Result")


@dataclass
class Runner:
    """Within its `with` block, it connects to Ray when the first large stage comes."""

    connect: Callable[[], AbstractContextManager[Any]]
    say: Callable[[str], None]
    workers: int | None = None
    always_on_ray: bool = False
    _stack: ExitStack = field(default_factory=ExitStack, init=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.close()

    def run(self, work: Callable[[int], Result], units: int, is_large: bool, out: str, verb: str) -> list[Result]:
        """`work` takes a unit's number, may write to `out`, and must be safe to run twice."""
        if not (units and is_large):
            return [work(unit) for unit in range(units)]
        import ray

        from offbeat.cluster import sharing, waiting
        from offbeat.cluster.fleet.pool import ACTOR, Pool, Worker

        self._stack.enter_context(self.connect())
        with sharing.shared(out) as folder:
            pool = Pool.for_units(units, self.workers)
            with waiting.watching_room(ACTOR, 1):
                return pool.run(Worker, (ray.put(work), folder), units, verb, self.say)

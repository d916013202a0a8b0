"""A watcher's series, scored by Ray actors. Their state is in the store, so any actor can take over any shard."""

import logging
import threading
import zlib
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import ray
import torch
from ray.exceptions import GetTimeoutError, RayActorError, RayError, RayTaskError

from offbeat.cluster import capacity, waiting
from offbeat.data.arrays import Floats, Ints
from offbeat.durable.arrays import Newest
from offbeat.durable.options import StreamOptions
from offbeat.errors import InputError
from offbeat.monitor.labels import Labels
from offbeat.monitor.services import Scoring
from offbeat.streams.stores import open_store
from offbeat.streams.stores.base import UnavailableError

MOST_DEFAULT_SHARDS = 8
ATTEMPTS = 3
START_SECONDS = 300
LEAST_SECONDS, SECONDS_PER_POINT = 600, 1e-4
"""An actor that takes longer over a call is taken to hang."""

log = logging.getLogger(__name__)


class ShardScorer:
    def __init__(self, state: str, scoring: Scoring) -> None:
        torch.set_num_threads(1)
        self._streams = scoring.open(open_store(state))

    def append_arrays(self, *arguments: Any) -> Newest:
        return self._streams.append_arrays(*arguments)

    def tidy(self) -> None:
        self._streams.tidy()


class Shards:
    """While a lost actor's replacement starts, or if there is no room for one, the others score its series."""

    def __init__(self, state: str, scoring: Scoring, count: int | None = None) -> None:
        count = count or min(capacity.default_parallelism({"CPU": 1}), MOST_DEFAULT_SHARDS)
        cpus = capacity.cpus_to_reserve(1, count)
        waiting.wait_for_room({"CPU": cpus}, 1)
        self._actor = ray.remote(num_cpus=cpus, scheduling_strategy="SPREAD")(ShardScorer)
        self._arguments, self._lock = (state, scoring), threading.Lock()
        self.actors: list[Any] = [None] * count
        self._started: list[Any] = [None] * count
        for shard in range(count):
            self._start(shard)
        # Or the first to start would load every series' state.
        ray.wait(self._started, num_returns=min(count, capacity.room_for({"CPU": cpus})), timeout=START_SECONDS)

    def append_arrays(
        self,
        streams: Sequence[str],
        times: Floats,
        values: Floats,
        model: str,
        options: StreamOptions,
        labels: Sequence[Labels],
    ) -> Newest:
        shard_of = np.array([zlib.crc32(stream.encode()) for stream in streams], np.int64) % len(self.actors)
        left: dict[int, Ints] = {shard: np.flatnonzero(shard_of == shard) for shard in set(shard_of.tolist())}
        newest = {field.name: np.full(len(streams), np.nan) for field in fields(Newest)}
        for _ in range(ATTEMPTS):
            calls = {}
            for shard, rows in left.items():
                actor, own = self._actor_for(shard), [streams[row] for row in rows]
                arguments = own, times, values[rows], model, options, [labels[row] for row in rows]
                calls[shard] = actor, actor.append_arrays.remote(*arguments)
            for shard, (actor, call) in calls.items():
                if part := self._result(actor, call, LEAST_SECONDS + SECONDS_PER_POINT * values.size):
                    rows = left.pop(shard)
                    for name, column in newest.items():
                        column[rows] = getattr(part, name)
            if not left:
                return Newest(**newest)
        raise UnavailableError("The scoring actors keep dying. Check the cluster's memory, and `ray status`.")

    def tidy(self) -> None:
        for actor in self._running(0).values():
            actor.tidy.remote()

    def _result(self, actor: Any, call: Any, seconds: float) -> Newest | None:
        """None if the actor is lost. Points that it stored are skipped when the call is repeated."""
        try:
            return ray.get(call, timeout=seconds)
        except RayTaskError as error:
            if isinstance(error.cause, InputError | UnavailableError):
                raise error.cause from None
            raise
        except (RayError, GetTimeoutError):
            self._replace(actor)
            return None

    def _actor_for(self, shard: int) -> Any:
        if not (running := self._running(0) or self._running(START_SECONDS)):
            raise UnavailableError("No scoring actor is running. Check `ray status`, and that nodes reach the store.")
        return running.get(shard) or list(running.values())[shard % len(running)]

    def _running(self, seconds: float) -> dict[int, Any]:
        """By shard. It waits so long for the first."""
        with self._lock:
            actors, started = list(self.actors), list(self._started)
        ray.wait(started, timeout=seconds)
        running = {}
        for call in ray.wait(started, num_returns=len(started), timeout=0)[0]:
            shard = started.index(call)
            try:
                ray.get(call)
                running[shard] = actors[shard]
            except RayActorError:
                self._replace(actors[shard])
        return running

    def _replace(self, actor: Any) -> None:
        with self._lock:
            if actor in self.actors:  # or another rule's thread has seen the loss first
                log.warning("A scoring actor was lost. Others take over its series until a new one runs.")
                ray.kill(actor)
                self._start(self.actors.index(actor))

    def _start(self, shard: int) -> None:
        self.actors[shard] = self._actor.remote(*self._arguments)
        self._started[shard] = self.actors[shard].tidy.remote()

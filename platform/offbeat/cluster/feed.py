"""Training windows, streamed by Ray Data."""

import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ray.data

from offbeat.cluster import capacity
from offbeat.cluster.datasets import numbers
from offbeat.data.arrays import Arrays
from offbeat.detectors.dada.feed import WindowFeed
from offbeat.detectors.dada.replay_feed import ReplayFeed

WINDOWS_PER_TASK = 32
"""A worker gets one data task for each of these in its batch, so that large GPU batches are fed in time."""
LINGER_SECONDS = 60


class StreamedFeed(WindowFeed):
    """Makes its blocks in Ray Data tasks, one group ahead of training.

    Ray Train's shared dataset would start from the beginning after a failure. Nor will one long dataset do:
    while it waits for its reader, its executor spins and holds the interpreter lock, and training runs 4x slower.
    """

    def blocks(self, wanted: range, size: int, rank: int) -> Iterable[Arrays]:
        def make(batch: dict[str, Any]) -> Arrays:
            _linger()
            return self.block(int(batch["id"][0]), size, rank)

        def fetch(group: range) -> list[Arrays]:
            # The tasks run within the worker's own reservation, or they would wait for ever on a full cluster.
            dataset = numbers(group).map_batches(make, batch_size=1, compute=tasks, num_cpus=0, label_selector=here)
            return list(dataset.iter_batches(batch_size=self.steps_per_block(size) * size))

        parallel, here = max(1, size // WINDOWS_PER_TASK), capacity.on_node()
        tasks, stride = ray.data.TaskPoolStrategy(size=parallel), 2 * parallel
        with ThreadPoolExecutor(1) as pool:
            ready: list[Arrays] = []
            for start in range(0, len(wanted), stride):
                coming = pool.submit(fetch, wanted[start : start + stride])
                yield from ready
                ready = coming.result()
            yield from ready


class StreamedReplayFeed(StreamedFeed, ReplayFeed):
    """The same, for the stream network."""


def _linger() -> None:
    """On a full node Ray ends a process after one idle second, unless it owns an object. A new one takes seconds."""
    holder = threading.Timer(LINGER_SECONDS, lambda held: None, [ray.put(None)])
    holder.daemon = True
    holder.start()

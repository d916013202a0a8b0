"""Training windows, streamed by Ray Data."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ray.data

from offbeat.cluster.datasets import TASK_CPUS, numbers
from offbeat.data.arrays import Arrays
from offbeat.detectors.dada.feed import WindowFeed

WINDOWS_PER_TASK = 32
"""A worker gets one data task for each of these in its batch, so that large GPU batches are fed in time."""


class StreamedFeed(WindowFeed):
    """Makes its blocks in Ray Data tasks, one group ahead of training.

    Ray Train's shared dataset would start from the beginning after a failure. Nor will one long dataset do:
    while it waits for its reader, its executor spins and holds the interpreter lock, and training runs 4x slower.
    """

    def blocks(self, wanted: range, size: int, rank: int) -> Iterable[Arrays]:
        def make(batch: dict[str, Any]) -> Arrays:
            return self.block(int(batch["id"][0]), size, rank)

        def fetch(group: range) -> list[Arrays]:
            dataset = numbers(group).map_batches(make, batch_size=1, num_cpus=TASK_CPUS, compute=tasks)
            return list(dataset.iter_batches(batch_size=self.steps_per_block(size) * size))

        parallel = max(1, size // WINDOWS_PER_TASK)
        tasks, stride = ray.data.TaskPoolStrategy(size=parallel), 2 * parallel
        with ThreadPoolExecutor(1) as pool:
            ready: list[Arrays] = []
            for start in range(0, len(wanted), stride):
                coming = pool.submit(fetch, wanted[start : start + stride])
                yield from ready
                ready = coming.result()
            yield from ready

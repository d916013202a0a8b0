"""Train any detector data-parallel on Ray Train, resuming from its last checkpoint."""

import hashlib
import io
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import ray.train
import torch
from ray.train import Checkpoint, CheckpointConfig, FailureConfig, RunConfig, ScalingConfig
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.util.queue import Queue

from offbeat.cluster import capacity, devices, sharing, waiting
from offbeat.cluster.capacity import Bundle
from offbeat.data import storage
from offbeat.detectors.contract import Detector
from offbeat.detectors.registry import rebuild
from offbeat.detectors.training import Feed, Observer, Progress, Trainer
from offbeat.errors import InputError

STATE = "trainer.pt"
MAX_FAILURES = 5
MOST_THREADS = 4


@dataclass(frozen=True)
class Workers:
    count: int = 1
    gpu: bool | None = None
    """One GPU each; by default, when the cluster has enough that torch can use."""
    threads: int | None = None
    """By default, an equal share of the cluster's CPUs, up to four."""

    def bundle(self) -> Bundle:
        """What each reserves."""
        return {"CPU": capacity.cpus_to_reserve(self.threads or 1, self.count)} | ({"GPU": 1} if self.gpu else {})

    def settled(self) -> "Workers":
        """With the defaults decided, once the cluster has room for them all."""
        threads = self.threads or capacity.threads_for(self.count, MOST_THREADS)
        if self.gpu or (self.gpu is None and capacity.count("GPU") >= self.count):
            on_gpus = Workers(self.count, True, threads)
            if not self.threads and capacity.room_for(on_gpus.bundle()) < self.count:  # the CPUs are on other nodes
                on_gpus = Workers(self.count, True, 1)
            if self.gpu:
                devices.require_gpus(on_gpus.bundle(), self.count)
            if self.gpu or devices.gpus_work(on_gpus.bundle(), self.count):
                return on_gpus
        on_cpus = Workers(self.count, False, threads)
        waiting.wait_for_room(on_cpus.bundle(), self.count)
        return on_cpus


def train_on_ray(detector: Detector, feed: Feed, workers: Workers, runs: str, observe: Observer | None = None) -> None:
    """Update the detector's weights in place.

    A run in the folder `runs` with the same settings, starting weights and data is resumed.
    """
    with sharing.shared(runs):  # before any node is started for nothing
        workers = workers.settled()
    with sharing.shared(runs), waiting.watching_room(workers.bundle(), workers.count):
        train_when_free(detector, feed, workers, runs, observe)


def train_when_free(
    detector: Detector, feed: Feed, workers: Workers, runs: str, observe: Observer | None = None
) -> None:
    """As `train_on_ray`, for workers that are settled and a folder that has been checked."""
    manifest, tensors = detector.export()
    identity = repr((manifest.settings, manifest.tensors_sha256, feed.fingerprint()))
    scaling = ScalingConfig(
        num_workers=workers.count, use_gpu=bool(workers.gpu), resources_per_worker=dict(workers.bundle())
    )
    backend = TorchConfig("gloo" if sys.platform == "win32" else None)  # Windows has CUDA, but no NCCL
    run = RunConfig(
        name=hashlib.sha256(identity.encode()).hexdigest()[:16],
        storage_path=storage.absolute(runs),
        failure_config=FailureConfig(max_failures=MAX_FAILURES),
        checkpoint_config=CheckpointConfig(num_to_keep=2),
    )
    with _relay(observe) as progress:
        job = {"model": (manifest, tensors), "feed": feed, "threads": workers.threads, "progress": progress}
        result: Any = TorchTrainer(
            _work, train_loop_config=job, torch_config=backend, scaling_config=scaling, run_config=run
        ).fit()
    if fault := result.metrics.get("fault"):
        raise InputError(fault)
    detector.trainee(feed)[0].eval().load_state_dict(_read(result.checkpoint)["network"])
    detector.provenance |= {
        "workers": workers.count,
        "device": "gpu" if scaling.use_gpu else "cpu",
        "steps": result.metrics["step"],
        "validation_loss": result.metrics["validation"],
    }


def _work(job: dict[str, Any]) -> None:
    devices.keep_to_reservation(job["threads"], get_device())
    detector = rebuild(*job["model"])
    trainer = Trainer(*detector.trainee(job["feed"]), get_device())
    if checkpoint := ray.train.get_checkpoint():
        trainer.load_state_dict(_read(checkpoint))
    if trainer.finished:
        return
    try:
        for progress in trainer.rounds(job["feed"]):
            _report(trainer, asdict(progress))
            if trainer.rank == 0:
                job["progress"].put(asdict(progress))  # plain data, or the queue's actor would import torch
    except InputError as error:  # reported rather than raised, since Ray would retry it
        _report(trainer, {"fault": str(error)})


def _report(trainer: Trainer, metrics: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if trainer.rank == 0:
            torch.save(trainer.state_dict(), Path(folder, STATE))
        ray.train.report(metrics, Checkpoint.from_directory(folder) if trainer.rank == 0 else None)


def _read(checkpoint: Any) -> dict[str, Any]:
    with checkpoint.filesystem.open_input_stream(f"{checkpoint.path}/{STATE}") as file:
        return torch.load(io.BytesIO(file.read()), "cpu", weights_only=True)


@contextmanager
def _relay(observe: Observer | None) -> Iterator[Queue]:
    """Carry progress from the first worker to the driver, where Ray Train has no hook."""
    queue = Queue(actor_options={"num_cpus": 0, "label_selector": capacity.on_node()})

    def drain() -> None:
        for fields in iter(queue.get, None):
            if observe:
                observe(Progress(**fields))

    thread = threading.Thread(target=drain, daemon=True)
    thread.start()
    try:
        yield queue
    finally:
        queue.put(None)
        thread.join()
        queue.shutdown(force=True)

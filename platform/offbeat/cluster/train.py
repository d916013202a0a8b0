"""Train any detector data-parallel on Ray Train, resuming from its last checkpoint."""

import hashlib
import io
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
from ray.train.torch import TorchTrainer, get_device
from ray.util.queue import Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from offbeat.cluster import runtime
from offbeat.cluster.datasets import TASK_CPUS
from offbeat.data import storage
from offbeat.detectors.contract import Detector
from offbeat.detectors.registry import rebuild
from offbeat.detectors.training import Feed, Observer, Trainer
from offbeat.errors import InputError

STATE = "trainer.pt"
MAX_FAILURES = 5


@dataclass(frozen=True)
class Workers:
    count: int = 1
    gpu: bool | None = None
    """One GPU each; by default, when the cluster has enough."""
    threads: int | None = None
    """By default, an equal share of the cluster's CPUs, up to four."""

    def scaling(self) -> tuple[ScalingConfig, int]:
        """Ray's description of these workers, and the threads that each runs."""
        cpus = runtime.count("CPU")
        gpu = runtime.count("GPU") >= self.count if self.gpu is None else self.gpu
        threads = self.threads or int(min(max(cpus // self.count, 1), 4))
        # Reserving less than they use leaves room for the data tasks that feed them, so a small machine cannot hang.
        reserved = 1.0 if gpu else max(min(threads - 2 * TASK_CPUS, cpus / self.count / 2), 0.01)
        resources = {"CPU": int(reserved) if reserved > 1 else reserved} | ({"GPU": 1} if gpu else {})
        # It also means that CPU workers packed on one node would fight over its cores.
        scaling = ScalingConfig(
            num_workers=self.count,
            use_gpu=gpu,
            resources_per_worker=resources,
            placement_strategy="PACK" if gpu else "SPREAD",
        )
        return scaling, threads


def train_on_ray(detector: Detector, feed: Feed, workers: Workers, runs: str, observe: Observer | None = None) -> None:
    """Update the detector's weights in place.

    A run in the folder `runs` with the same settings, starting weights and data is resumed.
    """
    runtime.require_shared(runs)
    manifest, tensors = detector.export()
    identity = repr((manifest.settings, manifest.tensors_sha256, feed.fingerprint()))
    scaling, threads = workers.scaling()
    run = RunConfig(
        name=hashlib.sha256(identity.encode()).hexdigest()[:16],
        storage_path=storage.absolute(runs),
        failure_config=FailureConfig(max_failures=MAX_FAILURES),
        checkpoint_config=CheckpointConfig(num_to_keep=2),
    )
    with _relay(observe) as progress:
        job = {"model": (manifest, tensors), "feed": feed, "threads": threads, "progress": progress}
        result: Any = TorchTrainer(_work, train_loop_config=job, scaling_config=scaling, run_config=run).fit()
    if fault := result.metrics.get("fault"):
        raise InputError(fault)
    detector.network.load_state_dict(_read(result.checkpoint)["network"])
    detector.network.eval()
    detector.provenance |= {
        "workers": workers.count,
        "device": "gpu" if scaling.use_gpu else "cpu",
        "steps": result.metrics["step"],
        "validation_loss": result.metrics["validation"],
    }


def _work(job: dict[str, Any]) -> None:
    torch.set_num_threads(job["threads"])
    detector = rebuild(*job["model"])
    trainer = Trainer(detector.network, detector.config, get_device())
    if checkpoint := ray.train.get_checkpoint():
        trainer.load_state_dict(_read(checkpoint))
    if trainer.finished:
        return
    try:
        for progress in trainer.rounds(job["feed"]):
            _report(trainer, asdict(progress))
            if trainer.rank == 0:
                job["progress"].put(progress)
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
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), False)
    queue = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})

    def drain() -> None:
        for progress in iter(queue.get, None):
            if observe:
                observe(progress)

    thread = threading.Thread(target=drain, daemon=True)
    thread.start()
    try:
        yield queue
    finally:
        queue.put(None)
        thread.join()
        queue.shutdown(force=True)

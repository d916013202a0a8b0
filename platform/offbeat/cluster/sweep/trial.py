"""One trial: train a detector with given settings, and report how it does as it goes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from ray import tune
from torch import Tensor

from offbeat.cluster.train import Workers, train_on_ray
from offbeat.corpus.shards import Corpus
from offbeat.data import storage
from offbeat.data.arrays import Floats
from offbeat.detectors.config import DetectorConfig
from offbeat.detectors.contract import Detector
from offbeat.detectors.dada.detector import Dada
from offbeat.detectors.dada.feed import WindowFeed
from offbeat.detectors.folder import Manifest
from offbeat.detectors.hardware import best_device
from offbeat.detectors.registry import detector_type, rebuild
from offbeat.detectors.training import Feed, Trainer
from offbeat.pipeline.fit import for_finetuning
from offbeat.pipeline.validation import Validation

RUNGS = 4
"""How often a trial reports, and so may be stopped."""


@dataclass(frozen=True)
class Recipe:
    """What all trials of a sweep share."""

    validation: Validation
    out: str
    base: tuple[Manifest, dict[str, Tensor]]
    """The DADA weights that trials fine-tune."""
    corpus: Corpus | None = None
    """With one, DADA's trials pre-train on it instead."""
    seeds: int = 1
    workers: int = 1
    gpu: bool = False

    def run(self, name: str, config: DetectorConfig) -> None:
        torch.set_num_threads(1)
        trial = tune.get_context().get_trial_id()
        started = [
            self._start(name, config.model_copy(update={"seed": config.seed + seed})) for seed in range(self.seeds)
        ]
        detectors = [detector for detector, _, _ in started]
        runs = [self._train(detector, feed, trial) for detector, feed, _ in started]
        for rung, finished in enumerate(map(all, zip(*runs, strict=True)), 1):
            for detector, _, values in started:
                if finished and isinstance(detector, Dada):
                    detector.finish_pretraining()
                detector.calibrate(values)
            if finished:
                detectors[0].save(storage.join(self.out, "trials", trial))
            tune.report(self._figures(detectors) | {"rung": RUNGS if finished else rung, "finished": finished})
            if finished:
                return

    def _start(self, name: str, config: DetectorConfig) -> tuple[Detector, Feed, Floats]:
        finetuning = name == Dada.name and not self.corpus
        detector = (
            for_finetuning(rebuild(*self.base), **config.model_dump()) if finetuning else detector_type(name)(config)
        )
        values = detector.begin_fit(self.validation.training.frame)
        detector.counters = self.validation.training.counters
        feed = WindowFeed(self.corpus, detector.config) if self.corpus and name == Dada.name else detector.feed(values)
        return detector, feed, values

    def _train(self, detector: Detector, feed: Feed, trial: str) -> Iterator[bool]:
        """Pauses at each rung, saying whether training is over. On Ray Train it runs in one go."""
        if self.workers > 1:
            train_on_ray(
                detector, feed, Workers(self.workers, self.gpu, threads=1), storage.join(self.out, "runs", trial)
            )
            yield True
            return
        trainer = Trainer(detector.network, detector.config, best_device())
        rounds = trainer.rounds(feed)
        for rung in range(1, RUNGS + 1):
            while not trainer.finished and trainer.steps_done * RUNGS < rung * detector.config.steps:
                next(rounds)
            yield trainer.finished

    def _figures(self, detectors: list[Detector]) -> dict[str, Any]:
        fused = ranked = list(map(self.validation.accuracy, detectors))
        figures = {}
        if isinstance(detectors[0], Dada):
            network = [
                self.validation.accuracy(rebuild(*detector.export(), memory_widths=())) for detector in detectors
            ]
            figures = {"network": float(np.mean(network)), "fused": float(np.mean(fused))}
            ranked = network if self.corpus else fused  # the memory hides what differs between networks
        return (
            {"objective": float(np.mean(ranked))}
            | figures
            | ({"spread": float(np.ptp(ranked))} if self.seeds > 1 else {})
        )

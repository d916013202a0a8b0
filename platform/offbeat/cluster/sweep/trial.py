"""One trial: train a detector with given settings, and report how it does as it goes."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from ray import tune
from torch import Tensor

from offbeat.cluster import devices
from offbeat.cluster.train import Workers, train_when_free
from offbeat.corpus.shards import Corpus
from offbeat.data import storage
from offbeat.detectors.config import DetectorConfig
from offbeat.detectors.contract import Detector
from offbeat.detectors.dada.detector import Dada
from offbeat.detectors.dada.feed import WindowFeed
from offbeat.detectors.folder import Manifest
from offbeat.detectors.registry import detector_type, rebuild
from offbeat.detectors.training import Feed, Trainer
from offbeat.hardware import best_device
from offbeat.pipeline.finetune import for_finetuning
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

    @property
    def trial_workers(self) -> Workers:
        return Workers(self.workers, self.gpu, threads=1)

    def run(self, name: str, config: DetectorConfig) -> None:
        devices.keep_to_reservation(1)
        trial = tune.get_context().get_trial_id()
        configs = [config.model_copy(update={"seed": config.seed + offset}) for offset in range(self.seeds)]
        detectors = [self._create(name, seeded) for seeded in configs]
        runs = [self._fit(detector, trial) for detector in detectors]
        for rung, finished in enumerate(map(all, zip(*runs, strict=True)), 1):
            if finished:
                detectors[0].save(storage.join(self.out, "trials", trial))
            figures = self._figures(detectors, finished)
            tune.report(figures | {"rung": RUNGS if finished else rung, "finished": finished})
            if finished:
                return

    def _create(self, name: str, config: DetectorConfig) -> Detector:
        if name == Dada.name and not self.corpus:
            return for_finetuning(rebuild(*self.base), **config.model_dump())
        return detector_type(name)(config)

    def _fit(self, detector: Detector, trial: str) -> Iterator[bool]:
        """As `fit_series`, but it pauses at each rung with the detector ready to score, and says if it is over."""
        values = detector.begin_fit(self.validation.training)
        if self.corpus and isinstance(detector, Dada):
            feed: Feed = WindowFeed(self.corpus, detector.config)
        else:
            feed = detector.feed(values)
        for finished in self._train(detector, feed, trial):
            if finished and isinstance(detector, Dada):
                detector.finish_pretraining()
            detector.calibrate(values)
            yield finished

    def _train(self, detector: Detector, feed: Feed, trial: str) -> Iterator[bool]:
        """Pauses at each rung, saying whether training is over. On Ray Train it runs in one go."""
        if self.workers > 1:
            train_when_free(detector, feed, self.trial_workers, storage.join(self.out, "runs", trial))
            yield True
            return
        trainer = Trainer(detector.network, detector.config, best_device())
        rounds = trainer.rounds(feed)
        for rung in range(1, RUNGS + 1):
            while not trainer.finished and trainer.steps_done * RUNGS < rung * detector.config.steps:
                next(rounds)
            yield trainer.finished

    def _figures(self, detectors: list[Detector], finished: bool) -> dict[str, float]:
        """Scoring is most of a trial on many channels, so what does not rank it waits for the last rung."""
        is_dada = isinstance(detectors[0], Dada)
        ranking = "network" if is_dada and self.corpus else "fused"  # the memory hides what differs between networks
        kinds = ["network", "fused"] if is_dada and finished else [ranking]
        accuracies = {kind: [self._accuracy(detector, kind) for detector in detectors] for kind in kinds}
        figures = {"objective": fmean(accuracies[ranking])}
        if is_dada:
            figures |= {kind: fmean(by_seed) for kind, by_seed in accuracies.items()}
        if self.seeds > 1:
            figures["spread"] = max(accuracies[ranking]) - min(accuracies[ranking])
        return figures

    def _accuracy(self, detector: Detector, kind: str) -> float:
        return self.validation.accuracy(
            rebuild(*detector.export(), memory_widths=()) if kind == "network" else detector
        )

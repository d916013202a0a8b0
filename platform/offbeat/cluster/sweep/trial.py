"""One trial: train a detector with given settings, and report how it does as it goes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, TypeAlias

from ray import tune
from torch import Tensor

from offbeat.cluster import devices
from offbeat.cluster.train import Workers, train_when_free
from offbeat.corpus.shards import Corpus
from offbeat.data import storage
from offbeat.data.arrays import Floats
from offbeat.detectors.config import DetectorConfig
from offbeat.detectors.contract import Detector
from offbeat.detectors.dada.detector import Dada
from offbeat.detectors.dada.feed import WindowFeed
from offbeat.detectors.folder import Manifest
from offbeat.detectors.registry import detector_type, load, rebuild
from offbeat.detectors.training import Feed, Trainer
from offbeat.hardware import best_device
from offbeat.pipeline.comparison import figures_of
from offbeat.pipeline.finetune import for_finetuning
from offbeat.pipeline.fit import fit_series
from offbeat.pipeline.objectives import Accuracy
from offbeat.pipeline.validation import Validation

RUNGS = 4
"""How often a trial reports, and so may be stopped."""

Exported: TypeAlias = tuple[Manifest, dict[str, Tensor]]
Accuracies: TypeAlias = dict[str, Accuracy]
"""The `objective`, and for DADA perhaps that of the `network` and of the `fused` score."""


@dataclass(frozen=True)
class Recipe:
    """What all trials of a sweep share."""

    validation: Validation
    out: str
    base: Exported
    """The DADA that trials start from."""
    corpus: Corpus | None = None
    """With one, DADA's trials pre-train on it instead."""
    seeds: int = 1
    workers: int = 1
    gpu: bool = False

    @property
    def trial_workers(self) -> Workers:
        return Workers(self.workers, self.gpu, threads=1)

    def run(self, name: str, config: DetectorConfig, trains: bool = True) -> None:
        """A DADA trial that does not train keeps the base's weights, and only scores in another way."""
        devices.keep_to_reservation(1)
        trial = tune.get_context().get_trial_id()
        detectors = [self._create(name, seeded) for seeded in with_seeds(config, self.seeds if trains else 1)]
        runs = [self._fit(detector, trial, trains) for detector in detectors]
        for rung, finished in enumerate(map(all, zip(*runs, strict=True)), 1):
            if finished:
                detectors[0].save(self.folder_of(trial))
            figures = figures_by_kind([self._accuracies(detector, finished) for detector in detectors])
            tune.report(figures | {"rung": RUNGS if finished else rung, "finished": finished})
            if finished:
                return

    def measure_default(self, name: str, config: DetectorConfig) -> Accuracies:
        """What `offbeat fit` makes of the training rows. DADA's is the base, with no weight or setting changed."""
        devices.keep_to_reservation(1)
        detector = rebuild(*self.base) if name == Dada.name else detector_type(name)(config)
        fit_series(detector, self.validation.training[0], self._train_whole)
        return self._accuracies(detector, finished=True)

    def fit_to_all_rows(self, name: str, config: DetectorConfig, trial: str | None) -> Exported:
        """DADA keeps the weights that were judged: the trial's, or with None the base's. The others train again."""
        devices.keep_to_reservation(1)
        if name == Dada.name:
            detector = rebuild(*self.base) if trial is None else load(self.folder_of(trial))
        else:
            detector = detector_type(name)(config)
        fit_series(detector, self.validation.whole[0], self._train_whole)
        return detector.export()

    def folder_of(self, trial: str) -> str:
        return storage.join(self.out, "trials", trial)

    def _create(self, name: str, config: DetectorConfig) -> Detector:
        if name == Dada.name and not self.corpus:
            return for_finetuning(rebuild(*self.base), **config.model_dump())
        return detector_type(name)(config)

    def _fit(self, detector: Detector, trial: str, trains: bool) -> Iterator[bool]:
        """As `fit_series`, but it pauses at each rung with the detector ready to score, and says if it is over."""
        values = detector.begin_fit(self.validation.training[0])
        for finished in self._train(detector, values, trial) if trains else [True]:
            if finished and isinstance(detector, Dada):
                detector.finish_pretraining()
            detector.calibrate(values)
            yield finished

    def _train(self, detector: Detector, values: Floats, trial: str) -> Iterator[bool]:
        """Pauses at each rung, saying whether training is over. On Ray Train it runs in one go."""
        on_corpus = self.corpus and isinstance(detector, Dada) and WindowFeed(self.corpus, detector.config)
        feed = on_corpus or detector.feed(values)
        if self.workers > 1:
            self._train_whole(detector, feed, trial)
            yield True
            return
        trainer = Trainer(detector.network, detector.config, best_device())
        rounds = trainer.rounds(feed)
        for rung in range(1, RUNGS + 1):
            while not trainer.finished and trainer.steps_done * RUNGS < rung * detector.config.steps:
                next(rounds)
            yield trainer.finished

    def _train_whole(self, detector: Detector, feed: Feed, run: str = "fits") -> None:
        if self.workers > 1:
            train_when_free(detector, feed, self.trial_workers, storage.join(self.out, "runs", run))
        else:
            detector.train(feed)

    def _accuracies(self, detector: Detector, finished: bool) -> Accuracies:
        """Scoring is most of a trial on many channels, so what does not rank it waits for the last rung."""
        if not isinstance(detector, Dada) or self.validation.objective != "vus-pr":
            return {"objective": self.validation.accuracy(detector)}
        ranking = "network" if self.corpus else "fused"  # nearest windows hide how networks differ
        found = {
            kind: self.validation.accuracy(
                rebuild(*detector.export(), memory_widths=()) if kind == "network" else detector
            )
            for kind in (["network", "fused"] if finished else [ranking])
        }
        return found | {"objective": found[ranking]}


def with_seeds(config: DetectorConfig, count: int) -> list[DetectorConfig]:
    return [config.model_copy(update={"seed": config.seed + offset}) for offset in range(count)]


def figures_by_kind(by_seed: Sequence[Accuracies]) -> dict[str, Any]:
    means = {kind: fmean(one[kind].value for one in by_seed) for kind in by_seed[0]}
    return means | figures_of([one["objective"] for one in by_seed])

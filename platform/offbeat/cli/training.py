"""Where `fit` and `finetune` train."""

from offbeat.cli.cluster import Cluster
from offbeat.cli.terminal import print_progress
from offbeat.cluster.tracking.tracker import Tracker
from offbeat.data import storage
from offbeat.detectors.contract import Detector
from offbeat.detectors.training import Feed, Observer, Progress
from offbeat.pipeline.fit import Train


def observer(tracker: Tracker | None) -> Observer:
    def observe(progress: Progress) -> None:
        print_progress(progress)
        if tracker:
            tracker.progress(progress)

    return observe


def training(
    workers: int | None, gpu: bool | None, out: str, cluster: Cluster, tracker: Tracker | None = None
) -> Train:
    """In this process, or with `workers` on Ray Train."""

    def train(detector: Detector, feed: Feed) -> None:
        if workers is None:
            detector.train(feed, observer(tracker))
            return
        from offbeat.cluster.train import Workers, train_on_ray

        with cluster.connect():
            train_on_ray(detector, feed, Workers(workers, gpu), storage.join(out, "runs"), observer(tracker))

    return train

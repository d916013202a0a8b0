"""Where `fit` and `finetune` train."""

from offbeat.cli.cluster import Cluster
from offbeat.cli.terminal import print_progress
from offbeat.data import storage
from offbeat.detectors.contract import Detector
from offbeat.detectors.training import Feed
from offbeat.pipeline.fit import Train


def training(workers: int | None, gpu: bool | None, out: str, cluster: Cluster) -> Train:
    """In this process, or with `workers` on Ray Train."""

    def train(detector: Detector, feed: Feed) -> None:
        if workers is None:
            detector.train(feed, print_progress)
            return
        from offbeat.cluster.train import Workers, train_on_ray

        with cluster.connect():
            train_on_ray(detector, feed, Workers(workers, gpu), storage.join(out, "runs"), print_progress)

    return train

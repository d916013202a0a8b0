"""Pre-train DADA on a corpus: its two networks on windows, and its alarm head on labelled series."""

from typing import Any, Literal, TypeAlias

from offbeat.cluster.datasets import numbers
from offbeat.cluster.feed import StreamedFeed, StreamedReplayFeed
from offbeat.cluster.train import Workers, train_on_ray
from offbeat.corpus.shards import Corpus
from offbeat.detectors.dada.bags import BagFeed, Bags, generated_bags, labelled_bags
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.detector import Dada
from offbeat.detectors.dada.feed import Segments
from offbeat.detectors.training import Observer

Part: TypeAlias = Literal["network", "stream-network", "alarm-head"]

SERIES_PER_TASK = 200
SHARDS_PER_TASK = 20


def pretrain(
    detector: Dada,
    parts: set[Part],
    corpus: Corpus | None,
    workers: Workers,
    runs: str,
    observe: Observer | None = None,
) -> None:
    """Train these parts from random weights, and calibrate. With no corpus, the generators serve alone."""
    config, kept = detector.config, detector.provenance
    windows = _credit(corpus, corpus.domains, sum(shard.points for shard in corpus.shards)) if corpus else {}
    if "network" in parts:
        detector.reset_network()
        detector.provenance = {}
        train_on_ray(detector, StreamedFeed(corpus or Segments(), config), workers, runs, observe)
        others = {name: value for name, value in kept.items() if name in ("stream_network", "alarm_head")}
        kept = detector.provenance | windows | others
    if "stream-network" in parts:
        detector.reset_stream_network()
        detector.provenance = {}
        train_on_ray(detector, StreamedReplayFeed.of(corpus or Segments(), config), workers, runs, observe)
        kept = kept | {"stream_network": detector.provenance | windows}
    if "alarm-head" in parts:
        detector.reset_alarm_head()
        detector.provenance = {}
        train_on_ray(detector, BagFeed.of(_make_bags(corpus, config), config), workers, runs, observe)
        shards = corpus.labelled if corpus else ()
        credit = _credit(corpus, sorted({shard.domain for shard in shards}), sum(shard.points for shard in shards))
        kept = kept | {"alarm_head": detector.provenance | credit}
    detector.provenance = kept
    detector.finish_pretraining()


def _credit(corpus: Corpus | None, domains: list[str], points: int) -> dict[str, Any]:
    return {"corpus": corpus.fingerprint()[:16], "corpus_domains": domains, "corpus_points": points} if corpus else {}


def _make_bags(corpus: Corpus | None, config: DadaConfig) -> list[Bags]:
    """With Ray Data. Each task takes some generated series, or some of the corpus's labelled shards."""
    generated, shards = range(config.head_training.generated_series), corpus.labelled if corpus else ()
    tasks: list[Any] = [generated[start : start + SERIES_PER_TASK] for start in generated[::SERIES_PER_TASK]]
    tasks += [shards[start : start + SHARDS_PER_TASK] for start in range(0, len(shards), SHARDS_PER_TASK)]

    def make(row: dict[str, Any]) -> list[dict[str, Any]]:
        if isinstance(task := tasks[row["id"]], range):
            found = [generated_bags(number, config) for number in task]
        else:
            assert corpus is not None
            series = ((shard.domain, one) for shard in task for one in corpus.read_labelled(shard))
            found = [bags for domain, one in series for bags in labelled_bags(domain, one, config)]
        return [bags.to_row() for bags in found]

    return list(map(Bags.from_row, numbers(range(len(tasks))).flat_map(make).take_all()))

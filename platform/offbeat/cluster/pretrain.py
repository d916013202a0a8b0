"""Pre-train DADA on a corpus."""

from offbeat.cluster.feed import StreamedFeed
from offbeat.cluster.train import Workers, train_on_ray
from offbeat.corpus.shards import Corpus
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.detector import Dada
from offbeat.detectors.dada.feed import Segments
from offbeat.detectors.training import Observer


def pretrain(
    config: DadaConfig, corpus: Corpus | None, workers: Workers, runs: str, observe: Observer | None = None
) -> Dada:
    """A calibrated detector, trained from random weights. With no corpus, the generator serves alone."""
    detector = Dada(config)
    detector.reset_network()
    train_on_ray(detector, StreamedFeed(corpus or Segments(), config), workers, runs, observe)
    if corpus:
        detector.provenance |= {
            "corpus": corpus.fingerprint()[:16],
            "corpus_domains": corpus.domains,
            "corpus_points": sum(shard.points for shard in corpus.shards),
        }
    detector.finish_pretraining()
    return detector

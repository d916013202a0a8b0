"""The papers' ablations at a small budget, and whether fine-tuning helps."""

import numpy as np
from common import accuracy, arguments, chance, chosen, show

import offbeat
from offbeat.corpus.shards import Corpus
from offbeat.detectors.dada.feed import WindowFeed
from offbeat.pipeline.evaluate import read_cases
from offbeat.pipeline.finetune import finetune, for_finetuning

SMALL_PAPER = {"width": 64, "layers": 3, "pool": (4, 8, 16, 32, 48, 64), "steps": 1500}
DADA = {
    "as published": {},
    "as published, another seed": {"seed": 1},
    "one bottleneck": {"pool": (32,), "top_k": 1},
    "error maximised directly": {"adversary": "maximise"},
    "one decoder": {"decoders": "single"},
    "one decoder, no adversary": {"decoders": "single", "adversary": "maximise"},
    "one domain (weather)": {},
}
MAF_LSTM = {
    "default": {},
    "another seed": {"seed": 1},
    "one scale": {"scales": (32,)},
    "equal weights": {"fusion": "equal"},
    "Euclidean distance": {"distance": "euclidean"},
    "covariance kept up to date": {"adaptation_rows": 2000},
}


def short_cases(options):
    return [case for case in read_cases(options.data, "univariate") if len(case.labels) <= 20_000]


def dada(options):
    corpus, short = Corpus.open(options.corpus), short_cases(options)
    for name, settings in chosen(DADA, options.rows).items():
        detector = offbeat.create("dada", "paper", **SMALL_PAPER | settings)
        detector.reset_network()
        detector.train(WindowFeed(corpus.only(["weather"]) if "domain" in name else corpus, detector.config))
        detector.finish_pretraining()
        yield name, [accuracy(case, detector.decision_function(case.values)) for case in short]
    yield "chance", list(map(chance, short))


def maf_lstm(options):
    cases = [case for case in read_cases(options.data, "multivariate") if len(case.labels) <= 3000]
    for name, settings in chosen(MAF_LSTM, options.rows).items():
        fitted = (
            offbeat.create("maf-lstm", steps=500, **settings).fit(case.values[: case.train_rows]) for case in cases
        )
        yield (
            name,
            [accuracy(case, one.decision_function(case.values)) for case, one in zip(cases, fitted, strict=True)],
        )
    yield "chance", list(map(chance, cases))


def finetuning(options):
    cases = [case for case in short_cases(options) if case.train_rows >= 2000][::2]
    yield "shipped", [accuracy(case, offbeat.load().decision_function(case.values)) for case in cases]
    figures = []
    for case in cases:
        finetune(detector := for_finetuning(offbeat.load()), [case.values[: case.train_rows]])
        figures.append(accuracy(case, detector.decision_function(case.values)))
    yield "fine-tuned on each file's history", figures


def main():
    options = arguments(__doc__, corpus="runs/corpus", only="", rows="")
    for study in (dada, maf_lstm, finetuning):
        if options.only in ("", study.__name__):
            rows = study(options)
            show([{study.__name__: name, "files": len(figures), "VUS-PR": np.mean(figures)} for name, figures in rows])


if __name__ == "__main__":
    main()

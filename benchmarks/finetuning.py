"""Do labels pay? A model that never saw a source is tuned on one of its folds, and pages on the other.

Run it under scripts/loopback. `--base` names such a model, if it has been trained already.
"""

import subprocess
import tempfile
import time
from dataclasses import replace

import numpy as np
from common import arguments, show

import offbeat
from offbeat.alarms.rules import Rules
from offbeat.data.options import ReadOptions
from offbeat.metrics.paging import PagingCounts, paging_counts
from offbeat.pipeline.detect import score_all
from offbeat.pipeline.evaluate import list_entries, read_cases

SUITE = "operations"

options = arguments(__doc__, source="WSD", base="", folds="0,1", every=1)


def run(*words):
    subprocess.run(["offbeat", *map(str, words)], check=True)


def pretrain_without_source(work):
    others = {entry["source"] for entry in list_entries(options.data, SUITE)} - {options.source}
    domains = [word for source in sorted(others) for word in ("--domain", source)]
    run("corpus", options.data, "--suite", SUITE, "--synthetic", 0, "--out", f"{work}/corpus")
    head = ["--only", "alarm-head", "--workers", 1, "--threads", 1]
    run("pretrain", "--corpus", f"{work}/corpus", *domains, *head, "--out", f"{work}/base")
    return f"{work}/base"


def paging(model, cases):
    """As `offbeat evaluate --protocol causal` gives it, without its other measures."""
    detector = offbeat.load(model)
    counts = []
    for case in cases:
        (scored,) = score_all([replace(case.series, labels=None)], detector, Rules(), ReadOptions())
        counts.append(paging_counts(case.series.seconds, case.labels, scored.scores > 1))
    return PagingCounts(*np.sum(counts, 0)).measures()


def compare(base, fold, cases, out):
    own, other = ([case for case in cases if (int(float(case.fold)) == fold) == is_own] for is_own in (True, False))
    started = time.perf_counter()
    run("finetune", *(f"{options.data}/{case.file}" for case in own[:: options.every]), "--model", base, "--out", out)
    seconds, before, after = time.perf_counter() - started, paging(base, other), paging(out, other)
    figures = {f"{name} {when}": one[name] for name in before for when, one in (("before", before), ("after", after))}
    return {"tuned on fold": fold, "gain": after["paging F1"] - before["paging F1"], **figures, "seconds": seconds}


with tempfile.TemporaryDirectory() as work:
    base = options.base or pretrain_without_source(work)
    cases = [case for case in read_cases(options.data, SUITE) if case.source == options.source]
    show([compare(base, int(fold), cases, f"{work}/tuned-{fold}") for fold in options.folds.split(",")])

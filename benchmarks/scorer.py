"""The default scorer without each of its parts.

`--folds` names the two models that each left out one fold of the operations suite, as in runs/fold-{fold}. A third
of that suite is replayed.
"""

from functools import cache

import numpy as np
import pandas as pd
from common import accuracy, arguments, show

import offbeat
from offbeat.corpus.calendars import generate_metric
from offbeat.detectors.registry import rebuild
from offbeat.metrics.flags import event_f1
from offbeat.pipeline.evaluate import evaluate, read_cases, summarise_paging

NEVER = 1e6
WITHOUT = {
    "nothing": {},
    "the alarm head and all that follows": {"alarm_head.enabled": False},
    "plain deviations": {f"alarm_head.plain_{kind}": NEVER for kind in ("row", "mean", "abrupt", "flat")},
    "the shape's support": {"weighing.shape_weight": 0, "weighing.live_shape_weight": 0, "alarm_head.line": -1.5},
    "trust in the calendar": {"weighing.trusted_shape_ratio": 1},
    "routine evidence": {"routine.margin": 0},
    "standing out": {"weighing.certain_shape_ratio": 1},
    "foreseen edges": {"weighing.foreseen_jump": NEVER},
    "the network": {"fusion.head_weight": 0, "live_fusion.stream_weight": 0},
    "single rows": {f"fusion.{kind}_weight": 0 for kind in ("spikiness", "outlier", "lone", "lone_alarm")},
    "relations": {"relations.weight": 0},
}
OFFLINE_ONLY = ("standing out", "foreseen edges", "single rows", "relations")

options = arguments(__doc__, folds=None, metrics=60, only="")
short = {
    "univariate": [case for case in read_cases(options.data, "univariate") if len(case.labels) <= 20_000],
    "multivariate": [case for case in read_cases(options.data, "multivariate") if len(case.labels) <= 3000],
}
operations = list(read_cases(options.data, "operations"))[::3] if options.folds else []


def clean_metric(seed):
    metric = generate_metric(np.random.default_rng([2027, seed]))
    return pd.Series(metric.noise(metric.mean), pd.to_datetime(metric.seconds, unit="s"))[metric.present]


@cache
def without(part, folder=None):
    detector = rebuild(*offbeat.load(folder).export(), **WITHOUT[part])
    if not folder:  # streams keep their own prior
        detector.finish_pretraining()
    return detector


def figures(part):
    row, detector = {"without": part}, without(part)
    for suite, cases in short.items():
        scores = [(case, detector.decision_function(case.values)) for case in cases]
        row[f"{suite} VUS-PR"] = np.mean([accuracy(case, found) for case, found in scores])
        row[f"{suite} event F1"] = np.mean([event_f1(case.labels, found > 1) for case, found in scores])
    metrics = [one for one in map(clean_metric, range(options.metrics)) if len(one) >= 100]
    late = sum((offbeat.detect(one, detector).events.start >= one.index[len(one) // 3]).sum() for one in metrics)
    row["false events per 10,000"] = 10_000 * late / sum(len(one) - len(one) // 3 for one in metrics)
    if operations and part not in OFFLINE_ONLY:
        records = evaluate(operations, lambda case: without(part, options.folds.format(fold=case.fold)), "causal")
        row |= summarise_paging(pd.DataFrame(records)).iloc[-1][["paging F1", "false pages/week"]].to_dict()
    return row


show([figures(part) for part in WITHOUT if options.only in part])

"""MSL under each paper's own protocol: all 27 series joined end to end, with one model."""

import numpy as np
from common import arguments, show

import offbeat
from offbeat.metrics import ranking
from offbeat.metrics.flags import affiliation_f1, point_adjusted_f1
from offbeat.pipeline.evaluate import read_cases

SHARES = (0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2)

options = arguments(__doc__, paper_dada="runs/paper")
cases = list(read_cases(options.data, "msl"))
train = np.concatenate([case.values[: case.train_rows] for case in cases])
test = np.concatenate([case.values[case.train_rows :] for case in cases])
labels = np.concatenate([case.labels[case.train_rows :] for case in cases])


def row(name, scores, measure, shares, published):
    """With several shares of rows to flag, the test labels pick the best."""
    ranks, random = ranking.untie(scores), ranking.untie(np.zeros(len(scores)))

    def best(order):
        return 100 * max(measure(labels, order > (1 - share) * len(order)) for share in shares)

    buffer = ranking.buffer_for(test[:, 0])
    return {
        "detector": name,
        "measure": measure.__name__,
        "threshold": "top 1%" if len(shares) == 1 else "picked on test labels",
        "published": published,
        "measured": best(ranks),
        "chance": best(random),
        "VUS-PR": ranking.vus(labels, ranks, buffer)[0],
        "chance VUS-PR": ranking.vus(labels, random, buffer)[0],
    }


transformer = offbeat.create("anomaly-transformer", "paper", width=64, steps=400, batch_size=32).fit(train)
forecaster = offbeat.create("maf-lstm", "paper").fit(train)
show(
    [
        row("anomaly-transformer", transformer.decision_function(test), point_adjusted_f1, [0.01], 93.59),
        row("maf-lstm", forecaster.decision_function(test), point_adjusted_f1, SHARES, 90.93),
        row(
            "dada, paper", offbeat.load(options.paper_dada).decision_function(test[:, 0]), affiliation_f1, SHARES, 78.48
        ),
        row("dada, default", offbeat.load().decision_function(test[:, 0]), affiliation_f1, SHARES, 78.48),
    ]
)

"""Is what a label-free sweep leaves as good as the default, on the true labels? Run it under scripts/loopback."""

import tempfile

from common import accuracy, arguments, chosen, show

import offbeat
from offbeat.cluster.runtime import connect
from offbeat.cluster.sweep.search import Effort, spaces_for, sweep
from offbeat.cluster.sweep.trial import Recipe
from offbeat.data.reader import read
from offbeat.pipeline.evaluate import AS_GIVEN, read_cases
from offbeat.pipeline.validation import Validation

options = arguments(__doc__, detector="maf-lstm", trials=8, steps=500, rows="")
# The first file of each source that has enough history; the sweep sees that history alone.
firsts = {
    case.source: case
    for case in reversed(list(read_cases(options.data, "univariate")))
    if 1000 <= case.train_rows <= 8000
}


def compare(case):
    history = case.values[: case.train_rows]
    with tempfile.TemporaryDirectory() as out:
        recipe = Recipe(Validation.split(read(history, AS_GIVEN).series[0], None), out, offbeat.load().export())
        board = sweep(
            recipe,
            spaces_for([options.detector], recipe, "default", {"steps": options.steps}),
            Effort(options.trials, None),
            len,
        )
        detectors = {
            "default": offbeat.create(options.detector, steps=options.steps).fit(history),
            "winner": offbeat.load(f"{out}/model"),
        }
    return {"source": case.source, "kept the baseline": bool(board.baseline[0])} | {
        name: accuracy(case, one.decision_function(case.values)) for name, one in detectors.items()
    }


with connect():
    rows = [compare(case) for case in chosen(dict(list(firsts.items())[-5:]), options.rows).values()]
show(
    [
        *rows,
        {"source": "mean", "kept the baseline": ""}
        | {name: sum(row[name] for row in rows) / len(rows) for name in ("default", "winner")},
    ]
)

"""Accuracy and speed of the default detector beside a baseline and peers, in one run.

`--baseline` is a Python file with `score(values)`. `--peers` is the Python of an environment that has
granite-tsfm, stumpy and pyod; they run on a small sample, since TSPulse scores under a hundred points a second.
"""

import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import accuracy, arguments, show, timed

import offbeat
from offbeat.metrics.ranking import buffer_for
from offbeat.pipeline.evaluate import read_cases

options = arguments(__doc__, baseline=None, peers=None, paper_dada=None)
cases = [case for case in read_cases(options.data) if case.suite != "msl"]
univariate = [case for case in cases if case.suite == "univariate"]
groups = {"univariate": univariate, "multivariate": [case for case in cases if case.suite == "multivariate"]}
sample = [case for case in univariate if len(case.labels) <= 2300]
scorers = {"offbeat": offbeat.load().decision_function}
if options.baseline:
    sys.path.insert(0, str(Path(options.baseline).parent))
    scorers["baseline"] = runpy.run_path(options.baseline)["score"]


def row(name, group, members, results):
    scores, seconds = zip(*results, strict=True)
    rate = sum(case.values.size for case in members) / sum(seconds)
    figure = np.mean([accuracy(case, found) for case, found in zip(members, scores, strict=True)])
    return {"files": f"{len(members)} {group}", "detector": name, "VUS-PR": figure, "points/s": rate}


def in_process(name, score, group, members):
    score(members[0].values)
    return row(name, group, members, [timed(score, case.values) for case in members])


def peer(name, group, members):
    with tempfile.TemporaryDirectory() as folder:
        for number, case in enumerate(members):
            np.savez(Path(folder, f"{number}.npz"), values=case.values[:, 0], period=buffer_for(case.values[:, 0]))
        subprocess.run([options.peers, Path(__file__).with_name("peers.py"), name, folder], check=True)
        files = [np.load(Path(folder, f"{number}.npz")) for number in range(len(members))]
        return row(name, group, members, [(file["scores"], file["seconds"]) for file in files])


rows = [in_process(name, score, group, members) for group, members in groups.items() for name, score in scorers.items()]
medium = [case for case in univariate if len(case.labels) <= 20_000]
rows.append(in_process("offbeat", scorers["offbeat"], "up to 20,000 rows", medium))
if options.paper_dada:
    rows.append(
        in_process("dada, paper", offbeat.load(options.paper_dada).decision_function, "up to 20,000 rows", medium)
    )
if options.peers:
    rows += [peer(name, "up to 20,000 rows", medium) for name in ("matrix_profile", "isolation_forest")]
    rows += [
        in_process("offbeat", scorers["offbeat"], "up to 2,300 rows", sample),
        peer("tspulse", "up to 2,300 rows", sample),
    ]
show(rows)

"""How DADA's accuracy grows with steps, width and pool. Run it under scripts/loopback.

Each row is one pre-training trial of `offbeat sweep`, which sees only a generated series. The trial's model is then
measured on the univariate suite, zero-shot.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import OFFBEAT, accuracy, arguments, chosen, show, timed

import offbeat
from offbeat.corpus.example import web_service
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.registry import rebuild
from offbeat.pipeline.evaluate import read_cases
from offbeat.pipeline.finetune import without_history

TRIALS = {
    "1,500 steps": {},
    "1,500 steps, another seed": {"seed": 1},
    "300 steps": {"steps": 300},
    "5,000 steps": {"steps": 5000},
    "width 32": {"width": 32},
    "width 128": {"width": 128},
    "one bottleneck": {"pool": (32,), "top_k": 1},
    "six bottlenecks": {"pool": (4, 8, 16, 32, 48, 64), "top_k": 3},
}


def pretrain(settings, folder):
    """Every searched setting is fixed, so the one trial is the wanted one."""
    fixed = DadaConfig(**{"steps": 1500} | settings).model_dump(mode="json")
    names = {*DadaConfig.search_space, *settings, "steps"}
    web_service().iloc[:4000, :2].to_csv(series := Path(folder, "series.csv"), index=False)
    sweep = ["sweep", series, "--corpus", options.corpus, "--trials", "1", "--seeds", "1", "--out", Path(folder, "out")]
    sweep += [f"--set={name}={fixed[name]}" for name in sorted(names)]
    subprocess.run([*OFFBEAT, *sweep], check=True, stdout=subprocess.DEVNULL)
    (model,) = Path(folder, "out", "trials").glob("*/config.json")
    return without_history(offbeat.load(model.parent))


def row(name, detector, seconds=np.nan):
    versions = {
        "network alone": rebuild(*detector.export(), memory_widths=(), alarm_head={"enabled": False}),
        "whole detector": detector,
    }
    figures = {
        kind: np.mean([accuracy(case, version.decision_function(case.values)) for case in cases])
        for kind, version in versions.items()
    }
    parameters = sum(weights.numel() for weights in detector.network.parameters())
    return {"network": name, "parameters": parameters, **figures, "sweep, s": seconds}


options = arguments(__doc__, corpus="runs/corpus", rows="")
cases = list(read_cases(options.data, "univariate"))
rows = [row("shipped", offbeat.load()), row("no network", rebuild(*offbeat.load().export(), fusion={"head_weight": 0}))]
rows[-1] |= {"parameters": 0, "network alone": np.nan}
for name, settings in chosen(TRIALS, options.rows).items():
    with tempfile.TemporaryDirectory() as folder:
        rows.append(row(name, *timed(pretrain, settings, folder)))
        print(rows[-1], file=sys.stderr)
show(rows)

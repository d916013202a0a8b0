"""A sweep's trials on storage, which let it resume and make its leaderboard."""

import json
from collections.abc import Callable
from typing import Any

import pandas as pd
from ray import tune
from ray.tune.experiment import Trial

from offbeat.cluster.sweep.space import Space
from offbeat.data import storage

FIGURES = ("objective", "network", "fused", "spread")


def read_trials(out: str) -> list[dict[str, Any]]:
    folder = storage.join(out, "trials")
    names = storage.list_files(folder, recursive=False)
    return [json.loads(storage.read_bytes(storage.join(folder, name))) for name in names]


class Recorder(tune.Callback):
    """Writes a trial down once it has ended, so an interrupted one leaves nothing and is run again."""

    def __init__(self, out: str, detector: str, space: Space, say: Callable[[str], None]) -> None:
        self._out, self._detector, self._space, self._say = out, detector, space, say

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        result = trial.last_result
        if "fault" in result:
            self._write(trial, "failed", {"fault": result["fault"]})
        else:
            figures = {name: result[name] for name in FIGURES if name in result}
            self._write(trial, "finished" if result["finished"] else "stopped", figures)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._write(trial, "failed", {"fault": "The trial's process died."})

    def _write(self, trial: Trial, status: str, outcome: dict[str, Any]) -> None:
        record = {"trial": trial.trial_id, "detector": self._detector, "status": status, **outcome}
        record |= {"seconds": trial.last_result.get("time_total_s", 0), "point": trial.config}
        record |= {"settings": self._space.settings(trial.config)}
        storage.write_bytes(storage.join(self._out, "trials", f"{trial.trial_id}.json"), json.dumps(record).encode())
        self._say(f"{self._detector} trial {status}: {outcome.get('fault') or format(outcome['objective'], '.3f')}")


def leaderboard(trials: list[dict[str, Any]]) -> tuple[pd.DataFrame, list[str]]:
    """Finished trials by objective, then the rest; and which columns are settings."""
    board = pd.DataFrame(trials).reindex(columns=["detector", *FIGURES, "status", "seconds", "trial", "fault"])
    settings = pd.DataFrame(
        [{name: _text(value) for name, value in trial["settings"].items()} for trial in trials], dtype="str"
    )
    board = board.drop(columns=[name for name in (*FIGURES[1:], "fault") if board[name].isna().all()]).join(settings)
    order = board.assign(finished=board.status == "finished").sort_values(["finished", "objective"], ascending=False)
    return board.loc[order.index].reset_index(drop=True), list(settings)


def in_brief(board: pd.DataFrame) -> list[dict[str, Any]]:
    """For a terminal: a leaderboard's rows with the settings, and any fault, in one cell."""
    figures = ["detector", *FIGURES, "status"]
    rows = []
    for _, trial in board.drop(columns=["seconds", "trial"]).iterrows():
        rest = trial.drop(figures, errors="ignore").dropna()
        settings = " ".join(f"{name}={value}" for name, value in rest.items())
        rows.append(trial.filter(figures).to_dict() | {"settings": settings})
    return rows


def _text(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else "auto" if value is None else str(value)

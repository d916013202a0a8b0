"""A sweep's page: the leaderboard, and the objective against each setting."""

import math
from typing import Any

import numpy as np
import pandas as pd

from offbeat.data.storage import Location
from offbeat.report.pages import write_page

MAX_TICKS = 6


def write_leaderboard(board: pd.DataFrame, settings: list[str], objective: str, out: Location) -> None:
    """`board` has a row for each trial, the best first, with its settings as text in the columns `settings`."""
    plots = [
        _plot(f"{detector}: {setting}", trials.dropna(subset=setting), setting, board.index[0])
        for detector, trials in board.dropna(subset="objective").groupby("detector")
        for setting in settings
        if trials[setting].nunique() > 1
    ]
    cells = board.round(3).astype(object).where(board.notna(), "")
    write_page("leaderboard.html", out, title="Sweep", objective=objective, board=cells, plots=plots)


def _plot(title: str, trials: pd.DataFrame, setting: str, winner: int) -> dict[str, Any]:
    """Positions run from 0 to 1. Values are spaced by rank, which suits lists and logarithmic ranges alike."""
    numbers = pd.to_numeric(trials[setting], errors="coerce").fillna(trials[setting].str.len())
    labels = list(dict.fromkeys(trials[setting][numbers.sort_values().index]))
    places = dict(zip(labels, np.linspace(0.12, 0.85, len(labels)), strict=True))
    low, high = trials.objective.min(), trials.objective.max()
    points = [
        {
            "x": places[trial[setting]],
            "y": (trial.objective - low) / (high - low or 1),
            "label": f"{trial[setting]}: {trial.objective:.3f}",
            "kind": "winner" if index == winner else trial.status,
        }
        for index, trial in trials.iterrows()
    ]
    ticks = [(places[label], label) for label in labels[:: math.ceil(len(labels) / MAX_TICKS)]]
    return {"title": title, "points": points, "ticks": ticks, "low": low, "high": high}

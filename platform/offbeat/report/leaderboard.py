"""The page of a sweep or a fine-tune: the verdict, the leaderboard, and the objective against each setting."""

import shlex
from typing import Any

import pandas as pd

from offbeat.data import storage
from offbeat.data.storage import Location
from offbeat.data.writer import write_table
from offbeat.pipeline.comparison import FIGURES, Leaderboard
from offbeat.report import style
from offbeat.report.pages import write_page
from offbeat.report.verdict import verdict

PAGE, TABLE = "leaderboard.html", "leaderboard.csv"
MARKERS = {
    "stopped": {"color": style.MUTED, "symbol": "circle-open", "size": 8},
    "finished": {"color": style.BLUE, "symbol": "circle", "size": 8},
    "baseline": {"color": style.AMBER, "symbol": "square", "size": 10},
    "winner": {"color": style.RED, "symbol": "star", "size": 14},
}
LOG_RATIO = 10


def write_leaderboard(leaderboard: Leaderboard, objective: str, model: str, folder: Location) -> None:
    """The page and the table. `objective` describes the measure, and `model` is the winner's folder."""
    board, settings = leaderboard.table, leaderboard.settings
    roles = board.status.mask(board.baseline, "baseline").mask(board.winner, "winner")
    plots = [
        {"title": f"{detector}: {setting}", "figure": _figure(trials.dropna(subset=setting), setting, roles)}
        for detector, trials in board.dropna(subset="objective").groupby("detector")
        for setting in settings
        if trials[setting].nunique() > 1
    ]
    rows = [
        trial.dropna().to_dict()
        | {"marks": [mark for mark in ("winner", "baseline") if trial[mark]], "settings": trial[settings].dropna()}
        for _, trial in board.iterrows()
    ]
    write_page(
        PAGE,
        storage.join(folder, PAGE),
        title="Leaderboard",
        objective=objective,
        verdict=verdict(leaderboard),
        command=None if leaderboard.winner is None else command_for(model),
        figures=[name for name in FIGURES if name in board],
        rows=rows,
        plots=plots,
    )
    write_table(board, storage.join(folder, TABLE))


def remove_leaderboard(folder: Location) -> None:
    for outdated in filter(storage.exists, (storage.join(folder, name) for name in (TABLE, PAGE))):
        storage.delete(outdated)


def command_for(model: str) -> str:
    return f"offbeat detect FILE --model {shlex.quote(storage.shown(model))}"


def in_brief(board: pd.DataFrame) -> list[dict[str, Any]]:
    """For a terminal: a leaderboard's rows with the settings, and any fault, in one cell."""
    figures = ["detector", *FIGURES]
    rows = []
    for _, trial in board.iterrows():
        status = ", ".join(mark for mark in ("winner", "baseline") if trial[mark]) or trial.status
        rest = trial.drop([*figures, "status", "seconds", "trial", "winner", "baseline"], errors="ignore").dropna()
        settings = " ".join(f"{name}={value}" for name, value in rest.items())
        rows.append(trial.filter(figures).to_dict() | {"status": status, "settings": settings})
    return rows


def _figure(trials: pd.DataFrame, setting: str, roles: pd.Series) -> dict[str, Any]:
    labels, numbers = trials[setting].map(style.literal), pd.to_numeric(trials[setting], errors="coerce")
    if numbers.notna().all():
        is_log = numbers.min() > 0 and numbers.max() > LOG_RATIO * numbers.min()
        x, axis = numbers, {"type": "log", "dtick": "D2"} if is_log else {"type": "linear"}
    else:
        x, axis = labels, {"type": "category", "tickangle": "auto", "categoryorder": "category ascending"}
    traces = [
        {"type": "scatter", "mode": "markers", "marker": marker, "name": role, "hoverinfo": "text"}
        | {"x": x[own].tolist(), "y": trials.objective[own].tolist()}
        | {"text": [f"{labels[at]}: {trials.objective[at]:.3f}, {role}" for at in own]}
        for role, marker in MARKERS.items()
        if len(own := trials.index[roles[trials.index] == role])
    ]
    layout = {"height": 220, "hovermode": "closest", "margin": {"l": 50, "r": 15, "t": 8, "b": 30}}
    axes = {"xaxis": style.X_AXIS | axis | {"automargin": True}, "yaxis": style.Y_AXIS}
    return {"data": traces, "layout": style.LAYOUT | layout | axes}

"""Rank trials, and keep the baseline unless one beats it by more than the noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, variance
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import stats

from offbeat.pipeline.objectives import Accuracy

Trial: TypeAlias = Mapping[str, Any]
"""Has `trial` (its id), `detector`, `status`, `seconds` and `settings`; and what `figures_of` gives, or a `fault`."""

FALSE_WIN_CHANCE = 0.05
"""That any of the trials passes for better than the baseline, if none is."""
LEAST_NOISE = 0.005
FIGURES = ("objective", "margin", "noise", "network", "fused", "spread")


@dataclass(frozen=True)
class Leaderboard:
    table: pd.DataFrame
    """A row for each trial: the winner, the other finished ones by objective, then the rest."""
    settings: list[str]
    """The columns that hold settings, as text."""

    @classmethod
    def of(cls, trials: Sequence[Trial], baselines: Sequence[str]) -> Self:
        """The baseline is the first trial among the ids `baselines` that finished."""
        finished = {trial["trial"]: trial for trial in trials if trial["status"] == "finished"}
        baseline = next((finished.pop(name) for name in baselines if name in finished), None)
        table = pd.DataFrame(trials).reindex(columns=["detector", *FIGURES, "status", "seconds", "trial", "fault"])
        is_baseline = table.trial == (baseline and baseline["trial"])
        may_win = table.trial.isin(finished)
        if baseline is not None:
            noises = {name: _noise(trial, baseline, trials) for name, trial in finished.items()}
            table["margin"] = (table.objective - baseline["objective"]).where(may_win)
            table["noise"] = table.trial.map(noises).astype(float)
            may_win = is_baseline | (table.margin > table.noise)
        is_winner = table.index == (table.objective[may_win].idxmax() if may_win.any() else None)
        texts = [{name: _text(value) for name, value in trial["settings"].items()} for trial in trials]
        settings = pd.DataFrame(texts, dtype="str")
        table = table.drop(columns=[name for name in (*FIGURES[1:], "fault") if table[name].isna().all()])
        table = table.assign(winner=is_winner, baseline=is_baseline).join(settings)
        order = table.assign(finished=table.status == "finished")
        order = order.sort_values(["winner", "finished", "objective"], ascending=False)
        return cls(table.loc[order.index].reset_index(drop=True), list(settings))

    @property
    def winner(self) -> pd.Series | None:
        """None if no trial finished. A stopped one has no model, however well it began."""
        return _first(self.table[self.table.winner])

    @property
    def baseline(self) -> pd.Series | None:
        return _first(self.table[self.table.baseline])

    @property
    def challenger(self) -> pd.Series | None:
        """The winner or, if that is the baseline, the best of the other trials that finished."""
        return _first(self.table[(self.table.status == "finished") & ~self.table.baseline])

    def summary(self) -> dict[str, Any]:
        """The comparison, as plain values for a model's lineage."""
        winner, baseline, challenger = self.winner, self.baseline, self.challenger
        figures: dict[str, Any] = {"baseline": None if baseline is None else baseline.objective}
        if challenger is not None:
            figures |= {"challenger": challenger.objective} | {name: challenger.get(name) for name in FIGURES[1:3]}
        known = {name: float(value) for name, value in figures.items() if pd.notna(value)}
        return {"winner": None if winner is None else winner.trial, "trials": len(self.table), **known}


def figures_of(by_seed: Sequence[Accuracy]) -> dict[str, Any]:
    """A trial's objective, and what its noise is worked out from."""
    values = [accuracy.value for accuracy in by_seed]
    replicates = np.mean([accuracy.replicates for accuracy in by_seed], 0).tolist()
    spread = {"spread": max(values) - min(values)} if len(values) > 1 else {}
    return {"objective": fmean(values), "replicates": replicates, "by_seed": values, **spread}


def _noise(trial: Trial, baseline: Trial, trials: Sequence[Trial]) -> float:
    """The largest margin that luck explains: in the choice of held-back rows, in seeds, and in trying many times.

    A one-sided paired t bound on the jackknife's standard error, with Bonferroni's correction. NaN if too few
    incidents were held back to tell.
    """
    margins = np.subtract(trial["replicates"], baseline["replicates"])
    if len(margins) < 2:
        return math.nan
    error = math.sqrt(
        (len(margins) - 1) * margins.var() + _seed_variance(trial, trials) + _seed_variance(baseline, trials)
    )
    bound = stats.t.isf(FALSE_WIN_CHANCE / (len(trials) - 1), len(margins) - 1) * error
    return float(np.maximum(bound, LEAST_NOISE))


def _seed_variance(trial: Trial, trials: Sequence[Trial]) -> float:
    """Of the trial's mean over its seeds. One that ran once is taken to vary as its detector's other trials did."""
    peers = [trial] if len(trial["by_seed"]) > 1 else [one for one in trials if one["detector"] == trial["detector"]]
    known = [variance(one["by_seed"]) for one in peers if len(one.get("by_seed", ())) > 1]
    return fmean(known) / len(trial["by_seed"]) if known else 0


def _first(rows: pd.DataFrame) -> pd.Series | None:
    return rows.iloc[0] if len(rows) else None


def _text(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else "auto" if value is None else str(value)

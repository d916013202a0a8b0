"""Search each detector's space with Optuna, stopping weak trials early by ASHA."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import optuna
import pandas as pd
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from offbeat.cluster import capacity, sharing, waiting
from offbeat.cluster.sharing import SharedFolder
from offbeat.cluster.sweep.default_spaces import spaces_for as spaces_for
from offbeat.cluster.sweep.defaults import default_id, fit_winner, measure_defaults
from offbeat.cluster.sweep.ledger import Recorder, read_trials
from offbeat.cluster.sweep.space import Space
from offbeat.cluster.sweep.trial import RUNGS, Recipe
from offbeat.cluster.tracking.tracker import Tracker
from offbeat.data import storage
from offbeat.detectors.contract import Detector
from offbeat.detectors.dada.detector import Dada
from offbeat.detectors.registry import rebuild
from offbeat.errors import InputError
from offbeat.pipeline.comparison import Leaderboard, Trial
from offbeat.pipeline.provenance import corpus_record, data_record, record
from offbeat.report.leaderboard import remove_leaderboard, write_leaderboard
from offbeat.report.verdict import verdict

WINNER = "model"
DRIVER_BYTES = 2**28


@dataclass(frozen=True)
class Effort:
    """For each detector, besides its default. With both limits, whichever comes first."""

    trials: int | None
    minutes: float | None
    parallel: int | None = None


def sweep(
    recipe: Recipe,
    spaces: Mapping[str, Space],
    effort: Effort,
    say: Callable[[str], None],
    data: Sequence[Mapping[str, Any]] = (),
    tracker: Tracker | None = None,
) -> pd.DataFrame:
    """Run what is left of the sweep, write its leaderboard and its winner, and return the leaderboard.

    `data` describes the input for the winner's lineage.
    """
    corpus, tracker = recipe.corpus and recipe.corpus.fingerprint(), tracker or Tracker()
    identity = recipe.validation.fingerprint(), recipe.base[0].tensors_sha256, corpus, recipe.seeds, spaces
    with sharing.shared(recipe.out):  # before any node is started for nothing
        storage.claim(recipe.out, "sweep", repr(identity))
        bundle = recipe.trial_workers.settled().bundle()
    wanted = effort.parallel or capacity.default_parallelism(bundle, recipe.workers)
    parallel = max(waiting.limit_to_room(bundle, wanted * recipe.workers) // recipe.workers, 1)
    with sharing.shared(recipe.out) as folder, waiting.watching_room(bundle, recipe.workers):
        measure_defaults(recipe, spaces, parallel, say)
        for name, space in spaces.items():
            _search(recipe, name, space, replace(effort, parallel=parallel), folder, say, tracker)
        trials = read_trials(recipe.out)
        board, model = Leaderboard.of(trials, list(map(default_id, spaces))), storage.join(recipe.out, WINNER)
        remove_leaderboard(recipe.out)  # it would name a winner that is no longer there
        if board.winner is not None:
            winner = _fitted_winner(recipe, spaces, trials, board, data)
            winner.save(model)
            tracker.saved(winner, model)
    write_leaderboard(board, recipe.validation.description, model, recipe.out)
    if board.winner is None:
        raise InputError(f"No trial finished. {board.table.fault.dropna().iloc[0]}")
    say(" ".join(verdict(board)))
    return board.table


def _fitted_winner(
    recipe: Recipe,
    spaces: Mapping[str, Space],
    trials: Sequence[Trial],
    board: Leaderboard,
    data: Sequence[Mapping[str, Any]],
) -> Detector:
    won = next(trial for trial in trials if trial["trial"] == board.table.trial[0])
    name, space = won["detector"], spaces[won["detector"]]
    winner = fit_winner(recipe, name, space.config(won["point"]) if "point" in won else space.base, won["trial"])
    data = list(data) or [data_record("", recipe.validation.whole)]
    is_untouched = won["trial"] == default_id(Dada.name)
    is_pretrained = recipe.corpus and name == Dada.name and not is_untouched
    data += [corpus_record(recipe.corpus)] if recipe.corpus and is_pretrained else []
    parent = rebuild(*recipe.base) if name == Dada.name and not is_pretrained else None
    outcome = {"objective": recipe.validation.description, "comparison": board.summary()}
    record(winner, "sweep", data, {} if is_untouched else space.fixed | won["settings"], parent, **outcome)
    return winner


def _search(
    recipe: Recipe,
    name: str,
    space: Space,
    effort: Effort,
    folder: SharedFolder,
    say: Callable[[str], None],
    tracker: Tracker,
) -> None:
    known = [trial for trial in read_trials(recipe.out) if trial["detector"] == name and "point" in trial]
    done = [trial for trial in known if trial["trial"] != default_id(name)]
    parallel = effort.parallel or 1
    trials = -1 if effort.trials is None else max(effort.trials - len(done), 0)  # to Tune, -1 is no limit
    spent = sum(trial["seconds"] for trial in done) / parallel
    seconds = None if effort.minutes is None else 60 * effort.minutes - spent
    if not trials or (seconds is not None and seconds <= 0):
        return
    os.environ |= {"TUNE_DISABLE_SIGINT_HANDLER": "1", "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1"}
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # Tune's own restore hides retried trials from Optuna, so a new search is told the old results instead.
    searcher = OptunaSearch(
        space.distributions,
        "objective",
        "max",
        points_to_evaluate=[trial["point"] for trial in known] or [space.first()],
        evaluated_rewards=[trial.get("objective", 0.0) for trial in known] or None,
        sampler=optuna.samplers.TPESampler(n_startup_trials=5, seed=len(done)),
    )

    def run_trial(point: dict[str, Any], recipe: Recipe) -> None:
        try:
            if fault := folder.fault():
                raise InputError(fault)
            recipe.run(name, space.config(point), space.trains(point))
        except Exception as error:  # reported, so that the cause reaches the leaderboard and the actor lives on
            tune.report({"objective": 0.0, "rung": RUNGS, "fault": str(error) or repr(error)})

    logged = tracker.trial_callbacks(lambda point: {"detector": name, **space.settings(point)})
    # A trial that trains on Ray Train only drives its workers, and must leave every CPU to them.
    resources = tune.PlacementGroupFactory(
        [{"memory": DRIVER_BYTES} if recipe.workers > 1 else dict(recipe.trial_workers.bundle())]
    )
    tune.Tuner(
        tune.with_resources(tune.with_parameters(run_trial, recipe=recipe), resources),
        tune_config=tune.TuneConfig(
            search_alg=searcher,
            scheduler=ASHAScheduler("rung", "objective", "max", max_t=RUNGS, grace_period=1, reduction_factor=2),
            num_samples=trials,
            time_budget_s=seconds,
            max_concurrent_trials=parallel,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            storage_path=storage.join(recipe.out, "runs"),
            verbose=0,
            callbacks=[Recorder(recipe.out, name, space, say), *logged],
        ),
    ).fit()

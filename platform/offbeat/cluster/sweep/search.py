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
from offbeat.cluster.sweep.ledger import Recorder, leaderboard, read_trials
from offbeat.cluster.sweep.space import Space
from offbeat.cluster.sweep.trial import RUNGS, Recipe
from offbeat.data import storage
from offbeat.data.writer import write_table
from offbeat.detectors.registry import DETECTORS, detector_type, load, rebuild
from offbeat.errors import InputError
from offbeat.pipeline.finetune import for_finetuning
from offbeat.report.leaderboard import write_leaderboard
from offbeat.report.verdict import verdict

WINNER = "model"
LEADERBOARDS = ("leaderboard.html", "leaderboard.csv")
DRIVER_BYTES = 2**28
FINETUNING_RATES = {"low": 1e-4, "high": 2e-3, "log": True}


@dataclass(frozen=True)
class Effort:
    """For each detector. With both limits, whichever comes first."""

    trials: int | None
    minutes: float | None
    parallel: int | None = None


def spaces_for(names: Sequence[str], recipe: Recipe, preset: str, changes: Mapping[str, Any]) -> dict[str, Space]:
    """`changes` maps detectors to changes of their spaces, and settings to changes for all detectors."""
    common = {name: entry for name, entry in changes.items() if name not in DETECTORS}
    spaces = {}
    for name in DETECTORS if "all" in names else names:
        base, own = detector_type(name).config_type.from_preset(preset), changes.get(name) or {}
        if not isinstance(own, dict):
            raise InputError(f"The space of {name} must map settings to choices or ranges.")
        if name == "dada" and not recipe.corpus:
            schedule = base.presets[preset].keys() & {"steps", "rounds", "batch_size"}
            base = for_finetuning(rebuild(*recipe.base), **base.model_dump(include=schedule)).config
            own = ({} if "learning_rate" in common else {"learning_rate": FINETUNING_RATES}) | own
        spaces[name] = Space.around(base, common | own)
    return spaces


def sweep(recipe: Recipe, spaces: Mapping[str, Space], effort: Effort, say: Callable[[str], None]) -> pd.DataFrame:
    """Run what is left of the sweep, write its leaderboard and its winner, and return the leaderboard."""
    corpus = recipe.corpus and recipe.corpus.fingerprint()
    identity = recipe.validation.fingerprint(), recipe.base[0].tensors_sha256, corpus, recipe.seeds, spaces
    with sharing.shared(recipe.out):  # before any node is started for nothing
        storage.claim(recipe.out, "sweep", repr(identity))
        bundle = recipe.trial_workers.settled().bundle()
    wanted = effort.parallel or capacity.default_parallelism(bundle, recipe.workers)
    effort = replace(effort, parallel=max(waiting.limit_to_room(bundle, wanted * recipe.workers) // recipe.workers, 1))
    with sharing.shared(recipe.out) as folder, waiting.watching_room(bundle, recipe.workers):
        for name, space in spaces.items():
            _search(recipe, name, space, effort, folder, say)
    if not (trials := read_trials(recipe.out)):
        raise InputError("No trial ended in time. Allow more minutes.")
    board, settings = leaderboard(trials)
    page, table = (storage.join(recipe.out, name) for name in LEADERBOARDS)
    for outdated in filter(storage.exists, (table, page)):  # they would name a winner that is no longer there
        storage.delete(outdated)
    if has_winner := board.status[0] == "finished":
        load(storage.join(recipe.out, "trials", board.trial[0])).save(storage.join(recipe.out, WINNER))
    defaults = {trial["trial"] for trial in trials if spaces[trial["detector"]].is_default(trial["point"])}
    write_leaderboard(board, settings, recipe.validation.objective, defaults, storage.join(recipe.out, WINNER), page)
    write_table(board, table)
    if not has_winner:
        cause = next((trial["fault"] for trial in trials if "fault" in trial), "Allow more minutes.")
        raise InputError(f"No trial finished. {cause}")
    say(" ".join(verdict(board, defaults)))
    return board


def _search(
    recipe: Recipe, name: str, space: Space, effort: Effort, folder: SharedFolder, say: Callable[[str], None]
) -> None:
    done = [trial for trial in read_trials(recipe.out) if trial["detector"] == name]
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
        points_to_evaluate=[trial["point"] for trial in done] or [space.first()],
        evaluated_rewards=[trial.get("objective", 0.0) for trial in done] or None,
        sampler=optuna.samplers.TPESampler(n_startup_trials=5, seed=len(done)),
    )

    def run_trial(point: dict[str, Any], recipe: Recipe) -> None:
        try:
            if fault := folder.fault():
                raise InputError(fault)
            recipe.run(name, space.config(point))
        except Exception as error:  # reported, so that the cause reaches the leaderboard and the actor lives on
            tune.report({"objective": 0.0, "rung": RUNGS, "fault": str(error) or repr(error)})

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
            storage_path=storage.join(recipe.out, "runs"), verbose=0, callbacks=[Recorder(recipe.out, name, space, say)]
        ),
    ).fit()

"""The fits that must finish, and so run outside the search: each detector's default, and the winner's."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import ray

from offbeat.cluster.sweep.ledger import read_trials, write_trial
from offbeat.cluster.sweep.space import Space
from offbeat.cluster.sweep.trial import Accuracies, Recipe, figures_by_kind, with_seeds
from offbeat.detectors.config import DetectorConfig
from offbeat.detectors.contract import Detector
from offbeat.detectors.dada.detector import Dada
from offbeat.detectors.registry import rebuild
from offbeat.errors import InputError

NOISE_SEEDS = 3
"""A default that must be trained runs with at least this many seeds, which shows how much training varies."""

Found = TypeVar("Found")


def default_id(name: str) -> str:
    return f"default-{name}"


def measure_defaults(recipe: Recipe, spaces: Mapping[str, Space], parallel: int, say: Callable[[str], None]) -> None:
    """Write down a trial for each detector as it comes, unless there is one that finished."""
    finished = {trial["trial"] for trial in read_trials(recipe.out) if trial["status"] == "finished"}
    for name, space in spaces.items():
        if default_id(name) in finished:
            continue
        record: dict[str, Any] = {"trial": default_id(name), "detector": name, "settings": {}}
        if name != Dada.name:
            record["settings"] = space.defaults()
            record |= {"point": space.first()} if space.is_default(space.first()) else {}
        configs = with_seeds(space.base, 1 if name == Dada.name else max(recipe.seeds, NOISE_SEEDS))
        started, by_seed = time.monotonic(), list[Accuracies]()
        try:
            for first in range(0, len(configs), parallel):
                by_seed += _as_tasks(
                    recipe, Recipe.measure_default, [(name, one) for one in configs[first:][:parallel]]
                )
            record |= {"status": "finished", **figures_by_kind(by_seed)}
        except InputError as error:
            record |= {"status": "failed", "fault": str(error)}
        write_trial(recipe.out, record | {"seconds": time.monotonic() - started}, say, "default")


def fit_winner(recipe: Recipe, name: str, config: DetectorConfig, trial: str) -> Detector:
    """On the held-back rows too: a model that has not seen the newest rows is often worse than the default."""
    (exported,) = _as_tasks(
        recipe, Recipe.fit_to_all_rows, [(name, config, None if trial == default_id(name) else trial)]
    )
    return rebuild(*exported)


def _as_tasks(recipe: Recipe, method: Callable[..., Found], calls: Sequence[tuple[Any, ...]]) -> list[Found]:
    """Each with a trial's resources. Ray runs a task again if its process is lost."""
    bundle = recipe.trial_workers.bundle() if recipe.workers == 1 else {}  # else Ray Train reserves them
    task = ray.remote(num_cpus=bundle.get("CPU", 0), num_gpus=bundle.get("GPU", 0))(_call)
    shared = ray.put(recipe)
    try:
        return ray.get([task.remote(method, shared, *call) for call in calls])
    except ray.exceptions.RayTaskError as error:
        raise InputError(str(error.cause) or repr(error.cause)) from None
    except ray.exceptions.RayError:
        raise InputError("The process that fitted the model died. Check the nodes' memory.") from None


def _call(method: Callable[..., Found], *arguments: Any) -> Found:
    return method(*arguments)

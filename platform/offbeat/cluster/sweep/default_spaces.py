"""What a sweep tries for each detector and objective, with a user's changes."""

from collections.abc import Mapping, Sequence
from typing import Any

from offbeat.cluster.sweep.space import NEED_TRAINING, TRAIN, Space
from offbeat.cluster.sweep.trial import Recipe
from offbeat.detectors.dada.config import DadaConfig
from offbeat.detectors.dada.detector import Dada
from offbeat.detectors.registry import DETECTORS, detector_type, rebuild
from offbeat.errors import InputError
from offbeat.pipeline.finetune import for_finetuning
from offbeat.pipeline.objectives import Objective
from offbeat.settings import flatten

FINETUNING_RATES = {"low": 1e-4, "high": 2e-3, "log": True}
DADA_SCORING: dict[Objective, dict[str, Any]] = {
    "vus-pr": {
        "fusion.head_weight": {"low": 2, "high": 25, "log": True},
        "fusion.smoothing_rows": [5, 17, 65],
        "fusion.lone_weight": [0.0, 10.0, 20.0],
        "fusion.max_width_share": {"low": 0, "high": 1},
    },
    "paging-f1": {
        "alarm_head.line": {"low": -6, "high": 4},
        "weighing.live_shape_weight": {"low": 0.5, "high": 3},
        "weighing.untrusted_cost": [0.0, 2.5, 5.0],
        "weighing.trusted_shape_ratio": [2.0, 4.0, 16.0],
    },
}
TRAINED_SCORING: dict[Objective, dict[str, Any]] = {
    "vus-pr": {"windowed.smoothed_share": [0.0, 0.5, 0.9]},
    "paging-f1": {"stream_threshold.leeway": [1.0, 1.5, 4.0], "spot.shape_low": [-0.1, 0.1, 0.3]},
}


def spaces_for(names: Sequence[str], recipe: Recipe, preset: str, changes: Mapping[str, Any]) -> dict[str, Space]:
    """`changes` maps detectors to changes of their spaces, and settings to changes for all detectors.

    The first detector's default is the baseline. That is DADA's, if it is among them.
    """
    common = {name: entry for name, entry in changes.items() if name not in DETECTORS}
    spaces = {}
    for name in sorted(DETECTORS if "all" in names else names, key=lambda name: name != Dada.name):
        base, own = detector_type(name).config_type.from_preset(preset), changes.get(name) or {}
        if not isinstance(own, dict):
            raise InputError(f"The space of {name} must map settings to choices or ranges.")
        if name == Dada.name and not recipe.corpus:
            schedule = base.model_dump(include=base.presets[preset].keys() & {"steps", "rounds", "batch_size"})
            spaces[name] = _finetuning_space(recipe, schedule, common | own)
        else:
            more = {} if name == Dada.name else TRAINED_SCORING[recipe.validation.objective]
            shared = {setting: entry for setting, entry in common.items() if setting != TRAIN}
            spaces[name] = Space.around(base, shared | own, more)
    return spaces


def _finetuning_space(recipe: Recipe, schedule: dict[str, Any], changes: dict[str, Any]) -> Space:
    """Some trials skip training, unless the user asks for what only training can change."""
    base, training = for_finetuning(rebuild(*recipe.base), **schedule).config, changes.pop(TRAIN, None)
    more = DADA_SCORING[recipe.validation.objective] | {"learning_rate": FINETUNING_RATES}
    space, changed = Space.around(base, changes, more), flatten(DadaConfig, changes)
    searched = [name for name in changed if name in space.distributions and "." not in name]
    needing = sorted({*searched, *changed.keys() & NEED_TRAINING} - DadaConfig.scoring)
    if needing and training not in (None, True, [True]):
        raise InputError(f"{needing[0]} has no effect without training. Leave it out, or set {TRAIN} to true.")
    return space.with_training(training if training is not None else True if needing else [True, False])

"""Search spaces: each detector's own, with a user's changes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic import BaseModel, ValidationError

from offbeat.detectors.config import DetectorConfig, describe
from offbeat.errors import InputError
from offbeat.settings import flatten

TRAIN = "train"
"""Not a setting: whether a DADA trial fine-tunes the weights, or only changes how they score."""
NEED_TRAINING = ("pool", "learning_rate")


class Range(BaseModel, extra="forbid"):
    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class Space:
    """Optuna sees choices as JSON text, since it cannot store lists."""

    base: DetectorConfig
    distributions: dict[str, BaseDistribution]
    fixed: dict[str, Any]
    """What the user set, which `base` holds already."""

    @classmethod
    def around(cls, base: DetectorConfig, changes: Mapping[str, Any], more: Mapping[str, Any] | None = None) -> Self:
        """A change is a list of choices, a range, or one value that fixes the setting. `more` adds defaults."""
        defaults, changes = base.flat(), flatten(type(base), changes)
        entries = {**base.search_space, **(more or {}), **changes}
        searched = {name: entry for name, entry in entries.items() if isinstance(entry, list | dict)}
        fixed = {name: entry for name, entry in changes.items() if name not in searched}
        space = cls(base.updated(**fixed), {}, fixed)
        for name, entry in searched.items():
            # The default spaces take in the starting value, so that the first trial is the detector as it comes.
            extra = [] if name in changes else [defaults[name]]
            space.distributions[name] = _distribution(name, entry, extra, isinstance(defaults.get(name), int))
        for name, distribution in space.distributions.items():
            for value in _extremes(distribution):
                space.config(space.first() | {name: value})
        return space

    def with_training(self, choices: Any) -> Self:
        """`choices` is true, false or a list of both."""
        choices = choices if isinstance(choices, list) else [choices]
        if not choices or not all(isinstance(choice, bool) for choice in choices):
            raise InputError(f"Bad space for {TRAIN}: give true, false or [true, false].")
        return replace(self, distributions={TRAIN: _distribution(TRAIN, choices, [], False), **self.distributions})

    def defaults(self) -> dict[str, Any]:
        """The starting value of each searched setting."""
        return {name: value for name, value in self.base.flat().items() if name in self.distributions}

    def first(self) -> dict[str, Any]:
        """The base settings, as far as the space holds them."""
        point, defaults = {}, self.base.flat()
        for name, distribution in self.distributions.items():
            choices = _extremes(distribution)
            if isinstance(distribution, CategoricalDistribution):
                point[name] = text if (text := json.dumps(defaults.get(name))) in choices else choices[0]
            else:
                point[name] = min(max(defaults.get(name, choices[0]), choices[0]), choices[1])
        return point

    def settings(self, point: Mapping[str, Any]) -> dict[str, Any]:
        settings = {name: json.loads(value) if isinstance(value, str) else value for name, value in point.items()}
        if not settings.get(TRAIN, True):
            settings = {name: value for name, value in settings.items() if name not in NEED_TRAINING}
        merged = self.base.model_dump() | settings
        if isinstance(merged.get("pool"), list | tuple) and isinstance(merged.get("top_k"), int):
            settings["top_k"] = min(merged["top_k"], len(merged["pool"]))
        return settings

    def config(self, point: Mapping[str, Any]) -> DetectorConfig:
        return self.base.updated(**{name: value for name, value in self.settings(point).items() if name != TRAIN})

    def trains(self, point: Mapping[str, Any]) -> bool:
        return self.settings(point).get(TRAIN, True)

    def is_default(self, point: Mapping[str, Any]) -> bool:
        """Whether it leaves every searched setting at its starting value."""
        defaults = self.base.flat()
        return all(defaults.get(name) == value for name, value in self.settings(point).items())


def _distribution(name: str, entry: list[Any] | dict[str, Any], extra: list[Any], whole: bool) -> BaseDistribution:
    try:
        if isinstance(entry, list):
            return CategoricalDistribution(list(dict.fromkeys(map(json.dumps, extra + entry))))
        bounds = Range.model_validate(entry)
        low, high = min([bounds.low, *extra]), max([bounds.high, *extra])
        return IntDistribution(int(low), int(high), bounds.log) if whole else FloatDistribution(low, high, bounds.log)
    except ValueError as error:
        cause = describe(error) if isinstance(error, ValidationError) else error
        raise InputError(f"Bad space for {name}: {cause} Give a list of choices, or low, high and log.") from None


def _extremes(distribution: Any) -> list[Any]:
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    return [distribution.low, distribution.high]

"""The watch config. A mistake in it is refused before anything is queried."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, ValidationInfo, model_validator
from pydantic_core import ErrorDetails

from offbeat.data import storage
from offbeat.durable.options import Zone
from offbeat.durable.settings import check_budget
from offbeat.errors import InputError
from offbeat.monitor.durations import UNITS
from offbeat.monitor.endpoint import BasicAuth, Duration, Endpoint, Section
from offbeat.monitor.labels import NAME_PATTERN, RULE_LABEL
from offbeat.monitor.prometheus import DEFAULT_MAX_SERIES, DEFAULT_STEP

BACKFILL_SECONDS = 4 * UNITS["w"]
BACKFILL_MOST_STEPS = BACKFILL_SECONDS // 60
DELAY_SECONDS = 30
"""A scrape is stamped when it starts, and may take 10 s. VictoriaMetrics hides the last 30 s."""
QUIET_STEPS = 3
LATE_STEPS = 5
"""Each tick asks again for this many earlier steps, for the series that had no sample in them."""


def default_delay(step: int) -> float:
    return min(DELAY_SECONDS, step / 2)


def _model_folder(location: str, info: ValidationInfo) -> str:
    return location if "://" in location else str(Path((info.context or {}).get("folder", ""), location))


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


Text = Annotated[str, BeforeValidator(_number_as_text), Field(min_length=1)]
LabelName = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
Positive = Annotated[Duration, Field(ge=1)]
Endpoints = Annotated[list[Endpoint], BeforeValidator(_as_list)]


class Rule(Section):
    """Durations are in seconds. Those whose default depends on the step are read through the properties."""

    name: Annotated[Text, Field(max_length=100, pattern=r"^[^\x00-\x1f\x7f{}]+$")]
    query: Text
    step: Positive = DEFAULT_STEP
    backfill: Duration | None = None
    delay: Duration | None = None
    group_by: list[Text] | None = None
    ignore_labels: list[Text] = Field(default_factory=list)
    labels: dict[LabelName, Text] = Field(default_factory=dict)
    annotations: dict[LabelName, Text] = Field(default_factory=dict)
    direction: Literal["up", "down", "both"] = "both"
    min_deviation: Annotated[float, Field(ge=0)] = 0
    min_duration: Duration = Field(0, alias="for")
    keep_firing_for: Duration | None = None
    budget: Annotated[str | float, AfterValidator(check_budget)] | None = None
    model: Annotated[Text, AfterValidator(_model_folder)] | None = None
    timezone: Zone = "UTC"
    absent_for: Positive | None = None
    empty_for: Positive | None = None
    allow_empty: bool = False
    expire_after: Positive | None = None
    max_series: Annotated[int, Field(ge=1, strict=True)] = DEFAULT_MAX_SERIES

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        grouped = set(self.group_by or ())
        if both := grouped & set(self.ignore_labels):
            raise InputError(f"{min(both)!r} cannot be in both group_by and ignore_labels.")
        if taken := set(self.labels) & {RULE_LABEL, *grouped}:
            raise InputError(f"The alert has the label {min(taken)!r} already. Remove it from `labels`.")
        if self.absent_for and self.absent_for >= self.expiry:
            raise InputError("A series would expire before it is reported. Make expire_after longer than absent_for.")
        return self

    @property
    def history(self) -> int:
        return min(BACKFILL_SECONDS, BACKFILL_MOST_STEPS * self.step) if self.backfill is None else self.backfill

    @property
    def query_delay(self) -> float:
        return default_delay(self.step) if self.delay is None else self.delay

    @property
    def keep_firing(self) -> int:
        return QUIET_STEPS * self.step if self.keep_firing_for is None else self.keep_firing_for

    @property
    def empty_after(self) -> int:
        return self.empty_for or self.absent_for or min(LATE_STEPS * self.step, max(2 * self.step, 600))

    @property
    def expiry(self) -> int:
        """By default, long enough for a series that rests over a weekend."""
        return self.expire_after or max(3 * UNITS["d"], 10 * self.step, 2 * (self.absent_for or 0))

    def newest_step(self, now: float) -> int:
        """The latest moment that may be queried. Steps are multiples of `step` since the epoch, whenever it runs."""
        return int(now - self.query_delay) // self.step * self.step


class Config(Section):
    prometheus: Endpoint
    alertmanager: Endpoints = Field(default_factory=list)
    webhook: Endpoints = Field(default_factory=list)
    external_url: Annotated[str, Field(pattern=r"^https?://[^\s@?#]+$")] | None = None
    rules: Annotated[list[Rule], Field(min_length=1)]

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        name, count = Counter(rule.name for rule in self.rules).most_common(1)[0]
        if count > 1:
            raise InputError(f"{count} rules are named {name!r}. Give each its own name.")
        return self


class _Loader(yaml.SafeLoader):
    """YAML itself lets the last of two equal keys win."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"the key `{_without_value(key.value)}` comes twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_config(location: str) -> Config:
    """Errors name keys and line numbers but quote no server's values, since one may be a secret."""
    shown = storage.shown(location)
    try:
        fields = yaml.load(storage.read_bytes(location), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = re.sub(r"""['"].{4,}['"]""", "...", error.problem or "")
        raise InputError(f"{shown} is not valid YAML{line}: {problem}.") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise InputError(f"{shown} is not valid YAML.") from None
    return parse_config(fields, "" if "://" in location else str(Path(location).parent), shown)


def endpoint_at(url: str) -> Endpoint:
    try:
        return Endpoint.model_validate({"url": url})
    except ValidationError as error:
        raise InputError(_explain(error.errors()[0])) from None


def parse_config(fields: Any, folder: str = "", source: str = "The config") -> Config:
    """Relative paths start at `folder`."""
    if not isinstance(fields, dict):
        raise InputError(f"{source} must hold `prometheus` and `rules`.")
    try:
        return Config.model_validate(fields, context={"folder": folder})
    except ValidationError as error:
        raise InputError(f"{source} has mistakes. {' '.join(map(_explain, error.errors()[:10]))}") from None


def _explain(error: ErrorDetails) -> str:
    place = "".join(
        f"[{part}]" if isinstance(part, int) else f".{_without_value(part)}" for part in error["loc"]
    ).lstrip(".")
    message = error["msg"].removeprefix("Value error, ").rstrip(".")
    if error["type"] == "missing":
        message = "This key is required"
    elif error["type"] == "extra_forbidden":
        close = difflib.get_close_matches(_without_value(error["loc"][-1]), list(_keys()), 1)
        message = "There is no such key here" + "".join(f"; the nearest is `{key}`" for key in close)
    return f"{place}: {message}." if place else f"{message}."


def _without_value(key: object) -> str:
    """YAML reads `token:secret`, with no space after the colon, as one key."""
    return str(key).partition(":")[0]


def _keys() -> Iterator[str]:
    for section in (Config, Rule, Endpoint, BasicAuth):
        yield from (field.alias or name for name, field in section.model_fields.items())

"""Lets a command take a group of options as one parameter."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

Command: TypeAlias = Callable[..., None]


def option_group(name: str, build: Callable[..., Any]) -> Callable[[Command], Command]:
    """A decorator that replaces the parameter `name` by those of `build`, and passes on what `build` returns."""
    added = inspect.signature(build).parameters

    def decorate(command: Command) -> Command:
        kept = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != name]
        parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*kept, *added.values())]

        @functools.wraps(command)
        def run(**values: Any) -> None:
            group = build(**{option: values.pop(option) for option in added})
            command(**values, **{name: group})

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate

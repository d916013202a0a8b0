"""A command's options from a YAML file, so that a job's config and its command line cannot drift apart."""

import json
import os
from string import Template
from typing import Any

import yaml

from offbeat.data import storage
from offbeat.errors import InputError


def read_yaml(location: str) -> dict[str, Any]:
    try:
        fields = yaml.safe_load(storage.read_bytes(location))
    except yaml.YAMLError as error:
        raise InputError(f"{storage.shown(location)} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(fields, dict):
        raise InputError(f"{storage.shown(location)} must hold lines of the form `name: value`.")
    return fields


def read_config(location: str, command: Any) -> dict[str, Any]:
    """Defaults for a Typer command. Keys are its options' names, and `set` is a mapping of settings.

    `${NAME}` in a value stands for an environment variable.
    """
    parameters = {parameter.opts[0].removeprefix("--").lower(): parameter for parameter in command.params}
    defaults = {}
    for key, value in read_yaml(location).items():
        if not (parameter := parameters.get(str(key).replace("_", "-"))):
            raise InputError(
                f"{storage.shown(location)} has the unknown key {key!r}. Choose from {', '.join(parameters)}."
            )
        value = [_expand(part) for part in value] if isinstance(value, list) else _expand(value)
        if isinstance(value, dict):
            value = [f"{name}={json.dumps(setting)}" for name, setting in value.items()]
        if (parameter.multiple or parameter.nargs == -1) and not isinstance(value, list):
            value = [value]
        defaults[parameter.name] = value
    return defaults


def _expand(value: Any) -> Any:
    try:
        return Template(value).substitute(os.environ) if isinstance(value, str) and "${" in value else value
    except (KeyError, ValueError) as error:
        raise InputError(f"{value!r} needs the environment variable {error}. Set it, or write the value out.") from None

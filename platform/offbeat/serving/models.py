"""The models that `--model` names."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from offbeat.data import storage
from offbeat.durable.models import read_model
from offbeat.errors import InputError


def read_models(entries: Sequence[str]) -> dict[str, bytes]:
    """Packed models by name, from `DIR` or `NAME=DIR`; the shipped DADA if there are none."""
    packed = {}
    for entry in entries:
        name, named, folder = entry.partition("=")
        if not named or "/" in name:
            name, folder = PurePosixPath(storage.absolute(entry)).name, entry
        if name in packed:
            raise InputError(f"Two models are called {name!r}. Name them, as in --model old=DIR.")
        packed[name] = read_model(folder)
    return packed or {"dada": read_model()}

"""A stream's state as bytes, field by field, so that a new kind of evidence starts empty beside those that are kept."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from offbeat.errors import InputError
from offbeat.evidence.pieces import Fields, States
from offbeat.streams.causal import Causal

DROPPED = {"counter", "total"}
"""Fields of format versions 1 and 2, which `counters` holds now."""


def dump(states: States) -> bytes:
    return safetensors.numpy.save({name: np.ascontiguousarray(value) for name, value in _leaves(states)})


def parse(data: bytes) -> Fields:
    return safetensors.numpy.load(data)


def is_whole(stored: Fields, states: States) -> bool:
    """Whether it has every field, so that nothing of a new stream's state would be left."""
    return all(name in stored and stored[name].shape == value.shape for name, value in _leaves(states))


def load(stored: Fields, states: States, causal: Causal) -> None:
    """Fill the state of a new stream."""
    fields = dict(_leaves(states))
    kept = stored.keys() - DROPPED
    if all(name in fields and stored[name].shape == fields[name].shape for name in kept):
        for name in kept:
            fields[name][...] = stored[name]
    elif not causal.migrate(states, stored):
        raise InputError("The stream's state is from another model or release. Delete the stream to start again.")
    if stored.keys() >= DROPPED:
        _carry_counters(stored, states)


def _carry_counters(stored: Fields, states: States) -> None:
    """Their kinds were settled after a stream's first rows. The last reading is taken to be one step old."""
    counters = states["counters"]
    counters["is_counter"], counters["total"] = stored["counter"][..., 0], stored["total"][..., 0]
    counters["elapsed"] = states["clock"]["elapsed"][:, None]  # a fitted model's history has moved the clock on
    counters["is_settled"] |= states["seen"][:, None] >= 32


def _leaves(records: NDArray[Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """Views of the plain arrays within nested records, by dotted names."""
    for name in records.dtype.names or ():
        if records[name].dtype.names:
            yield from _leaves(records[name], f"{prefix}{name}.")
        else:
            yield prefix + name, records[name]

"""What the reader tells the user that it inferred and repaired."""

from collections import Counter

import pandas as pd

from offbeat.data.arrays import Ints
from offbeat.data.roles import Roles
from offbeat.data.series import Note, Series, name_some


def describe(roles: Roles, series: list[Series], missing: Ints, repairs: Counter[str]) -> list[Note]:
    """`missing` counts each channel's missing cells."""
    notes = []
    if roles.time_columns:
        step = series[0].step
        every = f", every {_duration(step)}" if step is not None else ""
        details = {"columns": roles.time_columns, "step_seconds": step.total_seconds() if step is not None else None}
        notes.append(Note("time", f"Time: {' and '.join(roles.time_columns)}{every}.", details))
    if roles.series:
        message = f"{len(series):,} series, named by {name_some(roles.series)}."
        notes.append(Note("series", message, {"columns": roles.series, "count": len(series)}))
    notes.append(Note("channels", f"Channels: {name_some(roles.channels)}.", {"columns": list(roles.channels)}))
    if ignored := [name for name in roles.ignored if name.strip()]:
        notes.append(Note("ignored", f"Not scored: {name_some(ignored)}.", {"columns": ignored}))
    if missing.any():
        words = Counter[str]()
        for column in roles.channels.values():
            words.update(column.words)
        counts = {name: int(cells) for name, cells in zip(roles.channels, missing, strict=True) if cells}
        among = f", among them {name_some(words, 3)}" if words else ""
        details = {"cells": int(missing.sum()), "by_channel": counts, "words": dict(words)}
        notes.append(Note("missing", f"Missing cells: {missing.sum():,}{among}.", details))
    if counters := [" ".join(filter(None, [one.name, name])) for one in series for name in one.counters]:
        notes.append(Note("counters", f"Counters, scored as rates: {name_some(counters)}.", {"channels": counters}))
    if made := {kind: number for kind, number in repairs.items() if number}:
        message = "; ".join(f"{kind}: {number:,}" for kind, number in made.items())
        notes.append(Note("repairs", f"Allowed for {message}.", made))
    return notes


def _duration(step: pd.Timedelta) -> str:
    seconds = step.total_seconds()
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if not seconds % size:
            return f"{seconds / size:g} {unit}"
    return f"{seconds:g} s"

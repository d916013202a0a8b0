"""Events that share labels and overlap in time are one incident, offline and live."""

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Self, TypeAlias, TypeVar

Item = TypeVar("Item")
Labels: TypeAlias = Mapping[str, str]

LONGEST_STEP = 3600
"""In seconds. A row after a gap has a long step, and must not reach across as much again."""


class Span(NamedTuple):
    """In seconds, or in rows without timestamps. `stop` is left out."""

    start: float
    stop: float

    @classmethod
    def of(cls, start: float, end: float, step: float) -> Self:
        """An event lasts through the step of its last row, so that series need not be sampled at the same moments."""
        return cls(start, max(end + min(step, LONGEST_STEP), math.nextafter(end, math.inf)))


def group_labels(labels: Labels, group_by: Sequence[str] | None) -> dict[str, str] | None:
    """What a series shares with its group, or None if it stands alone. An empty `group_by` makes one group of all.

    As in Prometheus, an empty label is an absent one. A series with none of the labels stands alone.
    """
    shared = {name: labels[name] for name in group_by or () if labels.get(name)}
    return shared if shared or (group_by is not None and not group_by) else None


def group_key(shared: Labels | None, series: str | None) -> str:
    return digest(series if shared is None else sorted(shared.items()))


def incident_id(first_event: str) -> str:
    return digest(("incident", first_event))


def overlapping(items: Iterable[Item], span_of: Callable[[Item], Span]) -> list[list[Item]]:
    """The items of one group, divided into those that overlap, directly or through others. The earliest come first."""
    parts: list[list[Item]] = []
    reach = -math.inf
    for span, item in sorted(((span_of(item), item) for item in items), key=lambda pair: pair[0]):
        if span.start >= reach:
            parts.append([])
        parts[-1].append(item)
        reach = max(reach, span.stop)
    return parts


def member_order(span: Span, score: float, event_id: str) -> tuple[float, float, str]:
    """The earliest first, as the likeliest cause, and the strongest of those that began together."""
    return span.start, -score, event_id


def digest(value: object) -> str:
    """16 hexadecimal digits."""
    return hashlib.blake2b(ascii(value).encode(), digest_size=8).hexdigest()

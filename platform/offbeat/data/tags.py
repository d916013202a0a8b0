"""A series' tags: the labels that say what it belongs to, such as its service and zone."""

import re
from collections.abc import Sequence

from offbeat.data.series import name_some
from offbeat.data.text import Columns, as_names
from offbeat.errors import InputError

_SELECTOR = re.compile(r"([^{]*)\{(.*)\}", re.DOTALL)
_PAIR = re.compile(r'\s*([^,="]+)="(.*?)"(?:,(?=[^,="]+=")|\Z)', re.DOTALL)


def find_tags(columns: Columns, first_rows: Sequence[int], group_by: Sequence[str] | None) -> list[dict[str, str]]:
    """Each series' cells in `columns`, and the labels within names such as `requests{service="cart"}`."""
    tags: list[dict[str, str]] = [{} for _ in first_rows]
    for name, column in columns.items():
        for own, text in zip(tags, as_names(column.iloc[first_rows]).tolist(), strict=True):
            own |= _labels_in(text) | {name: text}
    known = dict.fromkeys(name for own in tags for name in own)
    if unknown := [name for name in group_by or () if name not in known]:
        choices = f" Series are named by {name_some(known, 20)}." if known else ""
        raise InputError(f"There is no column or label {unknown[0]!r} to group by.{choices}")
    return tags


def _labels_in(name: str) -> dict[str, str]:
    if not (selector := _SELECTOR.fullmatch(name)):
        return {}
    return ({"__name__": selector[1]} if selector[1] else {}) | dict(_PAIR.findall(selector[2]))

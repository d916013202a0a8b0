"""Label sets, on their way from a query to alerts and metrics. Values are never changed."""

import re
from collections.abc import Collection, Mapping
from typing import TypeAlias

import orjson

Labels: TypeAlias = dict[str, str]

RULE_LABEL = "alertname"
"""Holds the rule's name on its series, incidents and alerts, so that rules never mix."""
NAME_PATTERN = "[a-zA-Z_][a-zA-Z0-9_]*"


def key_of(labels: Mapping[str, str]) -> bytes:
    """Equal for equal label sets, and for no others."""
    return orjson.dumps(labels, option=orjson.OPT_SORT_KEYS)


def selector(labels: Mapping[str, str]) -> str:
    """As in PromQL: `{service="cart",zone="a"}`."""
    return "{" + ",".join(f"{name}={quoted(labels[name])}" for name in sorted(labels)) + "}"


def series_name(labels: Mapping[str, str]) -> str:
    """As Prometheus shows it: `requests{service="cart"}`."""
    return labels.get("__name__", "") + selector({name: labels[name] for name in labels if name != "__name__"})


def quoted(value: str) -> str:
    """For PromQL and for the exposition format."""
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def join_labels(own: Mapping[str, str], series: Mapping[str, str]) -> Labels:
    """A series' label whose name is taken gets the prefix `exported_`, as in a scrape. Empty labels do not exist."""
    joined = dict(own)
    for name, value in sorted(series.items()):
        if value:
            joined[_free_name(name, joined)] = value
    return joined


def with_classic_names(labels: Mapping[str, str]) -> Labels:
    """Prometheus 3 allows any label name, but older servers refuse those and reserve the prefix `__`."""
    classic = {name: value for name, value in labels.items() if _is_classic(name)}
    for name in sorted(labels.keys() - classic.keys()):
        escaped = "metric" if name == "__name__" else re.sub(r"\W|^\d", "_", name, flags=re.ASCII)
        classic[_free_name(escaped if _is_classic(escaped) else f"label{escaped}", classic)] = labels[name]
    return classic


def _is_classic(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not name.startswith("__")


def _free_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name = f"exported_{name}"
    return name

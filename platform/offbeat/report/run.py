"""How a result came about, in the words that pages state it in."""

import os
from dataclasses import dataclass, field
from pathlib import PurePath

import pandas as pd

from offbeat.alarms.budget import Budget
from offbeat.alarms.rules import Rules
from offbeat.data.storage import without_query
from offbeat.pipeline.result import Result
from offbeat.report.numbers import as_text, counted
from offbeat.report.sentence import span_text


@dataclass(frozen=True)
class Run:
    source: object = None
    """A path or URI. Anything else has no name."""
    model: object = None
    """A model folder, a detector's description, or None for the shipped model."""
    rules: Rules = field(default_factory=Rules)
    causal: bool = False

    @property
    def title(self) -> str:
        return "standard input" if (name := _name(self.source)) == "-" else name or "Events"

    def filters(self) -> list[str]:
        """The rules that can hide an event."""
        rules, found = self.rules, []
        if rules.direction != "both":
            found.append(f"direction {rules.direction} only")
        if rules.min_deviation:
            found.append(f"minimum deviation {as_text(rules.min_deviation)}")
        if rules.min_duration:
            found.append(f"minimum duration {_span(rules.min_duration)}")
        if rules.budget != Budget():
            found.append(f"budget of {_budget(rules.budget)}")
        return found

    def headline(self, result: Result) -> str:
        count, series = sum(len(one.events) for one in result.scored), len(result.scored)
        text = f"{counted(count, 'event')} in {len(result.table.keys):,} rows"
        if count and (group_by := result.table.group_by) is not None:
            incidents = len(result.incident_records)
            text = f"{counted(incidents, 'incident')}{' by ' * bool(group_by)}{', '.join(group_by)}: {text}"
        if series > 1:
            text += f", in {sum(bool(one.events) for one in result.scored):,} of {series:,} series"
        return f"{text}, with {' and '.join(filters)}." if (filters := self.filters()) else f"{text}."

    def facts(self, result: Result) -> dict[str, str]:
        times = result.scored[0].series.input_times
        zone = (
            "none; positions are row numbers" if times is None else times.tz or "not given; times are as in the input"
        )
        model = "shipped" if self.model is None else _name(self.model)
        return {
            "Time zone": str(zone),
            "Model": f"{result.detector} ({model}){', from earlier rows only' * self.causal}",
            "Filters": "; ".join(self.filters()) or "none",
        }


def _name(location: object) -> str:
    """Without folders or a URI's query, which may hold secrets, since reports are shared."""
    if not isinstance(location, str | os.PathLike):
        return ""
    text = without_query(location)
    return PurePath(text).name or text


def _span(span: int | pd.Timedelta) -> str:
    return counted(span, "row") if isinstance(span, int) else span_text(span.total_seconds())


def _budget(budget: Budget) -> str:
    return f"{counted(budget.events, 'false event')} per {_span(budget.per)}"

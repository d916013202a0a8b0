"""The public `detect`, whose result can be looked at. The pipeline below it knows nothing of pages or plots."""

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import wraps
from typing import TYPE_CHECKING, ParamSpec

from offbeat.alarms.rules import Rules
from offbeat.data.storage import Location
from offbeat.data.writer import check_destination
from offbeat.detectors.contract import Detector
from offbeat.detectors.fleet import FleetModel
from offbeat.pipeline import detect as pipeline
from offbeat.pipeline.result import Result as PlainResult
from offbeat.report.run import Run
from offbeat.report.sentence import describe_event

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Arguments = ParamSpec("Arguments")

DISPLAYED_EVENTS = 10


@dataclass(frozen=True, repr=False)
class Result(PlainResult):
    run: Run = field(default_factory=Run)

    def describe(self) -> list[str]:
        """One sentence for each row of `events`."""
        return [describe_event(record, one.series.step) for one in self.scored for record in one.event_records()]

    def plot(
        self, event: str | int | None = None, *, series: str | None = None, channels: str | Sequence[str] | None = None
    ) -> "Figure":
        """A Plotly figure of seen values over the expected band, with events shaded and the score beneath.

        It shows one `event`, by its id or its row in `events`; or else a whole `series`, by default the worst.
        `channels` are by default the four most responsible.
        """
        from offbeat.report.figure import plot

        return plot(self, event, series, channels)

    def write_report(self, out: Location) -> None:
        """Write one HTML file that works offline, as `offbeat detect --report` does."""
        from offbeat.report.incidents import write_report

        source = self.run.source
        check_destination(out, [source] if isinstance(source, str | os.PathLike) else [], (".html", ".htm"))
        write_report(self, self.run, out)

    def _repr_html_(self) -> str:
        from offbeat.report.pages import render

        records = ((record, one.series.step) for one in self.scored for record in one.event_records())
        worst = sorted(enumerate(records), key=lambda item: -item[1][0]["score"])[:DISPLAYED_EVENTS]
        events = [record | {"row": row, "sentence": describe_event(record, step)} for row, (record, step) in worst]
        return render("display.html", result=self, events=events)


def _viewable(plain: Callable[Arguments, PlainResult]) -> Callable[Arguments, Result]:
    signature = inspect.signature(plain)

    @wraps(plain, assigned=("__name__", "__doc__"))
    def detect(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        result, given = plain(*args, **kwargs), signature.bind(*args, **kwargs).arguments
        rules = Rules.parse(
            **{name: given[name] for name in inspect.signature(Rules.parse).parameters if name in given}
        )
        source, model = given["data"], given.get("model")
        if isinstance(model, Detector):
            model = "not fitted" if model.channel_count is None else "fitted"
        elif isinstance(model, FleetModel):
            model = "a baseline for each series"
        run = Run(source if isinstance(source, str | os.PathLike) else None, model, rules, given.get("causal", False))
        return Result(**{part.name: getattr(result, part.name) for part in fields(result)}, run=run)

    detect.__qualname__ = "detect"  # so that it can be pickled by name
    return detect


detect = _viewable(pipeline.detect)

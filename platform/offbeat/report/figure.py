"""A result as a Plotly figure."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from offbeat.alarms.events import Event
from offbeat.data.series import name_some
from offbeat.errors import InputError
from offbeat.pipeline.result import Result, Scored
from offbeat.report import style
from offbeat.report.lanes import Lane, Lanes
from offbeat.report.numbers import as_text, counted
from offbeat.report.sentence import describe_event
from offbeat.report.thinning import context

LANES = 4
POINTS = 8000
LANE_PIXELS = 150
TITLE_LETTERS = 90


def plot(result: Result, event: str | int | None, series: str | None, channels: str | Sequence[str] | None) -> Any:
    """See `Result.plot`."""
    if event is None:
        scored, chosen = _series_named(result, series), None
        count = len(scored.events)
        title = f"{f'{scored.series.name}: ' if scored.series.name else ''}{counted(count, 'event')}"
        title += f" (one of {len(result.scored):,} series)" * (len(result.scored) > 1)
    else:
        scored, chosen, record = _event_named(result, event)
        title = describe_event(record, scored.series.step)
    source = Lanes(scored)
    span = slice(None) if chosen is None else context(chosen, len(scored.scores))
    if channels is None:
        shown = (source.ranked_channels() if chosen is None else chosen.channels.tolist())[:LANES]
    else:
        shown = [_position(scored, name) for name in ([channels] if isinstance(channels, str) else channels)]
    lanes = [*(source.channel(channel, POINTS, span) for channel in shown), source.score(POINTS, span)]
    return _stack(source, lanes, chosen, title)


def _series_named(result: Result, name: str | None) -> Scored:
    if name is None:
        return max(result.scored, key=lambda one: np.nan_to_num(one.scores).max(initial=0))
    for scored in result.scored:
        if scored.series.name == str(name):
            return scored
    names = name_some(one.series.name for one in result.scored if one.series.name is not None)
    raise InputError(f"There is no series {name!r}. " + (f"Choose from {names}." if names else "Leave it out."))


def _event_named(result: Result, name: str | int) -> tuple[Scored, Event, dict[str, Any]]:
    events = [(scored, event) for scored in result.scored for event in scored.events]
    for position, record in enumerate(result.events.to_dict("records")):
        if name in (position, record["id"]):
            return *events[position], record
    raise InputError(f"There is no event {name!r}. Give an id or a row number of the {len(events):,} in result.events.")


def _position(scored: Scored, channel: str) -> int:
    if str(channel) not in (channels := scored.series.channels):
        raise InputError(f"There is no channel {channel!r}. Choose from {name_some(channels, 20)}.")
    return channels.index(str(channel))


def _stack(source: Lanes, lanes: list[Lane], chosen: Event | None, title: str) -> Any:
    def places(x: Any) -> list[Any]:
        return np.datetime_as_string(np.asarray(x, "M8[us]"), "auto").tolist() if source.is_dated else list(map(int, x))

    def shade(look: dict[str, Any], events: list[Event]) -> list[dict[str, Any]]:
        edges = ([str(x).replace("T", "_") for x in places(source.edges(event))] for event in events)
        path = "".join(f"M{start},0L{start},1L{end},1L{end},0Z" for start, end in edges)
        return [look | {"path": path, "xref": "x", "yref": "paper"}] if path else []

    traces, titles, axes, in_legend = [], [], {}, set()
    for number, lane in enumerate(lanes, 1):
        axis, top, x = str(number) * (number > 1), 1 - (number - 1) / len(lanes), places(lane.x)
        top, bottom = top - 0.18 / len(lanes), max(top - 1 / len(lanes), 0)
        axes[f"yaxis{axis}"] = style.Y_AXIS | {"domain": [bottom, top]}
        text = style.literal(lane.title + ", thinned to its extremes" * lane.is_thinned)
        place = {"xref": "paper", "yref": "paper", "x": 0, "y": top, "xanchor": "left", "yanchor": "bottom"}
        titles.append(place | {"text": text, "showarrow": False, "font": {"color": style.INK}})
        for name, look in style.TRACES.items():
            if name in lane.columns:
                legend = {"legendgroup": name, "showlegend": "name" in look and name not in in_legend}
                hover = {"text": _readings(lane)} if name == "seen" else {}
                traces.append(look | legend | hover | {"x": x, "y": lane.columns[name], "yaxis": f"y{axis}"})
                in_legend.add(name)
    last, times = f"y{axis}", source.scored.series.times
    others = [event for event in source.scored.events if event is not chosen]
    shapes = (
        shade(style.OTHER_EVENTS, others) + shade(style.EVENTS, [chosen]) if chosen else shade(style.EVENTS, others)
    )
    x_title = "row" if times is None else style.literal(times.tz or "")
    x_axis = {"type": "date" if source.is_dated else "linear", "anchor": last, "title": {"text": x_title}}
    fraction = ".%6f" * any((lane.x % 10**6).any() for lane in lanes)
    x_axis["hoverformat"] = f"%a %Y-%m-%d %H:%M:%S{fraction}" if source.is_dated else ",d"
    lines = textwrap.wrap(title, TITLE_LETTERS)
    above = 30 + 20 * len(lines)
    layout = {
        "template": "none",
        "title": {"text": "<br>".join(map(style.literal, lines)), "x": 0.02, "font": {"size": 14, "color": style.INK}},
        "height": LANE_PIXELS * len(lanes) + above + 60,
        "margin": {"l": 60, "r": 20, "t": above, "b": 60},
        "showlegend": True,
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "top", "bgcolor": "#fff"},
        "xaxis": style.X_AXIS | x_axis | ({"range": places(source.window(chosen))} if chosen else {}),
        "annotations": titles,
        "shapes": [*shapes, style.ALARM_LINE | {"xref": "paper", "yref": last}],
    }
    return go.Figure(traces, style.LAYOUT | layout | axes)


def _readings(lane: Lane) -> list[str]:
    """As text, since Plotly would round the numbers to the axis' precision."""
    seen = [as_text(value) for value in lane.columns["seen"].tolist()]
    if "expected" not in lane.columns:
        return seen
    band = zip(*(lane.columns[name].tolist() for name in ("expected", "lower", "upper")), strict=True)
    return [
        f"seen {text}" + (f"<br>expected {as_text(mid)} ({as_text(low)} to {as_text(high)})" if mid == mid else "")
        for text, (mid, low, high) in zip(seen, band, strict=True)
    ]

"""The report: what of a result fits into one page, and what is left out."""

from dataclasses import replace
from typing import Any

import numpy as np

from offbeat.data.storage import Location
from offbeat.pipeline.result import Result, Scored
from offbeat.report.lanes import Lanes
from offbeat.report.pages import write_page
from offbeat.report.payload import event_payload, lane_payload, pack
from offbeat.report.run import Run
from offbeat.report.sentence import describe_group, duration, duration_text, labels_text, moment_text
from offbeat.report.style import STYLE

MAX_BYTES = 14_000_000
"""For lists and charts. plotly.js adds nearly 5 MB."""
MAX_EVENTS = 10_000
MAX_CHARTS = 2_500
MAX_CHANNELS = 200
BYTES_PER_POINT = 14
LEAST_POINTS, MOST_POINTS = 150, 20_000
"""In one lane."""


def write_report(result: Result, run: Run, out: Location) -> None:
    """One HTML file that works offline."""
    ranked = sorted(result.scored, key=lambda scored: (-_worst(scored), -np.nan_to_num(scored.scores).max(initial=0)))
    listed = ranked[: max(sum(bool(scored.events) for scored in ranked), MAX_CHARTS)]
    # Series mostly share their channels, so each list is held once.
    lists = {channels: number for number, channels in enumerate(dict.fromkeys(one.series.channels for one in listed))}
    series = [_series(scored) | {"channels": lists[scored.series.channels]} for scored in listed]
    events = _events(listed)
    index = pack({"channels": list(lists), "series": series, "events": events, "incidents": _incidents(result, events)})
    charts, left_out = _charts(listed[:MAX_CHARTS], MAX_BYTES - len(index))
    if len(events) < (count := sum(len(scored.events) for scored in ranked)):
        left_out.append(f"{count - len(events):,} weaker events of {count:,} are not listed; --json has them all.")
    if len(listed) < len(ranked):
        left_out.append(f"{len(ranked) - len(listed):,} series without events are not listed.")
    if len(charts) < len(listed):
        left_out.append(f"The {len(listed) - len(charts):,} mildest of the listed series have no chart.")
    page = {"title": run.title, "headline": run.headline(result), "facts": run.facts(result), "left_out": left_out}
    write_page("incidents.html", out, **page, notes=result.notes, index=index, charts=charts, style=STYLE)


def _worst(scored: Scored) -> float:
    return max((event.score for event in scored.events), default=0)


def _series(scored: Scored) -> dict[str, Any]:
    series, highest = scored.series, np.fmax.reduce(scored.scores, initial=np.nan)
    return {
        "name": series.name,
        "dated": series.input_times is not None,
        "rows": int(np.count_nonzero(series.rows >= 0)),
        "count": len(scored.events),
        "score": float(_worst(scored) or highest),
    }


def _events(listed: list[Scored]) -> list[dict[str, Any]]:
    """Worst first. If there are too many, each series' worst comes before any second one."""
    ranked = [
        (event.score < worst, -event.score, number, position)
        for number, (scored, worst) in enumerate(zip(listed, map(_worst, listed), strict=True))
        for position, event in enumerate(scored.events)
    ]
    kept: dict[int, list[int]] = {}
    for *_, number, position in sorted(ranked)[:MAX_EVENTS]:
        kept.setdefault(number, []).append(position)
    events = []
    for number, positions in kept.items():
        scored = replace(listed[number], events=[listed[number].events[position] for position in positions])
        source = Lanes(scored)
        for event, record in zip(scored.events, scored.event_records(), strict=True):
            place = {"series": number, "edges": source.edges(event), "window": source.window(event)}
            events.append(event_payload(record, scored.series.step) | place)
    return sorted(events, key=lambda event: -event["score"])


def _incidents(result: Result, events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those of a grouped result that have a listed event, worst first."""
    if result.table.group_by is None:
        return []
    listed, incidents = {event["id"]: event for event in events}, []
    steps = {scored.series.name: scored.series.step for scored in result.scored}
    for record in result.incident_records:
        if members := [name for name in record["events"] if name in listed]:
            counts, step = (len(record["series"]), len(record["events"])), steps[next(iter(record["series"]), None)]
            incidents.append(
                {name: record[name] for name in ("id", "score", "severity", "ongoing")}
                | {name: moment_text(record[name]) for name in ("start", "end")}
                | {"sentence": describe_group(record["labels"], *counts, listed[members[0]]["sentence"])}
                | {"group": labels_text(record["labels"]), "count": len(record["events"]), "events": members}
                | {"length": duration(record, step), "duration": duration_text(record, step)}
            )
    return sorted(incidents, key=lambda incident: -incident["score"])


def _charts(charted: list[Scored], room: int) -> tuple[list[dict[str, str]], list[str]]:
    """Each series' packed lanes, by `score` or the channel's position; and what they leave out."""
    charts: list[dict[str, str]] = []
    is_thinned = is_cut = False
    for done, scored in enumerate(charted):
        source, points = Lanes(scored), room // (len(charted) - done) // BYTES_PER_POINT
        leading = len({int(event.channels[0]) for event in scored.events})
        shown = source.ranked_channels()[: min(max(points // LEAST_POINTS - 1, leading, 1), MAX_CHANNELS)]
        most = min(max(points // (len(shown) + 1), LEAST_POINTS), MOST_POINTS)
        lanes = {"score": source.score(most)} | {str(channel): source.channel(channel, most) for channel in shown}
        chart = {}
        for name, lane in lanes.items():
            if (cost := len(packed := pack(lane_payload(lane))) + len(name) + 16) <= room:
                chart[name], room = packed, room - cost
        if "score" not in chart:
            break
        charts.append(chart)
        is_thinned |= any(lane.is_thinned for lane in lanes.values())
        is_cut |= len(chart) <= len(scored.series.channels)
    left_out = ["Long curves keep their extremes, and more rows around events. Each point is a true row."] * is_thinned
    return charts, left_out + ["The least responsible channels have no chart; result.plot() draws any."] * is_cut

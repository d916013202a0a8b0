"""What the inbox shows of the incident book: members in words, and their charts."""

from typing import Any

import numpy as np
import pandas as pd

from offbeat.data.arrays import Flags, Floats, Ints
from offbeat.durable.incidents.excerpts import MOST_ROWS, Excerpt
from offbeat.durable.incidents.records import Member
from offbeat.report.lanes import band_columns, score_lane, with_breaks
from offbeat.report.payload import event_payload, lane_payload
from offbeat.report.sentence import describe_member
from offbeat.report.thinning import gaps

MICROSECONDS = 10**6


def member_payload(member: Member) -> dict[str, Any]:
    """`edges` are in microseconds of UTC."""
    edges = [round(member.seconds(moment) * MICROSECONDS) for moment in ("start", "end")]
    words = event_payload(member.event, pd.Timedelta(seconds=member.step))
    return words | {"sentence": describe_member(member), "series": member.stream, "edges": edges, "muted": member.muted}


def chart_payload(excerpt: Excerpt | None) -> dict[str, Any]:
    """A lane for each channel and one for the score, or none if no rows were kept."""
    if excerpt is None:
        return {"lanes": [], "cut": False}
    x, lanes = np.round(excerpt.seconds * MICROSECONDS).astype(np.int64), []
    for column, channel in enumerate(excerpt.channels):
        rows, breaks = _present(excerpt.seconds, excerpt.values[:, column])
        values = excerpt.values[rows, column]
        columns = band_columns(values, excerpt.band[:, rows, column], np.abs(values) * 1e-9)
        lanes.append(lane_payload(with_breaks(channel, x[rows], columns, breaks, is_thinned=False)))
    rows, breaks = _present(excerpt.seconds, excerpt.scores)
    lanes.append(lane_payload(score_lane(x[rows], excerpt.scores[rows], breaks, is_thinned=False)) | {"isScore": True})
    return {"lanes": lanes, "cut": len(x) >= MOST_ROWS}


def _present(seconds: Floats, values: Floats) -> tuple[Ints, Flags]:
    """The rows that have a value, and whether a gap follows each."""
    rows = np.flatnonzero(np.isfinite(values))
    return rows, np.append(gaps(np.diff(seconds[rows])), False)[: len(rows)]

"""What would have paged if someone had given a true verdict on every earlier page."""

from collections.abc import Iterator, Sequence

import numpy as np

from offbeat.alarms.events import Event
from offbeat.alarms.feedback import Extent, Precedent, was_expected
from offbeat.data.arrays import Flags, Floats
from offbeat.metrics.flags import ALARM_GAP
from offbeat.metrics.paging import EARLY_ROWS


def flags_with_feedback(scores: Floats, deviations: Floats, events: Sequence[Event], labels: Flags) -> Flags:
    """The alarms that are left. As in the incident book, an event is muted until it outgrows its precedents.

    `deviations` are seen less expected (rows, channels), and `events` are in the order of their starts.
    A verdict counts only for events that start after every label that it read.
    """
    flags, events = scores > 1, [event for event in events if not np.isnan(event.seen)]
    verdicts: list[tuple[int, Precedent]] = []
    for event, stop in zip(events, [*(event.start.row for event in events[1:]), len(scores)], strict=False):
        start, judged = event.start.row, event.end.row + EARLY_ROWS + 1
        known = [precedent for row, precedent in verdicts if row <= start]
        if not (growth := list(_growth(event, scores, deviations[:, event.channels[0]]))):
            continue
        paged = next((row for row, extent in growth if not was_expected(extent, known)), None)
        flags[start : stop if paged is None else min(paged, stop)] = False
        if paged is not None:
            flags[paged] = True
            is_real = labels[max(start - ALARM_GAP, 0) : judged].any()
            verdicts.append((judged, ("real" if is_real else "expected", growth[-1][1])))
    return flags


def _growth(event: Event, scores: Floats, deviations: Floats) -> Iterator[tuple[int, Extent]]:
    """Each row from its first alarm on, with what was known of the event then."""
    start, peak = event.start.row, None
    for row in range(start, max(event.end.row, event.peak.row) + 1):
        if scores[row] > (1 if peak is None else scores[peak]):
            peak = row
        if peak is not None:
            yield row, Extent(str(event.channels[0]), scores[peak], np.nan_to_num(deviations[peak]), row - start + 1)

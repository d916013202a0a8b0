"""What becomes of a stream's events when its latest points are taken back."""

from offbeat.alarms.events import severity
from offbeat.alarms.tracker.settings import TrackerSettings
from offbeat.durable import tables
from offbeat.durable.events import Served, latest_by_id
from offbeat.durable.records import Entry
from offbeat.durable.timestamps import iso


def as_they_were(events: list[Served], log: list[Entry], moment: float, replayed: list[Served]) -> list[Served]:
    """For a tracker that has been brought to `moment` again, and gave `replayed` on its way from the snapshot."""
    then, end = _answered_until(log, moment) | latest_by_id(replayed), iso(moment)
    changed = {event["id"] for entry in log if _ends_after(entry, moment) for event in entry.events}
    kept = []
    for event in events:
        if event["id"] not in changed and event["end"] <= end:
            kept.append(event)
        elif event["id"] in then:
            kept.append(then[event["id"]])
        elif event["peak"] <= end and (event["kind"] is None or event["id"] not in changed):
            # No replay gives it: it is of an earlier release, or older than the log.
            kept.append(event | {"end": min(event["end"], end)})
    return kept


def closed(events: list[Served], log: list[Entry], moment: float, settings: TrackerSettings) -> list[Served]:
    """For a tracker that starts afresh at `moment`, and so can end none of them."""
    then, end = _answered_until(log, moment), iso(moment)
    alarms = [
        (score, iso(time))
        for entry in log
        for time, score in entry.table[:, [tables.TIME, tables.SCORE]].tolist()
        if score > 1 and time <= moment
    ]
    kept = []
    for event in events:
        if event["end"] <= end:
            kept.append(event | {"ongoing": False})
        elif event["start"] <= end:
            earlier = (
                event if event["peak"] <= end else then.get(event["id"]) or _with_new_peak(event, alarms, settings)
            )
            if earlier:
                kept.append(earlier | {"end": end, "ongoing": False, "adopted": False})
    return kept


def _ends_after(entry: Entry, moment: float) -> bool:
    return bool((entry.times[-1:] > moment).any())


def _answered_until(log: list[Entry], moment: float) -> dict[str, Served]:
    return latest_by_id(event for entry in log if not _ends_after(entry, moment) for event in entry.events)


def _with_new_peak(event: Served, alarms: list[tuple[float, str]], settings: TrackerSettings) -> Served | None:
    """With its highest alarm that is left as its peak, if any is. What was expected there is not on record."""
    if not (own := [alarm for alarm in alarms if alarm[1] >= event["start"]]):
        return None
    score, peak = max(own)
    return event | {"peak": peak, "score": score, "severity": severity(score, settings), "seen": None, "expected": None}

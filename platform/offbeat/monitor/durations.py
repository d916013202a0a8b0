"""Durations and moments as Prometheus's users write them."""

import re
from datetime import UTC, datetime

from offbeat.errors import InputError

UNITS = {"y": 365 * 86_400, "w": 7 * 86_400, "d": 86_400, "h": 3600, "m": 60, "s": 1}
LONGEST_SECONDS = 30 * UNITS["y"]


def parse_duration(duration: object) -> int:
    """Whole seconds, from text such as `90s`, `1h30m` or `4w`. Offbeat's own `15min` and `3D` are read too."""
    text = str(duration).replace("min", "m").replace("D", "d")
    if text == "0" or re.fullmatch(r"([0-9]{1,10}[ywdhms])+", text):
        seconds = sum(int(count) * UNITS[unit] for count, unit in re.findall(r"(\d+)(\D)", text))
        if seconds <= LONGEST_SECONDS:
            return seconds
    raise InputError(f"Cannot read the duration {duration!r}. Give one such as 30s, 5m, 1h30m or 4w, under 30y.")


def parse_period(since: str, until: str | None, now: float) -> tuple[float, float]:
    """A `since` that is a duration counts back from `until`."""
    last = now if until is None else _parse_moment(until, now)
    if not 0 < (first := _parse_moment(since, last)) < last:
        raise InputError("The period must begin before it ends, and after 1970.")
    return first, last


def _parse_moment(text: str, now: float) -> float:
    """Epoch seconds, from ISO 8601 (in UTC unless it has an offset), epoch seconds, or a duration before `now`."""
    try:
        if re.fullmatch(r"[0-9]{9,10}(\.[0-9]*)?", text):
            return float(text)
        if "-" not in text:
            return now - parse_duration(text)
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        raise InputError(
            f"Cannot read the time {text!r}. Give how long ago, as in 4w, or a time such as 2026-03-01T12:00Z."
        ) from None

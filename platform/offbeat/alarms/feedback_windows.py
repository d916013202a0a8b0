"""Times when nothing should page: a deploy, nightly maintenance, a holiday."""

from calendar import monthrange
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import Literal, Self, TypeAlias, get_args
from zoneinfo import ZoneInfo

from offbeat.data.options import zone_named
from offbeat.data.spans import parse_span
from offbeat.errors import InputError

Repeat: TypeAlias = Literal["daily", "weekdays", "weekly", "monthly", "yearly"]

DAY = timedelta(days=1)
LONGEST_DAYS = {"daily": 1, "weekdays": 1, "weekly": 7, "monthly": 28, "yearly": 365}
YEARS = range(1700, 5000)
LONGEST = 3653 * DAY


@dataclass(frozen=True)
class Window:
    """`end` is left out. A repeat keeps the local clock times of the first window, whatever the season."""

    start: datetime
    end: datetime
    timezone: str = "UTC"
    repeat: Repeat | None = None
    until: datetime | None = None
    """No repeat starts from this time on."""
    labels: dict[str, str] = field(default_factory=dict)
    """It applies to the series that have all of these."""
    stream: str | None = None
    """Or to this one alone."""

    @classmethod
    def parse(
        cls,
        start: str | None = None,
        end: str | None = None,
        duration: str | None = None,
        timezone: str = "UTC",
        repeat: Repeat | None = None,
        until: str | None = None,
        labels: Mapping[str, str] | None = None,
        stream: str | None = None,
    ) -> Self:
        """Times are ISO 8601, and `start` is now by default. A date as `end` or `until` includes that day."""
        zone = zone_named(timezone)
        first = datetime.now(zone).replace(microsecond=0) if start is None else _read_time("start", start, zone)
        if end is not None and duration is None:
            last = _read_time("end", end, zone, whole_day=True)
        elif duration is not None and end is None:
            last = _after(first, duration)
        else:
            raise InputError("Give a window either an end or a duration.")
        limit = None if until is None else _read_time("until", until, zone, whole_day=True)
        window = cls(first, last, timezone, repeat, limit, dict(labels or {}), stream)
        window._check()
        return window

    @property
    def last_end(self) -> datetime | None:
        """A time by which it is over for good, if there is one."""
        if self.repeat is None:
            return self.end
        return None if self.until is None else self.until + (self.end - self.start) + DAY

    def applies_to(self, stream: str, labels: Mapping[str, str]) -> bool:
        return self.stream in (None, stream) and all(labels.get(name, "") == text for name, text in self.labels.items())

    def ends_around(self, seconds: float) -> Iterator[float]:
        """The end of each of its occurrences that holds this moment, in epoch seconds."""
        spans = [(self.start, self.end)] if self.repeat is None else self._occurrences_near(seconds)
        return (end.timestamp() for start, end in spans if start.timestamp() <= seconds < end.timestamp())

    def _occurrences_near(self, seconds: float) -> Iterator[tuple[datetime, datetime]]:
        zone = ZoneInfo(self.timezone)
        first, today = self.start.astimezone(zone), datetime.fromtimestamp(seconds, zone).date()
        length = self.end.astimezone(zone) - first  # within one zone, Python counts by the clock on the wall
        for back in range(min(length.days + 2, (today - first.date()).days + 1)):
            start = datetime.combine(today - back * DAY, first.timetz())
            if self._falls_on(start.date(), first.date()) and (self.until is None or start < self.until):
                yield start, start + length

    def _falls_on(self, day: date, first: date) -> bool:
        if self.repeat in ("daily", "weekdays"):
            return self.repeat == "daily" or day.weekday() < 5
        if self.repeat == "weekly":
            return day.weekday() == first.weekday()
        is_that_day = day.day == min(first.day, monthrange(day.year, day.month)[1])
        return is_that_day and (self.repeat == "monthly" or day.month == first.month)

    def _check(self) -> None:
        if self.end.timestamp() <= self.start.timestamp():
            raise InputError("The window must end after it starts.")
        if self.repeat is None:
            if self.until is not None:
                raise InputError("`until` ends a repeat. Give `repeat` too, or use `end`.")
        elif self.repeat not in LONGEST_DAYS:
            raise InputError(f"A window repeats {', '.join(get_args(Repeat))}; not {self.repeat!r}.")
        elif self.end - self.start > LONGEST_DAYS[self.repeat] * DAY:
            raise InputError("The window is longer than its repeat. Give the end of the first window, and `until`.")
        elif self.until is not None and self.until <= self.start:
            raise InputError("`until` must be later than the start.")


def covers(windows: Iterable[Window], first: float, last: float) -> bool:
    """Whether the windows leave no moment free from `first` to `last`, in epoch seconds."""
    windows = list(windows)
    while ends := [end for window in windows for end in window.ends_around(first)]:
        if (first := max(ends)) > last:
            return True
    return False


def _read_time(name: str, text: str, zone: ZoneInfo, whole_day: bool = False) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or moment.year not in YEARS:
        raise InputError(f"Cannot read {text!r} as a time for `{name}`. Give ISO 8601, as in 2027-03-01T22:00.")
    if whole_day and moment.time() == time() and len(text) <= len("2027-03-01"):
        moment += DAY
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def _after(start: datetime, duration: str) -> datetime:
    if isinstance(span := parse_span(duration), int):
        raise InputError(f"Give the duration a unit, as in {span}min.")
    if span > LONGEST:
        raise InputError("A window can last up to 10 years.")
    return datetime.fromtimestamp(start.timestamp() + span.total_seconds(), start.tzinfo)

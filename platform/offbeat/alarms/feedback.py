"""What verdicts on a series' earlier events say of its next one. Evidence and scores stay as they are."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

from offbeat.settings import SettingsGroup, setting

Verdict: TypeAlias = Literal["expected", "real"]


class FeedbackSettings(SettingsGroup):
    score_margin: float = setting(2.0, 0, 1e6, "An expected event covers those of up to this many times its score.")
    deviation_margin: float = setting(1.4, 0, 1e6, "The same for its deviation.")
    length_margin: float = setting(3.0, 0, 1e6, "The same for its length.")
    length_slack: float = setting(120.0, 0, 1e6, "Steps added to that length.")
    highest_muted: float = setting(6.0, 1, 1e6, "A higher score always pages, whatever was called expected before.")
    real_share: float = setting(0.8, 0, 1e6, "An event with this share of a real one's deviation always pages.")
    escalation: float = setting(
        2.0, 1, 1e6, "An expected incident pages again if a deviation, or a new event's score, grows this many times."
    )


DEFAULT_FEEDBACK = FeedbackSettings()


class Extent(NamedTuple):
    """How far an event has gone so far."""

    channel: str
    score: float
    deviation: float
    """Seen less expected, at the peak."""
    length: float
    """In steps."""


Precedent: TypeAlias = tuple[Verdict, Extent]


def was_expected(event: Extent, precedents: Iterable[Precedent], settings: FeedbackSettings = DEFAULT_FEEDBACK) -> bool:
    """Whether it goes little beyond an event that was called expected, and stays short of all that were called real.

    Only events of the same channel and direction are compared.

    >>> sale = [("expected", Extent("orders", 3.0, +40.0, 10))]
    >>> [was_expected(Extent("orders", 3.0, deviation, 10), sale) for deviation in (+42.0, +80.0, -42.0)]
    [True, False, False]
    """
    size, is_covered = abs(event.deviation), False
    for verdict, earlier in precedents:
        if earlier.channel != event.channel or (earlier.deviation < 0) != (event.deviation < 0):
            continue
        if verdict == "real" and size >= settings.real_share * abs(earlier.deviation):
            return False
        is_covered |= (
            verdict == "expected"
            and event.score <= min(settings.score_margin * earlier.score, settings.highest_muted)
            and size <= settings.deviation_margin * abs(earlier.deviation)
            and event.length <= settings.length_margin * earlier.length + settings.length_slack
        )
    return is_covered

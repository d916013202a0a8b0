"""What verdicts on a series' incidents do to its alarm line. Evidence and scores stay as they are."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

from offbeat.settings import SettingsGroup, setting

Verdict: TypeAlias = Literal["expected", "real"]


class FeedbackSettings(SettingsGroup):
    raise_share: float = setting(0.2, 0, 1, "An expected incident moves the line this share of the way to its peak.")
    lower_share: float = setting(0.2, 0, 1, "A real one moves it this share of the way back to 1.")
    escalation: float = setting(
        2.0, 1, 1e6, "An event that joins an expected incident pages if its score is this many times the incident's."
    )


DEFAULT_FEEDBACK = FeedbackSettings()


def line_after(verdicts: Iterable[tuple[Verdict, float]], settings: FeedbackSettings = DEFAULT_FEEDBACK) -> float:
    """The score that a series' events must exceed, after these verdicts, each with its incident's peak score.

    >>> line_after([("expected", 3.5)])
    1.5
    """
    line = 1.0
    for verdict, peak in verdicts:
        if verdict == "expected":
            line += settings.raise_share * max(peak - line, 0)
        else:
            line -= settings.lower_share * (line - 1)
    return line

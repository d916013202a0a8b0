"""Verdicts as incident ranges, which `fit`, `finetune` and `sweep` read as labels."""

import pandas as pd

from offbeat.data.labels import END, SERIES, START, VERDICT
from offbeat.durable.incidents.book import Book


def verdict_ranges(book: Book) -> pd.DataFrame:
    """A row for each event that has a verdict, the earliest first."""
    rows = [
        (member.event["start"], member.event["end"], member.series, member.verdict, feedback.incident, feedback.note)
        for _, feedback in book.feedback()
        if feedback.incident
        for member in book.members(feedback.incident)
        if member.feedback == feedback.id
    ]
    return pd.DataFrame(sorted(rows), columns=[START, END, SERIES, VERDICT, "incident", "note"], dtype="str")

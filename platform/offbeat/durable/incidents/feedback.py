"""Giving and undoing feedback, as changes to a draft."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime

from offbeat.alarms.feedback import Verdict
from offbeat.alarms.feedback_windows import Window
from offbeat.alarms.grouping import digest
from offbeat.durable.errors import ConflictError, NotFoundError
from offbeat.durable.incidents import tables
from offbeat.durable.incidents.draft import Draft, WorkingCopy
from offbeat.durable.incidents.muting import Muting, windows_after
from offbeat.durable.incidents.records import Feedback

MAX_WINDOWS = 1000
"""That are not over yet."""


def give_verdict(draft: Draft, copy: WorkingCopy, verdict: Verdict, note: str) -> Feedback:
    """It replaces any earlier verdict on the incident, so it is safe to repeat."""
    feedback = Feedback(digest(("verdict", copy.id)), verdict, _now(), note, incident=copy.id)
    earlier = {member.feedback for member in copy.members.values() if member.feedback}
    for old in tables.load(draft.store, tables.FEEDBACK, [*earlier, feedback.id], Feedback).values():
        draft.remove(tables.feedback_records(old))
    draft.writes += tables.feedback_records(feedback)
    _set_verdict(draft, copy, list(copy.members), verdict, feedback.id)
    return feedback


def undo_verdict(draft: Draft, feedback: Feedback, copy: WorkingCopy | None) -> None:
    draft.remove(tables.feedback_records(feedback))
    if copy:
        keys = [key for key, member in copy.members.items() if member.feedback == feedback.id]
        _set_verdict(draft, copy, keys, None, None)


def add_window(draft: Draft, window: Window, note: str) -> Feedback:
    if len(windows_after(draft.store, datetime.now(UTC).timestamp())) >= MAX_WINDOWS:
        raise ConflictError(f"There are {MAX_WINDOWS:,} windows that are not over, which is the limit. Undo some.")
    feedback = Feedback(secrets.token_hex(8), "window", _now(), note, window=window)
    draft.writes += tables.feedback_records(feedback)
    _change_window(draft, feedback.id, window, is_added=True)
    return feedback


def undo_window(draft: Draft, feedback: Feedback, window: Window) -> None:
    draft.remove(tables.feedback_records(feedback))
    _change_window(draft, feedback.id, window, is_added=False)


def find_feedback(draft: Draft, name: str) -> Feedback:
    if not (found := tables.load(draft.store, tables.FEEDBACK, [name] if name.isascii() else [], Feedback)):
        raise NotFoundError(f"There is no feedback {name!r}.")
    return found[name]


def _change_window(draft: Draft, name: str, window: Window, is_added: bool) -> None:
    """Ongoing incidents are judged again. Those that are over stay as they were."""
    copies = draft.open(tables.ids_in(draft.store, tables.ONGOING))
    muting = Muting(draft.store, (member for copy in copies for member in copy.members.values()))
    if is_added:
        muting.windows[name] = window
    else:
        muting.windows.pop(name, None)
    for copy in copies:
        members = copy.members.items()
        muting.judge(copy, [key for key, one in members if window.applies_to(one.stream, copy.labels | one.labels)])


def _set_verdict(draft: Draft, copy: WorkingCopy, keys: list[str], verdict: Verdict | None, name: str | None) -> None:
    for key in keys:
        member = copy.members[key]
        deviation = member.extent.deviation if verdict == "expected" and member.extent else None
        copy.members[key] = replace(member, verdict=verdict, feedback=name, expected_deviation=deviation)
    Muting(draft.store, copy.members.values()).judge(copy, keys)


def _now() -> str:
    return datetime.now(UTC).isoformat()

"""Giving and undoing feedback, as changes to a draft."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime

from offbeat.alarms.feedback import Verdict
from offbeat.alarms.feedback_windows import Window
from offbeat.alarms.grouping import digest
from offbeat.durable.errors import ConflictError, NotFoundError
from offbeat.durable.incidents import tables
from offbeat.durable.incidents.draft import Draft, Folder
from offbeat.durable.incidents.muting import Muting, windows_after
from offbeat.durable.incidents.records import Feedback

MAX_WINDOWS = 1000
"""That are not over yet."""


def give_verdict(draft: Draft, folder: Folder, verdict: Verdict, note: str) -> Feedback:
    """It replaces any earlier verdict on the incident, so it is safe to repeat."""
    feedback = Feedback(digest(("verdict", folder.id)), verdict, _now(), note, incident=folder.id)
    earlier = {member.feedback for member in folder.members.values() if member.feedback}
    for old in tables.load(draft.store, tables.FEEDBACK, [*earlier, feedback.id], Feedback).values():
        draft.remove(tables.feedback_records(old))
    draft.writes += tables.feedback_records(feedback)
    _set_verdict(draft, folder, list(folder.members), verdict, feedback.id)
    return feedback


def undo_verdict(draft: Draft, feedback: Feedback, folder: Folder | None) -> None:
    draft.remove(tables.feedback_records(feedback))
    if folder:
        keys = [key for key, member in folder.members.items() if member.feedback == feedback.id]
        _set_verdict(draft, folder, keys, None, None)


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
    folders = draft.open(tables.ids_in(draft.store, tables.ONGOING))
    muting = Muting(draft.store, (member for folder in folders for member in folder.members.values()))
    if is_added:
        muting.windows[name] = window
    else:
        muting.windows.pop(name, None)
    for folder in folders:
        members = folder.members.items()
        muting.judge(folder, [key for key, one in members if window.applies_to(one.stream, folder.labels | one.labels)])


def _set_verdict(draft: Draft, folder: Folder, keys: list[str], verdict: Verdict | None, name: str | None) -> None:
    for key in keys:
        member = folder.members[key]
        deviation = member.extent.deviation if verdict == "expected" and member.extent else None
        folder.members[key] = replace(member, verdict=verdict, feedback=name, expected_deviation=deviation)
    Muting(draft.store, folder.members.values()).judge(folder, keys)


def _now() -> str:
    return datetime.now(UTC).isoformat()

"""What an incremental output remembers between runs, and how a run's results become part of it.

A run writes only files of its own, which nothing refers to. One write of the ledger then commits it. What follows is
derived from the ledger, so the next run can finish it. A kill at any point therefore loses and doubles nothing.
"""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Self

from filelock import FileLock, Timeout
from pyarrow import fs
from pydantic import BaseModel, ValidationError

from offbeat.cluster.fleet.inputs import digest
from offbeat.cluster.fleet.outputs import SUMMARY
from offbeat.cluster.fleet.pieces import Bookmark
from offbeat.data import storage
from offbeat.detectors.config import describe
from offbeat.errors import InputError
from offbeat.pipeline.incremental import Progress

FORMAT_VERSION = 1
LEDGER, LOCK, STATES, DRAFTS = "_ledger.json", "_lock", "_states", "_drafts"


class Entry(BaseModel):
    file: str | None
    series: str | None
    progress: Progress
    attempt: str
    """The one that wrote its state."""


class Ledger(BaseModel):
    format_version: int = FORMAT_VERSION
    attempt: str = ""
    """The last that was committed: its run's number, and a token that no other attempt at that run has."""
    options: dict[str, Any] = {}
    """Those that every run must share."""
    is_fitted: bool = False
    series_columns: tuple[str, ...] = ()
    """As they were first inferred, since a few rows may not show them."""
    bookmarks: dict[str, Bookmark] = {}
    entries: dict[str, Entry] = {}

    @classmethod
    def read(cls, out: str) -> Self:
        if not storage.exists(location := storage.join(out, LEDGER)):
            return cls()
        try:
            fields = json.loads(storage.read_bytes(location))
            if fields["format_version"] <= FORMAT_VERSION:
                return cls.model_validate(fields)
        except (ValueError, KeyError, TypeError) as error:
            cause = describe(error) if isinstance(error, ValidationError) else error
            raise InputError(
                f"{storage.shown(location)} is damaged ({cause}). Restore it, or use a new folder."
            ) from None
        raise InputError(f"{storage.shown(out)} was written by a newer release. Upgrade Offbeat.")

    def next_attempt(self) -> str:
        return f"{run_of(self.attempt) + 1:06d}-{uuid.uuid4().hex[:12]}"

    def commit(self, out: str, earlier: "Ledger") -> None:
        if Ledger.read(out).attempt != earlier.attempt:  # where there are no locks, the first to finish counts
            raise InputError(
                f"Another run wrote to {storage.shown(out)} meanwhile, so this one was dropped. Run again."
            )
        if storage.exists(summary := storage.join(out, SUMMARY)):
            storage.delete(summary)
        storage.write_bytes(storage.join(out, LEDGER), json.dumps(self.model_dump()).encode())

    def publish_drafts(self, out: str) -> None:
        """Copy the committed attempt's results into the output."""
        if self.attempt:
            for name in storage.list_files(results := draft_results(out, self.attempt)):
                storage.write_bytes(storage.join(out, name), storage.read_bytes(storage.join(results, name)))

    def clean_up(self, out: str) -> None:
        """Delete drafts, and the states that are outdated or were never committed. A later run's are left alone."""
        wanted = {_state_name(key, entry.attempt) for key, entry in self.entries.items()}
        for name in storage.list_files(storage.join(out, STATES)).keys() - wanted:
            if run_of(name) <= run_of(self.attempt):
                storage.delete(storage.join(out, STATES, name))
        system, path = storage.resolve(storage.join(out, DRAFTS))
        for attempt in system.get_file_info(fs.FileSelector(path, allow_not_found=True)):
            if attempt.type == fs.FileType.Directory and run_of(attempt.base_name) <= run_of(self.attempt):
                storage.delete_folder(draft_folder(out, attempt.base_name))


@contextmanager
def locked(out: str) -> Iterator[None]:
    """Keep other runs out of a local folder. The system frees the lock of a process that is killed."""
    system, path = storage.resolve(storage.join(out, LOCK))
    try:
        with FileLock(path, timeout=0) if isinstance(system, fs.LocalFileSystem) else nullcontext():
            yield
    except Timeout:
        raise InputError(f"Another run is writing to {out}. Wait for it to finish.") from None


def run_of(attempt: str) -> int:
    number = attempt.partition("-")[0]
    return int(number) if number.isdecimal() else 0


def draft_folder(out: str, attempt: str) -> str:
    return storage.join(out, DRAFTS, attempt)


def draft_results(out: str, attempt: str) -> str:
    """Laid out as the output is."""
    return storage.join(draft_folder(out, attempt), "results")


def state_location(out: str, key: str, attempt: str) -> str:
    return storage.join(out, STATES, _state_name(key, attempt))


def _state_name(key: str, attempt: str) -> str:
    return f"{attempt}-{digest(key)}"

"""The embedded store, which the processes of one machine share."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import compress
from pathlib import Path

from offbeat.errors import InputError
from offbeat.streams.stores import sqlite_logs as logs
from offbeat.streams.stores.base import KEPT_EVENTS, LAST_KEY, Change, EventQuery, Record, Removal, UnavailableError

SCHEMA = """
PRAGMA fullfsync = ON;  -- on macOS, a plain fsync leaves data in the drive's cache
PRAGMA journal_mode = WAL;
PRAGMA wal_autocheckpoint = 4096;
PRAGMA synchronous = FULL;
PRAGMA cache_size = -65536;
CREATE TABLE IF NOT EXISTS heads (stream TEXT PRIMARY KEY, head BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS blobs (kind TEXT, key TEXT, value BLOB, PRIMARY KEY (kind, key));
CREATE TABLE IF NOT EXISTS events (key TEXT NOT NULL UNIQUE, stream TEXT, ongoing INTEGER, event BLOB);
CREATE TABLE IF NOT EXISTS records (name TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (name, key));
CREATE INDEX IF NOT EXISTS all_events ON events (ongoing, key);
CREATE INDEX IF NOT EXISTS stream_events ON events (stream, ongoing, key);
"""
PUT_EVENT = """
INSERT INTO events (stream, key, ongoing, event) VALUES (?, ?, ?, ?)
ON CONFLICT (key) DO UPDATE SET ongoing = excluded.ongoing, event = excluded.event
"""
TRIM_EVENTS = """
DELETE FROM events WHERE rowid IN
(SELECT rowid FROM events WHERE stream = ? AND ongoing = 0 ORDER BY key DESC LIMIT -1 OFFSET ?)
"""
PUT = "INSERT OR REPLACE INTO blobs VALUES (?, ?, ?)"
REMOVE = "DELETE FROM blobs WHERE kind = ? AND key = ?"
READ_RECORD = "SELECT (SELECT value FROM records WHERE name = ? AND key = ?)"
WAIT_SECONDS = 30
IN_MEMORY = ":memory:"
"""The location of a store that ends with its object."""


class SqliteStore:
    def __init__(self, location: str) -> None:
        path = Path(location, "streams.db") if Path(location).is_dir() else Path(location)
        self._lock = threading.RLock()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=WAIT_SECONDS, isolation_level="IMMEDIATE", check_same_thread=False)
            lock = IN_MEMORY if location == IN_MEMORY else f"{path.resolve()}-lock"
            # An empty database is a lock file that works on every system, and is released if its holder dies.
            self._writers = sqlite3.connect(lock, timeout=WAIT_SECONDS, check_same_thread=False)
            self._writers.execute("PRAGMA journal_mode = MEMORY")
            with self._writing() as db:
                db.executescript(SCHEMA + logs.SCHEMA)
        except (sqlite3.Error, OSError, UnavailableError) as error:
            raise InputError(
                f"Cannot keep stream state in {location} ({error.__cause__ or error}). Name another file with --state."
            ) from None

    def heads(self, streams: Sequence[str]) -> list[bytes | None]:
        with self._transaction() as db:
            query = "SELECT head FROM json_each(?) LEFT JOIN heads ON stream = value ORDER BY key"
            return [head for (head,) in db.execute(query, [json.dumps(streams)])]

    def entries(self, wanted: Sequence[tuple[str, int]]) -> list[list[bytes]]:
        with self._transaction() as db:
            return [logs.read(db, log, after) for log, after in wanted]

    def commit(self, changes: Sequence[Change]) -> list[bool]:
        with self._writing() as db:
            bucket = logs.open_bucket(db)
            made = [self._swap_head(db, change) for change in changes]
            accepted = list(compress(changes, made))
            logs.add(db, bucket, [(change.log, *entry) for change in accepted for entry in change.entries])
            for change in accepted:
                if change.snapshot or change.events or change.removed_events or change.records or change.replaces:
                    self._apply_rest(db, change)
        if bucket == logs.LAST_BUCKET:
            with suppress(UnavailableError), self._writing() as db:  # if the disk is too full, the last bucket grows
                logs.empty_staging(db)
        return made

    def events(self, query: EventQuery) -> list[tuple[str, bytes]]:
        where = "key >= :lowest AND key < :below" + ("" if query.stream is None else " AND stream = :stream")
        parts = (f"SELECT key, event FROM events WHERE ongoing = {state} AND {where}" for state in query.states)
        with self._transaction() as db:
            return db.execute(f"{' UNION ALL '.join(parts)} ORDER BY key DESC LIMIT :limit", query._asdict()).fetchall()

    def delete(self, removals: Sequence[Removal]) -> list[bool]:
        with self._writing() as db:
            return [self._remove(db, removal) for removal in removals]

    def names(self, after: str, limit: int) -> list[str]:
        with self._transaction() as db:
            query = "SELECT stream FROM heads WHERE stream > ? ORDER BY stream LIMIT ?"
            return [name for (name,) in db.execute(query, [after, limit])]

    def count(self) -> int:
        with self._transaction() as db:
            return db.execute("SELECT count(*) FROM heads").fetchone()[0]

    def read(self, table: str, keys: Sequence[str]) -> list[bytes | None]:
        with self._transaction() as db:
            query = """
            SELECT records.value FROM json_each(?) AS wanted
            LEFT JOIN records ON name = ? AND records.key = wanted.value ORDER BY wanted.key
            """
            return [value for (value,) in db.execute(query, [json.dumps(list(keys)), table])]

    def scan(
        self, table: str, limit: int, lowest: str = "", below: str = LAST_KEY, descending: bool = False
    ) -> list[tuple[str, bytes]]:
        order = "DESC" if descending else "ASC"
        query = f"SELECT key, value FROM records WHERE name = ? AND key >= ? AND key < ? ORDER BY key {order} LIMIT ?"
        with self._transaction() as db:
            return db.execute(query, [table, lowest, below, limit]).fetchall()

    def swap(self, expected: Sequence[Record], writes: Sequence[Record], consumed: Sequence[Record] = ()) -> bool:
        with self._writing() as db:
            if any(db.execute(READ_RECORD, [table, key]).fetchone()[0] != value for table, key, value in expected):
                return False
            self._write_records(db, writes)
            db.executemany("DELETE FROM records WHERE name = ? AND key = ? AND value = ?", consumed)
            return True

    def get(self, kind: str, key: str) -> bytes | None:
        with self._transaction() as db:
            return db.execute("SELECT (SELECT value FROM blobs WHERE kind = ? AND key = ?)", [kind, key]).fetchone()[0]

    def has(self, kind: str, key: str) -> bool:
        with self._transaction() as db:
            return bool(db.execute("SELECT 1 FROM blobs WHERE kind = ? AND key = ?", [kind, key]).fetchone())

    def put(self, kind: str, key: str, value: bytes | None) -> None:
        with self._writing() as db:
            db.execute(*((REMOVE, [kind, key]) if value is None else (PUT, [kind, key, value])))

    def all(self, kind: str) -> dict[str, bytes]:
        with self._transaction() as db:
            return dict(db.execute("SELECT key, value FROM blobs WHERE kind = ?", [kind]))

    @staticmethod
    def _swap_head(db: sqlite3.Connection, change: Change) -> bool:
        if change.expected is None:
            swap = db.execute("INSERT OR IGNORE INTO heads VALUES (?, ?)", [change.stream, change.head])
        else:
            swap = db.execute(
                "UPDATE heads SET head = ? WHERE stream = ? AND head = ?", [change.head, change.stream, change.expected]
            )
        return swap.rowcount > 0

    def _apply_rest(self, db: sqlite3.Connection, change: Change) -> None:
        if change.events or change.removed_events:
            self._change_events(db, change)
        self._write_records(db, change.records)
        if change.snapshot:
            db.execute(PUT, ["snapshot", change.log, change.snapshot])
            logs.forget(db, change.log, change.forget_until)
        if change.replaces:
            self._drop_log(db, change.replaces)

    def _remove(self, db: sqlite3.Connection, removal: Removal) -> bool:
        stream, expected, log, records = removal
        if not db.execute("DELETE FROM heads WHERE stream = ? AND head = ?", [stream, expected]).rowcount:
            return False
        self._drop_log(db, log)
        db.execute("DELETE FROM events WHERE stream = ?", [stream])
        self._write_records(db, records)
        return True

    @staticmethod
    def _change_events(db: sqlite3.Connection, change: Change) -> None:
        db.executemany("DELETE FROM events WHERE key = ?", ([key] for key in change.removed_events))
        db.executemany(PUT_EVENT, ([change.stream, *event] for event in change.events))
        if not all(event.ongoing for event in change.events):
            db.execute(TRIM_EVENTS, [change.stream, KEPT_EVENTS])

    @staticmethod
    def _write_records(db: sqlite3.Connection, records: Sequence[Record]) -> None:
        for record in records:
            if record.value is None:
                db.execute("DELETE FROM records WHERE name = ? AND key = ?", record[:2])
            else:
                db.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", record)

    @staticmethod
    def _drop_log(db: sqlite3.Connection, log: str) -> None:
        logs.forget(db, log)
        db.execute(REMOVE, ["snapshot", log])

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction, and the checkpoint that may follow it, while no other process writes.

        SQLite releases its own write lock before the checkpoint. Before 3.51.3, a write at that moment can corrupt the
        file: https://sqlite.org/wal.html#the_wal_reset_bug
        """
        with self._transaction():
            self._writers.execute("BEGIN IMMEDIATE")
            try:
                with self._db:
                    yield self._db
            finally:
                self._writers.rollback()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except sqlite3.DatabaseError as error:
            raise UnavailableError(f"The stream store failed: {error}.") from error

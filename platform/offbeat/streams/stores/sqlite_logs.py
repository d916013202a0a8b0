"""Streams' logs in SQLite.

In a table ordered by stream, a point for each of many streams would change a page for each. So short entries first go
to the end of a staging table, and move in bulk when that is full. Staging is ordered by stream only within a bucket.
Long entries lie apart, since SQLite reads the whole of each row that it passes in a table without row ids.
"""

import sqlite3
from collections.abc import Sequence

LAST_BUCKET = 63
BUCKET_ENTRIES = 2048
SHORT_BYTES = 512

SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (log TEXT, sequence INTEGER, entry BLOB, PRIMARY KEY (log, sequence)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS long_entries (log TEXT, sequence INTEGER, entry BLOB, PRIMARY KEY (log, sequence));
CREATE TABLE IF NOT EXISTS staged (
  bucket INTEGER, log TEXT, sequence INTEGER, entry BLOB, PRIMARY KEY (bucket, log, sequence)
) WITHOUT ROWID;
"""
ANY_BUCKET = f"bucket IN {tuple(range(LAST_BUCKET + 1))}"
READ = f"""
SELECT sequence, entry FROM entries WHERE log = :log AND sequence > :after UNION ALL
SELECT sequence, entry FROM long_entries WHERE log = :log AND sequence > :after UNION ALL
SELECT sequence, entry FROM staged WHERE {ANY_BUCKET} AND log = :log AND sequence > :after
ORDER BY sequence
"""
NEWEST_BUCKET = "SELECT ifnull(bucket, 0), count(*) FROM staged WHERE bucket = (SELECT max(bucket) FROM staged)"
FORGET = (
    "DELETE FROM entries WHERE log = ? AND sequence <= ?",
    "DELETE FROM long_entries WHERE log = ? AND sequence <= ?",
    f"DELETE FROM staged WHERE {ANY_BUCKET} AND log = ? AND sequence <= ?",
)


def read(db: sqlite3.Connection, log: str, after: int) -> list[bytes]:
    return [entry for _, entry in db.execute(READ, {"log": log, "after": after})]


def open_bucket(db: sqlite3.Connection) -> int:
    """Once it is `LAST_BUCKET`, staging should be emptied."""
    bucket, count = db.execute(NEWEST_BUCKET).fetchone()
    return bucket if count < BUCKET_ENTRIES else min(bucket + 1, LAST_BUCKET)


def empty_staging(db: sqlite3.Connection) -> None:
    db.execute("INSERT INTO entries SELECT log, sequence, entry FROM staged ORDER BY log, sequence")
    db.execute("DELETE FROM staged")


def add(db: sqlite3.Connection, bucket: int, entries: Sequence[tuple[str, int, bytes]]) -> None:
    """Each is a log, a sequence number and the entry."""
    short = sorted(row for row in entries if len(row[2]) <= SHORT_BYTES)
    db.executemany(f"INSERT INTO staged VALUES ({bucket}, ?, ?, ?)", short)
    if len(short) < len(entries):
        db.executemany(
            "INSERT INTO long_entries VALUES (?, ?, ?)", (row for row in entries if len(row[2]) > SHORT_BYTES)
        )


def forget(db: sqlite3.Connection, log: str, until: int = 2**62) -> None:
    for statement in FORGET:
        db.execute(statement, (log, until))

"""The store that nodes share: one Redis or Valkey server."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import redis
from redis.exceptions import LockError
from redis.lock import Lock

from offbeat.errors import InputError
from offbeat.streams.stores.base import KEPT_EVENTS, LAST_KEY, Change, EventQuery, Record, Removal, UnavailableError

HEADS, NAMES, LOG, BLOBS = "offbeat:heads", "offbeat:names", "offbeat:log:", "offbeat:blobs:"
EVENTS, INDEX = "offbeat:events", "offbeat:event-keys:"
"""Keys are indexed in INDEX + state for all streams, and in INDEX + state + ":" + stream for one."""
LEASES = "offbeat:leases:"
RECORDS, RECORD_KEYS = "offbeat:records:", "offbeat:record-keys:"

CHANGE_RECORDS = f"""
local function holds(at)
  return (redis.call('HGET', '{RECORDS}' .. ARGV[at], ARGV[at + 1]) or '') == ARGV[at + 2]
end
local function write_record(name, key, value)
  if value == '' then
    redis.call('HDEL', '{RECORDS}' .. name, key)
    redis.call('ZREM', '{RECORD_KEYS}' .. name, key)
  else
    redis.call('HSET', '{RECORDS}' .. name, key, value)
    redis.call('ZADD', '{RECORD_KEYS}' .. name, 0, key)
  end
end
"""
REMOVE_EVENTS = f"""
local function unindex(stream, state, key)
  redis.call('ZREM', '{INDEX}' .. state, key)
  redis.call('ZREM', '{INDEX}' .. state .. ':' .. stream, key)
end
local function remove_oldest(stream, state, kept)
  for _, key in ipairs(redis.call('ZRANGE', '{INDEX}' .. state .. ':' .. stream, 0, -kept - 1)) do
    unindex(stream, state, key)
    redis.call('HDEL', '{EVENTS}', key)
  end
end
"""
# The shebang makes a full server refuse the whole script, rather than stop between two of its writes.
COMMIT = f"""#!lua
{REMOVE_EVENTS}{CHANGE_RECORDS}
local made, at = {{}}, 1
for change, log_key in ipairs(KEYS) do
  local stream, expected, head, log, snapshot, forget_until, replaces = unpack(ARGV, at, at + 6)
  local entries, events, records = unpack(ARGV, at + 7, at + 9)
  local first_entry = at + 10
  local first_event = first_entry + 2 * entries
  local first_record = first_event + 3 * events
  at = first_record + 3 * records
  made[change] = (redis.call('HGET', '{HEADS}', stream) or '') == expected and 1 or 0
  if made[change] == 1 then
    if expected == '' then redis.call('ZADD', '{NAMES}', 0, stream) end
    redis.call('HSET', '{HEADS}', stream, head)
    for index = first_entry, first_event - 1, 2 do redis.call('ZADD', log_key, ARGV[index], ARGV[index + 1]) end
    for index = first_event, first_record - 1, 3 do
      local key, state, event = unpack(ARGV, index, index + 2)
      unindex(stream, 0, key)
      unindex(stream, 1, key)
      if event == '' then
        redis.call('HDEL', '{EVENTS}', key)
      else
        redis.call('HSET', '{EVENTS}', key, event)
        redis.call('ZADD', '{INDEX}' .. state, 0, key)
        redis.call('ZADD', '{INDEX}' .. state .. ':' .. stream, 0, key)
      end
    end
    if first_event < first_record then remove_oldest(stream, 0, {KEPT_EVENTS}) end
    for index = first_record, at - 1, 3 do write_record(unpack(ARGV, index, index + 2)) end
    if snapshot ~= '' then
      redis.call('HSET', '{BLOBS}snapshot', log, snapshot)
      redis.call('ZREMRANGEBYSCORE', log_key, '-inf', forget_until)
    end
    if replaces ~= '' then
      redis.call('HDEL', '{BLOBS}snapshot', replaces)
      redis.call('DEL', '{LOG}' .. replaces)
    end
  end
end
return made
"""
# One script, so that an event that ends meanwhile is not missed between the two indexes.
LIST_EVENTS = f"""#!lua flags=no-writes
local found = {{}}
for _, index in ipairs(KEYS) do
  for _, key in ipairs(redis.call('ZREVRANGEBYLEX', index, '(' .. ARGV[1], '[' .. ARGV[2], 'LIMIT', 0, ARGV[3])) do
    found[#found + 1] = {{key, redis.call('HGET', '{EVENTS}', key)}}
  end
end
return found
"""
SCAN = """#!lua flags=no-writes
local found = {}
for index, key in ipairs(redis.call(ARGV[1], KEYS[1], ARGV[2], ARGV[3], 'LIMIT', 0, ARGV[4])) do
  found[index] = {key, redis.call('HGET', KEYS[2], key)}
end
return found
"""
SWAP = f"""#!lua
{CHANGE_RECORDS}
local first_write = 3 + 3 * ARGV[1]
local first_consumed = first_write + 3 * ARGV[2]
for at = 3, first_write - 1, 3 do
  if not holds(at) then return 0 end
end
for at = first_write, first_consumed - 1, 3 do write_record(unpack(ARGV, at, at + 2)) end
for at = first_consumed, #ARGV, 3 do
  if holds(at) then write_record(ARGV[at], ARGV[at + 1], '') end
end
return 1
"""
DELETE = f"""
{REMOVE_EVENTS}{CHANGE_RECORDS}
if redis.call('HGET', '{HEADS}', ARGV[1]) ~= ARGV[2] then return 0 end
redis.call('HDEL', '{HEADS}', ARGV[1])
redis.call('ZREM', '{NAMES}', ARGV[1])
redis.call('HDEL', '{BLOBS}snapshot', ARGV[3])
redis.call('DEL', KEYS[1])
for state = 0, 1 do remove_oldest(ARGV[1], state, 0) end
for at = 4, #ARGV, 3 do write_record(unpack(ARGV, at, at + 2)) end
return 1
"""


class RedisStore:
    def __init__(self, url: str) -> None:
        try:
            url = url.replace("valkey", "redis", url.startswith("valkey"))
            self._client = redis.Redis.from_url(url, socket_timeout=30, socket_connect_timeout=5)
            self._client.ping()
        except (redis.RedisError, ValueError) as error:  # the URL is not shown, since it may hold a password
            raise InputError(f"Cannot use the Redis server ({error}). Check the URL in --state.") from None
        self._commit, self._delete, self._events = map(self._client.register_script, (COMMIT, DELETE, LIST_EVENTS))
        self._scan, self._swap = map(self._client.register_script, (SCAN, SWAP))

    def heads(self, streams: Sequence[str]) -> list[bytes | None]:
        with self._server() as server:
            return server.hmget(HEADS, streams) if streams else []

    def entries(self, wanted: Sequence[tuple[str, int]]) -> list[list[bytes]]:
        with self._server() as server, server.pipeline(transaction=False) as pipeline:
            for log, sequence in wanted:
                pipeline.zrangebyscore(LOG + log, f"({sequence}", "+inf")
            return pipeline.execute()

    def commit(self, changes: Sequence[Change]) -> list[bool]:
        fields = [field for change in changes for field in _arguments(change)]
        with self._server():
            return list(map(bool, self._commit([LOG + change.log for change in changes], fields)))

    def events(self, query: EventQuery) -> list[tuple[str, bytes]]:
        indexes = [f"{INDEX}{state}" + ("" if query.stream is None else f":{query.stream}") for state in query.states]
        with self._server():
            found = self._events(indexes, [query.below, query.lowest, query.limit])
        return [(key.decode(), event) for key, event in sorted(found, reverse=True)[: query.limit]]

    def delete(self, removals: Sequence[Removal]) -> list[bool]:
        with self._server() as server, server.pipeline(transaction=False) as pipeline:
            for stream, expected, log, records in removals:
                self._delete([LOG + log], [stream, expected, log, *_flat(records)], pipeline)
            return list(map(bool, pipeline.execute()))

    def names(self, after: str, limit: int) -> list[str]:
        with self._server() as server:
            return [name.decode() for name in server.zrangebylex(NAMES, f"({after}", "+", 0, limit)]

    def count(self) -> int:
        with self._server() as server:
            return server.hlen(HEADS)

    def read(self, table: str, keys: Sequence[str]) -> list[bytes | None]:
        with self._server() as server:
            return server.hmget(RECORDS + table, keys) if keys else []

    def scan(
        self, table: str, limit: int, lowest: str = "", below: str = LAST_KEY, descending: bool = False
    ) -> list[tuple[str, bytes]]:
        low, high = f"[{lowest}", f"({below}"
        command = ["ZREVRANGEBYLEX", high, low] if descending else ["ZRANGEBYLEX", low, high]
        with self._server():
            found = self._scan([RECORD_KEYS + table, RECORDS + table], [*command, limit])
        return [(key.decode(), value) for key, value in found]

    def swap(self, expected: Sequence[Record], writes: Sequence[Record], consumed: Sequence[Record] = ()) -> bool:
        with self._server():
            return bool(self._swap([], [len(expected), len(writes), *_flat([*expected, *writes, *consumed])]))

    def get(self, kind: str, key: str) -> bytes | None:
        with self._server() as server:
            return server.hget(BLOBS + kind, key)

    def has(self, kind: str, key: str) -> bool:
        with self._server() as server:
            return server.hexists(BLOBS + kind, key)

    def put(self, kind: str, key: str, value: bytes | None) -> None:
        with self._server() as server:
            if value is None:
                server.hdel(BLOBS + kind, key)
            else:
                server.hset(BLOBS + kind, key, value)

    def all(self, kind: str) -> dict[str, bytes]:
        with self._server() as server:
            return {key.decode(): value for key, value in server.hgetall(BLOBS + kind).items()}

    def lease(self, name: str, seconds: float) -> "Lease":
        return Lease(self._client.lock(LEASES + name, seconds, thread_local=False))

    @contextmanager
    def _server(self) -> Iterator[Any]:
        with _as_unavailable():
            yield self._client


class Lease:
    """A lock that expires unless it is renewed, so that a holder that dies loses it."""

    def __init__(self, lock: Lock) -> None:
        self._lock = lock

    def hold(self, wait_seconds: float = 0) -> bool:
        """Renew it, or else take it. False if another still has it after so long."""
        with _as_unavailable():
            with suppress(LockError):
                return self._lock.reacquire()
            return self._lock.acquire(blocking_timeout=wait_seconds)

    def release(self) -> None:
        with suppress(redis.RedisError):  # it expires anyway
            self._lock.release()


@contextmanager
def _as_unavailable() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise UnavailableError(f"The stream store failed: {error}") from error


def _arguments(change: Change) -> list[Any]:
    """As `COMMIT` reads them. An event without data is removed."""
    entries, count = change.entries, len(change.removed_events) + len(change.events)
    fields: list[Any] = [change.stream, change.expected or b"", change.head, change.log, change.snapshot or b""]
    fields += change.forget_until, change.replaces or "", len(entries), count, len(change.records)
    for entry in entries:
        fields += entry
    for key in change.removed_events:
        fields += key, 0, b""
    for event in change.events:
        fields += event.key, int(event.ongoing), event.data
    return fields + _flat(change.records)


def _flat(records: Sequence[Record]) -> list[str | bytes]:
    return [field for table, key, value in records for field in (table, key, value or b"")]

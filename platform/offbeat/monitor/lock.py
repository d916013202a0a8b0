"""One watcher for each state. Two would send each alert twice, and resolve each other's."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from offbeat.data.storage import public_name
from offbeat.errors import InputError
from offbeat.streams.stores.base import Store, UnavailableError
from offbeat.streams.stores.redis import Lease, RedisStore
from offbeat.streams.stores.sqlite import IN_MEMORY

HANDOVER_SECONDS = 15
"""How long a watcher waits for another to let go of its state, as in a restart."""
LEASE_SECONDS = 10
"""Shorter than that, so that a watcher that was killed does not keep the next one out."""
RENEW_SECONDS = 2


def as_only_watcher(state: str, store: Store, stopping: threading.Event) -> AbstractContextManager[object]:
    """`stopping` is set if another watcher takes over, which on Redis it can once this one has been cut off."""
    if isinstance(store, RedisStore):
        return _leased(store.lease("watcher", LEASE_SECONDS), state, stopping)
    if state == IN_MEMORY:
        return nullcontext()
    try:
        return FileLock(f"{Path(state).resolve()}-watcher").acquire(HANDOVER_SECONDS)
    except Timeout:
        raise _in_use(state) from None


@contextmanager
def _leased(lease: Lease, state: str, stopping: threading.Event) -> Iterator[None]:
    if not lease.hold(HANDOVER_SECONDS):
        raise _in_use(state)
    done, lost = threading.Event(), threading.Event()

    def keep_renewing() -> None:
        while not (lost.is_set() or done.wait(RENEW_SECONDS)):
            with suppress(UnavailableError):  # the rules' ticks report it
                if not lease.hold():
                    lost.set()
                    stopping.set()

    (thread := threading.Thread(target=keep_renewing, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        lease.release()
    if lost.is_set():
        raise _in_use(state)


def _in_use(state: str) -> InputError:
    return InputError(f"Another watcher is using {public_name(state)}. Stop it, or give this one its own --state.")

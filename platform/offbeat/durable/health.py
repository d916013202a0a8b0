"""Whether the store takes writes."""

from collections.abc import Sequence

from offbeat.streams.stores.base import Change, Store, UnavailableError

LEAST_PROBE_BYTES = 2**14
MOST_PROBE_BYTES = 2**24
CHANGE_OVERHEAD_BYTES = 2**12


class Health:
    """A disk that is nearly full takes small writes, so the probe is as large as the last commit that failed."""

    def __init__(self, store: Store) -> None:
        self._store, self._probe_bytes = store, LEAST_PROBE_BYTES

    def commit(self, changes: Sequence[Change]) -> list[bool]:
        try:
            return self._store.commit(changes)
        except UnavailableError:
            size = sum(map(_size, changes))
            self._probe_bytes = min(max(2 * size, self._probe_bytes), MOST_PROBE_BYTES)
            raise

    def check(self) -> None:
        """Raises `UnavailableError`."""
        self._store.put("meta", "probe", b"\xff" * self._probe_bytes)
        self._store.put("meta", "probe", None)
        self._probe_bytes = LEAST_PROBE_BYTES


def _size(change: Change) -> int:
    parts = [change.snapshot or b"", *(entry for _, entry in change.entries), *(event.data for event in change.events)]
    parts += (record.value or b"" for record in change.records)
    return CHANGE_OVERHEAD_BYTES + sum(map(len, parts))

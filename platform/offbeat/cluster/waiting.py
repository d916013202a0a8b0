"""Wait for room on a cluster, and say so. Ray itself would wait for ever, and in silence."""

import logging
import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ray.util.placement_group import PlacementGroup, placement_group, remove_placement_group

from offbeat.cluster import capacity
from offbeat.cluster.capacity import Bundle
from offbeat.errors import InputError

POLL_SECONDS = 0.5
BUSY_SECONDS = 5.0
REMINDER_SECONDS = 60.0
JOINING_SECONDS = 30.0
"""Without an autoscaler, nodes that were started with the head may still be joining."""
WAIT_MINUTES = "30"

log = logging.getLogger(__name__)


@contextmanager
def reserved(bundle: Bundle, workers: int) -> Iterator[PlacementGroup]:
    """Hold room for all the workers at once, which makes an autoscaler add the nodes that are missing."""
    group = placement_group([dict(bundle)] * workers)
    try:
        _wait(group, bundle, workers)
        yield group
    finally:
        remove_placement_group(group)


def wait_for_room(bundle: Bundle, workers: int) -> None:
    with reserved(bundle, workers):
        pass


def limit_to_room(bundle: Bundle, workers: int) -> int:
    """For work that fewer workers can also do: how many the cluster can ever run."""
    if capacity.can_grow() or (room := capacity.room_for(bundle)) >= workers:
        return workers
    log.warning(f"{_shortage(bundle, workers)} It has no autoscaler, so the rest will not start.")
    return room


@contextmanager
def watching_room(bundle: Bundle, workers: int) -> Iterator[None]:
    """Say so whenever the work inside the block is stalled by the loss of a node."""
    over = threading.Event()

    def watch() -> None:
        while not over.wait(REMINDER_SECONDS):
            if capacity.room_for(bundle) < workers:
                log.warning(f"Waiting for a lost node to be replaced. {_shortage(bundle, workers)}")

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()


def _wait(group: PlacementGroup, bundle: Bundle, workers: int) -> None:
    """Gives up on a cluster that is too small and has stopped growing, but not on one that is only busy."""
    most_room, grown_at, said_at = 0, time.monotonic(), -math.inf
    while True:
        room = capacity.room_for(bundle)
        if room > most_room or room >= workers:
            most_room, grown_at = room, time.monotonic()
        if room < workers:
            _check_timeout(time.monotonic() - grown_at, _shortage(bundle, workers))
            news = f"Waiting for more nodes. {_shortage(bundle, workers)}"
        elif group.wait(BUSY_SECONDS):
            return
        else:
            news = "Waiting for CPUs or GPUs that other work has reserved."
        if time.monotonic() - said_at > REMINDER_SECONDS:
            said_at = time.monotonic()
            log.warning(news)
        time.sleep(POLL_SECONDS)


def _check_timeout(seconds: float, shortage: str) -> None:
    if not capacity.can_grow():
        if capacity.is_embedded() or seconds > JOINING_SECONDS:
            raise InputError(f"{shortage} It has no autoscaler. Ask for less, or use a larger cluster.")
        return
    try:
        minutes = float(os.environ.get("OFFBEAT_WAIT_MINUTES", WAIT_MINUTES))
    except ValueError:
        raise InputError("OFFBEAT_WAIT_MINUTES must be a number.") from None
    if seconds > 60 * minutes:
        raise InputError(
            f"{shortage} It has not grown for {minutes:g} minutes. Ask for less, check the autoscaler's limits and "
            "`ray status`, or raise OFFBEAT_WAIT_MINUTES."
        )


def _shortage(bundle: Bundle, workers: int) -> str:
    each = " and ".join(f"{amount:g} {name}" for name, amount in bundle.items())
    return f"The cluster has room for {capacity.room_for(bundle)} of {workers} workers with {each} each."

"""Stream states side by side in memory, so that many can take a step together without being copied."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offbeat.streams.engine import State

SLAB_BYTES = 40 * 2**20


@dataclass(eq=False, slots=True)
class Slot:
    """Where one state lies. It may move whenever its `Slabs` is changed, so keep no view of it."""

    slabs: "Slabs"
    index: int

    @property
    def state(self) -> State:
        return self.slabs.state_at(self.index)


class Slabs:
    """States of one size, with no gaps between them."""

    def __init__(self, state_bytes: int) -> None:
        self.state_bytes, self._per_slab = state_bytes, max(SLAB_BYTES // state_bytes, 1)
        self._slabs: list[NDArray[np.uint8]] = []
        self._slots: list[Slot] = []

    def state_at(self, index: int) -> State:
        return self._slabs[index // self._per_slab][index % self._per_slab]

    def add(self, state: State) -> Slot:
        if len(self._slots) == len(self._slabs) * self._per_slab:
            self._slabs.append(np.empty((self._per_slab, self.state_bytes), np.uint8))
        self._slots.append(slot := Slot(self, len(self._slots)))
        slot.state[:] = state
        return slot

    def remove(self, slot: Slot) -> None:
        if (last := self._slots.pop()) is not slot:
            slot.state[:] = last.state
            self._slots[slot.index], last.index = last, slot.index
        if len(self._slots) == (len(self._slabs) - 1) * self._per_slab:
            self._slabs.pop()

    def gather(self, slots: Sequence[Slot], most: int) -> list[NDArray[np.uint8]]:
        """Make these neighbours, and give their states in the order of their indexes, up to `most` in each view.

        They stay where they are put, so streams that always come together are moved once.
        """
        taken = sorted(slot.index for slot in slots)
        start = taken[len(taken) // 2] - len(taken) // 2
        stop = start + len(taken)
        if taken[0] < start or taken[-1] >= stop:
            outside = [index for index in taken if not start <= index < stop]
            for index, other in zip(outside, sorted(set(range(start, stop)) - set(taken)), strict=True):
                self._swap(self._slots[index], self._slots[other])
        views = []
        while start < stop:
            slab, first = divmod(start, self._per_slab)
            views.append(self._slabs[slab][first : first + min(most, stop - start)])
            start += len(views[-1])
        return views

    def _swap(self, one: Slot, other: Slot) -> None:
        one.state[:], other.state[:] = other.state, one.state.copy()
        one.index, other.index = other.index, one.index
        self._slots[one.index], self._slots[other.index] = one, other

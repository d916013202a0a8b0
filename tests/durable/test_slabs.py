"""Slabs keep every state whole, however they are added, removed and gathered."""

import random

import numpy as np

from offbeat.durable.slabs import Slabs


def test_states_survive_any_moves_and_gathered_ones_come_in_order(monkeypatch):
    monkeypatch.setattr("offbeat.durable.slabs.SLAB_BYTES", 5 * 8)
    slabs, numbers, rng = Slabs(8), {}, random.Random(0)
    for number in range(400):
        numbers[slabs.add(np.array([number]).view(np.uint8))] = number
        for slot in rng.sample(list(numbers), min(rng.choice([0, 0, 2]), len(numbers) - 1)):
            slabs.remove(slot)
            del numbers[slot]
        chosen = rng.sample(list(numbers), rng.randint(1, len(numbers)))
        views = slabs.gather(chosen, 3)
        assert max(map(len, views)) <= 3
        in_order = sorted(chosen, key=lambda slot: slot.index)
        assert np.concatenate(views).view(int)[:, 0].tolist() == [numbers[slot] for slot in in_order]
        assert all(slot.state.view(int) == number for slot, number in numbers.items())


def test_streams_that_come_together_again_are_not_moved():
    slabs = Slabs(8)
    chosen = [slabs.add(np.zeros(8, np.uint8)) for _ in range(30)][::3]
    slabs.gather(chosen, 100)
    places = [slot.index for slot in chosen]
    slabs.gather(chosen[::-1], 100)
    assert [slot.index for slot in chosen] == places

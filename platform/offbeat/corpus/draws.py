"""Random ingredients that the generator and the injections share."""

import math

import numpy as np
import scipy  # its subpackages load on first use, which scoring is spared
from numpy.random import Generator

from offbeat.data.arrays import Floats

CYCLE = np.arange(256) / 256


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * math.exp(rng.random() * math.log(high / low))


def chance(rng: Generator, probability: float) -> bool:
    return rng.random() < probability


def sign(rng: Generator) -> int:
    return 1 if chance(rng, 0.5) else -1


def standardise(values: Floats) -> Floats:
    centred = values - values.mean()
    return centred / (math.sqrt(centred @ centred / len(centred)) or 1)


def wander(rng: Generator, length: int, turns: float) -> Floats:
    """A smooth curve of about unit size that changes direction about `turns` times."""
    knots = rng.normal(size=int(turns) + 3)
    position = np.linspace(0, turns, length) + rng.random()
    before = position.astype(int)
    part = position - before
    return knots[before] + np.diff(knots)[before] * part * part * (3 - 2 * part)


def persist(shocks: Floats, memory: float) -> Floats:
    """Let each shock decay by the factor `memory` a row."""
    return scipy.signal.lfilter([1], [1, -memory], shocks)


def waveform(rng: Generator) -> Floats:
    """One standardised cycle of a random shape, sampled at `CYCLE`."""
    kind = rng.random()
    if kind < 0.15:
        shape = np.sin(2 * np.pi * CYCLE)
    elif kind < 0.55:
        count = rng.integers(2, 14)
        harmonics = (rng.normal(size=count) + 1j * rng.normal(size=count)) / np.arange(1, count + 1) ** rng.uniform(
            0.5, 2.5
        )
        shape = np.fft.irfft(np.append(0, harmonics), len(CYCLE))
    elif kind < 0.8:
        shape = bumps(rng, rng.random(rng.integers(1, 5)), 0.015, 0.15)
    elif kind < 0.92:
        shape = np.tanh((np.sin(2 * np.pi * CYCLE) + rng.uniform(-0.85, 0.85)) * log_uniform(rng, 2, 100))
    else:
        shape = np.interp(CYCLE, [0, rng.uniform(0.03, 0.97), 1], [0, 1, 0]) ** log_uniform(rng, 0.5, 3)
    return standardise(shape)


def bumps(rng: Generator, centres: Floats, narrowest: float, widest: float) -> Floats:
    """Bell curves of random heights around these points of one cycle."""
    widths = narrowest * (widest / narrowest) ** rng.random(len(centres))
    distance = (CYCLE[:, None] - centres + 0.5) % 1 - 0.5
    return np.exp(-0.5 * (distance / widths) ** 2) @ rng.normal(size=len(centres))


def play(shape: Floats, phase: Floats) -> Floats:
    """Repeat a waveform along `phase`, which counts cycles."""
    return np.interp(phase % 1, np.append(CYCLE, 1), np.append(shape, shape[0]))

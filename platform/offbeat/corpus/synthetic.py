"""Normal series of many kinds: a signal, then what measuring does to it."""

from collections.abc import Callable

import numpy as np
import scipy  # its subpackages load on first use, which scoring is spared
from numpy.random import Generator

from offbeat.corpus.draws import bumps, chance, log_uniform, persist, play, sign, standardise, wander, waveform
from offbeat.data.arrays import Floats

Signal = tuple[Floats, float]


def generate(rng: Generator, length: int) -> Signal:
    """A standardised series without anomalies, and its period in rows (0 if it has none)."""
    family = _FAMILIES[int(np.searchsorted(_CUMULATIVE_SHARES, rng.random()))]
    values, period = family(rng, length)
    return _measure(rng, standardise(values)), period


def generate_calm(rng: Generator, length: int) -> Floats:
    """Noise, perhaps on a steady cycle: a series in which any alarm is plainly false."""
    noise = persist(rng.normal(size=length), chance(rng, 0.4) * rng.uniform(0.5, 0.99))
    cycle = play(waveform(rng), np.arange(length) / log_uniform(rng, 12, 300))
    return standardise(noise) + chance(rng, 0.5) * log_uniform(rng, 2, 20) * cycle


def _phase(rng: Generator, length: int, period: float, unsteadiness: float) -> Floats:
    tempo = np.exp(unsteadiness * wander(rng, length, length / period * log_uniform(rng, 0.2, 1.5)))
    return np.cumsum(tempo) / period + rng.random()


def _noise(rng: Generator, length: int) -> Floats:
    shocks = rng.normal(size=length) if chance(rng, 0.75) else rng.standard_t(rng.uniform(5, 12), length)
    if chance(rng, 0.4):
        shocks = persist(shocks, rng.uniform(-0.4, 0.95))
    return standardise(shocks)


def _seasons(rng: Generator, length: int) -> Signal:
    """Calendar cycles, sometimes within a slower one, as days lie within weeks."""
    period = log_uniform(rng, 5, max(length / 4, 6))
    if chance(rng, 0.5):
        period = round(period)
    phase = np.arange(length) / period + rng.random()
    values = play(waveform(rng), phase)
    if chance(rng, 0.4):
        slower = play(waveform(rng), phase / (7 if chance(rng, 0.5) else rng.uniform(2, 12)))
        strength = log_uniform(rng, 0.1, 1)
        values = (
            values + strength * slower
            if chance(rng, 0.5)
            else (values - values.min()) * np.exp(0.3 * strength * slower)
        )
    if chance(rng, 0.5):
        values *= 1 + log_uniform(rng, 0.02, 0.25) * wander(rng, length, length / period)
    return standardise(values) + log_uniform(rng, 0.01, 0.6) * _noise(rng, length), period


def _rhythm(rng: Generator, length: int) -> Signal:
    """Bodies and machines: a smooth cycle whose tempo, size and form all vary a little."""
    period = log_uniform(rng, 12, max(length / 5, 13))
    phase = _phase(rng, length, period, log_uniform(rng, 0.005, 0.12))
    if chance(rng, 0.45):  # a heartbeat: a sharp complex between slow waves
        sharp = bumps(rng, 0.3 + 0.03 * rng.normal(size=3), max(0.007, 0.6 / period), max(0.025, 1 / period))
        slow = bumps(rng, np.array([0.12, 0.6]) + 0.04 * rng.normal(size=2), 0.02, 0.09)
        shape = standardise(standardise(sharp) + log_uniform(rng, 0.15, 0.8) * standardise(slow))
    else:
        shape = waveform(rng)
    cycles = length / period
    values = play(shape, phase) * (1 + log_uniform(rng, 0.01, 0.2) * wander(rng, length, cycles))
    values += log_uniform(rng, 0.01, 0.3) * wander(rng, length, cycles) * play(waveform(rng), phase)
    values += log_uniform(rng, 0.01, 0.7) * wander(rng, length, cycles * log_uniform(rng, 0.1, 1))
    return values + log_uniform(rng, 0.001, 0.15) * _noise(rng, length), period


def _traffic(rng: Generator, length: int) -> Signal:
    """Service metrics seen closely: a slow load curve, noise that grows with it, and scheduled jobs."""
    load = standardise(wander(rng, length, log_uniform(rng, 0.7, 10)))
    load += log_uniform(rng, 0.01, 0.25) * wander(rng, length, length / log_uniform(rng, 8, 60))
    spread = log_uniform(rng, 0.015, 0.8) * np.exp(rng.uniform(0, 0.5) * load)
    values = load + spread * _noise(rng, length)
    if chance(rng, 0.3):
        period = round(log_uniform(rng, 5, max(length / 8, 6)))
        jobs = (np.arange(length) + rng.integers(period)) % period == 0
        sizes = spread * log_uniform(rng, 2, 15) * (1 + 0.15 * rng.normal(size=length))
        values += sign(rng) * persist(jobs * sizes, rng.uniform(0, 0.8))
    return values, 0


def _resonance(rng: Generator, length: int) -> Signal:
    """An oscillator driven by noise, which never quite repeats."""
    angle = 2 * np.pi / log_uniform(rng, 6, 120)
    radius = 1 - angle * log_uniform(rng, 0.02, 0.4)
    values = scipy.signal.lfilter([1], [1, -2 * radius * np.cos(angle), radius**2], rng.normal(size=length + 256))[256:]
    return standardise(values) + log_uniform(rng, 0.002, 0.3) * _noise(rng, length), 0


def _states(rng: Generator, length: int) -> Signal:
    """A few set points, visited at random or by a fixed programme."""
    levels = rng.normal(size=rng.integers(2, 6))
    dwell = log_uniform(rng, 3, max(length / 24, 4))
    if chance(rng, 0.4):
        programme = np.append(levels, rng.choice(levels, rng.integers(4)))
        values, period = programme[(np.arange(length) / dwell).astype(int) % len(programme)], dwell * len(programme)
    else:
        values, period = rng.choice(levels, length + 1)[np.cumsum(rng.random(length) < 1 / dwell)], 0
    if chance(rng, 0.3):
        values = values[0] + persist(values - values[0], memory := rng.uniform(0.2, 0.85)) * (1 - memory)
    return standardise(values) + chance(rng, 0.6) * log_uniform(rng, 0.005, 0.3) * _noise(rng, length), period


def _bursts(rng: Generator, length: int) -> Signal:
    """A quiet floor with frequent bursts of like size, such as garbage collections."""
    arrivals = (rng.random(length) < log_uniform(rng, 0.015, 0.25)) * rng.uniform(rng.uniform(0.2, 0.9), 1, length)
    values = standardise(persist(arrivals, rng.uniform(0, 0.9) * chance(rng, 0.6)))
    return values + chance(rng, 0.7) * log_uniform(rng, 0.01, 0.4) * _noise(rng, length), 0


def _counts(rng: Generator, length: int) -> Signal:
    rate = log_uniform(rng, 0.1, 50) * np.exp(rng.uniform(0, 0.6) * wander(rng, length, log_uniform(rng, 1, 20)))
    if chance(rng, 0.4):
        rate *= rng.gamma(shape := log_uniform(rng, 1.5, 20), 1 / shape, length)
    return rng.poisson(rate).astype(float), 0


def _drift(rng: Generator, length: int) -> Signal:
    """Anything from white noise to a random walk, sometimes skewed."""
    values = standardise(persist(_noise(rng, length), 1 - log_uniform(rng, 0.001, 1) if chance(rng, 0.6) else 0))
    return (np.exp(rng.uniform(0.2, 0.8) * values) if chance(rng, 0.35) else values), 0


def _idle(rng: Generator, length: int) -> Signal:
    """A sensor that holds one reading, or creeps along a line."""
    return chance(rng, 0.4) * np.arange(length, dtype=float), 0


def _measure(rng: Generator, values: Floats) -> Floats:
    if not values.any():
        return values
    length = len(values)
    if chance(rng, 0.2):
        values = values + log_uniform(rng, 0.05, 1.5) * wander(rng, length, log_uniform(rng, 1, 12))
    if chance(rng, 0.12):
        values = values + sign(rng) * log_uniform(rng, 0.5, 25) * np.linspace(0, 1, length)
    if chance(rng, 0.07):
        values = np.exp(rng.uniform(0.2, 0.6) * standardise(values))
    if chance(rng, 0.06):
        values = np.maximum(values, np.quantile(values, rng.uniform(0.05, 0.6)))
    if chance(rng, 0.15):
        resolution = log_uniform(rng, 0.02, 0.8)
        values = np.round(standardise(values) / resolution)
    return standardise(values)


_SHARES: dict[Callable[[Generator, int], Signal], float] = {
    _seasons: 0.26,
    _rhythm: 0.29,
    _traffic: 0.17,
    _resonance: 0.04,
    _states: 0.06,
    _bursts: 0.05,
    _counts: 0.04,
    _drift: 0.08,
    _idle: 0.01,
}
_FAMILIES = list(_SHARES)
_CUMULATIVE_SHARES = np.cumsum(list(_SHARES.values()))[:-1]

"""What a channel would have done, had there been no incident. It explains events; it does not find them."""

import numpy as np
from scipy.ndimage import median_filter

from offbeat.data.arrays import Floats

CYCLES = 3
RECENT_ROWS = 32


def expected_during(channel: Floats, period: int, start: int, stop: int) -> Floats:
    """Carry on from the rows before `start`: their usual cycle, at their recent level. `channel` has no NaN."""
    if start < min(RECENT_ROWS, len(channel) - stop) or start < period <= len(channel) - stop:
        return expected_during(channel[::-1], period, len(channel) - stop, len(channel) - start)[::-1]
    if start < period:
        return np.full(stop - start, np.median(channel[:start] if start else channel))
    cycles = min(start // period, CYCLES)
    cycle = np.median(channel[start - cycles * period : start].reshape(cycles, period), 0)
    recent = np.arange(-min(start, RECENT_ROWS), 0)
    return cycle[np.arange(stop - start) % period] + np.median(channel[start + recent] - cycle[recent % period])


def expected_between(channel: Floats, period: int) -> Floats:
    """For quiet rows: the median of the neighbouring cycles at the local level."""
    if period > 1:
        shifts = np.pad(channel, period)
        shifts[:period], shifts[-period:] = channel[period : 2 * period], channel[-2 * period : -period]
        before, after = shifts[: -2 * period], shifts[2 * period :]
        cycle = channel.clip(np.minimum(before, after), np.maximum(before, after))
    else:
        cycle = np.zeros(len(channel))
    return cycle + median_filter(channel - cycle, RECENT_ROWS + 1, mode="reflect")

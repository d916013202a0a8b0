"""The compiled nearest-window search against naive versions."""

import numpy as np
import pytest

import offbeat
from offbeat.alarms.rules import Rules
from offbeat.evidence.nearest_windows import live
from offbeat.evidence.nearest_windows.descriptors import windows_of
from offbeat.evidence.nearest_windows.live_state import LiveWindowSettings
from offbeat.settings import as_record
from offbeat.streams.engine import Engine, advance
from samples import sines

SETTINGS = LiveWindowSettings()


def test_statistics_equal_the_offline_ones():
    values, found = sines(65, 1)[:, 0], np.empty(live.STATISTICS)
    live._describe(values, found)
    (windows,) = windows_of(values[None].astype(np.float32), [64], 8)
    np.testing.assert_allclose(found, windows.describe(np.array([1]))[0][0, 0], atol=1e-6)


@pytest.mark.parametrize("index", range(3))
def test_shape_distances_equal_naive_ones(index):
    values, engine = sines(2048, 1), Engine(offbeat.load(), 1, Rules())
    advance([arrival := engine.start(values)])
    state = arrival.state.view(engine.dtype)[0]
    channel, level, taper = state["channels"][0], state["levels"][0, index], live.tapers(SETTINGS.taper)[index]

    cells = ((values - channel["origin"]) / channel["unit"]).reshape(-1, live.POOLINGS[index]).mean(1)
    windows = np.lib.stride_tricks.sliding_window_view(cells, live.CELLS)[-live.TRACE :]
    shapes = (windows - (windows @ taper)[:, None]) * np.sqrt(taper)
    scaled = shapes / (np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-3 * level["span"])
    naive = [
        np.sort(np.linalg.norm(part[:-64] - part[-1], axis=1).reshape(SETTINGS.stretches, -1).min(1))[:2].mean()
        for part in (shapes, scaled)
    ]
    found = live._by_shape(level, shapes[-1] * np.sqrt(taper), 64, np.zeros(1, live.ROOM)[0], as_record(SETTINGS)[0])
    np.testing.assert_allclose(found, naive, rtol=1e-4)


def test_the_median_and_the_inner_range_equal_those_of_a_sort():
    values = np.random.default_rng(0).integers(9, size=15).astype(float)
    ascending = np.sort(values)
    assert live._median(values) == ascending[7]
    assert live._inner_range(values) == (ascending[2], ascending[-3])

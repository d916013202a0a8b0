"""SPOT's drift form: the line rises with a lasting rise of the scores, so that a new level stops alarming."""

import numpy as np

from offbeat.alarms.spot import block_maxima
from offbeat.compilation import Record, allocating, kernel
from offbeat.data.arrays import Floats
from offbeat.evidence.pieces import BLOCK_ROWS
from offbeat.settings import SettingsGroup, as_record, setting, switch


class DriftSettings(SettingsGroup):
    """When the line rises, and how far."""

    enabled: bool = switch(True, "Off, the line never rises, as in plain SPOT.")
    trailing_blocks: int = setting(15, 3, 256, "The line follows the median of this many block maxima.")
    onset: float = setting(0.5, 0, 1, "It rises once that median is this far from the tail's floor to the line.")
    swings: float = setting(5.0, 0, 100, "Scores that sit higher also vary more, so the line clears this many swings.")


@allocating
def lift(maxima: Floats, floor: float, line: float, settings: Record) -> float:
    """How far the line rises, given the block maxima so far. It takes most of the trailing ones to move it."""
    if not settings.enabled:
        return 0.0
    ascending = np.empty(settings.trailing_blocks)
    for index, maximum in enumerate(maxima[-settings.trailing_blocks :]):
        ascending[index] = 0 if np.isnan(maximum) else maximum
    ascending.sort()
    middle, high = ascending[settings.trailing_blocks // 2], ascending[-2]
    rise = middle - floor if middle > (1 - settings.onset) * floor + settings.onset * line else 0.0
    return rise + min(settings.swings * (high - middle), rise)


def lift_along(scores: Floats, floor: float, line: float, settings: DriftSettings) -> Floats:
    """`lift` for each row of a whole series, from the blocks before its own."""
    maxima = block_maxima(scores)
    earlier, lifts = np.concatenate([np.full(settings.trailing_blocks, float(floor)), maxima]), np.empty(len(maxima))
    _lift_each(earlier, float(floor), float(line), as_record(settings), lifts)
    return lifts.repeat(BLOCK_ROWS)[: len(scores)]


@kernel
def _lift_each(maxima: Floats, floor: float, line: float, records: Record, lifts: Floats) -> None:
    for block in range(len(lifts)):
        lifts[block] = lift(maxima[: records[0].trailing_blocks + block], floor, line, records[0])

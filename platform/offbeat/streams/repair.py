"""Repairs that use earlier rows only: gaps and breaks in time. Pieces are (streams, channels, rows)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from offbeat.compilation import Call, compiled, kernel
from offbeat.data.arrays import Flags, Floats, Ints
from offbeat.data.gaps import BRIDGED_ROWS
from offbeat.evidence.pieces import BLOCK_ROWS, Piece, States

BREAK_STEPS = 3.5


def initial(channels: int, context: int) -> dict[str, NDArray[Any]]:
    return {
        "rows": np.full((channels, context + BLOCK_ROWS), np.nan),
        "ages": np.zeros((channels, BLOCK_ROWS), np.int64),
        "absent": np.full((channels, 1), BRIDGED_ROWS + 1),
        "times": np.full(3, np.nan),
    }


def bind_repair(states: States, values: Floats, seconds: Floats, piece: Piece) -> Call:
    """Fill `piece` with the repaired values, and move each stream on by them."""
    kept = (states[name] for name in ("rows", "ages", "absent", "times", "seen"))
    return _take_in.bind(*kept, values, seconds, piece.rows, piece.ages, piece.missing, piece.seen)


@compiled
def _is_break(times: Floats, now: float) -> bool:
    """Whether a row comes several steps late, in a stream that was regular. `times` holds the last three."""
    earlier, last, step = times[1] - times[0], times[2] - times[1], now - times[2]
    times[0], times[1], times[2] = times[1], times[2], now
    return abs(last - earlier) < 0.1 * last and step > BREAK_STEPS * last


@compiled
def _shift_in(kept: Floats, new: Floats) -> None:
    staying = max(len(kept) - len(new), 0)
    for index in range(staying):
        kept[index] = kept[index + len(new)]
    for index in range(staying, len(kept)):
        kept[index] = new[index + len(new) - len(kept)]


@kernel
def _take_in(
    kept_rows: Floats,
    kept_ages: Ints,
    absent: Ints,
    times: Floats,
    seen: Ints,
    values: Floats,
    seconds: Floats,
    rows: Floats,
    ages: Ints,
    missing: Flags,
    seen_before: Ints,
) -> None:
    streams, channels, length = values.shape
    context = rows.shape[2] - length
    for stream in range(streams):
        seen_before[stream], seen[stream] = seen[stream], seen[stream] + length
        for row in range(length):
            ages[stream, :, row] = 0 if _is_break(times[stream], seconds[stream, row]) else 1
        for channel in range(channels):
            at = stream, channel
            held, age, gap, repaired = kept_rows[at][-1], kept_ages[at][-1], absent[at][0], rows[at]
            _shift_in(repaired[:context], kept_rows[at])
            for row in range(length):
                is_missing = missing[at][row] = np.isnan(values[at][row])
                held, gap = (held, gap + 1) if is_missing else (values[at][row], 0)
                age = age + 1 if ages[at][row] and gap <= BRIDGED_ROWS else 0
                repaired[context + row], ages[at][row] = held, age
            absent[at][0] = gap
            _shift_in(kept_rows[at], repaired[context:])
            _shift_in(kept_ages[at], ages[at])

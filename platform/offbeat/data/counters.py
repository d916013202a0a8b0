"""Running totals, which are scored as rates. Files and streams share these rules."""

import math
import re
from collections.abc import Collection, Sequence

import numpy as np

from offbeat.compilation import Call, Record, compiled, kernel
from offbeat.data.arrays import Floats, Ints

MIN_RISES = 20
MAX_RESET_SHARE = 0.004
MAX_FALL_SHARE = 0.01
RESET_RISES = 10
"""After a reset, a total holds at most this many usual rises, or a tenth of what it held."""
EARLY_ROWS = 256
PATIENT_ROWS = 1024
"""On a stream, what starts to rise only after its early rows is an incident until it has gone on for so long."""
REVISED_EVERY = 32

_COUNTER_NAME = re.compile(r"(?<![a-z])(total|count|counter|sum|cumulative|requests|sent|received|kwh)(?![a-z])")
_GAUGE_NAME = re.compile(r"(?<![a-z])(disk|used|usage|free|size|level|memory|percent|pct|queue|depth|gauge)(?![a-z])")

COUNTER = np.dtype(
    [
        ("is_counter", "?"),
        ("is_settled", "?"),  # by the user or by a fit
        ("revised", "?"),  # at the latest row
        ("name_hint", "i1"),  # 1 if its name is a counter's, and -1 if a gauge's
        ("has_fractions", "?"),
        ("total", "f8"),  # the latest reading, and when it came
        ("elapsed", "f8"),
        ("usual_rise", "f8"),
        ("rows", "i8"),
        ("first_rise", "i8"),  # the row
        ("rises", "i8"),
        ("resets", "i8"),
        ("falls", "i8"),  # but for resets; a negative value counts as one too
    ],
    align=True,
)


def new_counters(
    channels: Sequence[str], counters: Collection[str] | None = None, gauges: Collection[str] = ()
) -> Record:
    """With no `counters`, each channel that is not among `gauges` shows its kind by its values."""
    records = np.zeros(len(channels), COUNTER)
    records["total"] = np.nan
    records["is_counter"] = [name in (counters or ()) for name in channels]
    records["is_settled"] = [counters is not None or name in gauges for name in channels]
    records["name_hint"] = [_name_hint(name.lower()) for name in channels]
    return records


def as_rate(totals: Floats, seconds: Floats, step: float, name: str, is_named: bool) -> Floats | None:
    """One whole channel's rise per step, or None if it `is_named` as no counter and does not behave as one.

    The rate is NaN at the first reading and at resets.
    """
    early = totals[:64]
    if not is_named and np.count_nonzero(early[1:] < early[:-1]) > 2:  # settles nearly every channel at once
        return None
    records = new_counters([name], [name] if is_named else None)[None]
    rates, steps = np.array(totals[None, None], np.float64), np.full((1, len(totals)), step)
    to_rates = bind_rates(records, rates, np.array(seconds[None]), steps, np.array([-1]))
    if not is_named:
        to_rates()  # not yet a counter, so this only counts its moves
        found = records[0, 0]
        if found["falls"] or found["rises"] < MIN_RISES or found["resets"] > max(2, MAX_RESET_SHARE * found["rows"]):
            return None
        records["is_counter"], records["total"], records["resets"] = True, np.nan, records["resets"] > 1
    to_rates()
    return rates[0, 0]


def bind_rates(records: Record, values: Floats, elapsed: Floats, steps: Floats, seen: Ints) -> Call:
    """In values (streams, channels, rows), replace counters by their rise per step. Times are in seconds.

    Streams give how many rows they have `seen`, and each channel's kind is then revised every 32 rows; -1 keeps it.
    The call gives the number of rows up to the first revision, or 0. If more follow, the records are spoiled.
    """
    return _follow.bind(records, values, elapsed, steps, seen)


def _name_hint(name: str) -> int:
    if name.partition("{")[0].endswith("_total"):
        return 1
    return -1 if _GAUGE_NAME.search(name) else int(bool(_COUNTER_NAME.search(name)))


@compiled
def _resets_are_known(record: Record) -> bool:
    """A disk that is wiped looks like a reset too. So one passes only in what is named or counts like a counter."""
    if record.name_hint:
        return record.name_hint > 0
    return record.resets > 1 or not record.has_fractions


@compiled
def _rise(record: Record, total: float, steps: float) -> float:
    """Count what kind of move this is, and give it per step."""
    rise, before = (total - record.total) / steps if steps > 0 else np.nan, record.total
    record.rows += 1
    record.has_fractions |= total != np.floor(total)
    if 0 <= total < min(before / 2, max(before / RESET_RISES, RESET_RISES * record.usual_rise * max(steps, 1.0))):
        record.resets += 1
        return np.nan if record.is_settled or _resets_are_known(record) else rise
    if total < before or total < 0:
        record.falls += 1
        return np.nan if record.is_settled else rise
    if rise > 0:
        record.first_rise, record.rises = record.first_rise or record.rows, record.rises + 1
        record.usual_rise += (rise - record.usual_rise) / min(record.rises, MIN_RISES)
    # The last digits of a difference are rounding, which a steady counter would alarm on.
    fraction, power = math.frexp(rise)
    return math.ldexp(np.float64(np.float32(fraction)), power)


@compiled
def _looks_like_counter(record: Record) -> bool:
    if record.is_counter:
        return record.falls <= max(2, MAX_FALL_SHARE * min(record.rows, PATIENT_ROWS))
    has_lasted = record.first_rise <= EARLY_ROWS or record.rows - record.first_rise >= PATIENT_ROWS
    is_steady = record.falls == 0 and record.resets <= max(2, MAX_RESET_SHARE * record.rows)
    return is_steady and record.rises >= MIN_RISES and has_lasted


@kernel
def _follow(records: Record, values: Floats, elapsed: Floats, steps: Floats, seen: Ints) -> int:
    length, revised_after = values.shape[2], 0
    for stream in range(values.shape[0]):
        for channel in range(values.shape[1]):
            record = records[stream, channel]
            record.revised = False
            if not record.is_counter and (record.is_settled or record.falls):
                continue
            for row in range(length):
                total = values[stream, channel, row]
                if not np.isnan(total):
                    rise = _rise(record, total, (elapsed[stream, row] - record.elapsed) / steps[stream, row])
                    values[stream, channel, row] = rise if record.is_counter else total
                    record.total, record.elapsed = total, elapsed[stream, row]
                is_due = seen[stream] >= 0 and (seen[stream] + row + 1) % REVISED_EVERY == 0 and not record.is_settled
                if is_due and _looks_like_counter(record) != record.is_counter:
                    record.is_counter, record.revised = not record.is_counter, True
                    length = revised_after = row + 1
                    break
    return revised_after

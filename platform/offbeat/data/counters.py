"""Running totals, which are scored as rates."""

import numpy as np

from offbeat.data.arrays import Flags, Floats

MIN_RISES = 20
MAX_RESET_SHARE = 0.004


def is_reset(before: Floats, after: Floats) -> Flags:
    return (after < before / 2) & (after >= 0)


def rises(before: Floats, after: Floats) -> Floats:
    """NaN at a reset."""
    return np.where(is_reset(before, after), np.nan, after - before)


def is_counter(channel: Floats) -> bool:
    """Whether a channel keeps rising, and only ever falls in a rare reset."""
    early = channel[:64]
    if np.count_nonzero(early[1:] < early[:-1]) > 2:  # settles nearly every channel at once
        return False
    known = channel[~np.isnan(channel)]
    before, after = known[:-1], known[1:]
    falls = (after < before).sum()
    return bool(
        (after > before).sum() >= MIN_RISES
        and known.min() >= 0
        and falls == is_reset(before, after).sum() <= max(2, MAX_RESET_SHARE * len(known))
    )


def as_rate(channel: Floats, steps: Floats | None) -> Floats:
    """The rise per row, or per usual step when given each row's time in `steps`. NaN at the start and at resets."""
    (rows,) = np.nonzero(~np.isnan(channel))
    before, after = channel[rows[:-1]], channel[rows[1:]]
    elapsed = np.diff(rows if steps is None else steps[rows])
    rate = np.full(len(channel), np.nan)
    rate[rows[1:]] = rises(before, after) / np.where(elapsed <= 0, np.nan, elapsed)
    return rate

"""Learn a baseline from a healthy history."""

import numpy as np
from scipy.ndimage import median_filter

from offbeat.compilation import Record, kernel
from offbeat.data.arrays import Floats, Ints
from offbeat.data.series import Series
from offbeat.evidence.baseline.clusters import describe, divide
from offbeat.evidence.baseline.conditional import explain
from offbeat.evidence.baseline.limits import missing_limit, set_limits, stuck_limit
from offbeat.evidence.baseline.modes import Modes, find_modes
from offbeat.evidence.baseline.records import ROW, SENSOR, Baseline
from offbeat.evidence.baseline.settings import BaselineSettings

MOST_POINTS = 2**22
"""A longer history is thinned to stretches of `STRETCH_ROWS`, evenly spread, so that no early mode is forgotten."""
STRETCH_ROWS = 256
LARGEST = 1e6
"""In units of noise. A glitch beyond it would leave no precision for the other rows."""


def learn_baseline(history: Series, settings: BaselineSettings) -> Baseline:
    """Rows without any value, such as those of a labelled incident, are passed over."""
    history = history.take(np.flatnonzero(~np.isnan(history.values).all(1)))
    every = -(-history.values.size // MOST_POINTS)
    history = history.take(np.flatnonzero(np.arange(len(history.values)) // STRETCH_ROWS % every == 0))
    sensors = np.zeros(len(history.channels), SENSOR)
    sensors["origin"], sensors["unit"] = np.transpose([_origin_and_noise(channel) for channel in history.values.T])
    values = ((history.values - sensors["origin"]) / sensors["unit"]).clip(-LARGEST, LARGEST)
    values = _without_glitches(values, settings)
    held = _held(values)
    local_seconds = None if history.seconds is None else np.nansum(history.clock_readings(slice(None)), 0)
    modes = find_modes(held, local_seconds, settings)

    missed, unsure = _held_back(sensors, values, held, modes, settings)
    shifts = _healthy_shifts(missed, unsure, settings)
    # Drift that dwarfs the noise or shows in a short history may be a random walk, which will go much further.
    factor = settings.drift_factor_low + shifts + settings.drift_rows / len(values)
    drift = shifts * np.minimum(factor, settings.drift_factor_high)
    baseline = _mixture(sensors, values, held, drift, modes, settings)
    _, residuals, errors = _explain_all(baseline, values, settings)
    residuals[modes.is_moving] = missed[modes.is_moving] = np.nan
    is_flag = np.array([_is_flag(channel) for channel in held.T])
    is_flag &= np.diff(held[:, is_flag], axis=0).any(1).mean() < settings.flag_share
    limits, caution = set_limits(
        residuals / errors, missed / np.hypot(unsure, drift), modes.is_settled, is_flag, settings
    )
    sensors["limits"], sensors["jump"] = limits, modes.least_jump
    sensors["lowest"], sensors["highest"] = held.min(0), held.max(0)
    sensors["wander"] = shifts / np.hypot(held.std(0), 1)
    sensors["leads"] = baseline.has_modes | (held.std(0) < settings.steady_spread)
    sensors["related"] = (len(sensors) > 1) & (np.nan_to_num(residuals).var(0) < held.var(0) / 4)
    for sensor, channel in zip(sensors, history.values.T, strict=True):
        stuck_rows, sensor["rest"] = stuck_limit(channel, settings)
        sensor["stuck_rows"], sensor["missing_rows"] = caution * stuck_rows, missing_limit(channel, settings)
    return baseline


def _origin_and_noise(channel: Floats) -> tuple[float, float]:
    """The noise comes from steps between rows, without the largest, which are spikes and changes of mode."""
    channel = channel[~np.isnan(channel)]
    if len(channel) < 2:
        return 0.0, np.nan
    origin, steps = float(np.median(channel)), np.sort(np.abs(np.diff(channel)))
    if not steps[-1]:
        return origin, 1e-3 * abs(origin) or 1e-9
    # Noise under a reading's resolution is unseen. A flag has two values only, and its step is no noise.
    resolution = steps[steps.searchsorted(0, "right")]
    return origin, max(steps[: int(0.95 * len(steps)) + 1].mean(), resolution * (0.02 if _is_flag(channel) else 0.5))


def _is_flag(channel: Floats) -> bool:
    return bool(((channel == channel.min()) | (channel == channel.max())).all())


def _held(values: Floats) -> Floats:
    """Each missing value is the one before it, or else the origin."""
    latest = np.maximum.accumulate(np.arange(len(values))[:, None] * ~np.isnan(values))
    return np.nan_to_num(np.take_along_axis(values, latest, 0))


def _without_glitches(values: Floats, settings: BaselineSettings) -> Floats:
    """Codes such as -9999 would widen a cluster until it saw nothing. A rare stop lasts, and moves several channels."""
    held = _held(values)
    low, high = np.quantile(held, [0.03, 0.97], axis=0)
    reach = np.maximum(settings.glitch_noise, settings.glitch_ranges * (high - low))
    if not (is_far := np.abs(held - held.clip(low, high)) > reach).any():
        return values
    is_brief = np.abs(held - np.transpose([median_filter(channel, 7, mode="mirror") for channel in held.T])) > reach
    is_alone = (is_far.sum(1, keepdims=True) == 1) & (held.shape[1] > 2)
    return np.where(is_far & (is_brief | is_alone), np.nan, values)


def _mixture(
    sensors: Record, values: Floats, held: Floats, drift: Floats, modes: Modes, settings: BaselineSettings
) -> Baseline:
    """Clusters are described again with the rows that scoring gives them."""
    given = drift, np.isfinite(modes.least_jump), settings
    first = Baseline(sensors, *describe(values, divide(held / np.hypot(1, drift), settings), *given))
    return Baseline(sensors, *describe(values, _explain_all(first, values, settings)[0], *given))


def _held_back(sensors: Record, values: Floats, held: Floats, modes: Modes, settings: BaselineSettings) -> Floats:
    """Residuals and their spreads, for each half of the history under a baseline of the other half.

    They are NaN in a mode that the other half lacks.
    """
    halves, found = np.array_split(np.arange(len(values)), 2), np.empty((2, *values.shape))
    for known, other in (halves, halves[::-1]):
        half = _mixture(sensors, values[known], held[known], np.zeros(len(sensors)), modes, settings)
        found[:, other] = _explain_all(half, values[other], settings)[1:]
    far, moved = np.count_nonzero(np.abs(found[0]) > modes.usual_jump / 8, 1), np.isfinite(modes.usual_jump).sum()
    found[:, far >= max(moved / 2, 1)] = np.nan
    return found


def _healthy_shifts(residuals: Floats, errors: Floats, settings: BaselineSettings) -> Floats:
    """How far each channel's blocks of held-back rows lie off, beyond what noise explains."""
    blocks = np.array_split(np.arange(len(residuals)), min(settings.drift_blocks, len(residuals)))
    shifts = [np.abs(_medians(residuals[rows])) - settings.drift_margin * _medians(errors[rows]) for rows in blocks]
    return np.sqrt(np.square(np.clip(shifts, 0, None)).mean(0))


def _medians(values: Floats) -> Floats:
    """Of each column; 0 for an empty one."""
    middles = np.count_nonzero(~np.isnan(values), 0) // 2
    return np.nan_to_num(np.sort(values, 0)[middles, np.arange(values.shape[1])])


def _explain_all(baseline: Baseline, values: Floats, settings: BaselineSettings) -> tuple[Ints, Floats, Floats]:
    """Each row's cluster, and each value's residual and the spread of that."""
    found = np.empty(len(values), np.int64), np.empty(values.shape), np.empty(values.shape)
    rows = np.zeros(values.shape[1], ROW)
    _explain_rows(values, baseline.clusters, baseline.precisions, settings.extrapolation, rows, *found)
    return found


@kernel
def _explain_rows(
    values: Floats,
    clusters: Record,
    precisions: Floats,
    extrapolation: float,
    rows: Record,
    labels: Ints,
    residuals: Floats,
    errors: Floats,
) -> None:
    for row in range(len(values)):
        labels[row] = explain(rows, values[row], clusters, precisions, extrapolation)
        for channel in range(len(rows)):
            residuals[row, channel], errors[row, channel] = rows[channel].residual, rows[channel].error

"""Whether data is so unlike a fitted model's history that the wrong model may have been chosen."""

from collections.abc import Iterable

import numpy as np

from offbeat.data.series import Note, name_some
from offbeat.pipeline.result import Scored

FAR_BANDS = 3
FAR_SHARE = 0.9


def suitability_notes(scored_after_fit: Iterable[Scored]) -> list[Note]:
    """Of the channels that lie far outside their band on nearly every row."""
    far = []
    for scored in scored_after_fit:
        if scored.outlook:
            sizes, series = np.abs(scored.outlook.records["deviation"]), scored.series
            is_far = (sizes > FAR_BANDS).sum(1) > FAR_SHARE * np.count_nonzero(~np.isnan(sizes), 1)
            prefix = "" if series.name is None else f"{series.name}: "
            far += [prefix + series.channels[channel] for channel in np.flatnonzero(is_far)]
    message = (
        f"Far outside the fitted range throughout: {name_some(far)}. "
        "Unless that is a fault, the model may not suit this data: check its units, or fit again."
    )
    return [Note("unlike the fit", message, {"channels": far})] if far else []

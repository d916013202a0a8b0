"""What the tracker keeps of a stream."""

import numpy as np

from offbeat.compilation import Record

ALLOWANCES = np.array([0.25, 0.7, 1.7, 4.0, 10.0])
"""Each channel has a CUSUM on each side for each of these. The likeliest of them dates a departure's onset."""
SLOTS = 4
"""How many events of one stream can be open at once."""

MOMENT = np.dtype([("elapsed", "f8"), ("row", "i8"), ("seconds", "f8")], align=True)
CUSUM = np.dtype([("sum", "f8"), ("highest", "f8"), ("jump", "f8"), ("onset", MOMENT)], align=True)
CHANNEL = np.dtype(
    [
        ("cusums", CUSUM, (2, len(ALLOWANCES))),
        ("rows", "i8"),
        ("value", "f8"),  # of the last row, in the channel's unit
        ("residual", "f8"),
        ("deviation", "f8"),
        ("roughness", "f8"),
        ("jumped", "?"),  # away from the expectation, at this row
        ("base", "f8"),  # the residual before that
        ("raw", "f8"),
        ("changes", "i8"),
        ("flat", "i8"),  # rows since the value changed
        ("longest_flat", "i8"),
        ("changed", MOMENT),
        ("is_absent", "?"),
        ("vanished", MOMENT),  # the first row without a value
    ],
    align=True,
)
EVENT = np.dtype(
    [
        ("number", "i8"),  # from 1 in each stream; 0 is a free slot
        ("touched", "?"),  # in this call
        ("channel", "i8"),
        ("blame", "f8"),  # the highest of that channel
        ("start", MOMENT),
        ("end", MOMENT),
        ("peak", MOMENT),
        ("alarm", MOMENT),  # the latest
        ("step", "f8"),
        ("rank", "i8"),  # of the peak: a wanted direction comes first, then a row that is away, then the score
        ("score", "f8"),
        ("seen", "f8"),
        ("expected", "f8"),
        ("sign", "f8"),  # of the departure; 0 if there is none, and only the shape is unusual
        ("base", "f8"),  # the residual that it is measured from
        ("level", "f8"),
        ("first_level", "f8"),
        ("highest_level", "f8"),
        ("jump", "f8"),  # at its onset
        ("shortfall", "f8"),
        ("irregular", "?"),
        ("fault", "i8"),  # what a baseline names at the peak
        ("stuck", "?"),
        ("adopted", "?"),
        ("ongoing", "?"),
        ("admitted", "?"),
    ],
    align=True,
)
ALARM = np.dtype(
    [
        ("channel", "i8"),  # the most to blame; -1 if the row is no alarm
        ("blame", "f8"),
        ("cusum", "i8"),  # the one that dates its departure; -1 if there is none
        ("onset", "f8"),  # elapsed seconds
        ("is_jump", "?"),  # whether it is a new departure during an event
        ("is_relation", "?"),  # whether its channel is away from what the others imply
    ],
    align=True,
)
RULES = np.dtype([("sign", "f8"), ("min_deviation", "f8"), ("min_rows", "f8"), ("min_seconds", "f8")])


def initial(channels: int) -> dict[str, Record]:
    return {
        "event_count": np.array(0),
        "event_starts": np.zeros(32, np.int64),  # of the latest events, as rows from 1
        "events": np.zeros(SLOTS, EVENT),
        "blames": np.zeros((SLOTS, channels), np.float32),
        "excursions": np.zeros(channels, CHANNEL),
    }

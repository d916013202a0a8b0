"""The false-alarm budget."""

DEFAULT_EVENTS_PER_ROW = 0.2 / 10_000

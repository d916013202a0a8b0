"""Defaults of durable streams, in a module that `offbeat --help` can afford to import."""

MAX_STREAMS = 100_000
IDLE_SECONDS = 600
CACHE_BYTES = 2**30

"""A server's defaults, in a module that `offbeat --help` can afford to import."""

STATE = "offbeat-streams.db"
MAX_STREAMS = 100_000
MAX_REPLICAS = 3
IDLE_SECONDS = 600
DOWNSCALE_SECONDS = 120

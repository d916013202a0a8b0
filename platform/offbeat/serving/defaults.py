"""A server's defaults, in a module that `offbeat --help` can afford to import."""

STATE = "offbeat-streams.db"
MAX_REPLICAS = 3
DOWNSCALE_SECONDS = 120

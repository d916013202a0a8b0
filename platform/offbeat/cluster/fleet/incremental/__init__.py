"""`offbeat score --incremental`: only the rows that have come since the last run."""

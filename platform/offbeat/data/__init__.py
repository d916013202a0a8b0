"""What a series is; reading, repairing and writing tables."""

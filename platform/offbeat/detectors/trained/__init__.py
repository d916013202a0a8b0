"""What the detectors that train on a user's own rows share."""

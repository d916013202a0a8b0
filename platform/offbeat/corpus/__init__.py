"""Pre-training material: synthetic series, injected anomalies and windows."""

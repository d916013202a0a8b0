"""Batch and online scoring over HTTP, on Ray Serve."""

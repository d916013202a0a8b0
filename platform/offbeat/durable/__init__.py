"""Streams that outlive processes, which `serve` and `watch` share. Nothing here knows of Ray or HTTP."""

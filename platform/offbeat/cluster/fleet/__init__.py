"""Scoring many series with Ray Data."""

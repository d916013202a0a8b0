"""Fitting and scoring many series, with Ray Data."""

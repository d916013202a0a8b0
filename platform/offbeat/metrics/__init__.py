"""Measures of how well scores and flags match labels."""

"""Each channel against what the other channels imply: in a fitted baseline, or else in one that follows the series.

The expectation knows time, and moves on. A baseline knows operating modes and relations, and a fitted one stays put.
"""

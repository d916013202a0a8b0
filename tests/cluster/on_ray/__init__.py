"""Tests that share one embedded Ray cluster."""

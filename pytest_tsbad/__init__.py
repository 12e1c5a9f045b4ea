"""Regression tests for time-series anomaly detectors."""

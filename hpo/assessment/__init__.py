"""Scores on held-out rows, their intervals, and statistical tests."""

"""Comparison scripts and benchmarks: python -m studies.NAME. Not installed."""

"""Plots, statistics and HTML. Reads results and never runs a search."""

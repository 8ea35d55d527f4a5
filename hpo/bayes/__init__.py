"""Minimum-error Bayes classifiers: arrays in, arrays out."""

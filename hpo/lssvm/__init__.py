"""Kernels, solvers and estimators: arrays in, arrays out. Knows nothing of search."""

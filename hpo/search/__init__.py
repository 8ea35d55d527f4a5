"""Spaces, objectives, the study loop and its journal. This package knows nothing of kernels."""

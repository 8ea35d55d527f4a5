"""Spaces, objectives, the study loop and its journal. Knows nothing of kernels."""

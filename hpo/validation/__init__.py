"""Folds, metrics and the cross-validation objective."""

"""Options, folds, metrics, the fold pipeline and the cross-validation objective."""

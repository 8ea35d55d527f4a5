"""Options, the plan of a run, folds, metrics, and the cross-validation objective."""

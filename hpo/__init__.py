"""Fast, honest hyperparameter tuning for LSSVM and other kernel classifiers."""

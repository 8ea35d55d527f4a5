"""The LSSVM as a family: its space, its choice of solver and its shortcuts through the folds."""

"""The LSSVM as a family: its space, its memory plan and its shortcuts through the folds."""

"""Adding rows to a fitted LSSVM."""

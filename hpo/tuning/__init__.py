"""From options to a finished run: tune, minimize and SearchCV."""

"""A model outside Python. `describe` states its arithmetic once, as a `graph`; a writer a target
spells the graph's few operations."""

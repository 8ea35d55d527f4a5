"""A model outside Python.

`describe` states the model's arithmetic once, as a `graph`. Each target language has a writer,
which spells the graph's few operations.
"""

"""One reader for each file format. `detection.py` chooses among them."""

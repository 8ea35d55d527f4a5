"""Batch studies: problems × optimizers × repeats, in parallel, with one journal for all runs."""

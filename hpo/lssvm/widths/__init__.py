"""A width for each feature, learned from the training rows. docs/widths.md has the method."""

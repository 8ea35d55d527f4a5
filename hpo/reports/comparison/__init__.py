"""The finding, figures and page of a comparison."""

"""Ready-made problems. Not installed with the package."""

"""The summary, figures and page of one run."""

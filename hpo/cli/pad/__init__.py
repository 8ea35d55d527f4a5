"""The drawing pad: one page, and the local server that answers it."""

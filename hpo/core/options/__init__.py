"""The one table of options, and what is derived from it. It loads no numerical library."""

"""The default tuner. docs/auto.md describes it."""

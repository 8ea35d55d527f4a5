"""A series as a table: its past values and its calendar become features."""

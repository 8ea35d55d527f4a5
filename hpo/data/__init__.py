"""Files to tables, and tables to features."""

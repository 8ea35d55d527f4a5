"""What is inferred from a file: its header, its target and the roles of its columns."""

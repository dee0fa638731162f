"""What a check keeps of a table, and its wording."""

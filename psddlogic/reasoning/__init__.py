"""Questions to the rules that need no circuit: a valid row, the best one, what is still open, and why not."""

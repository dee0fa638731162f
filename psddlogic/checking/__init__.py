"""Which rows break which rules, and what is wrong with the rules themselves."""

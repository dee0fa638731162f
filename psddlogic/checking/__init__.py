"""Checking tables against rules, explaining the verdicts, and linting the rules."""

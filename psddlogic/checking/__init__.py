"""Checking, explaining and repairing tables against rules, and linting the rules."""

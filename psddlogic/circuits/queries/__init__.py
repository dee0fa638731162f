"""Queries on a circuit and its parameters. They speak of bits, and know nothing of columns."""

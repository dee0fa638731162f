"""Formulas, the languages that they are written in, and the columns that they speak of."""

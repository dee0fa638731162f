"""Distributions over valid rows: their queries, estimation and storage."""

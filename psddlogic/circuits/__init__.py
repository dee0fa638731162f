"""Circuits over bits: their three forms (`circuit`, `builder`, `layered`), packed rows, and queries."""

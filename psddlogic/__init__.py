"""Probability under logical rules."""

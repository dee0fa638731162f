"""Vtrees: the tree itself, its samplers, and its choice from a formula."""

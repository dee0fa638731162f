"""Vtrees: the tree itself, its samplers, and its construction from a graph."""

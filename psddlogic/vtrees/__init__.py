"""Vtrees: the tree itself, its usual shapes, and its construction from a graph of linked variables."""

"""The cells that a model finds suspicious.

`conditionals` gives each cell's distribution given the rest of its row, and `scores` turns that into a score. `search`
keeps the worst rows of a table and ranks their cells, `faults` finds those that break rules, and `reasons` words them.
"""

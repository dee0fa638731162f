"""Rules that need the values of cells and not only their states: comparisons between columns, and patterns.

Each such comparison is a *theory atom*, and stands in its rule as one more Boolean column. Where its cells are known,
`evaluation` sets that column and the usual gates do the rest. Where they are missing, `projection` eliminates them from
linear rules once for all rows that lack the same cells, and `smt` asks Z3 about what is left.
"""

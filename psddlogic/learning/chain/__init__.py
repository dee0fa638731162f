"""The learner for tables with numbers or wide categories, which works a column at a time and not a bit at a time.

- A *code* is the position of a state in its column.
- A *context* is a node of the circuit. Its *elements* are ranges of the next column's codes, each with a probability
  and a following context.

`features` describes each column, and `ordering` puts the columns in a chain. `conditionals` fits an additive model of
each given the earlier ones, through `regression`. `growth` turns those into contexts, with `halving` for
the ranges and `embedding` for the merges, and `assembly` into a circuit. `copula` starts off missing cells.
"""

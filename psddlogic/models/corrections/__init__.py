"""What a model knows beside its circuit, which sees only bins and takes an empty cell to be unknown.

- A *link* gives drawn numbers the *residuals* that the data has: the difference of two close columns, the weekday of a
  date, or the time of day.
- A *gap* empties a column's cells in the kinds of row in which the data has none.
- An *identifier* says what fresh values stand in for those of a column that is not modelled.

Links and gaps depend on the rest of the row through a decision tree. `parts` defines all three, `moving` and `gaps`
apply the first two, and `learning.corrections` finds them.
"""

"""Growing a structure on one vtree, by copying the nodes of the compiled rules so that each copy has its own
parameters.

- A *context* is one copy of a node, with the rows that reach it.
- A *branch* is one element of a context, with the rows that take it. Branches merge into the next level's contexts.
- An *event* is a bit having its rarer value, as in logistic regression. It is not the event of a query.
- A row's *activity* at a bit is `log(1 + n)`, where `n` counts its earlier events that can influence that bit.
- *Real* rows are the training rows. *Drawn* rows are sampled from the autoregressive model.

`inputs` fits the `baseline` and the `autoregressive` model once for each vtree. `levels` then goes down the vtree: it
makes the `branches`, turns them into points (`embedding`) and merges near ones (`ward`). `parameters` estimates the
result, and `pruning` makes it smaller when the objective is BIC.
"""

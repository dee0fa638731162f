"""The method of Mattei, Soares, Antonucci, Mauá and Facchini, "Exploring the Space of Probabilistic Sentential
Decision Diagrams". Each part of the paper is listed with its code, by its path in `psddlogic`.

Section 2, background
    Definitions 1 and 3, equations 1 and 2: SDDs     `circuits.circuit.Circuit`
    Definition 2: vtrees                             `vtrees.tree.Tree`
    Definition 4: a node's context                   `circuits.queries.likelihood.node_probabilities` (its chance)
    Definition 5: PSDDs                              `models.components.Component`
    The base theorem: positive on exactly the models `models.verification.verify`
    Maximum likelihood in closed form                `models.estimation.estimate`
    Size, as the number of free parameters           `models.distribution.Distribution.n_parameters`

Section 3, uncompressed PSDDs
    Counting vtrees, and figure 1                    `paper.dyck.count_vtrees`, `paper.dyck.all_vtrees`
    The compressed PSDD, and example 1               `paper.expansion.with_own_terminals`, of the compiled rules
    Step 1, equations 3 and 4: expansion             `paper.expansion.expand`
    Step 2, equation 5: compression                  `paper.expansion.Policy` chooses the merges within `expand`
    Proposition 1: merges reach every partition      `paper.merging.compressions`, `paper.merging.compress`

Section 4, sampling
    Equation 6: a uniform Dyck word                  `paper.dyck.random_dyck_word`
    From a Dyck word to a vtree, and figure 6        `paper.dyck.from_dyck`, `paper.dyck.random_vtree`
    Random compression                               `paper.expansion.AtRandom`
    Compression by independence tests                `paper.independence.ByIndependence`
    Equation 7: BIC                                  `models.distribution.Distribution.bic`
    The search for the best score                    `paper.random_search.search`

Section 5, the experiment
    Table 1                                          examples/paper.py repeats it on simulated rows

Equation 6 is the probability of a closing bracket. Table 1 computes BIC from the test rows, whereas equation 7 and
this code use the training rows.

Beyond the paper, `paper.categorical` handles columns of more than two states. The procedure is exponential, and
`learning` takes the same two steps one vtree level at a time, which scales.
"""

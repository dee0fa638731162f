"""The experiment of Mattei et al., "Exploring the Space of Probabilistic Sentential Decision Diagrams".

Their data is not available, so the rows here are simulated from a partly compressed PSDD of the same size.
"""

import numpy as np
import pandas as pd

from psddlogic import PSDD, Constraints, Vtree, search

VARIABLES = ["1", "2", "3", "4"]
free = Constraints([], VARIABLES)


def structure(vtree, sizes):
    """The expanded structure after merges that leave each of these numbers of parameters in turn."""

    def descend(psdd, sizes):
        if not sizes:
            yield psdd
            return
        for merged in map(psdd.compress, psdd.compressions()):
            if merged.n_parameters == sizes[0]:
                yield from descend(merged, sizes[1:])

    return next(descend(PSDD.expanded(free, vtree), sizes))


counts = np.random.default_rng(0).dirichlet(np.ones(16)) * 100
truth = structure(Vtree.right_linear(VARIABLES), [12]).fit(list(free.models()), counts=counts)
rows = truth.sample(3300, seed=0)
train, test = rows[:300], rows[300:]

table = []
for shape, sizes in ("left_linear", []), ("right_linear", []), ("right_linear", [12]), ("right_linear", [8, 7]):
    for order in "1234", "2341", "4231", "3142":
        model = structure(getattr(Vtree, shape)(list(order)), sizes).fit(train, smoothing=0.1)
        table.append(
            {
                "Vtree": shape,
                "V-Order": order,
                "# compr.": len(sizes),
                "LL(train)": model.log_prob(train).sum(),
                "LL(test)": model.log_prob(test).sum(),
                "Size": model.n_parameters,
                "BIC(train)": model.bic(train),
                # The paper prints this one. Only the training rows' BIC may choose a model.
                "BIC(test)": model.bic(test),
                "": "generating structure" if (sizes, order) == ([12], "1234") else "",
            }
        )
print(pd.DataFrame(table).to_string(index=False, float_format="{:.2f}".format))

result = search(train, free)
print(f"\n{result}\nIts LL(test) is {result.best.log_prob(test).sum():.2f}.")

"""The chance of a category that no training row has.

Where rare categories were pooled, their share stands for new ones too, much as in the estimate of Good and Turing.
Elsewhere OTHER stays possible, but too rare to turn up in samples.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.evidence import no_evidence, posterior
from psddlogic.circuits.literals import literal_of
from psddlogic.circuits.queries.likelihood import marginals
from psddlogic.circuits.queries.logical import satisfiable
from psddlogic.circuits.rows import Rows, unpack
from psddlogic.logic.schema import Schema
from psddlogic.models.components import Component

_IMAGINED_ROWS = 1e-5  # The weight of OTHER where no row has it.


def with_odds(components: Sequence[Component], odds: dict[int, float]) -> list[Component]:
    """The components, reweighted so that some bits have the odds that `unseen_odds` gives."""
    if not odds:
        return list(components)
    bits, wanted, tilted = np.array(list(odds)), np.log(list(odds.values())), []
    for component in components:
        circuit, nothing = component.circuit, no_evidence(component.circuit)
        found = marginals(circuit, component.log_theta, nothing)[0][bits].clip(1e-300, 1 - 1e-9)
        factors = np.zeros(circuit.n_nodes)
        factors[literal_of(bits, 1)] = wanted - np.log(found / (1 - found))
        log_theta, _ = posterior(circuit, component.log_theta + factors[circuit.prime] + factors[circuit.sub], nothing)
        tilted.append(component._replace(log_theta=log_theta))
    return tilted


def unseen_odds(
    schema: Schema, base: Circuit, rows: Rows, weights: Floats, closed: Collection[str]
) -> dict[int, float]:
    """The odds for each OTHER bit that no row has, or needs in order to be valid."""
    odds = {}
    for index, column in enumerate(schema.columns):
        if column.kind != "categorical" or not (column.categories or column.name in closed):
            continue
        bits, other = schema.bits(index), len(column.categories)
        holders = (~unpack(rows.can_be_false[bit], rows.n) for bit in bits)
        masses = np.array([weights[held].sum() for held in holders])
        if masses.any() and not masses[other] and _can_do_without(bits[other], base, rows):
            odds[bits[other]] = _IMAGINED_ROWS / max(masses.sum(), 1)
    return odds


def _can_do_without(bit: int, base: Circuit, rows: Rows) -> bool:
    """Whether every row has a valid completion in which the bit is false."""
    if not rows.can_be_true[bit].any():
        return True
    literals = rows.literals.copy()
    literals[literal_of(bit, 1)] = 0
    return bool(satisfiable(base, Rows(literals, rows.n)).all())

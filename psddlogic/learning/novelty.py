"""The chance of a category that no training row has, by the estimate of Good and Turing.

A column with many categories that occur once will go on showing new ones. A column with none is probably closed,
so its OTHER stays possible, but too rare to turn up in samples.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.evidence import no_evidence, posterior
from psddlogic.circuits.likelihood import marginals
from psddlogic.circuits.logical import satisfiable
from psddlogic.circuits.rows import Rows, unpack
from psddlogic.learning.sample import Sample
from psddlogic.logic.schema import Schema
from psddlogic.models.parts import Part

_CLOSED = 1e-5  # Stands in for the number of categories seen once, where there is none.


def with_novelty(parts: Sequence[Part], schema: Schema, base: Circuit, sample: Sample) -> list[Part]:
    """The parts, reweighted so that each OTHER which the rows lack has its Good-Turing odds."""
    odds = _novelty_odds(schema, base, sample)
    if not odds:
        return list(parts)
    bits, wanted, tilted = np.array(list(odds)), np.log(list(odds.values())), []
    for part in parts:
        circuit, nothing = part.circuit, no_evidence(part.circuit)
        found = marginals(circuit, part.log_theta, nothing)[0][bits].clip(1e-300, 1 - 1e-9)
        factors = np.zeros(circuit.n_nodes)
        factors[2 * bits + 1] = wanted - np.log(found / (1 - found))
        log_theta, _ = posterior(circuit, part.log_theta + factors[circuit.prime] + factors[circuit.sub], nothing)
        tilted.append(part._replace(log_theta=log_theta))
    return tilted


def _novelty_odds(schema: Schema, base: Circuit, sample: Sample) -> dict[int, float]:
    """The odds for each OTHER bit that no row has, or needs in order to be valid."""
    odds, literals = {}, sample.rows.literals
    for index, column in enumerate(schema.columns):
        if not column.categories:
            continue
        bits = schema.bits(index)
        counts = np.array([sample.weights[~unpack(literals[2 * bit], sample.rows.n)].sum() for bit in bits])
        named, other = counts[: len(column.categories)], len(column.categories)
        if counts.any() and not counts[other] and _can_do_without(bits[other], base, sample.rows):
            odds[bits[other]] = (named[named <= 1].sum() + _CLOSED) / max(counts.sum(), 1)
    return odds


def _can_do_without(bit: int, base: Circuit, rows: Rows) -> bool:
    """Whether every row has a valid completion in which the bit is false."""
    if not rows.literals[2 * bit + 1].any():
        return True
    literals = rows.literals.copy()
    literals[2 * bit + 1] = 0
    return bool(satisfiable(base, Rows(literals, rows.n)).all())

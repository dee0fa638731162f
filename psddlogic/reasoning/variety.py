"""Valid rows that differ as much as the rules allow, as bits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from psddlogic.arrays import Flags
from psddlogic.circuits.literals import bit_of, literal_of, truth_of
from psddlogic.compiler.budget import Clock
from psddlogic.reasoning.problem import SEARCHING, Problem

_INSISTED = 8  # So many wishes are assumed, and the rest are only hints.


def varied_rows(
    problem: Problem, nodes: Sequence[int], is_possible: Flags, rng: np.random.Generator
) -> Iterator[Flags]:
    """Endless rows with some nodes true, each found within the budget. `is_possible` flags their possible states.

    Each column wishes for a random state, and the more for one that has been rare so far. The rarest wish is granted.
    """
    schema, n_own = problem.schema, problem.rules.schema.n_literals
    literals = np.append(np.flatnonzero(is_possible), np.arange(n_own, schema.n_literals))  # Then the theory atoms'.
    bits, truths, owners = bit_of(literals), truth_of(literals), np.array(schema.owners, np.int64)[bit_of(literals)]
    starts, counts = np.flatnonzero(np.diff(owners, prepend=-1)), np.ones(len(literals))
    all_false = literal_of(np.arange(schema.n_bits), 0)
    while True:
        problem.clock = Clock(problem.clock.budget, SEARCHING)
        waits = rng.exponential(counts**2)  # The state that comes up first wins.
        wishes = np.flatnonzero(waits == np.minimum.reduceat(waits, starts)[owners]) if len(waits) else starts
        wanted = all_false.copy()
        wanted[bits[wishes]] = literals[wishes]
        wishes = wishes[literals[wishes] < n_own]
        assumed = literals[wishes[np.argsort(waits[wishes])[: 1 if problem.is_linear else _INSISTED]]].tolist()
        problem.prefer(wanted)
        while not problem.satisfiable([*nodes, *assumed]):
            blamed = problem.core()
            assumed.remove(next(literal for literal in reversed(assumed) if literal in blamed))
            problem.prefer(wanted)
        row = problem.model()
        counts += row[bits] == truths
        yield row

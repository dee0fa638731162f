"""Many rules in a solver, which tells which of them some nodes contradict.

Assuming each of 60,000 rules would take far longer than an easy question does. So they are assumed in blocks.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.checking.network import Network
from psddlogic.checking.solver import Solver
from psddlogic.circuits.literals import bit_of, negation, truth_of
from psddlogic.logic.clauses import Clauses

_FEW_RULES = 1_500  # Up to here, each rule is a block of its own.
_FRESH_AFTER = 2_000  # Questions that leave out a rule. Each adds variables, which slow all later ones.


class RuleBlocks:
    """Rules, by their places in a list of the nodes which say that they hold."""

    def __init__(self, network: Network, holding: Sequence[int], new_solver: Callable[[], Solver]) -> None:
        self._holding, self._new_solver = holding, new_solver
        self._size = 1 if len(holding) <= _FEW_RULES else math.isqrt(len(holding))
        parts = (holding[start : start + self._size] for start in range(0, len(holding), self._size))
        self._blocks = [network.add(len(part), *part) for part in parts]
        self.solver, self._n_omissions = new_solver(), 0
        self._finer = new_solver() if self._size > 1 else self.solver

    def suspects(self, nodes: Sequence[int], without: int | None = None) -> list[int] | None:
        """Enough of the rules, perhaps `without` one, to contradict some nodes. None if `solver` has a row for them."""
        blocks, mates = list(self._blocks), list[int]()
        if without is not None:
            del blocks[without // self._size]
            mates = [place for place in self._places(without // self._size) if place != without]
            self._n_omissions += 1
            if self._size > 1 and not self._n_omissions % _FRESH_AFTER:
                self.solver = self._new_solver()
        if self.solver.satisfiable([*nodes, *(self._holding[place] for place in mates), *blocks]):
            return None
        core = self.solver.core()
        places = [place for number, block in enumerate(self._blocks) if block in core for place in self._places(number)]
        places = sorted({*places, *(place for place in mates if self._holding[place] in core)} - {without})
        if self._size > 1 and not self._finer.satisfiable([*nodes, *(self._holding[place] for place in places)]):
            core = self._finer.core()
        return [place for place in places if self._holding[place] in core]

    def _places(self, block: int) -> range:
        return range(block * self._size, min((block + 1) * self._size, len(self._holding)))


def as_clauses(network: Network, holding: Sequence[int]) -> Clauses | None:
    """The rules as one clause of literals each, if they all are such."""
    clauses = [set(parts[0]) for parts in map(network.clauses, holding) if len(parts) == 1]
    # No change of a bit breaks a clause that has both of its literals.
    listed = Clauses.of(
        [sorted(own) if own.isdisjoint(map(negation, own)) or max(own) >= network.n_literals else [] for own in clauses]
    )
    return listed if len(clauses) == len(holding) and (listed.literals < network.n_literals).all() else None


def broken_alone(clauses: Clauses, bits: Flags) -> Offsets:
    """The clauses that changing one bit of a valid row breaks, with no other. None of them follows from the rest."""
    true = np.flatnonzero(bits[bit_of(clauses.literals)] == truth_of(clauses.literals))
    owners = clauses.owners[true]
    is_sole = np.bincount(owners)[owners] == 1
    critical = bit_of(clauses.literals[true[is_sole]])
    places: Offsets = owners[is_sole][np.bincount(critical)[critical] == 1]
    return places

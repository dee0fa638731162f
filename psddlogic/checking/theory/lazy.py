"""Lazy SMT: a SAT solver proposes rows, and Z3 checks only their arithmetic.

In a long form few rules compare columns. The SAT solver is far quicker on the rest, and takes hints.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.checking.network import Network
from psddlogic.checking.solver import Solver
from psddlogic.checking.theory.atoms import Theory
from psddlogic.circuits.literals import literal_of, negation
from psddlogic.compiler.budget import Clock
from psddlogic.logic.clauses import Clauses

if TYPE_CHECKING:
    from psddlogic.checking.theory.smt_numbers import NumberSolver

# Z3 may refuse so many proposals for each atom, and one for each question. After that it answers by itself.
_REFUSALS = 20


class LazySolver(Solver):
    """Answers questions about rules, knowing what their linear atoms mean, and on request their polynomial ones."""

    def __init__(self, network: Network, theory: Theory, nonlinear: bool = False, hasty: bool = False) -> None:
        self._network, self._theory, self._settings = network, theory, (nonlinear, hasty)
        self._sat = self._answering = Solver(network, theory.schema, hasty=hasty)
        self._groups = [np.array(theory.schema.bits_of(group)) for group in theory.groups]
        self._is_plain = np.array([not theory.schema.is_one_hot(owner) for owner in theory.schema.owners], np.bool_)
        self._consistent: list[set[bytes]] = [set() for _ in self._groups]  # Proposals that Z3 has passed.
        self._refusals_left = _REFUSALS * len(theory.atoms)
        self._unshared: list[Sequence[int]] = []  # Clauses that Z3 has not been told.
        self._must_declare = False  # Whether Z3 has yet to be told that models need a state for every column.
        for bits in self._groups:
            for bit in bits.tolist():  # So that every proposal has a value for it.
                self._sat.add_clause([literal_of(bit, 0), literal_of(bit, 1)])

    @cached_property
    def arithmetic(self) -> NumberSolver:
        """Z3, which may know only what the atoms mean."""
        from psddlogic.checking.theory.smt_numbers import NumberSolver

        return NumberSolver(self._network, self._theory, *self._settings)

    @property
    def whole(self) -> NumberSolver:
        """Z3, with all that has been asserted."""
        if self._must_declare:
            self.arithmetic.declare_all()
            self._must_declare = False
        for clause in self._unshared:
            self.arithmetic.add_clause(clause)
        self._unshared.clear()
        return self.arithmetic

    def satisfiable(self, nodes: Sequence[int], clock: Clock | None = None) -> bool:
        """As in `Solver`."""
        self._refusals_left += self._answering is self._sat
        while self._refusals_left > 0:
            if not self._sat.satisfiable(nodes, clock):
                return False
            if self._passes(self._sat.model(), clock):
                return True
            self._sat.add_clause([negation(literal) for literal in sorted(self.arithmetic.core())])
            self._refusals_left -= 1
        self._answering = self.whole
        return self._answering.satisfiable(nodes, clock)

    def _passes(self, proposal: Flags, clock: Clock | None) -> bool:
        """Whether there are numbers that suit the states of the valued columns and the truth of the atoms."""
        for bits, consistent in zip(self._groups, self._consistent, strict=True):
            if (key := proposal[bits].tobytes()) not in consistent:
                if not self.arithmetic.satisfiable(self.literals(proposal, bits), clock):
                    return False
                consistent.add(key)
        return True

    def literals(self, proposal: Flags, bits: Offsets) -> list[int]:
        """The literals that fix some bits as in a proposal. That a column is in one state fixes the others."""
        telling = bits[proposal[bits] | self._is_plain[bits]]
        return list(literal_of(telling, proposal[telling]).tolist())

    def add_clause(self, nodes: Sequence[int]) -> None:
        """As in `Solver`."""
        self._sat.add_clause(nodes)
        self._unshared.append(nodes)

    def add_clauses(self, clauses: Clauses) -> None:
        """As in `Solver`."""
        self._sat.add_clauses(clauses)
        self._unshared += clauses.lists()
        self._must_declare = True

    def model(self) -> Flags:
        """As in `Solver`."""
        return self._answering.model()

    def core(self) -> set[int]:
        """As in `Solver`."""
        return self._answering.core()

    def prefer(self, literals: Offsets) -> None:
        """As in `Solver`."""
        self._answering.prefer(literals)

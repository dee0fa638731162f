"""A network in a SAT solver: can these nodes be true together, and if not, which are to blame?"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import filterfalse

import numpy as np
from pysat.card import CardEnc, EncType
from pysat.solvers import Minisat22

from psddlogic.arrays import Flags
from psddlogic.checking.network import Network
from psddlogic.errors import BudgetError
from psddlogic.logic.schema import Schema

MOST_CONFLICTS = 1_000_000
_SLICE = 5_000  # Python sees Ctrl-C between slices of this many conflicts.


class Solver:
    """Every node implies its gate (Plaisted and Greenbaum), and every column is in exactly one state.

    Nothing asserts a rule, so each question names the nodes that it assumes. They are encoded on first use.
    """

    def __init__(self, network: Network, schema: Schema) -> None:
        self._network, self._schema = network, schema
        self._codes: dict[int, int] = {}
        self._nodes: dict[int, int] = {}
        self._bit_codes = np.zeros(schema.n_bits, np.int64)
        self._slices = MOST_CONFLICTS // _SLICE
        self._top = 0
        self._solver = Minisat22()  # Unlike Glucose, it stops as soon as its budget is spent.

    def satisfiable(self, nodes: Sequence[int]) -> bool:
        """Whether the nodes can all be true. Raises if that takes too much work."""
        if new := list(filterfalse(self._codes.__contains__, nodes)):
            self._encode(new)
        assumptions = list(map(self._codes.__getitem__, nodes))
        for _ in range(self._slices):
            self._solver.conf_budget(_SLICE)
            # Told to expect an interrupt, PySAT leaves Python's own handler of Ctrl-C in place.
            answer: bool | None = self._solver.solve_limited(assumptions, expect_interrupt=True)
            if answer is not None:
                return answer
        self._slices = max(self._slices // 4, 1)  # One hard question foretells more.
        raise BudgetError("The rules are too hard for a SAT solver to decide within its budget of work.")

    def model(self) -> Flags:
        """The bits that satisfied the last question. Those that no question has touched are false."""
        return np.array([0, *self._solver.get_model()], np.int64)[self._bit_codes] > 0

    def core(self) -> set[int]:
        """Some of the last question's nodes that are enough to make it unsatisfiable."""
        return {self._nodes[code] for code in self._solver.get_core() or ()}

    def prefer(self, bits: Flags) -> None:
        """Try these values first."""
        phases = self._bit_codes * np.where(bits, 1, -1)
        self._solver.set_phases(phases[phases != 0].tolist())

    def minimal(self, nodes: Sequence[int], given: Sequence[int] = ()) -> list[int]:
        """The positions of a minimal subset of nodes that, like all of them, contradicts the given ones.

        Later nodes are dropped first, so the result does not depend on what the solver has learned. A node
        stays if the solver cannot tell whether it is needed.
        """
        kept: list[int] = []
        core = set(nodes)
        for position in reversed(range(len(nodes))):
            if nodes[position] in core:
                try:
                    needed = self.satisfiable([*given, *(nodes[i] for i in kept), *nodes[:position]])
                except BudgetError:
                    needed = True
                if needed:
                    kept.append(position)
                else:
                    core = self.core()
        return kept[::-1]

    def _encode(self, roots: list[int]) -> None:
        for node in self._network.below(roots, known=self._codes):
            if node >= self._network.n_literals:
                least, args = self._network.thresholds[node - self._network.n_literals]
                code = self._name(node)
                self._require(least, [self._codes[arg] for arg in args], [-code])
            elif node not in self._codes:
                self._encode_column(self._schema.owners[node // 2])

    def _encode_column(self, index: int) -> None:
        codes = []
        for bit in self._schema.bits(index):
            code = self._bit_codes[bit] = self._name(2 * bit + 1)
            self._codes[2 * bit], self._nodes[-code] = -code, 2 * bit
            self._solver.add_clause([code, -code])  # Declares it, so that every model has it.
            codes.append(code)
        if not self._schema.columns[index].is_bit:
            self._require(1, codes, [])
            self._require(len(codes) - 1, [-code for code in codes], [])

    def _name(self, node: int) -> int:
        self._top += 1
        self._codes[node], self._nodes[self._top] = self._top, node
        return self._top

    def _require(self, least: int, codes: list[int], unless: list[int]) -> None:
        """Add clauses which say that at least `least` of the codes are true, or one of `unless` is."""
        if least == len(codes):
            clauses = [[code] for code in codes]
        elif least == 1:
            clauses = [codes]
        else:
            narrow = min(least, len(codes) - least) <= 16  # A counter is then smaller than a totalizer.
            encoding = EncType.seqcounter if narrow else EncType.kmtotalizer
            encoded = CardEnc.atleast(codes, least, top_id=self._top, encoding=encoding)
            clauses, self._top = encoded.clauses, max(self._top, encoded.nv)
        for clause in clauses:
            self._solver.add_clause(clause + unless)

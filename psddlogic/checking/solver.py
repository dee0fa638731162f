"""A network in a SAT solver: can these nodes be true together, and if not, which are to blame?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence, Set
from itertools import filterfalse

import numpy as np
from pysat.solvers import Minicard

from psddlogic.arrays import Flags
from psddlogic.checking.network import Network
from psddlogic.circuits.literals import bit_of, literal_of, negation, truth_of
from psddlogic.errors import BudgetError
from psddlogic.logic.clauses import Clauses, Conjuncts
from psddlogic.logic.schema import Schema

MOST_CONFLICTS = 300_000  # A limit of work and not of time, so that every machine gives the same answers.
_SLICE = 5_000  # Python sees Ctrl-C between slices of this many conflicts.
_FEW_CLAIMS = 100  # With more, it pays to skip those that are premises too.


class Solver:
    """Answers questions about a network's nodes.

    MiniSat gives a value to every variable that it knows, so very long rules slow all questions. There are two
    solvers: the light one never sees the `large` nodes, and the heavy one is asked only if the light one says yes.
    """

    def __init__(self, network: Network, schema: Schema, large: Set[int] = frozenset()) -> None:
        self._large = large
        self._light, self._heavy = _Encoding(network, schema), _Encoding(network, schema)
        self._last = self._light

    def satisfiable(self, nodes: Sequence[int]) -> bool:
        """Whether the nodes can all be true. Raises if that takes too much work."""
        small = list(filterfalse(self._large.__contains__, nodes)) if self._large else nodes
        self._last = self._light
        if (possible := self._light.satisfiable(small)) and len(small) < len(nodes):
            self._last = self._heavy
            return self._heavy.satisfiable(nodes)
        return possible

    @property
    def work(self) -> int:
        """The number of values propagated so far, which grows with the time spent but is the same on any machine."""
        return self._light.propagations() + self._heavy.propagations()

    def model(self) -> Flags:
        """The bits that satisfied the last question. Those that no question has touched are false."""
        return self._last.model()

    def core(self) -> set[int]:
        """Some of the last question's nodes that are enough to make it unsatisfiable."""
        return self._last.core()

    def prefer(self, bits: Flags) -> None:
        """Try these values first."""
        self._light.prefer(bits)
        self._heavy.prefer(bits)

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


def entails_all(premises: Conjuncts, claims: Conjuncts, schema: Schema, check: Callable[[], object]) -> bool | None:
    """Whether the claims follow from the premises, or None if that is too hard. `check` may stop it."""
    network = Network(schema.n_literals)
    holds = [network.include(formula)[1] for formula in premises.others]
    denials = [[network.include(formula)[0]] for formula in claims.others]
    if claims.clauses:
        given = set(map(tuple, premises.clauses.lists())) if len(claims.clauses) > _FEW_CLAIMS else set()
        denials += [list(map(negation, clause)) for clause in claims.clauses.lists() if tuple(clause) not in given]
    # Counts and parities are hard for a SAT solver and often easy to compile, so it gives up on them sooner.
    encoding = _Encoding(network, schema, _SLICE if premises.others or claims.others else MOST_CONFLICTS, check)
    encoding.add_clauses(premises.clauses)
    try:
        return not any(encoding.satisfiable(holds + denial) for denial in denials)
    except BudgetError:
        check()
        return None


class _Encoding:
    """Every node implies its gate (Plaisted and Greenbaum), and every column is in exactly one state.

    Nothing asserts a rule, so each question names the nodes that it assumes. They are encoded on first use.
    """

    def __init__(
        self, network: Network, schema: Schema, conflicts: int | None = None, check: Callable[[], object] = bool
    ) -> None:
        self._network, self._schema, self._check = network, schema, check
        self._codes: dict[int, int] = {}
        self._nodes: dict[int, int] = {}
        self._bit_codes = np.zeros(schema.n_bits, np.int64)
        self._slices = (conflicts or MOST_CONFLICTS) // _SLICE
        self._top = 0
        self._solver = Minicard()  # MiniSat, which keeps to its budget, with counting built in.

    def satisfiable(self, nodes: Sequence[int]) -> bool:
        if new := list(filterfalse(self._codes.__contains__, nodes)):
            self._encode(new)
        assumptions = list(map(self._codes.__getitem__, nodes))
        for _ in range(self._slices):
            self._check()
            self._solver.conf_budget(_SLICE)
            # Told to expect an interrupt, PySAT leaves Python's own handler of Ctrl-C in place.
            answer: bool | None = self._solver.solve_limited(assumptions, expect_interrupt=True)
            if answer is not None:
                return answer
        self._slices = max(self._slices // 4, 1)  # Hard questions come in runs, so later ones give up sooner.
        raise BudgetError("The rules are too hard for a SAT solver to decide within its budget of work.")

    def add_clauses(self, clauses: Clauses) -> None:
        """Assert clauses over bits."""
        self._encode(np.flatnonzero(np.bincount(clauses.literals)).tolist())
        codes = self._bit_codes[bit_of(clauses.literals)] * np.where(truth_of(clauses.literals), 1, -1)
        self._solver.append_formula(Clauses(clauses.start, codes).lists())

    def propagations(self) -> int:
        return int(self._solver.accum_stats()["propagations"])

    def model(self) -> Flags:
        return np.array([0, *self._solver.get_model()], np.int64)[self._bit_codes] > 0

    def core(self) -> set[int]:
        return {self._nodes[code] for code in self._solver.get_core() or ()}

    def prefer(self, bits: Flags) -> None:
        phases = self._bit_codes * np.where(bits, 1, -1)
        self._solver.set_phases(phases[phases != 0].tolist())

    def _encode(self, roots: list[int]) -> None:
        for node in self._network.dependencies(roots, known=self._codes):
            if node >= self._network.n_literals:
                least, args = self._network.thresholds[node - self._network.n_literals]
                code = self._name(node)
                self._require(least, [self._codes[arg] for arg in args], code)
            elif node not in self._codes:
                self._encode_column(self._schema.owners[bit_of(node)])

    def _encode_column(self, index: int) -> None:
        codes = []
        for bit in self._schema.bits(index):
            code = self._bit_codes[bit] = self._name(literal_of(bit, 1))
            self._codes[literal_of(bit, 0)], self._nodes[-code] = -code, literal_of(bit, 0)
            self._solver.add_clause([code, -code])  # Declares it, so that every model has it.
            codes.append(code)
        if self._schema.is_one_hot(index):
            self._solver.add_clause(codes)
            self._solver.add_atmost(codes, 1)

    def _name(self, node: int) -> int:
        self._top += 1
        self._codes[node], self._nodes[self._top] = self._top, node
        return self._top

    def _require(self, least: int, codes: list[int], premise: int) -> None:
        """Say that if the premise is true, so are at least `least` of the codes."""
        if least == len(codes):
            for code in codes:
                self._solver.add_clause([-premise, code])
        elif least == 1:
            self._solver.add_clause([-premise, *codes])
        else:
            # Minicard has only "at most k", without a premise and over distinct variables. So we allow at most
            # len(codes) of: the false codes, and `least` copies of the premise. A repeated variable is copied too.
            times = Counter(map(abs, codes))
            counted = [-code if times[abs(code)] == 1 else self._implied(-code) for code in codes]
            self._solver.add_atmost(counted + [self._implied(premise) for _ in range(least)], len(codes))

    def _implied(self, code: int) -> int:
        """A new variable that is true if the code is."""
        self._top += 1
        self._solver.add_clause([-code, self._top])
        return self._top

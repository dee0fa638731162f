"""A network in a SAT solver: can these nodes be true together, and if not, which are to blame?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence, Set
from itertools import chain, count, filterfalse, pairwise
from typing import Any

import numpy as np
from pysat.solvers import Minicard

from psddlogic.arrays import Flags, Offsets
from psddlogic.checking.network import Network
from psddlogic.circuits.literals import bit_of, literal_of, negation
from psddlogic.compiler.budget import Clock
from psddlogic.errors import BudgetError
from psddlogic.logic.clauses import Clauses, Conjuncts
from psddlogic.logic.schema import Schema

MOST_CONFLICTS = 300_000  # A limit of work and not of time, so that every machine gives the same answers.
_SLICE = 5_000  # Python sees Ctrl-C between slices of this many conflicts.
_LONG = 32  # A conjunction of more parts takes in its clauses directly, with no variable for each.
_FEW_CLAIMS = 100  # With more, it pays to skip those that are premises too.


class Solver:
    """Answers questions about a network's nodes.

    MiniSat gives a value to every variable that it knows, so very long rules slow all questions. There are two
    solvers: the light one never sees the `large` nodes, and the heavy one is asked only if the light one says yes.
    """

    def __init__(self, network: Network, schema: Schema, large: Set[int] = frozenset(), hasty: bool = False) -> None:
        """A `hasty` solver gives up soon, for a caller that has other ways to an answer."""
        self._large = large
        self._light, self._heavy = (Encoding(network, schema, _SLICE if hasty else None) for _ in range(2))
        self._last = self._light

    def satisfiable(self, nodes: Sequence[int], clock: Clock | None = None) -> bool:
        """Whether the nodes can all be true. Raises once the clock, or else a fixed amount of work, runs out."""
        small = list(filterfalse(self._large.__contains__, nodes)) if self._large else nodes
        self._last = self._light
        if (possible := self._light.satisfiable(small, clock)) and len(small) < len(nodes):
            self._last = self._heavy
            return self._heavy.satisfiable(nodes, clock)
        return possible

    def add_clause(self, nodes: Sequence[int]) -> None:
        """Assert for all later questions that one of some nodes is true."""
        self._light.add_clause(nodes)
        if self._large:
            self._heavy.add_clause(nodes)

    def add_clauses(self, clauses: Clauses) -> None:
        """The same for many clauses of literals. Later models have a state for every column."""
        for encoding in (self._light, self._heavy) if self._large else (self._light,):
            encoding.add_clauses(clauses)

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

    def prefer(self, literals: Offsets) -> None:
        """Try these literals first."""
        self._light.prefer(literals)
        if self._large:
            self._heavy.prefer(literals)

    def minimal(self, nodes: Sequence[int], given: Sequence[int] = ()) -> list[int]:
        """The positions of a minimal subset of nodes that, like all of them, contradicts the given ones.

        Later nodes are dropped first, so the result does not depend on what the solver has learned. A node
        stays if the solver cannot tell whether it is needed.
        """
        kept: list[int] = []
        core, end, stride = set(nodes), len(nodes), 1
        while end := next((position + 1 for position in reversed(range(end)) if nodes[position] in core), 0):
            start = max(end - stride, 0)
            try:
                needed = self.satisfiable([*given, *(nodes[i] for i in kept), *nodes[:start]])
            except BudgetError:
                needed = True
            if not needed:  # Where cores are of little help, ever longer runs are dropped at once.
                core, end, stride = self.core(), start, 2 * stride
            elif end - start > 1:
                stride = (end - start) // 4 or 1
            else:
                kept.append(start)
                end, stride = start, 1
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
    encoding = Encoding(network, schema, _SLICE if premises.others or claims.others else MOST_CONFLICTS, check)
    encoding.add_clauses(premises.clauses)
    try:
        return not any(encoding.satisfiable(holds + denial) for denial in denials)
    except BudgetError:
        check()
        return None


def solved(solver: Any, assumptions: list[int], check: Callable[[], object], slices: int | None) -> bool | None:
    """The answer of one of PySAT's solvers, or None after so many slices of work. `check` may stop it between them."""
    for _ in count() if slices is None else range(slices):
        check()
        solver.conf_budget(_SLICE)
        # Told to expect an interrupt, PySAT leaves Python's own handler of Ctrl-C in place.
        answer: bool | None = solver.solve_limited(assumptions, expect_interrupt=True)
        if answer is not None:
            return answer
    return None


class Encoding:
    """Every node implies its gate (Plaisted and Greenbaum), and every column is in exactly one state.

    Each question names the nodes that it assumes. They are encoded on first use, for Minicard or into a given `sink`.
    """

    def __init__(
        self,
        network: Network,
        schema: Schema,
        conflicts: int | None = None,
        check: Callable[[], object] = bool,
        sink: Any = None,
    ) -> None:
        self._network, self._schema, self._check = network, schema, check
        self._codes: dict[int, int] = {}
        self._nodes: dict[int, int] = {}
        self._literal_codes = np.zeros(schema.n_literals, np.int64)
        self._slices = (conflicts or MOST_CONFLICTS) // _SLICE
        self._top = 0
        self._solver = sink or Minicard()  # MiniSat, which keeps to its budget, with counting built in.

    def codes(self, nodes: Sequence[int]) -> list[int]:
        """The solver's literals for some nodes."""
        if new := list(filterfalse(self._codes.__contains__, nodes)):
            self._encode(new)
        return list(map(self._codes.__getitem__, nodes))

    def satisfiable(self, nodes: Sequence[int], clock: Clock | None = None) -> bool:
        """As in `Solver`."""
        return self._solved(self.codes(nodes), clock)

    def _solved(self, assumptions: list[int], clock: Clock | None) -> bool:
        answer = solved(
            self._solver, assumptions, clock.check if clock else self._check, None if clock else self._slices
        )
        if answer is None:
            self._slices = max(self._slices // 4, 1)  # Hard questions come in runs, so later ones give up sooner.
            raise BudgetError("The rules are too hard for a SAT solver to decide within its budget of work.")
        return answer

    def add_clause(self, nodes: Sequence[int]) -> None:
        """As in `Solver`."""
        self._solver.add_clause(self.codes(nodes))

    def add_clauses(self, clauses: Clauses) -> None:
        """As in `Solver`."""
        self.codes(range(self._schema.n_literals))
        self._append(clauses.start, self._literal_codes[clauses.literals])

    def clauses_at_fault(self, clauses: Clauses, nodes: Sequence[int], clock: Clock) -> list[int]:
        """The positions of enough of some clauses to contradict the nodes, as all of them do."""
        self.codes(range(self._schema.n_literals))
        assumed = self.codes(nodes)
        first, self._top = self._top + 1, self._top + len(clauses)
        switches = np.arange(first, self._top + 1)
        codes = np.insert(self._literal_codes[clauses.literals], clauses.start[1:], -switches)
        self._append(clauses.start + np.arange(len(clauses) + 1), codes)
        self._solved(assumed + switches.tolist(), clock)
        return sorted(code - first for code in self._solver.get_core() if code >= first)

    def _append(self, start: Offsets, codes: Offsets) -> None:
        flat = codes.tolist()  # Clauses are made one at a time, since a list of all would set off Python's collector.
        self._solver.append_formula(flat[low:high] for low, high in pairwise(start.tolist()))

    @property
    def n_variables(self) -> int:
        """The number of the solver's variables so far."""
        return self._top

    def propagations(self) -> int:
        """The work so far."""
        return int(self._solver.accum_stats()["propagations"])

    def model(self, codes: Sequence[int] | None = None) -> Flags:
        """The bits in the solver's last model, or in another list of all its literals."""
        codes = self._solver.get_model() if codes is None else codes
        return np.fromiter(chain([0], codes), np.int32, len(codes) + 1)[self._literal_codes[1::2]] > 0

    def core(self) -> set[int]:
        """As in `Solver`."""
        return {self._nodes[code] for code in self._solver.get_core() or ()}

    def prefer(self, literals: Offsets) -> None:
        """As in `Solver`."""
        phases = self._literal_codes[literals]
        self._solver.set_phases(phases[phases != 0].tolist())

    def _encode(self, roots: list[int]) -> None:
        network = self._network
        long = {root: clauses for root in roots if len(clauses := network.clauses(root)) > _LONG}
        plain = chain(filterfalse(long.__contains__, roots), *chain.from_iterable(long.values()))
        for node in network.dependencies(filterfalse(self._codes.__contains__, plain), known=self._codes):
            if node >= network.n_literals:
                least, args = network.thresholds[node - network.n_literals]
                code = self._name(node)
                self._require(least, [self._codes[arg] for arg in args], code)
            elif node not in self._codes:
                self._encode_column(self._schema.owners[bit_of(node)])
        for root in filterfalse(self._codes.__contains__, long):
            premise = self._name(root)
            self._solver.append_formula([-premise, *map(self._codes.__getitem__, clause)] for clause in long[root])

    def _encode_column(self, index: int) -> None:
        codes = []
        for bit in self._schema.bits(index):
            code = self._name(literal_of(bit, 1))
            self._literal_codes[literal_of(bit, 0)], self._literal_codes[literal_of(bit, 1)] = -code, code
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

"""Rules with theory atoms in Z3, for the questions that arrays cannot settle.

Z3's bindings lose a KeyboardInterrupt in their destructors, or wrap it in an error of ctypes, so each call defers it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import z3

from psddlogic.arrays import Flags, Offsets
from psddlogic.checking.grouping import members
from psddlogic.checking.network import Network
from psddlogic.checking.solver import Solver
from psddlogic.checking.theory.atoms import Theory
from psddlogic.checking.theory.linear import Wish
from psddlogic.checking.theory.points import End
from psddlogic.checking.theory.smt_terms import Terms
from psddlogic.circuits.literals import bit_of
from psddlogic.columns.column import Span
from psddlogic.compiler.budget import Clock
from psddlogic.errors import BudgetError
from psddlogic.interrupts import deferred_interrupt, interruptible
from psddlogic.tables.values import Values

MOST_STEPS = 5_000_000  # Z3's resource limit for one question: of work and not of time, so that machines agree.
_FEW_STEPS = 100_000  # For a hasty solver.
_NO_TIMEOUT = 2**32 - 1
_TOO_HARD = "The rules are too hard for an SMT solver to decide within its budget of work."
_MOST_NUMERALS = 1 << 14  # Kept, because making one takes longer than Z3 needs for an easy rule.


class Z3Solver(Solver):
    """A network in Z3. Every node implies its gate, and is encoded on first use."""

    @deferred_interrupt()
    def __init__(self, network: Network, theory: Theory, nonlinear: bool = False, hasty: bool = False) -> None:
        self._network, self._theory, self._schema = network, theory, theory.schema
        self._terms, self._steps = Terms(theory, nonlinear), _FEW_STEPS if hasty else MOST_STEPS
        self._z3 = z3.SimpleSolver(ctx=self._terms.context)
        self._z3.set(rlimit=self._steps, ctrl_c=False)
        self._nodes: dict[int, Any] = {}
        self._numbers: dict[int, int] = {}  # From Z3's identifier of an assumption to its node.
        self._declared: set[int] = set()

    @deferred_interrupt()
    def satisfiable(self, nodes: Sequence[int], clock: Clock | None = None) -> bool:
        """Whether the nodes can all be true. Raises once the clock, or else a fixed amount of work, runs out."""
        return self._check(self._z3, self._assumed(nodes), clock)

    def _check(self, solver: Any, assumptions: Sequence[Any], clock: Clock | None) -> bool:
        """The same for Z3's own formulas, in a solver or an optimiser."""
        context, array = self._terms.context, ast_array(assumptions)
        # Z3's own wrapper checks the sort of each assumption, which takes longer than an easy question.
        if isinstance(solver, z3.Optimize):
            ask = partial(z3.Z3_optimize_check, context.ref(), solver.optimize, len(array), array)
        else:
            ask = partial(z3.Z3_solver_check_assumptions, context.ref(), solver.solver, len(array), array)
        if clock is None:
            answer = ask()
        else:
            solver.set(rlimit=0, timeout=min(math.ceil(1000 * clock.check()) + 1, _NO_TIMEOUT))
            answer = interruptible(ask, context.interrupt)
            solver.set(rlimit=self._steps, timeout=_NO_TIMEOUT)
        if answer == z3.Z3_L_UNDEF:
            if clock is not None:
                clock.check()
            raise BudgetError(_TOO_HARD)
        return bool(answer == z3.Z3_L_TRUE)

    @deferred_interrupt()
    def add_clause(self, nodes: Sequence[int]) -> None:
        """Assert for all later questions that one of some nodes is true."""
        self._assert(self._terms.at_least(1, self._assumed(nodes)))

    def _assert(self, formula: Any) -> None:
        z3.Z3_solver_assert(self._terms.context.ref(), self._z3.solver, formula.ast)

    @deferred_interrupt()
    def model(self) -> Flags:
        """The bits that satisfied the last question."""
        return self._bits_in(self._z3.model())

    def _bits_in(self, model: Any) -> Flags:
        digits = model.eval(self._all_bits, model_completion=True).as_binary_string()
        return np.asarray(np.frombuffer(digits.encode(), np.uint8)[1:] == ord("1"))

    @cached_property
    def _all_bits(self) -> Any:
        """A one and then each bit as a binary digit, since one call of Z3 for each would take far longer."""
        zero, one = (z3.BitVecVal(digit, 1, self._terms.context) for digit in (0, 1))
        parts = [one, *(z3.If(self._terms.bit(bit), one, zero) for bit in range(self._schema.n_bits))]
        while len(parts) > 1:
            parts = [z3.Concat(*parts[i : i + 2]) if i + 1 < len(parts) else parts[i] for i in range(0, len(parts), 2)]
        return parts[0]

    @deferred_interrupt()
    def core(self) -> set[int]:
        """Some of the last question's nodes that are enough to make it unsatisfiable."""
        return {self._numbers[each.get_id()] for each in self._z3.unsat_core()}

    def prefer(self, literals: Offsets) -> None:
        """Z3 takes no hints."""

    def _assumed(self, roots: Sequence[int]) -> list[Any]:
        network, terms = self._network, self._terms
        for node in network.dependencies([root for root in roots if root not in self._nodes], known=self._nodes):
            if node < network.n_literals:
                named = terms.literal(node)
                self._declare([self._schema.owners[bit_of(node)]])
            else:
                least, args = network.thresholds[node - network.n_literals]
                named = z3.Bool(f"node {node}", terms.context)
                self._assert(z3.Implies(named, terms.at_least(least, [self._nodes[arg] for arg in args])))
            self._nodes[node], self._numbers[named.get_id()] = named, node
        return [self._nodes[root] for root in roots]

    def _end(self, formulas: Sequence[Any], term: Any, sign: int, clock: Clock | None) -> tuple[End, Any] | None:
        """The least value of a term under some formulas, or if `sign` is 1 the greatest, and a model. None if none."""
        optimiser = z3.Optimize(ctx=self._terms.context)
        optimiser.set(rlimit=self._steps, ctrl_c=False)
        optimiser.set("smt.arith.solver", 2)  # The default gives up on an open end if some unknowns are whole.
        optimiser.add(self._terms.all(formulas))
        goal, self._optimiser = optimiser.maximize(sign * term), optimiser
        if not self._check(optimiser, [], clock):
            return None
        infinite, number, short = (Fraction(part.as_string()) for part in goal.upper_values())
        return End(None if infinite else sign * number, not infinite and not short), optimiser.model()

    def _wished(self, required: Sequence[Any], wishes: Iterable[list[Any]]) -> Any:
        """A model of some formulas and of an early member of each wish, which it uses up. None if none is found."""
        wishes = list(wishes)
        while True:
            waiting = [preferences for preferences in wishes if preferences]
            answer = self._z3.check(*required, *(preferences[0] for preferences in waiting))
            if answer == z3.sat:
                return self._z3.model()
            core = {each.get_id() for each in self._z3.unsat_core()} if answer == z3.unsat else set()
            blamed = [preferences for preferences in waiting if preferences[0].get_id() in core]
            if not blamed:
                return None
            max(blamed, key=len).pop(0)  # Numbers give way a little before any gives way much, or a category changes.

    def _declare(self, columns: Iterable[int]) -> None:
        """Say that each of some columns is in exactly one state."""
        for index in columns:
            if index not in self._declared and self._schema.is_one_hot(index):
                bits = [self._terms.bit(bit) for bit in self._schema.bits(index)]
                self._z3.add(z3.Xor(*bits) if len(bits) == 2 else z3.PbEq([(bit, 1) for bit in bits], 1))
            self._declared.add(index)


class SmtSolver(Z3Solver):
    """Answers questions about rules, knowing what their linear atoms mean, and on request their polynomial ones.

    Attributes:
        free: The other atoms. Only "unsatisfiable" is certain of a question that involves them.
    """

    @deferred_interrupt()
    def __init__(self, network: Network, theory: Theory, nonlinear: bool = False, hasty: bool = False) -> None:
        super().__init__(network, theory, nonlinear, hasty)
        links = list(map(self._terms.link, range(len(self._schema.columns))))
        self._declare(map(self._schema.index, theory.valued))
        self._z3.add(self._terms.all(link for link in links if link is not None))
        self.free = sum(1 << atom for atom, link in enumerate(links[theory.n_columns :]) if link is None)


class RowSolver(Z3Solver):
    """Answers questions about one row at a time.

    It is told only the meaning of what the row lacks. The rest was judged with allowance for rounding, which Z3 might
    overrule.
    """

    @deferred_interrupt()
    def __init__(self, network: Network, theory: Theory) -> None:
        super().__init__(network, theory)
        context = self._terms.context
        self._numeral = lru_cache(_MOST_NUMERALS)(
            lambda number, is_whole: (z3.IntVal if is_whole else z3.RealVal)(str(number), context)
        )
        self._whole = {name for name, variable in self._terms.variables.items() if z3.is_int(variable)}

    @deferred_interrupt()
    def lacking(self, nodes: Sequence[int], missing: int) -> Any:
        """The meaning of the columns and atoms in a mask, for questions about some nodes."""
        self._assumed(nodes)  # Now, since whatever is added for one row is dropped after it.
        self._declare(members(missing))
        return self._terms.all(link for link in map(self._terms.link, members(missing)) if link is not None)

    @contextmanager
    def row(self, lacking: Any, values: Mapping[str, Values], row: int) -> Iterator[None]:
        """Ask about a row, in which the known columns have some values. They are put in the place of their variables,
        which leaves Z3 a much smaller problem than equations would."""
        with deferred_interrupt():
            self._z3.push()
            try:
                self._z3.add(self._substituted(lacking, values, row))
                yield
            finally:
                self._z3.pop()

    def _substituted(self, lacking: Any, values: Mapping[str, Values], row: int) -> Any:
        terms, old, new = self._terms, [], []
        for name, column in values.items():
            old.append(terms.variables[name])
            new.append(self._numeral(column.fraction(row), name in self._whole))
            if self._schema.column(name).blank:
                old.append(terms.bit(self._schema.bits(self._schema.index(name))[-1]))
                new.append(z3.BoolVal(math.isnan(column.numbers[row]), terms.context))
        known = z3.Z3_substitute(terms.context.ref(), lacking.ast, len(old), ast_array(old), ast_array(new))
        return z3.BoolRef(known, terms.context)

    @deferred_interrupt()
    def extent(self, nodes: Sequence[int], name: str) -> Span | None:
        """The least range that has every value which a column can take, unless it can only be blank."""
        formulas = [*self._assumed(nodes), *self._z3.assertions(), self._terms.filled(name)]
        cuts = []
        for sign in (-1, 1):
            if (optimum := self._end(formulas, self._terms.variables[name], sign, None)) is None:
                return None
            cuts.append(optimum[0].cut(sign))
        return Span(*cuts)

    @deferred_interrupt()
    def completion(self, nodes: Sequence[int], wishes: Mapping[int, Wish]) -> dict[int, tuple[int, float | None]]:
        """For some columns, a state and the value of any variable that make the nodes true. Empty if none is found."""
        required, terms = self._assumed(nodes), self._terms
        model = self._wished(required, [self._preferences(index, wish) for index, wish in wishes.items()])
        if model is None:
            return {}
        completed: dict[int, tuple[int, float | None]] = {}
        for index in wishes:
            truths = [z3.is_true(model.eval(terms.literal(each), True)) for each in self._schema.state_literals(index)]
            variable = terms.variables.get(self._schema.names[index])
            number = None if variable is None else float(Fraction(model.eval(variable, True).as_string()))
            completed[index] = truths.index(True), number
        return completed

    def _preferences(self, index: int, wish: Wish) -> list[Any]:
        """Assert what a wish demands, and return what it prefers, best first."""
        terms, name = self._terms, self._schema.names[index]
        in_state = [terms.literal(self._schema.state_literals(index)[wish.state])] if wish.state >= 0 else []
        if (variable := terms.variables.get(name)) is None:
            return in_state

        def within(*ends: float) -> Any:
            low, high = (self._numeral(Fraction(str(end)), False) for end in ends)
            return z3.And(low <= variable, variable <= high)

        if wish.limits:
            self._z3.add(within(*wish.limits))
        if wish.step:
            self._z3.add(variable == self._numeral(Fraction(str(wish.step)), False) * z3.FreshInt(ctx=terms.context))
        if wish.options:
            self._z3.add(terms.at_least(1, [within(option, option) for option in wish.options]))
        ranges = [z3.And(terms.filled(name), within(low, high)) for low, high in wish.ranges]
        return [terms.all([*in_state, *ranges[:1]]), *ranges[1:]]


def ast_array(terms: Sequence[Any]) -> Any:
    """Terms as Z3's C functions take them."""
    return (z3.Ast * len(terms))(*(term.ast for term in terms))

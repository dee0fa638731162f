"""Rules in a solver that answers exactly, by whichever method is quickest, for as long as the budget lasts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.checking.network import Network
from psddlogic.checking.solver import Solver
from psddlogic.checking.theory.atoms import Theory
from psddlogic.checking.theory.lazy import LazySolver
from psddlogic.circuits.literals import literal_of, negation, truth_of
from psddlogic.columns.column import Cut
from psddlogic.columns.plain_numbers import FIRST_DATE
from psddlogic.compiler.budget import Clock
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.compiler.decompile import formula_of
from psddlogic.errors import BudgetError, RuleError, listing
from psddlogic.logic.clauses import Clauses, NamedClauses
from psddlogic.logic.connectives import Sides
from psddlogic.logic.formula import Formula
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.logic.terms import Sums
from psddlogic.reasoning.objective import Objective
from psddlogic.reasoning.patterns import Patterns

if TYPE_CHECKING:
    from psddlogic.reasoning.program import LinearProgram

SEARCHING = "The search"
_KEPT: WeakKeyDictionary[CompiledRules, Problem] = WeakKeyDictionary()


class Problem(Solver):
    """Rules, and further formulas that questions may assume or deny.

    A SAT solver tries each question first, with Z3 for any arithmetic. If they give up, the circuit helps where there
    is one, and HiGHS where there are sums. Last, they go on until the clock runs out.

    Args:
        compiled: The rules.
        further: The formulas, for which the columns get any further states that they need.
        clock: It may be replaced between questions.
        binds: Whether the rules hold in every question. Otherwise each question assumes some of `holds`.
        objective: One that will be optimised.
        exact: Whether to refuse rules that only a row's cells can decide. Otherwise they may be true or false.

    Attributes:
        rules: The rules, with the further formulas if those needed more than the rules' own states.
        schema: Their columns, and then one for each theory atom.
        holds: By name, the node of each rule that is not among the `clauses`.
        is_linear: Whether HiGHS found the last question easy after the others gave up. Then it has the first turn.
    """

    def __init__(
        self,
        compiled: CompiledRules,
        further: Sequence[Formula],
        clock: Clock,
        binds: bool = True,
        objective: Objective | None = None,
        exact: bool = True,
    ) -> None:
        self.clock, self.binds, self._exact = clock, binds, exact
        self.written = self.rules = rules = compiled.rules
        self._names: dict[Formula, str] = {}
        if not _are_decided(further, rules.schema):
            self._names = {formula: f"\0{number}" for number, formula in enumerate(further)}
            formulas = {**rules.formulas, **{name: formula for formula, name in self._names.items()}}
            finer = Schema.of(formulas.values(), rules.schema.names, rules.schema.columns)
            self.rules = replace(rules, formulas=formulas, schema=finer)
        self.rules = self.rules.with_shared_categories
        self._circuit = compiled.circuit() if compiled.is_compiled and binds and not self._names else None
        abstraction = self.rules.abstraction
        self.schema, self.network = abstraction.schema, Network(abstraction.schema.n_literals)
        self.clauses, self.holds = Clauses.of([]), dict[str, int]()
        if binds and isinstance(abstraction.formulas, NamedClauses) and self.schema.is_boolean:
            self.clauses = abstraction.conjuncts.given
        else:
            self.holds = {name: self.network.include(abstraction.lowered[name])[1] for name in rules.binding}
        compares = any(atom.gates[-1].op == "relation" for atom in self.rules.theory_atoms)
        valued = (
            objective.term.columns() if objective and (compares or not objective.counts_truths(self.schema)) else []
        )
        self.theory = Theory(self.rules, valued) if self.rules.theory_atoms or valued else None
        self.solver = (
            LazySolver(self.network, self.theory, exact, hasty=True)
            if self.theory
            else Solver(self.network, self.schema, hasty=True)
        )
        self.solver.add_clauses(self.clauses)
        self.patterns = Patterns(self.theory)
        self.asserted = [*([node] for node in self.holds.values() if binds), *self.patterns.facts(), *self._calendar()]
        for clause in self.asserted:
            self.solver.add_clause(clause)
        self._guesses: dict[int, int] = {}  # Nodes that rule out text which no search has found, with their columns.
        self._core: set[int] | None = None
        self._preferred, self.is_linear = np.zeros(0, np.int64), False

    def _calendar(self) -> Iterator[list[int]]:
        """Clauses against the state before the first date, which a rule that names that date gives a column."""
        for index, column in enumerate(() if self.schema.is_boolean else self.schema.columns):
            if column.scale == "date" and column.cuts and column.cuts[0] <= Cut(FIRST_DATE, above=False):
                yield [negation(self.schema.state_literals(index)[0])]

    def sides(self, formula: Formula) -> Sides[int]:
        """The nodes which say that a further formula, or one that the states decide, is false and that it is true."""
        if formula in self._names:
            return self.network.include(self.rules.abstraction.lowered[self._names[formula]])
        return self.network.include(self.schema.lower(formula))

    def satisfiable(self, nodes: Sequence[int], clock: Clock | None = None) -> bool:
        """Whether the nodes can all be true. Raises if the clock runs out first, or only a row's cells could tell."""
        self.clock.check()
        while self._decide([*nodes, *self._guesses]):
            if self._exact and self._meaningless:
                raise self.undecidable(self._meaningless)
            if (unmet := self.patterns.unmet(self.model()) if self.patterns.atoms else None) is None:
                if self._exact and self.patterns.compared and self.patterns.joint_texts(self.model()) is None:
                    raise self.undecidable(atom for atoms in self.patterns.atoms.values() for atom in atoms.values())
                return True
            self._guesses[self.network.add(1, *map(negation, unmet[1]))] = unmet[0]
        if self._guesses and self._decide(nodes):
            raise self.undecidable(
                atom for index in self._guesses.values() for atom in self.patterns.atoms[index].values()
            )
        return False

    def _decide(self, nodes: Sequence[int]) -> bool:
        self._core = None
        with suppress(BudgetError):
            if not self.is_linear:
                return self.solver.satisfiable(nodes)
        if self._circuit is not None:  # With it, propagation alone settles any choice of states.
            bits = [Formula.of("bit", data=bit) for bit in range(self.schema.n_bits)]
            self.solver.add_clause([self.network.include(formula_of(self._circuit, bits))[1]])
            self._circuit = None
        elif self.has_sums:
            wanted = self._preferred[truth_of(self._preferred) == 1].tolist()
            program, assumed = (self.program, nodes) if self.binds else (self._program_with(nodes), [])
            proposal = program.best_row(assumed, self.clock, dict.fromkeys(wanted, Fraction(-1)), any_will_do=True)
            self.is_linear = proposal.was_easy
            if proposal.is_infeasible:
                self._core = set(nodes)
                return False
            with suppress(BudgetError):
                if proposal.bits is not None and self.solver.satisfiable([*nodes, *self.literals(proposal.bits)]):
                    return True
            self.is_linear = False
        return self.solver.satisfiable(nodes, self.clock)

    def model(self) -> Flags:
        """As in `Solver`."""
        return self.solver.model()

    def core(self) -> set[int]:
        """As in `Solver`."""
        return self.solver.core() if self._core is None else self._core

    def prefer(self, literals: Offsets) -> None:
        """As in `Solver`."""
        self._preferred = literals
        self.solver.prefer(literals)

    def minimal(self, nodes: Sequence[int], given: Sequence[int] = ()) -> list[int]:
        """As in `Solver`, but sure to be minimal."""
        positions = super().minimal(nodes, given)
        self.clock.check()
        return positions

    def literals(self, bits: Flags) -> list[int]:
        """The literals of all the bits of a row."""
        return list(literal_of(np.arange(len(bits)), bits).tolist())

    @property
    def lazy(self) -> LazySolver:
        """The solver, where there is a theory."""
        assert isinstance(self.solver, LazySolver)
        return self.solver

    @property
    def has_sums(self) -> bool:
        """Whether anything is counted or added up, which is where a linear program is strong."""
        counts = (1 < least < len(args) for least, args in self.network.thresholds)
        return bool(self.theory and self.theory.linear) or any(counts)

    @cached_property
    def program(self) -> LinearProgram:
        """As much of the rules as is linear."""
        return self._program_with([])

    def _program_with(self, nodes: Sequence[int]) -> LinearProgram:
        """The same with some nodes asserted, which makes a far tighter program than assuming them does."""
        from psddlogic.reasoning.program import LinearProgram

        assumed, asserted = set(nodes), [*self.asserted, *([node] for node in nodes)]
        rules = (self.written.formulas[name] for name, node in self.holds.items() if self.binds or node in assumed)
        return LinearProgram(self.network, self.schema, self.theory, self.clauses, asserted, rules)

    def undecidable(self, atoms: Iterable[int]) -> RuleError:
        """The error for an answer that depends on some theory atoms."""
        assert self.theory is not None
        mask, further = sum({1 << atom for atom in atoms}), set(self._names.values())
        names = (name for name, held in zip(self.rules.binding, self.theory.rule_atoms, strict=True) if held & mask)
        places = dict.fromkeys("the question" if name in further else repr(name) for name in names)
        return RuleError(
            f"The answer depends on {listing(places)}, which no solver here can decide: it has a pattern, or is not "
            "linear. Ask without it, and check the result."
        )

    @cached_property
    def nonlinear(self) -> list[int]:
        """The atoms that are comparisons, but not linear ones."""
        atoms = enumerate(self.rules.theory_atoms)
        return [atom for atom, formula in atoms if formula.gates[-1].op == "relation" and None in Sums(formula)]

    @cached_property
    def _meaningless(self) -> list[int]:
        """Those of them that Z3 knows nothing of, such as a root."""
        return [atom for atom in self.nonlinear if self.lazy.arithmetic.free >> atom & 1]


@contextmanager
def kept_problem(compiled: CompiledRules, further: Sequence[Formula]) -> Iterator[Problem]:
    """A problem that is kept for later questions where it can be. It is only for answers that no history changes."""
    clock = Clock(compiled.budget, SEARCHING)
    if not _are_decided(further, compiled.schema):
        yield Problem(compiled, further, clock)
        return
    # It is taken out while in use, so another thread makes its own, and an error or Ctrl-C leaves none behind.
    problem = _KEPT.pop(compiled, None) or Problem(compiled, (), clock)
    problem.clock = clock
    yield problem
    _KEPT[compiled] = problem


def _are_decided(formulas: Sequence[Formula], schema: Schema) -> bool:
    """Whether the columns' states decide some formulas as they are."""
    rest = [formula for formula in formulas if any(gate.op not in ("var", "not", "and") for gate in formula.gates)]
    if not rest:
        return True
    columns = tuple(map(schema.column, dict.fromkeys(name for formula in rest for name in formula.columns())))
    alone = RuleSet({str(number): formula for number, formula in enumerate(rest)}, Schema.of(rest, known=columns))
    return alone.schema.columns == columns and not alone.theory_atoms

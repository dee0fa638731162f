"""The ways to conjoin formulas on a vtree, tried in turn within limits of work.

Work is counted in elements made, so that what succeeds never depends on a clock. A million is about a second.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from psddlogic.circuits.builder import CircuitBuilder
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.literals import bit_of
from psddlogic.compiler.budget import Budget, Clock
from psddlogic.compiler.child.records import Gates, Recipe
from psddlogic.compiler.process import run
from psddlogic.logic.clauses import Formulas, as_conjuncts
from psddlogic.logic.formula import Formula
from psddlogic.vtrees.tree import Tree

if TYPE_CHECKING:
    from psddlogic.compiler.simplification import Simplified
    from psddlogic.compiler.top_down import TopDownSearch

# Clauses of up to so many literals in all are first given this work from the bottom up. If it suffices, that is quicker
# than loading Numba, which the search from the top down needs.
FEW_LITERALS, QUICK_WORK = 8_000, 60_000
ROUNDS = 1_000_000, 8_000_000  # Either way can be far slower than the other, so they take turns with this much work.
STEPS_PER_WORK = 100  # Steps of the search that take about as long as making one element.
WORK_PER_SIZE = 50  # Under a budget of size, a search may take this work for each element.
WORK_PER_NODE = 3  # Elements that PySDD makes for a node of a trace.


class Attempt(NamedTuple):
    """About how many elements a circuit has, the work that it takes, and a call that gives it."""

    size: int
    work: int
    circuit: Callable[[], Circuit]


class Trials:
    """Compilations of the same formulas on one or more trees, which share one budget."""

    def __init__(self, formulas: Formulas, budget: Budget | Clock) -> None:
        self.clock = budget if isinstance(budget, Clock) else Clock(budget)
        self.conjuncts = as_conjuncts(formulas)
        self._tried: dict[Tree[int], tuple[int, Attempt | None]] = {}  # From the bottom up, with the work allowed.

    @property
    def has_few_clauses(self) -> bool:
        """Whether to try without Numba first."""
        return len(self.conjuncts.clauses.literals) <= FEW_LITERALS

    @cached_property
    def simplified(self) -> Simplified:
        """The clauses among the formulas, simplified."""
        from psddlogic.compiler.simplification import simplify

        return simplify(self.conjuncts.clauses, self.conjuncts.frozen_bits, self.clock.check)

    def circuit(self, tree: Tree[int]) -> Circuit:
        """The canonical circuit, at the cost of whatever budget is left."""
        if not self.conjuncts and tree.nodes:
            return _tautology(tree)
        return Circuit(tree, *self.finish("compile", tree))

    def finish(self, job: str, tree: Tree[int], *arguments: object) -> Any:
        """The result of a job on the conjunction, at the cost of whatever budget is left."""
        for recipe, work in self._recipes(tree):
            if (result := run(job, tree.nodes, self.clock, recipe, work, *arguments)) is not None:
                return result[0]
        raise AssertionError("The last recipe has no limit of work.")

    def _recipes(self, tree: Tree[int]) -> Iterator[tuple[Recipe, float]]:
        if not self.conjuncts.given and len(self.conjuncts.formulas) < 2:  # As for an event, which must be quick.
            yield self._bottom_up, ROUNDS[0]
        if not self.suits_top_down:
            yield self._bottom_up, ROUNDS[-1] if self.conjuncts.clauses else math.inf
        elif self.has_few_clauses:
            yield self._bottom_up, QUICK_WORK + 20 * len(self.conjuncts.clauses)
        if search := self._search(tree):
            for work in (*ROUNDS, math.inf):
                if traced := self._traced(search, work):
                    yield traced[0], math.inf
                if work < math.inf:
                    yield self._bottom_up, work
        yield self._bottom_up, math.inf

    @cached_property
    def suits_top_down(self) -> bool:
        """Whether the clauses say nearly all about their bits. If not, their own SDD may far exceed the final one."""
        conjuncts = self.conjuncts
        frozen = conjuncts.frozen_bits[bit_of(conjuncts.clauses.literals)]
        return len(conjuncts.clauses) > 1 and (not conjuncts.others or 10 * frozen.sum() < len(frozen))

    def attempt(self, tree: Tree[int], work: int) -> Attempt | None:
        """The circuit, unless that takes more than `work` either way."""
        if not self.suits_top_down:
            return self.bottom_up(tree, work) or self.top_down(tree, work)
        quick = self.bottom_up(tree, min(work, QUICK_WORK)) if self.has_few_clauses else None
        return quick or self.top_down(tree, work) or self.bottom_up(tree, work)

    def bottom_up(self, tree: Tree[int], work: int) -> Attempt | None:
        """An attempt by PySDD alone."""
        allowed, attempt = self._tried.get(tree, (0, None))
        if not attempt and work > allowed:
            attempt = self._attempt(tree, self._bottom_up, work)
            self._tried[tree] = work, attempt
        return attempt

    def top_down(self, tree: Tree[int], work: int) -> Attempt | None:
        """An attempt that begins with a search of the clauses. Where that settles the size, PySDD's part can wait."""
        search = self._search(tree)
        traced = search and self._traced(search, work)
        if not traced:
            return None
        recipe, spent = traced
        if recipe.formulas or recipe.clauses:
            return self._attempt(tree, recipe, work)
        build = partial(run, "compile", tree.nodes, self.clock, recipe, math.inf)
        return Attempt(len(recipe.trace) // 2 + len(tree.leaves), spent, lambda: Circuit(tree, *build()[0]))

    def _attempt(self, tree: Tree[int], recipe: Recipe, work: int) -> Attempt | None:
        if (result := run("compile", tree.nodes, self.clock, recipe, work)) is None:
            return None
        circuit = Circuit(tree, *result[0])
        return Attempt(circuit.n_elements, result[1], lambda: circuit)

    @cached_property
    def _bottom_up(self) -> Recipe:
        return Recipe(_bare_gates(self.conjuncts.formulas), self.conjuncts.given.lists())

    def _search(self, tree: Tree[int]) -> TopDownSearch | None:
        if len(self.conjuncts.clauses) < 2 or not tree.nodes:
            return None
        from psddlogic.compiler.top_down import TopDownSearch

        return TopDownSearch.of(self.simplified, self.conjuncts.clauses, tree)

    def _traced(self, search: TopDownSearch, work: float) -> tuple[Recipe, int] | None:
        """The recipe that a search gives, and the work of both, unless that is more than allowed."""
        work = min(work, WORK_PER_SIZE * (self.clock.budget.size or math.inf))
        trace, steps = search.run(work * STEPS_PER_WORK, self.clock)
        if trace is None or WORK_PER_NODE * len(trace) > work:
            return None
        others, misfits = _bare_gates(self.conjuncts.others), search.misfits.lists()
        recipe = Recipe(others, misfits, trace.ravel().tolist(), search.equal_literals)
        return recipe, steps // STEPS_PER_WORK + WORK_PER_NODE * len(trace)


def _bare_gates(formulas: Sequence[Formula]) -> list[Gates]:
    """The gates as bare tuples, which pickle several times faster. A gate that formulas share is pickled once."""
    bare: dict[int, Any] = {}
    return [[bare.setdefault(id(gate), tuple(gate)) for gate in formula.gates] for formula in formulas]


def _tautology(tree: Tree[int]) -> Circuit:
    """The circuit that every row satisfies, which has one sum for each node of the tree."""
    builder = CircuitBuilder(tree)
    first = builder.unit + 1
    for bit, left, right in zip(tree.nodes, tree.left, tree.right, strict=True):
        if bit is None:
            builder.add([(first + left, first + right)])
        else:
            builder.true_terminal(bit)
    return builder.circuit()

"""The choice of a vtree from the structure of the rules.

A few candidates are compiled in turn, each within a fixed amount of work (elements made), so the choice never
depends on a clock. Most are elimination trees, which decide on one variable at a time and are the best to learn on.
The thresholds here trade the time of the search against the size of the circuit, and never change its meaning.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, starmap

from psddlogic.circuits.circuit import Circuit
from psddlogic.compiler.budget import Budget
from psddlogic.compiler.child.clauses import MOST_PAIRWISE
from psddlogic.compiler.client import Attempt, Trials, compile_formulas
from psddlogic.compiler.scopes import MOST_NARROW, scopes_of
from psddlogic.logic.formula import Formula
from psddlogic.logic.schema import Schema
from psddlogic.vtrees.elimination import interaction_graph, min_fill_order, vtree_of_order
from psddlogic.vtrees.shapes import balanced
from psddlogic.vtrees.sifting import EliminationTree
from psddlogic.vtrees.tree import ColumnTree, Tree

# The work allowed to a candidate in each of three rounds. A million is about a second.
FIRST_WORK, SECOND_WORK, LAST_WORK = 300_000, 900_000, 4_000_000
MOST_COLUMNS = 50_000  # The analysis takes memory in the square of this, so more get a balanced vtree.
BALANCED_GAIN = 3  # A balanced vtree is worse to learn on, so its circuit must be this many times smaller to win.


def choose_circuit(formulas: Sequence[Formula], schema: Schema, budget: Budget) -> Circuit:
    """The circuit of formulas over bits, the schema's domain among them, on a vtree chosen for them."""
    candidates = _CandidateVtrees(formulas, schema)
    if len(candidates.names) > MOST_COLUMNS or not candidates.scopes:
        vtree = balanced(schema.names) if schema.names else Tree(())
        return compile_formulas(formulas, schema.bit_vtree(vtree), budget)
    trials, first = Trials(formulas, budget), candidates.tree(candidates.orders[0])
    # Long rules, as on columns of many states, take work on any vtree, so the allowance grows with them.
    result = trials.attempt(first, FIRST_WORK + 25 * len(candidates.scopes) + 10 * candidates.n_wide_gates)
    if result and _is_small(result[0]):
        return result[0]
    alternatives = candidates.alternatives(result[0].n_elements if result else LAST_WORK)
    if result:
        for tree in dict.fromkeys(tree for tree in alternatives if tree != first):
            result = _smaller(result, trials.attempt(tree, 2 * result[1]))
    elif not (result := next(filter(None, starmap(trials.attempt, candidates.schedule(alternatives))), None)):
        return trials.finish(candidates.tree(candidates.orders[0]))
    if not _is_small(result[0]) and (balanced_tree := candidates.balanced_tree()) != result[0].tree:
        result = _smaller(result, trials.attempt(balanced_tree, min(result[1], SECOND_WORK)), times=BALANCED_GAIN)
    return result[0]


def _smaller(best: Attempt, other: Attempt | None, times: int = 1) -> Attempt:
    return other if other and times * other[0].n_elements < best[0].n_elements else best


def _is_small(circuit: Circuit) -> bool:
    """Whether a search for a smaller circuit would cost more than it could save."""
    return circuit.n_elements < 2_500 + 8 * circuit.n_bits


class _CandidateVtrees:
    """Trees over all bits, from elimination orders of the columns that the formulas mention."""

    def __init__(self, formulas: Sequence[Formula], schema: Schema) -> None:
        self._formulas, self._schema = formulas, schema
        bits = Counter(chain.from_iterable(formula.bits() for formula in formulas))
        self.n_wide_gates = sum(n for bit, n in bits.items() if len(schema.bits(schema.owners[bit])) > MOST_PAIRWISE)
        mentioned = sorted({schema.owners[bit] for bit in bits})
        numbers = {column: number for number, column in enumerate(mentioned)}
        self._columns = {bit: numbers[schema.owners[bit]] for bit in bits}
        self._free = [name for column, name in enumerate(schema.names) if column not in numbers]
        self.names = [schema.names[column] for column in mentioned]

    @cached_property
    def scopes(self) -> list[int]:
        """The sets of columns that the formulas tie together."""
        return scopes_of(self._formulas, self._columns)

    @cached_property
    def _graph(self) -> list[int]:
        return interaction_graph(len(self.names), self.scopes)

    @cached_property
    def orders(self) -> list[list[int]]:
        """Distinct elimination orders, the most promising first."""
        n = len(self.names)
        orders = [min_fill_order(self._graph), list(range(n))[::-1], list(dict.fromkeys(self._columns.values()))]
        narrow = [scope for scope in self.scopes if scope.bit_count() <= MOST_NARROW]
        if len(narrow) < len(self.scopes):
            # A wide scope puts all its columns on one path. Order that path so that narrow scopes stay together.
            graph = interaction_graph(n, narrow)
            orders.insert(1, self._order_of(vtree_of_order(self.names, graph, min_fill_order(graph))))
        ranked, bound = list[list[int]](), math.inf
        for order in map(list, dict.fromkeys(map(tuple, orders))):
            # No order can do much better than a few nodes for each column.
            cost = EliminationTree(self._graph, self.scopes, order, bound).cost if bound > 2 * n else math.inf
            ranked.insert(0 if cost < bound else len(ranked), order)
            bound = min(bound, 0.9 * cost)  # The estimate is rough, so a later order must win by a tenth.
        return ranked

    def alternatives(self, size: int) -> list[Tree[int]]:
        """Trees that may beat the first order, whose circuit has about `size` elements.

        If sifting lowers that order's estimated size by 30%, the sifted order becomes the first.
        """
        estimate = EliminationTree(self._graph, self.scopes, self.orders[0], bound=100.0 * size)
        if (before := estimate.cost) == math.inf:  # The estimate is far too high for these rules to guide a search.
            return list(map(self.tree, self.orders[1:]))
        sifted = estimate.sift(work=60 * size)  # A larger circuit repays a longer search.
        if estimate.cost > 0.7 * before:
            return []
        self.orders.insert(0, sifted)
        return [self.tree(sifted)]

    def schedule(self, alternatives: list[Tree[int]]) -> Iterator[tuple[Tree[int], int]]:
        """Trees to try in turn once the first has failed, each with the work that it is allowed."""
        trees = list(map(self.tree, self.orders))
        for allowed, some in (SECOND_WORK, [*alternatives, *trees[1:], trees[0]]), (LAST_WORK, trees[:2]):
            yield from ((tree, allowed) for tree in dict.fromkeys([*some, self.balanced_tree()]))
            yield self._bisection, allowed

    def tree(self, order: list[int]) -> Tree[int]:
        """The elimination tree of an order."""
        return self._over_all_bits(vtree_of_order(self.names, self._graph, order))

    def balanced_tree(self) -> Tree[int]:
        """The tree that halves the columns in their own order."""
        return self._over_all_bits(balanced(self.names))

    @cached_property
    def _bisection(self) -> Tree[int]:
        from psddlogic.compiler.bisection import bisection_vtree

        return self._over_all_bits(bisection_vtree(self.names, self.scopes))

    def _order_of(self, vtree: ColumnTree) -> list[int]:
        numbers = {name: number for number, name in enumerate(self.names)}
        return [numbers[name] for name in reversed(vtree.leaves)]

    def _over_all_bits(self, vtree: ColumnTree) -> Tree[int]:
        """The tree over bits, with the columns that no formula mentions in a balanced subtree on the right."""
        free = [*balanced(self._free).nodes, None] if self._free else []
        return self._schema.bit_vtree(Tree([*vtree.nodes, *free]))

"""Clauses compiled from the top of the vtree down.

From the bottom up, a subtree is compiled without knowing what the rules above forbid. Where they forbid nearly
everything, as in tight product configurations, it is far cheaper to visit only the cases that can occur.

A first pass goes down the vtree and lists at each node the distinct residuals: what unit propagation leaves of the
clauses there, after some decisions above. A second pass goes up and makes the SDD of each residual.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from psddlogic.compiler.child.clauses import Gates, Propagator, Residual, clauses_of
from psddlogic.compiler.child.manager import Manager, Node

# Each variable has bit masks over all variables and long clauses. This bounds their memory.
MOST_MASK_BITS = 400_000_000
# Every residual is kept until the end, so past this many steps the job is left to the bottom-up compiler.
MOST_STEPS = 20_000_000
CONFLICT = -1  # In place of a residual's number.


class TopDownCompiler:
    """A compilation that can be paused. Its variables number the tree's leaves from left to right."""

    def __init__(self, manager: Manager, clauses: Sequence[Sequence[int]]) -> None:
        tree = manager.tree
        self._manager, self._propagator = manager, Propagator(clauses, len(tree.leaves))
        # Steps allowed before the bottom-up compiler begins, so that an easy job is not done twice.
        self._head_start = 50_000 + 20 * len(clauses)
        self._masks: list[Residual] = []  # For each node of the tree, the part of a residual that concerns it.
        ranks = iter(range(len(tree.leaves)))
        for left, right in zip(tree.left, tree.right, strict=True):
            if left < 0:
                self._masks.append((self._propagator.touching(rank := next(ranks)), 3 << 2 * rank))
            else:
                (clauses_a, literals_a), (clauses_b, literals_b) = self._masks[left], self._masks[right]
                self._masks.append((clauses_a | clauses_b, literals_a | literals_b))
        # The numbered residuals of the vtree nodes that are not yet expanded.
        self._residuals: list[dict[Residual, int]] = [{} for _ in tree.nodes]
        self._children: list[list[tuple[int, int]]] = []  # What `_expand` gave for the others, root first.
        self._root = self._number(tree.root, self._propagator.start())

    @classmethod
    def of(cls, manager: Manager, formulas: Sequence[Gates]) -> TopDownCompiler | None:
        """A compiler, if the formulas are clauses and the tree suits them.

        It does if a vtree node that separates two bits of a clause always has the first of them as its left child.
        """
        tree, n = manager.tree, len(manager.tree.leaves)
        clauses = clauses_of(formulas, {bit: rank for rank, bit in enumerate(tree.leaves)})
        if not clauses or not all(clauses) or n * (n + sum(len(clause) > 2 for clause in clauses)) > MOST_MASK_BITS:
            return None
        leaves = list(tree.leaf_of.values())
        for a, b in {(leaves[a >> 1], leaves[b >> 1]) for clause in clauses for a, b in pairwise(clause)}:
            if tree.left[manager.lowest_common_ancestor(a, b)] != a:
                return None
        return cls(manager, clauses)

    def advance(self, work: int) -> Node | None:
        """Go on until the steps taken match the bottom-up compiler's `work`. Returns the SDD once it is finished."""
        while self._residuals:
            if self._propagator.steps > min(self._head_start + work, MOST_STEPS):
                return None
            self._children.append(self._expand(len(self._residuals) - 1, self._residuals.pop()))
        return self._build()

    def _number(self, v: int, residual: Residual | None) -> int:
        """The number of the part of a residual that concerns vtree node `v`. Equal parts share a number."""
        if residual is None:
            return CONFLICT
        residuals, (clauses, literals) = self._residuals[v], self._masks[v]
        return residuals.setdefault((residual[0] & clauses, residual[1] & literals), len(residuals))

    def _expand(self, v: int, residuals: dict[Residual, int]) -> list[tuple[int, int]]:
        """Two numbers for each residual at vtree node `v`.

        At a leaf they say whether true and whether false is possible. Where the left child is a leaf, they are the
        residuals on the right once its bit is false and once it is true. Elsewhere they are those of the two sides.
        """
        tree, number, exclude = self._manager.tree, self._number, self._propagator.exclude
        left, right = tree.left[v], tree.right[v]
        self._propagator.steps += 3 * len(residuals)
        if left < 0:
            return [divmod(possible >> self._masks[v][1].bit_length() - 2, 2) for _, possible in residuals]
        if tree.nodes[left] is None:
            return [(number(left, residual), number(right, residual)) for residual in residuals]
        true = 1 << self._masks[left][1].bit_length() - 1
        return [
            (number(right, exclude(residual, true)), number(right, exclude(residual, true >> 1)))
            for residual in residuals
        ]

    def _build(self) -> Node:
        """The second pass."""
        manager, tree = self._manager, self._manager.tree
        finished: list[list[Node]] = []  # A stack of each subtree's SDDs. False comes last, at the index CONFLICT.
        for v, bit in enumerate(tree.nodes):
            children = self._children.pop()
            if bit is not None:
                values = (manager.false, manager.literal(bit, 0)), (manager.literal(bit, 1), manager.true)
                nodes = [values[one][zero] for one, zero in children]
            else:
                subs, primes = finished.pop(), finished.pop()
                if (decided := tree.nodes[tree.left[v]]) is None:
                    nodes = [primes[p] & subs[s] for p, s in children]
                else:
                    zero, one = manager.literal(decided, 0), manager.literal(decided, 1)
                    nodes = [(zero & subs[low]) | (one & subs[high]) for low, high in children]
            finished.append([*nodes, manager.false])
            manager.check_size(manager.sdd.live_size())
        return finished[0][self._root]

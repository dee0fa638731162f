"""Clauses compiled from the top of the vtree down. Only the child process imports this.

From the bottom up, a subtree is compiled without knowing what the rules above forbid. Where they forbid nearly
everything, as in tight product configurations, it is far cheaper to visit only the cases that can occur.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from psddlogic.compiler.child.clauses import Gates, Propagator, State, clauses_of

if TYPE_CHECKING:
    from psddlogic.compiler.child.manager import Manager, Node

MOST_CELLS = 400_000_000  # Variables times variables and clauses, which is about the bits of the index.
MOST_STEPS = 20_000_000
CONFLICT = -1


class Descent:
    """A compilation that can be paused. Its variables are the ranks of the tree's leaves."""

    def __init__(self, manager: Manager, clauses: Sequence[Sequence[int]]) -> None:
        tree = manager.tree
        self._manager, self._propagator = manager, Propagator(clauses, len(tree.leaves))
        self._head_start = 50_000 + 20 * len(clauses)
        self._masks: list[State] = []  # For each node of the tree, the part of a state that concerns it.
        ranks = iter(range(len(tree.leaves)))
        for left, right in zip(tree.left, tree.right, strict=True):
            if left < 0:
                self._masks.append((self._propagator.touching(rank := next(ranks)), 3 << 2 * rank))
            else:
                (clauses_a, literals_a), (clauses_b, literals_b) = self._masks[left], self._masks[right]
                self._masks.append((clauses_a | clauses_b, literals_a | literals_b))
        self._states: list[dict[State, int]] = [{} for _ in tree.nodes]  # For the nodes not yet expanded.
        self._plans: list[list[tuple[int, int]]] = []  # For the others, last first, two numbers for each state.
        self._root = self._enter(tree.root, self._propagator.start())

    @classmethod
    def of(cls, manager: Manager, formulas: Sequence[Gates]) -> Descent | None:
        """The descent, if the formulas are clauses and the tree splits each only by deciding on one of its bits."""
        tree, n = manager.tree, len(manager.tree.leaves)
        clauses = clauses_of(formulas, {bit: rank for rank, bit in enumerate(tree.leaves)})
        if not clauses or not all(clauses) or n * (n + sum(len(clause) > 2 for clause in clauses)) > MOST_CELLS:
            return None
        leaves = list(tree.leaf_of.values())
        for a, b in {(leaves[a >> 1], leaves[b >> 1]) for clause in clauses for a, b in pairwise(clause)}:
            if tree.left[manager.lowest_common_ancestor(a, b)] != a:
                return None
        return cls(manager, clauses)

    def advance(self, work: int) -> Node | None:
        """Go on until the steps match some amount of other work, and return the diagram if that is enough."""
        while self._states:
            if self._propagator.steps > min(self._head_start + work, MOST_STEPS):
                return None
            self._plans.append(self._expand(len(self._states) - 1, self._states.pop()))
        return self._build()

    def _enter(self, v: int, state: State | None) -> int:
        if state is None:
            return CONFLICT
        states, (clauses, literals) = self._states[v], self._masks[v]
        return states.setdefault((state[0] & clauses, state[1] & literals), len(states))

    def _expand(self, v: int, states: dict[State, int]) -> list[tuple[int, int]]:
        """For each state: a leaf's possible values, the subs of a decision, or the two independent sides."""
        tree, enter, exclude = self._manager.tree, self._enter, self._propagator.exclude
        left, right = tree.left[v], tree.right[v]
        self._propagator.steps += 3 * len(states)
        if left < 0:
            return [divmod(possible >> self._masks[v][1].bit_length() - 2, 2) for _, possible in states]
        if tree.nodes[left] is None:
            return [(enter(left, state), enter(right, state)) for state in states]
        true = 1 << self._masks[left][1].bit_length() - 1
        return [(enter(right, exclude(state, true)), enter(right, exclude(state, true >> 1))) for state in states]

    def _build(self) -> Node:
        manager, tree = self._manager, self._manager.tree
        finished: list[list[Node]] = []  # A stack, with each list ending in the diagram of a conflict.
        for v, bit in enumerate(tree.nodes):
            plan = self._plans.pop()
            if bit is not None:
                values = (manager.false, manager.literal(bit, 0)), (manager.literal(bit, 1), manager.true)
                nodes = [values[one][zero] for one, zero in plan]
            else:
                subs, primes = finished.pop(), finished.pop()
                if (decided := tree.nodes[tree.left[v]]) is None:
                    nodes = [primes[p] & subs[s] for p, s in plan]
                else:
                    zero, one = manager.literal(decided, 0), manager.literal(decided, 1)
                    nodes = [(zero & subs[low]) | (one & subs[high]) for low, high in plan]
            finished.append([*nodes, manager.false])
            manager.check(manager.sdd.live_size())
        return finished[0][self._root]

"""Local search over elimination trees, guided by an estimate of the circuit's size that needs no compiling.

As in the sifting of BDDs, one variable at a time is moved up or down and left where the size is least.

A subtree needs a circuit node for each distinct way in which the variables above can constrain it. That number is
estimated as exponential in the subtree's width. The width counts the scopes that cross the subtree's border, but
scopes with the same variables inside, or the same outside, count once. Sets of variables are the bits of an integer.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from psddlogic.vtrees.bitsets import members
from psddlogic.vtrees.elimination import eliminate

GROWTH = 1.5  # The factor in nodes for each unit of width. It is less than two, because rules imply each other.
MOST_WIDTH = 200  # Far past anything that compiles. It keeps the estimate from overflowing.
MOST_SCOPE_VISITS = 1_500_000  # Crossing scopes looked at: about a second.
SUBTREES_PER_ROUND = 60  # A round moves only the variables around the costliest subtrees, where most can be gained.


class Subtree(NamedTuple):
    """The variables inside, the scopes that cross the border, the variables beyond it, and the cost."""

    inside: int
    crossing: set[int]
    context: int
    cost: float


class EliminationTree:
    """A forest in which the variables of each scope lie on one path from a root."""

    def __init__(self, graph: Sequence[int], scopes: Iterable[int], order: Sequence[int], bound: float) -> None:
        """The tree of an elimination order. `cost` is infinite if it passes `bound` or takes too long to find."""
        self._graph = graph
        self._scopes: list[list[int]] = [[] for _ in graph]
        for scope in scopes:
            for v in members(scope):
                self._scopes[v].append(scope)
        self._children: dict[int, list[int]] = {}
        self._parent: dict[int, int] = {}
        self._subtrees: dict[int, Subtree] = {}
        self._work, self.cost = 0, 0.0
        for v, children in eliminate(graph, order):
            self._adopt(v, children)
            self._subtrees[v] = self._measure(v)
            self.cost += self._subtrees[v].cost
            if self.cost > bound or self._work > MOST_SCOPE_VISITS:
                self.cost = math.inf
                break

    def sift(self, work: int) -> list[int]:
        """Move variables up and down, and return an elimination order of the result.

        It stops after `work` visits to scopes, or after two rounds in a row that gain less than 2%.
        """
        rng, work, self._work, stale = random.Random(0), min(work, MOST_SCOPE_VISITS), 0, 0
        while self._work < work and stale < 2:
            before, around = self.cost, 0
            for v in sorted(self._subtrees, key=lambda v: -self._subtrees[v].cost * rng.random())[:SUBTREES_PER_ROUND]:
                around |= self._subtrees[v].context | 1 << v
            for v in sorted(members(around), key=lambda _: rng.random()):
                if self._work < work:
                    self._move(v, up=rng.random() < 0.5, slack=0.01 * rng.random() * (1 - self._work / work))
            stale = stale + 1 if self.cost > 0.98 * before else 0
        return sorted(self._subtrees, key=lambda v: self._subtrees[v].inside.bit_count())

    def _move(self, v: int, up: bool, slack: float) -> None:
        """Slide a variable one way, until the cost has grown by half, and leave it at the best place passed.

        A later place that is worse by at most the share `slack` counts as better, which gets the search off plateaus.
        """
        undo: list[int] = []
        limit, best, kept = 1.5 * self.cost, self.cost, 0
        while self.cost < limit and (v in self._parent if up else self._children[v]):
            undo.append(self._parent[v] if up else v)
            self._rotate(v if up else max(self._children[v], key=lambda child: self._subtrees[child].cost))
            if self.cost <= best * (1 + slack):
                best, kept = self.cost, len(undo)
        while len(undo) > kept:
            self._rotate(undo.pop())

    def _rotate(self, u: int) -> None:
        """Put a variable above its parent. Only the parent's subtree then has new variables."""
        v, subtrees = self._parent.pop(u), self._subtrees
        if v in self._parent:
            above = self._parent[v]
            self._children[above][self._children[above].index(v)], self._parent[u] = u, above
        tied = [child for child in self._children[u] if subtrees[child].context >> v & 1]
        self._adopt(v, [child for child in self._children[v] if child != u] + tied)
        self._adopt(u, [child for child in self._children[u] if child not in tied] + [v])
        lower = self._measure(v)
        self.cost += lower.cost - subtrees[u].cost
        subtrees[u], subtrees[v] = subtrees[v], lower

    def _adopt(self, v: int, children: list[int]) -> None:
        self._children[v] = children
        self._parent.update(dict.fromkeys(children, v))

    def _measure(self, v: int) -> Subtree:
        inside, crossing, context = 1 << v, set(self._scopes[v]), self._graph[v]
        for child in self._children[v]:
            below = self._subtrees[child]
            inside, context = inside | below.inside, context | below.context
            crossing |= below.crossing
        context &= ~inside
        crossing.difference_update([scope for scope in self._scopes[v] if not scope & context])
        self._work += 15 + len(crossing) + len(self._children[v])  # 15 stands for the fixed cost of a call.
        # The width is the size of a greedy matching between the scopes' parts inside and their parts above.
        above: dict[int, list[int]] = {}
        for scope in crossing:
            above.setdefault(scope & inside, []).append(scope & context)
        matched: set[int] = set()
        for parts in sorted(above.values(), key=len):
            for part in parts:
                if part not in matched:
                    matched.add(part)
                    break
        width = min(len(matched), context.bit_count(), inside.bit_count(), MOST_WIDTH)
        return Subtree(inside, crossing, context, GROWTH**width)

"""The basic operations on SDDs, and the limits on their size and on the work spent making them."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

from pysdd.sdd import SddManager, Vtree

from psddlogic.vtrees.tree import Tree

Node: TypeAlias = Any  # PySDD has no type annotations.

# A collection walks the whole manager and empties its cache of results, so this many dead elements are let be.
TOLERATED_GARBAGE = 500_000


class SizeExceeded(Exception):
    """The SDDs have passed their limit of size or of work."""


class Manager:
    """A PySDD manager on a vtree over bits. Bit `b` is PySDD's variable `b + 1`.

    `most_size` limits the elements that are alive at once, and `most_work` all that are ever made.
    """

    def __init__(self, tree: Tree[int], most_size: float | None = None, most_work: float = math.inf) -> None:
        self.tree, self.most_size, self.most_work = tree, most_size or math.inf, most_work
        self._past_work = 0  # Elements that PySDD no longer counts: collected, or made in another manager.
        self.sdd = _shaped_manager(tree)
        self.true, self.false = self.sdd.true(), self.sdd.false()
        self._position = tree.in_order()
        self._node_at = sorted(range(len(tree.nodes)), key=self._position.__getitem__)
        # A sparse table for lowest common ancestors: `_highest[k][i]` is the highest of 2**k nodes from position i on.
        self._highest = [self._node_at]
        for k in range(len(tree.nodes).bit_length() - 1):
            self._highest.append(list(map(max, self._highest[k], self._highest[k][2**k :])))

    def literal(self, bit: int, value: int) -> Node:
        """The SDD which says that a bit has a value."""
        return self.sdd.literal(bit + 1 if value else -bit - 1)

    def decide(self, bit: int, low: Node, high: Node) -> Node:
        """The SDD that is `high` where a bit is true, and `low` elsewhere."""
        node = self.sdd.literal(-bit - 1) & low
        return node if high is self.false else node | (self.sdd.literal(bit + 1) & high)

    def place(self, node: Node) -> int:
        """The node of the tree for which an SDD is normalised, or -1 for a constant."""
        vtree = node.vtree()
        return -1 if vtree is None else self._node_at[vtree.position()]

    def work(self) -> int:
        """The number of elements made so far, which measures time without a clock."""
        return self._past_work + int(self.sdd.size())

    def add_work(self, work: int) -> None:
        """Count work that another manager did for this one."""
        self._past_work += work

    def check_size(self, size: int) -> None:
        """Raise if so many elements, or the work so far, pass their limit."""
        if size > self.most_size or self.work() > self.most_work:
            raise SizeExceeded

    def check_work(self, work: int) -> None:
        """Raise if so much work would pass the limit, before any of it is done."""
        if work > self.most_work:
            raise SizeExceeded

    def end_step(self) -> None:
        """Enforce the limits, and collect dead nodes once they outweigh the live ones."""
        live = self.sdd.live_size()
        self.check_size(live)
        if self.sdd.dead_size() > TOLERATED_GARBAGE + 2 * live:
            self._past_work += self.sdd.dead_size()
            self.sdd.garbage_collect()

    def model(self, node: Node) -> dict[int, int]:
        """Values for some bits, which satisfy an SDD whatever the others are."""
        values, pending = {}, [node]
        while pending:
            node = pending.pop()
            if node.is_literal():
                values[abs(node.literal) - 1] = int(node.literal > 0)
            elif node.is_decision():
                pending += next(element for element in node.elements() if not element[1].is_false())
        return values

    def lowest_common_ancestor(self, u: int, v: int) -> int:
        """The lowest node of the tree above both `u` and a later `v`. With a constant's place, -1, it is `v`."""
        if u < 0 or u >= self.tree.first[v]:
            return v
        low, high = self._position[u], self._position[v] + 1
        power = (high - low).bit_length() - 1
        return max(self._highest[power][low], self._highest[power][high - (1 << power)])


def _shaped_manager(tree: Tree[int]) -> Any:
    """A manager on the tree. PySDD takes no arbitrary tree, so a right-linear one is rotated into shape."""
    order = [bit + 1 for bit in tree.leaves] or [1]  # PySDD needs a variable.
    manager = SddManager(vtree=Vtree(var_count=len(order), var_order=order, vtree_type="right"))
    spine: list[Any] = []  # The nodes whose left children are the subtrees finished so far.
    following = manager.vtree()
    for label in tree.nodes:
        if label is None:
            spine.pop(-2)
            spine[-1].rotate_left(manager, 0)
        elif following.is_leaf():
            break
        else:
            spine.append(following)
            following = following.right()
    return manager

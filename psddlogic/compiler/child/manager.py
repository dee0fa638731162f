"""Formulas to SDDs. Only the child process imports this.

Every gate combines its arguments from the bottom of the vtree up, which keeps the steps small.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

from pysdd.sdd import SddManager, Vtree

from psddlogic.compiler.child.clauses import Gates
from psddlogic.compiler.child.recoding import Recoding, wide_columns
from psddlogic.compiler.child.top_down import Descent
from psddlogic.vtrees.positions import in_order
from psddlogic.vtrees.tree import Tree

Node: TypeAlias = Any  # PySDD has no type annotations.
Item = TypeVar("Item")

BATCH = 2_000  # Elements.
GARBAGE = 500_000  # Dead elements that are never worth a collection.


class SizeExceeded(Exception):
    """The diagrams have passed their limit of size or of work."""


class Overtaken(Exception):
    """The descent finished first, and its diagram is the argument."""


class Tally(NamedTuple):
    """For `n` arguments, `at_least[j]` is the diagram which says that `j` or more of them hold."""

    n: int
    at_least: dict[int, Node]


class Manager:
    """A PySDD manager on a tree over bits. Bit `b` is PySDD's variable `b + 1`."""

    def __init__(self, tree: Tree[int], size: int | None) -> None:
        self.tree, self.most_work = tree, math.inf
        self._most_size = size or math.inf
        self._collected = 0
        self._rival: Descent | None = None
        self.sdd = _shaped_manager(tree)
        self.true, self.false = self.sdd.true(), self.sdd.false()
        self._position = in_order(tree)
        self._at = sorted(range(len(tree.nodes)), key=self._position.__getitem__)
        self._highest = [self._at]  # For each power of two, the highest node in each run of that length.
        while (run := 1 << (len(self._highest) - 1)) < len(self._highest[-1]):
            self._highest.append(list(map(max, self._highest[-1], self._highest[-1][run:])))

    def literal(self, bit: int, value: int) -> Node:
        """The diagram which says that a bit has a value."""
        return self.sdd.literal(bit + 1 if value else -bit - 1)

    def decide(self, bit: int, low: Node, high: Node) -> Node:
        """The diagram that is `high` where a bit is true, and `low` elsewhere."""
        node = self.sdd.literal(-bit - 1) & low
        return node if high is self.false else node | (self.sdd.literal(bit + 1) & high)

    def place(self, node: Node) -> int:
        """The node of the tree for which a diagram is normalised, or -1 for a constant."""
        vtree = node.vtree()
        return -1 if vtree is None else self._at[vtree.position()]

    def work(self) -> int:
        """The number of elements made so far, which measures time without a clock."""
        return self._collected + int(self.sdd.size())

    def check(self, size: int) -> None:
        """Raise if so many elements, or the work so far, pass their limit."""
        if size > self._most_size or self.work() > self.most_work:
            raise SizeExceeded

    def foresee(self, work: int) -> None:
        """Raise if work that is still to be done would pass the limit."""
        if work > self.most_work:
            raise SizeExceeded

    def tidy(self) -> None:
        """Give a descent its turn, enforce the limits, and collect dead nodes once they outweigh the live ones."""
        if self._rival and (node := self._rival.advance(self.work())) is not None:
            raise Overtaken(node)
        self.check(live := self.sdd.live_size())
        if self.sdd.dead_size() > GARBAGE + 2 * live:
            self._collected += self.sdd.dead_size()
            self.sdd.garbage_collect()

    def compile(self, formulas: Sequence[Gates]) -> Node:
        """The conjunction of formulas over bits.

        Clauses are also compiled from the top down. Either way can be far slower, so the two take turns.
        """
        if columns := wide_columns(formulas, self.tree):
            return self._recoded(formulas, columns)
        self._rival = Descent.of(self, formulas)
        try:
            self.tidy()
            return self._ascend(formulas)
        except Overtaken as finish:
            return finish.args[0]
        finally:
            self._rival = None

    def _recoded(self, formulas: Sequence[Gates], columns: dict[int, list[int]]) -> Node:
        """The conjunction, by way of a manager in which these columns have few bits."""
        recoding = Recoding(self.tree, list(columns.values()))
        small = Manager(recoding.tree, None)
        small.most_work, small._most_size = self.most_work, self._most_size
        node = small._ascend(recoding.encode(small, [g for place, g in enumerate(formulas) if place not in columns]))
        self._collected += small.work()
        one_hot = self._ascend([formulas[place] for place in columns])
        return self._join("and", [recoding.decode(small, node, self), one_hot])

    def _ascend(self, formulas: Sequence[Gates]) -> Node:
        batches: list[Node] = []
        previous = -1
        for place, node in self._upwards([part for gates in formulas for part in self._conjuncts(gates)]):
            # Small neighbours are conjoined first, so that they share one pass over what lies below them.
            if place == previous >= 0 and batches[-1].size() + node.size() < self._batch(place):
                batches[-1] &= node
            else:
                batches.append(node)
            previous = place
        return self._join("and", batches)

    def _batch(self, place: int) -> int:
        """The size of a batch. One that decides on a single bit is much cheaper to conjoin."""
        return BATCH if self.tree.nodes[self.tree.left[place]] is not None else BATCH // 20

    def model(self, node: Node) -> dict[int, int]:
        """Values for some bits, which satisfy a diagram whatever the others are."""
        values, pending = {}, [node]
        while pending:
            node = pending.pop()
            if node.is_literal():
                values[abs(node.literal) - 1] = int(node.literal > 0)
            elif node.is_decision():
                pending += next(element for element in node.elements() if not element[1].is_false())
        return values

    def _conjuncts(self, gates: Gates) -> list[Node]:
        """Diagrams whose conjunction is the formula."""
        uses = [0] * len(gates)
        reader = [""] * (len(gates) - 1) + ["and"]
        for op, args, _ in gates:
            for arg in args:
                uses[arg] += 1
                reader[arg] = op
        # A gate that only feeds a gate of its own kind hands over its operands, so nesting sets no order.
        operands: list[list[Node]] = []
        for index, (op, args, data) in enumerate(gates):
            parts: list[Node] = []
            for arg in args:
                uses[arg] -= 1
                more = operands[arg]
                if not uses[arg]:
                    operands[arg] = []
                    if len(more) > len(parts):
                        parts, more = more, parts
                parts += more
            if op == "bit":
                parts = [self.sdd.literal(data + 1)]
            elif op == "diagram":
                parts = [data]
            elif op == "not":
                parts = [self.sdd.negate(parts[0])]
            elif op == "count":
                parts = [self._count(parts, *data)]
            elif op != reader[index] or uses[index] > 1:
                parts = [self._join(op, parts)]
            operands.append(parts)
        return operands[-1]

    def _join(self, op: str, nodes: list[Node]) -> Node:
        """The and, or or xor of diagrams. It empties the list, to let go of each as soon as it can."""
        if not nodes:
            return self.true if op == "and" else self.false
        combine = {"and": self.sdd.conjoin, "or": self.sdd.disjoin, "xor": self._xor}[op]
        if len(nodes) != 2:
            return self._fold(self._upwards(nodes), combine)
        node = combine(nodes.pop(), nodes.pop())
        self.tidy()
        return node

    def _xor(self, a: Node, b: Node) -> Node:
        return (a & ~b) | (~a & b)

    def _upwards(self, nodes: list[Node]) -> Iterator[tuple[int, Node]]:
        """Take the diagrams out of a list, with their places, from the bottom of the tree up."""
        placed = sorted(zip(map(self.place, nodes), range(len(nodes)), nodes, strict=True), reverse=True)
        nodes.clear()
        while placed:
            yield placed.pop()[::2]

    def _fold(self, placed: Iterable[tuple[int, Item]], combine: Callable[[Item, Item], Item]) -> Item:
        """Combine neighbouring parts, always the two that meet lowest in the tree."""
        parts: list[Item] = []
        meetings: list[int] = []  # Where each part meets the next.
        previous = -1
        for place, part in placed:
            if parts:
                meeting = self.lowest_common_ancestor(previous, place)
                while meetings and meetings[-1] <= meeting:
                    meetings.pop()
                    parts.append(combine(parts.pop(-2), parts.pop()))
                    self.tidy()
                meetings.append(meeting)
            parts.append(part)
            previous = place
        while len(parts) > 1:
            parts.append(combine(parts.pop(-2), parts.pop()))
            self.tidy()
        return parts[0]

    def lowest_common_ancestor(self, u: int, v: int) -> int:
        """The lowest node of the tree above both `u` and a later `v`. A `u` of -1 is nowhere."""
        if u < 0 or u >= self.tree.first[v]:
            return v
        low, high = self._position[u], self._position[v] + 1
        power = (high - low).bit_length() - 1
        return max(self._highest[power][low], self._highest[power][high - (1 << power)])

    def _count(self, nodes: list[Node], least: int, most: int) -> Node:
        """The diagram which says that from `least` to `most` of the nodes hold."""
        n, least, most = len(nodes), max(least, 0), min(most, len(nodes))
        if least > most or (least, most) == (0, n):
            return self.false if least > most else self.true
        lowest, highest = least or most + 1, most + 1 if most < n else least
        tallies = ((place, Tally(1, {1: node})) for place, node in self._upwards(nodes))
        total = self._fold(tallies, partial(self._add, n - lowest, highest))
        return self._at_least(total, least) & ~self._at_least(total, most + 1)

    def _at_least(self, tally: Tally, j: int) -> Node:
        return self.true if j <= 0 else tally.at_least.get(j, self.false)

    def _add(self, slack: int, highest: int, a: Tally, b: Tally) -> Tally:
        """The tally of two groups, for the thresholds up to `highest` that at most `slack` arguments miss."""
        n, at_least = a.n + b.n, {}
        exactly: dict[int, Node] = {}
        for j in range(max(1, n - slack), min(n, highest) + 1):
            enough = min(j, a.n)
            node = self._at_least(a, enough) & self._at_least(b, j - enough)
            for i in range(max(0, j - b.n), enough):
                if i not in exactly:
                    exactly[i] = self._at_least(a, i) & ~self._at_least(a, i + 1)
                node |= exactly[i] & self._at_least(b, j - i)
            at_least[j] = node
            self.tidy()
        return Tally(n, at_least)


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

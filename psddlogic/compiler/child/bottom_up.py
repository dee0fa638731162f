"""Formulas compiled gate by gate, with PySDD's apply operation.

Every gate combines its arguments from the bottom of the vtree up, which keeps the intermediate SDDs small.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from psddlogic.compiler.child.manager import Manager, Node
from psddlogic.compiler.child.records import Gates

Item = TypeVar("Item")

# The most elements in a batch of conjuncts. Larger batches save passes over the result, but cost more to make.
BATCH_SIZE = 2_000


class Totalizer(NamedTuple):
    """A count in unary: `at_least[j]` is the SDD which says that `j` or more of `n` arguments hold."""

    n: int
    at_least: dict[int, Node]


class BottomUpCompiler:
    """Compiles any formulas over bits.

    Besides the usual gates it takes one of op "sdd", whose data is an SDD that is compiled already.
    """

    def __init__(self, manager: Manager) -> None:
        self._manager, self._end_step = manager, manager.end_step

    def compile(self, formulas: Sequence[Gates], ready: Sequence[Node] = ()) -> Node:
        """The conjunction of the formulas, and of any SDDs that are `ready`."""
        parts = [*ready, *(part for gates in formulas for part in self._conjuncts(gates))]
        batches: list[Node] = []
        previous = -1
        for place, node in self._lowest_first(parts):
            # Small SDDs at one vtree node are conjoined first, so that they share one pass over the large result.
            if place == previous >= 0 and batches[-1].size() + node.size() < self._batch_size(place):
                batches[-1] &= node
            else:
                batches.append(node)
            previous = place
        return self.join("and", batches)

    def _batch_size(self, place: int) -> int:
        """The most elements in a batch at a vtree node. Conjoining is far cheaper where its left child is a leaf."""
        tree = self._manager.tree
        return BATCH_SIZE if tree.nodes[tree.left[place]] is not None else BATCH_SIZE // 20

    def _conjuncts(self, gates: Gates) -> list[Node]:
        """SDDs whose conjunction is the formula."""
        uses = [0] * len(gates)
        parent_op = [""] * (len(gates) - 1) + ["and"]
        for op, args, _ in gates:
            for arg in args:
                uses[arg] += 1
                parent_op[arg] = op
        # "(a and b) and c" is flattened to three operands, so that the vtree orders the steps and the brackets do not.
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
                parts = [self._manager.sdd.literal(data + 1)]
            elif op == "sdd":
                parts = [data]
            elif op == "not":
                parts = [self._manager.sdd.negate(parts[0])]
            elif op == "count":
                parts = [self._count(parts, *data)]
            elif op != parent_op[index] or uses[index] > 1:
                parts = [self.join(op, parts)]
            operands.append(parts)
        return operands[-1]

    def join(self, op: str, nodes: list[Node]) -> Node:
        """The and, or or xor of SDDs. It empties the list, to let go of each as soon as it can."""
        if not nodes:
            return self._manager.true if op == "and" else self._manager.false
        combine = {"and": self._manager.sdd.conjoin, "or": self._manager.sdd.disjoin, "xor": _xor}[op]
        if len(nodes) != 2:
            return self._reduce(self._lowest_first(nodes), combine)
        node = combine(nodes.pop(), nodes.pop())
        self._end_step()
        return node

    def _lowest_first(self, nodes: list[Node]) -> Iterator[tuple[int, Node]]:
        """Take the SDDs out of a list, each with its vtree node, from the bottom of the tree up."""
        placed = sorted(zip(map(self._manager.place, nodes), range(len(nodes)), nodes, strict=True), reverse=True)
        nodes.clear()
        while placed:
            yield placed.pop()[::2]

    def _reduce(self, placed: Iterable[tuple[int, Item]], combine: Callable[[Item, Item], Item]) -> Item:
        """Combine items that stand at vtree nodes, always the two neighbours with the lowest common ancestor."""
        parts: list[Item] = []
        meetings: list[int] = []  # The lowest common ancestor of each item and the next.
        previous = -1
        for place, part in placed:
            if parts:
                meeting = self._manager.lowest_common_ancestor(previous, place)
                while meetings and meetings[-1] <= meeting:
                    meetings.pop()
                    parts.append(combine(parts.pop(-2), parts.pop()))
                    self._end_step()
                meetings.append(meeting)
            parts.append(part)
            previous = place
        while len(parts) > 1:
            parts.append(combine(parts.pop(-2), parts.pop()))
            self._end_step()
        return parts[0]

    def _count(self, nodes: list[Node], least: int, most: int) -> Node:
        """The SDD which says that from `least` to `most` of the nodes hold."""
        n, least, most = len(nodes), max(least, 0), min(most, len(nodes))
        if least > most or (least, most) == (0, n):
            return self._manager.false if least > most else self._manager.true
        lowest, highest = least or most + 1, most + 1 if most < n else least
        singles = ((place, Totalizer(1, {1: node})) for place, node in self._lowest_first(nodes))
        total = self._reduce(singles, partial(self._merge, n - lowest, highest))
        return self._at_least(total, least) & ~self._at_least(total, most + 1)

    def _at_least(self, totalizer: Totalizer, j: int) -> Node:
        return self._manager.true if j <= 0 else totalizer.at_least.get(j, self._manager.false)

    def _merge(self, slack: int, highest: int, a: Totalizer, b: Totalizer) -> Totalizer:
        """The totalizer of two groups of arguments.

        It keeps only the thresholds that the final count can need: up to `highest`, and down to `n - slack`.
        """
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
            self._end_step()
        return Totalizer(n, at_least)


def _xor(a: Node, b: Node) -> Node:
    return (a & ~b) | (~a & b)

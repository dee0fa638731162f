"""Wide columns, which have many states, compiled in a log encoding and translated back.

With a bit for each state, every rule on a column costs a pass over all that earlier rules made of its bits, and
most of that describes rows in several states at once. The log encoding writes the state as a binary number, which
avoids both costs. `small` is always the manager of that encoding.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from psddlogic.compiler.child.manager import Manager, Node
from psddlogic.compiler.child.records import Gates
from psddlogic.vtrees.tree import Tree

# A column is recoded only if more gates than this read its bits. With fewer, translating costs more than it saves.
FEWEST_GATES = 8
WIDE = 40  # A column is wide if it has more states.


def wide_columns(formulas: Sequence[Gates], tree: Tree[int]) -> dict[int, list[int]]:
    """The bits of each wide column that many gates read, by the position of the formula that makes them one-hot."""
    columns: dict[int, list[int]] = {}
    owners: dict[int, int] = {}
    for position, gates in enumerate(formulas):
        if len(gates) > WIDE + 1 and gates[-1] == ("count", tuple(range(len(gates) - 1)), (1, 1)):
            bits = [data for op, _, data in gates if op == "bit"]
            is_column = len(bits) == len(gates) - 1 and owners.keys().isdisjoint(bits)
            if is_column and _are_consecutive_decisions(bits, tree):
                columns[position] = bits
                owners |= dict.fromkeys(bits, position)
    readers = dict.fromkeys(columns, 0)
    for gates in formulas if columns else ():
        for _, args, _ in gates:
            for owner in args and {owners.get(gates[arg][2], -1) for arg in args if gates[arg][0] == "bit"} - {-1}:
                readers[owner] += 1
        if min(readers.values()) > FEWEST_GATES:
            break
    return {position: bits for position, bits in columns.items() if readers[position] > FEWEST_GATES}


def _are_consecutive_decisions(bits: list[int], tree: Tree[int]) -> bool:
    """Whether the tree decides on the bits one after another."""
    leaves = map(tree.leaf_of.__getitem__, bits)
    steps = ((tree.right[tree.parent[leaf]], following) for leaf, following in pairwise(leaves))
    return all(following in (rest, tree.left[rest]) for rest, following in steps)


class LogEncoding:
    """A translation between one-hot columns and binary numbers.

    `tree` keeps only the first few bits of each column, as the digits of its state, the most significant first.
    """

    def __init__(self, tree: Tree[int], columns: Sequence[list[int]]) -> None:
        self._columns = columns
        self._states = {bit: (column, state) for column, bits in enumerate(columns) for state, bit in enumerate(bits)}
        self._digits = [bits[: (len(bits) - 1).bit_length()] for bits in columns]
        dropped = self._states.keys() - {bit for digits in self._digits for bit in digits}
        self._kept = [bit for bit in tree.leaves if bit not in dropped]
        self._numbers = {bit: number for number, bit in enumerate(self._kept)}
        self.tree = tree.project(self._numbers)

    def encode(self, small: Manager, formulas: Sequence[Gates]) -> list[Gates]:
        """The formulas over the small tree, and more that rule out the numbers past each column's last state."""
        domains = (self._among(small, column, range(len(bits))) for column, bits in enumerate(self._columns))
        return [*([("sdd", (), node)] for node in domains), *(self._encoded(small, gates) for gates in formulas)]

    def _encoded(self, small: Manager, gates: Gates) -> Gates:
        """One formula over the small tree, in which each test of a wide column is a ready-made SDD."""
        encoded: list[tuple[str, tuple[int, ...], Any]] = []
        moved: dict[int, int] = {}
        states = [self._states.get(data) if op == "bit" else None for op, _, data in gates]

        def add(op: str, args: tuple[int, ...], data: Any) -> int:
            encoded.append((op, args, data))
            return len(encoded) - 1

        def position(arg: int) -> int:
            tested = states[arg]  # A column and a state, if the gate is a bit of a wide column.
            if tested and arg not in moved:
                moved[arg] = add("sdd", (), self._among(small, tested[0], [tested[1]]))
            return moved[arg]

        for index, (op, args, data) in enumerate(gates):
            if op == "or":
                sets: dict[int, list[int]] = defaultdict(list)
                for column, state in filter(None, map(states.__getitem__, args)):
                    sets[column].append(state)
                parts = [add("sdd", (), self._among(small, c, sorted(set(some)))) for c, some in sets.items()]
                moved[index] = add(op, (*parts, *(moved[arg] for arg in args if not states[arg])), data)
            elif op != "bit":
                moved[index] = add(op, tuple(map(position, args)), data)
            elif not states[index]:
                moved[index] = add(op, (), self._numbers[data])
        position(len(gates) - 1)
        return encoded

    def _among(self, small: Manager, column: int, states: Sequence[int], depth: int = 0) -> Node:
        """The SDD of some sorted states, which agree in the digits before `depth`."""
        size = 1 << (len(self._digits[column]) - depth)
        if len(states) in (0, size):
            return small.true if states else small.false
        half = bisect_left(states, states[0] // size * size + size // 2)
        low, high = (self._among(small, column, some, depth + 1) for some in (states[:half], states[half:]))
        return small.decide(self._numbers[self._digits[column][depth]], low, high)

    def decode(self, small: Manager, root: Node, manager: Manager) -> Node:
        """The SDD over all bits, reading a column's state as that of its first true bit, or its last if none is true.

        That gives a state even to rows that are not one-hot, so primes stay disjoint and their union stays small.
        The caller rules those rows out.
        """
        done = {small.true.id: manager.true, small.false.id: manager.false}
        reached: dict[tuple[int, int], int] = {}  # By column and sub, the nodes counted in `work_ahead`.
        work_ahead = 0
        pending: list[tuple[Node, list[Node] | None]] = [(root, None)]
        while pending:
            node, parts = pending.pop()
            if node.id in done:
                continue
            bit = self._decided(small, node)
            column = self._states[bit][0] if bit in self._states else None
            if parts is None:
                if column is not None:
                    parts = self._cofactors(small, node, self._digits[column])[: len(self._columns[column])]
                    # Each bit before a sub will need a node of two elements. Give up now if they are too many.
                    for key, between in {part.id: n for n, part in enumerate(reversed(parts))}.items():
                        more = between - reached.get((column, key), 0)
                        if key != small.false.id and more > 0:
                            reached[column, key], work_ahead = between, work_ahead + 2 * more
                    manager.check_work(work_ahead)
                else:
                    parts = [] if node.is_literal() else [part for element in node.elements() for part in element]
                pending.append((node, parts))
                pending += [(part, None) for part in {part.id: part for part in parts}.values()]
                continue
            parts = [done[part.id] for part in parts]
            if column is not None:
                result = parts.pop()
                for bit, part in zip(self._columns[column][-2::-1], reversed(parts), strict=True):
                    if part is not result:
                        result = manager.decide(bit, result, part)
            elif node.is_literal():
                result = manager.literal(bit, node.literal > 0)
            else:
                result = manager.false
                for prime, sub in zip(parts[::2], parts[1::2], strict=True):
                    result |= prime & sub
            done[node.id] = result
            manager.end_step()
        return done[root.id]

    def _decided(self, small: Manager, node: Node) -> int:
        """The one bit on which an SDD first decides, or -1."""
        if (place := small.place(node)) < 0:
            return -1
        number = self.tree.nodes[place if self.tree.left[place] < 0 else self.tree.left[place]]
        return -1 if number is None else self._kept[number]

    def _cofactors(self, small: Manager, node: Node, digits: list[int]) -> list[Node]:
        """What is left of an SDD for each value of some digits."""
        if not digits:
            return [node]
        if self._decided(small, node) != digits[0]:
            return self._cofactors(small, node, digits[1:]) * 2
        elements = [(node, small.true), (~node, small.false)] if node.is_literal() else node.elements()
        (_, low), (_, high) = sorted(elements, key=lambda element: element[0].literal)
        return self._cofactors(small, low, digits[1:]) + self._cofactors(small, high, digits[1:])

"""The look-ups that a correction makes for each row: its leaf in a tree, and its rank in that leaf's table."""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Floats, Indices, Offsets
from psddlogic.jit import kernel
from psddlogic.models.corrections.parts import Features, Split


class FlatTree:
    """A tree as a table of the next node, for each node and code. A leaf leads to itself."""

    def __init__(self, tree: Split | int) -> None:
        nodes, depths, firsts = [tree], [0], []
        for node, depth in zip(nodes, depths, strict=True):  # Both lists grow meanwhile, a level at a time.
            firsts.append(len(nodes))
            if isinstance(node, Split):
                nodes += node.inside, node.outside
                depths += depth + 1, depth + 1
        splits = {at: node for at, node in enumerate(nodes) if isinstance(node, Split)}
        self._depth, self._leaves = depths[-1], np.array([0 if isinstance(node, Split) else node for node in nodes])
        asked = [splits[at].feature if at in splits else 0 for at in range(len(nodes))]
        self._features, self._lines = np.unique(asked, return_inverse=True)
        # The first place is for UNKNOWN, and the last for every code above those that a split lists.
        width = max((code for split in splits.values() for code in split.codes), default=0) + 3
        self._next = np.arange(len(nodes), dtype=np.int32).repeat(width).reshape(-1, width)
        for at, split in splits.items():
            self._next[at] = firsts[at] + 1
            self._next[at, np.array(split.codes, np.intp) + 1] = firsts[at]

    def leaves_of(self, features: Features) -> Offsets:
        """The leaf that each row reaches."""
        codes = np.array([features[feature] for feature in self._features], np.int32)
        return self._leaves.take(_descend(self._next, self._lines, codes, self._depth))


@kernel
def _descend(following: Indices, lines: Offsets, codes: Indices, depth: int) -> Indices:
    nodes, last = np.zeros(codes.shape[1], np.int32), following.shape[1] - 1
    for _ in range(depth):  # All rows take a step together, so that none waits for its last look-up.
        for row in range(len(nodes)):
            node = np.uint32(nodes[row])
            nodes[row] = following[node, np.uint32(min(codes[np.uint32(lines[node]), row] + 1, last))]
    return nodes


@kernel
def ranks_in(table: Floats, leaves: Offsets, numbers: Floats) -> Offsets:
    """For each number, how many are below it in its leaf's line of a table."""
    ranks = np.empty(len(leaves), np.int64)
    for row in range(len(leaves)):
        leaf, number, below = leaves[row], numbers[row], 0
        for place in range(table.shape[1]):  # Lines are short, so this is faster than a binary search.
            below += table[leaf, place] < number
        ranks[row] = below
    return ranks

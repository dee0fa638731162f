"""The support of a circuit whose vtree is a chain of whole columns, as a minimal automaton over their states."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Offsets, distinct_rows, ranges
from psddlogic.circuits.circuit import Circuit

FORBIDDEN = -1


class Automaton(NamedTuple):
    """`tables[level][node, state]` is the node of the next level, or FORBIDDEN. The last level leads to node 0.

    `circuit` has the same support as the one that was read, with a single node for each of the automaton's.
    """

    columns: list[int]
    tables: list[Offsets]
    circuit: Circuit


def automaton_of(circuit: Circuit, state_literals: Sequence[range]) -> Automaton | None:
    """The automaton of a well-formed circuit, given the literal of each state of each column.

    None if the vtree has another shape, elements overlap, or a column can be in several states or in none.
    """
    owners = {literal // 2: column for column, literals in enumerate(state_literals) for literal in literals}
    columns = _spine(circuit, owners) if circuit.n_elements else None
    if columns is None:
        return None
    levels = [np.array([circuit.root])]
    for _ in columns[1:]:
        levels.append(np.unique(circuit.sub[_elements(circuit, levels[-1])[1]]))
    tables, moved = list[Offsets](), np.arange(circuit.n_nodes, dtype=np.int32)
    classes = np.zeros(circuit.n_nodes, np.int64)  # Nodes of a level are in one class if their lines are equal.
    for column, nodes in zip(columns[::-1], levels[::-1], strict=True):
        if tables:
            rows, elements = _elements(circuit, nodes)
            primes, targets = circuit.prime[elements], classes[circuit.sub[elements]]
        else:
            rows, primes, targets = np.arange(len(nodes)), nodes, np.zeros(len(nodes), np.int64)
        distinct, which = np.unique(primes, return_inverse=True)
        sets = _state_sets(circuit, distinct.astype(np.int64), state_literals[column])
        if sets is None:
            return None
        bounds, states = np.concatenate([[0], sets.sum(axis=1).cumsum()]), np.nonzero(sets)[1]
        of_element, members = ranges(bounds[which], bounds[which + 1])
        table = np.full((len(nodes), sets.shape[1]), FORBIDDEN, np.int32)
        table[rows[of_element], states[members]] = targets[of_element]
        if np.count_nonzero(table != FORBIDDEN) < len(members):
            return None
        firsts, classes[nodes] = distinct_rows(table)
        moved[nodes] = nodes[firsts][classes[nodes]]
        tables.append(table[firsts].astype(np.int64))
    merged = Circuit(circuit.tree, circuit.start, circuit.prime, moved[circuit.sub])
    kept = np.append(np.arange(circuit.unit + 1), _sums_below(merged, np.array([circuit.root])))
    renumbered = np.zeros(circuit.n_nodes, np.int32)
    renumbered[kept] = np.arange(len(kept))
    elements, start = _elements(merged, kept)[1], np.append(0, np.diff(merged.start)[kept].cumsum())
    reduced = Circuit(circuit.tree, start, renumbered[merged.prime[elements]], renumbered[merged.sub[elements]])
    return Automaton(columns, tables[::-1], reduced)


def _spine(circuit: Circuit, owners: dict[int, int]) -> list[int] | None:
    """The columns from the root down, if each is a whole left child or the last right one."""
    tree, columns, node = circuit.tree, list[int](), circuit.tree.root
    last = owners[tree.leaves[-1]]
    while owners[tree.leaves[tree.low[node]]] != last:
        on_left = {owners[bit] for bit in tree.below(tree.left[node])}
        if len(on_left) > 1:
            return None
        columns += on_left
        node = tree.right[node]
    columns += {owners[bit] for bit in tree.below(node)}
    return columns if len(columns) == len(set(columns)) and columns[-1] == last else None


def _elements(circuit: Circuit, nodes: Offsets) -> tuple[Offsets, Offsets]:
    return ranges(circuit.start[nodes], circuit.start[nodes + 1])


def _sums_below(circuit: Circuit, nodes: Offsets) -> Offsets:
    """The sums that some nodes reach, themselves included, in order."""
    is_reached = np.zeros(circuit.n_nodes, np.bool_)
    while len(nodes):
        is_reached[nodes] = True
        elements = _elements(circuit, nodes)[1]
        children = np.concatenate([circuit.prime[elements], circuit.sub[elements]])
        nodes = np.unique(children[~is_reached[children]]).astype(np.int64)
    return circuit.unit + 1 + np.flatnonzero(is_reached[circuit.unit + 1 :])


def _state_sets(circuit: Circuit, nodes: Offsets, literals: range) -> Offsets | None:
    """For each of some nodes over one column, a flag for each state that it allows."""
    # A mask has a bit for each state, and one more for having none of the column's bits set.
    nothing = 1 << len(literals)
    masks = {literal ^ 1: nothing for literal in literals} | {circuit.unit: nothing}
    masks |= {literal: 1 << state for state, literal in enumerate(literals)}
    sums = _sums_below(circuit, nodes)
    rows, elements = _elements(circuit, sums)
    for node, prime, sub in np.column_stack([sums[rows], circuit.prime[elements], circuit.sub[elements]]).tolist():
        left, right, so_far = masks[prime], masks[sub], masks.get(node, 0)
        states = right if left == nothing else left
        if nothing not in (left, right) or so_far & states:  # Two states at once, or elements that overlap.
            return None
        masks[node] = so_far | states
    size = len(literals) // 8 + 1
    octets = np.frombuffer(b"".join(masks[node].to_bytes(size, "little") for node in nodes.tolist()), np.uint8)
    flags = np.unpackbits(octets.reshape(-1, size), axis=1, count=len(literals) + 1, bitorder="little")
    return None if flags[:, -1].any() else flags[:, :-1].astype(np.int64)

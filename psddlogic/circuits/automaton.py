"""The support of a circuit whose vtree is a chain of whole columns, as a minimal automaton over their states."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Offsets, ranges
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
    if not circuit.n_elements or (columns := _spine(circuit, owners)) is None:
        return None
    levels = [np.array([circuit.root])]
    for _ in columns[1:]:
        levels.append(np.unique(circuit.sub[_elements(circuit, levels[-1])[1]]))
    tables, moved = list[Offsets](), np.arange(circuit.n_nodes)
    classes, is_used = np.zeros(circuit.n_nodes, np.int64), np.zeros(circuit.n_nodes, np.bool_)
    for column, nodes in zip(columns[::-1], levels[::-1], strict=True):
        if tables:
            rows, elements = _elements(circuit, nodes)
            primes, targets = circuit.prime[elements], classes[circuit.sub[elements]]
        else:
            rows, primes, targets = np.arange(len(nodes)), nodes, np.zeros(len(nodes), np.int64)
        distinct, which = np.unique(primes, return_inverse=True)
        if (sets := _state_sets(circuit, distinct.tolist(), state_literals[column])) is None:
            return None
        bounds, states = np.concatenate([[0], sets.sum(axis=1).cumsum()]), np.nonzero(sets)[1]
        of_element, members = ranges(bounds[which], bounds[which + 1])
        table = np.full((len(nodes), sets.shape[1]), FORBIDDEN, np.int32)
        table[rows[of_element], states[members]] = targets[of_element]
        if np.count_nonzero(table != FORBIDDEN) < len(members):
            return None
        _, firsts, classes[nodes] = np.unique(table.view(f"V{table[0].nbytes}").ravel(), True, True)
        moved[nodes] = nodes[firsts][classes[nodes]]
        tables.append(table[firsts].astype(np.int64))
    reached = np.array([circuit.root])
    while len(reached := np.unique(reached[~is_used[reached]])):
        is_used[reached], elements = True, _elements(circuit, reached)[1]
        reached = np.concatenate([circuit.prime[elements], moved[circuit.sub[elements]]])
    is_used[: circuit.unit + 1] = True
    kept, renumbered = np.flatnonzero(is_used), is_used.cumsum() - 1
    elements, start = _elements(circuit, kept)[1], np.concatenate([[0], np.diff(circuit.start)[kept].cumsum()])
    primes, subs = renumbered[circuit.prime[elements]], renumbered[moved[circuit.sub[elements]]]
    return Automaton(columns, tables[::-1], Circuit(circuit.tree, start, primes, subs))


def _spine(circuit: Circuit, owners: dict[int, int]) -> list[int] | None:
    """The columns from the root down, if each is a whole left child or the last right one."""
    tree, columns, node = circuit.tree, list[int](), circuit.tree.root
    last = owners[tree.leaves[-1]]
    while owners[tree.nodes[tree.first[node]] or 0] != last:
        if len(own := {owners[bit] for bit in tree.below(tree.left[node])}) > 1:
            return None
        columns += own
        node = tree.right[node]
    columns += {owners[bit] for bit in tree.below(node)}
    return columns if len(columns) == len(set(columns)) and columns[-1] == last else None


def _elements(circuit: Circuit, nodes: Offsets) -> tuple[Offsets, Offsets]:
    return ranges(circuit.start[nodes], circuit.start[nodes + 1])


def _state_sets(circuit: Circuit, nodes: list[int], literals: range) -> Offsets | None:
    """For each of some nodes over one column, a flag for each state that it allows."""
    # A mask has a bit for each state, and one more for having none of the column's bits set.
    nothing = 1 << len(literals)
    masks = {literal ^ 1: nothing for literal in literals} | {circuit.unit: nothing}
    masks |= {literal: 1 << state for state, literal in enumerate(literals)}
    reached, below = np.array(nodes), [np.empty(0, np.int64)]
    while len(reached := np.unique(reached[reached > circuit.unit])):
        below.append(reached)
        elements = _elements(circuit, reached)[1]
        reached = np.concatenate([circuit.prime[elements], circuit.sub[elements]])
    sums = np.unique(np.concatenate(below))
    rows, elements = _elements(circuit, sums)
    for node, prime, sub in zip(
        *(a.tolist() for a in (sums[rows], circuit.prime[elements], circuit.sub[elements])), strict=True
    ):
        left, right, so_far = masks[prime], masks[sub], masks.get(node, 0)
        if nothing not in (left, right) or so_far & (own := right if left == nothing else left):
            return None
        masks[node] = so_far | own
    size = len(literals) // 8 + 1
    octets = np.frombuffer(b"".join(masks[node].to_bytes(size, "little") for node in nodes), np.uint8)
    flags = np.unpackbits(octets.reshape(-1, size), axis=1, count=len(literals) + 1, bitorder="little")
    return None if flags[:, -1].any() else flags[:, :-1].astype(np.int64)

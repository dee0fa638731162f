"""Merging nodes that have the same elements, by hashing."""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Indices, Offsets
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.simd import splitmix64
from psddlogic.jit import kernel


def merge_equal(circuit: Circuit, *, trim: bool) -> tuple[Circuit, Indices]:
    """The circuit with one node for each set of elements, and each old node's new number.

    `trim` also replaces a node by its child where the rest of it is `unit`, or a bit that may have either value. So a
    node over free bits becomes `unit`. That result is not normalised, and its root need not be last.
    """
    start, prime, sub = np.zeros_like(circuit.start), np.empty_like(circuit.prime), np.empty_like(circuit.sub)
    renumbered = np.arange(circuit.n_nodes, dtype=np.int32)
    table = np.zeros(2 << circuit.n_nodes.bit_length(), np.int32)
    old = circuit.start, circuit.prime, circuit.sub
    n_nodes = _merge(*old, circuit.unit, trim, start, prime, sub, renumbered, table)
    size = start[n_nodes]
    return Circuit(circuit.tree, start[: n_nodes + 1].copy(), prime[:size].copy(), sub[:size].copy()), renumbered


@kernel
def _merge(
    old_start: Offsets,
    old_prime: Indices,
    old_sub: Indices,
    unit: int,
    trim: bool,
    start: Offsets,
    prime: Indices,
    sub: Indices,
    renumbered: Indices,
    table: Indices,
) -> int:
    n_nodes = unit + 1
    for node in range(unit + 1, len(renumbered)):
        first = last = start[n_nodes]
        digest = 0
        for e in range(old_start[node], old_start[node + 1]):
            prime[last], sub[last] = renumbered[old_prime[e]], renumbered[old_sub[e]]
            digest += splitmix64(prime[last] << 32, sub[last])  # A sum, so the order does not matter.
            last += 1
        size = last - first
        if trim and size == 1 and (prime[first] == unit or sub[first] == unit):
            renumbered[node] = prime[first] + sub[first] - unit
            continue
        forks_on_a_bit = size == 2 and prime[first] < unit and prime[first] ^ prime[first + 1] == 1
        if trim and forks_on_a_bit and sub[first] == sub[first + 1]:
            renumbered[node] = sub[first]
            continue
        position = digest & (len(table) - 1)
        while table[position]:
            other = start[table[position]]
            if start[table[position] + 1] - other == size:
                # Elements are distinct, so the nodes are equal if each has a match. Most match in order.
                matched = 0
                while matched < size:
                    a, b = first + matched, other + matched
                    for _ in range(size):
                        if prime[a] == prime[b] and sub[a] == sub[b]:
                            break
                        b = b + 1 if b + 1 < other + size else other
                    else:
                        break
                    matched += 1
                if matched == size:
                    break
            position = (position + 1) & (len(table) - 1)
        if not table[position]:
            table[position] = n_nodes
            n_nodes += 1
            start[n_nodes] = last
        renumbered[node] = table[position]
    return n_nodes

"""What tells two circuits apart when they share no vtree: a hash of their models, and rows through their elements."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from psddlogic.arrays import Bits, Flags, Floats, Indices, Offsets
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.chunks import Unsigned
from psddlogic.circuits.queries.sampling import aliases, random_key
from psddlogic.circuits.rows import Rows
from psddlogic.circuits.simd import splitmix64
from psddlogic.jit import kernel

MODULUS = 2**31 - 1  # A prime, and small enough that a product of two residues fits in a word.
_CHUNK_CELLS = 1 << 22  # The bits of rows held at a time, which bounds memory.


def modular_count(circuit: Circuit, weights: Offsets) -> int:
    """The weighted number of models, modulo `MODULUS`, given a weight below that for each literal.

    With random weights, circuits of `n` bits that differ in any model agree with a chance of at most `n / MODULUS`
    (Schwartz and Zippel).
    """
    values = np.concatenate([weights, np.ones(circuit.n_nodes - circuit.unit, np.int64)])
    _count(circuit.start, circuit.prime, circuit.sub, circuit.unit, values)
    return int(values[-1])


def covering_rows(circuit: Circuit, log_theta: Floats, rng: np.random.Generator) -> Iterator[Rows]:
    """Rows of which at least one passes through each element. They are otherwise drawn by their probability."""
    start, prime, sub, owners = circuit.start, circuit.prime, circuit.sub, circuit.owners()
    entries, is_covered = np.full(circuit.n_nodes, -1), np.zeros(circuit.n_elements, np.bool_)
    _best_entries(start, prime, sub, log_theta, entries)
    is_covered[(entries[owners] < 0) & (owners != circuit.root)] = True  # No row reaches these.
    keep, alias = aliases(circuit, log_theta)
    while not is_covered.all():
        bits = np.empty((_CHUNK_CELLS // (circuit.n_bits + 1) + 1, circuit.n_bits), np.int8)
        n = _cover(start, prime, sub, owners, entries, keep, alias, random_key(rng), is_covered, bits)
        yield Rows.from_bits(bits[:n])


@kernel
def _count(start: Offsets, prime: Indices, sub: Indices, unit: int, values: Offsets) -> None:
    for node in range(unit + 1, len(values)):
        values[node] = 0
        for e in range(start[node], start[node + 1]):
            values[node] = (values[node] + values[prime[e]] * values[sub[e]]) % MODULUS


@kernel
def _best_entries(start: Offsets, prime: Indices, sub: Indices, log_theta: Floats, entries: Offsets) -> None:
    """For each node, find the last element on the most probable way to it from the root."""
    reach = np.full(len(entries), -math.inf)
    reach[-1] = 0
    for node in range(len(entries) - 1, -1, -1):
        for e in range(start[node], start[node + 1]):
            for child in prime[e], sub[e]:
                if reach[node] + log_theta[e] > reach[child]:
                    reach[child], entries[child] = reach[node] + log_theta[e], e


@kernel
def _cover(
    start: Offsets,
    prime: Indices,
    sub: Indices,
    owners: Offsets,
    entries: Offsets,
    keep: Floats,
    alias: Unsigned,
    key: int,
    is_covered: Flags,
    bits: Bits,
) -> int:
    """Fill `bits` with rows through elements that are not yet covered, and return their number."""
    n, unit = 0, 2 * bits.shape[1]
    forced, stack = np.full(len(entries), -1), np.empty(unit + 2, np.int64)
    for target in range(len(is_covered)):
        if is_covered[target] or n == len(bits):
            continue
        e = target
        while e >= 0:
            forced[owners[e]], e = e, entries[owners[e]]
        stack[0], height = len(entries) - 1, 1
        while height:
            height -= 1
            node = stack[height]
            if node < unit:
                bits[n, node >> 1] = node & 1
            elif node > unit:
                e, forced[node] = forced[node], -1
                if e < 0:
                    uniform = (splitmix64(key, n * len(entries) + node) >> 10) * 2.0**-53
                    chance = uniform * (start[node + 1] - start[node])
                    e = start[node] + int(chance)
                    e = e if chance - int(chance) < keep[e] else alias[e]
                is_covered[e], stack[height], stack[height + 1] = True, sub[e], prime[e]
                height += 2
        n += 1
    return n

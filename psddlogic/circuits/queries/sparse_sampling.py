"""Exact sampling of rows in which few bits are set, as when a column has a bit for each of many states.

A walk skips every node in which no bit can be set, so its cost does not grow with the number of bits. Each draw depends
only on the seed, the row's position and the node.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Bits, Floats, Indices, Offsets, Singles
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.chunks import Unsigned, per_thread
from psddlogic.circuits.kernels.evidence import posterior
from psddlogic.circuits.queries.sampling import aliases, random_key
from psddlogic.circuits.simd import select, splitmix64
from psddlogic.jit import kernel
from psddlogic.threads import run_chunks

_BATCH_ROWS = 1024  # Rows that take each step together, so that the processor overlaps their reads.
_QUEUE_ENTRIES = 1 << 22  # A row waits at no more nodes than it has bits. This bounds a batch's queue.
_CHUNK_ROWS = 1 << 15


class AliasTables(NamedTuple):
    """A circuit prepared for sampling.

    `table` has a line for each element: the chance of keeping it, as the bits of a float32, then its prime and sub,
    then those of its alias. A child in which no bit can be set is `unit`, and one without a choice is where it leads.
    """

    start: Offsets
    table: Unsigned
    root: int
    unit: int


def alias_tables(circuit: Circuit, log_theta: Floats, evidence: Bits) -> AliasTables:
    """The tables for drawing rows given evidence that is possible. Those for no evidence are kept on the circuit."""
    if (evidence >= 0).any():
        return _tables(circuit, posterior(circuit, log_theta, evidence)[0])
    kept: tuple[Floats, AliasTables] | None = vars(circuit).get(__name__)
    if kept is None or kept[0] is not log_theta:  # Models that differ only in their parameters share a circuit.
        kept = vars(circuit)[__name__] = log_theta, _tables(circuit, log_theta)
    return kept[1]


def _tables(circuit: Circuit, log_theta: Floats) -> AliasTables:
    keep, alias = aliases(circuit, log_theta)
    table, target = np.empty((circuit.n_elements, 5), np.uint32), np.arange(circuit.n_nodes, dtype=np.uint32)
    target[0 : circuit.unit : 2] = circuit.unit
    table.view(np.float32)[:, 0] = keep
    _fill(circuit.start, circuit.prime, circuit.sub, circuit.unit, alias, target, table)
    return AliasTables(circuit.start, table, int(target[-1]), circuit.unit)


def sample_groups(tables: AliasTables, n: int, groups: Offsets, values: Offsets, rng: np.random.Generator) -> Indices:
    """For each group of bits and each of `n` independent rows, the value of the bit that is set, or 0 if none is.

    `groups` and `values` have an entry for each bit.
    """
    drawn, key = np.zeros((groups.max(initial=-1) + 1, n), np.int32), random_key(rng)
    batch = min(_BATCH_ROWS, _QUEUE_ENTRIES // (tables.unit + 2) + 1)
    queues = per_thread(lambda: np.empty((8, batch * (tables.unit // 2 + 1) + 2), np.uint32))
    arrays = tables.start, tables.table, tables.table.view(np.float32), groups, values, drawn
    run_chunks(lambda first, last: _walk(*arrays, tables.root, key, first, last, batch, queues()), n, _CHUNK_ROWS)
    return drawn


@kernel
def _fill(
    start: Offsets, prime: Indices, sub: Indices, unit: int, alias: Unsigned, target: Unsigned, table: Unsigned
) -> None:
    for node in range(unit + 1, len(target)):
        first, last = start[node], start[node + 1]
        for e in range(first, last):
            table[e, 1], table[e, 2] = target[prime[e]], target[sub[e]]
        for e in range(first, last):
            table[e, 3], table[e, 4] = table[alias[e], 1], table[alias[e], 2]
        if last - first == 1 and table[first, 1] == unit:
            target[node] = table[first, 2]
        elif last - first == 1 and table[first, 2] == unit:
            target[node] = table[first, 1]


@kernel
def _walk(
    start: Offsets,
    table: Unsigned,
    keep: Singles,
    groups: Offsets,
    values: Offsets,
    drawn: Indices,
    root: int,
    key: int,
    first: int,
    last: int,
    batch: int,
    queues: NDArray[Any],
) -> None:
    """Walk a batch of rows breadth first. The loops have no branch that depends on a draw."""
    unit, streams = 2 * len(groups), np.empty(batch, np.int64)
    rows, nodes, owners, primes, subs = queues[0], queues[1], queues[2], queues[3], queues[4]
    literal_rows, literals, chances = queues[5], queues[6], queues[7].view(np.float32)
    for base in range(first, last, batch):
        size = min(batch, last - base)
        for row in range(size):
            streams[row] = splitmix64(key, base + row)
            owners[row], primes[row], subs[row] = row, root, unit
        while size:
            n_literals = n_sums = np.uint64(0)
            for i in range(size):
                owner, prime, sub = owners[i], primes[i], subs[i]
                literal_rows[n_literals], literals[n_literals] = owner, prime
                rows[n_sums], nodes[n_sums] = owner, prime
                n_literals, n_sums = n_literals + np.uint64(prime < unit), n_sums + np.uint64(prime > unit)
                literal_rows[n_literals], literals[n_literals] = owner, sub
                rows[n_sums], nodes[n_sums] = owner, sub
                n_literals, n_sums = n_literals + np.uint64(sub < unit), n_sums + np.uint64(sub > unit)
            for i in range(n_literals):
                bit = literals[i] >> np.uint32(1)
                drawn[np.uint64(groups[bit]), np.uint64(base + literal_rows[i])] = values[bit]
            size = int(np.int64(n_sums))
            for i in range(size):
                node = nodes[i]
                width = start[np.uint32(node + 1)] - start[node]
                chance = (splitmix64(streams[rows[i]], np.int64(node)) >> 10) * 2.0**-53 * width
                owners[i], nodes[i], chances[i] = rows[i], start[node] + int(chance), chance - int(chance)
            for i in range(size):  # Nearly every line misses the cache. A short loop keeps many reads in flight.
                e = nodes[i]
                is_kept = chances[i] < keep[e, 0]
                primes[i] = select(is_kept, np.int64(table[e, 1]), np.int64(table[e, 3]))
                subs[i] = select(is_kept, np.int64(table[e, 2]), np.int64(table[e, 4]))

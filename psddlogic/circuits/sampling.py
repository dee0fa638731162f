"""Exact sampling. Each draw depends only on the seed, the row's position and the place in the circuit."""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Bits, Floats, Indices, Offsets
from psddlogic.circuits.circuit import Circuit, padded, planned
from psddlogic.circuits.evidence import posterior
from psddlogic.circuits.incomplete import fill_at_random
from psddlogic.circuits.lanes import scramble
from psddlogic.circuits.reach import Masks, Unsigned, chunk_words
from psddlogic.circuits.rows import Rows, n_words
from psddlogic.errors import ImpossibleEvidenceError
from psddlogic.jit import lean_kernel
from psddlogic.threads import run_chunks


def sample(circuit: Circuit, log_theta: Floats, n: int, evidence: Bits, rng: np.random.Generator) -> Rows:
    """`n` independent rows, given the evidence."""
    if (evidence >= 0).any() or not circuit.n_elements:
        log_theta, log_weight = posterior(circuit, log_theta, evidence)
        if log_weight == -np.inf:
            raise ImpossibleEvidenceError("The evidence has probability zero, so there is nothing to sample.")
    walk, key = padded(circuit), _key(rng)
    keep = np.concatenate([np.ones(circuit.unit + 1), np.exp(log_theta)])
    alias = np.arange(len(keep), dtype=np.uint32)
    _make_aliases(walk.start, keep, alias)
    rows = Rows(np.zeros((circuit.unit, n_words(n)), np.uint64), n)
    arrays = walk.start, walk.prime, walk.sub, keep, alias, _branches(circuit), rows.literals.view(np.int64)

    def task(first: int, last: int) -> None:
        _draw(*arrays, key, first, last, np.empty((circuit.unit, 64), np.uint32))

    if circuit.n_bits:
        run_chunks(task, -(-n // 64), chunk_words(5 * circuit.n_bits))
    np.bitwise_and(rows.literals, rows.present_words(), out=rows.literals)
    return rows


def sample_completions(circuit: Circuit, log_theta: Floats, rows: Rows, rng: np.random.Generator) -> Rows:
    """The rows with their missing cells drawn given the others. Impossible rows are unchanged."""
    return fill_at_random(circuit, log_theta, rows, _key(rng))


def _key(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 63))


@planned
def _branches(circuit: Circuit) -> Indices:
    """For each node of the vtree, its children, or at a leaf -1 and its bit."""
    tree = circuit.tree
    right = [child if bit is None else bit for child, bit in zip(tree.right, tree.nodes, strict=True)]
    return np.array([tree.left, right], np.int32)


@lean_kernel
def _make_aliases(start: Offsets, keep: Floats, alias: Unsigned) -> None:
    """Walker's alias tables: pick an element uniformly, then `keep` it by chance or else take its `alias`."""
    for node in range(len(start) - 1):
        first, last = start[node], start[node + 1]
        heavy = first
        for e in range(first, last):
            keep[e] *= last - first
        for e in range(first, last):
            light = e
            # Top up a light element from a heavy one. If that makes an earlier one light, top it up next.
            while light <= e and keep[light] < 1 and alias[light] == light:
                while heavy < last and keep[heavy] < 1:
                    heavy += 1
                if heavy == last:  # Only rounding is left.
                    break
                alias[light] = heavy
                keep[heavy] -= 1 - keep[light]
                light = heavy


@lean_kernel
def _draw(
    start: Offsets,
    prime: Indices,
    sub: Indices,
    keep: Floats,
    alias: Unsigned,
    branches: Indices,
    literals: Masks,
    key: int,
    first: int,
    last: int,
    at: Unsigned,
) -> None:
    """Walk 64 rows down the vtree together, so that the processor overlaps their steps."""
    size = branches.shape[1]
    for word in range(first, last):
        for row in range(at.shape[1]):
            at[size - 1, row] = len(start) - 2
        for v in range(size - 1, -1, -1):
            left, right, ones = branches[0, v], branches[1, v], 0
            for row in range(at.shape[1]):
                node = at[np.uint32(v), row]
                chance = (scramble(key, (word * size + v) * 64 + row) >> 10) * 2.0**-53
                chance *= start[node + 1] - start[node]
                whole = int(chance)
                e = np.uint32(start[node] + whole)
                other = alias[e]
                e = e if chance - whole < keep[e] else other
                if left < 0:
                    ones |= (prime[e] & 1) << row
                else:
                    at[np.uint32(left), row], at[np.uint32(right), row] = prime[e], sub[e]
            if left < 0:
                literals[2 * right, word], literals[2 * right + 1, word] = ~ones, ones

"""The circuit as flat arrays: the form that queries run on and that model files hold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np

from psddlogic.arrays import Indices, Offsets
from psddlogic.vtrees.tree import Tree

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Circuit:
    """A decomposable, deterministic circuit over bits, normalised for `tree`.

    Node `2 * bit + value` is a literal and node `unit` is the empty product. Each later node is a sum of
    the elements from `start[node]` up to `start[node + 1]`, and element `e` is the product of the earlier
    nodes `prime[e]` and `sub[e]`. The root is the last node, and always a sum.

    A true terminal is a sum of its two literals, each times `unit`, so it needs no rules of its own. No node
    is false, except the root of an unsatisfiable circuit, which has no elements. A node's elements are
    disjoint; its primes are too, except in some circuits that other programs wrote.

    Parameters live apart, as one logarithm for each element.
    """

    tree: Tree[int]
    start: Offsets
    prime: Indices
    sub: Indices

    def __post_init__(self) -> None:
        # Numba compiles a kernel again for each type and layout of array, so all circuits get the same.
        for name, dtype in ("start", np.int64), ("prime", np.int32), ("sub", np.int32):
            object.__setattr__(self, name, np.require(getattr(self, name), dtype, ("C", "W")))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tree, self.start, self.prime, self.sub)  # Without what is cached on it.

    @cached_property
    def n_bits(self) -> int:
        """The number of bits in a row."""
        return len(self.tree.leaves)

    @cached_property
    def unit(self) -> int:
        """The node that is always one. Literals come before it and sums after."""
        return 2 * self.n_bits

    @property
    def n_nodes(self) -> int:
        """The number of nodes, literals and `unit` included."""
        return len(self.start) - 1

    @property
    def n_elements(self) -> int:
        """The number of elements."""
        return len(self.prime)

    @property
    def root(self) -> int:
        """The last node."""
        return self.n_nodes - 1

    def owners(self) -> Offsets:
        """For each element, the sum that it belongs to."""
        return np.repeat(np.arange(self.n_nodes), np.diff(self.start))


def cached_on_circuit(compute: Callable[[Circuit], T]) -> Callable[[Circuit], T]:
    """Compute something about a circuit's structure once, and keep it on the circuit."""
    key = f"{compute.__module__}.{compute.__name__}"

    @wraps(compute)
    def cached(circuit: Circuit) -> T:
        kept: dict[str, T] = vars(circuit)
        if key not in kept:
            kept[key] = compute(circuit)
        return kept[key]

    return cached


@cached_on_circuit
def padded(circuit: Circuit) -> Circuit:
    """The circuit in which each literal, and `unit`, has one element too: itself times `unit`.

    A walk down it needs no special case at the leaves. Element `e` of the circuit becomes `e + unit + 1`.
    """
    leaves = np.arange(circuit.unit + 1, dtype=np.int32)
    return Circuit(
        circuit.tree,
        np.concatenate([leaves, circuit.start[len(leaves) :] + len(leaves)]),
        np.concatenate([leaves, circuit.prime]),
        np.concatenate([np.full_like(leaves, circuit.unit), circuit.sub]),
    )

"""Single compressions of a finished structure (Proposition 1 of Mattei et al.)."""

import random
from collections.abc import Callable
from itertools import combinations
from math import comb
from typing import NamedTuple, NoReturn

import numpy as np

from psddlogic.circuits.builder import CircuitBuilder, unwind
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.queries.logical import fold
from psddlogic.circuits.queries.transform import prune
from psddlogic.errors import ArgumentError, TooLargeError
from psddlogic.paper.expansion import MAX_ELEMENTS, AtRandom, Expansion

MAX_COMPRESSIONS = 5_000_000  # The list grows with the square of a node's size, so this bounds its memory.
_MODULUS = 2**127 - 1  # A prime number, as the bound in `_fingerprints` needs.


class _Positions(NamedTuple):
    node: int
    first: int
    second: int


class Compression(_Positions):
    """The merge of two elements of a node, by their positions in it. It prints their primes and their common sub."""

    _describe: Callable[[int, int], tuple[str, str]] | None = None

    def __repr__(self) -> str:
        if self._describe is None:
            return f"Compression({self.node}, {self.first}, {self.second})"
        (first, sub), (second, _) = (self._describe(self.node, position) for position in (self.first, self.second))
        return f"<Compression at node {self.node}: merges the primes [{first}] and [{second}], whose sub is [{sub}]>"

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A Compression is immutable, so {name!r} cannot be set.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"A Compression is immutable, so {name!r} cannot be deleted.")


def compressions(circuit: Circuit, describe: Callable[[int, int], tuple[str, str]] | None = None) -> list[Compression]:
    """Every pair of elements of one node whose subs are the same formula, from the root down.

    `describe` gives the prime and the sub of a node's element as text, for printing.
    """
    builder, fingerprints = CircuitBuilder.of(circuit), _fingerprints(circuit)
    groups: dict[tuple[int, int], list[int]] = {}
    for node in filter(builder.is_decision, reversed(range(circuit.n_nodes))):
        for position, (_, sub) in enumerate(builder.elements[node]):
            groups.setdefault((node, fingerprints[sub]), []).append(position)
    total = sum(comb(len(group), 2) for group in groups.values())
    if total > MAX_COMPRESSIONS:
        raise TooLargeError(
            f"{total:,} merges are open, and at most {MAX_COMPRESSIONS:,} can be listed. Use PSDD.random or learn."
        )
    steps = [Compression(node, *pair) for (node, _), group in groups.items() for pair in combinations(group, 2)]
    attributes = {"_describe": describe}  # One dict serves millions of steps.
    for step in steps:
        object.__setattr__(step, "__dict__", attributes)
    return steps


def compress(circuit: Circuit, step: Compression) -> Circuit:
    """The circuit after one merge: `(p, s)` and `(q, s)` become `(p or q, s)`, with the new prime expanded."""
    formulas = CircuitBuilder.of(circuit)
    if not _can_merge(formulas, _fingerprints(circuit), step):
        raise ArgumentError(f"{step!r} is not one of this structure's compressions().")
    elements = list(formulas.elements[step.node])
    (first, sub), (second, _) = elements[step.first], elements.pop(step.second)
    counts, v = formulas.counts(), formulas.places()[first]
    if counts[first] + counts[second] > MAX_ELEMENTS:
        raise TooLargeError(f"The merged prime would expand past the limit of {MAX_ELEMENTS:,} elements.")
    lefts = sorted(unwind(formulas.assignments(first, v)) + unwind(formulas.assignments(second, v)))

    # The new prime's nodes go just before the merged node, and later nodes move up to make room.
    target = CircuitBuilder(circuit.tree)
    target.elements, later = formulas.elements[: step.node], formulas.elements[step.node + 1 :]
    compiled = CircuitBuilder(circuit.tree)
    disjunction = unwind(compiled.disjunction(lefts, v))
    expansion = Expansion(compiled, target, AtRandom(0, np.random.default_rng(0)), MAX_ELEMENTS)
    elements[step.first] = expansion.run(disjunction, v, {}), sub
    shift = target.add(elements) - step.node
    for pairs in later:
        target.add([(p + shift * (p >= step.node), s + shift * (s >= step.node)) for p, s in pairs])
    return prune(target.circuit())[0]


def _can_merge(builder: CircuitBuilder, fingerprints: list[int], step: object) -> bool:
    if not isinstance(step, Compression) or step.node >= len(builder.elements) or not builder.is_decision(step.node):
        return False
    subs = [fingerprints[sub] for _, sub in builder.elements[step.node]]
    return 0 <= step.first < step.second < len(subs) and subs[step.first] == subs[step.second]


def _fingerprints(circuit: Circuit) -> list[int]:
    """For each node, its formula's multilinear polynomial at a fixed random point.

    Equal formulas get equal values. By Schwartz and Zippel, two others agree with chance `bits / 2**127` at most.
    """
    rng = random.Random(0)
    leaves = [rng.randrange(_MODULUS) for _ in range(circuit.unit)] + [1]
    return fold(circuit, leaves, lambda a, b: (a + b) % _MODULUS, lambda a, b: a * b % _MODULUS)

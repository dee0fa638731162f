"""Weighted sums of truth values as gates: pseudo-Boolean constraints."""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate

from psddlogic.logic.formula import FormulaBuilder

# Up to this total weight, a sum is a count in which each argument is repeated. A count compiles well on any vtree.
MOST_REPEATS = 1_000
_MEAN_REPEATS = 10  # So is a longer sum with at most this mean weight, such as the credits of a whole catalogue.
MOST_NODES = 10_000  # In the decision diagram of a heavier sum.

_FALSE, _TRUE = 0, 1


def at_least(builder: FormulaBuilder, weights: Mapping[int, Fraction], bound: Fraction, strict: bool) -> int | None:
    """The gate which says that the weights of the true gates reach a bound, or if `strict` pass it.

    It is monotone in each of those gates. None if it would be too large.
    """
    if 2 * sum(weight < 0 for weight in weights.values()) > len(weights):  # One negation is cheaper than many.
        opposite = at_least(builder, {gate: -weight for gate, weight in weights.items()}, -bound, not strict)
        return None if opposite is None else builder.add("not", [opposite])
    scale = math.lcm(*(weight.denominator for weight in weights.values()))
    bound = scale * (bound - sum(weight for weight in weights.values() if weight < 0))
    least = math.floor(bound) + 1 if strict else math.ceil(bound)
    # No argument needs more weight than is enough by itself.
    whole = {gate: min(int(scale * abs(weight)), least) for gate, weight in weights.items() if weight}
    if least <= 0 or sum(whole.values()) < least:
        return builder.constant(least <= 0)
    unit = math.gcd(*whole.values())
    least = -(-least // unit)
    terms = [
        (gate if weights[gate] > 0 else builder.add("not", [gate]), units // unit) for gate, units in whole.items()
    ]
    if (total := sum(weight for _, weight in terms)) <= max(MOST_REPEATS, _MEAN_REPEATS * len(terms)):
        args = [gate for gate, weight in terms for _ in range(weight)]
        return builder.add("or", args) if least == 1 else builder.add("count", args, (least, total))
    terms.sort(key=lambda term: -term[1])
    if (nodes := _diagram(tuple(weight for _, weight in terms), least)) is None:
        return None
    gates = [builder.constant(False), builder.constant(True)]
    for level, low, high in nodes:
        taken = terms[level][0] if high == _TRUE else builder.add("and", [terms[level][0], gates[high]])
        gates.append(taken if low == _FALSE else builder.add("or", [taken, gates[low]]))
    return gates[-1]


@lru_cache(maxsize=64)
def _diagram(weights: tuple[int, ...], least: int) -> tuple[tuple[int, int, int], ...] | None:
    """The reduced decision diagram for reaching `least`, as (level, low, high) from node 2 up, or None if too large.

    Each node serves a whole interval of bounds (Abío et al., "A new look at BDDs for pseudo-Boolean constraints").
    """
    remaining = [*accumulate(reversed(weights), initial=0)][::-1]
    # For each level, sorted intervals of bounds as (last, first, node). No bound is further from 0 than the total.
    known = [[(0, -remaining[0], _TRUE), (remaining[0], most + 1, _FALSE)] for most in remaining]

    def find(level: int, bound: int) -> tuple[int, int, int] | None:
        interval = known[level][bisect_left(known[level], (bound,))]
        return interval if interval[1] <= bound else None

    nodes: list[tuple[int, int, int]] = []
    pending, n_intervals = [(0, least)], 0
    while pending:
        level, bound = pending[-1]
        weight = weights[level]
        low, high = find(level + 1, bound), find(level + 1, bound - weight)
        if low is None or high is None:
            pending.append((level + 1, bound if low is None else bound - weight))
            continue
        pending.pop()
        if low[2] != high[2]:
            nodes.append((level, low[2], high[2]))
        node = low[2] if low[2] == high[2] else len(nodes) + 1
        insort(known[level], (min(low[0], high[0] + weight), max(low[1], high[1] + weight), node))
        if (n_intervals := n_intervals + 1) > MOST_NODES:
            return None
    return tuple(nodes)

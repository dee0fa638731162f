"""Arithmetic for a group of `LANES` rows, over the elements that they reach.

`steps` lists those elements from the root down, and `slots` says which lines of `values` belong to each one's owner,
prime and sub (see `SlottedCircuit`). A line holds a value for each row, and the line `zero` holds the semiring's
zero. A row's result never depends on the rows beside it: an element that only they reach adds zero to it.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.kernels.boolean_passes import OWNER, PRIME, SUB
from psddlogic.circuits.kernels.chunks import Masks, Unsigned
from psddlogic.circuits.simd import (
    blend,
    broadcast,
    exp,
    greater,
    load,
    log1p,
    lowest_bit,
    maximum,
    prefetch,
    select,
    splitmix64,
    store,
    sum_lanes,
)
from psddlogic.jit import subroutine

_PREFETCH_STEPS = 16  # Far enough ahead for memory to answer, and near enough that the values are still cached.


@subroutine
def sum_product(linear: bool, theta: Floats, slots: Unsigned, steps: Unsigned, zero: int, values: Floats) -> None:
    """The sum-product pass, on probabilities if `linear` and otherwise on their logarithms."""
    previous = zero
    for step in range(len(steps) - 1, -1, -1):
        e = steps[np.uint32(step)]
        owner, prime, sub = slots[e, OWNER], slots[e, PRIME], slots[e, SUB]
        so_far = np.uint32(select(owner == previous, owner, zero))
        previous = owner
        if linear:
            term = broadcast(theta[e]) * load(values, prime) * load(values, sub)
            store(values, owner, load(values, so_far) + term)
        else:
            term = broadcast(theta[e]) + load(values, prime) + load(values, sub)
            store(values, owner, term if so_far == zero else log_add(term, load(values, so_far)))


@subroutine
def log_add(a: Any, b: Any) -> Any:
    """The logarithm of the sum of two vectors that are given as logarithms."""
    gap = maximum(a - b, b - a)
    if not greater(broadcast(math.inf), gap):  # Skip the costly part if no row has two finite terms.
        return maximum(a, b)
    return maximum(a, b) + log1p(exp(broadcast(0.0) - gap))


@subroutine
def differentiate(
    linear: bool,
    theta: Floats,
    slots: Unsigned,
    steps: Unsigned,
    zero: int,
    values: Floats,
    flow_slots: Unsigned,
    flows: Floats,
    counts: Floats,
) -> None:
    """Pass flows down to the literals after `sum_product` with no slot reused, and add to `counts` unless it is empty.

    A node's flow is the weight of each row that passes through it. The `flows` of sums are zero before and after,
    except that the root's starts as the rows' weights. If `linear`, those come divided by the rows' probabilities,
    and what passes down is a derivative.
    """
    for step in range(len(steps)):
        e = steps[step]
        owner, prime, sub = slots[e, OWNER], slots[e, PRIME], slots[e, SUB]
        if step + 2 * _PREFETCH_STEPS < len(steps):
            far = steps[step + 2 * _PREFETCH_STEPS]
            prefetch(slots, far)
            prefetch(flow_slots, far)
            prefetch(theta, far)
            prefetch(values, slots[steps[step + _PREFETCH_STEPS], PRIME])
            prefetch(values, slots[steps[step + _PREFETCH_STEPS], SUB])
        source, to_prime, to_sub = flow_slots[e, OWNER], flow_slots[e, PRIME], flow_slots[e, SUB]
        if linear:
            factor = broadcast(theta[e]) * load(flows, source)
            by_prime, by_sub = factor * load(values, sub), factor * load(values, prime)
            flow = by_prime * load(values, prime)
        else:
            share = broadcast(theta[e]) + load(values, prime) + load(values, sub) - load(values, owner)
            flow = by_prime = by_sub = load(flows, source) * exp(share)
        if len(counts):
            counts[e] += sum_lanes(flow)
        store(flows, to_prime, load(flows, to_prime) + by_prime)
        store(flows, to_sub, load(flows, to_sub) + by_sub)
        finished = step + 1 == len(steps) or slots[steps[step + 1], OWNER] != owner
        store(flows, select(finished, source, zero), broadcast(0.0))


@subroutine
def choose_at_random(
    linear: bool, theta: Floats, slots: Unsigned, steps: Unsigned, values: Floats, key: int, row: int, marks: Masks
) -> None:
    """Move the rows marked at the root down to literals by chance, after `sum_product` with no slot reused."""
    for top in range(len(steps)):
        owner = slots[steps[top], OWNER]
        while marks[owner]:
            lane = lowest_bit(marks[owner])
            marks[owner] ^= 1 << lane
            remaining = splitmix64(splitmix64(key, row + lane), owner) * 2.0**-63
            chosen = steps[top]
            for step in range(top, len(steps)):
                e = steps[step]
                if remaining < 0 or slots[e, OWNER] != owner:
                    break
                prime, sub = values[slots[e, PRIME], lane], values[slots[e, SUB], lane]
                if linear:
                    chance = theta[e] * prime * sub / values[owner, lane]
                else:
                    chance = math.exp(theta[e] + prime + sub - values[owner, lane])
                if chance > 0:
                    chosen, remaining = e, remaining - chance
            marks[slots[chosen, PRIME]] |= 1 << lane
            marks[slots[chosen, SUB]] |= 1 << lane


@subroutine
def max_product(
    log_theta: Floats, slots: Unsigned, steps: Unsigned, zero: int, values: Floats, gains: Floats, wins: Unsigned
) -> None:
    """The max-product pass. `wins` marks the rows in which each step beats its node's earlier elements.

    Unless `gains` is empty it holds costs, negated, and probability only decides among the cheapest.
    """
    previous = zero
    for step in range(len(steps) - 1, -1, -1):
        e = steps[np.uint32(step)]
        owner, prime, sub = slots[e, OWNER], slots[e, PRIME], slots[e, SUB]
        so_far = select(owner == previous, owner, zero)
        previous = owner
        term, best = broadcast(log_theta[e]) + load(values, prime) + load(values, sub), load(values, so_far)
        won = greater(term, best)
        if len(gains):
            gain, most = load(gains, prime) + load(gains, sub), load(gains, so_far)
            won = greater(gain, most) | won & ~greater(most, gain)
            store(gains, owner, maximum(gain, most))
            store(values, owner, blend(won, term, best))
        else:
            store(values, owner, maximum(term, best))
        wins[np.uint32(step)] = won


@subroutine
def choose_best(slots: Unsigned, steps: Unsigned, wins: Unsigned, marks: Masks) -> None:
    """Move the rows marked at the root down to literals through the best elements, after `max_product`."""
    for step in range(len(steps)):
        e = steps[step]
        moving = marks[slots[e, OWNER]] & wins[step]
        if moving:
            marks[slots[e, OWNER]] ^= moving
            marks[slots[e, PRIME]] |= moving
            marks[slots[e, SUB]] |= moving

"""Arithmetic for a group of 16 rows, over the elements that they reach.

`steps` lists those elements from the top. Each slot holds a value for each row, and the slot after `unit` holds
the semiring's zero. A row's value never depends on the rows beside it: elements that only they reach add zero.
"""

from __future__ import annotations

import math

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.kernels.boolean_passes import OWNER, PRIME, SUB, Masks, Unsigned
from psddlogic.circuits.simd import (
    above,
    blend,
    exp,
    larger,
    load,
    log1p,
    lowest_bit,
    pick,
    prefetch,
    scramble,
    spread,
    store,
    total,
)
from psddlogic.jit import subroutine

_AHEAD = 16


@subroutine
def add_up(linear: bool, theta: Floats, slots: Unsigned, steps: Unsigned, zero: int, values: Floats) -> None:
    """The sum-product pass, on probabilities if `linear` and otherwise on their logarithms."""
    previous = zero
    for step in range(len(steps) - 1, -1, -1):
        e = steps[np.uint32(step)]
        owner, prime, sub = slots[e, OWNER], slots[e, PRIME], slots[e, SUB]
        so_far = np.uint32(pick(owner == previous, owner, zero))
        previous = owner
        if linear:
            term = spread(theta[e]) * load(values, prime) * load(values, sub)
            store(values, owner, load(values, so_far) + term)
            continue
        high = term = spread(theta[e]) + load(values, prime) + load(values, sub)
        if so_far != zero:
            high = larger(term, load(values, so_far))
            gap = larger(term - load(values, so_far), load(values, so_far) - term)
            if above(spread(math.inf), gap):  # Often no row has two ways to go.
                high = high + log1p(exp(spread(0.0) - gap))
        store(values, owner, high)


@subroutine
def differentiate(
    linear: bool,
    theta: Floats,
    slots: Unsigned,
    steps: Unsigned,
    values: Floats,
    flow_slots: Unsigned,
    flows: Floats,
    counts: Floats,
) -> None:
    """Add each element's expected count, after `add_up` with no slot reused.

    The `flows` of sums are zero before and after, except that the root's starts with the rows' weights. If
    `linear`, those are divided by the rows' probabilities, and what passes down is a derivative.
    """
    for step in range(len(steps)):
        e = steps[step]
        owner, prime, sub = slots[e, OWNER], slots[e, PRIME], slots[e, SUB]
        if step + _AHEAD < len(steps):
            prefetch(values, slots[steps[step + _AHEAD], PRIME])
            prefetch(values, slots[steps[step + _AHEAD], SUB])
        source, to_prime, to_sub = flow_slots[e, OWNER], flow_slots[e, PRIME], flow_slots[e, SUB]
        if linear:
            factor = spread(theta[e]) * load(flows, source)
            by_prime, by_sub = factor * load(values, sub), factor * load(values, prime)
            flow = by_prime * load(values, prime)
        else:
            share = spread(theta[e]) + load(values, prime) + load(values, sub) - load(values, owner)
            flow = by_prime = by_sub = load(flows, source) * exp(share)
        counts[e] += total(flow)
        store(flows, to_prime, load(flows, to_prime) + by_prime)
        store(flows, to_sub, load(flows, to_sub) + by_sub)
        finished = step + 1 == len(steps) or slots[steps[step + 1], OWNER] != owner
        store(flows, pick(finished, source, 0), spread(0.0))  # What a literal gathers is never read.


@subroutine
def choose_at_random(
    linear: bool, theta: Floats, slots: Unsigned, steps: Unsigned, values: Floats, key: int, row: int, marks: Masks
) -> None:
    """Move the rows marked at the root down to literals by chance, after `add_up` with no slot reused."""
    for top in range(len(steps)):
        owner = slots[steps[top], OWNER]
        while marks[owner]:
            lane = lowest_bit(marks[owner])
            marks[owner] ^= 1 << lane
            left = scramble(scramble(key, row + lane), owner) * 2.0**-63
            chosen = steps[top]
            for step in range(top, len(steps)):
                e = steps[step]
                if left < 0 or slots[e, OWNER] != owner:
                    break
                prime, sub = values[slots[e, PRIME], lane], values[slots[e, SUB], lane]
                if linear:
                    chance = theta[e] * prime * sub / values[owner, lane]
                else:
                    chance = math.exp(theta[e] + prime + sub - values[owner, lane])
                if chance > 0:
                    chosen, left = e, left - chance
            marks[slots[chosen, PRIME]] |= 1 << lane
            marks[slots[chosen, SUB]] |= 1 << lane


@subroutine
def maximise(
    log_theta: Floats, slots: Unsigned, steps: Unsigned, zero: int, values: Floats, gains: Floats, wins: Unsigned
) -> None:
    """The max-product pass. `wins` marks the rows in which each step beats its node's earlier elements.

    Unless `gains` is empty it holds costs, negated, and probability only decides among the cheapest.
    """
    previous = zero
    for step in range(len(steps) - 1, -1, -1):
        e = steps[np.uint32(step)]
        owner, prime, sub = slots[e, OWNER], slots[e, PRIME], slots[e, SUB]
        so_far = pick(owner == previous, owner, zero)
        previous = owner
        term, best = spread(log_theta[e]) + load(values, prime) + load(values, sub), load(values, so_far)
        won = above(term, best)
        if len(gains):
            gain, most = load(gains, prime) + load(gains, sub), load(gains, so_far)
            won = above(gain, most) | won & ~above(most, gain)
            store(gains, owner, larger(gain, most))
            store(values, owner, blend(won, term, best))
        else:
            store(values, owner, larger(term, best))
        wins[np.uint32(step)] = won


@subroutine
def choose_best(slots: Unsigned, steps: Unsigned, wins: Unsigned, marks: Masks) -> None:
    """Move the rows marked at the root down to literals, through each node's last winner."""
    for step in range(len(steps)):
        e = steps[step]
        moving = marks[slots[e, OWNER]] & wins[step]
        if moving:
            marks[slots[e, OWNER]] ^= moving
            marks[slots[e, PRIME]] |= moving
            marks[slots[e, SUB]] |= moving

"""Arithmetic over a trace, for 16 rows at a time.

Values live in slots, a row of `LANES` floats each. Literals and `unit` keep their numbers, the next slot holds the
semiring's zero, and the nodes that these rows reach take the slots after it, so that they stay in cache.
A row's value never depends on the rows beside it: elements that only they reach add zero.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.lanes import (
    ALL_LANES,
    at_least,
    blend,
    larger,
    load,
    lowest_bit,
    scramble,
    spread,
    store,
    total,
)
from psddlogic.circuits.reach import Masks, Trace, Unsigned, Wiring
from psddlogic.jit import subroutine

# Probabilities, their logarithms, and the logarithm of the best completion.
LINEAR, LOG, MAX = range(3)
# Costs that agree to 12 digits tie, so that 0.1 + 0.2 costs the same as 0.3.
TIE = 1 + 1e-12
ELEMENT, OWNER, PRIME, SUB = range(4)


class Slots(NamedTuple):
    """One thread's space. `steps` lists elements from the bottom, with the slots of their three nodes."""

    steps: Unsigned
    slot: Unsigned
    values: Floats
    spare: Floats
    marks: Masks


@subroutine
def lay_out(wiring: Wiring, trace: Trace, length: int, shift: int, unit: int, slots: Slots) -> int:
    """List the steps for the rows from `shift` on in a trace, and return their number."""
    steps, slot = slots.steps, slots.slot
    n_steps = 0
    for place in range(length - 1, -1, -1):
        steps[np.uint32(n_steps), ELEMENT] = trace.elements[np.uint32(place)]
        n_steps += (trace.masks[np.uint32(place)] >> shift) & ALL_LANES != 0
    used, previous = unit + 1, 0
    for step in range(n_steps):
        e = steps[step, ELEMENT]
        node = wiring.owner[e]
        used += node + 1 != previous
        previous = node + 1
        slot[node] = steps[step, OWNER] = used
        steps[step, PRIME], steps[step, SUB] = slot[wiring.elements[e, 0]], slot[wiring.elements[e, 1]]
    return n_steps


@subroutine
def evaluate(
    semiring: int, theta: Floats, literals: Masks, word: int, shift: int, n_steps: int, slots: Slots
) -> None:
    """Fill in the values, from the literals up. `theta` holds logarithms, except in the linear semiring."""
    steps, values, unit = slots.steps, slots.values, len(literals)
    zero, one = (0.0, 1.0) if semiring == LINEAR else (-math.inf, 0.0)
    for literal in range(unit):
        store(values, literal, blend(literals[literal, word] >> shift, spread(one), spread(zero)))
    store(values, unit, spread(one))
    store(values, unit + 1, spread(zero))
    previous = 0
    for step in range(n_steps):
        owner, prime, sub = steps[step, OWNER], steps[step, PRIME], steps[step, SUB]
        weight = theta[steps[step, ELEMENT]]
        so_far = np.uint32(owner if owner == previous else unit + 1)
        previous = owner
        if semiring == LINEAR:
            store(
                values, owner, load(values, so_far) + spread(weight) * load(values, prime) * load(values, sub)
            )
        elif semiring == MAX:
            term = spread(weight) + load(values, prime) + load(values, sub)
            store(values, owner, larger(load(values, so_far), term))
        else:
            for lane in range(values.shape[1]):
                low, high = values[so_far, lane], weight + values[prime, lane] + values[sub, lane]
                if low > high:
                    low, high = high, low
                values[owner, lane] = high + math.log1p(math.exp(low - high)) if low > -math.inf else high


@subroutine
def differentiate(semiring: int, theta: Floats, n_steps: int, slots: Slots, counts: Floats) -> None:
    """Add each element's expected count, given the rows' weights in the root's spare slot.

    In the linear semiring `spare` holds derivatives, and those weights come divided by the rows' probabilities.
    """
    steps, values, spare = slots.steps, slots.values, slots.spare
    for slot in range(steps[n_steps - 1, OWNER]):
        store(spare, slot, spread(0.0))
    for step in range(n_steps - 1, -1, -1):
        e, owner, prime, sub = steps[step, ELEMENT], steps[step, OWNER], steps[step, PRIME], steps[step, SUB]
        if semiring == LINEAR:
            above = spread(theta[e]) * load(spare, owner)
            by_prime = above * load(values, sub)
            counts[e] += total(by_prime * load(values, prime))
            store(spare, prime, load(spare, prime) + by_prime)
            store(spare, sub, load(spare, sub) + above * load(values, prime))
            continue
        for lane in range(values.shape[1]):
            term = theta[e] + values[prime, lane] + values[sub, lane]
            if spare[owner, lane] and term > -math.inf:
                flow = spare[owner, lane] * math.exp(term - values[owner, lane])
                counts[e] += flow
                spare[prime, lane] += flow
                spare[sub, lane] += flow


@subroutine
def economise(
    log_theta: Floats, costs: Floats, literals: Masks, word: int, shift: int, n_steps: int, slots: Slots
) -> None:
    """Put minus each node's least cost in `spare`, and its best log probability at that cost in `values`."""
    steps, values, spare, unit = slots.steps, slots.values, slots.spare, len(literals)
    free, never = spread(0.0), spread(-math.inf)
    for literal in range(unit):
        store(spare, literal, blend(literals[literal, word] >> shift, free, spread(-costs[literal])))
        store(values, literal, free)
    store(spare, unit, free)
    store(values, unit, free)
    first = 0
    while first < n_steps:
        owner, last, gain, best = steps[first, OWNER], first, never, never
        while last < n_steps and steps[last, OWNER] == owner:
            gain = larger(gain, load(spare, steps[last, PRIME]) + load(spare, steps[last, SUB]))
            last += 1
        for step in range(first, last):
            prime, sub = steps[step, PRIME], steps[step, SUB]
            term = spread(log_theta[steps[step, ELEMENT]]) + load(values, prime) + load(values, sub)
            cheap = at_least(load(spare, prime) + load(spare, sub), gain * spread(TIE))
            best = larger(best, blend(cheap, term, never))
        store(spare, owner, gain)
        store(values, owner, best)
        first = last


@subroutine
def choose_best(log_theta: Floats, costed: bool, n_steps: int, slots: Slots) -> None:
    """Move the rows marked at the root down to literals, each through the first element that is best for it."""
    steps, values, spare, marks = slots.steps, slots.values, slots.spare, slots.marks
    for step in range(n_steps - 1, -1, -1):
        owner, prime, sub = steps[step, OWNER], steps[step, PRIME], steps[step, SUB]
        if marks[owner]:
            term = spread(log_theta[steps[step, ELEMENT]]) + load(values, prime) + load(values, sub)
            moving = marks[owner] & at_least(term, load(values, owner))
            if costed:
                moving &= at_least(load(spare, prime) + load(spare, sub), load(spare, owner) * spread(TIE))
            marks[owner] ^= moving
            marks[prime] |= moving
            marks[sub] |= moving


@subroutine
def choose_at_random(
    semiring: int, theta: Floats, wiring: Wiring, key: int, first_row: int, n_steps: int, slots: Slots
) -> None:
    """Move the rows marked at the root down to literals, through elements drawn from their posteriors."""
    steps, values, marks = slots.steps, slots.values, slots.marks
    for top in range(n_steps - 1, -1, -1):
        owner = steps[top, OWNER]
        while marks[owner]:
            lane = lowest_bit(marks[owner])
            marks[owner] ^= 1 << lane
            left = scramble(scramble(key, first_row + lane), wiring.owner[steps[top, ELEMENT]]) * 2.0**-63
            step = chosen = top
            while left >= 0 and step >= 0 and steps[step, OWNER] == owner:
                weight = theta[steps[step, ELEMENT]]
                prime, sub = values[steps[step, PRIME], lane], values[steps[step, SUB], lane]
                if semiring == LINEAR:
                    chance = weight * prime * sub / values[owner, lane]
                else:
                    chance = math.exp(weight + prime + sub - values[owner, lane])
                if chance > 0:
                    chosen, left = step, left - chance
                step -= 1
            marks[steps[chosen, PRIME]] |= 1 << lane
            marks[steps[chosen, SUB]] |= 1 << lane

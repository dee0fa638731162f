"""The inner loop of the simplex method. Python runs it for small jobs, and Numba for large ones."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from functools import cache

import numpy as np

from psddlogic.arrays import ROUNDING, Floats, Offsets

# The lines of a state, which has a column for each variable. A value is a NUMBER plus so many infinitely small STEPS,
# and its rounding error is a share of its MAGNITUDE. All three are 0 for a basic variable. Each bound has the same.
NUMBER, STEPS, MAGNITUDE = 0, 1, 2
VALUE, LOW, HIGH = 0, 1, 2
LARGEST_FACTOR = 1 << 30  # Two products of such numbers add up within 64 bits.
UNSURE = -1
_SMALL_FACTOR = 64  # Up to here, a line is not worth dividing by its common factor.

INTERPRETED_SECONDS = 0.6  # After Python has spent about as long as loading Numba takes. Both give the same results.
_spent = 0.0


def solve(tableau: Offsets, basic: Offsets, state: Floats, conflicts: Offsets) -> int:
    """Pivot in place until each variable is within its bounds, or has been shown not to be able to.

    Each line of the tableau, times the variables, sums to zero. It has a positive factor for its `basic` variable,
    which is in no other line.

    Returns:
        The number of lines written to `conflicts`, whose sum is above zero for all values within the bounds. It is
        UNSURE if rounding could decide, or the factors outgrow 64 bits.
    """
    global _spent
    if _spent >= INTERPRETED_SECONDS:
        return _compiled()(tableau, basic, state, conflicts)
    start = time.perf_counter()
    n_conflicts = _solve(tableau, basic, state, conflicts)
    _spent += time.perf_counter() - start
    return n_conflicts


@cache
def _compiled() -> Callable[[Offsets, Offsets, Floats, Offsets], int]:
    from psddlogic.jit import kernel

    return kernel(_solve)


def _solve(tableau: Offsets, basic: Offsets, state: Floats, conflicts: Offsets) -> int:
    n_lines, n_variables = tableau.shape
    passed = np.zeros(n_lines, np.int64)  # The bound that each line's basic variable is beyond, or 0.
    n_free = np.zeros(n_lines, np.int64)  # The other variables in each line that are not fixed.
    is_stale, is_given_up = np.ones(n_lines, np.bool_), np.zeros(n_variables, np.bool_)
    n_conflicts = 0
    for step in range(50 * n_variables):  # Bland's rule ends far sooner, unless rounding upsets it.
        leaving, first = -1, n_variables**2
        for line in range(n_lines):
            variable = basic[line]
            if is_stale[line]:
                is_stale[line], passed[line], n_free[line] = False, 0, 0
                number = steps = magnitude = 0.0
                for other in np.nonzero(tableau[line])[0]:
                    factor = tableau[line, other]
                    if abs(factor) > LARGEST_FACTOR:
                        return UNSURE
                    n_free[line] += other != variable and state[LOW, NUMBER, other] < state[HIGH, NUMBER, other]
                    number += factor * state[VALUE, NUMBER, other]
                    steps += factor * state[VALUE, STEPS, other]
                    magnitude += abs(factor) * state[VALUE, MAGNITUDE, other]
                for bound in (LOW, HIGH):
                    if not is_given_up[variable] and math.isfinite(state[bound, NUMBER, variable]):
                        scale, sign = tableau[line, variable], 1 if bound == LOW else -1
                        excess = sign * (number + scale * state[bound, NUMBER, variable])
                        error = ROUNDING * (magnitude + scale * state[bound, MAGNITUDE, variable])
                        if not math.isfinite(excess) or (abs(excess) <= error and error >= 0.5):
                            return UNSURE
                        if excess > error or (
                            excess >= -error and sign * (steps + scale * state[bound, STEPS, variable]) > 0
                        ):
                            passed[line] = bound
            # Short lines go first, which keeps the others short. Only Bland's order is sure to end.
            rank = variable + (n_free[line] * n_variables if step < n_variables else 0)
            if passed[line] and rank < first:
                leaving, first = line, rank
        if leaving < 0:
            return n_conflicts

        variable, bound, entering = basic[leaving], passed[leaving], -1
        sign = 1 if bound == LOW else -1
        for other in np.nonzero(tableau[leaving])[0]:
            limit = LOW if sign * tableau[leaving, other] > 0 else HIGH
            is_at_limit = state[VALUE, NUMBER, other] == state[limit, NUMBER, other]
            if other != variable and not (is_at_limit and state[VALUE, STEPS, other] == state[limit, STEPS, other]):
                entering = int(other)
                break
        if entering < 0:  # It goes on without this variable's bounds, to find more conflicts.
            conflicts[n_conflicts] = sign * tableau[leaving]
            n_conflicts += 1
            is_given_up[variable], passed[leaving] = True, 0
            continue

        if tableau[leaving, entering] < 0:
            tableau[leaving] *= -1
        pivot, terms = tableau[leaving, entering], np.nonzero(tableau[leaving])[0]
        for line in range(n_lines):
            weight = tableau[line, entering]
            is_stale[line] = weight != 0
            if weight and line != leaving:
                factors, common = tableau[line], math.gcd(pivot, weight)
                if pivot > common:
                    factors *= pivot // common
                weight //= common
                for other in terms:
                    factors[other] -= weight * tableau[leaving, other]
                if factors[basic[line]] > _SMALL_FACTOR:
                    divisor = factors[basic[line]]
                    for factor in factors:
                        if divisor > 1 and factor % divisor:
                            divisor = math.gcd(divisor, factor)
                    if divisor > 1:
                        factors //= divisor
        basic[leaving] = entering
        state[VALUE, :, variable] = state[bound, :, variable]
        state[VALUE, :, entering] = 0
    return UNSURE

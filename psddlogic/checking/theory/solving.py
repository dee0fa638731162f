"""Equations solved for one of their cells, in many rows at once. Repairs and samples both use these."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from psddlogic.arrays import ROUNDING, Floats
from psddlogic.checking.theory.atoms import Theory
from psddlogic.checking.theory.evaluation import evaluate
from psddlogic.logic.formula import Formula, Gate
from psddlogic.logic.operators import Sum, Term, combined
from psddlogic.tables.values import ValuedRows

_SECANT_STEPS = 40  # A smooth function takes under ten. The rest is for halving steps that overshoot.


class Solution(NamedTuple):
    """A cell's number in each row, and the rounding error within which a shorter decimal is as good."""

    numbers: Floats
    errors: Floats

    @classmethod
    def of(cls, term: Term, n: int) -> Solution:
        """A term's values in `n` rows."""
        return cls(np.broadcast_to(term.value, n), np.broadcast_to(ROUNDING / 4 * term.magnitude, n))


def side_values(theory: Theory, relation: Formula, rows: ValuedRows) -> list[Term]:
    """The two sides of the comparison that ends a formula."""
    terms = evaluate(Formula(relation.gates[:-1]), rows.values, partial(theory.truth, rows), rows.n)
    return [terms[arg] for arg in relation.gates[-1].args]


def gap(theory: Theory, relation: Formula, rows: ValuedRows) -> Floats:
    """The left side of a comparison less the right."""
    left, right = side_values(theory, relation, rows)
    return np.asarray(left.value - right.value)


def defining_side(relation: Formula, name: str) -> int | None:
    """The side of a comparison, 0 or 1, that lacks a column which is all of the other side."""
    args = relation.gates[-1].args
    opposite = (side for side in (0, 1) if relation.gates[args[1 - side]] == Gate("column", data=name))
    return next((side for side in opposite if name not in relation.part(args[side]).columns()), None)


def defined_value(theory: Theory, relation: Formula, name: str, rows: ValuedRows) -> Solution | None:
    """The value of a column's `defining_side`, if it has one."""
    side = defining_side(relation, name)
    return None if side is None else Solution.of(side_values(theory, relation, rows)[side], rows.n)


def secant_root(function: Callable[[Floats], Floats], start: Floats, spread: float) -> Solution:
    """The secant method, which halves a step that does not help. What it gives may be no root."""
    best, step = start, np.full(len(start), spread / 64)
    with np.errstate(all="ignore"):
        at_best = function(best)
        for attempt in range(_SECANT_STEPS):
            tried = best + step
            at_tried = function(tried)
            slope, is_better = (at_tried - at_best) / step, (np.abs(at_tried) < np.abs(at_best)) | np.isnan(at_best)
            best, at_best = np.where(is_better, tried, best), np.where(is_better, at_tried, at_best)
            step = np.where(is_better | (attempt == 0), -at_best / slope, step / 2)
            step[~np.isfinite(step)] = 0
            if (best + step == best).all():
                break
    return Solution.of(Term(best, np.abs(best)), len(best))


def gauss_jordan(equations: list[Sum], names: Sequence[str], merit: Callable[[Sum, str], Any]) -> dict[str, Sum]:
    """Sums that are zero, solved for as many of some columns as can be. Pivots of greater `merit` go first.

    Each of those columns is given as a sum that has none of them.
    """
    pivots: dict[str, Sum] = {}  # Each is zero, and has its own column once negated.
    while options := [(total, name) for total in equations for name in names if name in total]:
        chosen, name = max(options, key=lambda option: merit(*option))
        pivot = combined([(-1 / chosen[name], chosen)])
        equations = [combined([(1, total), (total.get(name, 0), pivot)]) for total in equations]
        pivots = {key: combined([(1, total), (total.get(name, 0), pivot)]) for key, total in pivots.items()}
        pivots[name] = pivot
    return {name: {key: factor for key, factor in total.items() if key != name} for name, total in pivots.items()}

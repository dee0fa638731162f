"""The truth of a theory atom in rows where its cells are known, on whole arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import numpy as np

from psddlogic.arrays import ROUNDING, Flags
from psddlogic.logic.connectives import CONNECTIVES, sides
from psddlogic.logic.formula import Formula, Gate
from psddlogic.logic.operators import OPERATORS, RELATIONS, Term, compared
from psddlogic.logic.terms import CONSTANTS, TERMS, constant_of, rounded_term
from psddlogic.tables.values import Values

LARGEST_IN_CENTS = 1e13  # A float holds 15 digits.
_HALF_CENT = 0.005


def evaluate(formula: Formula, values: Mapping[str, Values], truth: Callable[[Gate], Flags], n: int) -> list[Any]:
    """For each gate, a `Term` or its truth in each of `n` rows. `truth` gives that of an atom on one column.

    A comparison is false where a cell in it is blank, except that != is true. A division by zero makes either false.
    """
    cells = (values[gate.data] for gate in formula.gates if gate.op == "column")
    zoned = [column.offsets is not None for column in cells if column.is_date]
    # Zoned times meet each other as instants, and meet bare dates by the clock of their own zone.
    as_instants = all(zoned) and not any(gate.op == "date" for gate in formula.gates)
    results: list[Any] = []
    blanks: list[Any] = []
    with np.errstate(all="ignore"):
        for position, gate in enumerate(formula.gates):
            args = [results[arg] for arg in gate.args]
            inherits = gate.op != "indicator"
            blank: Any = reduce(operator.or_, (blanks[arg] for arg in gate.args if inherits), False)
            result: Any
            if gate.op == "column":
                column = values[gate.data]
                numbers = (
                    column.numbers - column.offsets if as_instants and column.offsets is not None else column.numbers
                )
                result, blank = Term(numbers, column.magnitudes), np.isnan(numbers)
            elif gate.op == "relation":
                result = np.broadcast_to(compared(gate.data, *args), n).copy()
                _settle_long_numbers(formula, position, results, values, result)
                result, blank = result | blank if gate.data == "!=" else result, False
            elif gate.op in TERMS:
                result = Term(args[0] * 1.0, args[0] * 1.0) if gate.op == "indicator" else rounded_term(gate, args)
            elif gate.op in CONNECTIVES:
                result = sides(gate, [(~arg, arg) for arg in args], partial(_at_least, n))[1]
            else:
                result = truth(gate)
            results.append(result)
            blanks.append(blank)
    return results


def _settle_long_numbers(
    formula: Formula, position: int, results: list[Any], values: Mapping[str, Values], truths: Flags
) -> None:
    """Compare again in fractions where numbers are so long that rounding could hide a difference of one in whole
    numbers, or of a cent in a plain sum of decimals."""
    relation = formula.gates[position]
    left, right = (results[arg] for arg in relation.args)
    error = ROUNDING * (left.magnitude + right.magnitude)
    if not np.any(error >= _HALF_CENT):
        return
    part, is_tie = formula.part(position), np.abs(left.value - right.value) <= error
    cells = [values[name] for name in part.columns() if name in values]
    doubtful = reduce(operator.and_, (column.numbers % 1 == 0 for column in cells), error >= 0.5)
    if all(gate.op != "multiply" and OPERATORS[gate.op].keeps_decimals for gate in part.gates if gate.op in OPERATORS):
        in_cents = (
            (np.round(column.numbers, 2) == column.numbers) & (column.magnitudes < LARGEST_IN_CENTS) for column in cells
        )
        # Equal floats of this size are equal to the cent.
        doubtful |= reduce(operator.and_, in_cents, (error >= _HALF_CENT) & (left.value != right.value))
    for row in np.flatnonzero(np.broadcast_to(doubtful & is_tie, len(truths))).tolist():
        exact = exact_terms(formula, position, results, values, row)
        truths[row] = RELATIONS[relation.data](*(exact[arg] for arg in relation.args))


def exact_terms(
    formula: Formula, position: int, results: list[Any], values: Mapping[str, Values], row: int
) -> dict[int, Any]:
    """The terms before a position in one row, as fractions. `results` are from `evaluate`."""
    exact: dict[int, Any] = {}
    for place, gate in enumerate(formula.gates[:position]):
        if isinstance(result := results[place], Term):
            exact[place] = _exact(gate, [exact.get(arg) for arg in gate.args], result, values, row)
    return exact


def _exact(gate: Gate, args: list[Any], rounded: Term, values: Mapping[str, Values], row: int) -> Any:
    if gate.op == "column":
        return values[gate.data].fraction(row)
    if gate.op in CONSTANTS:
        return constant_of(gate)
    value = OPERATORS[gate.op].exact(*args) if gate.op in OPERATORS else None
    if value is None:
        return Fraction(float(np.nan_to_num(rounded.value[row] if np.ndim(rounded.value) else rounded.value)))
    return value


def _at_least(n: int, k: int, parts: Sequence[Flags]) -> Flags:
    """Those of `n` rows in which at least `k` of the parts are true."""
    return np.asarray(sum(parts, np.zeros(n, np.int32)) >= k)

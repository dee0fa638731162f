"""The truth of a theory atom in rows where its cells are known, on whole arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from psddlogic.arrays import Flags
from psddlogic.logic.formula import Formula, Gate
from psddlogic.logic.terms import CONSTANTS, FLOAT_ARITHMETIC, RELATIONS, TIME_UNITS, constant_of
from psddlogic.tables.values import ROUNDING, Values

LARGEST_EXACT_POWER = 64  # Higher powers of fractions could take very long, so they stay floats.
LARGEST_IN_CENTS = 1e13  # A float holds 15 digits.
_HALF_CENT = 0.005


class Term(NamedTuple):
    """A term's value in each row, and the magnitude of which its rounding error is at most the share `ROUNDING`."""

    value: Any
    magnitude: Any


def evaluate(formula: Formula, values: Mapping[str, Values], truth: Callable[[Gate], Flags], n: int) -> list[Any]:
    """For each gate, a `Term` or its truth in each of `n` rows. `truth` gives that of an atom on one column.

    A comparison is false where a cell in it is blank, except that != is true. A division by zero makes either false.
    """
    cells = (values[gate.data] for gate in formula.gates if gate.op == "column")
    zoned = [own.offsets is not None for own in cells if own.is_date]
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
                own = values[gate.data]
                numbers = own.numbers - own.offsets if as_instants and own.offsets is not None else own.numbers
                result, blank = Term(numbers, own.magnitudes), np.isnan(numbers)
            elif gate.op == "relation":
                result = np.broadcast_to(_compared(gate.data, *args), n).copy()
                _settle_long_numbers(formula, position, results, values, result)
                result, blank = result | blank if gate.data == "!=" else result, False
            elif gate.op in _ARITHMETIC or gate.op in CONSTANTS:
                result = _term(gate, args)
            else:
                result, blank = _connective(gate, args, n) if gate.args or gate.data is None else truth(gate), False
            results.append(result)
            blanks.append(blank)
    return results


def _compared(relation: str, left: Term, right: Term) -> Any:
    tied = np.abs(left.value - right.value) <= np.nan_to_num(ROUNDING * (left.magnitude + right.magnitude), posinf=0)
    holds = RELATIONS[relation](left.value, right.value)
    if relation == "!=":
        return holds & ~tied & ~np.isnan(left.value) & ~np.isnan(right.value)
    return holds | tied if "=" in relation else holds & ~tied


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
    doubtful = reduce(operator.and_, (own.numbers % 1 == 0 for own in cells), error >= 0.5)
    if not any(gate.op in ("multiply", "divide", "power", *TIME_UNITS) for gate in part.gates):
        in_cents = ((np.round(own.numbers, 2) == own.numbers) & (own.magnitudes < LARGEST_IN_CENTS) for own in cells)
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
    is_hard = gate.op == "power" and (args[1] % 1 != 0 or abs(args[1]) > LARGEST_EXACT_POWER or not args[0])
    if gate.op == "indicator" or is_hard or (gate.op == "divide" and not args[1]):
        return Fraction(float(np.nan_to_num(rounded.value[row] if np.ndim(rounded.value) else rounded.value)))
    return _ARITHMETIC[gate.op](*args)


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": lambda *args: reduce(operator.add, args),
    "negate": operator.neg,
    "multiply": lambda *args: reduce(operator.mul, args),
    "divide": operator.truediv,
    "power": operator.pow,
    "abs": abs,
    "min": lambda *args: reduce(np.minimum, args),
    "max": lambda *args: reduce(np.maximum, args),
    **{unit: FLOAT_ARITHMETIC[unit] for unit in TIME_UNITS},
    "indicator": lambda truth: truth * 1.0,
}


def _term(gate: Gate, args: list[Any]) -> Term:
    if gate.op in CONSTANTS:
        number = np.float64(constant_of(gate))
        return Term(number, abs(number))
    if gate.op == "indicator":
        return Term(value := _ARITHMETIC[gate.op](args[0]), value)
    value, sizes = _ARITHMETIC[gate.op](*(arg.value for arg in args)), [arg.magnitude for arg in args]
    if gate.op == "divide":
        divisor = np.abs(args[1].value)
        value = np.where(divisor <= ROUNDING * sizes[1], np.nan, value)
        return Term(value, (sizes[0] + np.abs(value) * sizes[1]) / divisor)
    if gate.op == "power":
        base, exponent = np.abs(args[0].value), args[1].value
        value = np.where((base == 0) & (exponent < 0) | np.isnan(base + exponent), np.nan, value)
        return Term(value, np.abs(value) * (1 + np.abs(exponent) * np.nan_to_num(sizes[0] / base)))
    if gate.op in ("min", "max"):  # Only the argument that is chosen brings its error.
        return Term(value, reduce(np.maximum, (arg.magnitude * (arg.value == value) for arg in args)))
    return Term(value, np.abs(_ARITHMETIC[gate.op](*sizes)))


def _connective(gate: Gate, args: list[Flags], n: int) -> Flags:
    if gate.op == "not":
        return ~args[0]
    if gate.op == "implies":
        return ~args[0] | args[1]
    if gate.op == "ite":
        return np.where(*args)
    count = sum(args, np.zeros(n, np.int64))
    if gate.op == "xor":
        return np.asarray(count % 2 == 1)
    if gate.op == "equivalent":
        return np.asarray((count == 0) | (count == len(args)))
    least, most = gate.data or (len(args) if gate.op == "and" else 1, len(args))
    return np.asarray((least <= count) & (count <= most))

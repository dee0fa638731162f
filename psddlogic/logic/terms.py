"""The arithmetic in rules."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Any, TypeAlias

from psddlogic.columns.column import SECONDS_A_DAY
from psddlogic.logic.formula import DECLARATIONS, Formula, Gate

RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}  # With the sides exchanged.
END_OF_DAY = "T24:00"  # As ISO 8601 writes the midnight that ends a day.
TIME_UNITS = {"days": SECONDS_A_DAY, "hours": 3600, "minutes": 60, "seconds": 1}
CONSTANTS = ("number", "date", "clock")
FLOAT_ARITHMETIC: dict[str, Any] = {
    "add": lambda *args: math.fsum(args),
    "multiply": lambda *args: math.prod(args),
    "min": lambda *args: min(args),
    "max": lambda *args: max(args),
    "negate": operator.neg,
    "abs": abs,
    **{unit: lambda seconds, size=size: seconds / size for unit, size in TIME_UNITS.items()},
    "divide": operator.truediv,
    "power": math.pow,
}
PATTERNS = frozenset({"matches", "has"})
TERMS = frozenset({"column", "indicator", *CONSTANTS, *FLOAT_ARITHMETIC})
# Any formula that is more than atoms and connectives has one of these gates.
BEYOND_ATOMS = PATTERNS | {"column", "relation", *DECLARATIONS, *TIME_UNITS}
_MOST_BITS = 10_000  # In an exact power. A tower of powers could otherwise fill the memory.

ONE = ""  # The variable of a constant term. No column has this name.
Sum: TypeAlias = dict[str | int, Fraction]  # By variable, or by the position of a gate that is not linear.


def is_binding(formula: Formula) -> bool:
    """Whether a rule says which single rows are valid, as all do but `warn` and `unique`."""
    return formula.gates[-1].op not in ("warn", "unique")


def has_terms(formula: Formula) -> bool:
    """Whether a formula has a relation, a pattern or a declaration."""
    return not BEYOND_ATOMS.isdisjoint(map(operator.itemgetter(0), formula.gates))


def constant_of(gate: Gate) -> Fraction:
    """A number or a clock's seconds as the decimal that was written, or a date as seconds since 1970."""
    if gate.op != "date":
        return Fraction(str(gate.data))
    if gate.data.endswith(END_OF_DAY):
        return constant_of(gate._replace(data=gate.data.removesuffix(END_OF_DAY))) + SECONDS_A_DAY
    elapsed = datetime.fromisoformat(gate.data).replace(tzinfo=UTC) - datetime(1970, 1, 1, tzinfo=UTC)
    return Fraction(elapsed // timedelta(microseconds=1), 10**6)


def sums_of(formula: Formula) -> list[Sum | None]:
    """For each gate, its sum. That of a formula is empty, and that of a product of columns is None."""
    sums: list[Sum | None] = []
    for position, gate in enumerate(formula.gates):
        args = [own for arg in gate.args if (own := sums[arg]) is not None]
        sums.append(_sum(gate, position, args) if len(args) == len(gate.args) else None)
    return sums


def _sum(gate: Gate, position: int, args: list[Sum]) -> Sum | None:
    constants = [arg.get(ONE, Fraction()) for arg in args if arg.keys() <= {ONE}]
    others = [arg for arg in args if not arg.keys() <= {ONE}]
    if gate.op == "column":
        return {gate.data: Fraction(1)}
    if gate.op in CONSTANTS:
        return {ONE: constant_of(gate)}
    if gate.op in ("add", "negate", *TIME_UNITS):
        factor = Fraction(-1 if gate.op == "negate" else 1, TIME_UNITS.get(gate.op, 1))
        return combined((factor, arg) for arg in args)
    if gate.op == "multiply":
        return None if len(others) > 1 else combined([(math.prod(constants), (others or [{ONE: Fraction(1)}])[0])])
    if gate.op == "divide":
        is_constant = args[1].keys() <= {ONE} and constants[-1]
        return combined([(1 / constants[-1], args[0])]) if is_constant else None
    if gate.op == "power":
        if args[1] == {ONE: 1}:
            return args[0]
        if others or constants[1].denominator != 1 or (not constants[0] and constants[1] < 0):
            return None
        base, exponent = constants[0], int(constants[1])
        return (
            {ONE: base**exponent}
            if abs(exponent) * (base.numerator * base.denominator).bit_length() <= _MOST_BITS
            else None
        )
    if gate.op in ("abs", "min", "max") and not others:
        return {ONE: abs(constants[0]) if gate.op == "abs" else (min if gate.op == "min" else max)(constants)}
    if gate.op in PATTERNS:
        return None
    return {position: Fraction(1)} if gate.op in ("abs", "min", "max", "indicator") else {}


def combined(terms: Iterable[tuple[Fraction | int, Sum]]) -> Sum:
    """The sum of some multiples of sums."""
    total: Sum = {}
    for factor, own in terms:
        for key, coefficient in own.items():
            total[key] = total.get(key, 0) + factor * coefficient
    return {key: coefficient for key, coefficient in total.items() if coefficient}


def term_gates(formula: Formula, position: int) -> list[int]:
    """The positions of the terms in a relation, in order, short of the formula in any indicator."""
    seen: set[int] = set()
    pending = [position]
    while pending:
        if (gate := formula.gates[pending.pop()]).op != "indicator":
            pending += set(gate.args) - seen
            seen.update(gate.args)
    return sorted(seen)


def term_columns(formula: Formula, position: int) -> list[str]:
    """The columns whose blank makes a comparison false: those in it, short of any bracketed formula."""
    gates = (formula.gates[place] for place in term_gates(formula, position))
    return [gate.data for gate in gates if gate.op == "column"]

"""The operators of arithmetic, in one table. Reading, printing, saving, evaluating and reasoning all go by it.

An operator's class says how much reasoning can see of it. A `Scaling` is linear, and an `Extremum` is linear in each
of a few cases. Of a plain `Operator` only the value on known cells is known.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from psddlogic.arrays import ROUNDING
from psddlogic.columns.column import SECONDS_A_DAY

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
TIME_UNITS = {"days": SECONDS_A_DAY, "hours": 3600, "minutes": 60, "seconds": 1}
_MOST_BITS = 10_000  # In an exact power. A tower of powers could otherwise fill the memory.

ONE = ""  # The variable of a constant term. No column has this name.
Sum: TypeAlias = dict[str | int, Fraction]  # Coefficients by column, or by the position of an extremum or indicator.


def combined(terms: Iterable[tuple[Fraction | int, Sum]]) -> Sum:
    """The sum of some multiples of sums."""
    total: Sum = {}
    for factor, term in terms:
        for key, coefficient in term.items():
            part = coefficient if factor == 1 else factor * coefficient  # Fractions are slow.
            total[key] = total[key] + part if key in total else part
    return {key: coefficient for key, coefficient in total.items() if coefficient}


def as_constant(total: Sum | None) -> Fraction | None:
    """The value of a sum that has no variable."""
    if total is None or len(total) > 1:
        return None
    return total.get(ONE) if total else Fraction()


class Term(NamedTuple):
    """A term's value in each row, and the magnitude of which its rounding error is at most the share `ROUNDING`."""

    value: Any
    magnitude: Any


def compared(relation: str, left: Term, right: Term) -> Any:
    """Where a relation holds, if sides that differ only by rounding are equal. It is false where one has no value."""
    tied = np.abs(left.value - right.value) <= np.nan_to_num(ROUNDING * (left.magnitude + right.magnitude), posinf=0)
    holds = RELATIONS[relation](left.value, right.value)
    if relation == "!=":
        return holds & ~tied & ~np.isnan(left.value) & ~np.isnan(right.value)
    return holds | tied if "=" in relation else holds & ~tied


@dataclass(frozen=True)
class Operator:
    """A function of numbers.

    Attributes:
        apply: Its value on arrays of floats, and NaN where it has none.
        sympy: The name of its class in SymPy or in `symbolic_terms.py`, unless SymPy writes it with other operators.
        arity: The least and the most arguments.
        is_call: Whether rules write it as `name(...)`, and not with a sign.
        is_rational: Whether `apply` also takes fractions, and gives one.
        keeps_decimals: Whether the value's decimals end if those of the arguments do.
        clue: What it shows of its columns' kind: "number", or "arithmetic" or "ordered" if times will do too.
    """

    apply: Callable[..., Any]
    sympy: str = ""
    arity: tuple[int, float] = (1, 1)
    is_call: bool = True
    is_rational: bool = False
    keeps_decimals: bool = False
    clue: str = "number"

    def rounded(self, *args: Term) -> Term:
        """Its value in floats."""
        value = self.apply(*(arg.value for arg in args))
        return Term(value, np.abs(value))

    def exact(self, *args: Fraction) -> Fraction | None:
        """Its value as a fraction, if it has one."""
        return self.apply(*args) if self.is_rational and not self.divides_by_zero(*args) else None

    def linear(self, position: int, args: Sequence[Sum]) -> Sum | None:
        """Its value as a sum, if it is linear in these arguments, of which some are not constants."""
        return None

    def divides_by_zero(self, *args: Any) -> bool:
        """Whether it does so on some numbers, of which those that are not known are None."""
        return False


@dataclass(frozen=True)
class Scaling(Operator):
    """The sum of the arguments, times a constant."""

    is_rational: bool = True
    clue: str = "arithmetic"

    @cached_property
    def factor(self) -> Fraction:
        """The constant."""
        return Fraction(self.apply(Fraction(1)))

    def rounded(self, *args: Term) -> Term:
        values, magnitudes = zip(*args, strict=True)
        return Term(self.apply(*values), np.abs(self.apply(*magnitudes)))

    def linear(self, position: int, args: Sequence[Sum]) -> Sum | None:
        return combined((self.factor, arg) for arg in args)


@dataclass(frozen=True)
class Extremum(Operator):
    """The greatest or the least of its options, which are the arguments, each times each of `signs`."""

    is_rational: bool = True
    keeps_decimals: bool = True
    is_greatest: bool = True
    signs: tuple[int, ...] = (1,)

    def rounded(self, *args: Term) -> Term:
        value = self.apply(*(arg.value for arg in args))
        if len(args) == 1:
            return Term(value, args[0].magnitude)
        # Only the argument that is chosen brings its error.
        return Term(value, reduce(np.maximum, (arg.magnitude * (arg.value == value) for arg in args)))

    def linear(self, position: int, args: Sequence[Sum]) -> Sum | None:
        return {position: Fraction(1)}


class _Product(Operator):
    rounded = Scaling.rounded

    def linear(self, position: int, args: Sequence[Sum]) -> Sum | None:
        varying = [arg for arg in args if as_constant(arg) is None]
        factor = math.prod(constant for constant in map(as_constant, args) if constant is not None)
        return combined([(factor, varying[0])]) if len(varying) == 1 else None


class _Quotient(Operator):
    def rounded(self, *args: Term) -> Term:
        above, below = args
        divisor = np.abs(below.value)
        value = np.where(divisor <= ROUNDING * below.magnitude, np.nan, above.value / below.value)
        return Term(value, (above.magnitude + np.abs(value) * below.magnitude) / divisor)

    def linear(self, position: int, args: Sequence[Sum]) -> Sum | None:
        divisor = as_constant(args[1])
        return combined([(1 / divisor, args[0])]) if divisor else None

    def divides_by_zero(self, *args: Any) -> bool:
        return bool(args[1] == 0)


class _Power(Operator):
    def rounded(self, *args: Term) -> Term:
        base, exponent = np.abs(args[0].value), args[1].value
        value = np.where((base == 0) & (exponent < 0) | np.isnan(base + exponent), np.nan, args[0].value ** exponent)
        return Term(value, np.abs(value) * (1 + np.abs(exponent) * np.nan_to_num(args[0].magnitude / base)))

    def exact(self, *args: Fraction) -> Fraction | None:
        base, exponent = args
        n_bits = abs(exponent) * (base.numerator * base.denominator).bit_length()
        return super().exact(*args) if exponent == 1 or (exponent.denominator == 1 and n_bits <= _MOST_BITS) else None

    def linear(self, position: int, args: Sequence[Sum]) -> Sum | None:
        return args[0] if as_constant(args[1]) == 1 else None

    def divides_by_zero(self, *args: Any) -> bool:
        return bool(args[0] == 0 and args[1] is not None and args[1] < 0)


def _of_many(binary: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *args: reduce(binary, args)


def _in_units(size: int) -> Callable[[Any], Any]:
    return lambda seconds: seconds / size


_MANY = (1, math.inf)
OPERATORS: dict[str, Operator] = {
    "add": Scaling(_of_many(operator.add), "Add", _MANY, is_call=False, keeps_decimals=True),
    "negate": Scaling(operator.neg, is_call=False, keeps_decimals=True),
    "multiply": _Product(_of_many(operator.mul), "Mul", _MANY, is_call=False, is_rational=True, keeps_decimals=True),
    "divide": _Quotient(operator.truediv, arity=(2, 2), is_call=False, is_rational=True),
    "power": _Power(operator.pow, "Pow", (2, 2), is_call=False, is_rational=True),
    "abs": Extremum(abs, "Abs", clue="arithmetic", signs=(1, -1)),
    "min": Extremum(_of_many(np.minimum), "Min", _MANY, clue="ordered", is_greatest=False),
    "max": Extremum(_of_many(np.maximum), "Max", _MANY, clue="ordered"),
    **{unit: Scaling(_in_units(size), unit.title()) for unit, size in TIME_UNITS.items()},
}

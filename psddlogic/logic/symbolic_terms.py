"""Arithmetic in SymPy: the terms that it lacks, and its own to gates and back."""

from __future__ import annotations

import math
from datetime import date, time, timedelta
from fractions import Fraction
from typing import Any

import sympy
from sympy.core.symbol import Str
from sympy.logic.boolalg import Boolean

from psddlogic.columns.column import clock_text
from psddlogic.errors import RuleError
from psddlogic.logic.atoms import as_operand
from psddlogic.logic.formula import Gate
from psddlogic.logic.limits import TermBuilder
from psddlogic.logic.operators import OPERATORS
from psddlogic.logic.terms import END_OF_DAY
from psddlogic.logic.tokens import Token, date_of, seconds_of


class _SymbolicTerm(sympy.Expr):  # type: ignore[misc]
    __slots__ = ()
    is_commutative = True
    is_real = True
    is_number = False  # Or SymPy would try to evaluate it.


class Date(_SymbolicTerm):
    """The SymPy term for a date, or a date with a time.

    Args:
        value: ISO text, a `datetime.date` or a `datetime.datetime`, with no zone.

    Raises:
        RuleError: The value is not such a date.

    Example:
        >>> from sympy import Symbol
        >>> from psddlogic import Constraints, Date
        >>> rules = Constraints(Symbol("admitted") >= Date("2020-01-01"))
        >>> rules.check({"admitted": ["2021-03-04", "2019-12-31"]}).status.tolist()
        ['valid', 'invalid']
    """

    __slots__ = ()

    def __new__(cls, value: str | date | Str) -> Any:
        text = value.isoformat() if isinstance(value, date) else str(value)
        return sympy.Expr.__new__(cls, Str(date_of(Token("date", text, 0))))


class Time(_SymbolicTerm):
    """The SymPy term for a time of day or a duration.

    Args:
        value: Text such as "08:30" or "25:10:00", a `datetime.time` with no zone, or a `datetime.timedelta`.

    Raises:
        RuleError: The value is not such a time, or is negative.

    Example:
        >>> from sympy import Symbol
        >>> from psddlogic import Constraints, Time
        >>> Constraints(Symbol("opens") >= Time("08:30")).entails("opens > 08:00")
        True
    """

    __slots__ = ()

    def __new__(cls, value: str | time | timedelta | Str) -> Any:
        text = clock_text(value.total_seconds()) if isinstance(value, timedelta) else str(value)
        return sympy.Expr.__new__(cls, Str(clock_text(seconds_of(Token("clock", text, 0)))))


class _Function(_SymbolicTerm):
    """An operator that SymPy lacks. `OPERATORS` names its class."""

    __slots__ = ()

    def __new__(cls, difference: Any) -> Any:
        if not isinstance(difference, sympy.Expr):
            raise RuleError(f"{cls.__name__} needs a SymPy term, such as a difference of symbols, not {difference!r}.")
        return sympy.Expr.__new__(cls, difference)


class Days(_Function):
    """The SymPy term for the length of a difference between dates, in days and their fractions.

    Args:
        difference: One date column or `Date`, less another.

    Raises:
        RuleError: The argument is not a SymPy term.

    Example:
        >>> from sympy import symbols
        >>> from psddlogic import Constraints, Days
        >>> start, end = symbols("start end")
        >>> Constraints(Days(end - start) <= 90).check({"start": ["2020-01-01"], "end": ["2020-06-01"]}).ok
        False
    """

    __slots__ = ()


class Hours(_Function):
    """The SymPy term for a length of time in hours and their fractions.

    Args:
        difference: A duration, or one date or time less another.

    Raises:
        RuleError: The argument is not a SymPy term.

    Example:
        >>> from sympy import Symbol
        >>> from psddlogic import Constraints, Hours
        >>> Constraints(Hours(Symbol("wait")) <= 1.5).entails("wait <= 01:30")
        True
    """

    __slots__ = ()


class Minutes(_Function):
    """The SymPy term for a length of time in minutes and their fractions.

    Args:
        difference: A duration, or one date or time less another.

    Raises:
        RuleError: The argument is not a SymPy term.

    Example:
        >>> from sympy import Symbol
        >>> from psddlogic import Constraints, Minutes
        >>> Constraints(Minutes(Symbol("wait")) <= 90).entails("wait <= 01:30")
        True
    """

    __slots__ = ()


class Seconds(_Function):
    """The SymPy term for a length of time in seconds and their fractions.

    Args:
        difference: A duration, or one date or time less another.

    Raises:
        RuleError: The argument is not a SymPy term.

    Example:
        >>> from sympy import Symbol
        >>> from psddlogic import Constraints, Seconds
        >>> Constraints(Seconds(Symbol("wait")) <= 5400).entails("wait <= 01:30")
        True
    """

    __slots__ = ()


class Indicator(_SymbolicTerm):
    """The SymPy term that is 1 where a formula is true and 0 elsewhere. SymPy refuses formulas themselves in sums.

    Args:
        formula: A SymPy formula, or the name of a Boolean column.

    Raises:
        RuleError: The argument is not a Boolean formula.

    Example:
        >>> from psddlogic import Constraints, Indicator, Is
        >>> Constraints(2 * Indicator("car") + Indicator(Is("plan", "family")) <= 2).count()
        3
    """

    __slots__ = ()

    def __new__(cls, formula: Any) -> Any:
        operand = as_operand(formula)
        if operand is sympy.true or operand is sympy.false:
            return sympy.Integer(bool(operand))
        return sympy.Expr.__new__(cls, operand)


_FUNCTIONS = {cls.__name__: cls for cls in _Function.__subclasses__()}
_CLASSES = {op: _FUNCTIONS.get(o.sympy) or getattr(sympy, o.sympy) for op, o in OPERATORS.items() if o.sympy}
_OPS = {cls: op for op, cls in _CLASSES.items()}


def term_operands(node: Any) -> list[tuple[Any, bool]]:
    """The parts of a term, each with whether it is a term and not a formula."""
    if type(node) in _OPS:
        return [(arg, True) for arg in node.args]
    if isinstance(node, Indicator):
        return [(node.args[0], False)]
    if isinstance(node, sympy.Piecewise):
        return [(pair.args[1], False) for pair in node.args]
    return [(node, False)] if isinstance(node, Boolean) and not node.is_Symbol else []


class TermConverter:
    """Makes gates of terms. SymPy holds a - b as a + -1*b and a / b as a * b**-1, and these are put back."""

    def __init__(self, builder: TermBuilder) -> None:
        self._builder = builder
        self._quotients: dict[int, tuple[int, int]] = {}

    def gate(self, node: Any, args: list[int]) -> int:
        """The position of a term that is not a symbol, given those of its `term_operands`."""
        builder = self._builder
        if isinstance(node, sympy.Add):
            return self._sum(node.args, args)
        if isinstance(node, sympy.Mul):
            return self._product(node.args, args)
        if isinstance(node, sympy.Pow) and _is_negative(node.exp):
            divisor = args[0] if node.exp == -1 else builder.term("power", [args[0], self._number(-node.exp)])
            return self._quotient(builder.number(1), divisor)
        if type(node) in _OPS:
            return builder.term(_OPS[type(node)], args)
        if isinstance(node, Date):
            return builder.date(str(node.args[0]))
        if isinstance(node, Time):
            return builder.add("clock", data=seconds_of(Token("clock", str(node.args[0]), 0)))
        if isinstance(node, sympy.Piecewise):
            return self._cases([pair.args for pair in node.args], args)
        if isinstance(node, Indicator | Boolean):
            return builder.add("indicator", args)
        if node.is_number:
            return self._number(node)
        raise RuleError(
            f"A SymPy {type(node).__name__} cannot stand in a rule. Arithmetic has +, -, *, /, **, Abs, Min and Max."
        )

    def _sum(self, terms: tuple[Any, ...], args: list[int]) -> int:
        added: list[int] = []
        subtracted: list[int] = []
        for term, arg in sorted(zip(terms, args, strict=True), key=lambda pair: bool(pair[0].is_Number)):
            if _is_negative(term):
                subtracted.append(self._builder.term("negate", [self._number(-term)]))
            else:
                (subtracted if term.is_Mul and _is_negative(term.args[0]) else added).append(arg)
        return self._builder.term("add", added + subtracted)

    def _product(self, factors: tuple[Any, ...], args: list[int]) -> int:
        term, one = self._builder.term, self._builder.number(1)
        if is_negated := _is_negative(factors[0]):
            args = [self._number(-factors[0]), *args[1:]]
        above = [top for arg in args if (top := self._quotients.get(arg, (arg,))[0]) != one] or [one]
        below = [self._quotients[arg][1] for arg in args if arg in self._quotients]
        product = above[0] if len(above) == 1 else term("multiply", above)
        if below:
            product = term("divide", [product, below[0] if len(below) == 1 else term("multiply", below)])
        return term("negate", [product]) if is_negated else product

    def _quotient(self, above: int, below: int) -> int:
        position = self._builder.term("divide", [above, below])
        self._quotients[position] = above, below
        return position

    def _cases(self, pairs: list[tuple[Any, Any]], conditions: list[int]) -> int:
        # A branch that is not taken would still be computed, and an empty cell or a zero divisor in it would count.
        if pairs[-1][1] is not sympy.true or not all(value.is_Number for value, _ in pairs):
            raise RuleError("A Piecewise needs a number in each case, and True as its last condition.")
        add, terms = self._builder.add, []
        for case, (value, condition) in enumerate(pairs):
            needs = [add("not", [earlier]) for earlier in conditions[:case]]
            needs += [conditions[case]] * (condition is not sympy.true)
            indicator = add("indicator", [self._builder.joined("and", needs)])
            if not value.is_zero:
                terms.append(self._product((value,), [self._number(value), indicator]))
        return terms[0] if len(terms) == 1 else self._builder.term("add", terms or [self._builder.number(0)])

    def _number(self, number: Any) -> int:
        if not number.is_real or not math.isfinite(value := float(number)):
            raise RuleError(f"A rule needs finite real numbers, not {number.evalf(3)}.")
        if number.is_Integer:
            return self._builder.number(int(number))
        if not number.is_Rational:
            value = _without_rounding(value)
        elif Fraction(repr(value)) != Fraction(number.p, number.q):
            return self._quotient(*map(self._number, number.as_numer_denom()))
        return self._builder.number(int(value) if value.is_integer() else value)


def _is_negative(node: Any) -> bool:
    return bool(node.is_Number and node.is_negative)


def _without_rounding(value: float) -> float:
    """The short decimal that a float misses only by rounding, as when SymPy has added 0.1 and 0.2."""
    short = float(f"{value:.12g}")
    return short if abs(short - value) <= 2 * math.ulp(value) and not value.is_integer() else value


def term_expression(gate: Gate, args: list[Any]) -> Any:
    """A term's gate in SymPy. It is left unevaluated, because x / x is not 1 where x is 0."""
    if gate.op == "column":
        return sympy.Symbol(gate.column)
    if gate.op == "number":
        is_kept = isinstance(gate.data, float) and _without_rounding(gate.data) == gate.data
        return sympy.Float(gate.data) if is_kept else sympy.Rational(str(gate.data))
    if gate.op == "date":
        return Date(gate.data.removesuffix(END_OF_DAY))  # Its comparison says which end of the day is meant.
    if gate.op == "clock":
        return Time(clock_text(abs(gate.data))) * (-1 if gate.data < 0 else 1)
    if gate.op == "indicator":
        return Indicator(*args)
    if gate.op == "negate":
        return sympy.Mul(-1, *args, evaluate=False)
    if gate.op == "divide":
        return sympy.Mul(args[0], sympy.Pow(args[1], -1, evaluate=False), evaluate=False)
    cls = _CLASSES[gate.op]
    return cls(*args) if issubclass(cls, _Function) else cls(*args, evaluate=False)

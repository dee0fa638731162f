"""Counts and comparisons that can stand inside any SymPy formula.

They subclass `Boolean`, not `BooleanFunction`, whose arguments SymPy's algorithms reorder and drop.
"""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from sympy import Basic, Float, Integer, S, Symbol, false, true
from sympy.core.symbol import Str
from sympy.logic.boolalg import Boolean

from psddlogic.arguments import Variable, in_stable_order, is_collection, name_of, whole_number
from psddlogic.errors import RuleError
from psddlogic.logic.formula import Formula, count_bounds
from psddlogic.logic.text import to_text

PYTHON_BOOL = (
    "A Python bool is not a formula. Python's ==, !=, and, or and not give bools on SymPy symbols: write "
    "Equivalent(a, b), Is(column, value), &, | and ~ instead, or sympy.true for no constraint."
)


class _Atom(Boolean):  # type: ignore[misc]
    """The base of the helpers. Each has `__slots__`, as SymPy's own classes do, so that no attribute can be set."""

    __slots__ = ()

    def __bool__(self) -> bool:
        raise RuleError(
            f"{self} has no truth value yet. Join formulas with &, | and ~, because Python's and, or and not "
            "would drop one of them."
        )


class Cardinality(_Atom):
    """A bound on how many formulas are true. Like SymPy's connectives, it evaluates once all are constants."""

    __slots__ = ()
    _function: str  # Its name in the rule language.

    def __new__(cls, k: int, *formulas: Any) -> Any:
        k, operands = whole_number("k", k), [_operand(formula) for formula in _spread(formulas)]
        if all(operand is true or operand is false for operand in operands):
            least, most = count_bounds(cls._function, k, len(operands))
            return true if least <= sum(map(bool, operands)) <= most else false
        return Basic.__new__(cls, Integer(k), *operands)


class Exactly(Cardinality):
    """The SymPy formula which says that exactly `k` of some formulas are true.

    Args:
        k: The number.
        *formulas: SymPy formulas or names of Boolean columns, one by one or in a list.

    Raises:
        ArgumentError: `k` is not a whole number of 0 or more.
        RuleError: An operand is not a Boolean formula.

    Example:
        >>> from psddlogic import Constraints, Exactly
        >>> Constraints(Exactly(2, "a", "b", "c")).count()
        3
    """

    __slots__ = ()
    _function = "exactly"


class AtMost(Cardinality):
    """The SymPy formula which says that no more than `k` of some formulas are true.

    Args:
        k: The largest number allowed.
        *formulas: SymPy formulas or names of Boolean columns, one by one or in a list.

    Raises:
        ArgumentError: `k` is not a whole number of 0 or more.
        RuleError: An operand is not a Boolean formula.

    Example:
        >>> from psddlogic import AtMost, Constraints
        >>> Constraints(AtMost(2, "a", "b", "c")).count()
        7
    """

    __slots__ = ()
    _function = "at_most"


class AtLeast(Cardinality):
    """The SymPy formula which says that `k` or more of some formulas are true.

    Args:
        k: The smallest number allowed.
        *formulas: SymPy formulas or names of Boolean columns, one by one or in a list.

    Raises:
        ArgumentError: `k` is not a whole number of 0 or more.
        RuleError: An operand is not a Boolean formula.

    Example:
        >>> from psddlogic import AtLeast, Constraints
        >>> Constraints(AtLeast(2, "a", "b", "c")).count()
        4
    """

    __slots__ = ()
    _function = "at_least"


class Is(_Atom):
    """The SymPy formula which says that a column holds a value.

    Args:
        column: The column's name or symbol.
        value: Text, a number or a truth value.

    Raises:
        ArgumentError: The column is not a name.
        RuleError: The value is blank, infinite or of another type.

    Example:
        >>> from psddlogic import Constraints, Is
        >>> Constraints(Is("plan", "junior")).check({"plan": ["junior", "family"]}).status.tolist()
        ['valid', 'invalid']
    """

    __slots__ = ()

    def __new__(cls, column: Variable, value: Any) -> Any:
        return Basic.__new__(cls, _column(column), _constant(value))


class OneOf(_Atom):
    """The SymPy formula which says that a column holds one of some values.

    Args:
        column: The column's name or symbol.
        *values: Texts or numbers, one by one or in a list.

    Raises:
        ArgumentError: The column is not a name.
        RuleError: There are no values, or one is blank, infinite or of another type.

    Example:
        >>> from psddlogic import Constraints, OneOf
        >>> Constraints(OneOf("plan", ["junior", "family"])).count()
        2
    """

    __slots__ = ()

    def __new__(cls, column: Variable, *values: Any) -> Any:
        if not (values := _spread(values)):
            raise RuleError(f"OneOf({column}, ...) needs at least one value.")
        return Basic.__new__(cls, _column(column), *map(_constant, values))


class Blank(_Atom):
    """The SymPy formula which says that a cell is empty. Emptiness then counts as a value of its column.

    Args:
        column: The column's name or symbol.

    Raises:
        ArgumentError: The column is not a name.

    Example:
        >>> from psddlogic import Blank, Constraints
        >>> Constraints(~Blank("name")).check({"name": ["Ada", None]}).status.tolist()
        ['valid', 'invalid']
    """

    __slots__ = ()

    def __new__(cls, column: Variable) -> Any:
        return Basic.__new__(cls, _column(column))


class Compare(_Atom):
    """The SymPy formula which compares a column with a number. Unlike SymPy's own, it is false of a blank cell.

    Args:
        column: The column's name or symbol.
        relation: "<", "<=", ">" or ">=".
        number: The number on the right.

    Raises:
        ArgumentError: The column is not a name.
        RuleError: The relation is unknown, or the number is not finite.

    Example:
        >>> from psddlogic import Blank, Compare, Constraints
        >>> rules = Constraints(Blank("age") | Compare("age", ">=", 18))
        >>> rules.check({"age": [30, 12, None]}).status.tolist()
        ['valid', 'invalid', 'valid']
    """

    __slots__ = ()

    def __new__(cls, column: Variable, relation: str | Str, number: Any) -> Any:
        if str(relation) not in ("<", "<=", ">", ">=") or not _constant(number).is_Number:
            raise RuleError(f"Compare needs one of <, <=, > and >=, and a number, not {relation} {number!r}.")
        return Basic.__new__(cls, _column(column), Str(str(relation)), _constant(number))

    def _sympystr(self, printer: Any) -> str:
        return "({} {} {})".format(*self.args)


class Opaque(_Atom):
    """A formula that is too large or deep for SymPy's recursive algorithms, wrapped as one atom."""

    __slots__ = ("_formula",)
    _formula: Formula

    def __new__(cls, formula: Formula) -> Any:
        atom = Basic.__new__(cls)
        atom._formula = formula
        return atom

    @property
    def formula(self) -> Formula:
        """The formula that it stands for."""
        return self._formula

    def __getnewargs__(self) -> tuple[Formula]:
        return (self.formula,)

    def _hashable_content(self) -> tuple[str]:
        return (repr(self.formula.gates),)

    @property
    def free_symbols(self) -> set[Symbol]:
        """The columns mentioned."""
        return set(map(Symbol, self.formula.columns()))

    def _sympystr(self, printer: Any) -> str:
        return f"<{to_text(self.formula, 60)}>"


def _spread(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """The arguments, or the members of the only one if it is a collection."""
    return tuple(in_stable_order(arguments[0])) if len(arguments) == 1 and is_collection(arguments[0]) else arguments


def _column(column: Variable) -> Symbol:
    return Symbol(name_of(column))


def _operand(formula: Any) -> Boolean:
    if isinstance(formula, str):
        return _column(formula)
    if isinstance(formula, Boolean):
        return formula
    if formula is S.Zero or formula is S.One:  # SymPy's `subs` may put 0 and 1 for truth values.
        return true if formula else false
    raise RuleError(PYTHON_BOOL if isinstance(formula, bool) else f"{formula!r} is not a Boolean formula.")


def _constant(value: Any) -> Basic:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bool) or value is true or value is false:
        return true if value else false
    if isinstance(value, str | Str) and str(value).strip():
        return Str(str(value))
    if isinstance(value, Integral):
        return Integer(int(value))
    if (isinstance(value, Real) or (getattr(value, "is_number", False) and value.is_real)) and math.isfinite(value):
        return Integer(int(value)) if float(value).is_integer() else Float(float(value))
    raise RuleError(f"A column can be compared with text or a finite number, not with {value!r}. See also Blank.")


def constant_value(constant: Any) -> str | float:
    """The Python text, number or bool that a SymPy constant stands for."""
    constant = _constant(constant)
    if isinstance(constant, Str):
        return str(constant)
    return int(constant) if constant.is_Integer else float(constant) if constant.is_Number else bool(constant)

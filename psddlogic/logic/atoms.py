"""SymPy formulas for the parts of the rule language that SymPy lacks.

They subclass `Boolean`, not `BooleanFunction`, whose arguments SymPy's algorithms reorder and drop.
"""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from sympy import Basic, Expr, Float, Integer, S, Symbol, false, true
from sympy.core.symbol import Str
from sympy.logic.boolalg import Boolean

from psddlogic.arguments import Variable, in_stable_order, is_collection, name_of, whole_number
from psddlogic.errors import RuleError
from psddlogic.logic.declarations import check_date_format
from psddlogic.logic.formula import Formula, count_bounds
from psddlogic.logic.limits import check_pattern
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
        k, operands = whole_number("k", k), [as_operand(formula) for formula in _spread(formulas)]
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
    """The SymPy formula which compares two terms, and which SymPy never rewrites.

    It means what the comparison means in the rule language, also on blank cells and on a division by zero. With "=="
    it says that two columns of any kind hold the same value.

    Args:
        column: The left side: a column's name or symbol, or SymPy arithmetic.
        relation: "<", "<=", ">", ">=", "==" or "!=".
        number: The right side: a number, a column's symbol, a `Date` or SymPy arithmetic.

    Raises:
        ArgumentError: The left side is neither a name nor a term.
        RuleError: The relation is unknown, or the right side is neither a finite number nor a term.

    Example:
        >>> from psddlogic import Blank, Compare, Constraints
        >>> rules = Constraints(Blank("age") | Compare("age", ">=", 18))
        >>> rules.check({"age": [30, 12, None]}).status.tolist()
        ['valid', 'invalid', 'valid']
    """

    __slots__ = ()

    def __new__(cls, column: Any, relation: str | Str, number: Any) -> Any:
        is_term = isinstance(number, Expr) and not number.is_number
        if str(relation) not in ("<", "<=", ">", ">=", "==", "!=") or not (is_term or _constant(number).is_Number):
            raise RuleError(
                f"Compare needs one of <, <=, >, >=, == and !=, and a number or a term, not {relation} {number!r}. "
                "Give a second column as a Symbol, a date as a Date, and compare with text by Is."
            )
        left = column if isinstance(column, Expr) and not column.is_Symbol else _column(column)
        keeps_fraction = isinstance(number, Expr) and not left.is_Symbol
        return cls._as_given(left, str(relation), number if is_term or keeps_fraction else _constant(number))

    @classmethod
    def _as_given(cls, left: Expr, relation: str, right: Expr) -> Any:
        return Basic.__new__(cls, left, Str(relation), right)

    def _sympystr(self, printer: Any) -> str:
        return "({} {} {})".format(*self.args)


class OnText(_Atom):
    """A test of a cell's text."""

    __slots__ = ()
    _function: str

    def __new__(cls, column: Variable, text: str | Str) -> Any:
        if not isinstance(text, str | Str) or not str(text).strip():
            raise RuleError(f"{cls.__name__} needs text that is not blank, not {text!r}. See also Blank.")
        if cls._function == "matches":
            check_pattern(str(text))
        return Basic.__new__(cls, _column(column), Str(str(text)))


class Matches(OnText):
    """The SymPy formula which says that the whole of a cell matches a regular expression.

    Args:
        column: The column's name or symbol.
        text: The pattern, in the syntax of RE2.

    Raises:
        ArgumentError: The column is not a name.
        RuleError: The pattern is not valid or is too long, or has back-references or look-around.

    Example:
        >>> from psddlogic import Constraints, Matches
        >>> Constraints(Matches("zip", "[0-9]{4}[A-Z]{2}")).check({"zip": ["1234AB", "1234"]}).status.tolist()
        ['valid', 'invalid']
    """

    __slots__ = ()
    _function = "matches"


class Has(OnText):
    """The SymPy formula which says that a list, or text split on spaces, commas, semicolons and bars, has an item.

    Args:
        column: The column's name or symbol.
        text: The item.

    Raises:
        ArgumentError: The column is not a name.
        RuleError: The item is blank, or is not text.

    Example:
        >>> from psddlogic import Constraints, Has
        >>> Constraints(Has("signs", "fever")).check({"signs": ["cough, fever", "hayfever"]}).status.tolist()
        ['valid', 'invalid']
    """

    __slots__ = ()
    _function = "has"


class OnColumns(_Atom):
    """A declaration or key."""

    __slots__ = ()
    _function: str

    def __new__(cls, *columns: Any) -> Any:
        if not (columns := _spread(columns)):
            raise RuleError(f"{cls.__name__} needs at least one column.")
        return Basic.__new__(cls, *dict.fromkeys(map(_column, columns)))


class Declaring(OnColumns):
    """A declaration of how columns are read. Its last argument may be a format."""

    __slots__ = ()


class IsBoolean(Declaring):
    """The SymPy formula which declares columns Boolean. It is a rule, or is joined to one with &.

    Args:
        *columns: Names or symbols, one by one or in a list.

    Raises:
        ArgumentError: A column is not a name.
        RuleError: There are no columns.

    Example:
        >>> from sympy import symbols
        >>> from psddlogic import Constraints, IsBoolean
        >>> a, b, c = symbols("a b c")
        >>> Constraints([IsBoolean(a, b, c), 3 * a + 4 * b + 3 * c <= 7]).count()
        7
    """

    __slots__ = ()
    _function = "boolean"


class IsInteger(Declaring):
    """The SymPy formula which declares that columns hold whole numbers. It is a rule, or is joined to one with &.

    Args:
        *columns: Names or symbols, one by one or in a list.

    Raises:
        ArgumentError: A column is not a name.
        RuleError: There are no columns.

    Example:
        >>> from psddlogic import Constraints, IsInteger
        >>> Constraints([IsInteger("staff"), "2 < staff < 3"]).is_satisfiable()
        False
    """

    __slots__ = ()
    _function = "integer"


class IsNumber(Declaring):
    """The SymPy formula which declares that columns hold numbers. It is a rule, or is joined to one with &.

    Args:
        *columns: Names or symbols, one by one or in a list.

    Raises:
        ArgumentError: A column is not a name.
        RuleError: There are no columns.

    Example:
        >>> from psddlogic import Constraints, IsNumber
        >>> Constraints([IsNumber("net", "gross"), "net == gross"]).entails("net - gross < 1")
        True
    """

    __slots__ = ()
    _function = "number"


class IsCategory(Declaring):
    """The SymPy formula which makes codes labels, never quantities. It is a rule, or is joined to one with &.

    Args:
        *columns: Names or symbols, one by one or in a list.

    Raises:
        ArgumentError: A column is not a name.
        RuleError: There are no columns.

    Example:
        >>> from psddlogic import Constraints, IsCategory
        >>> Constraints([IsCategory("zip"), "zip != 2139"]).count()
        1
    """

    __slots__ = ()
    _function = "category"


class IsText(Declaring):
    """The SymPy formula which declares columns of free text. It is a rule, or is joined to one with &.

    Args:
        *columns: Names or symbols, one by one or in a list.

    Raises:
        ArgumentError: A column is not a name.
        RuleError: There are no columns.

    Example:
        >>> from psddlogic import Constraints, IsText
        >>> Constraints(IsText("note")).equivalent("text(note)")
        True
    """

    __slots__ = ()
    _function = "text"


class IsIdentifier(Declaring):
    """The SymPy formula which declares that columns only tell rows apart. It is a rule, or is joined to one with &.

    Args:
        *columns: Names or symbols, one by one or in a list.

    Raises:
        ArgumentError: A column is not a name.
        RuleError: There are no columns.

    Example:
        >>> from psddlogic import Constraints, IsIdentifier
        >>> Constraints(IsIdentifier("id")).equivalent("identifier(id)")
        True
    """

    __slots__ = ()
    _function = "identifier"


class IsTime(Declaring):
    """The SymPy formula which declares that columns hold times of day. It is a rule, or is joined to one with &.

    Args:
        *columns: Names or symbols, one by one or in a list.

    Raises:
        ArgumentError: A column is not a name.
        RuleError: There are no columns.

    Example:
        >>> from psddlogic import Constraints, IsTime
        >>> Constraints([IsTime("start", "end"), "start < end"]).entails("minutes(end - start) > 0")
        True
    """

    __slots__ = ()
    _function = "time"


class IsDuration(Declaring):
    """The SymPy formula which declares that columns hold lengths of time. It is a rule, or is joined to one with &.

    Args:
        *columns: Names or symbols, one by one or in a list.

    Raises:
        ArgumentError: A column is not a name.
        RuleError: There are no columns.

    Example:
        >>> from psddlogic import Constraints, IsDuration
        >>> Constraints([IsDuration("wait"), "wait <= 01:30"]).entails("minutes(wait) <= 90")
        True
    """

    __slots__ = ()
    _function = "duration"


class IsExact(Declaring):
    """The SymPy formula which declares that text is compared as written. It is a rule, or is joined to one with &.

    Args:
        *columns: Names or symbols, one by one or in a list.

    Raises:
        ArgumentError: A column is not a name.
        RuleError: There are no columns.

    Example:
        >>> from psddlogic import Constraints, IsExact
        >>> Constraints([IsExact("token"), 'token == "aB"']).equivalent('token == "aB"')
        False
    """

    __slots__ = ()
    _function = "exact"


class IsOptional(Declaring):
    """The SymPy formula which declares that a table may lack some columns. It is a rule, or is joined to one with &.

    Args:
        *columns: Names or symbols, one by one or in a list.

    Raises:
        ArgumentError: A column is not a name.
        RuleError: There are no columns.

    Example:
        >>> from psddlogic import Constraints, IsOptional
        >>> Constraints(IsOptional("note")).equivalent("optional(note)")
        True
    """

    __slots__ = ()
    _function = "optional"


class IsDate(Declaring):
    """The SymPy formula which declares that columns hold dates. It is a rule, or is joined to one with &.

    Args:
        *columns: Names or symbols, one by one or in a list.
        format: How the cells are written, in the notation of `strptime`.

    Raises:
        ArgumentError: A column is not a name.
        RuleError: There are no columns, or the format is not valid.

    Example:
        >>> from psddlogic import Constraints, IsDate
        >>> Constraints(IsDate("seen", format="%m/%d/%y")).equivalent('date(seen, "%m/%d/%y")')
        True
    """

    __slots__ = ()
    _function = "date"

    def __new__(cls, *columns: Any, format: str | None = None) -> Any:
        if columns and isinstance(columns[-1], Str):  # SymPy rebuilds a formula from its arguments.
            columns, format = columns[:-1], str(columns[-1])
        declaration = super().__new__(cls, *columns)
        if format is None:
            return declaration
        check_date_format(str(format))
        return Basic.__new__(cls, *declaration.args, Str(str(format)))


class Required(OnColumns):
    """The SymPy formula which says that columns have no empty cell. It is a rule, or is joined to one with &.

    Args:
        *columns: Names or symbols, one by one or in a list.

    Raises:
        ArgumentError: A column is not a name.
        RuleError: There are no columns.

    Example:
        >>> from psddlogic import Constraints, Required
        >>> Constraints(Required("name")).check({"name": ["Ada", None]}).status.tolist()
        ['valid', 'invalid']
    """

    __slots__ = ()
    _function = "required"


class Unique(OnColumns):
    """The SymPy formula which says that no two rows agree in all of some columns. It stands alone as a rule.

    Args:
        *columns: Names or symbols, one by one or in a list.

    Raises:
        ArgumentError: A column is not a name.
        RuleError: There are no columns.

    Example:
        >>> from psddlogic import Constraints, Unique
        >>> Constraints(Unique("id")).check({"id": [7, 8, 7]}).status.tolist()
        ['invalid', 'valid', 'invalid']
    """

    __slots__ = ()
    _function = "unique"


class Warn(_Atom):
    """The SymPy formula for a rule whose breaches are listed, but make no row invalid. It stands alone as a rule.

    Args:
        formula: A SymPy formula, or the name of a Boolean column.

    Raises:
        RuleError: The argument is not a Boolean formula.

    Example:
        >>> from sympy import Symbol
        >>> from psddlogic import Constraints, Warn
        >>> Constraints(Warn(Symbol("age") < 100)).check({"age": [30, 104]}).status.tolist()
        ['valid', 'valid']
    """

    __slots__ = ()

    def __new__(cls, formula: Any) -> Any:
        return Basic.__new__(cls, as_operand(formula))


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


def as_operand(formula: Any) -> Boolean:
    """A SymPy formula, from one or from the name of a Boolean column."""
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

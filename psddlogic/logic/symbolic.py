"""SymPy formulas to gates and back."""

from __future__ import annotations

from typing import Any

import sympy
from sympy.core.relational import Relational
from sympy.logic import boolalg

from psddlogic.errors import RuleError
from psddlogic.logic import atoms
from psddlogic.logic.days import as_written, comparison
from psddlogic.logic.formula import Formula, Gate, count_bounds
from psddlogic.logic.limits import TermBuilder, refuse_misplaced
from psddlogic.logic.symbolic_terms import Date, TermConverter, Time, term_expression, term_operands

# SymPy recurses over a formula, and visits a shared subformula once for each use. A deeper one could pass Python's
# recursion limit and a larger one is slow, so those are handed to it as one opaque atom.
MAX_DEPTH = 60
MAX_TREE_SIZE = 100_000

_CLASSES = {
    "not": sympy.Not,
    "and": sympy.And,
    "or": sympy.Or,
    "xor": sympy.Xor,
    "implies": sympy.Implies,
    "equivalent": sympy.Equivalent,
    "ite": sympy.ITE,
}
_OPS = {cls: op for op, cls in _CLASSES.items()}
_NEGATED_OPS = {sympy.Nand: "and", sympy.Nor: "or", boolalg.Xnor: "xor"}
_HELPERS = {cls._function: cls for cls in (atoms.Matches, atoms.Has, atoms.Required, atoms.Unique)}
_DECLARING = {cls._function: cls for cls in atoms.Declaring.__subclasses__()}

_Use = tuple[Any, bool]  # An expression, and whether it stands as a term. A symbol can do either.


def from_sympy(expression: Any, as_term: bool = False) -> tuple[Formula, set[str]]:
    """The formula or term, and the columns that it compares through SymPy's own relations."""
    converter = _SympyConverter()
    # By identity, because hashing and comparing expressions recurse.
    done: dict[tuple[int, bool], int] = {}
    pending: list[_Use] = [(expression, as_term)]
    while pending:
        node, is_term = pending[-1]
        operands = term_operands(node) if is_term else _operands(node)
        if waiting := [use for use in operands if (id(use[0]), use[1]) not in done]:
            pending += reversed(waiting)
        else:
            pending.pop()
            args = [done[id(operand), use] for operand, use in operands]
            done[id(node), is_term] = (converter.term if is_term else converter.gate)(node, args)
    formula = converter.builder.build(done[id(expression), as_term])
    if converter.has_restricted:
        refuse_misplaced(formula)
    return formula, converter.compared


def _operands(node: Any) -> list[_Use]:
    if isinstance(node, atoms.Cardinality):
        return [(arg, False) for arg in node.args[1:]]
    if isinstance(node, boolalg.BooleanFunction | atoms.Warn) or _equates_formulas(node):
        return [(arg, False) for arg in node.args]
    if isinstance(node, Relational):
        return [] if _with_constant(node) is not None else [(node.lhs, True), (node.rhs, True)]
    if isinstance(node, atoms.Compare) and not (node.args[0].is_Symbol and node.args[2].is_Number):
        return [(node.args[0], True), (node.args[2], True)]
    return []


def _with_constant(relation: Any) -> Any:
    """The relation with its symbol on the left, if it compares one with a constant other than a time. Else None."""
    for symbol, other in relation.args, relation.args[::-1]:
        if symbol.is_Symbol and not other.free_symbols and not other.has(Date, Time):
            return relation if symbol is relation.lhs else relation.reversed
    return None


def _equates_formulas(node: Any) -> bool:
    """Whether a node is Eq or Ne between Booleans. A symbol that is assumed to be a number is not one."""
    if not isinstance(node, sympy.Eq | sympy.Ne):
        return False
    sides = [side for side in node.args if not isinstance(side, boolalg.BooleanAtom)]
    if len(sides) == 1 and sides[0].is_Symbol:  # Eq(a, True) is a comparison, which a blank fails.
        return False
    return all(isinstance(side, boolalg.Boolean) and not (side.is_Symbol and side.is_complex) for side in sides)


def _columns_in_terms(relation: Any) -> set[str]:
    """The columns that a relation computes with. Those in the formula of an indicator are not among them."""
    names, seen, pending = set(), set(), list(relation.args)
    while pending:
        if id(node := pending.pop()) not in seen:
            seen.add(id(node))
            names.update([node.name] if node.is_Symbol else [])
            pending += (operand for operand, is_term in term_operands(node) if is_term)
    return names


class _SympyConverter:
    def __init__(self) -> None:
        self.builder = TermBuilder()
        self.has_restricted = False  # Whether there may be a gate that cannot stand inside a formula.
        self._terms = TermConverter(self.builder)
        self.compared: set[str] = set()
        self._symbols: dict[str, Any] = {}

    def term(self, node: Any, args: list[int]) -> int:
        if isinstance(node, sympy.Symbol):
            return self.builder.add("column", data=self._name(node))
        return self._terms.gate(node, args)

    def gate(self, node: Any, args: list[int]) -> int:
        add, cls = self.builder.add, type(node)
        if isinstance(node, sympy.Symbol):
            return add("var", data=self._variable(node))
        if cls in _OPS:
            return add(_OPS[cls], args)
        if cls in _NEGATED_OPS:
            return add("not", [add(_NEGATED_OPS[cls], args)])
        if cls is boolalg.Exclusive:
            return add("count", args, (0, 1))
        if isinstance(node, atoms.Cardinality):
            return add("count", args, count_bounds(node._function, int(node.args[0]), len(args)))
        if isinstance(node, boolalg.BooleanAtom):
            return self.builder.constant(bool(node))
        if isinstance(node, atoms.Is | atoms.OneOf):
            return self._membership(node.args[0].name, node.args[1:])
        if cls is atoms.Blank:
            return add("blank", data=node.args[0].name)
        if cls is atoms.Compare and args:
            return comparison(self.builder, args[0], str(node.args[1]), args[1])
        if cls is atoms.Compare:
            return self._comparison(*node.args)
        if isinstance(node, atoms.OnText):
            return add(node._function, data=(node.args[0].name, str(node.args[1])))
        if isinstance(node, Relational):
            return self._relation(node, args)
        self.has_restricted = True
        if cls is atoms.Opaque:
            return self.builder.include(node.formula)
        if cls is atoms.Warn:
            return add("warn", args)
        if isinstance(node, atoms.OnColumns):
            columns = [add("column", data=column.name) for column in node.args if column.is_Symbol]
            if isinstance(node, atoms.Declaring):
                return add(
                    "declare", columns, (node._function, None if node.args[-1].is_Symbol else str(node.args[-1]))
                )
            return add(node._function, columns)
        if isinstance(node, sympy.Expr):
            raise RuleError(f"A SymPy {cls.__name__} is not a Boolean formula. Compare it with another value.")
        raise RuleError(f"A SymPy {cls.__name__} is not a Boolean formula that psddlogic knows.")

    def _variable(self, symbol: Any) -> str:
        if symbol.is_zero is not None:
            raise RuleError(
                f"The assumptions on {symbol.name!r} make SymPy treat it as a constant, and drop it from "
                f"formulas. Use a plain Symbol({symbol.name!r})."
            )
        return self._name(symbol)

    def _name(self, symbol: Any) -> str:
        first = self._symbols.setdefault(symbol.name, symbol)
        if first != symbol and (first.is_Dummy or symbol.is_Dummy):
            raise RuleError(f"Two different symbols are both named {symbol.name!r}.")
        return str(symbol.name)

    def _membership(self, column: str, constants: tuple[Any, ...]) -> int:
        values = [atoms.constant_value(constant) for constant in constants]
        if all(isinstance(value, bool) for value in values):
            truths = [self.builder.truth(column, bool(value)) for value in values]
            return self.builder.joined("or", truths)
        plain = (int(value) if isinstance(value, bool) else value for value in values)
        return self.builder.add("in", data=(column, tuple(dict.fromkeys(plain))))

    def _relation(self, node: Any, args: list[int]) -> int:
        if _equates_formulas(node):
            return self.builder.add("equivalent" if isinstance(node, sympy.Eq) else "xor", args)
        if args:
            self.compared.update(_columns_in_terms(node))
            return comparison(self.builder, args[0], node.rel_op, args[1])
        node = _with_constant(node)
        self.compared.add(node.lhs.name)
        return self._comparison(node.lhs, node.rel_op, node.rhs)

    def _comparison(self, column: Any, relation: Any, constant: Any) -> int:
        if str(relation) not in ("==", "!="):
            number = atoms.Compare(column, relation, constant).args[2]  # Which refuses all but numbers.
            return self.builder.add("compare", data=(column.name, str(relation), atoms.constant_value(number)))
        equal = self._membership(column.name, (constant,))
        return equal if str(relation) == "==" else self.builder.add("not", [equal])


def to_sympy(formula: Formula) -> Any:
    """The SymPy formula that means the same."""
    depths: list[int] = []
    sizes: list[int] = []
    for gate in formula.gates:
        depths.append(1 + max((depths[arg] for arg in gate.args), default=0))
        sizes.append(1 + sum(sizes[arg] for arg in gate.args))
        if depths[-1] > MAX_DEPTH or sizes[-1] > MAX_TREE_SIZE:
            return atoms.Opaque(formula)
    expressions: list[Any] = []
    try:
        for gate in formula.gates:
            args = [expressions[arg] for arg in gate.args]
            if gate.op == "relation":
                left, relation, right = as_written(formula.gates, gate)
                sides = zip((left, right), args, strict=True)
                args = [Date(side.data) if side.op == "date" else arg for side, arg in sides]
                gate = gate._replace(data=relation)
            expressions.append(_expression(gate, args))
    except (ArithmeticError, TypeError, ValueError):  # SymPy cannot order constants that have no value, as 1 / 0.
        return atoms.Opaque(formula)
    return expressions[-1]


def _expression(gate: Gate, args: list[Any]) -> Any:
    if gate.op == "var":
        return sympy.Symbol(gate.column)
    if gate.op == "blank":
        return atoms.Blank(gate.column)
    if gate.op == "compare":
        return atoms.Compare(*gate.data)
    if gate.op == "in":
        return (atoms.Is if len(gate.data[1]) == 1 else atoms.OneOf)(gate.column, *gate.data[1])
    if gate.op in _CLASSES:
        return _CLASSES[gate.op](*args)
    if gate.op == "relation":
        return atoms.Compare._as_given(args[0], gate.data, args[1])
    if gate.op in _HELPERS:
        return _HELPERS[gate.op](*(args or gate.data))
    if gate.op == "declare":
        function, date_format = gate.data
        return atoms.IsDate(*args, format=date_format) if date_format else _DECLARING[function](*args)
    if gate.op == "warn":
        return atoms.Warn(*args)
    if gate.op != "count":
        return term_expression(gate, args)
    least, most = gate.data
    if least == most:
        return atoms.Exactly(least, *args)
    if least == 0:
        return atoms.AtMost(most, *args)
    return atoms.AtLeast(least, *args) & (sympy.true if most >= len(args) else atoms.AtMost(most, *args))

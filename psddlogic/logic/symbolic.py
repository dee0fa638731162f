"""SymPy formulas to gates and back."""

from __future__ import annotations

from typing import Any

import sympy
from sympy.core.relational import Relational
from sympy.logic import boolalg

from psddlogic.errors import RuleError, listing
from psddlogic.logic import atoms
from psddlogic.logic.formula import Formula, FormulaBuilder, Gate, count_bounds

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


def from_sympy(expression: Any) -> tuple[Formula, set[str]]:
    """The formula, and the columns that it compares through SymPy's own relations."""
    converter = _SympyConverter()
    # By identity, because hashing and comparing expressions recurse.
    done: dict[int, int] = {}
    pending = [expression]
    while pending:
        operands = _operands(pending[-1])
        if waiting := [operand for operand in operands if id(operand) not in done]:
            pending += reversed(waiting)
        else:
            node = pending.pop()
            done[id(node)] = converter.gate(node, [done[id(operand)] for operand in operands])
    return converter.builder.build(done[id(expression)]), converter.compared


def _operands(node: Any) -> tuple[Any, ...]:
    if isinstance(node, atoms.Cardinality):
        return tuple(node.args[1:])
    return tuple(node.args) if isinstance(node, boolalg.BooleanFunction) or _equates_formulas(node) else ()


def _equates_formulas(node: Any) -> bool:
    """Whether a node is Eq or Ne between Booleans. A symbol that is assumed to be a number is not one."""
    if not isinstance(node, sympy.Eq | sympy.Ne):
        return False
    sides = [side for side in node.args if not isinstance(side, boolalg.BooleanAtom)]
    if len(sides) == 1 and sides[0].is_Symbol:  # Eq(a, True) is a comparison, which a blank fails.
        return False
    return all(isinstance(side, boolalg.Boolean) and not (side.is_Symbol and side.is_complex) for side in sides)


class _SympyConverter:
    def __init__(self) -> None:
        self.builder = FormulaBuilder()
        self.compared: set[str] = set()
        self._symbols: dict[str, Any] = {}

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
        if cls is atoms.Compare:
            column, relation, number = node.args
            return add("compare", data=(column.name, str(relation), atoms.constant_value(number)))
        if cls is atoms.Opaque:
            return self.builder.include(node.formula)
        if isinstance(node, Relational):
            return add("equivalent" if cls is sympy.Eq else "xor", args) if args else self._relation(node)
        if isinstance(node, sympy.Add | sympy.Mul | sympy.Pow):
            raise _arithmetic(node)
        raise RuleError(f"A SymPy {cls.__name__} is not a Boolean formula that psddlogic knows.")

    def _variable(self, symbol: Any) -> str:
        if symbol.is_zero is not None:
            raise RuleError(
                f"The assumptions on {symbol.name!r} make SymPy treat it as a constant, and drop it from "
                f"formulas. Use a plain Symbol({symbol.name!r})."
            )
        first = self._symbols.setdefault(symbol.name, symbol)
        if first != symbol and (first.is_Dummy or symbol.is_Dummy):
            raise RuleError(f"Two different symbols are both named {symbol.name!r}.")
        return str(symbol.name)

    def _membership(self, column: str, constants: tuple[Any, ...]) -> int:
        values = [atoms.constant_value(constant) for constant in constants]
        if all(isinstance(value, bool) for value in values):
            truths = [self.builder.truth(column, bool(value)) for value in values]
            return truths[0] if len(truths) == 1 else self.builder.add("or", truths)
        plain = (int(value) if isinstance(value, bool) else value for value in values)
        return self.builder.add("in", data=(column, tuple(dict.fromkeys(plain))))

    def _relation(self, node: Any) -> int:
        node = node if node.lhs.is_Symbol else node.reversed
        if not node.lhs.is_Symbol or node.rhs.free_symbols:
            raise _arithmetic(node)
        self.compared.add(node.lhs.name)
        if node.rel_op not in ("==", "!="):
            return self.gate(atoms.Compare(node.lhs, node.rel_op, node.rhs), [])
        equal = self._membership(node.lhs.name, (node.rhs,))
        return equal if node.rel_op == "==" else self.builder.add("not", [equal])


def _arithmetic(node: Any) -> RuleError:
    return RuleError(
        f"Arithmetic and comparisons between columns ({listing(sorted(map(str, node.free_symbols)))}) are not "
        "supported. Compare one column with a constant, count Booleans with Exactly, AtMost or AtLeast, or "
        "equate them with Equivalent."
    )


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
    for gate in formula.gates:
        expressions.append(_expression(gate, [expressions[arg] for arg in gate.args]))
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
    if gate.op != "count":
        return _CLASSES[gate.op](*args)
    least, most = gate.data
    if least == most:
        return atoms.Exactly(least, *args)
    if least == 0:
        return atoms.AtMost(most, *args)
    return atoms.AtLeast(least, *args) & (sympy.true if most >= len(args) else atoms.AtMost(most, *args))

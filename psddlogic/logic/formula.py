"""Formulas as flat lists of gates.

Nothing here recurses or imports SymPy, so formulas of any depth hash, pickle and load quickly.

| op                        | args            | data                                                |
|---------------------------|-----------------|-----------------------------------------------------|
| var, blank                |                 | the column's name                                   |
| in                        |                 | (column, tuple of strings or numbers)               |
| compare                   |                 | (column, one of < <= > >=, number)                  |
| not                       | one             |                                                     |
| and, or, xor, equivalent  | any number      | (`and` of nothing is true, `or` of nothing false)   |
| implies, ite              | two, three      |                                                     |
| count                     | any number      | (least, most) of the arguments that are true        |
| relation                  | two terms       | one of < <= > >= == !=                              |
| matches, has              |                 | (column, text)                                      |
| declare                   | column gates    | (function such as "date" or "exact", format or None)|
| required                  | column gates    | (like declare, only a rule or a conjunct at its top)|
| unique                    | column gates    | (only a whole rule)                                 |
| warn                      | one             | (only a whole rule)                                 |
| bit                       |                 | the bit's number                                    |

These gates are terms, whose values are numbers:

| column                    |                 | the column's name                                   |
| number, date, clock       |                 | an int or a float; ISO text; seconds                |
| those in `operators.py`   | terms           |                                                     |
| indicator                 | one formula     | (1 if it is true, and otherwise 0)                  |

A formula over bits, as `Schema.lower` gives, has only bit, not, and, or, xor and count gates.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

ATOMS = frozenset({"var", "blank", "in", "compare"})
DECLARATIONS = ("declare", "required")
NAMING_A_COLUMN = ATOMS | {"column", "matches", "has"}


class Gate(NamedTuple):
    """One operation. `args` are the positions of earlier gates."""

    op: str
    args: tuple[int, ...] = ()
    data: Any = None

    @property
    def column(self) -> str:
        """The column that an atom, a column gate, `matches` or `has` speaks of."""
        return str(self.data if self.op in ("var", "blank", "column") else self.data[0])

    @property
    def function(self) -> str:
        """The name by which rules call it."""
        return str(self.data[0] if self.op == "declare" else self.op)


@dataclass(frozen=True, repr=False)
class Formula:
    """Gates in which arguments come first and the last gate is the whole formula."""

    gates: tuple[Gate, ...]

    @classmethod
    def of(cls, op: str, *operands: Formula, data: Any = None) -> Formula:
        """One gate applied to whole formulas."""
        builder = FormulaBuilder()
        return builder.build(builder.add(op, [builder.include(operand) for operand in operands], data))

    def fold(self, visit: Callable[[int, Gate, list[T]], T]) -> list[T]:
        """A value for each gate, which `visit` makes of its position, the gate and the values of its arguments."""
        values: list[T] = []
        for position, gate in enumerate(self.gates):
            values.append(visit(position, gate, [values[arg] for arg in gate.args]))
        return values

    def rewritten(self, builder: FormulaBuilder, change: Callable[[int, Gate, list[int]], int | None]) -> Formula:
        """A copy in which `change`, called as in `fold`, may give the position of another gate in the builder."""

        def copy(position: int, gate: Gate, args: list[int]) -> int:
            changed = change(position, gate, args)
            return builder.add(gate.op, args, gate.data) if changed is None else changed

        return builder.build(self.fold(copy)[-1])

    def replaced(self, leaves: Mapping[int, Gate]) -> Formula:
        """A copy in which the gates at some positions give way to gates without arguments."""
        builder = FormulaBuilder()
        return self.rewritten(builder, lambda p, _, __: builder.add(*leaves[p]) if p in leaves else None)

    def atoms(self) -> Iterator[Gate]:
        """The gates that compare one column with constants, so that its state decides them."""
        return (gate for gate in self.gates if gate.op in ATOMS)

    def columns(self) -> list[str]:
        """The columns mentioned, each once."""
        return list(dict.fromkeys(gate.column for gate in self.gates if gate.op in NAMING_A_COLUMN))

    def bare_columns(self, gate: Gate) -> list[str]:
        """The columns that are arguments of a gate by themselves, and not inside a term."""
        return [self.gates[arg].data for arg in gate.args if self.gates[arg].op == "column"]

    def conjuncts(self) -> list[int]:
        """The positions of the parts that `and`, however nested, joins at the top of the formula."""
        parts, seen, pending = list[int](), set[int](), [len(self.gates) - 1]
        while pending:
            position = pending.pop()
            op, args, _ = self.gates[position]
            if op == "and":
                pending += [arg for arg in reversed(args) if arg not in seen]
                seen.update(args)
            else:
                parts.append(position)
        return parts

    def required(self) -> list[str]:
        """The columns that a rule, or a conjunct at its top, puts in `required(...)` or in `not blank(...)`."""
        names = []
        for op, args, _ in map(self.gates.__getitem__, self.conjuncts()):
            if op == "required":
                names += [self.gates[arg].column for arg in args]
            elif op == "not":
                denied = self.gates[args[0]].args if self.gates[args[0]].op == "or" else args
                names += [self.gates[arg].column for arg in denied if self.gates[arg].op == "blank"]
        return names

    def bits(self) -> list[int]:
        """The bits that a formula over bits mentions."""
        return [gate.data for gate in self.gates if gate.op == "bit"]

    def part(self, position: int) -> Formula:
        """The subformula at one gate."""
        return _reachable(self.gates, position)

    def __repr__(self) -> str:
        return f"<Formula of {len(self.gates):,} gates>"


class FormulaBuilder:
    """Collects gates, giving equal gates one position."""

    def __init__(self) -> None:
        self._positions: dict[Gate, int] = {}

    def add(self, op: str, args: Iterable[int] = (), data: Any = None) -> int:
        """The position of a gate, added if it is new."""
        gate = tuple.__new__(Gate, (op, tuple(args), data))  # Twice as fast as Gate(...).
        return self._positions.setdefault(gate, len(self._positions))

    def add_all(self, gates: Iterable[Gate]) -> list[int]:
        """The positions of gates that are made already."""
        positions = self._positions
        return [positions.setdefault(gate, len(positions)) for gate in gates]

    def joined(self, op: str, args: Sequence[int]) -> int:
        """The position of and, or or xor of some gates, which is the gate itself if there is only one."""
        return args[0] if len(args) == 1 else self.add(op, args)

    def constant(self, value: bool) -> int:
        """The position of true or false."""
        return self.add("and" if value else "or")

    def truth(self, column: str, value: bool) -> int:
        """The position of "the Boolean column has this value", which is false of a blank cell."""
        variable = self.add("var", data=column)
        if value:
            return variable
        # The comparison rules out a blank, and the variable marks the column as Boolean.
        return self.add("and", [self.add("not", [variable]), self.add("in", data=(column, (0,)))])

    def include(self, formula: Formula) -> int:
        """The position of a whole formula, copied in."""
        moved: list[int] = []
        for op, args, data in formula.gates:
            moved.append(self.add(op, [moved[arg] for arg in args], data))
        return moved[-1]

    def build(self, root: int) -> Formula:
        """The formula at `root`, without the gates that it does not use."""
        return _reachable(tuple(self._positions), root)


def count_bounds(kind: str, k: int, n: int) -> tuple[int, int]:
    """The data of the count gate for `exactly`, `at_most` or `at_least` `k` of `n`."""
    return {"exactly": (k, k), "at_most": (0, k), "at_least": (k, max(k, n))}[kind]


def _reachable(gates: tuple[Gate, ...], root: int) -> Formula:
    used, pending = {root}, [root]
    while pending:
        for arg in gates[pending.pop()].args:
            if arg not in used:
                used.add(arg)
                pending.append(arg)
    if len(used) == root + 1:
        return Formula(gates[: root + 1])
    moved = {old: new for new, old in enumerate(sorted(used))}
    kept = (gates[old] for old in moved)
    return Formula(tuple(Gate(op, tuple(moved[arg] for arg in args), data) for op, args, data in kept))

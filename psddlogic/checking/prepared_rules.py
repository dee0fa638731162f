"""What checking works out once about a set of rules, before it sees any row."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from psddlogic.arrays import Offsets
from psddlogic.checking.network import Network, Program
from psddlogic.circuits.literals import literal_of
from psddlogic.circuits.rows import Rows
from psddlogic.columns.column import Column
from psddlogic.columns.values import expectation
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.logic.formula import Formula, Gate
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import quote_name
from psddlogic.tables.encoding import Piece, encode_pieces

if TYPE_CHECKING:
    from psddlogic.checking.solver import Solver
    from psddlogic.checking.theory.atoms import Theory
    from psddlogic.tables.table import Batch

_LARGE = 2_000  # Gates. A rule this long slows every question to the solver, so it is left out where it can be.
_PREPARED: WeakKeyDictionary[CompiledRules, PreparedRules] = WeakKeyDictionary()


class PreparedRules:
    """Rules by position, as a network of threshold gates.

    `fails[rule]` and `holds[rule]` are the nodes which say that a rule is false and that it is true. `asserted` has
    the nodes that every valid row makes true, and `large` those of very long rules. `formulas` are the rules as
    written. In `abstract` each theory atom is a variable, and `schema` has those after the user's columns.
    `required` has, by rule, the columns in which it forbids an empty cell.
    """

    def __init__(self, compiled: CompiledRules) -> None:
        rules, abstraction = compiled.rules, compiled.rules.abstraction
        self.schema: Schema = abstraction.schema
        self.names = list(rules.binding)
        self.formulas = list(rules.binding.values())
        self.abstract = [abstraction.formulas[name] for name in self.names]
        self.lowered = [abstraction.lowered[name] for name in self.names]
        self.required = {rule: rules.required[name] for rule, name in enumerate(self.names) if name in rules.required}
        self.theory: Theory | None = None
        if rules.theory_atoms:
            from psddlogic.checking.theory import atoms

            self.theory = atoms.Theory(rules)
        self.network = Network(self.schema.n_literals)
        pairs = [self.network.include(formula) for formula in self.lowered]
        self.fails, self.holds = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        self.asserted = set(self.holds)
        sized = zip(pairs, self.lowered, strict=True)
        self.large = {node for pair, formula in sized if len(formula.gates) > _LARGE for node in pair}

    @cached_property
    def bits(self) -> list[list[int]]:
        """The bits of each rule."""
        return [formula.bits() for formula in self.lowered]

    @cached_property
    def columns(self) -> list[list[int]]:
        """The positions of each rule's columns, in the order that it names them."""
        return [list(map(self.schema.index, formula.columns())) for formula in self.formulas]

    @cached_property
    def column_masks(self) -> list[int]:
        """Each rule's columns, as the bits of a number."""
        return [sum(1 << index for index in columns) for columns in self.columns]

    @cached_property
    def used(self) -> list[int]:
        """The positions of the columns that some rule names."""
        return sorted({column for columns in self.columns for column in columns})

    @cached_property
    def needed(self) -> Schema:
        """The columns that some rule names."""
        return Schema(tuple(self.schema.columns[index] for index in self.used))

    @cached_property
    def typed(self) -> list[Column]:
        """The needed columns whose cells can be unreadable."""
        return [column for column in self.needed.columns if column.kind != "categorical"]

    @cached_property
    def checks(self) -> list[str]:
        """The names of the rules, and then of the check on the cells of each `typed` column."""
        return [*self.names, *(f"{quote_name(column.name)} is {expectation(column)}" for column in self.typed)]

    def encode(self, batch: Batch) -> Iterator[Piece]:
        """A batch's rows, in pieces. A variable that no rule names is not read, and has its first state."""
        theory = self.theory
        for piece in encode_pieces(batch, self.needed, valued=theory.valued if theory else ()):
            rows = self._widened(piece.rows)
            yield piece._replace(rows=theory.evaluated(piece, rows) if theory else rows)

    def solver(self, large: Set[int] = frozenset()) -> Solver:
        """A new solver for questions about the rules. It knows what their linear atoms mean."""
        if self.theory is None:
            from psddlogic.checking import solver

            return solver.Solver(self.network, self.schema, large)
        from psddlogic.checking.theory.lazy import LazySolver

        return LazySolver(self.network, self.theory)

    def _widened(self, rows: Rows) -> Rows:
        if len(self.used) == len(self.schema.columns):
            return rows
        return rows.embedded(
            self.schema.bits_of(self.used), self.schema.pack_row(dict.fromkeys(range(len(self.schema.columns)), 0))
        )

    @cached_property
    def plain(self) -> Offsets:
        """The bit of each plain Boolean column."""
        return np.array(
            [bit for bit, owner in enumerate(self.schema.owners) if not self.schema.is_one_hot(owner)], np.int64
        )

    @cached_property
    def can_fail(self) -> Program:
        """From literals to the rows in which each rule may fail."""
        return Program(self.network, self.fails)

    @cached_property
    def can_hold(self) -> Program:
        """From literals to the rows in which each rule may hold."""
        return Program(self.network, self.holds)

    @cached_property
    def mentioned(self) -> Program:
        """Given a set of rows for each rule, gives each bit the union of the sets of the rules that mention it."""
        return _unions(self.bits, range(self.schema.n_bits))

    @cached_property
    def wanted(self) -> Program:
        """Like `mentioned`, for the rules that a `plain` bit helps by being false, and then by being true."""
        literals = [literal_of(bit, value) for value in (0, 1) for bit in self.plain.tolist()]
        return _unions([self.network.literals(node) for node in self.holds], literals)

    @cached_property
    def blank_elsewhere(self) -> dict[int, list[Column]]:
        """By rule, the columns in it that are blank() ones only because another rule says so."""
        by_rule = {}
        if any(column.blank for column in self.schema.columns):
            for rule, formula in enumerate(self.formulas):
                allowed = {atom.column for atom in formula.atoms() if atom.op == "blank"}.union(formula.required())
                columns = (self.schema.columns[index] for index in self.columns[rule])
                if others := [column for column in columns if column.blank and column.name not in allowed]:
                    by_rule[rule] = others
        return by_rule

    @cached_property
    def can_hold_if_missing(self) -> Program:
        """`can_hold` for the rules in `blank_elsewhere`, if an empty cell in those columns were only missing."""
        network, outputs = Network(self.schema.n_literals), []
        for rule, columns in self.blank_elsewhere.items():
            blanks = {
                index: self.schema.state_literals(index)[-1]
                for index in self.columns[rule]
                if self.schema.columns[index] in columns
            }
            unsure = {bit: blanks[owner] for bit in self.bits[rule] if (owner := self.schema.owners[bit]) in blanks}
            outputs.append(network.include(self.lowered[rule], unsure)[1])
        return Program(network, outputs)

    @cached_property
    def inexact(self) -> tuple[list[int], list[int]]:
        """The rules that three-valued logic may wrongly say can fail, and wrongly say can hold."""
        shapes = [_shape(formula, self.schema) for formula in self.lowered]
        return (
            [rule for rule, shape in enumerate(shapes) if not shape.exact_false],
            [rule for rule, shape in enumerate(shapes) if not shape.exact_true],
        )


def prepared_rules(compiled: CompiledRules) -> PreparedRules:
    """The prepared form of some rules. It is cached until they are garbage collected."""
    if compiled not in _PREPARED:
        _PREPARED[compiled] = PreparedRules(compiled)
    return _PREPARED[compiled]


def _unions(members: Sequence[Iterable[int]], items: Iterable[int]) -> Program:
    """The program that gives each item the union of the inputs `i` for which it is in `members[i]`."""
    holders: dict[int, list[int]] = {}
    for holder, group in enumerate(members):
        for item in group:
            holders.setdefault(item, []).append(holder)
    network = Network(len(members))
    return Program(network, [network.add(1, *holders.get(item, ())) for item in items])


class _Shape(NamedTuple):
    """How a gate depends on the columns, each a bit of a mask.

    A column is in `rises` if setting one of its bits can make the gate true, and in `falls` if that can make it
    false. `exact_false` says that the gate can really be false wherever three-valued logic says so, and likewise
    `exact_true`.
    """

    rises: int
    falls: int
    exact_false: bool = True
    exact_true: bool = True


def _shape(formula: Formula, schema: Schema) -> _Shape:
    """The shape of a whole formula.

    Three-valued logic treats each mention of a missing cell as free. That is exact unless two parts that must both
    hold need opposite values of one cell, as in `a and not a`.
    """
    shapes: list[_Shape] = []
    for gate in formula.gates:
        if gate.op == "bit":
            owner = schema.owners[gate.data]
            shapes.append(_Shape(1 << owner, 1 << owner if schema.is_one_hot(owner) else 0))
        elif gate.op == "not":
            rises, falls, exact_false, exact_true = shapes[gate.args[0]]
            shapes.append(_Shape(falls, rises, exact_true, exact_false))
        elif _is_some_states(gate, formula, schema):
            shapes.append(shapes[gate.args[0]])
        else:
            is_monotone = gate.op in ("and", "or") or (gate.op == "count" and gate.data[1] >= len(gate.args))
            shapes.append(_joined(gate.op, is_monotone, [shapes[arg] for arg in gate.args]))
    return shapes[-1]


def _is_some_states(gate: Gate, formula: Formula, schema: Schema) -> bool:
    """Whether a gate says that one column is in some, but not all, of its states."""
    args = [formula.gates[arg] for arg in gate.args]
    if gate.op != "or" or any(arg.op != "bit" for arg in args):
        return False
    owners = {schema.owners[arg.data] for arg in args}
    return len(owners) == 1 and len(args) < len(schema.bits(owners.pop()))


def _joined(op: str, monotone: bool, args: list[_Shape]) -> _Shape:
    rises = falls = clash = 0
    for arg in args:
        up, down = (arg.rises, arg.falls) if monotone else (arg.rises | arg.falls,) * 2
        clash |= up & falls | down & rises
        rises, falls = rises | up, falls | down
    exact_false, exact_true = all(arg.exact_false for arg in args), all(arg.exact_true for arg in args)
    if not monotone:
        exact_false = exact_true = exact_false and exact_true
    return _Shape(rises, falls, exact_false and (op == "and" or not clash), exact_true and (op == "or" or not clash))

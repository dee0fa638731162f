"""The columns that formulas speak of, and their translation to bits."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Bits, Indices, Octets
from psddlogic.circuits.rows import Rows, n_words, unpack
from psddlogic.columns.column import Column
from psddlogic.errors import RuleError, UnknownVariableError, VtreeError, listing, suggestion
from psddlogic.logic.connectives import in_basic_gates
from psddlogic.logic.formula import ATOMS, Formula, FormulaBuilder, Gate
from psddlogic.logic.refinement import refined_columns, true_states
from psddlogic.logic.relations import rewrite
from psddlogic.logic.terms import has_terms
from psddlogic.logic.text import to_text
from psddlogic.vtrees.tree import ColumnTree, Tree

_FEW_STATES = 16  # Up to here, a comparison for each state is quicker than setting each row's bit.


@dataclass(frozen=True)
class Schema:
    """Columns in order, and the one place that knows how their states become bits.

    A plain Boolean column is one bit. Any other has a bit for each state, exactly one of which is set.
    """

    columns: tuple[Column, ...] = ()

    @classmethod
    def boolean(cls, names: Iterable[str]) -> Schema:
        """Plain Boolean columns."""
        return cls(tuple(Column(name) for name in names))

    @classmethod
    def of(
        cls, formulas: Iterable[Formula], names: Sequence[str] | None = None, known: Iterable[Column] = ()
    ) -> Schema:
        """The columns with the fewest states that can tell the truth of every atom, and keep those of `known` apart.

        They are in the order of `names`. By default the known columns come first and the others sort naturally.
        `warn` and `unique` rules are ignored.
        """
        return cls(refined_columns(formulas, names, known))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns' names."""
        return tuple(column.name for column in self.columns)

    @cached_property
    def by_name(self) -> Mapping[str, Column]:
        """The columns by name."""
        return dict(zip(self.names, self.columns, strict=True))

    @cached_property
    def codes(self) -> Mapping[str, int]:
        """A number for each named category, from 0 up, which is the same in every column that has it."""
        categories = dict.fromkeys(category for column in self.columns for category in column.categories)
        return {category: code for code, category in enumerate(categories)}

    @cached_property
    def _offsets(self) -> tuple[int, ...]:
        """Each column's first bit, then the number of bits."""
        return tuple(accumulate((1 if c.is_plain_boolean else len(c.states) for c in self.columns), initial=0))

    @cached_property
    def owners(self) -> tuple[int, ...]:
        """For each bit, the position of its column."""
        return tuple(index for index in range(len(self.columns)) for _ in self.bits(index))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """For each bit, the name of its Boolean column, or `column=value`."""
        labels: list[str] = []
        for column in self.columns:
            labels += [column.name] if column.is_plain_boolean else [f"{column.name}={text}" for text in column.texts]
        return tuple(labels)

    @property
    def n_bits(self) -> int:
        """The number of bits in a row."""
        return self._offsets[-1]

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _bit_gates(self) -> tuple[Gate, ...]:
        """One shared gate for each bit. A thousand thresholds on a column would otherwise make half a million."""
        return tuple(Gate("bit", data=bit) for bit in range(self.n_bits))

    def __contains__(self, name: object) -> bool:
        return name in self._indices

    def index(self, name: str) -> int:
        """The position of a column."""
        if name not in self._indices:
            raise UnknownVariableError(f"There is no variable {name!r}.{suggestion(name, self.names)}")
        return self._indices[name]

    def column(self, name: str) -> Column:
        """The column of a name."""
        return self.columns[self.index(name)]

    def bits(self, index: int) -> range:
        """The bits of the column at a position."""
        return range(self._offsets[index], self._offsets[index + 1])

    @property
    def first_bits(self) -> tuple[int, ...]:
        """The first bit of each column. A cell is missing exactly where this bit is."""
        return self._offsets[:-1]

    @property
    def n_literals(self) -> int:
        """The number of literals."""
        return 2 * self.n_bits

    @cached_property
    def is_boolean(self) -> bool:
        """Whether each column is one bit, so that a row of states is a row of bits."""
        return all(column.is_plain_boolean for column in self.columns)

    @cached_property
    def has_times(self) -> bool:
        """Whether some column holds dates, times of day or durations."""
        return any(column.scale in ("date", "time", "duration") for column in self.columns)

    def is_one_hot(self, index: int) -> bool:
        """Whether a column has a bit for each state."""
        return not self.columns[index].is_plain_boolean

    def bits_of(self, indices: Iterable[int]) -> list[int]:
        """The bits of some columns."""
        return [bit for index in indices for bit in self.bits(index)]

    def literals(self, index: int) -> slice:
        """Both literals of all of a column's bits."""
        return slice(2 * self._offsets[index], 2 * self._offsets[index + 1])

    def state_literals(self, index: int) -> range:
        """For each state of a column, the literal which says that the column is in it."""
        literals = self.literals(index)
        return (
            range(literals.start + 1, literals.stop, 2)
            if self.is_one_hot(index)
            else range(literals.start, literals.stop)
        )

    def true_literals(self, names: Sequence[str]) -> list[int] | None:
        """The literal which says that each of some columns is true, if they are all plain Boolean columns."""
        if not all(name in self and self.by_name[name].is_plain_boolean for name in names):
            return None
        return [2 * self._offsets[self._indices[name]] + 1 for name in names]

    def bit_states(self, index: int) -> range:
        """For each of a column's bits, the state in which it is set."""
        return range(len(self.bits(index))) if self.is_one_hot(index) else range(1, 2)

    def pack_row(self, states: Mapping[int, int]) -> Bits:
        """The bits of a row in which some columns are in the given states, both by position. The rest are UNKNOWN."""
        bits = np.full(self.n_bits, UNKNOWN, np.int8)
        for index, state in states.items():
            first = self._offsets[index]
            if self.columns[index].is_plain_boolean:
                bits[first] = state
            else:
                bits[first : self._offsets[index + 1]] = 0
                bits[first + state] = 1
        return bits

    def unpack_row(self, bits: Bits) -> list[int]:
        """The state of each column in a complete row. Raises ValueError if one has none."""
        row = bits.tolist()
        spans = zip(self.columns, pairwise(self._offsets), strict=True)
        return [row[low] if c.is_plain_boolean else row.index(1, low, high) - low for c, (low, high) in spans]

    def pack(self, columns: Iterable[NDArray[Any]], n: int) -> Rows:
        """The `n` rows in which each column has these states. A negative state is a missing cell."""
        literals = np.zeros((self.n_literals, n_words(n)), np.uint64)
        padded = literals.view(np.uint8)
        octets = padded[:, : -(-n // 8)]
        missing = {}
        for index, (states, column, first) in enumerate(zip(columns, self.columns, self._offsets, strict=False)):
            if column.is_plain_boolean:
                octets[2 * first + 1] = _packed(states)
            elif len(column.states) <= _FEW_STATES:
                for state, literal in enumerate(self.state_literals(index)):
                    octets[literal] = _packed(states == state)
            else:
                rows = np.flatnonzero(states >= 0)
                places = (2 * (first + states[rows].astype(np.intp)) + 1) * padded.shape[1] + (rows >> 3)
                np.add.at(padded.reshape(-1), places, (1 << (rows & 7)).astype(np.uint8))
            if states.dtype != np.bool_ and states.min(initial=0) < 0:
                missing[index] = _packed(states < 0)
        np.bitwise_xor(octets[1::2], _packed(np.ones(n, np.bool_)), out=octets[0::2])
        for index, flags in missing.items():
            octets[self.literals(index)] |= flags
        return Rows(literals, n)

    def unpack(self, rows: Rows, index: int) -> Indices:
        """The state of a column in each row, or UNKNOWN."""
        literals = self.state_literals(index)
        if len(literals) == 1:  # Only a missing cell may also be in no state.
            return -unpack(rows.literals[literals.start - 1], rows.n).astype(np.int32)
        possible = rows.literals[literals.start : literals.stop : literals.step]
        states, positions = np.zeros(rows.n, np.int32), np.arange(len(possible))
        several = np.zeros_like(possible[0])
        for digit in (1 << power for power in range((len(possible) - 1).bit_length())):
            # Two different states differ in some binary digit.
            has, lacks = (np.bitwise_or.reduce(possible[positions & digit == wanted]) for wanted in (digit, 0))
            states += unpack(has, rows.n) * np.int32(digit)
            several |= has & lacks
        if several.any():
            states |= -unpack(several, rows.n).view(np.int8)  # UNKNOWN is -1, which has every bit set.
        return states

    def with_states(self, rows: Rows, changes: Mapping[int, NDArray[Any]]) -> Rows:
        """The rows with other states, or UNKNOWN, in the columns at some positions."""
        literals = rows.literals.copy()
        for index, states in changes.items():
            literals[self.literals(index)] = Schema((self.columns[index],)).pack([states], rows.n).literals
        return Rows(literals, rows.n)

    def domain(self) -> list[Formula]:
        """Formulas over bits which say that each column is in exactly one state."""
        formulas = []
        for index, column in enumerate(self.columns):
            if not column.is_plain_boolean:
                bits = [Gate("bit", data=bit) for bit in self.bits(index)]
                formulas.append(Formula((*bits, Gate("count", tuple(range(len(bits))), (1, 1)))))
        return formulas

    def lower(self, formula: Formula) -> Formula:
        """The formula over bits that agrees with `formula` wherever `domain` holds. It may have no theory atom."""
        if has_terms(formula):
            formula = self._without_relations(formula)
        builder = FormulaBuilder()

        def lowered(position: int, gate: Gate, args: list[int]) -> int | None:
            return self._lower_atom(builder, gate) if gate.op in ATOMS else in_basic_gates(gate.op, args, builder.add)

        return formula.rewritten(builder, lowered)

    def _without_relations(self, formula: Formula) -> Formula:
        rewritten, theory = rewrite(formula, {name: self.column(name) for name in formula.columns()})
        if theory:
            raise RuleError(
                f"{to_text(formula.part(theory[0]))} depends on more than the categories and intervals of its columns, "
                "so it cannot be part of an event. An event may compare a column with constants, or add up Booleans."
            )
        return rewritten

    def _lower_atom(self, builder: FormulaBuilder, atom: Gate) -> int:
        index = self.index(atom.column)
        column, first = self.columns[index], self._offsets[index]
        states = sorted(set(true_states(column, atom)))
        if column.is_plain_boolean:
            bit = builder.add("bit", data=first)
            literals = [bit if state else builder.add("not", [bit]) for state in states]
        else:
            literals = builder.add_all(self._bit_gates[first + state] for state in states)
        return builder.joined("or", literals)

    def bit_vtree(self, vtree: ColumnTree) -> Tree[int]:
        """The tree over bits, in which each column's leaf is replaced by decisions on its bits, one after another.

        If the leaf is a left child, its sibling comes below the last of those decisions.
        """
        leaves = set(vtree.leaves)
        if extra := [name for name in vtree.leaves if name not in self]:
            raise VtreeError(
                f"The vtree has leaves that are not variables: {listing(map(repr, extra))}."
                + suggestion(extra[0], self.names)
            )
        if absent := [name for name in self.names if name not in leaves]:
            raise VtreeError(f"The vtree has no leaf for {listing(map(repr, absent))}.")
        if self.is_boolean:
            return Tree(None if name is None else self._indices[name] for name in vtree.nodes)
        nodes: list[int | None] = []
        joins = [int(name is None) for name in vtree.nodes]
        for node, name in enumerate(vtree.nodes):
            if name is not None:
                bits = self.bits(self.index(name))
                nodes.extend(bits)
                parent = vtree.parent[node]
                joins[parent if parent >= 0 and vtree.left[parent] == node else node] += len(bits) - 1
            nodes.extend([None] * joins[node])
        return Tree(nodes)

    def column_vtree(self, tree: Tree[int]) -> ColumnTree:
        """The vtree over columns that `bit_vtree` turned into `tree`."""
        return tree.project(dict(zip(self.first_bits, self.names, strict=True)))


def _packed(flags: NDArray[Any]) -> Octets:
    return np.packbits(flags, bitorder="little")

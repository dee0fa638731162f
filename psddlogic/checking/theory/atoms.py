"""The theory atoms of some rules: which columns and rules they tie together, and their truth in rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial, reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Flags, Words
from psddlogic.checking.grouping import in_any, members
from psddlogic.checking.theory.evaluation import evaluate
from psddlogic.circuits.rows import Rows, pack, unpack
from psddlogic.errors import DataError
from psddlogic.logic.components import merged_sets
from psddlogic.logic.formula import Formula, Gate
from psddlogic.logic.operators import ONE, TIME_UNITS
from psddlogic.logic.refinement import true_states
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.logic.terms import PATTERNS, Sums, term_columns
from psddlogic.tables.encoding import Piece
from psddlogic.tables.values import ValuedRows, Values, require_one_scale, require_one_unit


class Theory:
    """Atoms, columns and rules go by their position, and a set of them is a mask: a number with those bits set.

    Attributes:
        schema: The user's columns, and then one for each atom.
        linear: The atoms that are linear.
        patterns: The `matches` and `has` gates in the atoms.
        atom_columns: For each atom, its columns.
        rule_atoms: For each rule, its atoms.
        rule_columns: For each rule, the user's columns that its truth can depend on.
    """

    def __init__(self, rules: RuleSet, also_valued: Iterable[str] = ()) -> None:
        self._also_valued = set(also_valued)
        self.atoms: Sequence[Formula] = rules.theory_atoms
        self.schema, self.n_columns = rules.abstraction.schema, len(rules.schema.columns)
        self.linear = _mask(atom for atom, formula in enumerate(self.atoms) if None not in Sums(formula))
        self.atom_columns = [_mask(map(self.schema.index, formula.columns())) for formula in self.atoms]
        owners = self.schema.owners
        owned = [_mask(owners[bit] for bit in formula.bits()) for formula in rules.abstraction.lowered.values()]
        named = (_mask(map(self.schema.index, formula.columns())) for formula in rules.abstraction.binding.values())
        self.rule_atoms = [columns >> self.n_columns for columns in named]
        self._direct = [columns % (1 << self.n_columns) for columns in owned]
        self.rule_columns = [
            direct | union(self.atom_columns, atoms)
            for direct, atoms in zip(self._direct, self.rule_atoms, strict=True)
        ]
        self.patterns = {gate for formula in self.atoms for gate in formula.gates if gate.op in PATTERNS}

    @cached_property
    def valued(self) -> list[str]:
        """The columns whose values are needed, and not only their states."""
        names = {name for atom in self.atoms if atom.gates[-1].op == "relation" for name in atom.columns()}
        names |= {gate.data[0] for gate in self.patterns if not self.schema.is_one_hot(self.schema.index(gate.data[0]))}
        return sorted(names | self._also_valued)

    @cached_property
    def tied(self) -> list[int]:
        """The rules that have a theory atom, or are joined to one that has by a chain of shared columns."""
        groups = connected((columns, 1 << rule) for rule, columns in enumerate(self.rule_columns))
        return list(members(sum(rules for _, rules in groups if union(self.rule_atoms, rules))))

    @cached_property
    def groups(self) -> list[list[int]]:
        """The valued columns and the columns of their comparisons, in groups that no comparison joins."""
        atoms = (atom for atom, formula in enumerate(self.atoms) if formula.gates[-1].op == "relation")
        pairs = [(self.atom_columns[atom], 1 << atom) for atom in atoms]
        pairs += [(1 << self.schema.index(name), 0) for name in sorted(self._also_valued)]
        return [list(members(columns | atoms << self.n_columns)) for columns, atoms in connected(pairs)]

    @cached_property
    def _ordered(self) -> list[list[str]]:
        """Groups of columns that are compared with each other, and whose cells say what they hold."""
        ordered = {column.name for column in self.schema.columns if column.scale == "ordered"}
        compared = [
            ordered.intersection(term_columns(formula, position))
            for formula in self.atoms
            for position, gate in enumerate(formula.gates)
            if gate.op == "relation"
        ]
        return [sorted(names, key=self.schema.index) for names in merged_sets(compared)]

    @cached_property
    def _added(self) -> list[list[str]]:
        """Groups of columns that one comparison adds or subtracts without a factor."""
        relations = (formula for formula in self.atoms if formula.gates[-1].op == "relation")
        sums = (Sums(formula).difference(formula.gates[-1]) or {} for formula in relations)
        return [
            [str(key) for key, factor in total.items() if key in self.valued and abs(factor) == 1] for total in sums
        ]

    @cached_property
    def _timed(self) -> dict[str, str]:
        """Those of these columns that are inside a unit of time such as `minutes`, each with that unit."""
        return {
            name: gate.op
            for formula in self.atoms
            for position, gate in enumerate(formula.gates)
            if gate.op in TIME_UNITS
            for name in term_columns(formula, position)
            if self.schema.by_name[name].scale == "ordered"
        }

    def has_pattern(self, name: str) -> bool:
        """Whether a column is in matches() or has()."""
        return any(gate.data[0] == name for gate in self.patterns)

    def bit(self, atom: int) -> int:
        """The bit that stands for an atom."""
        return self.schema.first_bits[self.n_columns + atom]

    @cached_property
    def _first_bits(self) -> NDArray[np.intp]:
        return np.array(self.schema.first_bits, np.intp)

    def missing(self, rows: Rows) -> Words:
        """For each column, and then for each atom, the rows in which it is not known."""
        words: Words = rows.can_be_false[self._first_bits] & rows.can_be_true[self._first_bits]
        return words

    def evaluated(self, piece: Piece, rows: Rows) -> ValuedRows:
        """The rows of a piece, given over `schema`, with the atoms' bits set."""
        values = dict(getattr(piece.rows, "values", {}))
        for names in self._ordered:
            require_one_scale({name: values[name] for name in names})
        for names in self._added:
            require_one_unit({name: values[name] for name in names})
        for name, unit in self._timed.items():
            if values[name].scale == "number" and not np.isnan(values[name].numbers).all():
                raise DataError(f"Column {name!r} holds plain numbers, so {unit}(...) cannot count its time.")
        truths = {gate: piece.columns[gate.column].pattern_states(gate.op, gate.data[1]) for gate in self.patterns}
        return self.with_atoms(rows, values, truths)

    def with_atoms(self, rows: Rows, values: Mapping[str, Values], truths: Mapping[Gate, NDArray[Any]]) -> ValuedRows:
        """Rows over `schema` with the atoms' bits set, given the `valued` columns and the patterns' states."""
        values = dict(values)
        for gate, states in truths.items():  # They travel with the rows, as if each were one more column.
            values[_key(gate)] = Values.of(np.where(states == UNKNOWN, np.nan, states))
        return self._refreshed(ValuedRows(rows.literals, rows.n, values), range(len(self.atoms)))

    def rewritten(self, rows: ValuedRows, changes: Mapping[int, tuple[Flags, Any, Any]]) -> ValuedRows:
        """The rows with some cells changed. By column, `changes` flags them and gives their states and numbers."""
        literals, values = rows.literals.copy(), dict(rows.values)
        for index, (flags, states, numbers) in changes.items():
            lines, name = self.schema.literals(index), self.schema.names[index]
            new = Schema((self.schema.columns[index],)).pack([np.broadcast_to(states, rows.n)], rows.n)
            literals[lines] ^= (literals[lines] ^ new.literals) & pack(flags)
            if name in values:
                values[name] = values[name].rewritten(flags, numbers)
            for key in (_key(gate) for gate in self.patterns if gate.data[0] == name):
                values[key] = values[key].rewritten(flags, np.nan)
        changed = _mask(changes)
        touched = [atom for atom, columns in enumerate(self.atom_columns) if columns & changed]
        return self._refreshed(ValuedRows(literals, rows.n, values), touched)

    def _refreshed(self, rows: ValuedRows, atoms: Iterable[int]) -> ValuedRows:
        """The same rows, after setting the bits of some atoms in place."""
        missing, present = self.missing(rows), rows.present_words()
        for atom in atoms:
            formula, unknown = self.atoms[atom], in_any(missing[list(members(self.atom_columns[atom]))])
            for gate in self.patterns.intersection(formula.gates):
                unknown |= pack(np.isnan(rows.values[_key(gate)].numbers)) & ~self.blank(rows, gate.data[0])
            true = pack(evaluate(formula, rows.values, partial(self.truth, rows), rows.n)[-1])
            rows.can_be_true[self.bit(atom)] = true | unknown
            rows.can_be_false[self.bit(atom)] = ~true & present | unknown
        return rows

    def blank(self, rows: Rows, name: str) -> Words:
        """The rows in which a column is blank."""
        index = self.schema.index(name)
        if not self.schema.columns[index].blank:
            return np.zeros(rows.literals.shape[1], np.uint64)
        words: Words = rows.present_words() & ~rows.can_be_false[self.schema.bits(index)[-1]]
        return words

    def truth(self, rows: ValuedRows, gate: Gate) -> Flags:
        """The truth of a pattern or of an atom on one column, where that column is known."""
        if gate.op in PATTERNS:
            return np.asarray(rows.values[_key(gate)].numbers == 1)
        index = self.schema.index(gate.column)
        literals = self.schema.state_literals(index)
        true = [literals[state] for state in true_states(self.schema.columns[index], gate)]
        return unpack(in_any(rows.literals[true]), rows.n)

    @cached_property
    def free_columns(self) -> list[dict[int, list[int]]]:
        """By rule and linear atom, the columns that can make it true or false without touching the rest of the rule.

        Where one of them is missing, the atom is as free as any Boolean column, and needs no reasoning.
        """
        unbounded, by_rule = [self._unbounded(atom) for atom in range(len(self.atoms))], []
        for direct, atoms in zip(self._direct, self.rule_atoms, strict=True):
            times = Counter(column for atom in members(atoms) for column in members(self.atom_columns[atom]))
            private = {column for column, count in times.items() if count == 1 and not direct >> column & 1}
            by_rule.append({atom: sorted(unbounded[atom] & private) for atom in members(atoms & self.linear)})
        return by_rule

    def _unbounded(self, atom: int) -> set[int]:
        """The columns that can give a linear atom either truth value, whatever its other cells are."""
        formula, schema = self.atoms[atom], self.schema
        columns = {name: schema.column(name) for name in formula.columns()}
        if not self.linear >> atom & 1 or any(column.blank for column in columns.values()):
            return set()
        relation = formula.gates[-1]
        total = Sums(formula).difference(relation) or {}
        inner = {name for key in total if isinstance(key, int) for name in formula.part(key).columns()}
        is_whole = all(
            isinstance(key, str) and (key == ONE or columns[key].integer) and factor % 1 == 0
            for key, factor in total.items()
        )
        return {
            schema.index(name)
            for name, column in columns.items()
            if name in total and name not in inner and column.kind != "boolean"
            if not column.integer or relation.data not in ("==", "!=") or (is_whole and abs(total[name]) == 1)
        }


def _key(pattern: Gate) -> str:
    return "\0".join((pattern.op, *pattern.data))


def _mask(positions: Iterable[int]) -> int:
    return reduce(or_, (1 << position for position in positions), 0)


def union(masks: Sequence[int], chosen: int) -> int:
    """The union of the chosen ones among some sets."""
    return reduce(or_, map(masks.__getitem__, members(chosen)), 0)


def connected(pairs: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Pairs of columns and rules, merged until no two share a column."""
    groups: list[tuple[int, int]] = []
    for columns, rules in pairs:
        for group in [group for group in groups if group[0] & columns]:
            groups.remove(group)
            columns, rules = columns | group[0], rules | group[1]
        groups.append((columns, rules))
    return groups

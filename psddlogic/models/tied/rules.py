"""The rules that are tied to a theory atom, judged on rows of a model.

Such rows are a matrix of floats with a line for each column. A modelled number is itself, any other cell is the
position of its value among the column's `options`, and NaN is an empty cell.
"""

from __future__ import annotations

from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from psddlogic.arrays import ROUNDING, UNKNOWN, Flags, Floats, Indices, Offsets
from psddlogic.checking.grouping import members
from psddlogic.checking.prepared_rules import prepared_rules
from psddlogic.checking.theory.atoms import Theory
from psddlogic.checking.verdicts import RowChecker
from psddlogic.circuits.rows import unpack
from psddlogic.columns.column import BLANK, Column, Cut, Span
from psddlogic.columns.density import states_of_numbers
from psddlogic.columns.piecewise import Density
from psddlogic.columns.thresholds import spans_of
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.logic.formula import Gate
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.tables.row_values import RowValues
from psddlogic.tables.table import Batch
from psddlogic.tables.typed import TypedColumn, read_column, with_shared_codes
from psddlogic.tables.values import ValuedRows, Values, shortest_decimals

_YEARS = (-9e9, 9e9)  # In seconds, about 1685 to 2255, for which pandas knows the zones.
_KEPT: WeakKeyDictionary[CompiledRules, TiedRules] = WeakKeyDictionary()


class Keep(IntEnum):
    """What a changed number keeps of its column. Each includes those before it."""

    NOTHING = 0
    PRECISION = 1
    RANGE = 2


class Measure:
    """The precision, range, middle and spread of a modelled number."""

    def __init__(self, density: Density) -> None:
        self.density, self.step, (self.least, self.greatest) = density, density.step, density.range
        self.span = Span(Cut(self.least, above=False), Cut(self.greatest, above=True))
        shares = np.cumsum(density.masses[:-1])
        low, middle, high = np.interp([0.05, 0.5, 0.95], shares, density.edges) * (self.step or 1)
        self.middle: float = middle
        self.spread: float = max((high - low) / 3, (self.greatest - self.least) / 1000, self.step) or abs(middle) or 1

    def covers(self, numbers: Floats) -> Flags:
        """Which numbers lie in the column's range."""
        return (self.least <= numbers) & (numbers <= self.greatest)

    def excess(self, numbers: Floats) -> Floats:
        """How far some numbers lie outside the column's range, as shares of that range."""
        outside: Floats = np.maximum(self.least - numbers, numbers - self.greatest).clip(0)
        return outside / (self.greatest - self.least or self.spread)

    def rounded(self, numbers: Floats) -> Floats:
        """The nearest numbers of the column's precision."""
        if self.step:
            return self.density.lattice.numbers(self.density.lattice.nearest(numbers))
        return numbers.astype(np.float32).astype(np.float64) if self.density.dtype == "float32" else numbers

    def fitted(self, numbers: Floats, keep: Keep, errors: Any = 0) -> Floats:
        """The nearest numbers that keep enough of the column. Digits within the rounding `errors` always go."""
        if keep == Keep.NOTHING:
            return shortest_decimals(numbers, np.broadcast_to(errors, numbers.shape))
        return self.rounded(np.clip(numbers, self.least, self.greatest) if keep == Keep.RANGE else numbers)


class TiedRules:
    """What is worked out once for a model's rules. Columns go by their position in `schema`.

    Attributes:
        schema: The columns of those rules, with only the states that the rules name.
        required: The names of the columns that may not be empty.
        places: Each column's position in the model.
        measures: Those of the modelled numbers.
        texts: The other columns whose text matters: those in a pattern, or compared with another.
        pinned: The columns to which a rule, such as a sample's evidence, leaves one value.
        plans: What the methods that change rows keep for later rows of the same kind.
    """

    def __init__(self, compiled: CompiledRules) -> None:
        whole = prepared_rules(compiled.as_written)
        assert whole.theory is not None
        formulas = {whole.names[rule]: whole.formulas[rule] for rule in whole.theory.tied}
        names = {name for formula in formulas.values() for name in formula.columns()}
        self.schema = Schema(tuple(column for column in whole.schema.columns if column.name in names))
        self.checker = RowChecker(CompiledRules(RuleSet(formulas, self.schema), compiled.budget), blames=False)
        assert self.checker.prepared.theory is not None
        self.theory: Theory = self.checker.prepared.theory
        self.required = compiled.rules.required_columns
        self.places = [compiled.schema.index(name) for name in self.schema.names]
        self.modelled = [compiled.schema.columns[place] for place in self.places]
        self.measures = {index: Measure(c.density) for index, c in enumerate(self.modelled) if c.density}
        self.texts = [
            index
            for index, c in enumerate(self.modelled)
            if c.kind == "categorical" and (c.name in self.theory.valued or self.theory.has_pattern(c.name))
        ]
        tops = [formula.gates[part] for formula in formulas.values() for part in formula.conjuncts()]
        self.pinned = [self.schema.index(gate.column) for gate in tops if gate.op == "in" and len(gate.data[1]) == 1]
        self.plans: dict[Any, Any] = {}

    @classmethod
    def of(cls, compiled: CompiledRules) -> TiedRules:
        """The tied part of some rules. It is cached until they are garbage collected."""
        if compiled not in _KEPT:
            _KEPT[compiled] = cls(compiled)
        return _KEPT[compiled]

    @cached_property
    def rule_columns(self) -> Flags:
        """For each column, the rules that depend on it."""
        flags = np.zeros((len(self.places), len(self.theory.rule_columns)), np.bool_)
        for rule, columns in enumerate(self.theory.rule_columns):
            flags[list(members(columns)), rule] = True
        return flags


class MatrixChecker:
    """Turns a model's rows into a matrix and back, and says which rules its rows break.

    Attributes:
        options: For each column that is no modelled number, the model's states and then the further texts of a batch.
        states: The state of each option in `rules.schema`, and then that of an empty cell.
        codes: Likewise the number that stands for each option in comparisons.
    """

    def __init__(self, rules: TiedRules, batch: Batch | None, rows: Offsets, is_second_pass: bool = False) -> None:
        """Only some `rows` of a batch are to be judged. `is_second_pass` is as in `zone_offsets`."""
        self.rules, self._read, self._is_second_pass = rules, dict[int, Indices](), is_second_pass
        self.options = {i: list[Any](c.states) for i, c in enumerate(rules.modelled) if i not in rules.measures}
        for index in rules.texts if batch is not None else ():
            assert batch is not None
            column = rules.schema.columns[index]
            codes, values = read_column(batch, batch.find([column.name])[0], column).distinct()
            used, inverse = np.unique(codes[rows], return_inverse=True)
            self._read[index] = np.zeros(batch.n, np.int32)
            self._read[index][rows] = inverse + len(self.options[index])
            self.options[index] += [values[code] if code >= 0 else None for code in used.tolist()]
        self.states = {index: self._states(index) for index in self.options}
        self.codes = {
            index: np.append(np.arange(len(options), dtype=float), np.nan) for index, options in self.options.items()
        }
        compared = [index for index in rules.texts if rules.schema.names[index] in rules.theory.valued]
        coded = with_shared_codes(list(map(self._typed, compared)), rules.schema.codes) if compared else []
        self.codes |= {
            index: typed.values.numbers for index, typed in zip(compared, coded, strict=True) if typed.values
        }
        self.patterns = {
            gate: self._typed(index).pattern_states(gate.op, gate.data[1])
            for gate in rules.theory.patterns
            if (index := rules.schema.index(gate.column)) in self.options
        }

    def _typed(self, index: int) -> TypedColumn:
        """Each option as a cell, and then an empty one."""
        labels = self.rules.modelled[index].labels
        values = [labels[option] if labels and isinstance(option, bool) else option for option in self.options[index]]
        return TypedColumn.of(self.rules.schema.columns[index], [*values, None], self.states[index])

    def _states(self, index: int) -> Indices:
        column, n_own = self.rules.schema.columns[index], len(self.rules.modelled[index].states)

        def state(position: int, option: Any) -> int:
            if option is BLANK or option is None:
                return _empty_state(column)
            if position >= n_own or column.kind == "categorical":
                return column.positions.get(option if position < n_own else "", len(column.categories))
            return sum(cut <= option.low for cut in column.cuts) if isinstance(option, Span) else position

        return np.array([state(*pair) for pair in enumerate([*self.options[index], None])], np.int32)

    def matrix(self, values: RowValues, rows: Offsets | slice, free: Flags, originals: Offsets | slice) -> Floats:
        """Some rows as a matrix. Those cells that are not `free` have the text of the batch's rows `originals`."""
        cells = np.empty(free.shape)
        for index, (place, column) in enumerate(zip(self.rules.places, self.rules.modelled, strict=True)):
            if index in self.rules.measures:
                cells[index] = values.numbers[place][rows]
                continue
            states = values.states[place][rows]
            cells[index] = np.where((states < 0) | (states == len(column.states) - 1) & column.blank, np.nan, states)
            has_stand_in = column.blank or column.name in self.rules.required
            if index in self.rules.texts and len(column.categories) == has_stand_in:
                # The model knows no value, and OTHER would be judged as a word.
                cells[index, free[index] & (states == len(column.categories))] = 0 if has_stand_in else np.nan
            if index in self._read:
                is_read = ~free[index] & (cells[index] == len(column.categories))
                cells[index, is_read] = self._read[index][originals][is_read]
        return cells

    def write(self, values: RowValues, rows: Offsets, cells: Floats, free: Flags) -> None:
        """Put the `free` cells of a matrix into some rows."""
        for index, (place, column) in enumerate(zip(self.rules.places, self.rules.modelled, strict=True)):
            old = values.numbers[place] if index in self.rules.measures else values.states[place]
            changed = free[index] & (cells[index] != old[rows])
            at, new = rows[changed], cells[index, changed]
            if index in self.rules.measures:
                values.numbers[place][at] = new
            states = states_of_numbers(column, new) if index in self.rules.measures else new
            values.states[place][at] = np.where(np.isnan(new), _empty_state(column), states)

    def values(self, index: int, cells: Floats) -> Values:
        """One line of a matrix as comparisons see it."""
        if index in self.options:
            return Values.of(self.codes[index][_positions(cells)])
        density = self.rules.measures[index].density
        values = Values.of(cells, scale=self.rules.modelled[index].scale)
        if density.dtype == "float32":
            return replace(values, magnitudes=values.magnitudes * (float(np.finfo(np.float32).eps) / ROUNDING))
        return (
            replace(values, offsets=zone_offsets(density.zone, cells, self._is_second_pass)) if density.zone else values
        )

    def rule_states(self, index: int, cells: Floats) -> Indices:
        """The states in `rules.schema` of one line of a matrix."""
        if index in self.options:
            return self.states[index][_positions(cells)]
        column = self.rules.schema.columns[index]
        return np.where(np.isnan(cells), _empty_state(column), spans_of(column, cells))

    def rows(self, cells: Floats, opened: Flags | None = None) -> ValuedRows:
        """The rows of a matrix as the checker takes them, with any `opened` cells missing."""
        schema, theory = self.rules.schema, self.rules.theory
        states = [self.rule_states(index, line) for index, line in enumerate(cells)]
        if opened is not None:
            states = [np.where(flags, UNKNOWN, line) for flags, line in zip(opened, states, strict=True)]
        values = {name: self.values(schema.index(name), cells[schema.index(name)]) for name in theory.valued}
        patterns = {gate: self._pattern(gate, cells[schema.index(gate.column)]) for gate in theory.patterns}
        return theory.with_atoms(theory.schema.pack(states, cells.shape[1]), values, patterns)

    def _pattern(self, gate: Gate, cells: Floats) -> Any:
        if gate in self.patterns:
            return self.patterns[gate][_positions(cells)]
        numbers, codes = np.unique(cells, return_inverse=True)
        values = [int(number) if number.is_integer() else number for number in numbers.tolist()]
        return TypedColumn.of(self.rules.schema.by_name[gate.column], values).pattern_states(gate.op, gate.data[1])[
            codes
        ]

    def broken(self, cells: Floats, heeded: Flags) -> Flags:
        """For each rule, the rows that break it and in which it is `heeded`. Rules that conflict are all broken."""
        verdicts, n = self.rules.checker.decide(self.rows(cells)), cells.shape[1]
        return (
            unpack(verdicts.broken if verdicts.open is None else verdicts.broken | verdicts.open & verdicts.joint, n)
            & heeded
        )


def zone_offsets(zone: str, seconds: Floats, is_second_pass: bool) -> Floats:
    """By how much some times on a zone's clocks are ahead of UTC. NaN for one that the clocks skip.

    A time that the clocks show twice is taken in its first pass or in its second.
    """
    import pandas as pd

    clocks = pd.DatetimeIndex(np.nan_to_num(seconds).clip(*_YEARS).astype("M8[s]"))
    instants = clocks.tz_localize(zone, np.full(len(clocks), not is_second_pass), "NaT").tz_convert(None)
    return np.asarray((clocks - instants).total_seconds(), np.float64)


def _empty_state(column: Column) -> int:
    return len(column.states) - 1 if column.blank else UNKNOWN


def _positions(cells: Floats) -> Offsets:
    """Each cell's option, and for an empty cell the last position of any array."""
    return np.fmax(cells, -1).astype(np.int64)

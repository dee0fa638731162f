"""Both sides of the comparisons that make a rule fail, such as "1607 + 12 = 1619, not 1607"."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np

from psddlogic.arrays import EXACT_FLOATS, ROUNDING, UNKNOWN, Flags, Floats, Offsets
from psddlogic.checking.theory.evaluation import evaluate, exact_terms
from psddlogic.columns.column import Column, clock_text
from psddlogic.columns.dates import iso_text
from psddlogic.columns.parsing import as_text, number_text
from psddlogic.columns.values import CellReader
from psddlogic.errors import DataError
from psddlogic.logic.connectives import sides
from psddlogic.logic.formula import DECLARATIONS, NAMING_A_COLUMN, Formula, Gate
from psddlogic.logic.kinds import moment_counts
from psddlogic.logic.operators import OPERATORS, OPPOSITES, TIME_UNITS
from psddlogic.logic.refinement import true_states
from psddlogic.logic.terms import CONSTANTS, PATTERNS, TERMS, term_gates
from psddlogic.logic.text import quote_name, to_text
from psddlogic.tables.typed import TypedColumn
from psddlogic.tables.values import Values, shortest_decimals, value_text

# What the left side is to the right where a relation fails, for numbers and for dates.
_FAILURES = {
    "<": ("not less than", "not before"),
    "<=": ("more than", "after"),
    ">": ("not more than", "not after"),
    ">=": ("less than", "before"),
    "==": ("not", "not"),
    "!=": ("the same as", "the same as"),
}
_LONGEST = 400  # The characters of one side.
_PLACES = 4  # Of a quotient, unless it needs more.


def has_explanation(formula: Formula) -> bool:
    """Whether there is more to say about a rule's violations than its cells."""
    return any(_is_explained(formula, gate) for gate in formula.gates)


def _is_explained(formula: Formula, gate: Gate) -> bool:
    if gate.op != "relation":
        return gate.op in PATTERNS
    ops = {formula.gates[arg].op for arg in gate.args}
    return ops == {"column"} or not ops <= {"column", *CONSTANTS}


class AtomExplanation:
    """Why some rows break a rule. Nothing is worked out until a row is asked for.

    By column, it takes the rows' `cells`, a reader of those, and the `values` where they have been read already.
    """

    def __init__(
        self,
        formula: Formula,
        cells: Mapping[str, Sequence[Any]],
        readers: Mapping[str, CellReader],
        values: Mapping[str, Values],
    ) -> None:
        self._formula, self._cells, self._readers = formula, cells, readers
        self._values = {name: _detached(column) for name, column in values.items()}
        self._n = len(next(iter(cells.values()), [None]))
        self._states: dict[str, Offsets] = {}

    def text(self, row: int) -> str:
        """A phrase for each comparison or pattern that is to blame in a row, and whose cells are known."""
        return "; ".join(dict.fromkeys(word(row) for blamed, word in self._phrases if blamed[row]))

    @cached_property
    def _phrases(self) -> list[tuple[Flags, Callable[[int], str]]]:
        """For each comparison or pattern, the rows in which it is to blame, and its wording."""
        formula, n = self._formula, self._n
        relations = {p: self._comparison(formula.part(p)) for p, g in enumerate(formula.gates) if g.op == "relation"}
        # Each relation is evaluated apart, as it was for the verdict, and stands here as a variable.
        outline = tuple(
            Gate("var", data=p) if p in relations else Gate("and") if g.op in {*TERMS, *DECLARATIONS} else g
            for p, g in enumerate(formula.gates)
        )
        truths = evaluate(
            Formula(outline), {}, lambda g: relations[g.data].truth if g.data in relations else self._truth(g), n
        )
        known: list[Flags] = []
        for gate in formula.gates:
            is_known = self._is_known(gate.column) if gate.op in NAMING_A_COLUMN else True
            known.append(np.logical_and.reduce([np.full(n, is_known), *(known[arg] for arg in gate.args)]))
        phrases: list[tuple[Flags, Callable[[int], str]]] = []
        for position, blamed in _blame(outline, truths, known).items():
            if _is_explained(formula, gate := formula.gates[position]):
                if position in relations:
                    phrases.append((blamed & relations[position].filled, relations[position].text))
                else:
                    phrases.append((blamed, partial(_pattern_text, gate, truths[position])))
        return phrases

    def _comparison(self, atom: Formula) -> _EvaluatedAtom:
        names = [gate.data for gate in atom.gates if gate.op == "column"]
        values = {name: self._values_of(name) for name in names}
        columns = {name: self._readers[name].column for name in names}
        return _EvaluatedAtom(atom, columns, self._cells, values, evaluate(atom, values, self._truth, self._n))

    def _truth(self, atom: Gate) -> Flags:
        if atom.op in PATTERNS:
            typed = TypedColumn.of(self._readers[atom.column].column, self._cells[atom.column])
            return np.equal(typed.pattern_states(atom.op, atom.data[1]), 1)
        return np.isin(self._states_of(atom.column), list(true_states(self._readers[atom.column].column, atom)))

    def _is_known(self, name: str) -> Flags:
        if name in self._values and not self._readers[name].column.blank:
            return ~np.isnan(self._values[name].numbers)
        return np.not_equal(self._states_of(name), UNKNOWN)

    def _states_of(self, name: str) -> Offsets:
        if name not in self._states:
            self._states[name] = np.array(_read(self._readers[name].state, self._cells[name], UNKNOWN), np.int64)
        return self._states[name]

    def _values_of(self, name: str) -> Values:
        """A column's values. Where states decide the comparison, as in a sum of Booleans, they are read only now."""
        if name not in self._values:
            reader = self._readers[name]
            if reader.column.kind == "boolean":
                states = self._states_of(name)
                self._values[name] = Values.of(np.where((states == 0) | (states == 1), states, np.nan))
            else:
                numbers = _read(reader.number, self._cells[name], None)
                floats = Values.of(np.array(numbers, np.float64), scale=reader.quantity.scale)
                exact = partial(_picked, [Fraction(number) if isinstance(number, int) else None for number in numbers])
                is_whole = np.array([isinstance(number, int) for number in numbers], np.bool_)
                self._values[name] = replace(floats, exact=exact, rows=np.where(is_whole, np.arange(self._n), -1))
        return self._values[name]


def _read(read: Callable[[Any], Any], cells: Sequence[Any], unknown: Any) -> list[Any]:
    results = [unknown] * len(cells)
    for row, cell in enumerate(cells):
        with suppress(DataError):
            results[row] = read(cell)
    return results


def _detached(values: Values) -> Values:
    """The values without their hold on the whole batch, which a report must not keep."""
    if values.exact is None:
        return replace(values, texts=())
    rows = np.arange(len(values.numbers))
    return replace(values, exact=partial(_picked, list(map(values.fraction, rows.tolist()))), rows=rows)


def _picked(fractions: Sequence[Any], rows: Offsets) -> list[Fraction]:
    return [fractions[row] for row in rows]


def _blame(gates: Sequence[Gate], truths: Sequence[Flags], known: Sequence[Flags]) -> dict[int, Flags]:
    """For each atom, the rows in which it is known, and has the value that works against a part which is not met."""
    wanted: dict[tuple[int, bool], Any] = {(len(gates) - 1, True): True}
    blamed: dict[int, Flags] = {}
    for position, gate in reversed(list(enumerate(gates))):
        for goal in (False, True):
            if (position, goal) in wanted:
                unmet = wanted.pop((position, goal)) & ((truths[position] != goal) | ~known[position])
                if not gate.args:
                    blamed[position] = blamed.get(position, False) | unmet & known[position]
                for helper in _helpers(gate, goal) if gate.args else ():
                    wanted[helper] = wanted.get(helper, False) | unmet
    return dict(sorted(blamed.items()))


def _helpers(gate: Gate, goal: bool) -> frozenset[tuple[int, bool]]:
    """The arguments of a connective, each with a value by which it can help that to have the value `goal`."""

    def at_least(k: int, parts: Sequence[frozenset[tuple[int, bool]]]) -> frozenset[tuple[int, bool]]:
        return frozenset().union(*parts) if 0 < k <= len(parts) else frozenset()

    return sides(gate, [(frozenset([(arg, False)]), frozenset([(arg, True)])) for arg in gate.args], at_least)[goal]


def _pattern_text(gate: Gate, truths: Flags, row: int) -> str:
    verbs = ("does not match", "matches") if gate.op == "matches" else ("does not have", "has")
    return f'{quote_name(gate.column)} {verbs[int(truths[row])]} "{gate.data[1]}"'


class _EvaluatedAtom:
    """The relation that ends a formula, with the `results` of all its gates in some rows."""

    def __init__(
        self,
        atom: Formula,
        columns: Mapping[str, Column],
        cells: Mapping[str, Sequence[Any]],
        values: Mapping[str, Values],
        results: list[Any],
    ) -> None:
        self._atom, self._columns, self._cells, self._values, self._results = atom, columns, cells, values, results
        self.truth: Flags = results[-1]
        self.filled = np.ones(len(self.truth), np.bool_)  # Where no term is blank.
        self._terms = term_gates(atom, len(atom.gates) - 1)
        self._dates = moment_counts(atom, {name for name, column in values.items() if column.is_date})
        self._clocks: set[int] = set()  # The times of day and the durations.
        self._counted: set[int] = set()  # The Booleans and their multiples.
        self._endless: set[int] = set()  # The terms whose decimals need not end.
        self._numbers: dict[int, Floats] = {}
        self._errors: dict[int, Floats] = {}
        for position in self._terms:
            self._classify(position, atom.gates[position])
            value, magnitude = (np.broadcast_to(part, len(self.truth)) for part in results[position])
            self._errors[position] = ROUNDING * magnitude
            with np.errstate(all="ignore"):
                self._numbers[position] = shortest_decimals(value.astype(np.float64), self._errors[position])

    def _classify(self, position: int, gate: Gate) -> None:
        gates, args = self._atom.gates, () if gate.op == "indicator" else gate.args
        is_clock = gate.op == "clock" or (gate.op not in TIME_UNITS and not self._clocks.isdisjoint(args))
        varying = [arg for arg in args if gates[arg].op != "number"]
        is_counted = gate.op in ("multiply", "negate") and bool(varying) and self._counted.issuperset(varying)
        if gate.op == "column":
            is_clock = self._values[gate.data].scale in ("time", "duration")
            self.filled &= ~np.isnan(self._values[gate.data].numbers)
            is_counted = self._columns[gate.data].kind == "boolean"
        if is_counted or gate.op == "indicator":
            self._counted.add(position)
        if is_clock:
            self._clocks.add(position)
        if (gate.op in OPERATORS and not OPERATORS[gate.op].keeps_decimals) or not self._endless.isdisjoint(args):
            self._endless.add(position)

    def text(self, row: int) -> str:
        """Both sides in a row, and how they stand to each other."""
        gates = self._atom.gates
        relation, (left, right) = gates[-1].data, gates[-1].args
        relation = OPPOSITES[relation] if self.truth[row] else relation
        written = self._written(row)
        for side in (left, right):
            if math.isnan(self._numbers[side][row]):
                return f"{written[side]} {'divides by zero' if self._divides_by_zero(row) else 'has no value'}"
        texts = []
        for side, other in (left, right), (right, left):
            result = written[side] if gates[side].op in ("column", *CONSTANTS) else self._result(side, other, row)
            texts.append([written[side]] if result == written[side] else [written[side], result])
        if relation in ("==", "!=") and len(texts[0]) < len(texts[1]):
            texts.reverse()
        first, second = (" = ".join(side) for side in texts)
        words = _FAILURES[relation][self._dates[left] == 1]
        return f"{first}{' is' if len(texts[0]) == 1 else ',' if relation == '==' else ', which is'} {words} {second}"

    def _written(self, row: int) -> dict[int, str]:
        """Each side with the row's values in place of the columns. Of a sum of Booleans, only what counts is shown."""
        gates, places = list[Gate](), dict[int, int]()
        for position in self._terms:
            gate = self._atom.gates[position]
            if position in self._counted and (gate.op != "negate" or not self._numbers[position][row]):
                gate = Gate("number", data=_number_text(self._numbers[position][row]))
            elif gate.op == "column":
                gate = Gate("number", data=self._cell_text(gate.data, row))
            elif gate.op == "add":
                args = [arg for arg in gate.args if arg not in self._counted or self._numbers[arg][row]]
                gate = gate._replace(args=tuple(args))
            places[position] = len(gates)
            gates.append(gate._replace(args=tuple(places[arg] for arg in gate.args)))
        return {
            side: to_text(Formula(tuple(gates[: places[side] + 1])), _LONGEST) for side in self._atom.gates[-1].args
        }

    def _cell_text(self, name: str, row: int) -> str:
        column, values = self._columns[name], self._values[name]
        if column.kind == "categorical":
            cell = self._cells[name][row]
            return as_text(cell) if isinstance(cell, int | float | np.number) else f'"{as_text(cell)}"'
        number = float(values.numbers[row])
        if values.offsets is not None:
            hours, minutes = divmod(abs(int(offset := values.offsets[row])) // 60, 60)
            day, _, clock = iso_text(number).partition("T")
            return f"{day}T{clock or '00:00:00'}{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"
        if (
            values.scale != "number"
            or not math.isfinite(number)
            or abs(number) == values.magnitudes[row] < EXACT_FLOATS
        ):
            return value_text(column, values, number)
        return _number_text(values.fraction(row))

    def _result(self, side: int, other: int, row: int) -> str:
        """The value of a side, in few digits, but enough to tell it from the other."""
        number = float(self._numbers[side][row])
        if self._dates[side] == 1:
            with suppress(OverflowError, ValueError):
                return iso_text(number)
        if not self._clocks.isdisjoint((side, other)) and math.isfinite(number):
            return clock_text(number)
        if self._errors[side][row] >= 0.5 and math.isfinite(number):
            return _number_text(
                exact_terms(self._atom, len(self._atom.gates) - 1, self._results, self._values, row)[side]
            )
        if side in self._endless and number != round(number, 2 * _PLACES):
            slack = min(abs(number - self._numbers[other][row]) or math.inf, abs(number) / 100) / 4
            for places in range(_PLACES, 16):
                if abs((rounded := round(number, places)) - number) < slack:
                    return f"about {_number_text(rounded)}"
        return _number_text(number)

    def _divides_by_zero(self, row: int) -> bool:
        operations = (gate for gate in map(self._atom.gates.__getitem__, self._terms) if gate.op in OPERATORS)
        return any(
            OPERATORS[op].divides_by_zero(*(self._numbers[arg][row] for arg in args)) for op, args, _ in operations
        )


def _number_text(number: float | Fraction) -> str:
    is_whole = abs(float(number)) < 1e21 and number % 1 == 0
    return number_text(int(number) if is_whole else float(number))

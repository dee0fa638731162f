"""Varied valid rows with real values, from the rules alone.

A solver picks each row's states, cells are drawn inside them, and `tied/` meets the rules across columns. Then the rows
are checked, and any that is invalid or repeats a key is made up for.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from random import Random
from typing import Any

import numpy as np
import pandas as pd

from psddlogic.arrays import Flags, Indices, Offsets
from psddlogic.checking.check import checked_columns
from psddlogic.checking.verdicts import RowChecker
from psddlogic.circuits.rows import Rows
from psddlogic.columns.column import Column, Span
from psddlogic.columns.example_numbers import NumberDrawer
from psddlogic.columns.kinds.text import TextKind
from psddlogic.columns.plain_numbers import python_number
from psddlogic.columns.values import CellReader
from psddlogic.compiler.budget import Clock
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import RuleError, TooLargeError, listing, plural
from psddlogic.logic.combination import as_formula
from psddlogic.logic.components import components
from psddlogic.logic.formula import DECLARATIONS, Formula
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.models.tied.settling import settle
from psddlogic.reasoning.backbone import possible_literals
from psddlogic.reasoning.choices import choices_in
from psddlogic.reasoning.explanation import refusal
from psddlogic.reasoning.patterns import fitting_cell
from psddlogic.reasoning.problem import SEARCHING, Problem
from psddlogic.reasoning.rows import numbers_of
from psddlogic.reasoning.variety import varied_rows
from psddlogic.tables.memory import FrameBatch
from psddlogic.tables.row_values import RowValues, to_frame

MOST_CELLS = 100_000_000
_BATCH_BITS = 1 << 25
_FEWEST_ROWS = 200  # In a batch that must find the last few rows.
_IDLE_BATCHES = 10  # After so many full batches with no new row, there is taken to be none.
_UNNAMED = 5  # The number of further values in a column of categories that the rules leave open.
_SHORT_UNITS = ("hours", "minutes", "seconds", "clock")


def examples(compiled: CompiledRules, n: int, given: Any, rng: np.random.Generator) -> pd.DataFrame:
    """`n` valid rows with an event, in which no key repeats."""
    if n * len(compiled.schema.columns) > MOST_CELLS:
        raise TooLargeError(f"{n:,} examples would pass the limit of {MOST_CELLS:,} cells. Ask for fewer at a time.")
    try:
        return _made(_Maker(compiled, given, n, rng, heeds_warnings=True), n)
    except _TooFewError:
        if compiled.rules.warnings is None:
            raise
    return _made(_Maker(compiled, given, n, rng, heeds_warnings=False), n)


class _TooFewError(RuleError):
    """Draws have stopped giving new valid rows."""


def _made(maker: _Maker, n: int) -> pd.DataFrame:
    """`n` rows, from as many batches as that takes. The budget is for the time without a new row."""
    most = min(max(n, _FEWEST_ROWS), _BATCH_BITS // (maker.problem.schema.n_bits + 1) + 1)
    frames, n_rows, n_idle, surplus, clock = list[pd.DataFrame](), 0, 0, 1, maker.problem.clock
    while n_rows < n or not frames:
        size = min(surplus * (n - n_rows), most) or 1
        frames.append(maker.rows(size))
        n_rows += len(frames[-1])
        surplus *= 1 + (len(frames[-1]) < size)
        n_idle, clock = (0, Clock(clock.budget, SEARCHING)) if len(frames[-1]) else (n_idle + (size == most), clock)
        clock.check()
        if n_idle == _IDLE_BATCHES:
            keys = listing(map(repr, maker.problem.rules.keys))
            cause = f"further draws repeat the keys of {keys}" if keys and n_rows else "further draws break the rules"
            raise _TooFewError(f"Only {plural(n_rows, 'row')} of {n:,} could be made: {cause}.")
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)[:n]


def _with_all_columns(rules: RuleSet) -> RuleSet:
    """The rules over the columns of their keys and warnings too, which `check` asks for. No warning allows a gap."""
    blank = {column.name for column in rules.schema.columns if column.blank}
    return rules.with_schema(Schema(tuple(replace(c, blank=c.name in blank) for c in checked_columns(rules).columns)))


def _landmarks(problem: Problem) -> dict[int, list[float]]:
    """For each column that is compared with others, the bounds of those on its scale, and their numbers in one row."""
    witness, landmarks = numbers_of(problem, problem.model(), {}, problem.clock), {}
    for group in problem.theory.groups if problem.theory else ():
        columns = {index: column for index in group if (column := problem.schema.columns[index]).kind == "numeric"}
        for index, column in columns.items():
            alike = [other for other in columns.values() if other.scale == column.scale]
            landmarks[index] = [float(witness[other.name]) for other in alike]
            landmarks[index] += [cut.number for other in alike for cut in other.cuts]
    return landmarks


def _compared_in(atom: Formula) -> list[str]:
    return atom.columns() if atom.gates[-1].op == "relation" else []


def _tied_parts(rules: RuleSet) -> list[dict[str, Formula]]:
    """The groups of rules that share no column and compare numbers or text. Each is far easier to meet alone."""
    compared = {name for atom in rules.theory_atoms for name in _compared_in(atom)}
    compared = {name for name in compared if rules.schema.column(name).kind != "boolean"}
    parts = (
        [formula.part(part) for formula in rules.formulas.values() for part in formula.conjuncts()] if compared else []
    )
    parts = [part for part in parts if part.gates[-1].op not in DECLARATIONS]
    groups = ([parts[position] for position in group] for group in components([part.columns() for part in parts]))
    tied = (group for group in groups if any(compared.intersection(part.columns()) for part in group))
    return [{str(number): part for number, part in enumerate(group)} for group in tied]


def _mend_long_numbers(frame: pd.DataFrame, column: Column, states: Indices) -> None:
    """Put in the values that the rules name, where those have more digits than a float holds."""
    points = ((state, span) for state, span in enumerate(column.states) if isinstance(span, Span) and span.is_point)
    for state, span in points if any(abs(cut.number) > 2**53 for cut in column.cuts) else ():
        frame[column.name] = frame[column.name].astype(object).mask(states == state, span.low.number)


class _Maker:
    """Makes batches of rows."""

    def __init__(
        self, compiled: CompiledRules, given: Any, n: int, rng: np.random.Generator, heeds_warnings: bool
    ) -> None:
        rules = _with_all_columns(compiled.rules)
        choices, clock = choices_in(given, rules), Clock(compiled.budget, SEARCHING)
        formulas = [choice.formula for choice in choices]
        warnings = rules.warnings.formulas.items() if rules.warnings and heeds_warnings else ()
        wishes = [as_formula(RuleSet({name: formula}, rules.schema), rules.schema) for name, formula in warnings]
        self.problem = problem = Problem(CompiledRules(rules), [*formulas, *wishes], clock, exact=False)
        nodes = [problem.sides(formula)[1] for formula in formulas]
        if not problem.satisfiable(nodes):
            raise refusal(problem, choices)
        for wish in wishes:
            if problem.satisfiable([*nodes, problem.sides(wish)[1]]):
                formulas.append(wish)
                nodes.append(problem.sides(wish)[1])
        problem.satisfiable(nodes)  # Its row gives the landmarks.
        landmarks, is_possible = _landmarks(problem), possible_literals(problem, nodes)
        self._bits: Iterator[Flags] = varied_rows(problem, nodes, is_possible, rng)
        self._rng, self._text_rng, self._n_made = rng, Random(int(rng.integers(2**63))), 0
        self._schema = schema = problem.rules.schema
        evidence = {f"\0{number}": formula for number, formula in enumerate(formulas)}
        self._compiled = CompiledRules(replace(problem.rules, formulas={**rules.binding, **evidence}), compiled.budget)
        self._keyed = {name for key in rules.keys.values() for name in key}
        self._keys: dict[tuple[str, ...], set[tuple[Any, ...]]] = {key: set() for key in rules.keys.values()}
        self._tied, atoms = _tied_parts(self._compiled.rules), self._compiled.rules.theory_atoms
        timed = {
            name for atom in atoms if any(gate.op in _SHORT_UNITS for gate in atom.gates) for name in atom.columns()
        }
        self._drawers = {
            index: NumberDrawer(
                column,
                np.flatnonzero(is_possible[schema.state_literals(index)]).tolist(),
                landmarks.get(index, []),
                n_values=max((math.ceil(n ** (1 / len(key))) for key in self._keys if column.name in key), default=0),
                has_clock=column.name in timed,
            )
            for index, column in enumerate(schema.columns)
            if column.kind == "numeric"
        }

    def rows(self, n: int) -> pd.DataFrame:
        """Those of `n` more rows that are valid, and have new keys."""
        bits = np.array(list(islice(self._bits, n))).reshape(n, self.problem.schema.n_bits)
        packed, columns = Rows.from_bits(bits[:, : self._schema.n_bits].astype(np.int8)), list(self._schema.columns)
        values = RowValues([self._schema.unpack(packed, index) for index in range(len(columns))], {})
        shared = list(self._schema.codes)
        for index, column in enumerate(columns):
            if column.kind == "numeric":
                columns[index] = replace(column, density=self._drawers[index].density)
                values.numbers[index] = self._numbers(index, values.states[index], bits)
            elif column.kind == "categorical" and (values.states[index] == len(column.categories)).any():
                columns[index], values.states[index] = self._with_texts(index, values.states[index], bits, shared)
        self._n_made += n
        schema = Schema(tuple(columns))
        for formulas in self._tied:
            self._settle(RuleSet(formulas, schema), values, bits)
        frame = to_frame(values, schema) if columns else pd.DataFrame(index=range(n))
        for index in self._drawers:
            _mend_long_numbers(frame, columns[index], values.states[index])
        if self._drawers or self.problem.theory:
            frame = frame[~RowChecker(self._compiled, blames=False).invalid(FrameBatch(frame))]
        return frame[self._have_new_keys(frame)] if self._keys else frame

    def _settle(self, rules: RuleSet, values: RowValues, bits: Flags) -> None:
        """Make rows meet some rules across columns. A row that is drawn again keeps its states."""
        drawn, free = values.take(np.arange(values.n)), np.ones((len(values.states), values.n), np.bool_)
        compared = {rules.schema.index(name) for atom in rules.theory_atoms for name in _compared_in(atom)}

        def redraw(rows: Offsets) -> RowValues:
            fresh = drawn.take(rows)
            for index in sorted(compared & self._drawers.keys()):
                fresh.numbers[index] = self._numbers(index, fresh.states[index], bits[rows])
            return fresh

        settle(CompiledRules(rules, self._compiled.budget), values, free, redraw, self._rng, central=False)

    def _numbers(self, index: int, states: Indices, bits: Flags) -> Any:
        """A number in each state, which suits any patterns."""
        column, numbers = self._schema.columns[index], self._drawers[index].draw(states, self._rng)
        for row in np.flatnonzero(~np.isnan(numbers)) if index in self.problem.patterns.atoms else ():
            first = python_number(column, int(numbers[row]) if numbers[row].is_integer() else float(numbers[row]))
            cell = fitting_cell(
                column, states[row], self.problem.patterns.truths(index, bits[row]), first, self._text_rng
            )
            numbers[row] = numbers[row] if cell is None else CellReader(column).number(cell)
        return numbers

    def _with_texts(self, index: int, states: Indices, bits: Flags, shared: list[str]) -> tuple[Column, Indices]:
        """The column with a real text in place of each OTHER, as further categories, and the states in it.

        Columns that are compared with others take one another's texts too, which are in `shared`.
        """
        column, theory = self._schema.columns[index], self.problem.theory
        is_compared = theory is not None and column.name in theory.valued
        is_distinct = column.name in self._keyed or column.declared.kind in ("text", "identifier")
        texts = []
        for row in np.flatnonzero(states == len(column.categories)).tolist():
            serial = self._n_made + row + 1 if is_distinct else self._text_rng.randint(1, _UNNAMED)
            first, truths = (
                f"{'value' if is_compared else column.name.strip()} {serial}",
                self.problem.patterns.truths(index, bits[row]),
            )
            texts.append(str(fitting_cell(column, len(column.categories), truths, first, self._text_rng) or first))
        if is_compared:
            shared += texts
        finer = replace(
            column, categories=tuple(dict.fromkeys([*column.categories, *(shared if is_compared else texts)]))
        )
        moved = np.where(states > len(column.categories), len(finer.states) - 1, states).astype(np.int32)
        moved[states == len(column.categories)] = [finer.positions[text] for text in texts]
        return finer, moved

    def _have_new_keys(self, frame: pd.DataFrame) -> Flags:
        """Which rows repeat no key of an earlier one."""
        cells = {}
        for name in self._keyed:
            column = self._schema.column(name)
            key_of = TextKind.of(column).key if column.kind == "categorical" else str
            cells[name] = [None if pd.isna(cell) else key_of(cell) for cell in frame[name]]
        is_new = np.zeros(len(frame), np.bool_)
        for row in range(len(frame)):
            keys = [(seen, tuple(cells[name][row] for name in names)) for names, seen in self._keys.items()]
            is_new[row] = not any(key in seen and None not in key for seen, key in keys)
            for seen, key in keys if is_new[row] else ():
                seen.add(key)
        return is_new

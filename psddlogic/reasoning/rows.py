"""A solver's answer as a row of real values."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from random import Random
from typing import Any

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.checking.grouping import members
from psddlogic.checking.reports.violations import cell_text, plain
from psddlogic.circuits.literals import literal_of
from psddlogic.columns.column import OTHER, Span
from psddlogic.columns.plain_numbers import as_plain, python_number, usual_range
from psddlogic.columns.values import CellReader
from psddlogic.compiler.budget import Clock
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import TooLargeError
from psddlogic.logic.schema import Schema
from psddlogic.reasoning.patterns import fitting_cell, plain_cell
from psddlogic.reasoning.problem import Problem


def plain_literals(schema: Schema) -> Offsets:
    """The literals of the plainest row: false, the first named value, and the number that starts the usual range."""
    bits = np.zeros(schema.n_bits, np.int64)
    for index, column in enumerate(schema.columns):
        if schema.is_one_hot(index):
            state = CellReader(column).span_of(usual_range(column)[0]) if column.kind == "numeric" else 0
            bits[schema.first_bits[index] + state] = 1
    literals: Offsets = literal_of(np.arange(schema.n_bits), bits)
    return literals


def numbers_of(
    problem: Problem, bits: Flags, fixed: Mapping[str, Fraction], clock: Clock | None
) -> dict[str, Fraction]:
    """Numbers for the valued columns that suit a row's bits, given some of them."""
    if problem.theory is None or not problem.theory.groups:
        return {}
    tied = np.array(problem.schema.bits_of(index for group in problem.theory.groups for index in group))
    return problem.lazy.arithmetic.numbers(problem.lazy.literals(bits, tied), fixed, clock)


def row_of(problem: Problem, bits: Flags, fixed: Mapping[str, Fraction], clock: Clock | None) -> dict[str, Any]:
    """The row with some bits and some numbers."""
    schema, numbers = problem.rules.schema, numbers_of(problem, bits, fixed, clock)
    # Columns of text that are compared have codes for numbers. Equal codes must get equal text.
    by_code: dict[Fraction, Any] = {Fraction(code): category for category, code in schema.codes.items()}
    texts = (problem.patterns.joint_texts(bits) if problem.patterns.compared else None) or {}
    row: dict[str, Any] = {}
    for index, state in enumerate(schema.unpack_row(bits[: schema.n_bits].view(np.int8))):
        column = schema.columns[index]
        cell, number = plain_cell(column, state), numbers.get(column.name)
        if number is not None and isinstance(column.states[state], Span):
            cell = python_number(column, as_plain(number))
        elif number is not None and column.states[state] is OTHER:
            n_unnamed = len(by_code) - len(schema.codes)
            cell = texts.get(index) or by_code.setdefault(number, f"{OTHER} {n_unnamed + 1}" if n_unnamed else cell)
        row[column.name] = fitting_cell(column, state, problem.patterns.truths(index, bits), cell, Random(0))
    if problem.theory is not None and not _is_valid(problem, row):
        if doubtful := (1 << len(problem.theory.atoms)) - 1 & ~problem.theory.linear:
            raise problem.undecidable(members(doubtful))
        raise TooLargeError("The row that was found needs more digits than a float has, or a date past the year 9999.")
    return row


def cells_text(row: Mapping[str, Any]) -> str:
    """Some cells as `name=value`, as reports show them."""
    return ", ".join(f"{name}={cell_text(plain(cell))}" for name, cell in row.items())


def _is_valid(problem: Problem, row: dict[str, Any]) -> bool:
    """Whether `check` passes a row. The solvers may know only part of a rule, and their numbers have been rounded."""
    from psddlogic.checking.verdicts import RowChecker
    from psddlogic.tables.io.source import open_table

    table = open_table({name: [cell] for name, cell in row.items()}, problem.rules.schema, quiet=True)
    checker = RowChecker(CompiledRules(problem.written.with_schema(problem.rules.schema)), blames=False)
    return not any(checker.invalid(batch).any() for batch in table.batches())

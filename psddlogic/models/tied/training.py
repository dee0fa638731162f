"""Training data under rules with theory atoms: which rows break them, and what their columns need to be modelled."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.checking.prepared_rules import prepared_rules
from psddlogic.checking.theory.solving import defined_value, defining_side
from psddlogic.checking.verdicts import RowChecker, broken_rules
from psddlogic.columns.column import Column
from psddlogic.columns.kinds import QUANTITIES
from psddlogic.columns.parsing import as_text, category_key, is_empty
from psddlogic.columns.patterns import has, matches
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import DataError
from psddlogic.logic.components import merged_sets
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.logic.terms import PATTERNS
from psddlogic.repair.prices import Prices
from psddlogic.repair.repairer import Repairer
from psddlogic.tables.describing import DescribedColumn
from psddlogic.tables.editing import edit
from psddlogic.tables.inference import InferredSchema, as_categories
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table
from psddlogic.tables.values import ValuedRows, Values, shortest_decimals


class Screened(NamedTuple):
    """A table after any repair, the rows that are still invalid, and those that were repaired."""

    table: Table
    invalid: Flags
    repaired: Flags


class _Edited(Table):
    """The batches of a table after some of its cells were changed, in memory."""

    def __init__(self, origin: Table, batches: Sequence[Batch]) -> None:
        self._origin, self._batches = origin, batches
        self.names, self.label, self.is_text, self.stated = origin.names, origin.label, origin.is_text, origin.stated
        self.optional = origin.optional

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Batch]:
        return iter(self._batches)

    def all_lines(self) -> Iterator[int] | None:
        return self._origin.all_lines()


def screened(compiled: CompiledRules, table: Table, repairs: bool) -> Screened | None:
    """A table as all of the rules judge it. None if they have no theory atoms, since its states are then enough."""
    if not compiled.rules.theory_atoms:
        return None
    rules = compiled.as_written
    checker = RowChecker(rules, blames=False)
    table = _with_derived_columns(checker, table)
    invalid = np.concatenate(list(map_batches(table, checker.invalid, rules.schema.names)))
    if not repairs or not invalid.any():
        return Screened(table, invalid, np.zeros_like(invalid))
    rules = CompiledRules(replace(rules.rules, locked=compiled.rules.locked), rules.budget)
    repairer = Repairer(rules, Prices.equal(rules.rules), (), None)
    batches = [repaired.batch for repaired in repairer.batches(table, "Correct the rule, or repair the table first.")]
    left = np.concatenate([checker.invalid(batch, requires=False) for batch in batches])
    return Screened(batches[0] if isinstance(table, Batch) else _Edited(table, batches), left, invalid & ~left)


def _with_derived_columns(checker: RowChecker, table: Table) -> Table:
    """The table with each column of no values worked out, if an equality has it alone on one side."""
    rules, prepared = checker.compiled.rules, checker.prepared
    definitions = {
        name: atom
        for atom in rules.theory_atoms
        for name in atom.columns()
        if atom in rules.equalities
        and rules.schema.by_name[name].kind == "numeric"
        and not rules.schema.by_name[name].blank
        if defining_side(atom, name) is not None
    }

    def without_values(batches: Iterable[Batch], names: Set[str]) -> Set[str]:
        for piece in (piece for batch in batches for piece in prepared.encode(batch)):
            assert isinstance(piece.rows, ValuedRows)
            if not (names := {name for name in names if np.isnan(piece.rows.values[name].numbers).all()}):
                break
        return names

    def derived(batch: Batch, names: Set[str]) -> Batch:
        pieces, edits = [cast("ValuedRows", piece.rows) for piece in prepared.encode(batch)], {}
        for name in names:
            assert prepared.theory is not None
            with np.errstate(all="ignore"):
                solutions = filter(None, (defined_value(prepared.theory, definitions[name], name, p) for p in pieces))
                numbers = np.concatenate([shortest_decimals(*solution) for solution in solutions])
            rows = np.flatnonzero(np.isfinite(numbers))
            edits[rules.schema.by_name[name]] = rows, Values.of(numbers[rows])
        return edit(batch, {}, edits)

    empty = definitions and without_values(table.batches(rules.schema.names), definitions.keys())
    while empty:  # One such column may follow from another.
        batches = [derived(batch, empty) for batch in table.batches()]
        table, left = (
            batches[0] if isinstance(table, Batch) else _Edited(table, batches),
            without_values(batches, empty),
        )
        empty = left if left != empty else set()
    return table


def rules_broken(compiled: CompiledRules, table: Table, rows: Offsets) -> list[list[str]]:
    """For a few ascending rows of a table, the rules that each breaks."""
    rules, by_row, start = compiled.as_written, list[list[str]](), 0
    for batch in table.batches(rules.schema.names):
        for piece in prepared_rules(rules).encode(batch):
            in_piece = rows[(start <= rows) & (rows < start + piece.rows.n)]
            if len(in_piece):
                by_row += broken_rules(rules, piece.rows.take(in_piece - start))
            if len(by_row) == len(rows):
                return by_row
            start += piece.rows.n
    return by_row


def agreeing_kinds(rules: RuleSet, described: dict[int, DescribedColumn]) -> dict[int, DescribedColumn]:
    """The columns, with those as labels that are in a pattern, or are compared with a column of another kind."""
    kinds = {each.column.name: each.description.kind for each in described.values()}
    labels = patterned_columns(rules)
    for group in _compared(rules, ("==", "!=")):
        if group & labels or len({"number" if kinds[name] == "integer" else kinds[name] for name in group}) > 1:
            labels |= group
    agreeing = dict(described)
    for position, each in described.items():
        if each.column.name in labels and each.column.kind == "categorical":
            agreeing[position] = as_categories(each, ("integer", *QUANTITIES), otherwise="identifier")
    return agreeing


def patterned_columns(rules: RuleSet) -> set[str]:
    """The names of the columns in a pattern."""
    return {gate.column for atom in rules.theory_atoms for gate in atom.gates if gate.op in PATTERNS}


def for_theory_atoms(rules: RuleSet, inferred: InferredSchema, data: Screened) -> InferredSchema:
    """The columns to model, with what a draw needs to meet the theory atoms."""
    patterned, groups = patterned_columns(rules), _compared(rules, ("==", "!="))
    columns, closed = dict(inferred.schema.by_name), inferred.closed
    kinds = [(group, {columns[name].kind for name in group}) for group in groups]
    for group in (group for group, of_group in kinds if of_group == {"boolean", "categorical"}):
        columns |= {name: _as_categorical(columns[name]) for name in group}
    for name in sorted(patterned.union(*groups)):
        column = columns[name]
        if column.kind == "categorical" and (column.blank or name in rules.required_columns) and not column.categories:
            made_up = stand_in(rules, name, data.table, ~data.invalid) if name in patterned else (name,)
            columns[name] = replace(column, categories=made_up)
    for group in _compared(rules, ("==",)):
        columns |= _with_shared_categories([columns[name] for name in sorted(group)], closed)
    for name in (name for atom in rules.theory_atoms for name in atom.columns()):
        if columns[name].kind == "numeric" and not columns[name].density:
            raise DataError(
                f"A rule computes with column {name!r}, but no valid row has a number there. Leave that rule out."
            )
    return inferred._replace(schema=rules.with_schema(Schema(tuple(columns.values()))).schema_with_bounds)


def _compared(rules: RuleSet, relations: Collection[str]) -> list[set[str]]:
    """Groups of columns that are only said to be equal or to differ, so that their cells decide their kind."""
    pairs = [
        set(atom.bare_columns(gate))
        for atom in rules.theory_atoms
        for gate in atom.gates
        if gate.op == "relation" and gate.data in relations
    ]
    categorical = {column.name for column in rules.schema.columns if column.kind == "categorical"}
    return merged_sets([pair for pair in pairs if len(pair) == 2 and pair <= categorical])


def _as_categorical(column: Column) -> Column:
    if column.kind != "boolean":
        return column
    return replace(column, kind="categorical", categories=column.labels or ("False", "True"), labels=None)


def _with_shared_categories(columns: Sequence[Column], closed: Collection[str]) -> dict[str, Column]:
    """Columns that may have to be equal, each with the categories of the others too."""
    spellings = {category_key(category): category for column in columns for category in column.categories}
    widened = {}
    for column in (column for column in columns if column.kind == "categorical" and column.name not in closed):
        keys = set(map(category_key, column.categories))
        more = (category for key, category in spellings.items() if key not in keys)
        widened[column.name] = replace(column, categories=(*column.categories, *more))
    return widened


def stand_in(rules: RuleSet, name: str, table: Table, is_valid: Flags) -> tuple[str, ...]:
    """A made-up value that a column's patterns judge as they do most of its valid cells. None, if it has no such cell.

    It starts as one of those cells, and loses every character that the patterns can do without.
    """
    gates = {gate for atom in rules.theory_atoms for gate in atom.gates if gate.op in PATTERNS and gate.column == name}

    def truths(values: Sequence[Any]) -> Flags:
        return np.array([(matches if op == "matches" else has)(values, text) for op, _, (_, text) in sorted(gates)])

    texts, start = list[str](), 0
    for batch in table.batches([name]):
        cells = batch.values(name, np.flatnonzero(is_valid[start : start + batch.n]))
        if texts := [as_text(cell) for cell in cells if not is_empty(cell)][:1000]:
            break
        start += batch.n
    else:
        return ()
    kinds, firsts, counts = np.unique(truths(texts), axis=1, return_index=True, return_counts=True)
    wanted, text = kinds[:, counts.argmax()], texts[firsts[counts.argmax()]]
    for place in reversed(range(len(text))):
        options = [text[:place] + new + text[place + 1 :] for new in ("", *"01xXaA", text[place])]
        is_alike = (wanted == truths(options).T).all(axis=1)
        text = next(option for option, flag in zip(options, is_alike, strict=True) if flag and not is_empty(option))
    return (text.strip(),)

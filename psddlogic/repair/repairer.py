"""The cheapest change that makes each invalid row of a table valid."""

from __future__ import annotations

from collections.abc import Container, Iterator
from functools import cache, partial, reduce
from itertools import repeat
from operator import add, itemgetter
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Indices, Offsets
from psddlogic.checking.verdicts import RowChecker, broken_rules
from psddlogic.circuits.rows import Rows
from psddlogic.columns.column import Column
from psddlogic.columns.misspelling import Vocabulary
from psddlogic.columns.parsing import as_text
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import listing
from psddlogic.logic.state_text import describe
from psddlogic.logic.text import quote_name
from psddlogic.repair.cheapest import RepairedRows, RowRepairer
from psddlogic.repair.faulty_rules import FaultyRuleSigns
from psddlogic.repair.prices import Prices
from psddlogic.repair.summary import SHOWN, Change, RepairedBatch
from psddlogic.tables.editing import differences, edit
from psddlogic.tables.encoding import Piece
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table


class TieBreaker(Protocol):
    """What chooses among equally cheap repairs. `models/preference.py` does it with a model."""

    def evidence(self, batch: Batch) -> Rows:
        """A batch's rows, over the columns that it needs."""

    def improved(self, evidence: Rows, rows: Rows, targets: Rows) -> Rows:
        """For each invalid row, a valid one that it prefers to the target and that costs no more."""


class Repairer:
    """Repairs tables batch by batch, under one set of rules and options."""

    def __init__(
        self, compiled: CompiledRules, prices: Prices, priced: Container[str], preference: TieBreaker | None
    ) -> None:
        """`priced` has the folded names of the columns that the user gave a cost."""
        self._compiled, self._checker, self._prices = compiled, RowChecker(compiled), prices
        self._priced, self._preference = priced, preference
        self._vocabularies: dict[str, Vocabulary] = {}

    def batches(self, table: Table) -> Iterator[RepairedBatch]:
        """Each batch after repair, with rows counted from the start of the table.

        After the last, it raises if the changes suggest that a rule is wrong, and not the data.
        """
        offset, signs = 0, None
        for (batch, changes, unrepaired, reasons), more in map_batches(table, self._repair_batch):
            changes = [Change(change.row + offset, *change[1:]) for change in changes] if offset else changes
            yield RepairedBatch(batch, changes, [row + offset for row in unrepaired], reasons)
            offset, signs = offset + batch.n, more if signs is None else signs + more
        if signs is not None:
            advice = "Nothing was changed. Correct the rule or, to repair these rows anyway, give the column a cost."
            signs.refuse(self._checker.prepared.needed, advice, self._priced)

    def _repair_batch(self, batch: Batch) -> tuple[RepairedBatch, FaultyRuleSigns]:
        """One batch after repair, with rows counted from its own start."""
        evidence = self._preference and cache(partial(self._preference.evidence, batch))
        found: dict[Column, list[_Edit]] = {}
        unrepaired, reasons, all_signs = list[int](), list[str](), []
        for piece in self._checker.prepared.encode(batch):
            verdicts = self._checker.decide(piece.rows)
            invalid = verdicts.invalid | piece.any_unreadable()
            changed = invalid.copy()
            if invalid.any():
                positions, before = piece.start + np.flatnonzero(invalid), piece.take(invalid)
                after = self._repaired(before, evidence().take(positions) if evidence else None)
                for column, each in self._edits(before, after, positions):
                    found.setdefault(column, []).append(each)
                changed[invalid] = ~after.unrepaired
                unrepaired += positions[after.unrepaired].tolist()
                reasons += self._reasons(before.take(np.flatnonzero(after.unrepaired)[: SHOWN - len(reasons)]))
            all_signs.append(FaultyRuleSigns.of(self._checker.prepared, piece, verdicts, changed))
        joined = {column: _Edit(*map(np.concatenate, zip(*parts, strict=True))) for column, parts in found.items()}
        edited, changes = edit(batch, {column: (at, new) for column, (at, new, _) in joined.items()}), list[Change]()
        for column, (at, _, allowed) in joined.items():
            name = batch.names[batch.find([column.name])[0]]
            changes += map(Change, at.tolist(), repeat(name), batch.values(name, at), edited.values(name, at), allowed)
        return RepairedBatch(edited, sorted(changes, key=itemgetter(0)), unrepaired, reasons), reduce(add, all_signs)

    def _repaired(self, piece: Piece, evidence: Rows | None) -> RepairedRows:
        """Invalid rows after their cheapest repair. `evidence` is the same rows as the model reads them."""
        schema, prefer = self._compiled.schema, None
        unreadable = {schema.index(name): flags for name, flags in piece.unreadable.items()}
        respelt = schema.with_states(piece.rows, corrected) if (corrected := self._corrections(piece)) else None
        if self._preference is not None and evidence is not None:
            prefer = partial(self._preference.improved, evidence)
        return RowRepairer(self._compiled, self._prices).repair(piece.rows, unreadable, respelt, prefer)

    def _corrections(self, piece: Piece) -> dict[int, Indices]:
        """By column, the states with each near spelling of a named value read as that value."""
        found, schema = {}, self._compiled.schema
        for name, old in piece.states.items():
            column = schema.columns[index := schema.index(name)]
            if column.categories and not self._prices.locked[index] and (other := old == len(column.categories)).any():
                cells, near = piece.cells[name].pick(np.flatnonzero(other)), cache(self._vocabulary(column).near)
                meant = [column.positions.get(near(as_text(cell)) or "", len(column.categories)) for cell in cells]
                if min(meant) < len(column.categories):
                    found[index] = old.astype(np.int32)
                    found[index][other] = meant
        return found

    def _vocabulary(self, column: Column) -> Vocabulary:
        if column.name not in self._vocabularies:
            self._vocabularies[column.name] = Vocabulary(column.categories)
        return self._vocabularies[column.name]

    def _edits(self, before: Piece, after: RepairedRows, positions: Offsets) -> Iterator[tuple[Column, _Edit]]:
        """The changed cells of each column."""
        schema = self._compiled.schema
        edits = differences(schema, before.rows, after.rows)
        found = {column.name: rows for column, (rows, _) in edits.items()}
        for name, flags in before.unreadable.items():
            found[name] = np.union1d(found.get(name, np.empty(0, np.int64)), np.flatnonzero(flags & ~after.unrepaired))
        for index in sorted(schema.index(name) for name, rows in found.items() if len(rows)):
            column = schema.columns[index]
            rows = found[column.name]
            new = schema.unpack(after.rows, index)[rows] if column.name in before.unreadable else edits[column][1]
            allowed = np.full(len(rows), None, object)
            if (emptied := new == UNKNOWN).any():
                distinct, inverse = np.unique(after.allowed[index][rows[emptied]], axis=0, return_inverse=True)
                texts = [describe(column, np.flatnonzero(flags).tolist()) for flags in distinct]
                allowed[emptied] = [texts[kind] for kind in inverse.ravel().tolist()]
            yield column, _Edit(positions[rows], new, allowed)

    def _reasons(self, piece: Piece) -> Iterator[str]:
        """What is wrong with each of some rows, with the empty cells in the rules that it breaks."""
        schema, formulas = self._compiled.schema, self._compiled.rules.formulas
        for row, rules in enumerate(broken_rules(self._compiled, piece.rows) if piece.rows.n else ()):
            names = dict.fromkeys(name for rule in rules for name in formulas[rule].columns())
            columns = (schema.columns[schema.index(name)] for name in names)
            blanks = [c.name for c in columns if c.blank and piece.states[c.name][row] == len(c.states) - 1]
            parts = [*piece.encoded(schema).faults(row), *(f"{quote_name(name)} is empty" for name in blanks[:5])]
            yield "; ".join([*parts, *([f"it breaks {listing(map(repr, rules))}"] if rules else [])])


class _Edit(NamedTuple):
    """Some rows, their new states in one column, and the text of what is allowed where a cell is emptied."""

    rows: Offsets
    states: NDArray[Any]
    allowed: NDArray[Any]

"""The cheapest change that makes each invalid row of a table valid."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial, reduce
from operator import add
from typing import Any, Protocol, cast

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags, Floats, Indices, Offsets
from psddlogic.checking.keys import repeated_rows
from psddlogic.checking.prepared_rules import prepared_rules
from psddlogic.checking.verdicts import RowChecker, broken_rules
from psddlogic.circuits.rows import Rows
from psddlogic.columns.column import Column
from psddlogic.columns.misspelling import Vocabulary
from psddlogic.columns.parsing import as_text
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import listing
from psddlogic.logic.state_text import describe
from psddlogic.logic.text import quote_name
from psddlogic.repair.alternatives import Swaps, confirmed, possible_swaps
from psddlogic.repair.cheapest import RepairedRows, RowRepairer
from psddlogic.repair.deduction import Hints
from psddlogic.repair.edits import ColumnEdit, applied
from psddlogic.repair.faulty_rules import FaultyRuleSigns
from psddlogic.repair.prices import Guesser, Prices
from psddlogic.repair.summary import SHOWN, RepairedBatch, Why
from psddlogic.repair.tied import TiedRepairer
from psddlogic.tables import column_formats
from psddlogic.tables.editing import differences
from psddlogic.tables.encoding import Piece
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table
from psddlogic.tables.values import ValuedRows, Values

_ADVICE = "Nothing was changed. Correct the rule or, to repair these rows anyway, give the column a cost."


class TieBreaker(Protocol):
    """What chooses among equally cheap repairs. `models/preference.py` does it with a model."""

    prices: Prices  # Those of the repair, with the moves to numbers that it can supply.

    def evidence(self, batch: Batch) -> Rows:
        """A batch's rows, over the columns that it needs."""

    def improved(self, evidence: Rows, rows: Rows, targets: Rows) -> tuple[Rows, dict[int, Indices]]:
        """For each invalid row, a valid one that costs no more than its target. By column, the values that it chose."""

    def scores(self, evidence: Rows, rows: Offsets, column: Column, state: int) -> Floats:
        """The log probability of some of the rows, if a column had one of its named values."""

    def guesser(self, batch: Batch) -> Guesser:
        """What offers numbers for those cells of a batch that may not be empty."""


def split_rules(compiled: CompiledRules) -> tuple[CompiledRules, CompiledRules | None]:
    """The rules that can be compiled, and any that are tied to a theory atom. The two share no column."""
    prepared = prepared_rules(compiled)
    if prepared.theory is None:
        return compiled, None
    tied = {prepared.names[rule]: prepared.formulas[rule] for rule in prepared.theory.tied}
    others = {name: formula for name, formula in compiled.rules.binding.items() if name not in tied}
    return compiled.for_rules(replace(compiled.rules, formulas=others)), compiled.for_rules(
        replace(compiled.rules, formulas=tied)
    )


class Repairer:
    """Repairs tables batch by batch, under one set of rules and options."""

    def __init__(
        self,
        compiled: CompiledRules,
        prices: Prices,
        priced: Container[str],
        prefer: Callable[[CompiledRules], TieBreaker] | None,
    ) -> None:
        """`priced` has the folded names of the columns that the user gave a cost. `prefer` makes a tie breaker."""
        self._compiled, self._checker, self._prices = compiled, RowChecker(compiled, blames=False), prices
        self._compilable, tied = split_rules(compiled)
        self._compilable_checker = RowChecker(self._compilable)
        self._tied = None if tied is None else TiedRepairer(tied, prices)
        self._priced, self._preference = priced, prefer and prefer(self._compilable)
        if self._preference is not None:
            self._prices = self._preference.prices
        self._vocabularies: dict[str, Vocabulary] = {}

    def batches(self, table: Table, advice: str = _ADVICE) -> Iterator[RepairedBatch]:
        """Each batch after repair, with rows counted from the start of the table.

        After the last, it raises with the `advice` if the changes suggest that a rule is wrong, and not the data.
        """
        offset, signs = 0, None
        for (batch, changes, unrepaired, reasons), more in self._repaired_batches(table):
            changes = [change._replace(row=change.row + offset) for change in changes] if offset else changes
            yield RepairedBatch(batch, changes, [row + offset for row in unrepaired], reasons)
            offset, signs = offset + batch.n, more if signs is None else signs + more
        if signs is not None:
            signs.refuse(self._checker.prepared.needed, advice, self._priced)

    def _repaired_batches(self, table: Table) -> Iterator[tuple[RepairedBatch, FaultyRuleSigns]]:
        repeated = repeated_rows(table, self._compiled.rules.keys, self._checker.prepared.needed)
        if not any(map(len, repeated.values())):
            yield from map_batches(table, partial(self._repaired_batch, repeated={}))
            return
        start = 0
        for batch in table.batches():  # In order, since only that tells which rows of the table a batch has.
            ends = [start, start + batch.n]
            yield self._repaired_batch(
                batch, {key: rows[slice(*rows.searchsorted(ends))] - start for key, rows in repeated.items()}
            )
            start += batch.n

    def _repaired_batch(
        self, batch: Batch, repeated: Mapping[str, Offsets], spared: Offsets | None = None
    ) -> tuple[RepairedBatch, FaultyRuleSigns]:
        """One batch after repair, with rows counted from its own start. The `repeated` and `spared` are left alone."""
        evidence = self._preference and cache(partial(self._preference.evidence, batch))
        guess, suits = self._preference and self._preference.guesser(batch), partial(column_formats.suits, batch)
        edits: dict[Column, list[ColumnEdit]] = {}
        unrepaired, reasons, all_signs, values = list[int](), list[str](), [], list[Mapping[str, Values]]()
        for piece in self._checker.prepared.encode(batch):
            verdicts, numbers = self._checker.decide(piece.rows), piece.start + np.arange(piece.rows.n)
            repeats = {key: np.isin(numbers, rows) for key, rows in repeated.items()}
            left = reduce(np.logical_or, repeats.values(), np.isin(numbers, [] if spared is None else spared))
            changed = (verdicts.invalid | piece.any_unreadable()) & ~left
            if changed.any():
                positions = numbers[changed]
                by_column, failed = self._changes(
                    piece.take(changed.copy()),
                    evidence().take(positions) if evidence else None,
                    partial(_guess_among, guess, positions) if guess else None,
                    suits,
                )
                for column, edit in by_column.items():
                    edits.setdefault(column, []).append(edit._replace(rows=positions[edit.rows]))
                left[changed] = failed
                changed &= ~left
            unrepaired += numbers[left].tolist()
            if len(shown := np.flatnonzero(left)[: SHOWN - len(reasons)]):
                reasons += self._reasons(piece.take(shown), {key: flags[shown] for key, flags in repeats.items()})
            all_signs.append(FaultyRuleSigns.of(self._checker.prepared, piece, verdicts, changed))
            values.append(getattr(piece.rows, "values", {}))
        edited, changes, spoilt, erased = applied(batch, edits, values)
        if len(spoilt):
            return self._repaired_batch(batch, repeated, spoilt)
        return RepairedBatch(edited, changes, unrepaired, reasons), replace(reduce(add, all_signs), erased=erased)

    def _changes(
        self, piece: Piece, evidence: Rows | None, guess: Guesser | None, suits: Callable[[Column, Any], bool]
    ) -> tuple[dict[Column, ColumnEdit], Flags]:
        """The changed cells of invalid rows by column, and the rows that have no repair and keep all their cells."""
        schema, tied = self._compiled.schema, self._tied
        unreadable = {schema.index(name): flags for name, flags in piece.unreadable.items()}
        meant, edits, failed = self._near_spellings(piece), dict[int, ColumnEdit](), np.zeros(piece.rows.n, np.bool_)
        if tied is not None:
            score = self._preference and evidence and partial(self._preference.scores, evidence)
            hints = Hints(meant, score or None, guess, suits)
            edits, failed = tied.repair(cast("ValuedRows", piece.rows), unreadable, hints)
            swaps = tied.swaps(cast("ValuedRows", piece.rows), self._changed(piece, edits, failed))
            unreadable = {index: flags for index, flags in unreadable.items() if index not in tied.columns}
            meant = {index: states for index, states in meant.items() if index not in tied.columns}
        rows, checker = Rows(piece.rows.literals[: schema.n_literals], piece.rows.n), self._compilable_checker
        all_swaps = [] if tied is None else [swaps]
        if tied is None or unreadable or checker.decide(rows).invalid.any():
            prefer = self._preference and evidence and partial(self._preference.improved, evidence)
            after = RowRepairer(self._compilable, self._prices, guess).repair(rows, unreadable, meant, prefer or None)
            more, failed = self._edits(rows, unreadable, after), failed | after.unrepaired
            changed = self._changed(piece, more, failed)
            possible = possible_swaps(checker, rows, changed, self._prices.of_columns)
            all_swaps.append(confirmed(checker, rows, changed, possible))
            edits |= more
        swaps = Swaps.joined(all_swaps)
        kept = {index: edit.take(~failed[edit.rows]) for index, edit in sorted(edits.items())}
        return {
            schema.columns[index]: edit.with_alternatives(swaps.take(swaps.columns == index), schema.names)
            for index, edit in kept.items()
            if len(edit.rows)
        }, failed

    def _changed(self, piece: Piece, edits: Mapping[int, ColumnEdit], failed: Flags) -> Flags:
        """For each column, the repaired rows in which it changes, though it is readable."""
        schema = self._compiled.schema
        changed = np.zeros((len(schema.columns), piece.rows.n), np.bool_)
        for index, edit in edits.items():
            changed[index, edit.rows] = True
        for name, flags in piece.unreadable.items():
            changed[schema.index(name)] &= ~flags
        return changed & ~failed

    def _near_spellings(self, piece: Piece) -> dict[int, Indices]:
        """By column, the state of the one named value that each cell is a near spelling of, or UNKNOWN."""
        meant, schema = {}, self._compiled.schema
        for name, typed in piece.columns.items():
            states = typed.states
            column = schema.columns[index := schema.index(name)]
            unnamed = np.flatnonzero(states == len(column.categories))
            if column.categories and len(unnamed) and not self._prices.locked[index]:
                if name not in self._vocabularies:
                    self._vocabularies[name] = Vocabulary(column.categories)
                cells, nearest = typed.shown(unnamed), cache(self._vocabularies[name].meant)
                near = [column.positions.get(nearest(as_text(cell)) or "", UNKNOWN) for cell in cells]
                if max(near) != UNKNOWN:
                    meant[index] = np.full(len(states), UNKNOWN, np.int32)
                    meant[index][unnamed] = near
        return meant

    def _edits(self, before: Rows, unreadable: Mapping[int, Flags], after: RepairedRows) -> dict[int, ColumnEdit]:
        """The changed cells of each column."""
        schema, edits = self._compiled.schema, {}
        changed = {
            schema.index(column.name): rows for column, (rows, _) in differences(schema, before, after.rows).items()
        }
        for index, flags in unreadable.items():
            changed[index] = np.union1d(changed.get(index, np.empty(0, np.int64)), np.flatnonzero(flags))
        for index, rows in changed.items():
            allowed, why = np.full(len(rows), None, object), np.full(len(rows), Why.ONLY_VALUE, np.int32)
            if index in after.allowed:
                distinct, which = np.unique(after.allowed[index][rows], axis=0, return_inverse=True)
                texts = [describe(schema.columns[index], np.flatnonzero(flags).tolist()) for flags in distinct]
                allowed, why = np.array(texts, object)[which.ravel()], after.why[index][rows]
            guesses = after.guesses[index][rows] if index in after.guesses else np.full(len(rows), np.nan)
            edits[index] = ColumnEdit.of(rows, schema.unpack(after.rows, index)[rows], allowed, why, guesses)
        return edits

    def _reasons(self, piece: Piece, repeats: Mapping[str, Flags]) -> Iterator[str]:
        """What is wrong with each of some rows, with the empty cells in the rules that it breaks."""
        schema, formulas = self._compiled.schema, self._compiled.rules.formulas
        for row, rules in enumerate(broken_rules(self._compiled, piece.rows)):
            names = dict.fromkeys(name for rule in rules for name in formulas[rule].columns())
            columns = (schema.columns[schema.index(name)] for name in names)
            blanks = [c.name for c in columns if c.blank and piece.columns[c.name].states[row] == len(c.states) - 1]
            lacking = self._compiled.rules.required_columns.intersection(blanks)  # They are missing to other rules.
            rules = [
                rule for rule in rules if lacking.intersection(formulas[rule].columns()) <= {*formulas[rule].required()}
            ]
            parts = [*piece.encoded().faults(row), *(f"{quote_name(name)} is empty" for name in blanks[:5])]
            parts += [f"its key is repeated, against {key!r}" for key, flags in repeats.items() if flags[row]]
            yield "; ".join([*parts, *([f"it breaks {listing(map(repr, rules))}"] if rules else [])])


def refuse_faulty_rules(compiled: CompiledRules, table: Table, advice: str) -> None:
    """Raise if repairing all of a table's invalid rows would suit it to a faulty rule."""
    if compiled.schema.is_boolean:  # Then only unreadable cells are erased, which is known without compiling.
        checker = RowChecker(compiled)
        all_signs = map_batches(table, partial(_signs, checker), compiled.schema.names)
        reduce(add, all_signs).refuse(checker.prepared.needed, advice)
    else:
        for _ in Repairer(compiled, Prices.equal(compiled.rules), (), None).batches(table, advice):
            pass


def _signs(checker: RowChecker, batch: Batch) -> FaultyRuleSigns:
    judged = ((piece, checker.decide(piece.rows)) for piece in checker.prepared.encode(batch))
    return reduce(add, (FaultyRuleSigns.of(checker.prepared, p, v, p.any_unreadable()) for p, v in judged))


def _guess_among(guess: Guesser, positions: Offsets, rows: Offsets, *arguments: Any) -> Floats:
    """A batch's guesses, for rows that are counted among its `positions`."""
    return guess(positions[rows], *arguments)

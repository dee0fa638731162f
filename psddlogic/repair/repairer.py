"""The cheapest change that makes each invalid row of a table valid."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import repeat
from operator import add, itemgetter
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Flags, Floats, Indices, Offsets
from psddlogic.checking.keys import repeated_rows
from psddlogic.checking.prepared_rules import prepared_rules
from psddlogic.checking.verdicts import RowChecker, broken_rules, invalid_rows
from psddlogic.circuits.rows import Rows
from psddlogic.columns.column import Column
from psddlogic.columns.misspelling import Vocabulary
from psddlogic.columns.parsing import as_text
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import listing
from psddlogic.logic.state_text import describe
from psddlogic.logic.text import quote_name
from psddlogic.repair.cheapest import RepairedRows, RowRepairer
from psddlogic.repair.deduction import Hints
from psddlogic.repair.faulty_rules import FaultyRuleSigns
from psddlogic.repair.prices import Guesser, Prices
from psddlogic.repair.summary import SHOWN, Change, RepairedBatch
from psddlogic.repair.tied import TiedRepairer
from psddlogic.tables.editing import differences, edit
from psddlogic.tables.encoding import Piece
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table
from psddlogic.tables.values import ValuedRows, Values


class TieBreaker(Protocol):
    """What chooses among equally cheap repairs. `models/preference.py` does it with a model."""

    prices: Prices  # Those of the repair, with the moves to numbers that it can supply.

    def evidence(self, batch: Batch) -> Rows:
        """A batch's rows, over the columns that it needs."""

    def improved(self, evidence: Rows, rows: Rows, targets: Rows) -> Rows:
        """For each invalid row, a valid one that it prefers to the target and that costs no more."""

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
        self._tied = None if tied is None else TiedRepairer(tied, prices)
        self._priced, self._preference = priced, prefer and prefer(self._compilable)
        if self._preference is not None:
            self._prices = self._preference.prices
        self._vocabularies: dict[str, Vocabulary] = {}

    def batches(self, table: Table) -> Iterator[RepairedBatch]:
        """Each batch after repair, with rows counted from the start of the table.

        After the last, it raises if the changes suggest that a rule is wrong, and not the data.
        """
        offset, signs = 0, None
        for (batch, changes, unrepaired, reasons), more in self._repaired_batches(table):
            changes = [Change(change.row + offset, *change[1:]) for change in changes] if offset else changes
            yield RepairedBatch(batch, changes, [row + offset for row in unrepaired], reasons)
            offset, signs = offset + batch.n, more if signs is None else signs + more
        if signs is not None:
            advice = "Nothing was changed. Correct the rule or, to repair these rows anyway, give the column a cost."
            signs.refuse(self._checker.prepared.needed, advice, self._priced)

    def _repaired_batches(self, table: Table) -> Iterator[tuple[RepairedBatch, FaultyRuleSigns]]:
        repeated = repeated_rows(table, self._compiled.rules.keys, self._checker.prepared.needed)
        if not any(map(len, repeated.values())):
            yield from map_batches(table, self.repair_batch)
            return
        start = 0
        for batch in table.batches():  # In order, since only that tells which rows of the table a batch has.
            ends = [start, start + batch.n]
            yield self.repair_batch(
                batch, {key: rows[slice(*rows.searchsorted(ends))] - start for key, rows in repeated.items()}
            )
            start += batch.n

    def repair_batch(
        self, batch: Batch, repeated: Mapping[str, Offsets] | None = None
    ) -> tuple[RepairedBatch, FaultyRuleSigns]:
        """One batch after repair, with rows counted from its own start. Those that repeat a key are left alone."""
        evidence = self._preference and cache(partial(self._preference.evidence, batch))
        guess = self._preference and self._preference.guesser(batch)
        found: dict[Column, list[_Edit]] = {}
        unrepaired, reasons, all_signs, values = list[int](), list[str](), [], list[Mapping[str, Values]]()
        for piece in self._checker.prepared.encode(batch):
            verdicts, numbers = self._checker.decide(piece.rows), piece.start + np.arange(piece.rows.n)
            repeats = {key: np.isin(numbers, rows) for key, rows in (repeated or {}).items()}
            left = reduce(np.logical_or, repeats.values(), np.zeros(piece.rows.n, np.bool_))
            changed = (verdicts.invalid | piece.any_unreadable()) & ~left
            if changed.any():
                positions = numbers[changed]
                edits, failed = self._changes(
                    piece.take(changed.copy()),
                    evidence().take(positions) if evidence else None,
                    partial(_guess_among, guess, positions) if guess else None,
                )
                for column, each in edits:
                    found.setdefault(column, []).append(each._replace(rows=positions[each.rows]))
                left[changed] = failed
                changed &= ~left
            unrepaired += numbers[left].tolist()
            if len(shown := np.flatnonzero(left)[: SHOWN - len(reasons)]):
                reasons += self._reasons(piece.take(shown), {key: flags[shown] for key, flags in repeats.items()})
            all_signs.append(FaultyRuleSigns.of(self._checker.prepared, piece, verdicts, changed))
            values.append(getattr(piece.rows, "values", {}))
        edited, changes = _applied(batch, found, values)
        return RepairedBatch(edited, changes, unrepaired, reasons), reduce(add, all_signs)

    def _changes(
        self, piece: Piece, evidence: Rows | None, guess: Guesser | None
    ) -> tuple[list[tuple[Column, _Edit]], Flags]:
        """The changed cells of invalid rows by column, and the rows that have no repair and keep all their cells."""
        schema, tied = self._compiled.schema, self._tied
        if tied is None:
            after = self._repaired(piece, evidence, guess)
            return list(self._edits(piece, after)), after.unrepaired
        unreadable = {schema.index(name): flags for name, flags in piece.unreadable.items()}
        score = self._preference and evidence and partial(self._preference.scores, evidence)
        deduced, failed = tied.repair(
            cast("ValuedRows", piece.rows), unreadable, Hints(self._corrections(piece), score or None, guess)
        )
        edits: dict[int, list[_Edit]] = {}
        for index, new in deduced:
            by_value = schema.columns[index].kind != "boolean" and schema.names[index] in tied.theory.valued
            edits.setdefault(index, []).append(
                _Edit(new.rows, new.numbers if by_value else new.states, new.allowed, new.guesses)
            )
        rest = piece._replace(
            rows=Rows(piece.rows.literals[: schema.n_literals], piece.rows.n),
            states={name: own for name, own in piece.states.items() if schema.index(name) not in tied.columns},
            unreadable={schema.names[index]: own for index, own in unreadable.items() if index not in tied.columns},
        )
        if rest.unreadable or invalid_rows(self._compilable, rest.rows).any():
            after = self._repaired(rest, evidence, guess)
            edits |= {schema.index(column.name): [each] for column, each in self._edits(rest, after)}
            failed = failed | after.unrepaired
        kept = (
            (index, _Edit._make(array[~failed[each.rows]] for array in each))
            for index in sorted(edits)
            for each in edits[index]
        )
        return [(schema.columns[index], each) for index, each in kept if len(each.rows)], failed

    def _repaired(self, piece: Piece, evidence: Rows | None, guess: Guesser | None) -> RepairedRows:
        """Invalid rows after their cheapest repair. `evidence` is the same rows as the model reads them."""
        schema, prefer = self._compiled.schema, None
        unreadable = {schema.index(name): flags for name, flags in piece.unreadable.items()}
        respelt = schema.with_states(piece.rows, corrected) if (corrected := self._corrections(piece)) else None
        if self._preference is not None and evidence is not None:
            prefer = partial(self._preference.improved, evidence)
        return RowRepairer(self._compilable, self._prices, guess).repair(piece.rows, unreadable, respelt, prefer)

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

    def _edits(self, before: Piece, after: RepairedRows) -> Iterator[tuple[Column, _Edit]]:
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
            guesses = after.guesses[index][rows] if index in after.guesses else np.full(len(rows), np.nan)
            yield column, _Edit(rows, new, allowed, guesses)

    def _reasons(self, piece: Piece, repeats: Mapping[str, Flags]) -> Iterator[str]:
        """What is wrong with each of some rows, with the empty cells in the rules that it breaks."""
        schema, formulas = self._compiled.schema, self._compiled.rules.formulas
        for row, rules in enumerate(broken_rules(self._compiled, piece.rows)):
            names = dict.fromkeys(name for rule in rules for name in formulas[rule].columns())
            columns = (schema.columns[schema.index(name)] for name in names)
            blanks = [c.name for c in columns if c.blank and piece.states[c.name][row] == len(c.states) - 1]
            parts = [*piece.encoded(schema).faults(row), *(f"{quote_name(name)} is empty" for name in blanks[:5])]
            parts += [f"its key is repeated, against {key!r}" for key, flags in repeats.items() if flags[row]]
            yield "; ".join([*parts, *([f"it breaks {listing(map(repr, rules))}"] if rules else [])])


class _Edit(NamedTuple):
    """Some rows, their new cells in one column, and the text of what is allowed where a cell is emptied.

    The cells are states, or if they are floats, the numbers of `Values`. `guesses` has a model's numbers, or NaN.
    """

    rows: Offsets
    cells: NDArray[Any]
    allowed: NDArray[Any]
    guesses: Floats


def _guess_among(guess: Guesser, positions: Offsets, rows: Offsets, *arguments: Any) -> Floats:
    """A batch's guesses, for rows that are counted among its `positions`."""
    return guess(positions[rows], *arguments)


def _applied(
    batch: Batch, found: Mapping[Column, list[_Edit]], values: list[Mapping[str, Values]]
) -> tuple[Batch, list[Change]]:
    """The batch with its new cells, and the list of changes. `values` has those of each piece."""
    joined = {}
    for column, parts in found.items():
        arrays = list(map(np.concatenate, zip(*parts, strict=True)))
        order = np.argsort(arrays[0], kind="stable")
        joined[column] = _Edit(*(array[order] for array in arrays))
    by_state = {column: (at, new) for column, (at, new, *_) in joined.items() if new.dtype.kind != "f"}
    by_value = {}
    for column in by_state:
        at, _, _, guesses = joined[column]
        if (guessed := ~np.isnan(guesses)).any():
            by_value[column] = at[guessed], Values.of(guesses[guessed])
    for column in joined.keys() - by_state.keys():
        at, new, *_ = joined[column]
        old = values[-1][column.name]
        offsets = None if old.offsets is None else np.concatenate([own[column.name].offsets for own in values])[at]
        by_value[column] = at, replace(old, numbers=new, magnitudes=np.abs(new), rows=None, offsets=offsets)
    edited, changes = edit(batch, by_state, values=by_value), list[Change]()
    for column, (at, _, allowed, _) in joined.items():
        name = batch.names[batch.find([column.name])[0]]
        changes += map(Change, at.tolist(), repeat(name), batch.values(name, at), edited.values(name, at), allowed)
    return edited, sorted(changes, key=itemgetter(0))

"""Rules that a model's circuit cannot hold: which rows break them, and how drawn rows come to meet them.

1. Equalities are solved for one of their cells (`equalities.py`).
2. Rows that are still invalid are drawn again, a bounded number of times. That conditions the model on the rules.
3. In the rows that are left, numbers are moved into the ranges that the linear rules allow (`ranges.py`), single
   cells are searched for any other rule (`search.py`), and Z3 is asked about the rest.

Step 3 first keeps each column's precision and range, then only its precision, and then neither.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets
from psddlogic.checking.verdicts import RowChecker
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.logic.schema import Schema
from psddlogic.models.tied.equalities import solve
from psddlogic.models.tied.ranges import ask_z3, move_into_ranges
from psddlogic.models.tied.rules import Keep, MatrixChecker, TiedRules, zone_offsets
from psddlogic.models.tied.search import search
from psddlogic.tables.row_values import RowValues, row_offsets
from psddlogic.tables.table import Batch

_Method: TypeAlias = Callable[[Floats, Flags, Flags], None]  # Changes a matrix, given its free cells and heeded rules.

_REDRAWS = 24  # If half of the draws are valid, one row in 30 million is left after so many.
_LEAST_YIELD = 0.1  # Redrawing stops once less than this share of a round is valid, and it has too many rows for that.
_CHEAP_ROWS = 1_000  # A round of so few costs little, whatever it yields.
_STARTS = 3  # Draws from which a row is moved, before it may give up more of its columns' range and precision.
_Z3_ROWS = 100  # Z3 takes milliseconds a row. It gets more only when nothing else is left, and in groups of this size.
_CACHED_ROWS = 1 << 15  # Judged at a time, which keeps their arrays in the processor's cache.


def breaks(compiled: CompiledRules, batch: Batch) -> Flags:
    """The rows that no completion makes valid. Without theory atoms it flags none, since the circuit finds them."""
    if not compiled.rules.theory_atoms:
        return np.zeros(batch.n, np.bool_)
    return RowChecker(compiled.as_written, blames=False).impossible(batch)


def settle(
    compiled: CompiledRules,
    values: RowValues,
    free: Flags,
    redraw: Callable[[Offsets], RowValues],
    rng: np.random.Generator,
    central: bool,
    batch: Batch | None = None,
) -> tuple[RowValues, Flags]:
    """Complete rows made to satisfy every rule by changing their `free` cells, and the rows for which that failed.

    `redraw` gives fresh draws of some rows. `central` asks for values near the given ones, and not for a fair draw.
    If the rows were read from a `batch`, pass it, and leave it to `breaks` to judge their given cells: only the batch
    has the text of a cell in the state OTHER, and every digit of a long number.
    A free cell of text comes back UNKNOWN if the model knows no valid value for it. `values` is changed in place.
    """
    failed = np.zeros(values.n, np.bool_)
    if not compiled.rules.theory_atoms:
        return values, failed
    rules, parts = TiedRules.of(compiled), [(free, False)]
    if batch is not None and (is_second := _in_second_pass(batch, compiled.schema, values)).any():
        parts = [(free & ~is_second, False), (free & is_second, True)]
    for part, is_second_pass in parts:
        with np.errstate(all="ignore"):
            failed[_Settler(rules, values, part, redraw, rng, central, batch, is_second_pass).run()] = True
    return values, failed


def _in_second_pass(batch: Batch, schema: Schema, values: RowValues) -> Flags:
    """The rows with a given time after the clocks went back, and with some time in the hour that they repeat."""
    flags, offsets = np.zeros(batch.n, np.bool_), row_offsets(batch, schema)
    for place, column in enumerate(schema.columns):
        if column.density and (zone := column.density.zone):
            first, second = (zone_offsets(zone, values.numbers[place], is_second) for is_second in (False, True))
            flags |= (first != second) & (second == offsets[zone])
    return flags


class _Settler:
    """Each step takes the positions of the rows that are not valid yet, and returns those that it could not mend."""

    def __init__(
        self,
        rules: TiedRules,
        values: RowValues,
        free: Flags,
        redraw: Callable[[Offsets], RowValues],
        rng: np.random.Generator,
        central: bool,
        batch: Batch | None,
        is_second_pass: bool,
    ) -> None:
        self._rng, self._central = rng, central
        self._values, self._free, self._redraw, self._heeds_all = values, free[rules.places], redraw, batch is None
        self._free[rules.pinned] = False
        self._rows = np.arange(values.n) if batch is None else np.flatnonzero(self._free.any(axis=0))
        self._checker = MatrixChecker(rules, batch, self._rows, is_second_pass)

    def run(self) -> Offsets:
        """The rows that could not be settled."""
        checker, rng = self._checker, self._rng
        rows = self._try(self._rows, Keep.RANGE, self._moves(Keep.RANGE) if self._central else [])
        for _ in range(_REDRAWS):
            n, rows = len(rows), self._try(rows, Keep.RANGE, [], afresh=True)
            if n > _CHEAP_ROWS and n - len(rows) < _LEAST_YIELD * n:
                break
        for keep in reversed(Keep):
            # The model chooses categories better than a search does, so that gets them only after some fresh draws.
            for start in range(1 + _STARTS):
                rows = self._try(rows, keep, self._moves(keep), afresh=start > 0)
            anywhere = partial(search, checker, keep=keep, rng=rng, only_numbers=False)
            rows = self._try(rows, keep, [anywhere])
            if len(rows) <= _Z3_ROWS:
                rows = self._try(rows, keep, [partial(ask_z3, checker, keep=keep), anywhere])
        if len(rows) <= _Z3_ROWS:
            return rows
        for start in range(0, len(rows), _Z3_ROWS):
            left = rows[start : start + _Z3_ROWS]
            for keep in reversed(Keep):
                left = self._try(left, keep, [partial(ask_z3, checker, keep=keep)])
            if len(left):  # The caller will raise, so the others are not worth the time.
                return np.append(left, rows[start + _Z3_ROWS :])
        return rows[:0]

    def _moves(self, keep: Keep) -> list[_Method]:
        return [
            partial(move_into_ranges, self._checker, keep=keep, rng=None if self._central else self._rng),
            partial(search, self._checker, keep=keep, rng=self._rng, only_numbers=True),
        ]

    def _try(self, rows: Offsets, keep: Keep, methods: list[_Method], afresh: bool = False) -> Offsets:
        """Solve the equalities of some rows, or of fresh draws for them, and use each method on those still invalid.

        Only rows that end up valid are kept.
        """
        checker, is_valid = self._checker, np.zeros(len(rows), np.bool_)
        drawn = self._redraw(rows) if afresh and len(rows) else None
        for start in range(0, len(rows), _CACHED_ROWS):
            part = slice(start, start + _CACHED_ROWS)
            positions, free = rows[part], self._free.take(rows[part], axis=1)
            depends = checker.rules.rule_columns.T
            heeded = np.ones((len(depends), len(positions)), np.bool_) if self._heeds_all else depends @ free
            cells = checker.matrix(self._values, positions, free, positions)
            if drawn is not None:
                np.copyto(cells, checker.matrix(drawn, part, free, positions), where=free)
            solve(checker, cells, free, keep)
            invalid = np.asarray(checker.broken(cells, heeded).any(axis=0))
            for method in methods:
                if invalid.any():
                    some, (some_free, some_heeded) = cells.compress(invalid, 1), (free[:, invalid], heeded[:, invalid])
                    method(some, some_free, some_heeded)
                    solve(checker, some, some_free, keep)
                    cells[:, invalid] = some
                    invalid[invalid] = checker.broken(some, some_heeded).any(axis=0)
            if drawn is not None and not self._central:  # Central values of other columns are better than draws.
                self._values.put(positions[~invalid], drawn.take(start + np.flatnonzero(~invalid)))
            checker.write(self._values, positions, cells, free & ~invalid)
            is_valid[part] = ~invalid
        return rows[~is_valid]

"""The cells that a repair could have changed in the place of those that it did, at no more cost.

With one changed cell put back, a row has conflicts again. A cell that can take its place is in all of them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple, cast

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags, Offsets
from psddlogic.checking.grouping import distinct, in_any, mask_of, members
from psddlogic.checking.theory.atoms import union
from psddlogic.checking.verdicts import RowChecker
from psddlogic.circuits.rows import Rows, pack, unpack
from psddlogic.tables.values import ValuedRows

_MOST_FLAGS = 1 << 24  # For the rows that are tried at a time, times their columns. It bounds memory.


class Swaps(NamedTuple):
    """In row `rows[i]`, column `others[i]` could change in the place of column `columns[i]`."""

    rows: Offsets
    columns: Offsets
    others: Offsets

    @classmethod
    def of(cls, triples: Sequence[tuple[int, int, int]]) -> Swaps:
        """The swaps in a list."""
        return cls(*np.array(triples, np.int64).reshape(-1, 3).T)

    @classmethod
    def joined(cls, parts: Sequence[Swaps]) -> Swaps:
        """The swaps of all the parts."""
        return cls(*map(np.concatenate, zip(cls.of([]), *parts, strict=True)))

    def take(self, which: Flags | Offsets | slice) -> Swaps:
        """Some of the swaps."""
        return Swaps(self.rows[which], self.columns[which], self.others[which])


def conflicts_of(checker: RowChecker, rows: Rows) -> Iterator[tuple[Offsets, set[int]]]:
    """Groups of invalid rows, each with some masks of known columns of which one must change. A row may recur."""
    prepared, verdicts = checker.prepared, checker.decide(rows)
    theory, firsts = prepared.theory, list(prepared.schema.first_bits)
    columns = prepared.column_masks if theory is None else theory.rule_columns
    missing = rows.can_be_false[firsts] & rows.can_be_true[firsts]
    if theory is not None:
        missing = missing[: theory.n_columns]
    for positions, flags in distinct(np.concatenate([verdicts.broken, missing]), in_any(verdicts.broken)):
        broken, lacking = mask_of(flags[: len(columns)]), mask_of(flags[len(columns) :])
        yield positions, {columns[rule] & ~lacking for rule in members(broken)}
    for positions, question, _ in verdicts.refutations:
        yield positions, {union(columns, question.rules) & ~question.missing}
    for row, rules in checker.conflicts(rows, verdicts).items() if theory is None else ():
        lacking = mask_of(unpack(missing[:, row // 64, None], 64)[:, row % 64])
        yield np.array([row]), {union(columns, sum(1 << rule for rule in rules)) & ~lacking}


def possible_swaps(checker: RowChecker, rows: Rows, changed: Flags, costs: Sequence[float]) -> Swaps:
    """The swaps that one round of conflicts leaves. `changed` has a line for each column."""
    columns, positions = np.nonzero(changed)
    put_back, parts = Swaps(positions, columns, columns), []
    for some in _chunks(put_back, len(changed)):
        for group, conflicts in conflicts_of(checker, _tried(checker, rows, changed, some)):
            others = list(members(reduce(and_, conflicts)))
            repeated = some.take(np.repeat(group, len(others)))
            parts.append(repeated._replace(others=np.tile(np.array(others, np.int64), len(group))))
    swaps, prices = Swaps.joined(parts), np.array(costs)
    return swaps.take(~changed[swaps.others, swaps.rows] & (prices[swaps.others] <= prices[swaps.columns]))


def confirmed(checker: RowChecker, rows: Rows, changed: Flags, swaps: Swaps) -> Swaps:
    """Those of some swaps with which the row can be valid."""
    chunks = _chunks(swaps, len(changed))
    return Swaps.joined([some.take(~checker.decide(_tried(checker, rows, changed, some)).invalid) for some in chunks])


def _chunks(swaps: Swaps, n_columns: int) -> Iterator[Swaps]:
    step = 1 + _MOST_FLAGS // n_columns
    return (swaps.take(slice(start, start + step)) for start in range(0, len(swaps.rows), step))


def _tried(checker: RowChecker, rows: Rows, changed: Flags, swaps: Swaps) -> Rows:
    """For each swap, its row with the cells that then change made missing. Swapped with itself, a cell is put back."""
    schema, theory = checker.prepared.schema, checker.prepared.theory
    rows, flags, each = rows.take(swaps.rows), changed.take(swaps.rows, axis=1), np.arange(len(swaps.rows))
    flags[swaps.others, each] = True
    flags[swaps.columns, each] = False
    touched = np.flatnonzero(flags.any(axis=1)).tolist()
    if theory is not None:
        return theory.rewritten(cast("ValuedRows", rows), {index: (flags[index], UNKNOWN, np.nan) for index in touched})
    for index in touched:
        literals, words = rows.literals[schema.literals(index)], pack(flags[index])
        if schema.is_one_hot(index):
            literals |= words
        else:  # A Boolean that changes can only flip, and complete rows are far quicker to decide.
            literals ^= words & ~(literals[0] & literals[1])
    return rows

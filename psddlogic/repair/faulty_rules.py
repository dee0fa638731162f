"""Signs that a repair would rewrite good data to suit a faulty rule."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.checking.prepared_rules import PreparedRules
from psddlogic.checking.reports.near_spellings import Spelling, merged, near_spellings, spellings, unnamed_values
from psddlogic.checking.verdicts import RowChecker, Verdicts
from psddlogic.circuits.rows import unpack
from psddlogic.columns.parsing import fold_text
from psddlogic.columns.values import expectation
from psddlogic.errors import DataError, RuleError, plural
from psddlogic.logic.schema import Schema
from psddlogic.tables.encoding import Piece
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table

_MANY_CELLS = 10  # Fewer unreadable cells are slips, even in a table so short that they are most of a column.


@dataclass(frozen=True)
class FaultyRuleSigns:
    """What a repair has met so far.

    `blamed` counts, by column and value, the unnamed values in changed rows that broke a rule on that column.
    `erased` counts each column's unreadable cells in changed rows, and `known` its readable ones in all rows.
    """

    spellings: dict[str, Spelling]
    blamed: Counter[tuple[str, str]]
    erased: Counter[str]
    known: Offsets

    @classmethod
    def of(cls, prepared: PreparedRules, piece: Piece, verdicts: Verdicts, changed: Flags) -> FaultyRuleSigns:
        """The signs in one piece of a table, in which some rows are changed."""
        found, blamed = spellings(prepared.needed, piece), Counter[tuple[str, str]]()
        if changed.any() and (suspects := [name for name in found if found[name].unnamed]):
            by_bit = prepared.mentioned.run(verdicts.broken)
            for name in suspects:
                index = prepared.schema.index(name)
                broken = unpack(
                    np.bitwise_or.reduce(by_bit[prepared.schema.bits(index)]) | verdicts.joint, piece.rows.n
                )
                values = unnamed_values(prepared.schema.columns[index], piece, broken & changed)
                blamed.update({(name, value): count for value, count in values.items()})
        erased = Counter({name: int(np.count_nonzero(flags & changed)) for name, flags in piece.unreadable.items()})
        firsts = np.array(prepared.schema.first_bits, np.intp)[prepared.used]
        known = np.bitwise_count(piece.rows.can_be_false[firsts] ^ piece.rows.can_be_true[firsts]).sum(1, np.int64)
        return cls(found, blamed, erased, known)

    def __add__(self, other: FaultyRuleSigns) -> FaultyRuleSigns:
        spelt = merged(self.spellings, other.spellings)
        return FaultyRuleSigns(spelt, self.blamed + other.blamed, self.erased + other.erased, self.known + other.known)

    def refuse(self, schema: Schema, advice: str, priced: Container[str] = ()) -> None:
        """Raise if a rule is the likelier culprit, except in the columns that the user gave a cost."""
        for near in near_spellings(schema, self.spellings) if self.blamed else ():
            changed = self.blamed[near.column, near.found]
            if changed and near.n_found > max(near.n_named, 1) and fold_text(near.column) not in priced:
                raise RuleError(f"{near} Repair would change {plural(changed, 'row')} to suit the rule. {advice}")
        for name, count in self.erased.items():
            index = schema.index(name)
            if count >= _MANY_CELLS and count > self.known[index] and fold_text(name) not in priced:
                raise DataError(
                    f"Most cells of {name!r} ({count:,}) are not {expectation(schema.columns[index])}, as check shows, "
                    f"and repair would erase them all. {advice}"
                )


def refuse_faulty_rules(checker: RowChecker, table: Table, advice: str) -> None:
    """Raise if repairing all of a table's invalid rows would suit it to a faulty rule."""
    all_signs = map_batches(table, partial(_signs, checker), checker.prepared.needed.names)
    reduce(add, all_signs).refuse(checker.prepared.needed, advice)


def _signs(checker: RowChecker, batch: Batch) -> FaultyRuleSigns:
    judged = ((piece, checker.decide(piece.rows)) for piece in checker.prepared.encode(batch))
    return reduce(
        add, (FaultyRuleSigns.of(checker.prepared, piece, v, v.invalid | piece.any_unreadable()) for piece, v in judged)
    )

"""Signs that a repair would rewrite good data to suit a faulty rule."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.checking.prepared_rules import PreparedRules
from psddlogic.checking.reports.near_spellings import Spelling, merged, near_spellings, spelling_of, spellings
from psddlogic.checking.verdicts import Verdicts
from psddlogic.circuits.rows import unpack
from psddlogic.columns.parsing import fold_text
from psddlogic.columns.values import expectation
from psddlogic.errors import DataError, RuleError, plural
from psddlogic.logic.schema import Schema
from psddlogic.tables.encoding import Piece

# Erasing this many cells is no mending of slips if they are half of a column's, or all of them.
_MANY_CELLS, _A_FEW_CELLS = 10, 3


@dataclass(frozen=True)
class FaultyRuleSigns:
    """What a repair has met so far.

    `blamed` counts, by column and value, the unnamed values in changed rows that broke a rule on that column.
    By column, `erased` counts the cells whose value is lost, `unreadable` those in changed rows, and `filled` all that
    held anything.
    """

    spellings: dict[str, Spelling]
    blamed: Counter[tuple[str, str]]
    erased: Counter[str]
    unreadable: Counter[str]
    filled: Offsets

    @classmethod
    def of(cls, prepared: PreparedRules, piece: Piece, verdicts: Verdicts, changed: Flags) -> FaultyRuleSigns:
        """The signs in one piece of a table, in which some rows are changed. No cell is erased yet."""
        found, blamed = spellings(piece), Counter[tuple[str, str]]()
        if changed.any() and (suspects := [name for name in found if found[name].unnamed]):
            by_bit = prepared.mentioned.run(verdicts.broken)
            for name in suspects:
                index = prepared.schema.index(name)
                broken = unpack(
                    np.bitwise_or.reduce(by_bit[prepared.schema.bits(index)]) | verdicts.joint, piece.rows.n
                )
                values = spelling_of(piece.columns[name].take(broken & changed)).unnamed
                blamed.update({(name, value): count for value, count in values.items()})
        unreadable = Counter({name: int(np.count_nonzero(flags & changed)) for name, flags in piece.unreadable.items()})
        firsts = np.array(prepared.schema.first_bits, np.intp)[prepared.used]
        filled = np.bitwise_count(piece.rows.can_be_false[firsts] ^ piece.rows.can_be_true[firsts]).sum(1, np.int64)
        for index, column in enumerate(prepared.needed.columns):
            filled[index] += unreadable[column.name]
            if column.blank:
                filled[index] -= np.count_nonzero(piece.columns[column.name].states == len(column.states) - 1)
        return cls(found, blamed, Counter(), unreadable, filled)

    def __add__(self, other: FaultyRuleSigns) -> FaultyRuleSigns:
        return FaultyRuleSigns(
            merged(self.spellings, other.spellings),
            self.blamed + other.blamed,
            self.erased + other.erased,
            self.unreadable + other.unreadable,
            self.filled + other.filled,
        )

    def refuse(self, schema: Schema, advice: str, priced: Container[str] = ()) -> None:
        """Raise if a rule is the likelier culprit, except in the columns that the user gave a cost."""
        for near in near_spellings(schema, self.spellings) if self.blamed else ():
            changed = self.blamed[near.column, near.found]
            is_common = near.n_found > max(near.n_named, 1) or near.n_found >= max(_MANY_CELLS, near.n_named / 4)
            if changed and is_common and fold_text(near.column) not in priced:
                raise RuleError(f"{near} Repair would change {plural(changed, 'row')} to suit the rule. {advice}")
        for name, count in (self.erased | self.unreadable).items():
            column, filled = schema.by_name[name], int(self.filled[schema.index(name)])
            is_much = (count >= _MANY_CELLS and 2 * count >= filled) or _A_FEW_CELLS <= count == filled
            if is_much and fold_text(name) not in priced:
                cause = "A rule may be wrong, or use another unit"
                if 2 * self.unreadable[name] > count:
                    cause = f"Most of those are not {expectation(column)}"
                raise DataError(
                    f"Repair would erase {count:,} of the {filled:,} filled cells of {name!r}. {cause}, as check "
                    f"shows. {advice}"
                )

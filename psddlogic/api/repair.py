"""Repairing a table: the arguments and the result."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from psddlogic.arguments import Variable, name_of, real_number
from psddlogic.arrays import Floats
from psddlogic.checking.check import checked_columns
from psddlogic.columns.parsing import fold_text
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import ArgumentError, UnknownVariableError, suggestion
from psddlogic.immutable import Immutable, detached
from psddlogic.repair.prices import Prices
from psddlogic.repair.repairer import Repairer
from psddlogic.repair.summary import Change, RepairSummary
from psddlogic.tables.io.source import open_table
from psddlogic.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd


class Repair(Immutable):
    """What `Constraints.repair` returns: a repaired table, with its changes."""

    _data: pd.DataFrame
    _changes: pd.DataFrame
    _unrepaired: tuple[int, ...]
    _text: str

    @property
    def data(self) -> pd.DataFrame:
        """The table, in which only the cells in `changes` differ.

        Example:
            >>> from psddlogic import Constraints
            >>> repair = Constraints("a -> b").repair({"a": [1, 1], "b": [1, 0]}, locked=["a"])
            >>> repair.data["b"].tolist()
            [1, 1]
        """
        return detached(self._data)

    @property
    def changes(self) -> pd.DataFrame:
        """Each changed cell's `row`, `column`, `old` and `new` values, and `why` it has the new one.

        `allowed` has the values that would do in an emptied cell, and `or_instead` lists the columns that could each
        have changed in this one's place at no more cost.

        Example:
            >>> from psddlogic import Constraints
            >>> repair = Constraints("a -> b").repair({"a": [1, 1], "b": [1, 0]}, locked=["a"])
            >>> repair.changes[["row", "column", "old", "new"]].to_dict("records")
            [{'row': 1, 'column': 'b', 'old': 0, 'new': 1}]
            >>> Constraints("x + y == z").repair({"x": [1], "y": [2], "z": [4]}, locked=["x"]).changes["or_instead"][0]
            ['z']
        """
        return detached(self._changes).assign(or_instead=self._changes["or_instead"].map(list))

    @property
    def unrepaired(self) -> list[int]:
        """The positions of the invalid rows that have no repair, and were left alone.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").repair({"a": [1, 1], "b": [1, 0]}, locked=["a", "b"]).unrepaired
            [1]
        """
        return list(self._unrepaired)

    @property
    def ok(self) -> bool:
        """Whether no invalid row is left.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").repair({"a": [1, 1], "b": [1, 0]}, locked=["a"]).ok
            True
        """
        return not self._unrepaired

    def __repr__(self) -> str:
        return self._text


def repair(
    compiled: CompiledRules,
    data: Any,
    model: Any,
    costs: Mapping[Any, float] | None,
    locked: Iterable[Variable],
    blank: bool,
    approximate: bool,
) -> Repair:
    """The work of `Constraints.repair`: repair each batch of the table, and join the results."""
    import pandas as pd

    from psddlogic.tables.frames import gather

    table = open_table(data, checked_columns(compiled.rules), order=compiled.rules.order)
    summary, edited, changes, unrepaired = RepairSummary(table), [], [], []
    for repaired_batch in make_repairer(compiled, table, model, costs, locked, blank, approximate).batches(table):
        summary.add(repaired_batch)
        edited.append(repaired_batch.batch)
        changes += repaired_batch.changes
        unrepaired += repaired_batch.unrepaired
    listed = pd.DataFrame(changes, columns=list(Change._fields), dtype=object).astype({"row": np.int64})
    return Repair._of(
        _data=gather(table, edited), _changes=listed, _unrepaired=tuple(unrepaired), _text=summary.text(".changes")
    )


def make_repairer(
    compiled: CompiledRules,
    table: Table,
    model: Any,
    costs: Mapping[Any, float] | None,
    locked: Iterable[Variable],
    blank: bool,
    approximate: bool,
) -> Repairer:
    """The repairer for the arguments of `Constraints.repair`."""
    if not isinstance(blank, bool | np.bool_):
        raise ArgumentError(f"blank must be True or False, not {blank!r}.")
    compiled = compiled.with_required_blanks
    prices, prefer = Prices(compiled.rules, _costs(compiled, table, costs, locked), blank), None
    if model is not None:
        from psddlogic.models.distribution import Distribution
        from psddlogic.models.preference import Preference

        # Models import `Constraints`, which imports this module, so `Model` cannot be imported for isinstance.
        if not isinstance(distribution := getattr(model, "_distribution", None), Distribution):
            raise ArgumentError(f"model must be a PSDD or a Mixture, not {type(model).__name__}.")
        prefer = partial(Preference, prices=prices, model=distribution, approximate=approximate)
    priced = {fold_text(name_of(key)) for key, _ in (() if costs is None else costs.items())}
    return Repairer(compiled, prices, priced, prefer)


def _costs(
    compiled: CompiledRules, table: Table, costs: Mapping[Any, float] | None, locked: Iterable[Variable]
) -> Floats:
    """The cost of changing each variable, which is infinite if it is locked or in a key."""
    if costs is not None and not hasattr(costs, "items"):
        raise ArgumentError(f"costs must be a dict from column to number, not {type(costs).__name__}.")
    if isinstance(locked, str) or not isinstance(locked, Iterable):
        locked = [] if locked is None else [locked]
    names = compiled.schema.names
    keys = {name for columns in compiled.rules.keys.values() for name in columns}
    result = np.ones(len(names))
    for key, cost in (*(() if costs is None else costs.items()), *((key, math.inf) for key in locked)):
        name = name_of(key)
        if not (isinstance(cost, float) and cost == math.inf):
            cost = real_number(f"The cost of {name!r}", cost)
        if name in names:
            result[names.index(name)] = cost
        elif name in table.names:  # A variable in other letter case, or a column that no rule names.
            result[[fold_text(variable) == fold_text(name) for variable in names]] = cost
        else:
            raise UnknownVariableError(f"There is no column {name!r}.{suggestion(name, [*table.names, *names])}")
    result[[name in keys for name in names]] = math.inf  # A new value there could repeat that of another row.
    return result

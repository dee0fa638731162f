"""Repairing a table: the arguments and the result."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from psddlogic.api.result import Result, write_rows
from psddlogic.arguments import Variable, name_of, real_number
from psddlogic.arrays import Floats
from psddlogic.checking.reports.rendering import open_output
from psddlogic.columns.parsing import fold_text
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import ArgumentError, UnknownVariableError, suggestion
from psddlogic.files import PathLike
from psddlogic.immutable import detached
from psddlogic.repair.prices import Prices
from psddlogic.repair.repairer import Repairer
from psddlogic.repair.summary import Change, RepairSummary
from psddlogic.tables.table import ABSENT, Table

if TYPE_CHECKING:
    import pandas as pd


class Repair(Result):
    """What `Constraints.repair` returns: a repaired table, with its changes.

    If the table went to an `output`, then `data`, `changes`, `unrepaired` and `to_csv` raise `ArgumentError`.

    Attributes:
        ok: Whether no invalid row is left.
    """

    ok: bool
    _content: RepairSummary
    _data: pd.DataFrame

    @property
    def data(self) -> pd.DataFrame:
        """The table, in which only the cells in `changes` differ.

        Example:
            >>> from psddlogic import Constraints
            >>> repair = Constraints("a -> b").repair({"a": [1, 1], "b": [1, 0]}, locked=["a"])
            >>> repair.data["b"].tolist()
            [1, 1]
        """
        self._content.require_all()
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

    @cached_property
    def _changes(self) -> pd.DataFrame:
        import pandas as pd

        self._content.require_all()
        return pd.DataFrame(self._content.changes, columns=list(Change._fields), dtype=object).astype({"row": np.int64})

    @property
    def unrepaired(self) -> list[int]:
        """The positions of the invalid rows that have no repair, and were left alone.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").repair({"a": [1, 1], "b": [1, 0]}, locked=["a", "b"]).unrepaired
            [1]
        """
        self._content.require_all()
        return list(self._content.unrepaired)


def repaired(repairer: Repairer, table: Table, output: PathLike | None, changes: PathLike | None) -> Repair:
    """Repair each batch of a table, and write the results or join them."""
    summary, data = RepairSummary(table, keeps_all=output is None), None
    with nullcontext() if changes is None else open_output(changes) as log:
        batches = summary.counted(table, repairer.batches(table), log)
        if output is None:
            from psddlogic.tables.frames import gather

            data = gather(table, batches)
        else:
            write_rows(batches, output, source=table)
    return Repair._of(ok=not summary.n_unrepaired, _content=summary, _data=data)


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
        distribution = getattr(model, "_distribution", None)
        if not isinstance(distribution, Distribution):
            raise ArgumentError(f"model must be a PSDD or a Mixture, not {type(model).__name__}.")
        prefer = partial(Preference, prices=prices, model=distribution, approximate=approximate)
    priced = {fold_text(name_of(key)) for key, _ in (() if costs is None else costs.items())}
    return Repairer(compiled, prices, priced, prefer)


def _costs(
    compiled: CompiledRules, table: Table, costs: Mapping[Any, float] | None, locked: Iterable[Variable]
) -> Floats:
    """The cost of changing each variable, which is infinite if it is locked, in a key or absent from the table."""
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
    result[np.equal(table.find(names), ABSENT)] = math.inf
    return result

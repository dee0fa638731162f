"""`outliers`, and its result."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from psddlogic.api.constraints import as_constraints
from psddlogic.api.model import Model, distribution_of
from psddlogic.api.result import Result
from psddlogic.arguments import Seed, Variable, names_of, whole_number
from psddlogic.checking.reports.content import Block, Content, Grid
from psddlogic.checking.reports.output import place, printable
from psddlogic.columns.parsing import as_cell
from psddlogic.errors import ArgumentError, option, plural
from psddlogic.immutable import detached
from psddlogic.models.outliers import search
from psddlogic.tables.io.source import open_table


class _OutliersContent(Content):
    def __init__(self, frame: pd.DataFrame, n_rows: int, source: str, k: int) -> None:
        self._names, self._cells, self._n_rows = list(frame.columns), frame.to_dict("records"), n_rows
        self.title = f"The {plural(len(frame), 'most suspicious cell')} in {plural(n_rows, 'row')} of {source}"
        self._opening = f"{source} has no cell to judge." if k and frame.empty else f"{self.title}, with their scores:"

    def for_text(self, complete: bool) -> Iterator[str]:
        yield self._opening
        for cell in self._cells:
            yield f"{cell['score']:6.1f}  {place(cell['row'], cell.get('line'))}: {cell['reason']}"

    def for_page(self, whole: bool) -> Iterator[Block]:
        yield (
            "The probability is that of the value given the rest of its row. A score of inf marks a cell that is "
            "unreadable or breaks a rule."
        )
        rows = [
            (
                cell.get("line", cell["row"]),
                *(printable(as_cell(cell[name]), 200) for name in ("column", "value", "expected")),
                f"{cell['probability']:.2g}",
                f"{cell['score']:.1f}",
                cell["reason"],
            )
            for cell in self._cells
        ]
        where = "Line" if "line" in self._names else "Row (from 0)"
        yield Grid((where, "Column", "Value", "Expected", "Probability", "Score", "Reason"), rows, numbers=(0, 4, 5))

    def for_json(self) -> dict[str, Any]:
        return {"rows": self._n_rows, "outliers": self._cells}

    def for_csv(self) -> Grid:
        rows = (
            [value if isinstance(value, int | float) else as_cell(value) for value in cell.values()]
            for cell in self._cells
        )
        return Grid(self._names, rows)


class Outliers(Result):
    """What `outliers` returns: a table's most suspicious cells."""

    _cells: pd.DataFrame

    @property
    def cells(self) -> pd.DataFrame:
        """The cells, worst first, in the columns that `Model.outliers` describes.

        Example:
            >>> from psddlogic import outliers
            >>> outliers({"a": [1] * 200 + [0]}, k=1).cells["row"].tolist()
            [200]
        """
        return detached(self._cells)


def outliers(
    data: Any,
    constraints: Any = None,
    *,
    model: Model | None = None,
    k: int = 100,
    columns: Iterable[Variable] | None = None,
    exclude: Iterable[Variable] = (),
    seed: Seed = 0,
) -> Outliers:
    """The cells of a table that the rest of their rows make most suspicious.

    Args:
        data: The table.
        constraints: Rules, if any. The cells that break them come first.
        model: The model to judge by. By default one is learned from the rows that break no rule.
        k: How many cells to give.
        columns, exclude, seed: As for `learn`, if there is no model.

    Returns:
        The `Outliers`.

    Raises:
        DataError, FileError: The table cannot be read, lacks a column, or has one that cannot be modelled.
        ArgumentError: An argument is out of range, or does not go with a model.

    Example:
        >>> from psddlogic import outliers
        >>> table = {"pet": ["cat"] * 200 + ["dog"] * 201, "says": ["meow"] * 201 + ["woof"] * 200}
        >>> outliers(table, k=1).cells["row"].tolist()
        [200]
    """
    k, rules = whole_number("k", k), as_constraints(() if constraints is None else constraints)
    compiled, more_rules = rules._compiled, None
    if model is None:
        from psddlogic.api.learn import learn

        table = open_table(data, compiled.schema, order=compiled.rules.order, numbered=not rules.variables)
        # The model is never shared, and a rare value that it knows can be told from the others.
        distribution = distribution_of(
            learn(table, rules, columns=columns, exclude=exclude, rare=1, on_invalid="drop", seed=seed)
        )
    elif columns is not None or names_of(exclude):
        raise ArgumentError(f"{option('model=')} leaves nothing to learn, so it does not go with {option('columns=')}.")
    else:
        distribution, table = distribution_of(model), model._open(data)
        more_rules = None if constraints is None else compiled
    cells, n_rows = search.outliers(distribution, table, k, more_rules)
    return Outliers._of(_cells=cells, _content=_OutliersContent(cells, n_rows, table.label, k))

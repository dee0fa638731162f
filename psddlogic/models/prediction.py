"""Predicting one column of each row from its other known cells."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags, Floats
from psddlogic.columns.column import BLANK, OTHER, Span, Special
from psddlogic.columns.density import draw_numbers, log_masses, nearest_numbers, state_modes, states_of_numbers
from psddlogic.columns.values import value_of
from psddlogic.logic.schema import Schema
from psddlogic.models.distribution import Distribution
from psddlogic.models.imputation import completed, widened
from psddlogic.models.posteriors import best_states, means, state_posteriors
from psddlogic.models.tied import settling
from psddlogic.models.tied.rules import TiedRules
from psddlogic.tables.conversion import as_table
from psddlogic.tables.io.source import DataFile, open_table
from psddlogic.tables.memory import FrameBatch
from psddlogic.tables.partitions import joined, map_batches
from psddlogic.tables.row_values import RowValues, python_value, read_values, to_frame
from psddlogic.tables.table import Batch, Table

if TYPE_CHECKING:
    import pandas as pd

Result = TypeVar("Result")

# OTHER, and a bin outside the data, get a column from this probability up.
_LEAST_SHOWN = 1e-4
_QUANTILES = np.linspace(0, 1 - 1e-9, 16)  # The values of a bin that are tried against rules that tie it to others.
_MOST_TRIED = 500_000  # Rows at a time.


class Predictor:
    """Answers about one column of a model, a batch of rows at a time."""

    def __init__(self, model: Distribution, name: str) -> None:
        self._model, self._index = model, model.schema.index(name)
        self.column = model.schema.columns[self._index]
        self.others = Schema(tuple(column for column in model.schema.columns if column.name != name))

    def open(self, data: Any) -> Table:
        """The data as a table, which need not have the column. An array without it is one column narrower."""
        data = data if isinstance(data, str | os.PathLike | Table | DataFile) else as_table(data)
        order = self._model.compiled.rules.order
        if order and isinstance(data, Table) and not data.has_names and len(data.names) == len(order) - 1:
            order = tuple(name for name in order if name != self.column.name)
        return open_table(data, self.others, order=order)

    def map(self, table: Table, answer: Callable[[Batch], Result]) -> Iterator[Result]:
        """One of the methods below on each batch."""
        return map_batches(table, answer, self.others.names or None)

    def joined(self, data: Any, answer: Callable[[Batch], Result]) -> Result:
        """`probabilities` or `predictions` of a whole table."""
        table = self.open(data)
        return joined(table, self.map(table, answer))

    def chances(self, batch: Batch) -> Floats:
        """The probability of each of the column's states in each row, or NaN if the row is impossible."""
        values, impossible = self._read(batch)
        if self._has_theory:
            impossible |= settling.breaks(self._model.compiled, self._emptied(batch, values))
        found = np.full((batch.n, len(self.column.states)), np.nan)
        for _, rows, chances in state_posteriors(self._model, values, [self._index]):
            found[rows] = chances
        found[impossible] = np.nan
        if self._has_theory and self._is_in_tied_rule:
            self._keep_valid_shares(batch, values, found)
        return found

    @cached_property
    def _is_in_tied_rule(self) -> bool:
        return self.column.name in TiedRules.of(self._model.compiled).schema

    def _keep_valid_shares(self, batch: Batch, values: RowValues, chances: Floats) -> None:
        """Scale each state's probability by the share of its values that the rules allow in that row."""
        column, emptied = self.column, self._emptied(batch, values)
        quantiles = _QUANTILES if column.density else np.zeros(1)
        states = np.arange(len(column.states)).repeat(len(quantiles))
        numbers = {0: draw_numbers(column, states, np.resize(quantiles, len(states)))} if column.density else {}
        options = to_frame(RowValues([states], numbers), Schema((column,))).iloc[:, 0].array
        ruled = emptied.frame()[list(self._model.compiled.as_written.schema.names)]
        shares, step = np.zeros(chances.shape), _MOST_TRIED // len(states) + 1
        for start in range(0, batch.n, step):
            rows, tried = np.nonzero(chances[start : start + step][:, states] > 0)
            copies = ruled.take(start + rows).reset_index(drop=True)
            copies[column.name] = options.take(tried)
            is_valid = ~settling.breaks(self._model.compiled, FrameBatch(copies))
            np.add.at(shares, (start + rows, states[tried]), is_valid / len(quantiles))
        # An equality leaves one value, which those tried are unlikely to hit.
        central, failed = completed(self._model, emptied, values, None)
        rows = np.flatnonzero(~failed & (central.states[self._index] != UNKNOWN))
        cells = rows, central.states[self._index][rows]
        shares[cells], chances[cells] = (
            np.maximum(shares[cells], 1 / len(quantiles)),
            np.maximum(chances[cells], 1e-300),
        )
        chances *= shares
        with np.errstate(invalid="ignore"):
            chances /= chances.sum(axis=1, keepdims=True)

    def probabilities(self, batch: Batch) -> pd.DataFrame:
        """A frame with a column for each value. Each row sums to one, or is NaN."""
        import pandas as pd

        found = self.chances(batch).take(self._shown, axis=1)
        with np.errstate(invalid="ignore"):
            found /= found.sum(axis=1, keepdims=True)
        labels = pd.Index(self._labels, dtype=object, name=self.column.name)
        return pd.DataFrame(found, batch.row_index(), labels, copy=False)

    def predictions(self, batch: Batch) -> pd.Series[Any]:
        """The most probable value, or the mean of a modelled number. It is empty if the row is impossible."""
        import pandas as pd

        column, (values, impossible), rules = self.column, self._read(batch), self._model.compiled.rules
        states, numbers = np.full(batch.n, UNKNOWN), np.full(batch.n, np.nan)
        is_linked = any(link.is_narrow and self._index in link.places for link in self._model.corrections.links)
        is_tied = self._has_theory and any(column.name in atom.columns() for atom in rules.theory_atoms)
        if is_tied or (is_linked and not column.blank):
            values, invalid = completed(self._model, self._emptied(batch, values), values, None)
            states, numbers = values.states[self._index], values.numbers.get(self._index, numbers)
            impossible |= invalid
        else:
            if self._has_theory:
                impossible |= settling.breaks(self._model.compiled, self._emptied(batch, values))
            for _, rows, chances in state_posteriors(self._model, values, [self._index]):
                if column.density is None:
                    states[rows] = best_states(column, chances)
                else:
                    numbers[rows] = means(column, chances)
        states[impossible], numbers[impossible] = UNKNOWN, np.nan
        if column.density is not None and column.scale == "number":
            return pd.Series(numbers, batch.row_index(), name=column.name)
        if column.density is not None:
            numbers = nearest_numbers(column, states_of_numbers(column, numbers), numbers)
        return to_frame(RowValues([states], {0: numbers}), Schema((column,))).iloc[:, 0].set_axis(batch.row_index())

    @property
    def headings(self) -> list[str]:
        """The labels of `probabilities` as distinct texts, for a file."""
        pairs = zip(self._shown, self._labels, strict=True)
        return [self.column.texts[state] if isinstance(label, Special) else str(label) for state, label in pairs]

    def _read(self, batch: Batch) -> tuple[RowValues, Flags]:
        """The rows with the column missing, and which of them have an unreadable cell."""
        known, unreadable = read_values(batch, self.others)
        schema = self._model.schema
        return widened(known, list(map(schema.index, self.others.names)), schema, batch.n), unreadable

    @property
    def _has_theory(self) -> bool:
        """Whether to heed rules beyond the circuit. A batch cannot say that a column which may be blank is missing."""
        return bool(self._model.compiled.rules.theory_atoms) and not self.column.blank

    def _emptied(self, batch: Batch, values: RowValues) -> Batch:
        """The batch with the column empty. Categories keep their own text, which a pattern needs."""
        frame, given = to_frame(values, self._model.schema), batch.frame()
        for column, position in zip(self.others.columns, batch.find(self.others.names), strict=True):
            if column.density is None:
                frame[column.name] = given.iloc[:, position].array
        return FrameBatch(frame)

    @cached_property
    def _shown(self) -> list[int]:
        """The states that get a column in `probabilities`."""
        column, nothing = self.column, widened(RowValues([], {}), [], self._model.schema, 1)
        prior = next(state_posteriors(self._model, nothing, [self._index]))[2][0]
        unseen = np.array([state is OTHER for state in column.states])
        if column.density is not None:
            (least, greatest), modes = column.density.range, state_modes(column)
            unseen = (modes < least) | (modes > greatest) | np.isinf(log_masses(column))
        hidden = (unseen & (prior < _LEAST_SHOWN)) | ((prior == 0) & (column.kind == "numeric"))
        return [int(state) for state in np.flatnonzero(~hidden)]

    @cached_property
    def _labels(self) -> list[object]:
        """The value of each state shown. That of a bin is an interval, unless it has one value in the data's range."""
        column, labels = self.column, list[object]()
        for state in self._shown:
            span = column.states[state]
            labels.append(span if span is BLANK else value_of(column, state))
            if column.density is not None and isinstance(span, Span):
                least, greatest = column.density.range
                ends = nearest_numbers(column, np.array([state, state]), np.array([least, greatest]))
                if span.is_point or least <= ends[0] == ends[1] <= greatest:
                    labels[-1] = python_value(column, ends[0])
        return labels

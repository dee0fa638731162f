"""Filling a table's missing cells."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from psddlogic.arguments import Seed, generator
from psddlogic.arrays import UNKNOWN, Flags, Floats, Offsets
from psddlogic.circuits.kernels.boolean_passes import possible_words
from psddlogic.circuits.rows import unpack
from psddlogic.columns.density import draw_numbers
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.logic.schema import Schema
from psddlogic.models.components import Component, best_of_completions, sample_completions, without_other
from psddlogic.models.distribution import Distribution
from psddlogic.models.drawing import mover_of
from psddlogic.models.posteriors import best_states, central_numbers, nearest_possible, state_posteriors
from psddlogic.models.tied import settling
from psddlogic.models.training import InvalidRows, announce, invalid_rows_of
from psddlogic.tables.encoding import encode_leniently
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.row_values import RowValues, fill, read_values
from psddlogic.tables.table import Batch, Table


def impute(
    model: Distribution, table: Table, sample: bool, seed: Seed, approximate: bool
) -> Iterator[tuple[Batch, int]]:
    """The table's batches, filled in, each with the number of cells filled. It may raise after the last."""
    rng = generator(seed) if sample else None
    task: Callable[[Batch], tuple[Batch, int, InvalidRows]]
    if model.compiled.rules.theory_atoms or model.has_densities:
        task = partial(_fill_values, model, rng)
    else:
        if not sample:
            model.require_tractable("The most probable completion", approximate)
        task = partial(_fill_states, model.components, model.compiled, rng)
    invalid_batches = []
    # Samples are drawn here in turn, because copies of the generator would repeat each other's draws.
    for filled, n_cells, found_invalid in map(task, table.batches()) if sample else map_batches(table, task):
        invalid_batches.append(found_invalid)
        yield filled, n_cells
    advice = "They cannot be filled validly. Run repair first. Complete rows are not checked here."
    announce(model.compiled, table, invalid_batches, "raise", advice)


def _fill_states(
    components: Sequence[Component], compiled: CompiledRules, rng: np.random.Generator | None, batch: Batch
) -> tuple[Batch, int, InvalidRows]:
    from psddlogic.tables.editing import differences, edit, false_in_empty_cells

    rows, _ = encoded = encode_leniently(batch, compiled.schema)
    named = without_other(components, compiled.schema, rows)
    filled = best_of_completions(components, named) if rng is None else sample_completions(components, named, rng)
    unfilled = invalid_rows_of(compiled, encoded, filled.incomplete() | encoded.any_unreadable())
    edits = differences(compiled.schema, rows, filled) | false_in_empty_cells(batch, compiled.schema)
    return edit(batch, edits), sum(len(changed) for changed, _ in edits.values()), unfilled


def _fill_values(model: Distribution, rng: np.random.Generator | None, batch: Batch) -> tuple[Batch, int, InvalidRows]:
    before, unreadable = read_values(batch, model.schema)
    after, invalid = completed(model, batch, before, rng)
    unfilled = InvalidRows(batch.n, np.empty(0, np.int64), [])
    if (invalid := invalid | unreadable).any():
        unfilled = invalid_rows_of(model.compiled, encode_leniently(batch, model.schema), invalid, batch)
    return *fill(batch, model.schema, before, after), unfilled


def completed(
    model: Distribution, batch: Batch, given: RowValues, rng: np.random.Generator | None
) -> tuple[RowValues, Flags]:
    """A batch's `given` rows with drawn values in their missing cells, or central ones if there is no generator.

    The flags mark the rows that have missing cells and no valid completion.
    """
    free, found, draws = _missing(given), _copy(given), rng or generator(0)
    incomplete: Flags = np.logical_or.reduce(free)
    if not incomplete.any():
        return found, incomplete
    rows = np.flatnonzero(incomplete & ~settling.breaks(model.compiled, batch))
    mover = mover_of(model)

    def estimate(positions: Offsets, chance: np.random.Generator | None) -> RowValues:
        part = given.take(positions)
        part = _central(model, part) if chance is None else drawn_completions(model, part, chance)
        mover.move(part, free[:, positions], chance)
        return part

    found.put(rows, estimate(rows, rng))
    invalid, redraw = (_missing(found) & free).any(axis=0), partial(estimate, chance=draws)
    found, failed = settling.settle(model.compiled, found, free & ~invalid, redraw, draws, rng is None, batch)
    return found, invalid | failed


def widened(known: RowValues, places: Sequence[int], schema: Schema, n: int) -> RowValues:
    """`n` rows over a schema, whose columns at some `places` are `known`, and whose others are missing."""
    states = dict(zip(places, known.states, strict=True))
    numbers = {index: np.full(n, np.nan) for index, column in enumerate(schema.columns) if column.density is not None}
    return RowValues(
        [states[index] if index in states else np.full(n, UNKNOWN, np.int32) for index in range(len(schema.columns))],
        numbers | {places[index]: own for index, own in known.numbers.items()},
    )


def drawn_completions(
    model: Distribution, given: RowValues, rng: np.random.Generator, shuns_other: bool = True
) -> RowValues:
    """The rows with their missing cells drawn. Impossible ones are unchanged. OTHER may be kept as a last resort."""
    schema, found = model.schema, _copy(given)
    packed = without_other(model.components, schema, given.rows(schema)) if shuns_other else given.rows(schema)
    drawn = sample_completions(model.components, packed, rng)
    for index, column in enumerate(schema.columns):
        if len(rows := np.flatnonzero(given.states[index] == UNKNOWN)):
            found.states[index][rows] = schema.unpack(drawn, index)[rows]
            if column.density is not None:
                rows = rows[found.states[index][rows] != UNKNOWN]
                found.numbers[index][rows] = draw_numbers(column, found.states[index][rows], rng.random(len(rows)))
    return found


def _central(model: Distribution, given: RowValues) -> RowValues:
    """The rows with each missing cell's most probable value or mean. Impossible ones are unchanged.

    Values that are each possible may break a rule together. Such a row keeps the one that is most certain, and the
    others are estimated again.
    """
    result, rows = _copy(given), np.arange(given.n)
    while len(rows):
        found, surest = _estimates(model, given)
        result.put(rows, found)
        valid = unpack(possible_words(model.components[0].circuit, found.rows(model.schema)), found.n)
        again = np.flatnonzero(~valid & (surest >= 0))
        rows, given, found, surest = rows[again], given.take(again), found.take(again), surest[again]
        for index in np.unique(surest).tolist():
            kept = surest == index
            given.states[index][kept] = found.states[index][kept]
            if index in given.numbers:
                given.numbers[index][kept] = found.numbers[index][kept]
    return result


def _estimates(model: Distribution, given: RowValues) -> tuple[RowValues, Offsets]:
    """Each missing cell estimated alone, and each row's column whose estimate is the most probable, or -1."""
    found, surest = _copy(given), np.full(given.n, -1)
    certainty: Floats = np.zeros(given.n)
    columns = np.flatnonzero(_missing(given).any(axis=1)).tolist()
    for index, rows, chances in state_posteriors(model, given, columns):
        column = model.schema.columns[index]
        if column.density is None:
            states = best_states(column, chances)
        else:
            states, found.numbers[index][rows] = nearest_possible(column, chances, central_numbers(column, chances))
        found.states[index][rows] = states
        own = chances[np.arange(len(rows)), states]
        surer = own > certainty[rows]
        surest[rows[surer]], certainty[rows[surer]] = index, own[surer]
    return found, surest


def _missing(values: RowValues) -> Flags:
    """A line for each column, which flags the rows that lack it."""
    return np.array([states == UNKNOWN for states in values.states])


def _copy(values: RowValues) -> RowValues:
    return values.take(np.arange(values.n))

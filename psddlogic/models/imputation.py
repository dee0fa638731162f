"""Filling a table's missing cells."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from psddlogic.arguments import Seed, generator
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.models.components import Component, best_of_completions, sample_completions
from psddlogic.models.distribution import Distribution
from psddlogic.models.training import InvalidRows, announce, invalid_rows_of
from psddlogic.tables.encoding import encode_leniently
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table


def impute(
    model: Distribution, table: Table, sample: bool, seed: Seed, approximate: bool
) -> Iterator[tuple[Batch, int]]:
    """The table's batches, filled in, each with the number of cells filled. It may raise after the last."""
    if not sample:
        model.require_tractable("The most probable completion", approximate)
    fill = partial(_fill, model.components, model.compiled, generator(seed) if sample else None)
    invalid_batches = []
    # Samples are drawn here in turn, because copies of the generator would repeat each other's draws.
    for filled, n_cells, found_invalid in map(fill, table.batches()) if sample else map_batches(table, fill):
        invalid_batches.append(found_invalid)
        yield filled, n_cells
    advice = "They cannot be filled validly. Run repair first. Complete rows are not checked here."
    announce(model.compiled, table, invalid_batches, "raise", advice)


def _fill(
    components: Sequence[Component], compiled: CompiledRules, rng: np.random.Generator | None, batch: Batch
) -> tuple[Batch, int, InvalidRows]:
    from psddlogic.tables.editing import differences, edit

    rows, _ = encoded = encode_leniently(batch, compiled.schema)
    filled = best_of_completions(components, rows) if rng is None else sample_completions(components, rows, rng)
    unfilled = invalid_rows_of(compiled, encoded, filled.incomplete() | encoded.any_unreadable())
    edits = differences(compiled.schema, rows, filled)
    return edit(batch, edits), sum(len(changed) for changed, _ in edits.values()), unfilled

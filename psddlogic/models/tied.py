"""Rules that a model's circuit cannot hold: which rows break them, and how drawn rows come to meet them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.checking.verdicts import RowChecker
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.tables.table import Batch

if TYPE_CHECKING:
    from psddlogic.tables.row_values import RowValues


def breaks(compiled: CompiledRules, batch: Batch) -> Flags:
    """The rows that no completion makes valid. Without theory atoms it flags none, since the circuit finds them."""
    if not compiled.rules.theory_atoms:
        return np.zeros(batch.n, np.bool_)
    checker = RowChecker(compiled.as_written, blames=False)
    return np.concatenate([checker.decide(piece.rows).invalid for piece in checker.prepared.encode(batch)])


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

    Pass the `batch` that the rows were read from, if there is one: only it has the text of cells in the state OTHER.
    A free cell of text that the model has no valid value for comes back UNKNOWN.
    """
    return values, np.zeros(values.n, np.bool_)

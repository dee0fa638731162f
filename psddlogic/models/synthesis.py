"""Samples as tables like the one that a model learned: with its gaps, and with the columns that it left out."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags, Offsets
from psddlogic.errors import TooLargeError
from psddlogic.logic.events import Event
from psddlogic.models import components as mixing
from psddlogic.models.corrections.gaps import drawn_with_gaps
from psddlogic.models.corrections.parts import Identifier
from psddlogic.models.distribution import Distribution
from psddlogic.models.drawing import valid_draws
from psddlogic.models.queries import narrowed
from psddlogic.models.refining import refined
from psddlogic.models.tied.settling import breaks
from psddlogic.tables.encoding import decode
from psddlogic.tables.memory import FrameBatch
from psddlogic.tables.row_values import RowValues, to_frame

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 4_000_000_000  # A sample takes at least a byte for each.


def sample(
    model: Distribution, n: int, given: Event, rng: np.random.Generator, complete: bool = False, n_before: int = 0
) -> pd.DataFrame:
    """`n` independent rows given an event. Identifiers go on from those of `n_before` rows."""
    import pandas as pd

    from psddlogic.tables.series import assemble

    if n * row_cells(model) > MAX_CELLS:
        raise TooLargeError(f"{n:,} rows would pass the limit of {MAX_CELLS:,} cells. Ask for fewer at a time.")
    frame = _modelled_columns(refined(model, given.schema), n, given, rng, complete)
    names = list(dict.fromkeys([*(model.descriptions or ()), *model.schema.names]))
    if len(names) > len(frame.columns):
        empty = pd.array([None], "str").take(np.zeros(n, np.intp))
        frame = assemble(names, [frame[name].array if name in frame else empty.copy() for name in names], n)
    for identifier in model.corrections.identifiers:
        is_empty = rng.random(n) < identifier.missing * (not complete)
        _identify(model, frame, identifier, np.arange(n_before, n_before + n), is_empty)
    return frame


def row_cells(model: Distribution) -> int:
    """About how many bytes it takes to draw a row."""
    return max(model.schema.n_bits, 1) if model.is_plain else 8 * len(model.schema.columns)


def _modelled_columns(
    model: Distribution, n: int, given: Event, rng: np.random.Generator, complete: bool
) -> pd.DataFrame:
    schema, gaps = model.schema, () if complete else model.corrections.gaps
    flags = [place for place, column in enumerate(schema.columns) if column.empty_is_false and not complete]
    components, evidence = narrowed(model, given)
    if model.is_plain and not gaps and not flags:
        return decode(mixing.sample(components, n, evidence, rng), schema)

    def draw(size: int) -> RowValues:
        if not model.is_plain:
            return valid_draws(model, components, evidence, given, size, rng)
        rows = mixing.sample(components, size, evidence, rng)
        return RowValues([schema.unpack(rows, place) for place in range(len(schema.columns))], {})

    spared = set(map(schema.index, [*given.formula.columns(), *model.compiled.rules.required_columns]))
    values = drawn_with_gaps(gaps, draw, n, spared, rng)
    for place in set(flags) - spared:
        values.states[place] = np.where(values.states[place] == 0, UNKNOWN, values.states[place])
    return to_frame(values, schema)


def _identify(
    model: Distribution, frame: pd.DataFrame, identifier: Identifier, serials: Offsets, is_empty: Flags
) -> None:
    """Give a column fresh values, but where they would break a rule."""
    import pandas as pd

    from psddlogic.tables.series import nullable

    name, _, first, affixes, digits = identifier
    cells, drawn = pd.Series(first + serials), frame[name]
    if affixes:
        cells = affixes[0] + cells.astype("str").str.zfill(digits) + affixes[1]
    if name in model.schema and model.schema.by_name[name].blank:
        is_empty = drawn.isna().to_numpy()
    frame[name] = nullable(cells).mask(is_empty) if is_empty.any() else cells
    is_tied = any(name in atom.columns() for atom in model.compiled.rules.theory_atoms)
    if is_tied and (is_broken := breaks(model.compiled, FrameBatch(frame))).any():
        frame[name] = frame[name].astype("str").mask(is_broken, drawn.astype("str"))

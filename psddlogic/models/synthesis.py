"""Samples as tables like the one that a model learned: with its gaps, and with the columns that it left out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from psddlogic.errors import TooLargeError
from psddlogic.logic.events import Event
from psddlogic.models import components as mixing
from psddlogic.models.corrections.gaps import make_gaps
from psddlogic.models.distribution import Distribution
from psddlogic.models.drawing import valid_draws
from psddlogic.models.queries import narrowed
from psddlogic.models.refining import refined
from psddlogic.tables.encoding import decode
from psddlogic.tables.row_values import RowValues, to_frame

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 4_000_000_000  # A sample takes at least a byte for each.


def sample(
    model: Distribution, n: int, given: Event, rng: np.random.Generator, complete: bool = False, n_before: int = 0
) -> pd.DataFrame:
    """`n` independent rows given an event. Identifiers go on from those of `n_before` rows."""
    from psddlogic.tables.series import assemble

    if n * row_cells(model) > MAX_CELLS:
        raise TooLargeError(f"{n:,} rows would pass the limit of {MAX_CELLS:,} cells. Ask for fewer at a time.")
    frame = _modelled_columns(refined(model, given.schema), n, given, rng, complete)
    if all(name in model.schema for name in model.descriptions or ()):
        return frame
    names = list(dict.fromkeys([*(model.descriptions or ()), *model.schema.names]))
    serials = np.arange(n_before, n_before + n)
    columns = [
        frame[name].array if name in frame else _stand_ins(model, name, serials, complete, rng) for name in names
    ]
    return assemble(names, columns, n)


def row_cells(model: Distribution) -> int:
    """About how many bytes it takes to draw a row."""
    return max(model.schema.n_bits, 1) if model.is_plain else 8 * len(model.schema.columns)


def _modelled_columns(
    model: Distribution, n: int, given: Event, rng: np.random.Generator, complete: bool
) -> pd.DataFrame:
    schema, gaps = model.schema, () if complete else model.corrections.gaps
    components, evidence = narrowed(model, given)
    if model.is_plain:
        rows = mixing.sample(components, n, evidence, rng)
        if not gaps:
            return decode(rows, schema)
        values = RowValues([schema.unpack(rows, place) for place in range(len(schema.columns))], {})
    else:
        values = valid_draws(model, components, evidence, given, n, rng)
    spared = {*given.formula.columns(), *model.compiled.rules.required_columns}
    make_gaps(gaps, values, {schema.index(name) for name in spared}, rng)
    return to_frame(values, schema)


def _stand_ins(model: Distribution, name: str, serials: Any, complete: bool, rng: np.random.Generator) -> Any:
    """The cells of a column that was left out: fresh ones for an identifier, and otherwise empty."""
    import pandas as pd

    from psddlogic.tables.series import nullable

    assert model.descriptions is not None
    description, first = model.descriptions[name], dict(model.corrections.first_identifiers).get(name)
    if description.kind != "identifier":
        return pd.array([None], "str").take(np.zeros(len(serials), np.intp))
    cells = "synthetic-" + pd.Series(serials + 1).astype("str") if first is None else pd.Series(serials + first)
    if description.missing and not complete:
        cells = nullable(cells).mask(rng.random(len(serials)) < description.missing)
    return cells.array

"""Joining a table's batches into one pandas data frame."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from psddlogic.arrays import EXACT_FLOATS
from psddlogic.tables.memory import ArrowBatch
from psddlogic.tables.series import assemble, concat_categorical, from_text
from psddlogic.tables.table import Batch, Table


def gather(table: Table, batches: Iterable[Batch]) -> pd.DataFrame:
    """One frame from a table's batches. A column of text becomes numbers if that loses nothing."""
    table.require_copyable()
    parts = list(batches)
    if table.is_text:
        columns = [from_text([part.cells(place).coded() for part in parts]) for place in range(len(table.names))]
        return assemble(table.names, columns, sum(part.n for part in parts))
    if len(parts) == 1:
        return parts[0].frame()
    frames = [part.frame() for part in parts]
    frames = [frame for frame in frames if len(frame)] or frames[:1]  # An empty batch must not affect the types.
    whole = pd.concat(frames, ignore_index=not table.has_index)
    for place, dtype in enumerate(frames[0].dtypes):
        if isinstance(dtype, pd.CategoricalDtype) and whole.dtypes.iloc[place] != dtype:  # The categories differ.
            united = concat_categorical([frame.iloc[:, place].astype("category") for frame in frames])
            kinds = parts[0].data.schema if isinstance(parts[0], ArrowBatch) else None
            if kinds and not pa.types.is_dictionary(kinds.field(str(whole.columns[place])).type):
                with suppress(TypeError):  # The file stores no order, and sorting gives one whatever the batches.
                    united = united.reorder_categories(united.categories.sort_values())
            whole.isetitem(place, united)
        elif whole.dtypes.iloc[place].kind == "f" and whole.iloc[:, place].abs().ge(EXACT_FLOATS).any():
            columns = [frame.iloc[:, place] for frame in frames]
            if any(column.dtype.kind in "iu" for column in columns):  # As floats, long integers have lost digits.
                whole.isetitem(place, np.concatenate([column.to_numpy(object) for column in columns]))
    return whole

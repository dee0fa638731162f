"""The truth of `matches` and `has` in each cell of a column."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Flags
from psddlogic.columns.parsing import empty_flags
from psddlogic.columns.patterns import compiled_pattern, has, matched_texts, matches
from psddlogic.tables.cells import Cells, Numbers, arrow_numbers

_MANY_TEXTS = 50_000  # From here on, Arrow's loop over RE2 saves more time than importing Arrow takes.


def pattern_states(cells: Cells, op: str, text: str) -> NDArray[np.int8]:
    """For each cell, 1 if it `matches` a pattern or `has` an item, 0 if not, and UNKNOWN if it is empty."""
    codes, values = cells.coded()
    if isinstance(cells, Numbers) and cells.data.dtype.kind in "iu":
        values = list(map(str, values))
    found = _matches(values, text) if op == "matches" else has(values, text)
    states: NDArray[np.int8] = np.append(np.where(empty_flags(values), UNKNOWN, found), UNKNOWN).astype(np.int8)
    return states.take(codes)


def _matches(values: Sequence[Any], pattern: str) -> Flags:
    if len(values) < _MANY_TEXTS or "\\Q" in pattern:  # An open \Q would quote the brackets that Arrow needs.
        return matches(values, pattern)
    compiled_pattern(pattern)  # Raises if it is not valid.
    import pyarrow as pa
    import pyarrow.compute as pc

    array = pa.array(matched_texts(values), pa.large_binary()).view(pa.large_string())
    return arrow_numbers(pc.match_substring_regex(array, rf"\A(?:{pattern})\z").cast(pa.int8())).view(np.bool_)

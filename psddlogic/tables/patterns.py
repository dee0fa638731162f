"""The truth of `matches` and `has` in each cell of a column."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Flags
from psddlogic.columns.parsing import as_text, empty_flags, is_empty, value_key
from psddlogic.errors import RuleError
from psddlogic.tables.cells import Cells, Numbers, arrow_numbers

_MANY_TEXTS = 50_000  # From here on, Arrow's loop over RE2 saves more time than importing Arrow takes.
_ITEM_SEPARATORS = re.compile(r"[\s,;|]+")


def pattern_states(cells: Cells, op: str, text: str) -> NDArray[np.int8]:
    """For each cell, 1 if it `matches` a pattern or `has` an item, 0 if not, and UNKNOWN if it is empty."""
    codes, values = cells.coded()
    if isinstance(cells, Numbers) and cells.data.dtype.kind in "iu":
        values = list(map(str, values))
    found = _matches(values, text) if op == "matches" else _has(values, text)
    states: NDArray[np.int8] = np.append(np.where(empty_flags(values), UNKNOWN, found), UNKNOWN).astype(np.int8)
    return states.take(codes)


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    try:
        return re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        raise RuleError(f"{pattern!r} is not a valid pattern: {as_text(error.args[0])}.") from None


def _matches(values: Sequence[Any], pattern: str) -> Flags:
    compiled = _compiled(pattern)
    texts = [(value.strip() if type(value) is str else as_text(value)).encode(errors="replace") for value in values]
    if len(texts) < _MANY_TEXTS or "\\Q" in pattern:  # An open \Q would quote the brackets that Arrow needs.
        return np.array([compiled.fullmatch(text) is not None for text in texts], np.bool_)
    import pyarrow as pa
    import pyarrow.compute as pc

    array = pa.array(texts, pa.large_binary()).view(pa.large_string())
    return arrow_numbers(pc.match_substring_regex(array, rf"\A(?:{pattern})\z").cast(pa.int8())).view(np.bool_)


def _has(values: Sequence[Any], item: str) -> Flags:
    """Items are compared as categories are. One of several words must be all that stands between two separators."""
    wanted = value_key(item)
    separators = re.compile("[,;|\n]") if len(item.split()) > 1 else _ITEM_SEPARATORS
    is_wanted = lru_cache(maxsize=1 << 16, typed=True)(lambda own: not is_empty(own) and value_key(own) == wanted)

    sign = wanted.partition(" ")[0] if isinstance(wanted, str) and wanted[:1].isalpha() else ""

    def holds(value: object) -> bool:
        if isinstance(value, str):
            if value.isascii() and sign not in value.lower():  # Most cells need not be split.
                return False
            # A list that was saved as text keeps its brackets and quotes.
            is_list = value.startswith("[") and value.endswith("]")
            parts = separators.split(value[1:-1] if is_list else value)
            return any(map(is_wanted, (part.strip(" '\"") for part in parts) if is_list else parts))
        items = value if isinstance(value, list | tuple | set | frozenset | np.ndarray) else [value]
        return any(is_wanted(own if np.isscalar(own) else as_text(own)) for own in items if not is_empty(own))

    return np.array(list(map(holds, values)), np.bool_)

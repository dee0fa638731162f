"""What `matches` and `has` make of a cell."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from psddlogic.arrays import Flags
from psddlogic.columns.parsing import as_text, is_empty, value_key
from psddlogic.errors import RuleError

_ITEM_SEPARATORS = re.compile(r"[\s,;|]+")


@lru_cache(maxsize=256)
def compiled_pattern(pattern: str) -> Any:
    """A pattern in RE2, which takes bytes."""
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    try:
        return re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        raise RuleError(f"{pattern!r} is not a valid pattern: {as_text(error.args[0])}.") from None


def matched_texts(values: Sequence[Any]) -> list[bytes]:
    """Cells as a pattern sees them."""
    return [(value.strip() if type(value) is str else as_text(value)).encode(errors="replace") for value in values]


def matches(values: Sequence[Any], pattern: str) -> Flags:
    """Which cells match a pattern as a whole."""
    compiled = compiled_pattern(pattern)
    return np.array([compiled.fullmatch(text) is not None for text in matched_texts(values)], np.bool_)


def has(values: Sequence[Any], item: str) -> Flags:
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

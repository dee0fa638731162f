"""What `matches` and `has` make of a cell."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Flags
from psddlogic.columns.cells import Cells, Stored, arrow_matches, filled_flags, to_arrow
from psddlogic.columns.kinds.text import TextKind
from psddlogic.columns.parsing import as_text, is_empty
from psddlogic.errors import RuleError

_ITEM_SEPARATORS = re.compile(r"[\s,;|]+")
_MANY_TEXTS = 50_000  # From here on, Arrow's loop over RE2 saves more time than importing Arrow takes.
_USUAL = TextKind()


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


def pattern_states(cells: Cells, op: str, text: str, kind: TextKind) -> NDArray[np.int8]:
    """For each cell, 1 if it `matches` a pattern or `has` an item, 0 if not, and UNKNOWN if it is empty."""
    if op == "matches" and isinstance(cells, Stored) and cells.is_text and _suits_arrow(text):
        truths = arrow_matches(cells.text if kind.is_exact else cells.trimmed, text)
    else:
        coded = cells.coded()
        truths = coded.spread((matches if op == "matches" else has)(coded.values, text, kind), False)
    return np.where(filled_flags(cells), truths.view(np.int8), np.int8(UNKNOWN))


def _suits_arrow(pattern: str) -> bool:
    compiled_pattern(pattern)  # Raises if it is not valid.
    return "\\Q" not in pattern  # An open \Q would quote the brackets that Arrow needs.


def matches(values: Sequence[Any], pattern: str, kind: TextKind = _USUAL) -> Flags:
    """Which cells match a pattern as a whole."""
    texts = list(map(kind.text, values))
    if len(texts) >= _MANY_TEXTS and _suits_arrow(pattern):
        return arrow_matches(to_arrow(texts), pattern)
    compiled = compiled_pattern(pattern)
    return np.array([compiled.fullmatch(text.encode(errors="surrogatepass")) is not None for text in texts], np.bool_)


def has(values: Sequence[Any], item: str, kind: TextKind = _USUAL) -> Flags:
    """Items are compared as cells are. One of several words must be all that stands between two separators."""
    wanted = kind.key(item)
    separators = re.compile(r"\s*[,;|\n]\s*") if len(item.split()) > 1 else _ITEM_SEPARATORS
    is_wanted = lru_cache(maxsize=1 << 16, typed=True)(lambda part: not is_empty(part) and kind.key(part) == wanted)
    first_word = wanted.partition(" ")[0].lower() if isinstance(wanted, str) and wanted[:1].isalpha() else ""

    def holds(value: object) -> bool:
        if isinstance(value, str):
            if value.isascii() and first_word not in value.lower():  # Most cells need not be split.
                return False
            # A list that was saved as text keeps its brackets and quotes.
            if value.startswith("[") and value.endswith("]"):
                quoted = re.findall(r"""'([^']*)'|"([^"]*)"|([^\s,;|]+)""", value[1:-1])
                return any(is_wanted("".join(groups)) for groups in quoted)
            return any(map(is_wanted, separators.split(value.strip())))
        items = value if isinstance(value, list | tuple | set | frozenset | np.ndarray) else [value]
        return any(is_wanted(part if np.isscalar(part) else as_text(part)) for part in items if not is_empty(part))

    return np.array(list(map(holds, values)), np.bool_)

"""Finding the cells of CSV text in which every separator and line end is one. This copies none of them."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from psddlogic.arrays import Octets
from psddlogic.tables.cells import Texts

_CACHED_BYTES = 1 << 18  # Searched at a time: little enough to stay in the processor's cache.
_QUOTED_ROWS = 1000  # The rows that show which columns have quotes.
_FEED, _RETURN, _QUOTE = b'\n\r"'


def split(text: bytes, separator: str, width: int) -> list[Texts] | None:
    """The columns of some lines, or None unless all have `width` cells, end alike, and quote only whole plain cells."""
    text = text if text.endswith(b"\n") else text + b"\n"
    octets = np.frombuffer(text, np.uint8)
    # Arrow's pool keeps its memory from one segment to the next. NumPy's would come fresh from the system.
    starts, ends = np.frombuffer(pa.allocate_buffer(8 * width * _count(octets, _FEED)), np.int32).reshape(2, width, -1)
    start = row = 0
    while start < len(text):
        stop = text.find(b"\n", start + _CACHED_BYTES) + 1 or len(text)
        marks = octets[start:stop] == _FEED
        n = int(np.count_nonzero(marks))
        marks |= octets[start:stop] == ord(separator)
        places = np.flatnonzero(marks)
        if len(places) != n * width or (octets[start:].take(places[width - 1 :: width]) != _FEED).any():
            return None
        np.add(places.astype(np.int32).reshape(n, width).T, start, out=ends[:, row : row + n])
        start, row = stop, row + n
    starts[0, 0], starts[0, 1:] = 0, ends[-1, :-1] + 1
    np.add(ends[:-1], 1, out=starts[1:])
    if b"\r" in text:
        ends[-1] -= 1
        if _count(octets, _RETURN) != row or (octets.take(ends[-1]) != _RETURN).any():
            return None
    columns = [Texts(octets, *bounds) for bounds in zip(starts, ends, strict=True)]
    if b'"' in text and 2 * sum(map(_unquote, columns)) != _count(octets, _QUOTE):
        return None
    return columns


def _count(octets: Octets, octet: int) -> int:
    starts = range(0, len(octets), _CACHED_BYTES)
    return sum(int(np.count_nonzero(octets[start : start + _CACHED_BYTES] == octet)) for start in starts)


def _unquote(column: Texts) -> int:
    """Leave out the quotes round a column's cells, and count those cells."""
    octets, starts, ends = column.octets, column.starts, column.ends
    if not (octets.take(starts[:_QUOTED_ROWS]) == _QUOTE).any():
        return 0
    quoted: NDArray[np.bool_] = (
        (octets.take(starts) == _QUOTE) & (octets.take(ends - 1) == _QUOTE) & (ends - starts > 1)
    )
    starts += quoted
    ends -= quoted
    return int(np.count_nonzero(quoted))

"""The rows that repeat a key, as violations."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np

from psddlogic.arrays import Offsets
from psddlogic.checking.keys import Repeats
from psddlogic.checking.reports.output import LineNumbers
from psddlogic.checking.reports.violations import Case, Elsewhere, Violations, plain
from psddlogic.errors import DataError
from psddlogic.tables.table import Batch, Table
from psddlogic.tables.typed import TypedColumn, unread_column

_OTHERS = 3  # The other rows with its key that a violation names.
_CHUNK = 10_000  # Violations that are worded at a time, which bounds memory.


class KeyViolations:
    """The violations of the `unique` rule that is check number `check`, which it words only on request.

    Keys do not give the cells back, so it reads those of the first `kept` rows, or of all in a table in memory.
    """

    def __init__(self, check: int, columns: Sequence[str], repeats: Repeats, table: Table, kept: int) -> None:
        self.check, self.columns, (self.rows, self._groups) = check, columns, repeats
        self._table = None if isinstance(table, Batch) or len(self.rows) <= kept else table
        self._n_kept = len(self.rows) if self._table is None else kept
        self._kept = list(self._read(table, self.rows[: self._n_kept]))

    def violations(self, lines: Callable[[], LineNumbers], most: int | None = None) -> Iterator[Violations]:
        """All violations, in chunks of bounded size, or only the first `most`."""
        if not (n := len(self.rows[:most])):
            return
        # The first rows of each key lie together here, so that any row can name some others.
        related = np.flatnonzero(np.isin(self._groups, self._groups[:n]))
        related = related[self._groups[related].argsort(kind="stable")]
        groups = self._groups[related]
        starts, stops = groups.searchsorted(self._groups[:n]), groups.searchsorted(self._groups[:n], "right")
        named = np.sort(related[np.arange(len(groups)) - groups.searchsorted(groups) <= _OTHERS])
        line_of, found = lines(), np.zeros(len(self.rows), np.int64)
        if line_of(0) is not None:
            found[named] = np.fromiter((line_of(int(row)) or 0 for row in self.rows[named]), np.int64)
        line_of.close()

        def elsewhere(own: int) -> Elsewhere:
            members = related[starts[own] : stops[own]]
            others = [other for other in members[: _OTHERS + 1].tolist() if other != own][:_OTHERS]
            their_lines = found[others].tolist()
            return Elsewhere(self.rows[others].tolist(), their_lines if all(their_lines) else [], len(members) - 1)

        later = () if self._table is None else self._read(self._table, self.rows[self._n_kept : n])
        done = 0
        for size, columns in chain(self._kept, later):
            for start in range(0, min(size, n - done), _CHUNK):
                part = np.arange(start, min(start + _CHUNK, size, n - done))
                records = zip(*(map(plain, typed.shown(part)) for typed in columns), strict=True)
                cases = [
                    Case(self.check, (), dict(zip(self.columns, record, strict=True)), elsewhere=elsewhere(own))
                    for own, record in enumerate(records, done + start)
                ]
                yield Violations(self.rows[done + part], part - start, cases)
            done += size

    def _read(self, table: Table, rows: Offsets) -> Iterator[tuple[int, list[TypedColumn]]]:
        """For each batch, how many of some ascending rows it has, and copies of their cells."""
        if not len(rows):
            return
        start = 0
        for batch in table.batches(self.columns):
            own = rows[slice(*rows.searchsorted([start, start + batch.n]))] - start
            if len(own):
                yield len(own), [unread_column(batch, name, own) for name in self.columns]
            if (start := start + batch.n) > rows[-1]:
                return
        raise DataError(f"{table.label} has changed since it was checked. Check it again.")

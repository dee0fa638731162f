"""Records as a row for each student and term, and back.

A variable is true in a few runs of rows, so runs are stored, and become bits only a batch at a time.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from psddlogic.arrays import Flags, Offsets, Words
from psddlogic.circuits.rows import Rows, n_words, unpack
from psddlogic.columns.cells import Cells, Coded, Numbers
from psddlogic.columns.parsing import as_text
from psddlogic.errors import DataError, option
from psddlogic.spaces.courses.catalogue import Catalogue
from psddlogic.spaces.courses.records import Records
from psddlogic.spaces.courses.terms import TRANSFER
from psddlogic.tables.table import Batch, Table

if TYPE_CHECKING:
    import pandas as pd

MOST_PLAIN_CELLS = 100_000_000  # A larger frame has Arrow's Booleans, which take a bit each and not a byte.
_BATCH_CELLS = 1 << 29  # A batch takes 64 MB.


def passes(catalogue: Catalogue, records: Records, counted: Flags | np.bool_) -> Iterator[tuple[Offsets, Offsets]]:
    """Those of the `counted` records that make a `passed` variable true, with the position of that variable."""
    scale = records.grades
    kinds = 2 * records.grade.codes + (records.term.codes == TRANSFER)
    outcomes = {
        kind: (records.grade.values[kind // 2], bool(kind % 2)) for kind in np.flatnonzero(np.bincount(kinds)).tolist()
    }
    passing = {kind: outcome for kind, outcome in outcomes.items() if scale.passes(*outcome)}
    passed = np.flatnonzero(counted & np.isin(np.arange(2 * len(records.grade.values)), list(passing))[kinds])
    courses, variable = records.course[passed].astype(np.int64), 2 * len(catalogue.courses)
    yield passed, len(catalogue.courses) + courses
    is_graded = any(map(scale.rank, records.grade.values))
    for course, low, high in catalogue.ranked if is_graded else ():
        if not scale.meets(high, low):
            raise DataError(
                f"The rules on {course} take {high!r} to be better than {low!r}. "
                f"Give {option('grades=')} to enrolments too."
            )
    for course, minimums in catalogue.minimums.items():
        own = passed[courses == catalogue.courses.number(course)]
        for minimum in minimums:
            met = [k for k in _distinct(kinds[own]).tolist() if scale.meets(passing[k][0], minimum, passing[k][1])]
            yield (chosen := own[np.isin(kinds[own], met)]), np.full(len(chosen), variable)
            variable += 1


def passed_table(catalogue: Catalogue, records: Records, counted: Flags | np.bool_, names: Sequence[str]) -> Flags:
    """For each student, which of some `passed` variables the `counted` records make true."""
    places = {name: place for place, name in enumerate(names)}
    columns = np.array([places.get(name, -1) for name in catalogue.variables], np.int64)
    table = np.zeros((len(records.student.values), len(names) + 1), np.bool_)  # The last column takes the others.
    for which, variables in passes(catalogue, records, counted & (records.course >= 0)):
        table[records.student.codes[which], columns[variables]] = True
    return table[:, :-1]


class TermTable(Table):
    """The rows of some records. `student` and `term` have the codes of each row's."""

    def __init__(self, catalogue: Catalogue, records: Records) -> None:
        self.catalogue, self.records, self.label = catalogue, records, records.label
        others = dict.fromkeys([*records.others, *catalogue.conditions.values()])
        self.names = (*catalogue.variables, *others)
        students, terms = records.student.codes, records.term.codes
        is_dated = terms != TRANSFER
        is_first = is_dated & ((np.diff(students, prepend=-1) != 0) | (np.diff(terms, prepend=TRANSFER) != 0))
        self.student, self.term, self.n = students[is_first], terms[is_first], int(is_first.sum())
        # The row after a record's own. For transfer credit, which is sorted first, that is the student's first row.
        following = np.cumsum(is_first)
        self._ends = np.cumsum(np.bincount(self.student, minlength=len(records.student.values)))
        self._others = {name: self._by_row(name, following - 1, is_dated) for name in others}
        taken = is_dated & (records.course >= 0)
        counted = (records.course >= 0) & (following < self._ends[students])
        # A run is its first row and its variable, in one number.
        runs = [_distinct((following[taken] - 1) << 32 | records.course[taken])]
        passed = np.sort(
            np.concatenate(
                [variables << 32 | following[which] for which, variables in passes(catalogue, records, counted)]
            )
        )
        starts, variables = passed & 0xFFFFFFFF, passed >> 32
        is_earliest = (np.diff(variables, prepend=-1) != 0) | (np.diff(self.student[starts], prepend=-1) != 0)
        self._runs = np.concatenate([*runs, (starts << 32 | variables)[is_earliest]])

    @cached_property
    def _runs_by_row(self) -> Offsets:
        return np.sort(self._runs)

    def _by_row(self, name: str, rows: Offsets, is_dated: Flags) -> Coded:
        """A further column of the records, whose cells must agree within a student's term. It may be absent."""
        if name not in self.records.others:
            return Coded(np.broadcast_to(np.int32(-1), self.n), [])
        codes, values = self.records.others[name]
        known, own = is_dated & (codes >= 0), np.full(self.n, -1, np.int32)
        own[rows[known]] = codes[known]
        if name in self.catalogue.conditions.values():
            # A consent is for one course. So the records of the courses that name it decide, unless they disagree.
            known &= np.isin(self.records.course, self.catalogue.asking(name))
            own[rows[known]] = codes[known]
            own[rows[known][own[rows[known]] != codes[known]]] = -1
            return Coded(own, values)
        if len(clashes := rows[known][own[rows[known]] != codes[known]]):
            raise DataError(f"The records of {self.locate(int(clashes[0]))} disagree on {name!r}.")
        return Coded(own, values)

    def labels(self, row: int) -> tuple[Any, Any]:
        """A row's student and term."""
        return self.records.student.values[self.student[row]], self.records.term.values[self.term[row]]

    def locate(self, row: int) -> str:
        """A row's student and term, for a message."""
        return ", ".join(map(as_text, self.labels(row)))

    @cached_property
    def index(self) -> pd.MultiIndex:
        """The student and term of each row."""
        import pandas as pd

        levels = [pd.Index(own.values, tupleize_cols=False) for own in (self.records.student, self.records.term)]
        return pd.MultiIndex(levels, [self.student, self.term], names=self.records.keys).remove_unused_levels()

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[TermBatch]:
        """The rows, in batches of whole students."""
        start = 0
        while True:
            last = min(start + max(_BATCH_CELLS // (len(self.names) + 1), 1), self.n) - 1
            stop = int(self._ends[self.student[last]]) if self.n else 0
            yield self.part(start, stop, columns)
            if (start := stop) == self.n:
                return

    def fastest(self, columns: Sequence[str]) -> Table:
        """This table, as one batch if it fits in one. A check words the violations of a batch only on request."""
        return self.part(0, self.n, columns) if self.n * len(self.names) <= _BATCH_CELLS else self

    def part(self, start: int, stop: int, columns: Sequence[str] | None = None) -> TermBatch:
        """The rows of some whole students. Of the variables it has only those in `columns`, if given."""
        wanted = set(self.names if columns is None else columns)
        is_kept = np.array([name in wanted for name in self.catalogue.variables], np.bool_)
        runs = self._runs
        if stop - start < self.n:
            runs = self._runs_by_row[slice(*self._runs_by_row.searchsorted([start << 32, stop << 32]))]
        runs = runs[is_kept[runs & 0xFFFFFFFF]]
        firsts, variables = runs >> 32, runs & 0xFFFFFFFF
        lines, is_pass = (np.cumsum(is_kept) - 1)[variables], variables >= len(self.catalogue.courses)
        ends = np.where(is_pass, self._ends[self.student[firsts]], firsts + 1)
        words = np.zeros((int(is_kept.sum()), n_words(stop - start)), np.uint64)
        flat, offsets = words.reshape(-1), 64 * words.shape[1] * lines - start
        firsts, ends = firsts + offsets, ends + offsets
        while len(firsts):  # A word of each run at a time. Runs never overlap, so adding sets their bits.
            stops = np.minimum(ends, (firsts | 63) + 1)
            ones = ~np.uint64(0) >> (64 - stops + firsts).view(np.uint64)
            np.add.at(flat, firsts >> 6, ones << (firsts & 63).view(np.uint64))
            firsts, ends = stops[stops < ends], ends[stops < ends]
        names = [*compress(self.catalogue.variables, is_kept), *self._others]
        others = [Coded(codes[start:stop], values) for codes, values in self._others.values()]
        return TermBatch(names, words, others, stop - start).within(self, start)


class TermBatch(Batch):
    """Rows whose Boolean columns are packed, followed by some others."""

    def __init__(self, names: Sequence[str], words: Words, others: list[Coded], n: int) -> None:
        self.names, self._words, self._others, self.n = tuple(names), words, others, n

    def load(self, position: int) -> Cells:
        """The column at a position."""
        if position >= len(self._words):
            return self._others[position - len(self._words)]
        return Numbers(unpack(self._words[position], self.n))

    def packed(self, positions: Sequence[int]) -> Words | None:
        """The rows in which each of some columns is true, if all are packed."""
        if list(positions) == list(range(len(self._words))):
            return self._words
        return self._words[list(positions)] if max(positions) < len(self._words) else None

    def frame(self) -> pd.DataFrame:
        """The rows in pandas."""
        import pandas as pd
        import pyarrow as pa

        names = list(self.names[: len(self._words)])
        if self.n * len(names) <= MOST_PLAIN_CELLS:
            frame = pd.DataFrame(unpack(self._words, self.n).T, columns=names, copy=False)
        else:
            arrays = (pa.Array.from_buffers(pa.bool_(), self.n, [None, pa.py_buffer(line)]) for line in self._words)
            frame = pd.DataFrame(dict(zip(names, map(pd.arrays.ArrowExtensionArray, arrays), strict=True)), copy=False)
        for name, cells in zip(self.names[len(names) :], self._others, strict=True):
            frame[name] = cells.pick(np.arange(self.n))
        return frame


def records_of(rows: Rows, n_courses: int, students: Offsets) -> tuple[Offsets, Offsets, Flags]:
    """The row and course of each record behind complete rows, and whether it is credit that no earlier row explains.

    `students` has a code for each row's. A student's rows are in order of time.
    """
    found = []
    for course in range(n_courses):
        taken, passed = (np.flatnonzero(unpack(rows.can_be_true[bit], rows.n)) for bit in (course, n_courses + course))
        first_taken = np.full(int(students.max(initial=-1)) + 1, rows.n)
        np.minimum.at(first_taken, students[taken], taken)
        firsts = passed[np.unique(students[passed], return_index=True)[1]]
        credited = firsts[firsts <= first_taken[students[firsts]]]
        found += [2 * credited * n_courses + course, (2 * taken + 1) * n_courses + course]
    doubled, courses = np.divmod(np.sort(np.concatenate([np.empty(0, np.int64), *found])), max(n_courses, 1))
    return doubled // 2, courses, doubled % 2 == 0


def _distinct(numbers: Offsets) -> Offsets:
    """`np.unique`, which is several times slower where it hashes."""
    ordered = np.sort(numbers)
    distinct: Offsets = ordered[np.diff(ordered, prepend=-1) != 0]
    return distinct

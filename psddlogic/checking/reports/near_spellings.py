"""Values in the data that are nearly, but not quite, those that the rules name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.columns.column import OTHER, Column
from psddlogic.columns.misspelling import Vocabulary, resembling
from psddlogic.columns.parsing import as_text, says_missing
from psddlogic.errors import listing, option, plural
from psddlogic.logic.schema import Schema
from psddlogic.tables.cells import FEW_VALUES, Coded
from psddlogic.tables.encoding import Piece, take_cells

_MOST_VALUES = 2_000  # Unnamed values kept for each column, which bounds memory on free text.
_MOST_NOTES = 20  # More would bury the other notes.


class Spelling(NamedTuple):
    """How often a column holds each value that the rules name, and its commonest values that they do not."""

    named: Offsets
    unnamed: Counter[str]


class NearSpelling(NamedTuple):
    """A value that the rules name and a similar one in the data, each with its number of rows."""

    column: str
    named: str
    n_named: int
    found: str
    n_found: int

    def __str__(self) -> str:
        rows = plural(self.n_found, "row")
        if not self.n_named:
            return (
                f"The rules name {self.named!r}, which never occurs in {self.column!r}, though {self.found!r} does "
                f"({rows}). Is one of them misspelt?"
            )
        return (
            f"{self.column!r} holds {self.found!r} ({rows}), which counts as another value than the rules' "
            f"{self.named!r} ({plural(self.n_named, 'row')}). Is one of them misspelt?"
        )


def spellings(schema: Schema, piece: Piece) -> dict[str, Spelling]:
    """The values in each column that has categories."""
    found = {}
    for column in schema.columns:
        if column.categories:
            states = piece.states[column.name]
            named = np.array(Coded(states, column.states).counts()[: len(column.categories)])
            found[column.name] = Spelling(named, unnamed_values(column, piece))
    return found


def unnamed_values(column: Column, piece: Piece, among: Flags | bool = True) -> Counter[str]:
    """The commonest values of a column that no rule names, in some rows."""
    cells, states = piece.cells[column.name], piece.states[column.name]
    unnamed = states == len(column.categories)
    unnamed = unnamed if among is True else unnamed & among
    if isinstance(cells, Coded) and len(cells.values) <= FEW_VALUES:  # Selecting the rows would take longer.
        values = cells.values
        counts = np.array([np.count_nonzero((cells.codes == code) & unnamed) for code in range(len(values))], np.intp)
    else:
        codes, values = take_cells(cells, np.flatnonzero(unnamed)).coded()
        counts = np.bincount(codes)
    found = Counter[str]()
    occurring = np.flatnonzero(counts)
    for code in occurring[np.argsort(-counts[occurring], kind="stable")[:_MOST_VALUES]].tolist():
        if values[code] is not OTHER:
            found[as_text(values[code])] += int(counts[code])
    return found


def merged(first: dict[str, Spelling], second: dict[str, Spelling]) -> dict[str, Spelling]:
    """The spellings of two batches together."""
    return {
        name: Spelling(
            named + second[name].named, Counter(dict((unnamed + second[name].unnamed).most_common(_MOST_VALUES)))
        )
        for name, (named, unnamed) in first.items()
    }


def near_spellings(schema: Schema, found: dict[str, Spelling]) -> Iterator[NearSpelling]:
    """The unnamed values that are one slip from a named one, or that resemble a named one which never occurs."""
    for name, (named, unnamed) in found.items():
        if not unnamed:
            continue
        counts = dict(zip(schema.columns[schema.index(name)].categories, named.tolist(), strict=True))
        vocabulary, unseen = Vocabulary(counts), [value for value, count in counts.items() if not count]
        for rank, (value, count) in enumerate(unnamed.most_common()):
            # The looser search compares all pairs, so only the commonest values get it.
            if meant := vocabulary.near(value) or (rank < _MOST_NOTES and resembling(value, unseen)):
                yield NearSpelling(name, meant, counts[meant], value, count)


def spelling_notes(schema: Schema, found: dict[str, Spelling]) -> Iterator[str]:
    """A sentence for the words that may mean missing, and one for each of the first near spellings."""
    words = {name: w for name, (_, unnamed) in found.items() for w in unnamed if w == "?" or says_missing(w)}
    if words:
        word = next(iter(words.values()))
        yield (
            f"{word!r} counts as a value in {listing(repr(name) for name in words if words[name] == word)}. If it "
            f"means that the cell is missing, say so with {option('read_table(missing=)')}."
        )
    near = list(near_spellings(schema, found))
    yield from map(str, near[:_MOST_NOTES])
    if rest := near[_MOST_NOTES:]:
        yield f"More values are near one that the rules name: {listing(repr(each.found) for each in rest)}."

"""Values in the data that are nearly, but not quite, those that the rules name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Offsets
from psddlogic.columns.column import OTHER
from psddlogic.columns.misspelling import Vocabulary, resembling
from psddlogic.columns.parsing import as_text, fold_text
from psddlogic.errors import listing, option, plural
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import quote_name
from psddlogic.tables.encoding import Piece
from psddlogic.tables.typed import TypedColumn

_MOST_VALUES = 2_000  # Unnamed values kept for each column, which bounds memory on free text.
_MOST_NOTES = 20  # More would bury the other notes.


class Spelling(NamedTuple):
    """What a column of text holds.

    Attributes:
        named: The rows with each value that the rules name.
        unnamed: The commonest other values, with their rows.
        respelt: The commonest cells that match a named value only because case and spaces do not count.
        missing_words: The words such as NA that were read as missing.
    """

    named: Offsets
    unnamed: Counter[str]
    respelt: Counter[str]
    missing_words: frozenset[str]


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


def spellings(piece: Piece) -> dict[str, Spelling]:
    """The values in each column of text."""
    columns = (typed for typed in piece.columns.values() if typed.column.categories or typed.missing_words)
    return {typed.column.name: spelling_of(typed) for typed in columns}


def spelling_of(typed: TypedColumn) -> Spelling:
    """The values in one column."""
    categories = typed.column.categories
    spelling = Spelling(np.zeros(len(categories), np.int64), Counter(), Counter(), frozenset(typed.missing_words))
    for value, state, count in typed.tally(_MOST_VALUES) if categories else ():
        if 0 <= state < len(categories):
            spelling.named[state] += count
            category = categories[state]
            if isinstance(value, str) and value != category and fold_text(value) == fold_text(category):
                spelling.respelt[value] += count
        elif state == len(categories) and str(value).strip("<>") != str(OTHER):
            spelling.unnamed[as_text(value)] += count
    return spelling


def merged(first: dict[str, Spelling], second: dict[str, Spelling]) -> dict[str, Spelling]:
    """The spellings of two batches together."""
    both = first | second
    for name in first.keys() & second.keys():
        one, other = first[name], second[name]
        unnamed, respelt = _commonest(one.unnamed + other.unnamed), _commonest(one.respelt + other.respelt)
        both[name] = Spelling(one.named + other.named, unnamed, respelt, one.missing_words | other.missing_words)
    return both


def _commonest(counts: Counter[str]) -> Counter[str]:
    return Counter(dict(counts.most_common(_MOST_VALUES)))


def near_spellings(schema: Schema, found: dict[str, Spelling]) -> Iterator[NearSpelling]:
    """The unnamed values that are one slip from a named one, or that resemble a named one which never occurs."""
    for name, (named, unnamed, *_) in found.items():
        if not unnamed:
            continue
        counts = dict(zip(schema.columns[schema.index(name)].categories, named.tolist(), strict=True))
        vocabulary, unseen = Vocabulary(counts), [value for value, count in counts.items() if not count]
        for rank, (value, count) in enumerate(unnamed.most_common()):
            # The looser search compares all pairs, so only the commonest values get it.
            if meant := vocabulary.near(value) or (rank < _MOST_NOTES and resembling(value, unseen)):
                yield NearSpelling(name, meant, counts[meant], value, count)


def spelling_notes(schema: Schema, found: dict[str, Spelling]) -> Iterator[str]:
    """Sentences on words that may mean missing, on near spellings, and on cells that match only in other case."""
    for word in sorted({word for spelling in found.values() for word in spelling.missing_words}):
        names = listing(repr(name) for name, spelling in found.items() if word in spelling.missing_words)
        yield f"{word!r} is read as missing in {names}. If it is a real value, name it in a rule on that column."
    if names := listing(repr(name) for name, spelling in found.items() if "?" in spelling.unnamed):
        advice = f"If it means that the cell is missing, say so with {option('read_table(missing=)')}."
        yield f"'?' counts as a value in {names}. {advice}"
    near = list(near_spellings(schema, found))
    yield from map(str, near[:_MOST_NOTES])
    if rest := near[_MOST_NOTES:]:
        yield f"More values are near one that the rules name: {listing(repr(each.found) for each in rest)}."
    for name, respelt in [(name, spelling.respelt) for name, spelling in found.items() if spelling.respelt][
        :_MOST_NOTES
    ]:
        cells = listing((repr(cell[:80]) for cell, _ in respelt.most_common()), 3)
        yield (
            f"In {plural(respelt.total(), 'row')}, {name!r} matches the rules only because case and spaces do not "
            f"count: {cells}. To make them count, declare exact({quote_name(name)})."
        )

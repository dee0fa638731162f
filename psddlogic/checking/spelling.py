"""Values that the rules name and the data never holds, though it holds a near spelling, and words like NA."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from heapq import nlargest
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from psddlogic.checking.rulebook import Rulebook
from psddlogic.circuits.rows import Rows
from psddlogic.errors import listing, near_match, plural
from psddlogic.logic.column import OTHER
from psddlogic.tables.spelling import says_missing
from psddlogic.tables.values import state_of

if TYPE_CHECKING:
    from psddlogic.tables.table import Batch

_MOST_VALUES = 2_000


class Spelling(NamedTuple):
    """The values that rules name and a column lacks, and its commonest values that no rule names."""

    unseen: list[str]
    unnamed: Counter[str]


def spellings(book: Rulebook, batch: Batch, rows: Rows) -> dict[str, Spelling]:
    """The columns of a batch that lack a named value, and in a text file all that have categories."""
    found = {}
    for index in book.used:
        column, first = book.schema.columns[index], 2 * book.schema.offsets[index]
        if not column.categories:
            continue
        cell = rows.literals[first : first + 2 * column.width]
        occurs = np.bitwise_or.reduce(cell[1::2] & ~cell[0::2], axis=1)
        unseen = [value for value, seen in zip(column.categories, occurs, strict=False) if not seen]
        if unseen or batch.is_text:
            distinct = batch.distinct(column.name) if occurs[len(column.categories)] else []
            unnamed = Counter[str]()
            for value, count in nlargest(_MOST_VALUES + column.width, distinct, key=itemgetter(1)):
                if column.states[state_of(column, value)] is OTHER:
                    unnamed[str(value)] += count
            found[column.name] = Spelling(unseen, unnamed)
    return found


def merged(first: dict[str, Spelling], second: dict[str, Spelling]) -> dict[str, Spelling]:
    """The spellings of two batches together."""
    found = {}
    for name in filter(second.__contains__, first):
        unseen = set(second[name].unseen)
        common = (first[name].unnamed + second[name].unnamed).most_common(_MOST_VALUES)
        found[name] = Spelling([v for v in first[name].unseen if v in unseen], Counter(dict(common)))
    return found


def near_spellings(found: dict[str, Spelling]) -> Iterator[str]:
    """A sentence for each absent value that has a near spelling, and one for the words that may mean missing."""
    words = {
        name: word for name, (_, unnamed) in found.items() for word in unnamed if word == "?" or says_missing(word)
    }
    if words:
        word = next(iter(words.values()))
        yield (
            f"{word!r} counts as a value in {listing(repr(name) for name in words if words[name] == word)}. If it "
            "means that the cell is missing, say so with --missing (missing= in read_table)."
        )
    for name, (unseen, unnamed) in found.items():
        for value in unseen:
            if (match := near_match(value, unnamed)) is not None:
                yield (
                    f"The rules name {value!r}, which never occurs in {name!r}, though {match!r} does "
                    f"({plural(unnamed[match], 'row')}). Is one of them misspelt?"
                )

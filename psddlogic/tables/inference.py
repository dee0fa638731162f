"""What kind of column each one in a table is, and which categories it has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from psddlogic.arguments import natural_key
from psddlogic.arrays import Floats
from psddlogic.columns.column import OTHER, Column
from psddlogic.columns.parsing import (
    as_number,
    as_text,
    as_truth,
    category_key,
    fold_text,
    is_empty,
    says_missing,
    usual_truths,
)
from psddlogic.columns.values import CellReader
from psddlogic.errors import DataError, listing, option, plural, warn
from psddlogic.logic.schema import Schema
from psddlogic.tables.memory import UNNAMED_INDEX
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table

MOST_CATEGORIES = 1000  # Each category takes a bit, and a column with more is probably an identifier or free text.
FEW_VALUES = 50  # A column with more may identify people, so its rare values are pooled as OTHER.
LEAST_ROWS = 5  # A value in fewer rows is rare: it could point to one person.
_MOST_SPELLINGS = 20_000  # Counting stops here, which bounds memory on free text.


class InferredSchema(NamedTuple):
    """The columns to model, and the names of those that can have no categories but their own."""

    schema: Schema
    closed: frozenset[str]


@dataclass
class _ValueCounts:
    """The spellings in a column and how often each occurs, until there are too many to matter.

    `declared` has the categories of a categorical type, used or not, until there are more than a few.
    """

    counts: Counter[str] = field(default_factory=Counter)
    declared: set[str] = field(default_factory=set)
    has_text: bool = False

    @property
    def overflows(self) -> bool:
        return len(self.counts) > _MOST_SPELLINGS

    @property
    def is_closed(self) -> bool:
        """Whether the column's type lists all of its categories, so that no other can occur."""
        return 0 < len(self.declared) <= FEW_VALUES

    @cached_property
    def spellings(self) -> dict[str, int]:
        """The counts, with the unused categories of a closed type."""
        return dict.fromkeys(self.declared if self.is_closed else (), 0) | dict(self.counts)

    @cached_property
    def values(self) -> dict[str, int]:
        """The rows that hold each value, however they spell it."""
        return self.spellings if self.declared else _usual_spellings(self.counts)

    def kept(self, values: dict[str, int]) -> list[str]:
        """Those of some values that become categories, and are not pooled as OTHER."""
        if max(len(self.declared), len(self.values)) <= FEW_VALUES:
            return list(values)
        # A rare spelling that differs only in case from two categories could not be read unless it is one too.
        common = Counter(category_key(text) for text, count in values.items() if count >= LEAST_ROWS)
        return [text for text, count in values.items() if count >= LEAST_ROWS or common[category_key(text)] > 1]

    def add(self, other: _ValueCounts) -> None:
        if not self.overflows:
            self.counts.update(other.counts)
        if len(self.declared) <= FEW_VALUES:
            self.declared |= other.declared
        self.has_text |= other.has_text


def infer_schema(
    table: Table,
    known: Schema,
    columns: Sequence[str] | None = None,
    *,
    ordered: bool = False,
    counts: Floats | None = None,
    positional: bool = False,
) -> InferredSchema:
    """The known columns, refined by the data, and the table's others or those of them in `columns`.

    They come in the order of the table or of `columns`, except that `ordered` known columns stay first.
    `counts` says how often each row occurs. A column with no value to model is left out, with a warning.
    Where columns are `positional`, as in an array, it keeps its place, and only whether it is empty is modelled.
    """
    in_rules = dict(zip(table.find(known.names), known.columns, strict=True))
    if columns is None:  # pandas saves an unnamed index in Parquet as a column.
        chosen = [place for place, name in enumerate(table.names) if not name.startswith(UNNAMED_INDEX)]
    else:
        chosen = table.find(columns)
    positions = list(dict.fromkeys([*in_rules, *chosen] if ordered else [*chosen, *in_rules]))
    numeric = {place for place, column in in_rules.items() if column.kind == "numeric"}
    value_counts = _count_table(table, positions, numeric, counts, whole=columns is None)
    others = _names(table, {place: seen for place, seen in value_counts.items() if place not in in_rules})
    if unfit := {
        name: reason for place, name in others.items() if (reason := _why_not_categories(value_counts[place]))
    }:
        raise DataError(_refusal_message(unfit, table))
    valueless = {place: reason for place in others if (reason := _why_nothing_to_model(value_counts[place]))}
    described = listing((f"{others[place]!r} has {reason}" for place, reason in valueless.items()), len(valueless))
    if len(valueless) == len(others) and not in_rules:
        raise DataError(f"There are no columns to model in {table.label}{described and ': '}{described}.")
    if valueless:
        done = "Modelled no values of" if positional else "Left out"
        warn(f"{done} {plural(len(valueless), 'column')}: {described}.")
    drafts = in_rules | {place: Column(name, "categorical") for place, name in others.items() if place not in valueless}
    found = {place: _refined(column, value_counts[place]) for place, column in drafts.items()}
    closed = {column.name for place, column in found.items() if value_counts[place].is_closed}
    if positional:
        found |= {place: Column(others[place], "categorical", blank=True) for place in valueless}
        closed |= {others[place] for place in valueless}
    return InferredSchema(Schema(tuple(found[place] for place in positions if place in found)), frozenset(closed))


def _count_table(
    table: Table, positions: list[int], skipped: set[int], counts: Floats | None, whole: bool
) -> dict[int, _ValueCounts]:
    """The value counts of some columns, empty for those `skipped`. Unless `whole`, no others are read."""
    names = None if whole or not table.names else [table.names[position] for position in positions]
    take = partial(_count_batch, names=names, positions=positions, skipped=skipped)
    if counts is None:
        taken = map_batches(table, take, names)
    else:
        taken = (take(batch, counts=own) for batch, own in _with_counts(table.batches(names), counts))
    n, value_counts = 0, {position: _ValueCounts() for position in positions}
    for size, parts in taken:
        n += size
        for seen, part in zip(value_counts.values(), parts, strict=True):
            seen.add(part)
    if not n:
        raise DataError(f"There is nothing to learn from: {table.label} is empty.")
    return value_counts


def _with_counts(batches: Iterator[Batch], counts: Floats) -> Iterator[tuple[Batch, Floats]]:
    """Each batch with its rows' counts. A row whose count is a fraction is still one row."""
    end, rows = 0, np.maximum(counts, counts > 0)
    for batch in batches:
        end += batch.n
        if end <= len(rows):
            yield batch, rows[end - batch.n : end]
    if end != len(rows):
        raise DataError(f"There are {end:,} rows, but weights or counts has the shape {rows.shape}.")


def _count_batch(
    batch: Batch, names: Sequence[str] | None, positions: list[int], skipped: set[int], counts: Floats | None = None
) -> tuple[int, list[_ValueCounts]]:
    places = zip(positions, positions if names is None else batch.find(names), strict=True)
    return batch.n, [
        _ValueCounts() if position in skipped else _count_column(batch, place, counts) for position, place in places
    ]


def _count_column(batch: Batch, position: int, counts: Floats | None) -> _ValueCounts:
    cells, seen = batch.cells(position).coded(), _ValueCounts()
    if counts is None:
        totals = cells.counts()
    else:
        sums = np.bincount(cells.codes.astype(np.intp) + 1, counts, len(cells.values) + 1)
        totals = list(map(int, sums[1:]))
    is_declared = batch.is_declared_categorical(position)
    for value, count in zip(cells.values, totals, strict=True):
        if seen.overflows:
            break
        declares = is_declared and len(seen.declared) <= FEW_VALUES
        if (count or declares) and value is not OTHER and not is_empty(value):
            text = as_text(value)
            seen.has_text |= isinstance(value, str)
            if count:
                seen.counts[text] += count
            if declares:
                seen.declared.add(text)
    return seen


def _names(table: Table, value_counts: dict[int, _ValueCounts]) -> dict[int, str]:
    """The names. A column with neither name nor value comes from a separator that ends each line, and is dropped."""
    used = [place for place, seen in value_counts.items() if table.names[place].strip() or seen.counts]
    if nameless := [place + 1 for place in used if not table.names[place].strip()]:
        raise DataError(
            f"Column {listing(nameless)} of {table.label} has no name. Name it, or choose the columns to "
            f"model with {option('columns=')}.{table.header_advice([])}"
        )
    table.find([table.names[place] for place in used])  # Raises if two have one name.
    stripped = Counter(name.strip() for name in table.names)
    names = [name.strip() if stripped[name.strip()] == 1 else name for name in table.names]
    return {place: names[place] for place in used}


def _refined(column: Column, seen: _ValueCounts) -> Column:
    """The column with what the data adds to it. One with no categories yet takes its kind from there."""
    counts = seen.spellings
    if column.kind == "numeric":
        return column
    if column.kind == "boolean" or (not column.categories and _is_boolean(counts)):
        return replace(column, kind="boolean", labels=_labels(counts) or column.labels)
    if _why_not_categories(seen, is_named=bool(column.categories)):
        return column
    reader = CellReader(column, list(counts))
    new = {text: count for text, count in counts.items() if _is_unnamed(reader, text)}
    found = seen.kept(new if seen.declared else _usual_spellings(new))
    categories = (*column.categories, *sorted(found, key=natural_key))
    return replace(column, categories=categories, typed=not seen.has_text if counts else column.typed)


def _is_unnamed(reader: CellReader, text: str) -> bool:
    try:
        return reader.state(text) == len(reader.column.categories)
    except DataError:  # Encoding reports it, with its row.
        return False


def _usual_spellings(counts: dict[str, int]) -> dict[str, int]:
    """Each category's total under its commonest spelling. Codes of one or two letters (Aa, aa) stay apart."""
    usual: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for text in _by_frequency(counts):
        totals[usual.setdefault(text if len(text) <= 2 else category_key(text), text)] += counts[text]
    return totals


def _by_frequency(counts: dict[str, int]) -> list[str]:
    return sorted(counts, key=lambda text: (-counts[text], text))


def _is_boolean(counts: dict[str, int]) -> bool:
    words = {fold_text(text) for text in counts if not says_missing(text)}
    if words & {"t", "f"}:  # Beside other letters these are codes.
        return words == {"t", "f"}
    return bool(words or not counts) and all(as_truth(word) is not None and not _is_code(word) for word in words)


def _labels(counts: dict[str, int]) -> tuple[str, str] | None:
    """The column's words for false and true, unless they are digits or those two words themselves."""
    spellings = usual_truths(_by_frequency(counts))
    return spellings if spellings and fold_text(spellings[1]) in ("yes", "y", "t") else None


def _is_code(text: str) -> bool:
    """Whether digits begin with a zero that a number would not have."""
    return len(text) > 1 and text[0] == "0" and text[1].isdigit()


def _is_number(text: str) -> bool:
    try:
        return as_number(text) is not None and not _is_code(text)
    except DataError:
        return True


def _why_not_categories(seen: _ValueCounts, is_named: bool = False) -> str | None:
    """Why a column's values cannot serve as categories, or None if they can."""
    counts = seen.counts
    texts = [text for text in counts if not says_missing(text)]
    if _is_boolean(counts):
        return None
    if not (is_named or seen.declared) and texts and all(map(_is_number, texts)):
        return f"numbers ({listing(texts[:3])})"
    if seen.overflows or len(seen.kept(seen.values)) > MOST_CATEGORIES:
        return f"more than {MOST_CATEGORIES:,} different values, as identifiers or free text do"
    distinct, filled = len(seen.values), counts.total()
    # Categories repeat. Nearly all different, or many and mostly different, is a sign of identifiers.
    if not seen.declared and (distinct > max(7, 0.9 * filled) or distinct > max(FEW_VALUES, filled / 2)):
        return f"{distinct:,} different values in {filled:,} cells, as identifiers or free text do"
    return None


def _why_nothing_to_model(seen: _ValueCounts) -> str | None:
    """Why a column has nothing to model, or None if it has something."""
    if not seen.counts:
        return "no values"
    return None if seen.kept(seen.values) else f"over {FEW_VALUES} values, each in fewer than {LEAST_ROWS} rows"


def _refusal_message(unfit: dict[str, str], table: Table) -> str:
    described = listing(f"{name!r} holds {reason}" for name, reason in unfit.items())
    return (
        f"Cannot model every column of {table.label}: {described}. Leave such a column out with {option('columns=')}. "
        f"To keep a number, bin it: compare it with constants in a rule{option(', or use pandas.cut')}. To keep codes "
        f"as categories, name one in quotes in a rule{option(', or give the column the type category')}."
    )

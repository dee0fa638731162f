"""What kind of column each one in a table is, and which categories it has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from psddlogic.arguments import natural_key
from psddlogic.errors import DataError, listing
from psddlogic.logic.column import OTHER, Column
from psddlogic.logic.schema import Schema
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.spelling import (
    as_number,
    as_text,
    as_truth,
    category_key,
    fold,
    is_empty,
    says_missing,
    usual_truths,
)
from psddlogic.tables.table import Batch, Table
from psddlogic.tables.values import Reader

MOST_CATEGORIES = 1000


@dataclass
class _Census:
    """The spellings in a column and how often each occurs, until there are too many to matter."""

    counts: Counter[str] = field(default_factory=Counter)
    is_categorical: bool = False
    has_text: bool = False

    @property
    def overflows(self) -> bool:
        return len(self.counts) > 4 * MOST_CATEGORIES

    def add(self, other: _Census) -> None:
        if not self.overflows:
            self.counts.update(other.counts)
        self.is_categorical |= other.is_categorical
        self.has_text |= other.has_text


def infer_schema(table: Table, known: Schema, columns: Sequence[str] | None = None, *, ordered: bool = False) -> Schema:
    """The known columns, refined by the data, and the table's others or those of them in `columns`.

    They come in the order of the table or of `columns`, except that `ordered` known columns stay first.
    """
    ruled = dict(zip(table.find(known.names), known.columns, strict=True))
    if columns is None:  # pandas saves an unnamed index in Parquet as a column.
        chosen = [place for place, name in enumerate(table.names) if not name.startswith("__index_level_")]
    else:
        chosen = table.find(columns)
    positions = list(dict.fromkeys([*ruled, *chosen] if ordered else [*chosen, *ruled]))
    censuses = _survey(table, positions, whole=columns is None)
    others = _names(table, {place: census for place, census in censuses.items() if place not in ruled})
    if not others and not ruled:
        raise DataError(f"There are no columns to model in {table.label}.")
    if unfit := {name: reason for place, name in others.items() if (reason := _unfit(censuses[place]))}:
        raise DataError(_refusal(unfit, table))
    drafts = ruled | {place: Column(name, "categorical") for place, name in others.items()}
    return Schema(tuple(_refined(drafts[place], censuses[place]) for place in positions if place in drafts))


def _survey(table: Table, positions: list[int], whole: bool) -> dict[int, _Census]:
    """A census of some columns. Unless `whole`, no others are read, and these are found by name."""
    names = None if whole or not table.names else [table.names[position] for position in positions]
    n, censuses = 0, {position: _Census() for position in positions}
    for size, parts in map_batches(table, partial(_take_census, names=names, positions=positions), names):
        n += size
        for census, part in zip(censuses.values(), parts, strict=True):
            census.add(part)
    if not n:
        raise DataError(f"There is nothing to learn from: {table.label} is empty.")
    return censuses


def _take_census(batch: Batch, names: Sequence[str] | None, positions: list[int]) -> tuple[int, list[_Census]]:
    positions = positions if names is None else batch.find(names)
    return batch.n, [_count(batch, position) for position in positions]


def _count(batch: Batch, position: int) -> _Census:
    cells = batch.cells(position).coded()
    census = _Census(is_categorical=batch.is_declared_categorical(position))
    for value, count in zip(cells.values, cells.counts(), strict=True):
        if census.overflows:
            break
        if count and value is not OTHER and not is_empty(value):
            census.counts[as_text(value)] += count
            census.has_text |= isinstance(value, str)
    return census


def _names(table: Table, censuses: dict[int, _Census]) -> dict[int, str]:
    """The columns' names. One with neither name nor value is only a separator that ends each line."""
    used = [place for place, census in censuses.items() if table.names[place].strip() or census.counts]
    if nameless := [place + 1 for place in used if not table.names[place].strip()]:
        raise DataError(
            f"Column {listing(nameless)} of {table.label} has no name. Name it, or choose the columns to "
            f"model with --columns (columns= in Python).{table.header_advice([])}"
        )
    table.find([table.names[place] for place in used])  # Raises if two have one name.
    stripped = Counter(name.strip() for name in table.names)
    names = [name.strip() if stripped[name.strip()] == 1 else name for name in table.names]
    return {place: names[place] for place in used}


def _refined(column: Column, census: _Census) -> Column:
    """The column with what the data adds to it. One with no categories yet takes its kind from there."""
    counts = census.counts
    if column.kind == "numeric":
        return column
    if column.kind == "boolean" or (not column.categories and _is_boolean(counts)):
        return replace(column, kind="boolean", labels=_labels(counts) or column.labels)
    if _unfit(census, is_named=bool(column.categories)):
        return column
    reader = Reader(column, list(counts))
    new = {text: count for text, count in counts.items() if _is_unnamed(reader, text)}
    found = new if census.is_categorical else _usual_spellings(new)
    categories = (*column.categories, *sorted(found, key=natural_key))
    return replace(column, categories=categories, typed=not census.has_text if counts else column.typed)


def _is_unnamed(reader: Reader, text: str) -> bool:
    try:
        return reader.state(text) == len(reader.column.categories)
    except DataError:  # Encoding reports it, with its row.
        return False


def _usual_spellings(counts: dict[str, int]) -> Iterable[str]:
    """The commonest spelling of each category. Codes of one or two letters, such as Aa and aa, stay apart."""
    usual: dict[str, str] = {}
    for text in _by_frequency(counts):
        usual.setdefault(text if len(text) <= 2 else category_key(text), text)
    return usual.values()


def _by_frequency(counts: dict[str, int]) -> list[str]:
    return sorted(counts, key=lambda text: (-counts[text], text))


def _is_boolean(counts: Counter[str]) -> bool:
    words = {fold(text) for text in counts if not says_missing(text)}
    if words & {"t", "f"}:  # Beside other letters these are codes.
        return words == {"t", "f"}
    return bool(words or not counts) and all(as_truth(word) is not None and not _is_code(word) for word in words)


def _labels(counts: Counter[str]) -> tuple[str, str] | None:
    """The column's words for false and true, unless they are digits or those two words themselves."""
    spellings = usual_truths(_by_frequency(counts))
    return spellings if spellings and fold(spellings[1]) in ("yes", "y", "t") else None


def _is_code(text: str) -> bool:
    """Whether digits begin with a zero that a number would not have."""
    return len(text) > 1 and text[0] == "0" and text[1].isdigit()


def _is_number(text: str) -> bool:
    try:
        return as_number(text) is not None and not _is_code(text)
    except DataError:
        return True


def _unfit(census: _Census, is_named: bool = False) -> str | None:
    """What a column holds, if its values cannot serve as categories."""
    counts = census.counts
    texts = [text for text in counts if not says_missing(text)]
    if _is_boolean(counts):
        return None
    if not (is_named or census.is_categorical) and texts and all(map(_is_number, texts)):
        return f"numbers ({listing(texts[:3])})"
    distinct, filled = len(list(_usual_spellings(counts))), counts.total()
    if distinct > MOST_CATEGORIES or census.overflows:
        return f"more than {MOST_CATEGORIES:,} different values, as identifiers or free text do"
    if not census.is_categorical and (distinct > max(7, 0.9 * filled) or distinct > max(50, filled / 2)):
        return f"{distinct:,} different values in {filled:,} cells, as identifiers or free text do"
    return None


def _refusal(unfit: dict[str, str], table: Table) -> str:
    described = listing(f"{name!r} holds {reason}" for name, reason in unfit.items())
    return (
        f"Cannot model every column of {table.label}: {described}. Leave such a column out with --exclude or "
        "--columns (columns= in Python). To keep a number, bin it: compare it with constants in a rule, or "
        "use pandas.cut. To keep codes as categories, name one in quotes in a rule, or use "
        '.astype("category").'
    )

"""What kind of column each one in a table is, and which categories or bins it has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from psddlogic.arguments import natural_key
from psddlogic.arrays import Floats
from psddlogic.columns.column import Column
from psddlogic.columns.fitting import LEAST_ROWS
from psddlogic.columns.parsing import fold_text, says_missing, usual_truths
from psddlogic.columns.values import CellReader, bins_of
from psddlogic.errors import ArgumentError, DataError, listing, option, plural, python_only, warn
from psddlogic.logic.refinement import bins_above
from psddlogic.logic.schema import Schema
from psddlogic.tables.free_text import private_text, unit_of
from psddlogic.tables.memory import UNNAMED_INDEX
from psddlogic.tables.numeric_columns import Summary, modelled, summarise
from psddlogic.tables.partitions import map_columns
from psddlogic.tables.spellings import (
    FEW_VALUES,
    Spellings,
    by_frequency,
    count_spellings,
    is_boolean,
    may_be_numeric,
    usual_spellings,
)
from psddlogic.tables.table import Table

MOST_CATEGORIES = 1000  # Each category takes a bit, and a column with more is probably an identifier or free text.

MostBins: TypeAlias = Callable[[int, int], int]  # A column's bins, given the numbers of rows and of numeric columns.


class InferredSchema(NamedTuple):
    """The columns to model, and the names of those that can have no categories but their own."""

    schema: Schema
    closed: frozenset[str]


def sixteen_bins(n_rows: int, n_numeric_columns: int) -> int:
    """The bins of a numeric column, unless a learner asks for others."""
    return 16


def infer_schema(
    table: Table,
    known: Schema,
    columns: Sequence[str] | None = None,
    *,
    exclude: Sequence[str] = (),
    ordered: bool = False,
    counts: Floats | None = None,
    positional: bool = False,
    most_bins: MostBins = sixteen_bins,
    compared: Collection[str] = (),
    reasons: dict[int, str] | None = None,
    booleans_as_numbers: bool = False,
    skip_infinite: bool = False,
) -> InferredSchema:
    """The known columns, refined by the data, and the table's others or those in `columns`, less `exclude`.

    They come in the order of the table or of `columns`, except that `ordered` known columns stay first.
    `counts` says how often each row occurs. Identifiers, free text and columns with no value to model are left out,
    with a warning. Where columns are `positional`, as in an array, such a one keeps its place, and only whether it is
    empty is modelled. Known categorical columns that are `compared` with others stay categorical.
    If `reasons` is given, what each column that is left out has goes there by position, in place of a warning or error.
    Beside other numbers, a column of only 0 or only 1 is numeric, and with `booleans_as_numbers` so is one of both.
    An infinite number is an error, or with `skip_infinite` a missing cell.
    """
    in_rules = dict(zip(table.find(known.names), known.columns, strict=True))
    if columns is None:  # pandas saves an unnamed index in Parquet as a column.
        chosen = [place for place, name in enumerate(table.names) if not name.startswith(UNNAMED_INDEX)]
    else:
        chosen = table.find(columns)
    if excluded := set(table.find(exclude)) if exclude else set():
        if needed := sorted(excluded & in_rules.keys()):
            names = listing(repr(table.names[place]) for place in needed)
            raise ArgumentError(f"{option('exclude=')} cannot leave out a column of the rules: {names}.")
        chosen = [place for place in chosen if place not in excluded and table.names[place].strip()]
    positions = list(dict.fromkeys([*in_rules, *chosen] if ordered else [*chosen, *in_rules]))
    fixed = {
        place
        for place, column in in_rules.items()
        if not may_be_numeric(column) or (column.name in compared and column.kind != "numeric")
    }
    n, seen = _count_table(table, positions, fixed, counts, whole=columns is None and not excluded)
    others = _names(table, {place: own for place, own in seen.items() if place not in in_rules})
    binned = {place: own for place, column in in_rules.items() if (own := _as_binned(column, seen[place]))}
    fixed |= binned.keys()
    drafts = in_rules | binned | {place: Column(name, "categorical") for place, name in others.items()}
    numeric = {place: own for place in drafts.keys() - fixed if (own := _as_numeric(drafts[place], seen[place], table))}
    numeric = dict(sorted(numeric.items()))
    summaries = summarise(
        table.for_columns(Schema(tuple(numeric.values())), quiet=True), numeric, counts, skip_infinite
    )
    for place, summary in list(summaries.items()):
        if drafts[place].kind != "numeric" and summary.is_too_long and _are_categories_or_ids(seen[place]):
            del summaries[place]
    unfit = {place: why for place in others if (why := _why_unfit(others[place], seen[place], summaries.get(place)))}
    if 0 in others and not table.names[0].strip() and not (0 in summaries and 0 in unfit):
        raise _nameless_error(table, [0])
    if unfit and columns is not None and reasons is None:
        raise DataError(_refusal_message({others[place]: why for place, why in unfit.items()}, table))
    left_out = {
        place: why
        for place in others
        if (why := unfit.get(place) or _why_nothing_to_model(seen[place], summaries.get(place)))
    }
    summaries = {
        place: own for place, own in summaries.items() if place not in left_out and own.types and not own.has_intervals
    }
    has_numbers = bool(summaries)
    asked = {*left_out, *numeric, *(() if columns is None else chosen)}
    texts = (place for place, own in drafts.items() if own.kind == "categorical" and not own.categories)
    private = {
        place: why for place in texts if has_numbers and place not in asked and (why := private_text(seen[place], n))
    }
    left_out |= {place: why for place, why in private.items() if place in others}
    described = listing((f"{others[place]!r} has {why}" for place, why in left_out.items()), len(left_out))
    if reasons is not None:
        reasons |= left_out
    elif len(left_out) == len(others) and not in_rules:
        raise DataError(f"There are no columns to model in {table.label}{described and ': '}{described}.")
    elif left_out:
        done = "Modelled no values of" if positional else "Left out"
        warn(f"{done} {plural(len(left_out), 'column')}: {described}.")
    summaries = {place: own for place, own in summaries.items() if not drafts[place].density}
    bins = max(1, most_bins(n, len(summaries))) if summaries else 1
    digits = {place: seen[place].digits for place in sorted(drafts) if has_numbers and seen[place].digits}
    if more := {
        place: replace(drafts[place], kind="numeric")
        for place, own in digits.items()
        if (len(own) == 1 or booleans_as_numbers)
        and (place in others or drafts[place].blank)
        and not (place in fixed or place in numeric or seen[place].declared)
    }:
        numeric |= more
        summaries |= summarise(table.for_columns(Schema(tuple(more.values())), quiet=True), more, counts)
    found = {
        place: modelled(numeric[place], summaries[place], bins) if place in summaries else _refined(own, seen[place])
        for place, own in drafts.items()
        if place not in left_out and place not in private
    }
    found |= {place: in_rules[place] for place in private if place in in_rules}  # The rules need none of its values.
    for place in (place for place in digits if found[place].kind == "boolean"):
        found[place] = replace(found[place], labels=("0.0", "1.0") if seen[place].has_floats else ("0", "1"))
    closed = {column.name for place, column in found.items() if seen[place].is_closed or column.binned}
    if positional:
        found |= {place: Column(others[place], "categorical", blank=True) for place in left_out}
        closed |= {others[place] for place in left_out}
    return InferredSchema(Schema(tuple(found[place] for place in positions if place in found)), frozenset(closed))


def _count_table(
    table: Table, positions: list[int], fixed: set[int], counts: Floats | None, whole: bool
) -> tuple[int, dict[int, Spellings]]:
    """The number of rows, and the spellings in some columns. Unless `whole`, no others are read."""
    n, seen = 0, {position: Spellings() for position in positions}
    for size, parts in map_columns(table, partial(count_spellings, fixed), positions, counts, whole):
        n += size
        for own, part in zip(seen.values(), parts, strict=True):
            own.add(part)
    if not n:
        raise DataError(f"There is nothing to learn from: {table.label} is empty.")
    return n if counts is None else max(1, round(counts.sum())), seen


def _names(table: Table, value_counts: dict[int, Spellings]) -> dict[int, str]:
    """The names. A column with neither name nor value comes from a separator that ends each line, and is dropped."""
    used = [place for place, seen in value_counts.items() if table.names[place].strip() or seen.counts or seen.typed]
    nameless = [place for place in used if not table.names[place].strip()]
    if nameless and (nameless != [0] or value_counts[0].holds != "number"):  # Those may be the numbers of the rows.
        raise _nameless_error(table, nameless)
    table.find([table.names[place] for place in used if place not in nameless])  # Raises if two have one name.
    stripped = Counter(name.strip() for name in table.names)
    names = [name.strip() if stripped[name.strip()] == 1 else name for name in table.names]
    # pandas' name for the index that `to_csv` saves. A file that was saved twice has the first such name already.
    first = next(name for number in range(len(names)) if (name := f"Unnamed: {number}") not in stripped)
    return {place: first if place in nameless else names[place] for place in used}


def _nameless_error(table: Table, places: list[int]) -> DataError:
    return DataError(
        f"Column {listing([place + 1 for place in places])} of {table.label} has no name. Name it, or choose the "
        f"columns to model with {option('columns=')}.{table.header_advice([])}"
    )


def _as_binned(column: Column, seen: Spellings) -> Column | None:
    """A column of numbers as one of bins, if its cells are intervals that do not overlap, as `pandas.cut` gives."""
    if column.kind != "numeric" or column.scale == "date" or column.density or seen.typed:
        return None
    categories = tuple(text for text in usual_spellings(seen.spellings) if not says_missing(text))
    if not (spans := bins_of(categories)) or (not seen.declared and set(spans) <= set(column.states)):
        return None  # The intervals of the rules themselves, as in a uniform sample, are no bins.
    if any(low.high > high.low for low, high in pairwise(sorted(spans))):
        return None
    categories = tuple(text for _, text in sorted(zip(spans, categories, strict=True)))
    binned = replace(
        column, kind="categorical", categories=categories, cuts=(), scale="number", typed=not seen.has_text, binned=True
    )
    for cut in column.cuts:
        bins_above(binned, cut)  # Raises if a rule's threshold is inside a bin.
    return binned


def _as_numeric(column: Column, seen: Spellings, table: Table) -> Column | None:
    """The column as one of numbers or dates, if the rules or its cells say that it is."""
    if column.kind == "numeric":
        return column
    if seen.holds == "date" or (seen.holds == "swappable date" and table.day_first is not None):
        return replace(column, kind="numeric", scale="date")
    return replace(column, kind="numeric") if seen.holds == "number" else None


def _are_categories_or_ids(seen: Spellings) -> bool:
    """Whether the cells, all of which were counted, have few values or nearly no value twice."""
    return not seen.typed and not FEW_VALUES < len(seen.counts) <= 0.9 * seen.counts.total()


def _refined(column: Column, seen: Spellings) -> Column:
    """The column with what the data adds to it. One with no categories yet takes its kind from there."""
    counts = seen.spellings
    if column.kind == "numeric" or column.binned or seen.typed:
        return column
    if column.kind == "boolean" or (not column.categories and is_boolean(counts)):
        return replace(column, kind="boolean", labels=_labels(counts) or column.labels)
    if _why_not_categories(seen):
        return column
    reader = CellReader(column, list(counts))
    new = {text: count for text, count in counts.items() if _is_unnamed(reader, text)}
    found = seen.kept(new if seen.declared else usual_spellings(new))
    categories = (*column.categories, *sorted(found, key=natural_key))
    return replace(column, categories=categories, typed=not seen.has_text if counts else column.typed)


def _is_unnamed(reader: CellReader, text: str) -> bool:
    try:
        return reader.state(text) == len(reader.column.categories)
    except DataError:  # Encoding reports it, with its row.
        return False


def _labels(counts: dict[str, int]) -> tuple[str, str] | None:
    """The column's words for false and true, unless they are digits or those two words themselves."""
    spellings = usual_truths(by_frequency(counts))
    return spellings if spellings and fold_text(spellings[1]) in ("yes", "y", "t") else None


def _why_unfit(name: str, seen: Spellings, summary: Summary | None) -> str | None:
    """What a column holds that cannot be modelled, or None if it can be."""
    if summary:
        return "a different whole number in each row, as an identifier does" if summary.is_identifier(name) else None
    why = _why_not_categories(seen)
    if why and seen.holds == "swappable date":
        return f"dates whose day and month could be swapped (state their order with {option('read_table(day_first=)')})"
    if why and seen.holds == "short date":
        return "dates with years of two digits (write them in full)"
    return "times of day or durations" if seen.holds == "time" else why and (_unit_reason(seen) or why)


def _unit_reason(seen: Spellings) -> str | None:
    return (unit := unit_of(seen)) and f"numbers with a unit (remove the {unit!r} to model them)"


def _why_not_categories(seen: Spellings) -> str | None:
    """Why a column's values cannot serve as categories, or None if they can."""
    if is_boolean(seen.counts) and not seen.typed:
        return None
    if seen.overflows or seen.typed or len(seen.kept(seen.values)) > MOST_CATEGORIES:
        return f"more than {MOST_CATEGORIES:,} different values, as identifiers or free text do"
    distinct, filled = len(seen.values), seen.counts.total()
    # Categories repeat. Nearly all different, or many and mostly different, is a sign of identifiers.
    if not seen.declared and (distinct > max(7, 0.9 * filled) or distinct > max(FEW_VALUES, filled / 2)):
        return f"{distinct:,} different values in {filled:,} cells, as identifiers or free text do"
    return None


def _why_nothing_to_model(seen: Spellings, summary: Summary | None) -> str | None:
    """Why a column has nothing to model, or None if it has something."""
    if summary or not seen.counts:
        return None if summary and summary.types else "no values"
    if seen.kept(seen.values):
        return None
    return _unit_reason(seen) or f"over {FEW_VALUES} values, each in fewer than {LEAST_ROWS} rows"


def _refusal_message(unfit: dict[str, str], table: Table) -> str:
    described = listing(f"{name!r} has {reason}" for name, reason in unfit.items())
    return (
        f"Cannot model every chosen column of {table.label}: {described}. Leave such a column out of "
        f"{option('columns=')}. To keep a number, compare it with a constant in a rule. To keep codes as categories, "
        f"name one in quotes in a rule{python_only(', or give the column the type category')}."
    )

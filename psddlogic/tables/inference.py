"""The columns of a model: which of a table's it keeps, with their categories or bins."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from psddlogic.arguments import natural_key
from psddlogic.arrays import UNKNOWN, Floats
from psddlogic.columns.column import Column
from psddlogic.columns.description import (
    EMPTY_IS_FALSE,
    NO_VALUES,
    Description,
    by_frequency,
    is_closed,
    kept_categories,
    label_counts,
    truth_words,
    why_no_categories,
    written_counts,
)
from psddlogic.columns.kinds import QUANTITIES, quantity_of
from psddlogic.columns.parsing import fold_text, says_missing
from psddlogic.columns.survey import Survey
from psddlogic.columns.values import CellReader, bins_of, takes_truth_words
from psddlogic.errors import ArgumentError, DataError, listing, option, plural, warn
from psddlogic.logic.refinement import bins_above
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import quote_name
from psddlogic.tables.describing import DescribedColumn, data_positions, describe_table
from psddlogic.tables.numeric_columns import Summary, modelled, summarise
from psddlogic.tables.table import Table

MostBins: TypeAlias = Callable[[int, int], int]  # A column's bins, given the numbers of rows and of numeric columns.

UNMODELLED_KINDS = ("text", "identifier")
ONLY_RARE_VALUES = "only rare values"


class InferredSchema(NamedTuple):
    """The columns to model, and the names of those that can have no categories but their own.

    `descriptions` has all the columns that were looked at, and `left_out` what each that is not modelled has.
    """

    schema: Schema
    closed: frozenset[str]
    descriptions: dict[str, Description]
    left_out: dict[str, str]


def sixteen_bins(n_rows: int, n_numeric_columns: int) -> int:
    """The bins of a numeric column, unless a learner asks for others."""
    return 16


def choose_columns(
    table: Table, known: Schema, columns: Sequence[str] | None, exclude: Sequence[str], counts: Floats | None = None
) -> dict[int, DescribedColumn]:
    """The known columns, and the table's others or those in `columns`, less `exclude`. Rows occur `counts` times."""
    positions = data_positions(table) if columns is None else table.find(columns)
    if exclude:
        matches = table.matches(exclude)
        table.find([name for name in exclude if name not in matches])  # Raises if there is any.
        excluded = {position for places in matches.values() for position in places}
        if needed := sorted(excluded.intersection(table.find(known.names))):
            names = listing(repr(table.names[position]) for position in needed)
            raise ArgumentError(f"{option('exclude=')} cannot leave out a column of the rules: {names}.")
        positions = [position for position in positions if position not in excluded and table.names[position].strip()]
    described = describe_table(table, known, positions, counts)
    if not any(each.survey.n for each in described.values()) and not any(batch.n for batch in table.batches()):
        raise DataError(f"There is nothing to learn from: {table.label} is empty.")
    return described


def as_categories(described: DescribedColumn, kinds: Collection[str], otherwise: str | None = None) -> DescribedColumn:
    """A column of one of some kinds as one of categories if its values can serve as those, or else of another kind."""
    column, _, survey, description = described
    if description.kind not in kinds or description.reason == NO_VALUES:
        return described
    kind = (otherwise or description.kind) if why_no_categories(column, survey) else "category"
    return described._replace(description=description._replace(kind=kind))


def infer_schema(
    table: Table,
    described: dict[int, DescribedColumn],
    counts: Floats | None = None,
    most_bins: MostBins = sixteen_bins,
    rare: int = 1,
    target: str | None = None,
) -> InferredSchema:
    """The described columns with their categories or bins, less those that no rule needs and no model can keep.

    Categories in fewer than `rare` rows are pooled, and as few extreme numbers are drawn in, but not the `target`'s.
    """
    left_out = {
        position: reason
        for position, each in described.items()
        if not each.is_in_rules and (reason := _why_left_out(each, table))
    }
    least_rows = {position: 1 if each.column.name == target else rare for position, each in described.items()}
    drafts = {at: _draft(each, least_rows[at]) for at, each in described.items() if at not in left_out}
    numeric = {position: column for position, column in drafts.items() if column.kind == "numeric" and position >= 0}
    summaries = summarise(table.for_columns(Schema(tuple(numeric.values())), quiet=True), numeric, counts)
    summaries = {position: each for position, each in summaries.items() if each.types and not each.has_intervals}
    left_out |= {position: NO_VALUES for position in numeric.keys() - summaries if not described[position].is_in_rules}
    for position, column in drafts.items():
        if not described[position].is_in_rules and _are_all_rare(column, summaries.get(position), least_rows[position]):
            left_out[position] = ONLY_RARE_VALUES
            summaries.pop(position, None)
    has_numbers = bool(summaries)
    summaries = {position: summary for position, summary in summaries.items() if not drafts[position].density}
    n_rows = max((each.survey.n for each in described.values()), default=1)
    bins = max(1, most_bins(n_rows, len(summaries))) if summaries else 1
    columns = {}
    for position, column in drafts.items():
        if position in summaries:
            column = replace(column, learned_format=described[position].description.format)
            columns[position] = modelled(column, summaries[position], bins, least_rows[position])
        elif column.kind == "boolean":
            columns[position] = replace(column, labels=_labels(described[position], has_numbers) or column.labels)
        elif position not in left_out:
            columns[position] = column
    return InferredSchema(
        Schema(tuple(columns.values())),
        frozenset(c.name for position, c in columns.items() if c.binned or is_closed(described[position].survey)),
        {each.column.name: each.description for each in described.values()},
        {each.column.name: left_out[position] for position, each in described.items() if position in left_out},
    )


def announce_left_out(inferred: InferredSchema, table: Table, are_chosen: bool, keep_places: bool = False) -> None:
    """Warn of the columns that a model leaves out. It is an error if they `are_chosen` by name, or if none remains."""
    left_out = {name: why for name, why in inferred.left_out.items() if not inferred.descriptions[name].declared}
    described = listing((f"{name!r} has {reason}" for name, reason in left_out.items()), len(left_out))
    labels = [
        name
        for name, reason in left_out.items()
        if reason not in (NO_VALUES, ONLY_RARE_VALUES) and "Declare" not in reason
    ]
    advice = ""
    if labels:
        name = quote_name(labels[0])
        advice = f" To model such a column, declare its kind in a rule, as in category({name}) or number({name})."
    if ONLY_RARE_VALUES in left_out.values():
        advice += f" To keep rare values, which may point to single people, use {option('rare=1')}."
    if are_chosen and set(left_out.values()) - {NO_VALUES}:
        raise DataError(f"Cannot model every chosen column of {table.label}: {described}.{advice}")
    if not inferred.schema.columns:
        raise DataError(f"There are no columns to model in {table.label}{described and ': '}{described}.{advice}")
    if left_out:
        done = "Modelled no values of" if keep_places else "Left out"
        warn(f"{done} {plural(len(left_out), 'column')}: {described}.{advice}")


def _why_left_out(described: DescribedColumn, table: Table) -> str | None:
    column, _, survey, description = described
    if description.kind == "date":
        kind = quantity_of(replace(column, scale="date"), table.stated).fitted(survey.shapes)
        return description.reason if kind.doubt(survey.shapes, column.name) else None
    if description.kind == "category":
        return why_no_categories(column, survey) or (None if survey.shapes["filled"] else NO_VALUES)
    return description.reason if description.kind in UNMODELLED_KINDS else None


def _are_all_rare(column: Column, summary: Summary | None, rare: int) -> bool:
    """Whether no value is left once the rare ones are pooled or drawn in."""
    if summary is not None:
        return rare > 1 and summary.histogram.without_extremes(rare) is None
    return column.kind == "categorical" and not column.categories


def _draft(described: DescribedColumn, rare: int) -> Column:
    """The column of its described kind, with all that it needs except a density."""
    column, kind = described.column, described.description.kind
    if column.kind == "numeric" and (binned := _as_binned(described)):
        return binned
    if column.kind == "numeric" and column.scale != "ordered":
        return column
    if kind == "integer" or kind in QUANTITIES:
        return replace(column, kind="numeric", scale="number" if kind == "integer" else QUANTITIES[kind].scale)
    if kind == "boolean":
        return replace(column, kind="boolean", empty_is_false=described.description.reason == EMPTY_IS_FALSE)
    return _with_categories(described, rare) if kind == "category" and not column.binned else column


def _with_categories(described: DescribedColumn, rare: int) -> Column:
    """The column with the categories that the data adds to those of the rules."""
    column, _, survey, _ = described
    if why_no_categories(column, survey):
        return column
    counts, reader = label_counts(column, survey), CellReader(column)
    new = [text for text in kept_categories(counts, survey, rare) if _state(reader, text) == len(column.categories)]
    column = replace(
        column,
        categories=(*column.categories, *sorted(new, key=natural_key)),
        typed=not survey.has_text if counts else column.typed,
        labels=("false", "true") if new and takes_truth_words(column) else column.labels,
    )
    return replace(column, spellings=_spellings(column, survey)) if survey.has_text else column


def _spellings(column: Column, survey: Survey) -> tuple[tuple[str, str], ...]:
    """The categories that the table most often writes in another way, each with that way."""
    reader, commonest = CellReader(column), dict[int, str]()
    for text in by_frequency(written_counts(survey)):
        commonest.setdefault(_state(reader, text), text)
    pairs = ((category, commonest.get(state, category)) for state, category in enumerate(column.categories))
    return tuple((category, spelling) for category, spelling in pairs if spelling != category)


def _state(reader: CellReader, text: str) -> int:
    try:
        return reader.state(text)
    except DataError:  # Encoding reports it, with its row.
        return UNKNOWN


def _as_binned(described: DescribedColumn) -> Column | None:
    """A column of numbers as one of bins, if its cells are intervals that do not overlap, as `pandas.cut` gives."""
    column, _, survey, _ = described
    if column.scale not in ("number", "ordered") or column.density or survey.shapes["number"]:
        return None
    categories = tuple(text for text in label_counts(column, survey) if not says_missing(text))
    if not (spans := bins_of(categories)) or (not survey.categories and set(spans) <= set(column.states)):
        return None  # The intervals of the rules themselves, as in a uniform sample, are no bins.
    if any(low.high > high.low for low, high in pairwise(sorted(spans))):
        return None
    categories = tuple(text for _, text in sorted(zip(spans, categories, strict=True)))
    binned = replace(
        column,
        kind="categorical",
        categories=categories,
        cuts=(),
        scale="number",
        typed=not survey.has_text,
        binned=True,
    )
    for cut in column.cuts:
        bins_above(binned, cut)  # Raises if a rule's threshold is inside a bin.
    return binned


def _labels(described: DescribedColumn, has_numbers: bool) -> tuple[str, str] | None:
    """The column's words for false and true, or its digits in a model that has other numbers."""
    survey = described.survey
    words = truth_words(survey)
    if words and fold_text(words[1]) in ("yes", "y", "t"):
        return words
    if has_numbers and words and all(text[0].isdigit() or says_missing(text) for text in survey.spellings or ()):
        return ("0.0", "1.0") if survey.has_floats else ("0", "1")
    return None

"""Rules on whole columns of categories: the values that one takes, and one that fixes another."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from psddlogic.arrays import Offsets
from psddlogic.columns.description import is_label_name
from psddlogic.columns.survey import FEW_VALUES
from psddlogic.logic.formula import Formula
from psddlogic.suggestion.candidate import CandidateRule
from psddlogic.suggestion.conjunctions import LEAST_EVIDENCE, allowance, surprise
from psddlogic.suggestion.features import Feature, short_name

_LEAST_ROWS = 50  # For a value set.
_LEAST_CONSTANT = 300  # A value that 1% of rows have turns up in so many rows 19 times in 20.
_FIRST_ROWS = 256  # They dismiss nearly every pair of columns.
_MOST_COLUMNS = 300  # Further columns are compared only value by value.


def value_sets(features: Sequence[Feature], tolerance: float) -> Iterator[CandidateRule]:
    """The constant columns, and the values of each closed column of text.

    By Good and Turing, the share of rows with a value seen once is the chance of a new value. Such rows are among the
    exceptions, so a set that meets the tolerance is closed.
    """
    for feature in features:
        n, present = int(feature.counts.sum()), np.flatnonzero(feature.counts[: len(feature.values)]).tolist()
        exceptions = np.flatnonzero(feature.states == len(feature.values))
        if len(present) == 1:  # With even one exception, the other value is only rare.
            is_rule = feature.kind != "blank" and not len(exceptions) and n >= _LEAST_CONSTANT
            is_rule &= feature.is_flag or n == len(feature.states)  # A ticked box has one value, or is empty.
        else:
            is_rule = feature.kind == "text" and len(present) <= FEW_VALUES and n >= _LEAST_ROWS
            is_rule &= not is_label_name(feature.column)  # The next table will have others.
        if is_rule and len(exceptions) <= tolerance * n:
            kind = "constant" if len(present) == 1 else "values"
            yield CandidateRule(feature.formula(present), kind, short_name(feature.column, kind), n, exceptions, 0.0)


def cross_table(one: Feature, other: Feature, rows: slice = slice(None)) -> Offsets:
    """The number of rows in each pair of states."""
    height, width = len(one.counts) + 1, len(other.counts) + 1
    cells = (one.states[rows].astype(np.intp) + 1) * width + other.states[rows] + 1
    return np.bincount(cells, minlength=height * width).reshape(height, width)[1:, 1:]


def dependencies(
    features: Sequence[Feature], tolerance: float, notes: list[str]
) -> Iterator[tuple[Feature, Feature, bool, CandidateRule]]:
    """Each column of three or more values that fixes another, that other, whether it is mutual, and the rule."""
    usable = sorted((own for own in features if own.kind != "blank"), key=lambda own: own.kind != "text")
    usable = sorted(usable, key=lambda own: len(own.values) < 3)
    if len(usable) > _MOST_COLUMNS and len(usable[0].values) >= 3:
        notes.append(f"Only {_MOST_COLUMNS} of {len(usable):,} columns were searched for one that fixes another.")
    usable = usable[:_MOST_COLUMNS]
    copies: set[Feature] = set()
    for one, other in permutations(usable, 2):
        if len(one.values) < 3 or not 2 <= len(other.values) <= len(one.values) or copies & {one, other}:
            continue
        first = cross_table(one, other, slice(_FIRST_ROWS))[: len(one.values)]
        if first.sum() - first.max(axis=1).sum() > 5 + 3 * tolerance * _FIRST_ROWS:
            continue
        table = cross_table(one, other)[: len(one.values)]
        image, sizes, n = table.argmax(axis=1), table.sum(axis=1), int(table.sum())
        mapped = (sizes > 1) & (image < len(other.values))
        if mapped.sum() < 3 or sizes[mapped].sum() < 0.9 * n:
            continue
        wrong, unlike = (sizes - table.max(axis=1))[mapped], (n - table.sum(axis=0))[image[mapped]]
        # Every value must keep to its image. Otherwise two large ones could hide many small ones that do not.
        if wrong.sum() > allowance(n, sizes[mapped] @ unlike / n, tolerance) or (4 * wrong > sizes[mapped]).any():
            continue
        groups = {state: np.flatnonzero(mapped & (image == state)) for state in np.unique(image[mapped]).tolist()}
        evidence = max(
            float(surprise(table[own].sum() - table[own, to].sum(), table[own].sum(), n - table[:, to].sum(), n))
            for to, own in groups.items()
        )
        evidence -= 2 * math.log(len(usable)) + len(one.values) * math.log(2) + math.log(len(other.values))
        if evidence < LEAST_EVIDENCE:
            continue
        is_mutual = len(groups) == len(one.values) == len(one.counts)
        op = "equivalent" if is_mutual else "implies"
        lines = [Formula.of(op, one.formula(own.tolist()), other.formula([to])) for to, own in groups.items()]
        due = np.append(np.where(mapped, image, -1), [-1, -1])[one.states]
        exceptions = np.flatnonzero((due >= 0) & (other.states >= 0) & (other.states != due))
        copies |= {other} if is_mutual else set()
        name, note = short_name(one.column, "fixes", other.column), f"{one.column} fixes {other.column}."
        yield (
            one,
            other,
            is_mutual,
            CandidateRule(Formula.of("and", *lines), "fixes", name, n, exceptions, evidence, note),
        )

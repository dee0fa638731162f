"""Forbidden conjunctions as rules to read: those on the same columns are merged into sets of values."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.logic.formula import Formula
from psddlogic.suggestion.candidate import CandidateRule
from psddlogic.suggestion.categories import cross_table
from psddlogic.suggestion.conjunctions import FeatureTerm, allowance
from psddlogic.suggestion.features import Feature, short_name

Forbidden: TypeAlias = tuple[Sequence[FeatureTerm], float]  # With its evidence.
_Condition: TypeAlias = tuple[Feature, Collection[int]]

_NONE = np.empty(0, np.int64)


def implications(conjunctions: Iterable[Forbidden], tolerance: float) -> Iterator[CandidateRule]:
    """Rules that forbid the conjunctions. Their exceptions are not listed, beyond whether there are any."""
    pairs: dict[tuple[Feature, Feature], list[Forbidden]] = {}
    triples: dict[tuple[FeatureTerm, FeatureTerm, Feature], list[tuple[FeatureTerm, float]]] = {}
    for terms, evidence in conjunctions:
        if len(terms) == 2:
            pairs.setdefault((terms[0].feature, terms[1].feature), []).append((terms, evidence))
        else:
            first, second, last = sorted(terms, key=lambda term: (term.negative, term.feature.kind == "blank"))
            triples.setdefault((first, second, last.feature), []).append((last, evidence))
    for (one, other), found in pairs.items():
        yield from _on_two_features(one, other, found, tolerance)
    for (first, second, feature), lasts in triples.items():
        denied = frozenset().union(*(term.states for term, _ in lasts))
        if len(denied) < len(feature.counts):
            yield _rule([first[:2], second[:2]], (feature, denied), max(evidence for _, evidence in lasts))


def _on_two_features(one: Feature, other: Feature, found: list[Forbidden], tolerance: float) -> Iterator[CandidateRule]:
    evidence = np.zeros((len(one.counts), len(other.counts)))
    for (first, second), own in reversed(found):
        cells = np.ix_(list(first.states), list(second.states))
        evidence[cells] = np.maximum(evidence[cells], own)
    forbidden, table = evidence > 0, np.zeros(evidence.shape, np.int64)
    if forbidden.size > 4:
        # Exceptions that gather in a rare value, about as often as chance would put them there, are no errors.
        table = cross_table(one, other)
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        forbidden &= (table < 3) | (4 * table < expected)
        are_alike = one.kind == other.kind == "number" and one.values == other.values and len(one.values) > 2
        if are_alike and forbidden.trace() and table.trace() <= allowance(table.sum(), expected.trace(), tolerance):
            sides = (Formula.of("column", data=own.column) for own in (one, other))  # Such as two ranks.
            name = short_name(one.column, "not", other.column)
            yield CandidateRule(Formula.of("relation", *sides, data="!="), "differ", name, 0, _NONE, evidence.max())
            np.fill_diagonal(forbidden, False)
    ways = (one, other, forbidden, table, evidence), (other, one, forbidden.T, table.T, evidence.T)
    premise, conclusion, forbidden, table, evidence = min(ways, key=lambda way: _length(*way[:3]))
    groups = sorted(_groups(forbidden), key=lambda own: (_is_negative(premise, own[0]), len(own[0])))
    # An answer and the blanks that it explains read better as implications, which can then be merged.
    for states, denied in groups if (one.kind == "blank") == (other.kind == "blank") else ():
        inside = np.isin(range(len(forbidden)), states)
        if not inside.all() and not denied.all() and forbidden[~inside][:, ~denied].all():
            yield _rule([(premise, states)], (conclusion, _states(denied)), evidence.max(), "equivalent")
            groups = [(own, more) for own, more in groups if own != states and (more & denied).any()]
            break
    for states, denied in groups:
        # Each cell is within the tolerance, but together they may not be.
        seen = table[states].sum(axis=0) * denied
        while seen.sum() > tolerance * table[states].sum():
            denied[seen.argmax()], seen[seen.argmax()] = False, 0
        if denied.any() and not denied.all():
            yield _rule([(premise, states)], (conclusion, _states(denied)), evidence[states][:, denied].max())


def _is_negative(feature: Feature, states: list[int]) -> bool:
    return states == [0] if feature.is_flag else len(feature.values) in states


def _states(flags: Flags) -> list[int]:
    return list(map(int, np.flatnonzero(flags)))


def _groups(forbidden: Flags) -> list[tuple[list[int], Flags]]:
    """The states that forbid the same states of the other feature, and those."""
    groups: dict[bytes, list[int]] = {}
    for state in _states(forbidden.sum(axis=1) > 0):
        groups.setdefault(forbidden[state].tobytes(), []).append(state)
    return [(states, forbidden[states[0]].copy()) for states in groups.values()]


def _length(premise: Feature, conclusion: Feature, forbidden: Flags) -> tuple[bool, float, float]:
    """How hard the rules from one feature to another read. An answer comes before the blanks that it explains."""
    length = share = 0.0
    for states, denied in _groups(forbidden):
        is_denial = denied[1] if conclusion.is_flag else 2 * denied.sum() < len(denied)
        length += 4 + 2 * _is_negative(premise, states) + is_denial + len(states) / 4
        share += premise.counts[states].sum()
    return premise.kind == "blank", length, share


def _rule(premises: Sequence[_Condition], denied: _Condition, evidence: float, op: str = "implies") -> CandidateRule:
    def rows(feature: Feature, states: Collection[int]) -> Flags:
        if len(states) == 1:
            return np.asarray(feature.states == min(states))
        return np.isin(np.arange(len(feature.counts) + 1), list(states)).take(feature.states)

    feature, states = denied
    allowed = [state for state in range(len(feature.counts)) if state not in states]
    parts = [own.formula(held) for own, held in premises]
    formula = Formula.of(op, parts[0] if len(parts) == 1 else Formula.of("and", *parts), feature.formula(allowed))
    applies = reduce(np.logical_and, (rows(*own) for own in premises))
    exceptions: Offsets = np.flatnonzero(applies & rows(*denied))[:1].copy()
    first, held = premises[0]
    kind = "implication" if feature.kind != "blank" else "blanks" if first.kind == "blank" else "skip"
    is_named = first.kind == "text" and len(held) == 1 and min(held) < len(first.values)
    subject = value if is_named and (value := first.values[min(held)]).isalpha() and len(value) > 3 else first.column
    if kind == "implication":
        name = short_name(subject, feature.column)
    else:
        name = short_name("after" if 1 in states else "skip" if kind == "skip" else "empty", first.column)
    kind = "triple" if len(premises) > 1 else kind
    return CandidateRule(formula, kind, name, int(np.count_nonzero(applies)), exceptions, float(evidence))

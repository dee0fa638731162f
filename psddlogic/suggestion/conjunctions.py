"""Conjunctions of two or three terms that far fewer rows have than chance would give, found on packed rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from psddlogic.arrays import Flags, Floats, Offsets, Words
from psddlogic.circuits.rows import pack
from psddlogic.suggestion.features import Feature

LEAST_EVIDENCE = -math.log(0.005)  # Of tables with independent columns, fewer than this share get a rule of a size.
MOST_TERMS = 5_000
MOST_TRIPLES = 6_000_000
MOST_FOUND = 20_000  # Of each size.

_LEAST_EXPECTED = 12  # If chance would put fewer rows in a triple, its absence shows nothing.
_LEAST_SKIPPED = 20  # Empty cells come in the same few rows, so a rule on fewer often fails in new ones.
_MARGIN = 1.5  # On the evidence of a near miss, so that any rule but a plain a -> b must stand well clear of it.
_SLIGHT = 0.15  # Of the rows that a rule applies to, the share that would break it by chance.
_CHUNK_WORDS = 1 << 17  # Few enough for the processor's cache.

_Found: TypeAlias = tuple[Offsets, Floats, Flags, Flags]  # The fields of many conjunctions.


class FeatureTerm(NamedTuple):
    """That a feature is in some states. A `negative` one reads best as the denial of a rule's conclusion."""

    feature: Feature
    states: frozenset[int]
    negative: bool


class Conjunction(NamedTuple):
    """Terms, by position, that hardly occur together. A `near_miss` has one row too many to be forbidden.

    It is `slight` if it names a category, and most rows would avoid it by chance.
    """

    terms: tuple[int, ...]
    evidence: float
    near_miss: bool
    slight: bool


def allowance(applies: Any, expected: Any, tolerance: float) -> Any:
    """The most exceptions that a rule may have: within the tolerance, and far fewer than chance would give."""
    return np.floor(np.minimum(tolerance * applies, np.clip(4 * tolerance, 0.05, 0.25) * expected) + 1e-9)


def surprise(both: Any, one: Any, other: Any, n: Any) -> Floats:
    """Minus the log of the chance that random sets of `one` and `other` among `n` rows share at most `both`.

    This is Fisher's exact test, for overlaps below the mean. A geometric series bounds the terms after the first.
    """

    def log_choose(total: Any, some: Any) -> Any:
        return gammaln(total + 1) - gammaln(some + 1) - gammaln(total - some + 1)

    both = np.maximum(both, one + other - n)
    ratio = both * (n - one - other + both) / ((one - both + 1) * (other - both + 1))
    first = log_choose(one, both) + log_choose(n - one, other - both) - log_choose(n, other)
    return np.asarray(np.log1p(-np.minimum(ratio, 1 - 1e-12)) - first, np.float64)


class Miner:
    """The terms of some features, with the number of rows that have each two. `notes` say which bounds were reached.

    A term's `scope` is the set of rows in which its feature is known. Each test is on the rows in all of its scopes.
    """

    def __init__(self, features: Sequence[Feature], n: int, tolerance: float) -> None:
        self.n, self.tolerance, self.notes = n, tolerance, list[str]()
        self.terms = [term for feature in features for term in _terms(feature)]
        if len(self.terms) > MOST_TERMS:
            self.notes.append(f"Only the {MOST_TERMS:,} commonest of {len(self.terms):,} terms were combined.")
            balance = [min(own := t.feature.counts[list(t.states)].sum(), n - own) for t in self.terms]
            self.terms = [self.terms[i] for i in np.sort(np.argsort(np.negative(balance), kind="stable")[:MOST_TERMS])]
        # Each term is one of a few sets of rows, or its scope less that set. So only those sets need counting.
        sets, places = [pack(np.zeros(n, np.bool_)), pack(np.ones(n, np.bool_))], dict[tuple[Feature, int], int]()

        def place(feature: Feature, state: int) -> int:
            if (feature, state) not in places:
                places[feature, state] = len(sets)
                sets.append(pack(feature.states >= 0 if state < 0 else feature.states == state))
            return places[feature, state]

        parts = []
        for feature, states, negative in self.terms:
            scope = 1 if feature.counts.sum() == n else place(feature, -1)
            own = place(feature, min(set(range(len(feature.counts))) - states if negative else states))
            parts.append((scope, scope, own) if negative else (scope, own, 0))
        self._sets = np.array(sets)
        self._scope, plus, minus = np.array(parts, np.int64).reshape(-1, 3).T
        self._words = self._sets[plus] & ~self._sets[minus]
        self._overlaps = np.zeros((len(sets), len(sets)), np.int32)
        for first, words in enumerate(sets):
            counts = _count([(self._sets, np.arange(first, len(sets)))], words)
            self._overlaps[first, first:] = self._overlaps[first:, first] = counts
        self._in_set = self._overlaps[plus] - self._overlaps[minus]
        self._together = self._in_set[:, plus] - self._in_set[:, minus]
        self._column = np.unique([term.feature.column for term in self.terms], return_inverse=True)[1]
        self._negative = np.array([term.negative for term in self.terms], np.bool_)
        self._named = np.array([len(term.feature.counts) > 2 for term in self.terms], np.bool_)
        self._blank = np.array([term.feature.kind == "blank" for term in self.terms], np.bool_)

    def rows(self, conjunction: Conjunction) -> Words:
        """The rows that have a conjunction."""
        words: Words = np.bitwise_and.reduce(self._words[list(conjunction.terms)])
        return words

    def pairs(self) -> list[Conjunction]:
        """The forbidden pairs and the near misses, with the most evidence first."""
        found, tried = [], math.comb(len(self.terms), 2)
        for first in range(len(self.terms)):
            others = first + np.flatnonzero(self._column[first:] != self._column[first])
            one, other, n = self._margins(first, others)
            terms, sizes = np.array([np.full_like(others, first), others]), np.array([one, other])
            found.append(self._judged(terms, self._together[first, others], sizes, sizes[::-1], n, tried))
        return self._best(found, "two")

    def triples(self) -> list[Conjunction]:
        """The same for triples. If they are too many, each term meets only those that depend on it most."""
        sizes = self._together.diagonal()
        least = _LEAST_EXPECTED
        common = np.flatnonzero(sizes >= least)
        tried, found = math.comb(len(common), 3), []
        reach = math.isqrt(2 * MOST_TRIPLES // len(common)) if tried > MOST_TRIPLES else 0
        if reach:
            self.notes.append(f"For rules of three terms, each term met only the {reach} that depend on it most.")
        for first in common.tolist():
            others = common[(self._column[common] != self._column[first]) & (self._together[first, common] >= least)]
            if reach:
                one, other, n = self._margins(first, others)
                variance = one * other * (n - one) * (n - other) / n**3
                dependence = (self._together[first, others] - one * other / n) ** 2 / (variance + 1)
                others = np.sort(others[np.argsort(-dependence, kind="stable")[:reach]])
            else:
                others = others[others > first]
            seconds, thirds = (others[own] for own in np.triu_indices(len(others), 1))
            terms = np.array([np.full_like(seconds, first), seconds, thirds])
            rests = self._together[terms[[1, 0, 0]], terms[[2, 2, 1]]]
            expected = (rests * (sizes[terms] / self._overlaps[1, self._scope[terms]])).min(axis=0)
            keep = (expected >= least) & (self._column[seconds] != self._column[thirds])
            keep &= self._blank[terms].sum(axis=0) <= 1
            terms = self._screened(terms[:, keep], allowance(rests.max(axis=0), expected, self.tolerance)[keep] + 1)
            if terms.size:
                found.append(self._judged_triples(np.sort(terms, axis=0), tried))
        return self._best(found, "three")

    def _margins(self, first: int, others: Offsets) -> tuple[Floats, Floats, Floats]:
        """Among the rows in the scopes of a term and another: those with the first, those with the other, and all."""
        scope, scopes = self._scope[first], self._scope[others]
        n = np.maximum(self._overlaps[scope, scopes], 1)
        return self._in_set[first, scopes].astype(float), self._in_set[others, scope].astype(float), n.astype(float)

    def _screened(self, terms: Offsets, most: Floats) -> Offsets:
        """The triples that may have at most so many rows. The first few rows dismiss nearly all the others."""
        start, stop, seen = 0, 4, np.zeros(len(most))
        while start < self._words.shape[1] and len(most):
            words = np.ascontiguousarray(self._words[:, start:stop])
            seen += _count([(words, own) for own in terms[1:]], words[terms[0, 0]])
            due = most * 64 * stop / self.n
            keep = seen <= np.minimum(most, due + 5 * np.sqrt(due) + 3)
            start, stop, terms, most, seen = stop, 3 * stop, terms[:, keep], most[keep], seen[keep]
        return terms

    def _judged_triples(self, terms: Offsets, tried: int) -> _Found:
        held = [(self._words, own) for own in terms]
        known = [(self._sets, self._scope[own]) for own in terms]
        alone = [_count([held[i], known[i - 1], known[i - 2]]) for i in range(3)]
        rests = [_count([known[i], held[i - 1], held[i - 2]]) for i in range(3)]
        return self._judged(terms, _count(held), np.array(alone), np.array(rests), np.maximum(_count(known), 1), tried)

    def _judged(
        self, terms: Offsets, seen: NDArray[Any], alone: Floats, rests: Floats, n: Floats, tried: int
    ) -> _Found:
        """The conjunctions that no split into one term `alone` and the `rests` explains, and which are near misses."""
        negative = self._negative[terms]
        applies = np.where(negative | ~negative.any(axis=0), rests, np.inf).min(axis=0)
        expected = (alone * rests).min(axis=0) / n
        slight = (expected < _SLIGHT * rests.min(axis=0)) & self._named[terms].any(axis=0)
        most = allowance(applies, np.where(slight, expected / 5, expected), self.tolerance)
        is_scarce = self._blank[terms].any(axis=0) & (rests.min(axis=0) < _LEAST_SKIPPED)
        keep = np.flatnonzero((seen <= most + 1) & (expected > 1) & ~is_scarce)
        evidence = surprise(np.minimum(seen, most)[keep], alone[:, keep], rests[:, keep], n[keep]).min(axis=0)
        is_plain = (len(terms) == 2) & (negative.sum(axis=0) == 1) & ~self._named[terms].any(axis=0)
        evidence = evidence * np.where(((seen > most) & ~is_plain)[keep], _MARGIN, 1) - math.log(max(tried, 1))
        keep, evidence = keep[evidence >= LEAST_EVIDENCE], evidence[evidence >= LEAST_EVIDENCE]
        return terms[:, keep], evidence, (seen > most)[keep], slight[keep]

    def _best(self, found: list[_Found], size: str) -> list[Conjunction]:
        if not found:
            return []
        terms, evidence, near, slight = (np.concatenate(own, axis=-1) for own in zip(*found, strict=True))
        distinct = np.unique(terms, axis=1, return_index=True)[1]
        if len(distinct) > MOST_FOUND:
            self.notes.append(f"Only the best {MOST_FOUND:,} of {len(distinct):,} rules of {size} terms were compared.")
        best = distinct[np.argsort(-evidence[distinct].round(6), kind="stable")[:MOST_FOUND]]
        fields = (own[best].tolist() for own in (evidence, near, slight))
        return list(map(Conjunction, map(tuple, terms.T[best].tolist()), *fields))


def _terms(feature: Feature) -> Iterator[FeatureTerm]:
    every = frozenset(range(len(feature.counts)))
    if np.count_nonzero(feature.counts) > 1:
        for state in [1] if feature.is_flag else range(len(feature.values)):
            yield FeatureTerm(feature, frozenset([state]), False)
            if feature.is_flag or len(every) > 2 or len(feature.values) == 1:
                yield FeatureTerm(feature, every - {state}, True)


def _count(sets: Sequence[tuple[Words, Offsets]], among: Words | None = None) -> Floats:
    """The size of each intersection of one set of rows from each array, chosen by position, and perhaps one more."""
    counts, step = np.empty(len(sets[0][1])), 1 + _CHUNK_WORDS // sets[0][0].shape[1]
    for start in range(0, len(counts), step):
        common, *others = (words.take(which[start : start + step], axis=0) for words, which in sets)
        for other in others if among is None else [*others, among]:
            common &= other
        counts[start : start + step] = np.bitwise_count(common).sum(axis=1, dtype=np.int32)
    return counts

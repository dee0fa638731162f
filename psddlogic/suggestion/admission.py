"""Which rules to admit, so that together they reject few rows, in this table or the next.

A row would be rejected by rules mined without it if it is an exception to a rule, or to a near miss. So those rows
estimate the share of new rows that fail (leave-one-out). Rules of one form are taken in order of evidence, until their
near misses use up the allowance: where many rules just fail, those that just hold do so by luck.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from psddlogic.arrays import Words
from psddlogic.circuits.rows import n_words, pack
from psddlogic.suggestion.candidate import CandidateRule
from psddlogic.suggestion.conjunctions import Conjunction, FeatureTerm, Miner
from psddlogic.suggestion.features import LEAST_ROWS, Feature
from psddlogic.suggestion.implications import Forbidden

# These forms have so many rules that are nearly true that they end at the first near miss, as slight rules do.
_ONLY_BLANKS = 1, 2
_TRIPLES = (2,)


class Admission:
    """The rows that the rules so far put in doubt."""

    def __init__(self, n: int, tolerance: float) -> None:
        self._n, self._doubted = n, np.zeros(n_words(n), np.uint64)
        # Two standard deviations below the aim, since this count and that of the next table both vary.
        aim = max(0.01, 4 * tolerance - 0.01) * n
        self._most = (math.sqrt(aim + 2) - math.sqrt(2)) ** 2
        self._tolerated = min(
            tolerance * n, 1
        )  # Even in a small table, one slip must not hide the rule that it breaks.

    def candidates(self, candidates: Iterable[CandidateRule]) -> Iterator[CandidateRule]:
        """Those whose exceptions fit, the ones with the fewest first."""
        for candidate in sorted(candidates, key=lambda own: len(own.exceptions)):
            if self._fits(pack(np.bincount(candidate.exceptions, minlength=self._n) > 0), self._tolerated):
                yield candidate

    def constants(self, features: Sequence[Feature], found: Sequence[CandidateRule]) -> Iterator[CandidateRule]:
        """The rules on constant columns, unless so many like them are all but constant that these may only be rare."""
        alike: dict[int, list[Feature]] = {}  # Mostly false, mostly true, and not Boolean.
        for feature in (own for own in features if own.kind != "blank"):
            alike.setdefault(int(feature.counts.argmax()) if feature.is_flag else -1, []).append(feature)
        for group in alike.values():
            names, odd = {feature.column for feature in group}, np.zeros(self._n, np.bool_)
            for feature in group:
                if feature.counts.sum() < feature.counts.max() + LEAST_ROWS:
                    odd |= (feature.states >= 0) & (feature.states != feature.counts.argmax())
            if (rules := [own for own in found if own.formula.columns()[0] in names]) and self._fits(pack(odd)):
                yield from rules

    def conjunctions(self, miner: Miner, found: Sequence[Conjunction]) -> Iterator[Forbidden]:
        """Those that may be forbidden, of some that come in order of evidence."""
        forms: dict[tuple[int, ...], list[Conjunction]] = {}
        for conjunction in found:
            form = conjunction.slight, *_form([miner.terms[term] for term in conjunction.terms])
            forms.setdefault(form, []).append(conjunction)
        for form in sorted(forms):
            for conjunction in forms[form]:
                fits = self._fits(miner.rows(conjunction))
                if conjunction.near_miss and (conjunction.slight or form[1:3] in (_ONLY_BLANKS, _TRIPLES) or not fits):
                    break
                if fits and not conjunction.near_miss:
                    yield [miner.terms[term] for term in conjunction.terms], conjunction.evidence

    def _fits(self, rows: Words, least_room: float = 0) -> bool:
        """Put some rows in doubt, if there is room for them."""
        doubted = self._doubted | rows
        if np.bitwise_count(doubted).sum() > max(self._most, least_room, np.bitwise_count(self._doubted).sum()):
            return False
        self._doubted = doubted
        return True


def _form(terms: Sequence[FeatureTerm]) -> tuple[int, ...]:
    """A key that puts skip logic first, then implications, exclusions, and other rules on blanks."""
    if len(terms) > 2:
        return _TRIPLES
    blanks = [term.negative for term in terms if term.feature.kind == "blank"]
    negative = sum(term.negative for term in terms)
    return (0,) if blanks == [True] else (1, len(blanks), negative != 1, negative)

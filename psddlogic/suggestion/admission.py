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
from psddlogic.suggestion.candidate import Candidate
from psddlogic.suggestion.conjunctions import Conjunction, Miner, Term
from psddlogic.suggestion.implications import Forbidden


class Admission:
    """The rows that the rules so far put in doubt."""

    def __init__(self, n: int, tolerance: float) -> None:
        self._n, self._doubted = n, np.zeros(n_words(n), np.uint64)
        # Two standard deviations below the aim, since this count and that of the next table both vary.
        aim = max(0.01, 4 * tolerance - 0.01) * n
        self._most = (math.sqrt(aim + 2) - math.sqrt(2)) ** 2

    def candidates(self, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        """Those whose exceptions fit, the ones with the fewest first."""
        for candidate in sorted(candidates, key=lambda own: len(own.exceptions)):
            if self._fits(pack(np.bincount(candidate.exceptions, minlength=self._n) > 0)):
                yield candidate

    def conjunctions(self, miner: Miner, found: Sequence[Conjunction]) -> Iterator[Forbidden]:
        """Those that may be forbidden, of some that come in order of evidence."""
        forms: dict[tuple[int, ...], list[Conjunction]] = {}
        for conjunction in found:
            form = conjunction.slight, *_form([miner.terms[term] for term in conjunction.terms])
            forms.setdefault(form, []).append(conjunction)
        for form in sorted(forms):
            for conjunction in forms[form]:
                fits = self._fits(miner.rows(conjunction))
                if conjunction.near_miss and (conjunction.slight or not fits):
                    break
                if fits and not conjunction.near_miss:
                    yield [miner.terms[term] for term in conjunction.terms], conjunction.evidence

    def _fits(self, rows: Words) -> bool:
        """Put some rows in doubt, if there is room for them."""
        doubted = self._doubted | rows
        if np.bitwise_count(doubted).sum() > self._most:
            return False
        self._doubted = doubted
        return True


def _form(terms: Sequence[Term]) -> tuple[int, ...]:
    """A key that puts skip logic first, then implications, exclusions, and other rules on blanks."""
    blanks = [term.negative for term in terms if term.feature.kind == "blank"]
    negative = sum(term.negative for term in terms)
    return (0,) if blanks == [True] else (1, len(blanks), negative != 1, negative)

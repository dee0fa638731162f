"""Next term's enrolments: each student's chance to continue, times the model's chance of each course.

The model knows no seasons, so the same forecast is made for the last two terms of that season. Each course is then
corrected by what it missed there, under a gamma prior, and the intervals are widened until they would have held.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from psddlogic.arrays import Flags, Floats
from psddlogic.columns.cells import Coded
from psddlogic.columns.parsing import as_text
from psddlogic.errors import DataError
from psddlogic.spaces.courses.records import CREDIT
from psddlogic.spaces.courses.rows import TermTable, passed_table
from psddlogic.spaces.courses.seasons import SEASONS, season_of
from psddlogic.spaces.courses.terms import TRANSFER

if TYPE_CHECKING:
    import pandas as pd

    from psddlogic.api.model import Model

_TAIL = 0.05
_PAST_YEARS = 2
_LONGEST_BREAK = 2  # Terms away, after which a student is taken to have left.
_MINOR_SHARE = 0.25  # Of the students of the term before. A smaller one is summer school, or early registration.
_BATCH_CELLS = 8_000_000
_PRIOR_SHAPES = np.geomspace(0.1, 1e4, 26)
_DRIFTS = np.array([0, *np.geomspace(1e-4, 1, 25)])  # Squared coefficients of variation from year to year.
_SMALLEST_TESTED = 5  # The intervals of smaller courses nearly always hold, since they have whole numbers.


class _Moments(NamedTuple):
    """For each course, the mean and variance of its enrolment."""

    mean: Floats
    variance: Floats


def forecast(table: TermTable, model: Model) -> pd.DataFrame:
    """The frame of `Enrolments.forecast`."""
    import pandas as pd

    if not table.n:
        raise DataError(f"No record of {table.label} has a term, so there is no next one.")
    catalogue, history = table.catalogue, _Attendance(table, model)
    expected = history.expected(history.n_terms)
    past = [(history.expected(term), history.actual(term)) for term in history.like_next[-_PAST_YEARS:]]
    counts = _corrected(expected, past)
    # The model saw those past terms, so they hide its own error. That is about one over the enrolments that it saw.
    taken = table.records.course[(table.records.course >= 0) & (table.records.term.codes != TRANSFER)]
    low, high = _interval(counts, _drift(past) + 1 / (1 + np.bincount(taken, minlength=len(counts.mean))))
    columns = {"expected": counts.mean, "low": low, "high": high}
    return pd.DataFrame(columns, catalogue.index(catalogue.courses.names)).rename_axis(columns=history.next_name)


class _Attendance:
    """Who was enrolled in each main term. They are numbered from 0, and `like_next` have the next one's season."""

    def __init__(self, table: TermTable, model: Model) -> None:
        self._table, self._model, sizes = table, model, np.bincount(table.term)
        self._ranks = [0]  # The place of each main term among all.
        for rank in range(1, len(sizes)):
            self._ranks += [rank] * int(sizes[rank] >= _MINOR_SHARE * sizes[self._ranks[-1]])
        enrolled = np.zeros((len(table.records.student.values), len(sizes)), np.bool_)
        enrolled[table.student, table.term] = True
        self._enrolled, self.n_terms = enrolled[:, self._ranks], len(self._ranks)
        names = [table.records.term.values[rank] for rank in self._ranks]
        seasons, self._season = [season_of(name) for name in names], None
        if (last := seasons[-1]) is not None:
            later = (2 * SEASONS)[SEASONS.index(last) + 1 :]
            self._season = next(season for season in later if season in {"Fall", "Spring", *seasons})
        self.like_next = [term for term in range(1, self.n_terms) if seasons[term] == self._season]
        self.next_name = f"{self._season or 'term'} after {as_text(names[-1])}"

    def _passed(self, term: int, names: list[str]) -> Flags:
        """What each student had passed before a term. A course of the last that has no grade yet counts as passed."""
        catalogue, records = self._table.catalogue, self._table.records
        if term < self.n_terms:
            return passed_table(catalogue, records, records.term.codes < self._ranks[term], names)
        codes, values = records.grade
        is_pending = np.array([records.grades.is_pending(grade) for grade in values])[codes]
        codes = np.where(is_pending & (records.term.codes == self._ranks[-1]), len(values), codes)
        return passed_table(catalogue, replace(records, grade=Coded(codes, [*values, CREDIT])), np.True_, names)

    def _states(self, term: int) -> Any:
        """For each student, one number for the terms studied before this one and those missed since, or -1."""
        before = self._enrolled[:, :term]
        n_studied, n_away = before.sum(axis=1), before[:, ::-1].argmax(axis=1)
        return np.where((n_studied > 0) & (n_away <= _LONGEST_BREAK), n_studied * (_LONGEST_BREAK + 1) + n_away, -1)

    @cached_property
    def _continuing(self) -> Floats:
        """For each state, the share of its students who enrolled, if possible in this season. That of -1 is 0."""
        n_states = (self.n_terms + 1) * (_LONGEST_BREAK + 1)
        shares = (np.arange(n_states) % (_LONGEST_BREAK + 1) == 0).astype(float)
        for terms in range(1, self.n_terms), self.like_next:
            seen, stayed = np.zeros(n_states), np.zeros(n_states)
            for past in terms:
                states = self._states(past)
                seen += np.bincount(states[states >= 0], minlength=n_states)
                stayed += np.bincount(states[(states >= 0) & self._enrolled[:, past]], minlength=n_states)
            np.divide(stayed, seen, out=shares, where=seen > 0)
        return np.append(shares, 0)

    def expected(self, term: int) -> _Moments:
        """The model's counts for a term, from the records before it."""
        import pandas as pd

        catalogue, staying = self._table.catalogue, self._continuing[self._states(term)]
        courses, students = list(catalogue.courses.names), np.flatnonzero(staying)
        known = list(catalogue.variables[len(courses) :])
        passed = self._passed(term, known)
        unknown = sorted(set(self._model.variables) - set(known))
        mean, variance = np.zeros(len(courses)), np.zeros(len(courses))
        size = _BATCH_CELLS // len(self._model.variables) + 1
        for start in range(0, len(students), size):
            batch = students[start : start + size]
            cells = np.hstack([passed[batch], np.full((len(batch), len(unknown)), np.nan)])
            marginals = self._model.posterior(pd.DataFrame(cells, columns=known + unknown)).marginals
            chances = marginals[courses].to_numpy() * staying[batch, None]
            mean += chances.sum(axis=0)
            variance += (chances * (1 - chances)).sum(axis=0)
        is_offered = [
            self._season is None or self._season in catalogue.offered.get(course, SEASONS) for course in courses
        ]
        return _Moments(mean * is_offered, variance * is_offered)

    def actual(self, term: int) -> Floats:
        """How many of the students who had studied before took each course in a term."""
        records, n_courses = self._table.records, len(self._table.catalogue.courses)
        students = records.student.codes
        counted = (
            (records.term.codes == self._ranks[term]) & (records.course >= 0) & (self._states(term) >= 0)[students]
        )
        pairs = np.unique(students[counted].astype(np.int64) * n_courses + records.course[counted])
        return np.bincount(pairs % n_courses, minlength=n_courses).astype(float)


def _corrected(counts: _Moments, past: list[tuple[_Moments, Floats]]) -> _Moments:
    """The counts times each course's past ratio of actual to expected. The prior's shape is the likeliest one."""
    from scipy.stats import nbinom

    if not past:
        return counts
    expected, actual = np.sum([own.mean for own, _ in past], axis=0), np.sum([own for _, own in past], axis=0)
    is_known = expected > 0
    shapes = _PRIOR_SHAPES[:, None]
    shape = _PRIOR_SHAPES[
        nbinom.logpmf(actual[is_known], shapes, shapes / (shapes + expected[is_known])).sum(axis=1).argmax()
    ]
    ratio = np.where(is_known, (shape + actual) / (shape + expected), 1)
    mean = counts.mean * ratio
    return _Moments(mean, counts.variance * ratio + mean**2 / (shape + actual))


def _drift(past: list[tuple[_Moments, Floats]]) -> float:
    """The least further variation with which the intervals for each past term, from the others, would have held."""
    if len(past) < 2:
        return 0
    trials = [_corrected(own, past[:year] + past[year + 1 :]) for year, (own, _) in enumerate(past)]
    counts, actual = _Moments(*np.hstack(trials)), np.concatenate([own for _, own in past])
    is_tested = counts.mean >= _SMALLEST_TESTED
    for drift in _DRIFTS:
        low, high = _interval(counts, drift)
        if np.count_nonzero(is_tested & ((actual < low) | (actual > high))) <= 2 * _TAIL * is_tested.sum():
            break
    return float(drift)


def _interval(counts: _Moments, drift: float | Floats) -> Any:
    """The ends for a negative binomial count, or for a binomial one where the variance is below the mean."""
    from scipy.stats import binom, nbinom

    mean = np.maximum(counts.mean, 1e-12)
    spread = (counts.variance + drift * mean**2) / mean
    tails, over = np.array([[_TAIL], [1 - _TAIL]]), np.maximum(spread, 1 + 1e-6)
    trials = np.ceil(mean / np.maximum(1 - spread, 1e-6))
    ends = np.where(
        spread >= 1, nbinom.ppf(tails, mean / (over - 1), 1 / over), binom.ppf(tails, trials, mean / trials)
    )
    return np.array([np.minimum(ends[0], np.floor(counts.mean)), np.maximum(ends[1], np.round(counts.mean))], np.int64)

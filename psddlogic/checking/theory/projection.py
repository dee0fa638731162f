"""Fourier-Motzkin elimination: what linear inequalities say of the known cells, whatever the missing ones are.

Each derived inequality remembers the rules that it came from, so one that a row breaks also says whom to blame.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from operator import attrgetter, or_
from typing import NamedTuple, TypeAlias

import numpy as np

from psddlogic.arrays import ROUNDING, Flags, Floats, Offsets
from psddlogic.checking.theory.linear import Inequality, LinearProblem
from psddlogic.columns.column import Cut, Span
from psddlogic.logic.operators import ONE
from psddlogic.tables.values import shortest_decimals

MOST_INEQUALITIES = 500  # Elimination can square their number at each step. Past this many, Z3 is quicker.

Known: TypeAlias = Mapping[str, tuple[Floats, Floats]]  # Each variable's numbers in some rows, and their magnitudes.


class Derived(NamedTuple):
    """An inequality, with masks of the given inequalities and of the rules that it is a sum of."""

    coefficients: dict[str, int]
    strict: bool
    sources: int
    rules: int


def _given(inequalities: Iterable[tuple[Inequality, int]]) -> list[Derived]:
    """Some inequalities, each with the mask of its rule, before any elimination."""
    return [
        Derived(dict(coefficients), strict, 1 << i, rules)
        for i, ((coefficients, strict), rules) in enumerate(inequalities)
    ]


def eliminate(system: list[Derived], variables: Collection[str], most: int) -> list[Derived] | None:
    """The inequalities on the other variables with the same real solutions, unless there are over `most`."""
    pending = set(variables)
    while True:
        signs = Counter(
            (name, coefficients[name] > 0) for coefficients, *_ in system for name in coefficients if name in pending
        )
        if not signs:
            return system
        name = min({name for name, _ in signs}, key=lambda name: (signs[name, True] * signs[name, False], name))
        if signs[name, True] * signs[name, False] > 4 * most or len(system) > most:
            return None
        system = _without(system, name)
        pending.remove(name)


def _without(system: list[Derived], name: str) -> list[Derived]:
    uppers = [line for line in system if line.coefficients.get(name, 0) > 0]
    lowers = [line for line in system if line.coefficients.get(name, 0) < 0]
    remaining = [line for line in system if name not in line.coefficients]
    masks = [line.sources for line in system]
    for upper in uppers:
        for lower in lowers:
            sources, inside = upper.sources | lower.sources, 0
            # The sum follows from others if a third inequality comes from the same sources (Chernikov's rule).
            for mask in masks:
                if mask | sources == sources and (inside := inside + 1) > 2:
                    break
            else:
                up, down = upper.coefficients, lower.coefficients
                total = {key: down.get(key, 0) * up[name] - up.get(key, 0) * down[name] for key in up | down}
                divisor = math.gcd(*total.values())
                reduced = {key: coefficient // divisor for key, coefficient in total.items() if coefficient}
                remaining.append(Derived(reduced, upper.strict or lower.strict, sources, upper.rules | lower.rules))
    return remaining


class Bounds(NamedTuple):
    """For each row, the range of a variable, and the rounding error of its ends."""

    low: Floats
    high: Floats
    excludes_low: Flags
    excludes_high: Flags
    error: Floats

    def is_point(self) -> Flags:
        """Where the two ends are one number."""
        return np.isfinite(self.low) & (self.high <= self.low + self.error) & (self.low <= self.high + self.error)

    def contains(self, numbers: Floats) -> Flags:
        """Where some numbers are inside, or on an end."""
        return (self.low - self.error <= numbers) & (numbers <= self.high + self.error)

    def spans(self, rows: Flags) -> list[Span]:
        """The ranges of some rows, with the shortest decimals as their ends."""
        low, high = (shortest_decimals(end, self.error / 4) for end in (self.low, self.high))
        lows = map(Cut, low[rows].tolist(), self.excludes_low[rows].tolist())
        highs = map(Cut, np.where(self.is_point(), low, high)[rows].tolist(), (~self.excludes_high[rows]).tolist())
        return list(map(Span, lows, highs))

    def whole(self) -> Bounds:
        """The range of the whole numbers in this one."""
        low = np.where(self.excludes_low, np.floor(self.low + self.error) + 1, np.ceil(self.low - self.error))
        high = np.where(self.excludes_high, np.ceil(self.high - self.error) - 1, np.floor(self.high + self.error))
        return Bounds(low, high, np.isinf(low), np.isinf(high), np.zeros_like(low))


class Matrix:
    """Inequalities as a matrix, to evaluate on many rows. The variable `apart` is left out of the sums."""

    def __init__(self, system: Sequence[Derived], apart: str | None = None) -> None:
        self.system = [line for line in system if not _always_holds(line)]
        self.names = sorted({name for line in self.system for name in line.coefficients} - {ONE, apart})
        # Dividing by a power of two keeps whole numbers exact, and keeps huge coefficients within a float.
        self._scales = [
            1 << max(max(map(abs, line.coefficients.values()), default=0).bit_length() - 60, 0) for line in self.system
        ]
        table = [
            [line.coefficients.get(name, 0) / scale for name in (*self.names, ONE, apart or "\0")]
            for line, scale in zip(self.system, self._scales, strict=True)
        ]
        whole = np.array(table).reshape(len(self.system), len(self.names) + 2)
        self._factors, self._constants, self._apart = whole[:, :-2], whole[:, -2:-1], whole[:, -1:]
        self._strict = np.array([line.strict for line in self.system], np.bool_)[:, None]

    def _sums(self, known: Known, n: int) -> tuple[Floats, Floats]:
        cells = np.array([known[name] for name in self.names]).reshape(len(self.names), 2, n)
        errors = ROUNDING * (np.abs(self._factors) @ cells[:, 1] + np.abs(self._constants))
        return self._factors @ cells[:, 0] + self._constants, errors

    def broken(self, known: Known, n: int) -> tuple[Flags, Flags]:
        """For each inequality, the rows that break it. Then the rows whose numbers are too long to be sure."""
        with np.errstate(all="ignore"):
            sums, errors = self._sums(known, n)
            is_tie = np.abs(sums) <= errors
            unsure = (is_tie & (errors >= 0.5) | ~np.isfinite(sums)).any(axis=0)
        return np.where(is_tie, self._strict, sums > 0) & (self._apart == 0), np.asarray(unsure)

    def bounds(self, known: Known, n: int) -> Bounds:
        """The range that the inequalities leave to the variable `apart`."""
        ends: list[tuple[Floats, Flags, Floats]] = []
        with np.errstate(all="ignore"):
            sums, errors = self._sums(known, n)
            for sign in (-1, 1):
                on_side = sign * self._apart[:, 0] > 0
                limits, error = (
                    -sums[on_side] / np.abs(self._apart[on_side]),
                    errors[on_side] / np.abs(self._apart[on_side]),
                )
                tightest = limits.min(axis=0, initial=np.inf)
                binds = limits <= tightest + error
                excluded = (binds & self._strict[on_side]).any(axis=0) | np.isinf(tightest)
                ends.append((sign * tightest, excluded, (error * binds).max(axis=0, initial=0)))
        (low, excludes_low, low_error), (high, excludes_high, high_error) = ends
        return Bounds(low, high, excludes_low, excludes_high, low_error + high_error)


def _always_holds(line: Derived) -> bool:
    constant = line.coefficients.get(ONE, 0)
    return line.coefficients.keys() <= {ONE} and (constant < 0 or (constant == 0 and not line.strict))


class Answer(NamedTuple):
    """The rows that have no solution, by the mask of the rules that show it, and those that need a solver."""

    refuted: list[tuple[int, Offsets]]
    unsure: Flags


class _System(NamedTuple):
    """One system without its unknowns, bar the first of any order, and the range of further ones given those before."""

    final: Matrix
    steps: list[tuple[str, Matrix]]

    def is_met_in_integers(self, known: Known, n: int) -> Flags:
        """The rows in which choosing each whole unknown in turn, from the middle of its range, finds a solution."""
        chosen, met = dict(known), np.ones(n, np.bool_)
        for name, matrix in self.steps:
            bounds = matrix.bounds(chosen, n)
            met &= bounds.error < 0.25
            low, high, *_ = bounds.whole()
            met &= low <= high
            with np.errstate(invalid="ignore"):
                middle = np.where(np.isfinite(low + high), (low + high) // 2, np.clip(0, low, high))
            chosen[name] = middle, np.abs(middle)
        return met


class Projection:
    """What a problem says of the known cells, and of each of some unknowns given those before it in their `order`."""

    def __init__(self, cases: list[_System], problem: LinearProblem, order: Sequence[str]) -> None:
        self._cases, self._integers, self._order = cases, problem.integers, order
        # Elimination keeps every minimal combination, so in one system of reals the lowest mask is a minimal one.
        self.is_sharp = len(cases) == 1 and not problem.integers

    @classmethod
    def of(cls, problem: LinearProblem, order: Sequence[str], most: int) -> Projection | None:
        """The projection, unless a step would have over `most` inequalities."""
        stepwise = [*(name for name in problem.integers if name not in order), *reversed(order[1:])]
        cases = []
        for system in problem.systems:
            rest, steps = eliminate(_given(system), set(problem.reals).difference(order), most), []
            for name in stepwise:
                if rest is not None:
                    steps.append((name, Matrix(rest, name)))
                    rest = eliminate(rest, [name], most)
            if rest is None:
                return None
            cases.append(_System(Matrix(sorted(rest, key=attrgetter("rules")), *order[:1]), steps[::-1]))
        return cls(cases, problem, order)

    def decide(self, known: Known, n: int) -> Answer:
        """What the known cells of `n` rows make of the problem."""
        met, unsure = np.zeros((2, n), np.bool_)
        firsts = np.zeros((len(self._cases), n), np.intp)
        for case, first in zip(self._cases, firsts, strict=True):
            broken, is_long = case.final.broken(known, n)
            possible = ~broken.any(axis=0)
            unsure |= possible | is_long
            met |= possible & ~is_long & case.is_met_in_integers(known, n)
            if not possible.all():
                first[:] = broken.argmax(axis=0)
        refuted: dict[int, list[int]] = {}
        rows = np.flatnonzero(~unsure)
        for row, places in zip(rows.tolist(), firsts[:, rows].T.tolist(), strict=True):
            masks = (case.final.system[place].rules for case, place in zip(self._cases, places, strict=True))
            refuted.setdefault(reduce(or_, masks, 0), []).append(row)
        return Answer([(rules, np.array(of_rules)) for rules, of_rules in refuted.items()], unsure & ~met)

    def possible(self, known: Known, n: int) -> Flags:
        """For each system, the rows whose known cells do not break it."""
        return np.array([~case.final.broken(known, n)[0].any(axis=0) for case in self._cases]).reshape(-1, n)

    def bounds(self, turn: int, known: Known, n: int) -> list[Bounds]:
        """For each system, the range of the unknown at a place in the order. Those before it are `known`."""
        return [(case.steps[turn - 1][1] if turn else case.final).bounds(known, n) for case in self._cases]

    def ranges(self, known: Known, n: int) -> Sequence[list[Span] | None]:
        """For each row, the range of the one unknown in the order under each system, or None if it needs a solver."""
        [name], spans, unsure = self._order, [list[Span]() for _ in range(n)], np.zeros(n, np.bool_)
        for case, bounds in zip(self._cases, self.bounds(0, known, n), strict=True):
            broken, is_long = case.final.broken(known, n)
            unsure |= is_long | ~(bounds.error < 0.25)
            low, high, excludes_low, excludes_high, _ = bounds = bounds.whole() if name in self._integers else bounds
            exists = ~broken.any(axis=0) & np.where(bounds.is_point(), ~excludes_low & ~excludes_high, low < high)
            if case.steps:  # Other unknowns are whole, so an end counts only if it has a solution.
                for end, excluded in ((low, excludes_low), (high, excludes_high)):
                    tried = np.where(np.isfinite(end), end, np.clip(0, low, high))
                    met = case.is_met_in_integers({**known, name: (tried, np.abs(tried))}, n)
                    unsure |= exists & (~met | excluded & np.isfinite(end))
            for row, span in zip(np.flatnonzero(exists).tolist(), bounds.spans(exists), strict=True):
                spans[row].append(span)
        return [None if is_unsure else of_row for of_row, is_unsure in zip(spans, unsure.tolist(), strict=True)]

"""Suggested rules on numbers and dates: ranges, sums, products and orderings."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from psddlogic.arrays import ROUNDING, Flags, Floats
from psddlogic.checking.theory.evaluation import evaluate
from psddlogic.columns.column import SECONDS_A_DAY, Column
from psddlogic.logic.formula import Formula
from psddlogic.logic.parser import parse_formula
from psddlogic.logic.text import quote_name
from psddlogic.suggestion.candidate import CandidateRule
from psddlogic.suggestion.features import short_name
from psddlogic.suggestion.ranges import LEAST_EVIDENCE, Edge, range_rule, surprise
from psddlogic.suggestion.sums import Terms, completed, long_sums, share_broken, short_sums
from psddlogic.tables.row_values import RowValues
from psddlogic.tables.values import Values

MOST_COLUMNS = 200  # Later ones get ranges only.
_MOST_ROWS_TESTED = 10**8  # For each kind of rule. A test counts as 20,000 rows at least.
_SAMPLE = 2000  # Rows that screen the guesses, and pairs of rows that estimate chance.
_LEAST_ROWS = 8
_LEAST_CHANCE = 0.05  # An order that fewer shuffled rows break is explained by the two columns' ranges.


def number_rules(
    columns: list[Column], values: RowValues, tolerance: float, notes: list[str] | None = None
) -> list[CandidateRule]:
    """The rules on the columns with a density that at most the share `tolerance` of their rows break.

    If some columns are not searched, that is added to `notes`.
    """
    numeric = {columns[at]: own for at, own in values.numbers.items() if np.isfinite(own).sum() >= _LEAST_ROWS}
    with np.errstate(all="ignore"):
        rules = [rule for column, own in numeric.items() if (rule := range_rule(column, own, tolerance, len(numeric)))]
        varying = [(column, own) for column, own in numeric.items() if np.nanmin(own) < np.nanmax(own)]
        if len(varying) > MOST_COLUMNS and notes is not None:
            notes.append(
                f"Only {MOST_COLUMNS} of {len(varying):,} numeric columns were searched for orderings and sums."
            )
        if len(varying) > 1:
            search = _Search(dict(varying[:MOST_COLUMNS]), tolerance)
            rules += [*search.sums(), *search.products(), *search.orderings()]
    return rules


class _Search:
    """Rules across columns. Each is guessed on a sample, counted on all rows, and compared with shuffled rows."""

    def __init__(self, numbers: dict[Column, Floats], tolerance: float) -> None:
        self.columns, self.tolerance, self.rng = list(numbers), tolerance, np.random.default_rng(0)
        self.names = [quote_name(column.name) for column in numbers]
        self.values = {column.name: _as_values(column, own) for column, own in numbers.items()}
        self.is_time = np.array([column.scale != "number" for column in numbers])
        self.n = len(numbers[self.columns[0]])
        self.most_tests = _MOST_ROWS_TESTED // max(self.n, 20_000)
        rows = self.rng.permutation(self.n)[:_SAMPLE]
        sample = np.column_stack([own[rows] for own in numbers.values()]) / np.where(self.is_time, SECONDS_A_DAY, 1)
        self.sample = np.where(np.isfinite(sample), sample, np.nan)
        self.sample[0, np.isnan(self.sample).all(axis=0)] = 0  # Every column needs quantiles.
        self.screen = 1.5 * tolerance + 0.01  # Leaves room for the sample's error.
        self.at_most = np.eye(len(numbers), dtype=np.bool_)  # The orders that follow from the rules so far.

    def sums(self) -> Iterator[CandidateRule]:
        """A basis of the sums, of the shortest ones."""
        guesses = dict.fromkeys(short_sums(self.sample, self.rng) + long_sums(self.sample, self.rng))
        near = (terms for terms in guesses if share_broken(self.sample, terms) <= max(self.screen, 0.2))
        shares = {own: share_broken(self.sample, own) for own in (completed(self.sample, terms) for terms in near)}
        for terms, rule in self._basis(shares, "sum"):
            parts, totals = self._sides(terms)
            negative = [at for at in parts if (self.sample[:, at] < 0).mean() > self.tolerance]
            for part in negative or parts:
                if len(totals) == 1 and len(negative) <= 1:
                    self._add_order(part, totals[0])
            if len(terms) == 2 and totals:
                self._add_order(totals[0], parts[0])
            yield rule

    def products(self) -> Iterator[CandidateRule]:
        """Rules a * b == c, which are sums of logarithms."""
        logs = np.log(np.abs(np.where((self.sample == 0) | self.is_time, np.nan, self.sample)))
        triples: list[Terms] = [terms for terms in short_sums(logs, self.rng) if len(terms) == 3]
        shares = {terms: share_broken(logs, terms) for terms in triples}
        return (rule for _, rule in self._basis(shares, "product"))

    def orderings(self) -> Iterator[CandidateRule]:
        """The transitive reduction of the orders between two columns."""
        known = np.isfinite(self.sample).astype(np.float64)
        shuffled, both = self.rng.permutation(self.sample), np.maximum(known.T @ known, 1)
        broken = np.array([(own[:, None] > self.sample).sum(axis=0) for own in self.sample.T]) / both
        chance = np.array([(own[:, None] > shuffled).sum(axis=0) for own in self.sample.T]) / both
        likely = (broken <= self.screen) & (chance >= np.maximum(_LEAST_CHANCE / 2, 3 * broken))
        # The most overlapping pairs come first, since the others follow from them.
        pairs = sorted(np.argwhere(likely).tolist(), key=lambda pair: -chance[pair[0], pair[1]])
        untested = (pair for pair in pairs if not self.at_most[pair[0], pair[1]] and self._are_alike(*pair))
        found: dict[tuple[int, int], CandidateRule] = {}
        for _, (low, high) in zip(range(self.most_tests), untested, strict=False):
            if not self.at_most[high, low] and (rule := self._ordering(low, high)):
                found[low, high] = rule
                self._add_order(low, high)
        for (low, high), rule in found.items():
            if not (self.at_most[low] & self.at_most[:, high] & ~self.at_most[:, low] & ~self.at_most[high]).any():
                yield rule

    def _add_order(self, low: int, high: int) -> None:
        self.at_most |= np.outer(self.at_most[:, low], self.at_most[high])

    def _are_alike(self, first: int, second: int) -> bool:
        """Whether both are on one scale, and if they are dates, on one clock."""
        zones = {own.zone for at in (first, second) if (own := self.columns[at].density)}
        return self.columns[first].scale == self.columns[second].scale and len(zones) == 1

    def _ordering(self, low: int, high: int) -> CandidateRule | None:
        first, second = self.columns[low], self.columns[high]
        a, b = self.values[first.name].numbers, self.values[second.name].numbers
        known = np.isfinite(a) & np.isfinite(b)
        a, b = a[known], b[known]
        if not (a < b).any():
            return None
        chance = float(np.searchsorted(np.sort(b), np.sort(a)).mean()) / len(a)
        # Gaps between positive amounts grow with the amounts.
        is_amount = not self.is_time[low] and np.median(a) > 0 and (a < 0).mean() <= self.tolerance
        edge = Edge.of(np.nan_to_num((b - a) / (np.abs(a) + np.abs(b))) if is_amount else b - a)
        # In a short table, a tail that thins out close to the bound is likely to cross it in new rows.
        is_safe = self.is_time[low] or len(a) >= 1000 or edge.is_dense or edge.close <= edge.inside / 10
        if chance < _LEAST_CHANCE or edge.is_crossed or not is_safe:
            return None
        step = max(own.density.step for own in (first, second) if own.density)
        strict = not (a == b).any() and ((a < b) & (b - a < 1.5 * step)).sum() >= 20  # Ties would have been seen.
        formula = parse_formula(f"{self.names[low]} {'<' if strict else '<='} {self.names[high]}")
        exceptions = np.flatnonzero(known & ~_holds(formula, self.values))
        evidence = surprise(len(exceptions), len(a), min(chance, 0.99)) - 2 * math.log(len(self.columns))
        if len(exceptions) > min(self.tolerance, chance / 5) * len(a) or evidence < LEAST_EVIDENCE:
            return None
        return CandidateRule(formula, "ordering", short_name(first.name, second.name), len(a), exceptions, evidence)

    def _basis(self, shares: dict[Terms, float], kind: str) -> Iterator[tuple[Terms, CandidateRule]]:
        """The guesses that pass, less those that are linear combinations of shorter ones."""
        complement, n_tests = np.eye(len(self.columns)), 0  # Projects away from the span of those that passed.
        for terms in sorted(shares, key=lambda terms: (len(terms), shares[terms])):
            rest = sum(sign * complement[at] for at, sign in terms)
            if shares[terms] > self.screen or np.linalg.norm(rest) < 1e-6 or n_tests == self.most_tests:
                continue
            n_tests += 1
            if rule := self._equation(terms, kind):
                complement -= np.outer(rest, rest) / np.dot(rest, rest)
                yield terms, rule

    def _sides(self, terms: Terms) -> tuple[list[int], list[int]]:
        """The columns on each side of an equation, the longer side first."""
        left, right = ([at for at, sign in terms if sign == side] for side in (1, -1))
        return (left, right) if len(left) >= len(right) else (right, left)

    def _text(self, terms: Terms, kind: str) -> tuple[str, int] | None:
        """An equation with one column alone on its right, and that column. None if it makes no sense of dates."""
        parts, totals = self._sides(terms)
        dates = [at for at, _ in terms if self.is_time[at]]
        if any(self.columns[at].scale != "date" for at in dates):  # Sums of times and durations are not suggested.
            return None
        if dates and not (len(dates) == 2 and (dates[0] in parts) != (dates[1] in parts) and self._are_alike(*dates)):
            return None
        if not totals:
            return (" + ".join(self.names[at] for at in parts) + " == 0", parts[-1]) if kind == "sum" else None
        plain = [at for at in totals if at not in dates] or [at for at in parts if at not in dates]
        total = plain[-1] if plain else totals[0]
        if total in parts:
            parts, totals = totals, parts
        added, taken = ([at for at in side if at != total] for side in (parts, totals))
        words = {at: self.names[at] for at in added + taken}
        if dates and plain:
            end, start = dates if dates[0] in added else dates[::-1]
            words[end] = f"days({self.names[end]} - {self.names[start]})"
            taken.remove(start)
        left = (" + " if kind == "sum" else " * ").join(words[at] for at in added)
        return " - ".join([left, *(words[at] for at in taken)]) + f" == {self.names[total]}", total

    def _equation(self, terms: Terms, kind: str) -> CandidateRule | None:
        if not (written := self._text(terms, kind)):
            return None
        formula = parse_formula(written[0])
        values = {name: self.values[name] for name in (self.columns[at].name for at, _ in terms)}
        known = np.logical_and.reduce([np.isfinite(own.numbers) for own in values.values()])
        rows, broken = np.flatnonzero(known), known & ~_holds(formula, values)
        if len(rows) < _LEAST_ROWS or broken.sum() > self.tolerance * len(rows):
            return None
        # Each column must earn its place, in the rows where it changes the result.
        evidence = math.inf
        for name, own in values.items():
            telling = rows[own.numbers[rows] != 0]
            if not len(telling):
                return None
            picked, others = self.rng.choice(telling, _SAMPLE), self.rng.choice(rows, _SAMPLE)
            shuffled = {key: cells.take(picked if key == name else others) for key, cells in values.items()}
            chance, failures = (~_holds(formula, shuffled)).sum() / (_SAMPLE + 1), int(broken[telling].sum())
            if failures > chance * len(telling) / 2:
                return None
            evidence = min(evidence, surprise(failures, len(telling), chance))
        evidence -= math.log(math.comb(len(self.columns), len(terms)) * 2 ** len(terms))
        if evidence < LEAST_EVIDENCE:
            return None
        name = short_name(self.columns[written[1]].name, kind)
        return CandidateRule(formula, kind, name, len(rows), np.flatnonzero(broken), evidence)


def _as_values(column: Column, numbers: Floats) -> Values:
    values = Values.of(numbers, scale=column.scale)
    if column.density and column.density.dtype == "float32":  # `check` allows these their coarser rounding.
        return replace(values, magnitudes=values.magnitudes * (float(np.finfo(np.float32).eps) / ROUNDING))
    return values


def _holds(formula: Formula, values: Mapping[str, Values]) -> Flags:
    """Where a comparison of columns is true, as `check` decides it."""
    n = len(next(iter(values.values())).numbers)
    return np.asarray(evaluate(formula, values, lambda _: np.zeros(n, np.bool_), n)[-1])

"""Linear inequalities on the missing cells of one row, solved by the general simplex of Dutertre and de Moura (2006).

Each sum gets a *slack* variable, so that every inequality is a bound on one variable. A known cell is a variable whose
bounds meet, so opening it is cheap. A repair asks dozens of such questions about a row, and Z3 takes longer to be told
one than this takes to answer it. As in `projection`, factors are exact and values have a known rounding error.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from psddlogic.arrays import ROUNDING, Flags, Floats, Offsets
from psddlogic.checking.theory.linear import Inequality
from psddlogic.checking.theory.pivoting import HIGH, LARGEST_FACTOR, LOW, MAGNITUDE, NUMBER, STEPS, UNSURE, VALUE, solve
from psddlogic.columns.column import HIGHEST, LOWEST, Cut, Span
from psddlogic.logic.operators import ONE
from psddlogic.tables.values import shortest_decimals

LinearForm: TypeAlias = tuple[tuple[str, int], ...]
_FAR = 1e150  # Beyond any bound, and small enough to multiply.


class UnsureError(Exception):
    """The numbers are too long for floats to settle the question, so Z3 must."""


class LinearSystem:
    """Inequalities, each with the mask of its rule, as bounds on the cells and then on the slacks.

    Attributes:
        names: The cells.
        sums: For each slack, the factor of each cell.
        bounds: A state, as `pivoting` has it, in which no cell is known.
        rules: For LOW and HIGH, the rule that gives each variable its bound.
        variables: For each rule, the variables that it bounds.
    """

    def __init__(self, system: Iterable[tuple[Inequality, int]]) -> None:
        bounds = [(*_as_bound(inequality), rule) for inequality, rule in system]
        forms = dict.fromkeys(form for form, *_ in bounds)
        sums = [form for form in forms if len(form) > 1 or form[0][1] != 1]
        self.names = list(dict.fromkeys(name for form in forms for name, _ in form))
        places = {name: place for place, name in enumerate(self.names)}
        slacks = {form: place for place, form in enumerate(sums, len(places))}
        tightest: dict[tuple[int, int], tuple[float, int, int]] = {}
        self.variables: dict[int, set[int]] = {}
        for form, side, number, steps, rule in bounds:
            key, sign = (side, slacks[form] if form in slacks else places[form[0][0]]), 1 if side == HIGH else -1
            self.variables.setdefault(rule, set()).add(key[1])
            if key not in tightest or (sign * number, sign * steps) < (
                sign * tightest[key][0],
                sign * tightest[key][1],
            ):
                tightest[key] = number, steps, rule
        self.sums = np.zeros((len(sums), len(places)), np.int64)
        for line, form in enumerate(sums):
            self.sums[line, [places[name] for name, _ in form]] = [factor for _, factor in form]
        self.bounds = np.zeros((3, 3, len(places) + len(sums)))
        self.bounds[LOW, NUMBER], self.bounds[HIGH, NUMBER] = -math.inf, math.inf
        self.rules: dict[int, dict[int, int]] = {LOW: {}, HIGH: {}}
        for (side, variable), (number, steps, rule) in tightest.items():
            self.bounds[side, :, variable] = number, steps, abs(number)
            self.rules[side][variable] = rule


class Conflicts(NamedTuple):
    """A line for each reason why there is no solution. `cells` flags the known cells of which one must change.

    `bounds` has 1 for each variable whose lower bound takes part, and -1 for an upper bound.
    """

    cells: Flags
    bounds: Offsets

    def __len__(self) -> int:
        return len(self.cells)


class Simplex:
    """A system, and a row's `numbers` and their `magnitudes` in the order of its names. NaN is a missing cell."""

    def __init__(self, system: LinearSystem, numbers: Floats, magnitudes: Floats) -> None:
        self.system, (n_sums, n_cells) = system, system.sums.shape
        low, high = system.bounds[LOW], system.bounds[HIGH]
        if _is_beyond(low, high).any() or np.isinf(numbers).any():
            raise UnsureError
        self._tableau = np.hstack([-system.sums, np.eye(n_sums, dtype=np.int64)])
        self._basic = np.arange(n_cells, n_cells + n_sums)
        self._state, self._known = system.bounds.copy(), np.append(~np.isnan(numbers), np.zeros(n_sums, np.bool_))
        cells = self._state[VALUE, :, :n_cells]
        cells[NUMBER], cells[MAGNITUDE] = np.nan_to_num(numbers), magnitudes
        self._outside = np.zeros(n_cells + n_sums, np.int64)  # Like `Conflicts.bounds`, for the cells' own.
        self._outside[:n_cells] = 1 * _is_beyond(low[:, :n_cells], cells) - _is_beyond(cells, high[:, :n_cells])
        self._state[LOW:, :, self._known] = self._state[VALUE][:, self._known]
        self._free(np.flatnonzero(np.isnan(numbers)))

    def opened(self, cells: Sequence[int]) -> Simplex:
        """A copy in which the known cells at some places are free too. It goes on from the solution so far."""
        other = copy.copy(self)
        other._tableau, other._basic, other._state = self._tableau.copy(), self._basic.copy(), self._state.copy()
        other._known, other._outside = self._known.copy(), self._outside.copy()
        other._free(cell for cell in cells if self._known[cell])
        return other

    def _free(self, cells: Iterable[int]) -> None:
        for cell in cells:
            self._state[LOW:, :, cell] = self.system.bounds[LOW:, :, cell]
            if side := self._outside[cell]:
                self._state[VALUE, :, cell] = self._state[LOW if side > 0 else HIGH, :, cell]
            self._known[cell], self._outside[cell] = False, 0

    def conflicts(self) -> Conflicts:
        """Some reasons why the system has no solution. If it has one there are none, and `values` gives it."""
        lines = self._solved()
        cells, bounds = (lines != 0) & self._known, np.sign(lines) * ~self._known
        if self._outside.any():
            alone = np.diag(self._outside)[self._outside != 0]
            cells, bounds = np.vstack([alone != 0, cells]), np.vstack([alone, bounds])
        return Conflicts(cells[:, : len(self.system.names)], bounds)

    def _solved(self) -> Offsets:
        lines = np.empty_like(self._tableau)
        n_conflicts = solve(self._tableau, self._basic, self._state, lines)
        if n_conflicts == UNSURE:
            raise UnsureError
        return lines[:n_conflicts]

    def rules_of(self, bounds: Offsets) -> tuple[int, bool]:
        """The mask of a conflict's rules, and whether all are surely needed, unless one fails alone."""
        rules = self.system.rules
        blamed = {rules[LOW if bounds[place] > 0 else HIGH][place] for place in np.flatnonzero(bounds).tolist()}
        # The bounds are a minimal set. So are their rules, if each bounds just one variable.
        counts = (sum(not self._known[place] for place in self.system.variables[rule]) for rule in blamed)
        return sum(blamed), 0 not in blamed and max(counts, default=0) <= 1

    def values(self) -> Floats:
        """Each variable's number in the solution so far, and its infinitely small steps, in two lines."""
        values = self._state[VALUE, :MAGNITUDE].copy()
        scales = self._tableau[np.arange(len(self._basic)), self._basic]
        values[:, self._basic] = -values @ self._tableau.T / scales
        return values

    def is_whole(self, names: Sequence[str]) -> bool:
        """Whether the solution so far has whole numbers in some cells."""
        numbers, steps = self.values()[:, [place for place, name in enumerate(self.system.names) if name in names]]
        return not (np.any(numbers % 1) or steps.any())

    def extent(self, name: str) -> Span | None:
        """The values that a missing cell can have, if there is a solution. It must be asked before anything else."""
        if name not in self.system.names:
            return None if self.conflicts() else Span(LOWEST, HIGHEST)
        cell = self.system.names.index(name)
        ends = [self._end(cell, side) for side in (LOW, HIGH)]
        if ends[0] is None or ends[1] is None or self._outside.any():
            return None
        numbers, steps, magnitudes = np.array(ends).T
        is_point = numbers[1] - numbers[0] <= ROUNDING * magnitudes.sum() and not steps.any()
        if ROUNDING * magnitudes.max() >= 0.25:
            raise UnsureError
        low, high = shortest_decimals(numbers, ROUNDING / 4 * magnitudes).tolist()
        return Span(
            LOWEST if low <= -_FAR else Cut(low, bool(steps[0] > 0)),
            HIGHEST if high >= _FAR else Cut(low if is_point else high, bool(steps[1] == 0)),
        )

    def _end(self, cell: int, side: int) -> Floats | None:
        """A cell's least or greatest value. It is held far out, and then where each conflict says that it must stop."""
        outwards, bounds = 1 if side == HIGH else -1, self.system.bounds[:, :, cell]
        end = bounds[side] if math.isfinite(bounds[side, NUMBER]) else np.array([outwards * _FAR, 0, 0])
        for _ in range(len(self._known)):
            self._state[:, :, cell] = end
            lines = self._solved()
            if not len(lines):
                return None if _is_beyond(bounds[LOW], end) or _is_beyond(end, bounds[HIGH]) else end
            line = lines[0]
            if outwards * line[cell] <= 0:
                return None
            others = np.flatnonzero((line != 0) & (np.arange(len(line)) != cell))
            held = self._state[np.where(line[others] > 0, LOW, HIGH), :, others]
            end = np.append(-line[others] @ held[:, :MAGNITUDE] / line[cell], 0)
            end[MAGNITUDE] = np.abs(line[others]) @ held[:, MAGNITUDE] / abs(line[cell])
        raise UnsureError


def _is_beyond(first: Floats, second: Floats) -> Flags:
    """Where the first values are above the second by more than rounding."""
    with np.errstate(invalid="ignore"):
        excess, error = first[NUMBER] - second[NUMBER], ROUNDING * (first[MAGNITUDE] + second[MAGNITUDE])
        return np.asarray((excess > error) | (excess >= -error) & (first[STEPS] > second[STEPS]))


@lru_cache(maxsize=1 << 16)
def _as_bound(inequality: Inequality) -> tuple[LinearForm, int, float, int]:
    """A sum whose first factor is positive, and the side, number and steps of an inequality's bound on it."""
    terms = [(name, factor) for name, factor in inequality.coefficients if name != ONE]
    constant, divisor = dict(inequality.coefficients).get(ONE, 0), math.gcd(*(factor for _, factor in terms))
    if max(abs(factor) for _, factor in terms) > LARGEST_FACTOR * divisor or abs(constant) > _FAR / 1e100 * divisor:
        raise UnsureError
    sign = 1 if terms[0][1] > 0 else -1
    form = tuple((name, sign * factor // divisor) for name, factor in terms)
    return form, HIGH if sign > 0 else LOW, -sign * constant / divisor, -sign * inequality.strict

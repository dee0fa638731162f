"""Free numbers moved, one at a time, into the range that the linear rules leave them given those before."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets
from psddlogic.checking.grouping import members
from psddlogic.checking.theory.linear import Inequality, Problem, Wish, blank_variable, inequality
from psddlogic.checking.theory.projection import MOST_INEQUALITIES, Bounds, Projection
from psddlogic.checking.theory.questions import Question, known_cells
from psddlogic.circuits.rows import pack
from psddlogic.columns.density import nearest_numbers
from psddlogic.logic.operators import ONE
from psddlogic.models.tied.rules import Keep, MatrixChecker, Measure, TiedRules
from psddlogic.tables.values import ValuedRows, shortest_decimals

_FEW_ROWS = 16  # For fewer, a large projection takes longer than Z3 does.
_FEW_INEQUALITIES = 128
_INSIDE = 1e-3  # The share of a column's spread by which a full float stays clear of a bound that it may not reach.


def _questions(checker: MatrixChecker, rows: ValuedRows, heeded: Flags) -> Iterator[tuple[Question, Offsets]]:
    own = checker.rules.checker
    unsettled = own.prepared.can_fail.run(rows.literals) & own.prepared.can_hold.run(rows.literals)
    return iter(own.reasoner.questions(rows, unsettled & pack(heeded)).items())


def move_into_ranges(
    checker: MatrixChecker, cells: Floats, free: Flags, heeded: Flags, keep: Keep, rng: np.random.Generator | None
) -> None:
    """Change the free numbers of a matrix that lie outside their ranges: to the nearest value, or with `rng` a draw."""
    rules, opened = checker.rules, free & ~np.isnan(cells)
    opened[list(checker.options)] = False
    rows = checker.rows(cells, opened)
    for question, positions in _questions(checker, rows, heeded):
        # The last columns take what the others leave, which is easiest for those that are fine and wide.
        order = sorted(
            rules.measures.keys() & members(question.missing),
            key=lambda index: (not (own := rules.measures[index]).step, own.step < 1, own.spread, index),
        )
        most = MOST_INEQUALITIES if len(positions) >= _FEW_ROWS else _FEW_INEQUALITIES
        projection = _projection(rules, question, order, keep == Keep.RANGE, most)
        if (projection := projection or _projection(rules, question, order, False, most)) is None:
            continue
        known, n = dict(known_cells(rules.checker.reasoner.known_values(question, rows), positions)), len(positions)
        alive = projection.possible(known, n)
        for step, index in enumerate(order if len(alive) else ()):
            own, measure = cells[index, positions], rules.measures[index]
            ranges = [_narrowed(bounds, measure, keep) for bounds in projection.bounds(step, known, n)]
            options = np.array([_inside(own, bounds, measure, keep, rng) for bounds in ranges])
            distances = np.where(alive & ~np.isnan(options), np.abs(options - own), np.inf)
            chosen = np.where(np.isfinite(distances.min(axis=0)), options[distances.argmin(axis=0), np.arange(n)], own)
            alive &= [_contains(bounds, chosen) for bounds in ranges]
            cells[index, positions], known[rules.schema.names[index]] = chosen, (chosen, np.abs(chosen))


def _projection(rules: TiedRules, question: Question, order: list[int], in_range: bool, most: int) -> Projection | None:
    """The range of each of some columns given those before it, perhaps with all of them in their data's range."""
    if (key := (question, in_range, most)) not in rules.plans:
        rules.plans[key] = None
        if problem := rules.checker.reasoner.problem(question, None, MOST_INEQUALITIES):
            names = [rules.schema.names[index] for index in order]
            limits = [(own, 0) for index in order for own in _limits(rules, index, in_range)]
            others = [name for name in (*problem.reals, *problem.integers) if name not in names]
            stepwise = Problem([system + limits for system in problem.systems], others, names[::-1])
            rules.plans[key] = Projection.of(stepwise, None, most)
    found: Projection | None = rules.plans[key]
    return found


def _limits(rules: TiedRules, index: int, in_range: bool) -> list[Inequality]:
    """That a number is not blank, and perhaps that it is in its data's range."""
    column, measure = rules.schema.columns[index], rules.measures[index]
    sums: list[dict[str, Fraction | int]] = [{blank_variable(column.name): 1}] * column.blank
    for sign, end in ((-1, measure.least), (1, measure.greatest)) * in_range:
        sums.append({column.name: sign, ONE: -sign * Fraction(str(end))})
    return [own for total in sums for case in inequality(total) or () for own in case]


def _narrowed(bounds: Bounds, measure: Measure, keep: Keep) -> Bounds:
    """A range whose ends are values that the column may take."""
    low, high, excludes_low, excludes_high, error = bounds
    if measure.step and keep >= Keep.PRECISION:
        whole = Bounds(
            low / measure.step, high / measure.step, excludes_low, excludes_high, error / measure.step
        ).whole()
        low, high, error = (
            measure.density.lattice.numbers(whole.low),
            measure.density.lattice.numbers(whole.high),
            0 * error,
        )
    else:
        is_point, margin = bounds.is_point(), np.minimum(_INSIDE * measure.spread, (high - low) / 3)
        only = np.where(
            excludes_low | excludes_high, np.nan, shortest_decimals(np.where(is_point, low, np.nan), error / 4)
        )
        low = np.where(is_point, only, low + np.where(excludes_low, margin, 0))
        high = np.where(is_point, only, high - np.where(excludes_high, margin, 0))
    if keep == Keep.RANGE:
        low, high = np.maximum(low, measure.least), np.minimum(high, measure.greatest)
    return bounds._replace(low=low, high=high, error=error)


def _contains(bounds: Bounds, numbers: Floats) -> Flags:
    return (bounds.low - bounds.error <= numbers) & (numbers <= bounds.high + bounds.error)


def _inside(numbers: Floats, bounds: Bounds, measure: Measure, keep: Keep, rng: np.random.Generator | None) -> Floats:
    """The numbers if they are in their ranges, and otherwise near ones that are. NaN where a range is empty.

    A draw is mirrored at the bound that it passed, so that values do not pile up there.
    """
    low, high = bounds.low, bounds.high
    moved = np.clip(numbers, low, high)
    if rng is not None:
        mirrored = 2 * moved - numbers
        uniform = low + rng.random(len(numbers)) * (high - low + measure.step) - measure.step / 2
        moved = np.where((low <= mirrored) & (mirrored <= high), mirrored, uniform)
    moved = np.clip(measure.rounded(moved), low, high)
    return np.where(_contains(bounds, numbers), numbers, np.where(low <= high, moved, np.nan))


def ask_z3(checker: MatrixChecker, cells: Floats, free: Flags, heeded: Flags, keep: Keep) -> None:
    """Give the free cells of a matrix values near their own that meet the linear rules, in each row that has any."""
    rules, opened = checker.rules, free.copy()
    for index, name in enumerate(rules.schema.names):
        if rules.theory.has_pattern(name) or (index in rules.texts and not rules.modelled[index].categories):
            opened[index] = False
    rows, reasoner = checker.rows(cells, opened), rules.checker.reasoner
    for question, positions in _questions(checker, rows, heeded):
        values = reasoner.known_values(question, rows)
        for row in positions.tolist():
            columns = [index for index in np.flatnonzero(opened[:, row]).tolist() if question.missing >> index & 1]
            wishes = {index: _wish(checker, index, cells[index, row], keep) for index in columns}
            for index, (state, number) in reasoner.completion(question, values, row, wishes).items():
                cells[index, row] = _cell(checker, index, cells[index, row], state, number)


def _wish(checker: MatrixChecker, index: int, cell: float, keep: Keep) -> Wish:
    column = checker.rules.schema.columns[index]
    state, is_filled = int(checker.rule_states(index, np.array([cell]))[0]), not np.isnan(cell)
    if index in checker.options:
        codes = checker.codes[index][: len(checker.rules.modelled[index].states) - column.blank].tolist()
        return Wish(state, [(codes[int(cell)],) * 2] if is_filled else [], options=codes)
    measure = checker.rules.measures[index]
    ranges = [(cell - share * measure.spread, cell + share * measure.spread) for share in (0, 0.1, 1)]
    ranges.append((measure.least, measure.greatest))
    return Wish(state, ranges * is_filled, ranges[-1] if keep == Keep.RANGE else None, measure.step if keep else 0)


def _cell(checker: MatrixChecker, index: int, old: float, state: int, number: float | None) -> float:
    """The cell for Z3's answer, which has a number only where the rules depend on more than the state."""
    column = checker.rules.schema.columns[index]
    if column.blank and state == len(column.states) - 1:
        return np.nan
    if index in checker.options:
        n = len(checker.rules.modelled[index].states)
        fits = (checker.states[index][:n] == state) & (number is None or checker.codes[index][:n] == number)
        return old if not fits.any() or (old >= 0 and fits[int(old)]) else float(fits.argmax())
    if number is not None:
        return number
    measure = checker.rules.measures[index]
    near = np.array([measure.middle if np.isnan(old) else old])
    return float(nearest_numbers(replace(column, density=measure.density), np.array([state]), near)[0])

"""Free numbers moved, one at a time, into the range that the linear rules leave them given those before."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets
from psddlogic.checking.grouping import members
from psddlogic.checking.theory.linear import Wish
from psddlogic.checking.theory.projection import Bounds
from psddlogic.checking.theory.questions import Question
from psddlogic.checking.theory.ranges import choose_in_turn
from psddlogic.circuits.rows import pack
from psddlogic.columns.density import nearest_numbers
from psddlogic.models.tied.rules import Keep, MatrixChecker, Measure
from psddlogic.tables.values import ValuedRows, shortest_decimals

_INSIDE = 1e-3  # The share of a column's spread by which a full float stays clear of a bound that it may not reach.


def _questions(checker: MatrixChecker, rows: ValuedRows, heeded: Flags) -> dict[Question, Offsets]:
    prepared, reasoner = checker.rules.checker.prepared, checker.rules.checker.reasoner
    unsettled = prepared.can_fail.run(rows.literals) & prepared.can_hold.run(rows.literals)
    return reasoner.questions(rows, unsettled & pack(heeded))


def move_into_ranges(
    checker: MatrixChecker, cells: Floats, free: Flags, heeded: Flags, keep: Keep, rng: np.random.Generator | None
) -> None:
    """Change the free numbers of a matrix that lie outside their ranges: to the nearest value, or with `rng` a draw."""
    rules, opened = checker.rules, free & ~np.isnan(cells)
    opened[list(checker.options)] = False
    rows = checker.rows(cells, opened)

    def move(positions: Offsets, index: int, ranges: list[Bounds], is_open: Flags) -> tuple[Floats, Flags]:
        old, measure = cells[index, positions], rules.measures[index]
        ranges = [_narrowed(bounds, measure, keep) for bounds in ranges]
        options = np.array([_inside(old, bounds, measure, keep, rng) for bounds in ranges])
        distances = np.where(is_open & ~np.isnan(options), np.abs(options - old), np.inf)
        nearest = options[distances.argmin(axis=0), np.arange(len(old))]
        cells[index, positions] = new = np.where(np.isfinite(distances.min(axis=0)), nearest, old)
        return new, is_open & [bounds.contains(new) for bounds in ranges]

    for question, positions in _questions(checker, rows, heeded).items():
        measures = {index: rules.measures[index] for index in members(question.missing) if index in rules.measures}
        # The last columns take what the others leave, which is easiest for those that are fine and wide.
        order = sorted(measures, key=lambda i: (not measures[i].step, measures[i].step < 1, measures[i].spread))
        preferred = {index: measures[index].span for index in order} if keep == Keep.RANGE else {}
        choose_in_turn(rules.checker.reasoner, question, rows, positions, order, preferred, partial(move, positions))


def _narrowed(bounds: Bounds, measure: Measure, keep: Keep) -> Bounds:
    """A range whose ends are values that the column may take."""
    low, high, excludes_low, excludes_high, error = bounds
    if measure.step and keep >= Keep.PRECISION:
        lattice, step = measure.density.lattice, measure.step
        in_steps = bounds._replace(low=low / step, high=high / step, error=error / step).whole()
        low, high, error = lattice.numbers(in_steps.low), lattice.numbers(in_steps.high), 0 * error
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
    return np.where(bounds.contains(numbers), numbers, np.where(low <= high, moved, np.nan))


def ask_z3(checker: MatrixChecker, cells: Floats, free: Flags, heeded: Flags, keep: Keep) -> None:
    """Give the free cells of a matrix values near their own that meet the linear rules, in each row that has any."""
    rules, opened = checker.rules, free.copy()
    for index, name in enumerate(rules.schema.names):
        if rules.theory.has_pattern(name) or (index in rules.texts and not rules.modelled[index].categories):
            opened[index] = False
    rows, reasoner = checker.rows(cells, opened), rules.checker.reasoner
    for question, positions in _questions(checker, rows, heeded).items():
        values = reasoner.known_values(question, rows)
        for row in positions.tolist():
            columns = [index for index in np.flatnonzero(opened[:, row]).tolist() if question.missing >> index & 1]
            wishes = {index: _wish(checker, index, cells[index, row], keep) for index in columns}
            with reasoner.in_z3(question, values, row) as nodes:
                completion = reasoner.smt.completion(nodes, wishes)
            for index, (state, number) in completion.items():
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

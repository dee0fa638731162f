"""A bounded search along one free column at a time, for rules of any form."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Flags, Floats
from psddlogic.checking.theory.solving import Solution
from psddlogic.models.tied.equalities import equalities, joint_root, root, solve
from psddlogic.models.tied.rules import Keep, MatrixChecker

_MOVES = 4  # Cells changed in one row. Each change must leave fewer rules broken.
_ROWS = 2_000  # Searched at a time, since each is copied for every value that is tried.
_OPTIONS = 32  # Categories tried at random, beside one of each kind that the rules can tell apart.
_STRIDES = 2.0 ** np.arange(-7, 3)  # The distances tried, in spreads of the column.
_FAR_STRIDES = 2.0 ** np.arange(4, 24, 4)
_EMPTY_COST = 1e6  # An empty cell, or OTHER, is the last choice, in spreads.


def search(
    checker: MatrixChecker,
    cells: Floats,
    free: Flags,
    heeded: Flags,
    keep: Keep,
    rng: np.random.Generator,
    only_numbers: bool,
) -> None:
    """Change free cells of a matrix, each time the one whose least change mends the most rules."""
    if only_numbers:
        free = free & ~np.isnan(cells)
        free[list(checker.options)] = False
    for start in range(0, cells.shape[1], _ROWS):
        rows = np.arange(start, min(start + _ROWS, cells.shape[1]))
        for _ in range(_MOVES):
            if len(rows):
                cells[:, rows], goes_on = _move(checker, cells[:, rows], free[:, rows], heeded[:, rows], keep, rng)
                rows = rows[goes_on]


def _move(
    checker: MatrixChecker, cells: Floats, free: Flags, heeded: Flags, keep: Keep, rng: np.random.Generator
) -> tuple[Floats, Flags]:
    """The rows after their best change, and those that it has made better but not yet valid."""
    broken = checker.broken(cells, heeded)
    before = broken.sum(axis=0)
    best, fewest, shortest = cells.copy(), before.copy(), np.zeros(len(before))
    for index, flags in enumerate(free & (checker.rules.rule_columns @ broken)):
        if not len(rows := np.flatnonzero(flags)):
            continue
        others = free[:, rows] & (np.arange(len(cells)) != index)[:, None]
        values, distances = _candidates(checker, cells[:, rows], others, index, keep, rng)
        copies = np.tile(rows, len(values))
        tried = cells.take(copies, axis=1)
        tried[index] = values.ravel()
        solve(checker, tried, np.tile(others, len(values)), keep)
        counts = checker.broken(tried, heeded.take(copies, axis=1)).sum(axis=0).reshape(values.shape)
        picked = np.where(counts == counts.min(axis=0), distances, np.inf).argmin(axis=0), np.arange(len(rows))
        count, distance = counts[picked], distances[picked]
        wins = (count < fewest[rows]) | (count == fewest[rows]) & (distance < shortest[rows])
        best[:, rows[wins]] = tried.reshape(len(cells), *values.shape)[:, *picked][:, wins]
        fewest[rows[wins]], shortest[rows[wins]] = count[wins], distance[wins]
    return best, (fewest < before) & (fewest > 0)


def _candidates(
    checker: MatrixChecker, cells: Floats, others: Flags, index: int, keep: Keep, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Values to try in one column of each row, and how far each is from the row's own. `others` are free too."""
    rules, n = checker.rules, cells.shape[1]
    column = rules.modelled[index]
    if index in checker.options:
        values = _options(checker, index, n, rng)
        is_other = (values == len(column.categories)) & (column.kind == "categorical")
        distances = np.where(is_other, _EMPTY_COST, 1 + rng.random(values.shape))
    else:
        measure = rules.measures[index]
        start = np.where(np.isnan(cells[index]), measure.middle, cells[index])
        values = _numbers(checker, cells, others, index, start, keep, rng)
        distances = np.abs(values - start) / measure.spread
    if column.blank or (keep == Keep.NOTHING and index in rules.texts):
        return np.vstack([values, np.full(n, np.nan)]), np.vstack([distances, np.full(n, _EMPTY_COST)])
    return values, distances


def _options(checker: MatrixChecker, index: int, n: int, rng: np.random.Generator) -> Floats:
    column = checker.rules.modelled[index]
    size = len(column.states) - column.blank
    if size <= _OPTIONS:
        return np.repeat(np.arange(size, dtype=float)[:, None], n, axis=1)
    traits: list[NDArray[Any]] = [
        checker.states[index],
        *(trait for gate, trait in checker.patterns.items() if gate.column == column.name),
    ]
    firsts = np.array(list({tuple(trait[option] for trait in traits): option for option in range(size)[::-1]}.values()))
    return np.vstack([np.repeat(firsts[:, None], n, axis=1), rng.integers(size, size=(_OPTIONS, n))]).astype(float)


def _numbers(
    checker: MatrixChecker,
    cells: Floats,
    others: Flags,
    index: int,
    start: Floats,
    keep: Keep,
    rng: np.random.Generator,
) -> Floats:
    """Numbers at growing distances on both sides, and those at and beside each place where a comparison turns."""
    rules, measure, rows = checker.rules, checker.rules.measures[index], checker.rows(cells)
    strides = _STRIDES if keep == Keep.RANGE else np.append(_STRIDES, _FAR_STRIDES)
    offsets = np.append(strides, -strides)[:, None] * measure.spread * (1 + rng.random(rows.n))
    candidates = [measure.fitted(start + shift, max(keep, Keep.PRECISION)) for shift in offsets]
    turns = [Solution(np.full(rows.n, float(cut.number)), np.zeros(rows.n)) for cut in rules.schema.columns[index].cuts]
    for atom, columns in zip(rules.theory.atoms, rules.theory.atom_columns, strict=True):
        if columns >> index & 1 and atom.gates[-1].op == "relation":
            turns.append(root(checker, atom, rows, index, start))
    # A non-linear equality can share its free cells with another, so that neither can be solved first.
    atoms = equalities(rules)
    if len(atoms) > 1 and others.any() and any(not rules.theory.linear >> atom & 1 for atom in atoms):
        turns += [joint_root(checker, rules.theory.atoms[atom], cells, others, index) for atom in atoms]
    beside = measure.step if measure.step and keep else measure.spread * 1e-6
    for turn, errors in turns:
        turn = np.where(np.isfinite(turn), turn, start)
        candidates += [measure.fitted(turn + shift, keep, errors) for shift in (0, beside, -beside)]
    return np.array(candidates)

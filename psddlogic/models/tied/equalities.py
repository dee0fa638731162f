"""Equalities between columns, which a draw hardly ever meets, solved for one of their free cells."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Flags, Floats, Words
from psddlogic.checking.grouping import distinct, in_any, members
from psddlogic.checking.theory.atoms import union
from psddlogic.checking.theory.solving import Solution, defined_value, defining_side, gap, gauss_jordan, secant_root
from psddlogic.circuits.literals import literal_of
from psddlogic.circuits.rows import pack
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.logic.formula import Formula
from psddlogic.logic.operators import ONE, Sum, Term
from psddlogic.logic.terms import Sums
from psddlogic.models.tied.rules import Keep, MatrixChecker, TiedRules
from psddlogic.tables.values import ValuedRows


class _Plan(NamedTuple):
    """Columns, each with what gives its value: another column's text, a sum of other columns, or an atom's root."""

    copies: list[tuple[int, int]]
    sums: list[tuple[int, dict[int, float], float]]
    roots: list[tuple[int, Formula]]


def equalities(rules: TiedRules) -> list[int]:
    """The atoms that compare with == or !=."""
    return [atom for atom, formula in enumerate(rules.theory.atoms) if formula.gates[-1].data in ("==", "!=")]


def solved_columns(compiled: CompiledRules) -> dict[int, list[int]]:
    """By position in the model, the numbers that an equality works out in every drawn row, each with its inputs."""
    if not compiled.rules.equalities:
        return {}
    rules = TiedRules.of(compiled)
    atoms = [number for number, atom in enumerate(rules.theory.atoms) if atom in compiled.rules.equalities]
    plan = _plan(rules, atoms, rules.measures)
    inputs = {target: set(factors) for target, factors, _ in plan.sums}
    inputs |= {target: set(map(rules.schema.index, atom.columns())) - {target} for target, atom in plan.roots}
    return {rules.places[target]: [rules.places[index] for index in others] for target, others in inputs.items()}


def solve(checker: MatrixChecker, cells: Floats, free: Flags, keep: Keep) -> None:
    """Change free cells of a matrix so that the equalities hold which each row needs, as far as `keep` allows."""
    if not (atoms := equalities(checker.rules)):
        return
    rows, movable = checker.rows(cells), free & ~np.isnan(cells)
    broken = ~checker.rules.checker.prepared.can_hold.run(rows.literals) & rows.present_words()
    needed = _needed(checker, rows, broken, atoms)
    for positions, flags in distinct(np.concatenate([needed, pack(movable)]), in_any(needed) & in_any(broken)):
        chosen = tuple(atom for atom, flag in zip(atoms, flags, strict=False) if flag)
        key = chosen, tuple(np.flatnonzero(flags[len(atoms) :]).tolist())
        if key not in checker.rules.plans:
            checker.rules.plans[key] = _plan(checker.rules, *key)
        some_cells = cells.take(positions, axis=1)
        _follow(checker, checker.rules.plans[key], some_cells, keep)
        cells[:, positions] = some_cells


def _needed(checker: MatrixChecker, rows: ValuedRows, broken: Words, atoms: Sequence[int]) -> Words:
    """For each equality, the rows in which some rule cannot do without it. Of alternatives, the nearest is kept."""
    theory, can_hold = checker.rules.theory, checker.rules.checker.prepared.can_hold
    literals, present = rows.literals.copy(), rows.present_words()
    pairs = []  # The literals which say that the sides are equal, and that they differ.
    for atom in atoms:
        is_equality = int(theory.atoms[atom].gates[-1].data == "==")
        pairs.append([literal_of(theory.bit(atom), is_equality), literal_of(theory.bit(atom), 1 - is_equality)])
        tried = in_any(broken[[rule for rule, in_rule in enumerate(theory.rule_atoms) if in_rule >> atom & 1]])
        literals[pairs[-1][0]] |= tried
        literals[pairs[-1][1]] &= ~tried
    needed, mask = np.zeros((len(atoms), len(present)), np.uint64), sum(1 << atom for atom in atoms)
    shared = [in_rule & mask for in_rule in theory.rule_atoms if (in_rule & mask).bit_count() > 1]
    rivals = list(members(union(shared, (1 << len(shared)) - 1)))
    turns = [(atom, present) for atom in atoms if atom not in rivals]
    if rivals:
        farthest = np.argsort([-np.abs(gap(theory, theory.atoms[atom], rows)) for atom in rivals], axis=0)
        turns += [(atom, pack(ranked == place)) for ranked in farthest for place, atom in enumerate(rivals)]
    for atom, among in turns:
        pair, holds = pairs[atoms.index(atom)], can_hold.run(literals)
        before = literals[pair]
        literals[pair] = before[0] & ~among, before[1] | among
        lost = in_any(holds & ~can_hold.run(literals)) & among
        needed[atoms.index(atom)] |= lost
        literals[pair] = before & (lost | ~among) | rows.literals[pair] & among & ~lost
    return needed


def _plan(rules: TiedRules, atoms: Sequence[int], free: Collection[int]) -> _Plan:
    """How to meet some equalities by changing some columns."""
    plan, linear, index = _Plan([], [], []), list[Sum](), rules.schema.index
    others: list[Formula] = []
    pairs: list[list[int]] = []
    for atom in (rules.theory.atoms[atom] for atom in atoms):
        total, columns = Sums(atom).difference(atom.gates[-1]), list(map(index, atom.columns()))
        if len(columns) == 2 and not rules.measures.keys() & columns and len(atom.gates) == 3:
            pairs.append(columns)
        elif total is not None and all(isinstance(key, str) for key in total):
            linear.append(total)
        else:
            others.append(atom)
    while pairs:  # A value spreads from a cell that is given, or has been copied, to those that must equal it.
        settled = {column for pair in plan.copies for column in pair}
        pair = max(pairs, key=lambda candidate: any(column not in free or column in settled for column in candidate))
        pairs.remove(pair)
        source, target = sorted(pair, key=lambda column: column in free and column not in settled)
        if target in free and target not in settled:
            plan.copies.append((target, source))
    open_columns, inputs = rules.measures.keys() & free, set[int]()
    summed = {index(str(key)) for total in linear for key in total if key != ONE}
    for atom in others:
        if options := sorted(open_columns.intersection(map(index, atom.columns()))):
            target = max(options, key=partial(_suitability, rules, atom))
            open_columns.remove(target)
            plan.roots.append((target, atom))
            inputs.update(map(index, atom.columns()) if target in summed else ())
    names = [rules.schema.names[column] for column in sorted(open_columns)]
    for name, total in gauss_jordan(linear, names, partial(_merit, rules, inputs)).items():
        factors = {index(str(key)): float(factor) for key, factor in total.items() if key != ONE}
        plan.sums.append((index(name), factors, float(total.get(ONE, 0))))
    return plan


def _suitability(rules: TiedRules, atom: Formula, index: int) -> tuple[bool, float]:
    """An equality is best solved for a column that stands alone, or else has many steps in its spread."""
    measure, stands_alone = rules.measures[index], defining_side(atom, rules.schema.names[index]) is not None
    return stands_alone, measure.spread / measure.step if measure.step else np.inf


def _merit(rules: TiedRules, avoided: set[int], total: Sum, name: str) -> tuple[bool, bool, float]:
    """A pivot should take its value without rounding, and vary most, so that the change is small for it."""

    def step(key: str | int) -> Fraction:
        measure = None if key == ONE else rules.measures.get(rules.schema.index(str(key)))
        return total[key] * Fraction(str(measure.step if measure else 1))

    is_exact = not step(name) or all(step(key) and not step(key) % step(name) for key in total)
    index = rules.schema.index(name)
    return index not in avoided, is_exact, abs(total[name]) * rules.measures[index].spread


def _follow(checker: MatrixChecker, plan: _Plan, cells: Floats, keep: Keep) -> None:
    def put(index: int, numbers: Floats, errors: Floats) -> None:
        fitted = checker.rules.measures[index].fitted(numbers, keep, errors)
        np.copyto(cells[index], fitted, where=np.isfinite(numbers))

    for target, source in plan.copies:
        codes = checker.codes[target][: len(checker.rules.modelled[target].states)]
        order, wanted = np.argsort(codes), checker.values(source, cells[source]).numbers
        nearest = order.take(codes[order].searchsorted(wanted), mode="clip")
        np.copyto(cells[target], nearest, where=codes[nearest] == wanted)
    for _ in range(len(plan.roots) + bool(plan.sums)):  # Each round settles one more link of a chain.
        for target, factors, constant in plan.sums:
            values = {index: checker.values(index, cells[index]) for index in (target, *factors)}
            numbers = sum((factor * values[index].numbers for index, factor in factors.items()), constant)
            sizes = sum((abs(factor) * values[index].magnitudes for index, factor in factors.items()), abs(constant))
            if all(
                column.offsets is not None for column in values.values() if column.is_date
            ):  # They meet as instants.
                zoned = ((factors.get(index, -1), column.offsets) for index, column in values.items())
                numbers = numbers - sum(factor * offsets for factor, offsets in zoned if offsets is not None)
            put(target, *Solution.of(Term(numbers, sizes), cells.shape[1]))
        for target, atom in plan.roots:
            put(target, *root(checker, atom, checker.rows(cells), target, cells[target]))


def root(checker: MatrixChecker, atom: Formula, rows: ValuedRows, index: int, start: Floats) -> Solution:
    """Values of a column near `start` that bring the sides of a comparison together."""
    theory, name, measure = checker.rules.theory, checker.rules.schema.names[index], checker.rules.measures[index]

    def gap_at(numbers: Floats) -> Floats:
        return gap(theory, atom, replace(rows, values={**rows.values, name: checker.values(index, numbers)}))

    defined = None if measure.density.zone else defined_value(theory, atom, name, rows)
    return defined or secant_root(gap_at, start, measure.spread)


def joint_root(checker: MatrixChecker, atom: Formula, cells: Floats, free: Flags, index: int) -> Solution:
    """Like `root`, but other equalities are solved for the `free` cells at each value that is tried."""

    def gap_at(numbers: Floats) -> Floats:
        tried = cells.copy()
        tried[index] = numbers
        solve(checker, tried, free, Keep.NOTHING)
        return gap(checker.rules.theory, atom, checker.rows(tried))

    return secant_root(gap_at, cells[index], checker.rules.measures[index].spread)

"""The simplex method on random systems, against Z3."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
import z3

from psddlogic.checking.theory import pivoting
from psddlogic.checking.theory.linear import inequality
from psddlogic.checking.theory.simplex import LinearSystem, Simplex, UnsureError
from psddlogic.logic.operators import ONE

NAMES = list("abcdefg")


def random_system(rng):
    """Inequalities with the masks of their rules. An equality is two of them, and some rules have two sums."""
    system = []
    for number in range(rng.randint(2, 9)):
        terms = {name: rng.choice([-3, -2, -1, -1, 1, 1, 2]) for name in rng.sample(NAMES, rng.randint(1, 4))}
        terms[ONE] = rng.randint(-6, 6)
        kind, rule = rng.choice(["<=", "<=", "<", "=="]), 1 << number - (number > 0 and rng.random() < 0.15)
        sides = [terms, {name: -factor for name, factor in terms.items()}][: 1 + (kind == "==")]
        system += [(next(iter(inequality(side, kind == "<")[0])), rule) for side in sides]
    return system


def is_solvable(system, known, *more, rules=-1):
    solver = z3.SimpleSolver()
    for (coefficients, strict), rule in system:
        total = z3.Sum([factor * (1 if name == ONE else z3.Real(name)) for name, factor in coefficients])
        if rule & rules:
            solver.add(total < 0 if strict else total <= 0)
    return solver.check(*(z3.Real(name) == number for name, number in known.items()), *more) == z3.sat


def assert_end(system, known, name, cut, side):
    value = side * z3.Real(name)
    if math.isinf(cut.number):
        assert is_solvable(system, known, value > 10**9)
        return
    end = side * Fraction(cut.number).limit_denominator(10**6)
    assert not is_solvable(system, known, value > end)
    assert is_solvable(system, known, value > end - Fraction(1, 10**9))
    assert is_solvable(system, known, value == end) == (cut.above == (side > 0))


def simplex_of(system, known):
    linear = LinearSystem(system)
    numbers = np.array([known.get(name, np.nan) for name in linear.names], float)
    return Simplex(linear, numbers, np.nan_to_num(np.abs(numbers)))


@pytest.mark.parametrize(("seed", "seconds"), [(0, 0), (1, 0), (2, math.inf), (3, math.inf)])
def test_solutions_conflicts_and_extents_are_exact(seed, seconds, monkeypatch):
    monkeypatch.setattr(pivoting, "INTERPRETED_SECONDS", seconds)
    rng, seen = random.Random(seed), set()
    for _ in range(30):
        system = random_system(rng)
        known = {name: Fraction(rng.randint(-8, 8), rng.choice([1, 1, 10])) for name in NAMES if rng.random() < 0.6}
        try:
            simplex = simplex_of(system, known)
        except UnsureError:  # Two bounds of one variable cross.
            assert not is_solvable(system, {})
            continue
        names = simplex.system.names
        while conflicts := simplex.conflicts():
            for cells, bounds in zip(conflicts.cells, conflicts.bounds, strict=True):
                rules, is_minimal = simplex.rules_of(bounds)
                assert not is_solvable(system, {name: known[name] for name in np.compress(cells, names)}, rules=rules)
                spares = [1 << rule for rule in range(10) if rules >> rule & 1 and is_minimal]
                if all(is_solvable(system, known, rules=spare) for spare in spares):
                    assert all(is_solvable(system, known, rules=rules ^ spare) for spare in spares)
                seen.add(("minimal", is_minimal))
            assert all(simplex_of(system, known).extent(name) is None for name in set(names) - set(known))
            if not conflicts.cells[0].any():
                break
            cell = rng.choice(np.flatnonzero(conflicts.cells[0]))
            del known[names[cell]]
            simplex = simplex.opened([cell])
        else:
            assert is_solvable(system, known)
            for name in sorted(set(names) - set(known)):
                for cut, side in zip(simplex_of(system, known).extent(name), (-1, 1), strict=True):
                    assert_end(system, known, name, cut, side)
                    seen.add(("endless", math.isinf(cut.number)))
    assert len(seen) == 4


@pytest.mark.parametrize(
    ("b", "strict", "is_solved"), [(0.31, False, False), (0.1 + 0.2, False, True), (0.3, True, False)]
)
def test_rounding_never_decides(b, strict, is_solved):
    [[below]], [[above]] = inequality({"x": 1, "a": -1}, strict), inequality({"b": 1, "x": -1})
    assert (not simplex_of([(below, 1), (above, 2)], {"a": 0.3, "b": b}).conflicts()) == is_solved


def test_numbers_too_long_for_floats_are_left_to_z3():
    [[below]], [[above]] = inequality({"x": 1, "a": -1}), inequality({"b": 1, "x": -1})
    with pytest.raises(UnsureError):
        simplex_of([(below, 1), (above, 2)], {"a": 10**18, "b": 10**18 + 1}).conflicts()

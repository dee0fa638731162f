import csv
import itertools
import math

import numpy as np
import pytest
from oracle import all_rows, holds, names, random_formula

from psddlogic import Budget, Constraints
from psddlogic.compiler.bisection import bisection_vtree


def test_bisection_separates_two_communities():
    pairs = [(u, v) for u, v in itertools.combinations(range(12), 2) if (u - v) % 2 == 0] + [(0, 1)]
    vtree = bisection_vtree(names(12), pairs, lambda: 1)
    assert set(vtree.below(vtree.left[-1])) == set(names(12)[::2])


@pytest.mark.parametrize("seed", range(25))
def test_counts_on_the_chosen_vtree(seed):
    rng = np.random.default_rng(seed)
    formulas = [random_formula(rng, rng.choice(names(8), 3, replace=False).tolist(), 2) for _ in range(3)]
    rules = Constraints(formulas, names(8))
    assert rules.count() == sum(all(holds(f, row) for f in formulas) for row in all_rows(names(8)))


def counts(k, *groups):
    return [f"exactly({k}, {', '.join(group)})" for group in groups]


def two_teams():
    teams = [[f"{team}{hero}" for hero in range(113)] for team in "ab"]
    rules = counts(5, *teams) + [f"~(a{hero} & b{hero})" for hero in range(113)]
    return Constraints(rules), math.comb(113, 5) * math.comb(108, 5), 20_000


def permutations(pairwise):
    lines = [[f"p{i}_{j}" for j in range(8)] for i in range(8)]
    lines += zip(*lines, strict=True)
    clauses = [" | ".join(line) for line in lines]
    clauses += [f"~{a} | ~{b}" for line in lines for a, b in itertools.combinations(line, 2)]
    return Constraints(clauses if pairwise else counts(1, *lines)), math.factorial(8), 5_000


def scattered_pairs():
    return Constraints(" | ".join(f"a{i} & b{i}" for i in range(100))), 4**100 - 3**100, 2_000


def scattered_nest():
    text, models = "v0", 1
    for depth in range(1, 300):
        text = f"(v{depth * 77 % 300} {'&|'[depth % 2]} {text})"
        models += 2**depth * (depth % 2)
    return Constraints(text), models, 3_000


def binary_hierarchy():
    models = 2
    for _ in range(8):
        models = 1 + models**2
    return Constraints([f"n{child} -> n{child // 2}" for child in range(2, 512)]), models, 3_000


def coloured_path():
    rules = [f'c{i} in {{"r", "g", "b"}}' for i in range(50)]
    rules += [f'~(c{i} == "{colour}" & c{i + 1} == "{colour}")' for i in range(49) for colour in "rgb"]
    return Constraints(rules), 3 * 2**49, 2_000


def mostly_free():
    return Constraints("x1 | x2", names(3000)), 3 << 2998, 10_000


@pytest.mark.parametrize(
    "case",
    [
        two_teams,
        pytest.param(lambda: permutations(pairwise=True), id="pairwise"),
        pytest.param(lambda: permutations(pairwise=False), id="counted"),
        scattered_pairs,
        scattered_nest,
        binary_hierarchy,
        coloured_path,
        mostly_free,
    ],
)
def test_known_families_stay_small(case):
    rules, models, most_elements = case()
    assert rules.count() == models
    assert rules._compiled.circuit().n_elements < most_elements


def test_the_choice_does_not_depend_on_the_budget(shared_data):
    path = shared_data / "catalogue" / "four-departments.rules"
    assert Constraints.read(path).vtree == Constraints.read(path, budget=Budget(seconds=999, memory=1e9)).vtree


def test_published_counts(shared_data):
    with (shared_data / "model-counts.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            rules = Constraints.read(shared_data / row["file"])
            assert (len(rules.variables), rules.count()) == (int(row["variables"]), int(row["models"])), row["file"]
            assert rules._compiled.circuit().n_elements < 100_000

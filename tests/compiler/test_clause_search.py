"""Simplification and the top-down search, which small rules reach only when told to."""

import itertools
import math

import numpy as np
import pytest
from oracle import all_bits, joint, names, random_tree

from psddlogic import Budget, BudgetError, Constraints, Vtree
from psddlogic.compiler import budget, trials, vtree_selection
from psddlogic.compiler.client import find_fault
from psddlogic.compiler.simplification import simplify
from psddlogic.compiler.trials import Trials
from psddlogic.logic.clauses import Clauses, Conjuncts
from psddlogic.logic.schema import Schema
from psddlogic.vtrees.elimination import elimination_vtree

N = 10


@pytest.fixture
def top_down_first(monkeypatch):
    monkeypatch.setattr(trials, "FEW_LITERALS", -1)
    monkeypatch.setattr(vtree_selection, "LEAST_SIFTING", 10_000)


def random_clauses(rng, n=N, most=16):
    """Clauses as in product configurations, with some fixed bits, equal bits and shared tails."""
    clauses = []
    for _ in range(rng.integers(2, most)):
        kind, own = rng.random(), rng.integers(2 * n, size=rng.integers(2, 6)).tolist()
        if kind < 0.15:
            clauses += [own[:2], [own[0] ^ 1, own[1] ^ 1]]
        elif kind < 0.3:
            clauses += [[literal, *own[1:]] for literal in rng.integers(2 * n, size=3).tolist()]
        else:
            clauses.append(own[:1] if kind < 0.35 else own[:2] if kind < 0.65 else own)
    return clauses


def truth(clauses, n=N):
    rows = all_bits(n)
    found = np.ones(len(rows), bool)
    for clause in clauses:
        found &= np.any([rows[:, literal // 2] == literal % 2 for literal in clause], axis=0)
    return found


def accepted(circuit):
    return joint(circuit, np.zeros(circuit.n_elements)).tolist()


def as_text(clauses):
    return [" or ".join(f"{'' if literal % 2 else 'not '}x{literal // 2 + 1}" for literal in own) for own in clauses]


@pytest.mark.parametrize("seed", range(8))
def test_simplifying_keeps_the_models_and_the_frozen_bits(seed):
    rng, shrunk = np.random.default_rng(seed), 0
    for _ in range(100):
        clauses, frozen = random_clauses(rng), rng.random(N) < 0.2
        found = simplify(Clauses.of(clauses).normalised(), frozen, bool)
        assert truth(found.as_clauses().lists()).tolist() == truth(clauses).tolist()
        merged = np.flatnonzero(found.equal != 2 * np.arange(N) + 1)
        assert not frozen[merged].any() and not frozen[found.equal[merged] // 2].any()
        assert not {*merged, *found.fixed // 2} & {*found.core.literals // 2} and (found.core.sizes > 1).all()
        shrunk += len(found.core) < len(clauses)
    assert shrunk > 50


def test_simplifying_finds_what_unit_propagation_alone_does_not():
    a, b, c, d, e, f = range(1, 12, 2)
    clauses = [[a, b], [a, b ^ 1], [c ^ 1, d], [d ^ 1, c], [c, e], [d, e, f], [e ^ 1, f, a ^ 1]]
    found = simplify(Clauses.of(clauses).normalised(), np.zeros(6, bool), bool)
    assert found.fixed.tolist() == [a] and found.equal_literals() == {2: [d]}
    assert sorted(map(sorted, found.core.lists())) == [[c, e], [e ^ 1, f]]


@pytest.mark.parametrize("seed", range(8))
def test_the_search_equals_brute_force_on_any_tree_that_suits_it(seed):
    rng, searched = np.random.default_rng(seed), 0
    for _ in range(12):
        clauses = random_clauses(rng)
        scopes, order = [[literal // 2 for literal in clause] for clause in clauses], rng.permutation(names(N)).tolist()
        vtrees = elimination_vtree(names(N), scopes), Vtree.right_linear(order)._tree
        for tree in (*map(Schema.boolean(names(N)).bit_vtree, vtrees), random_tree(rng, N)):
            own = Trials(Conjuncts((), Clauses.of(clauses)), Budget())
            if attempt := own.top_down(tree, 10**6):
                circuit, other = attempt.circuit(), own.bottom_up(tree, 10**6).circuit()
                assert accepted(circuit) == truth(clauses).tolist()
                assert (circuit.prime.tolist(), circuit.sub.tolist()) == (other.prime.tolist(), other.sub.tolist())
                searched += 1
    assert searched >= 20


@pytest.mark.parametrize("seed", range(30))
def test_a_chosen_vtree_serves_for_counting_and_for_a_proof(seed, top_down_first):
    rng = np.random.default_rng(seed)
    clauses, counted = random_clauses(rng), seed % 3 == 0
    extra = ['x1 -> size in {"S", "M"}', 'x2 <-> size == "S"', "x3 xor x4 xor x5"][: 3 * counted]
    rules, rows = Constraints(as_text(clauses) + extra, names(N) + ["size"] * counted), all_bits(N)
    ways = np.where(rows[:, 1], 1, 2 - rows[:, 0]) * (rows[:, 2:5].sum(axis=1) % 2) if counted else 1
    assert rules.count() == (truth(clauses) * ways).sum()
    assert find_fault(rules._compiled.circuit(), rules._compiled.rules.conjuncts, Budget()) is None


@pytest.mark.parametrize("seed", range(6))
def test_residuals_of_many_words_agree_with_compiling_from_the_bottom_up(seed):
    rng, n = np.random.default_rng(seed), 200
    clauses = [
        [literal + 2 * low for literal in own] for low in range(0, n - 8, 3) for own in random_clauses(rng, 8, 7)
    ]
    planted = rng.integers(2, size=n)
    clauses = [own for own in clauses if any(planted[literal // 2] == literal % 2 for literal in own)]
    own = Trials(Conjuncts((), Clauses.of(clauses)), Budget())
    tree = Schema.boolean(names(n)).bit_vtree(Vtree.right_linear(names(n))._tree)
    circuit, other = own.top_down(tree, 10**7).circuit(), own.bottom_up(tree, 10**7).circuit()
    assert circuit.n_elements > n and circuit.sub.tolist() == other.sub.tolist()


def test_clauses_that_differ_only_above_are_one_residual():
    clauses = [[2 * bit, 81, 83, 85] for bit in range(40)]
    tree = Schema.boolean(names(43)).bit_vtree(Vtree.right_linear(names(43))._tree)
    assert Trials(Conjuncts((), Clauses.of(clauses)), Budget()).top_down(tree, 10**4).size < 300


def test_a_large_configuration_with_a_known_count():
    # Each of 60 parts is one of 12 alternatives, each with a copy, and all need a root that a chain forces.
    rules = ["r0", *(f"r{i} -> r{i + 1}" for i in range(50))]
    for part in range(60):
        own = [f"p{part}_{i}" for i in range(12)]
        rules += [f"r50 -> {' or '.join(own)}", *(f"{name} <-> copy_{name}" for name in own)]
        rules += [f"not ({a} and copy_{b})" for a, b in itertools.combinations(own, 2)]
    compiled = Constraints(rules)
    assert compiled.count() == 12**60 and compiled._compiled.circuit().n_elements < 5_000


def pigeons(n):
    rules = [" or ".join(f"p{i}_{j}" for j in range(n)) for i in range(n)]
    return rules + [f"not (p{a}_{j} and p{b}_{j})" for j in range(n) for a, b in itertools.combinations(range(n), 2)]


def test_every_step_of_the_choice_is_charged_to_one_clock(monkeypatch, top_down_first):
    readings = itertools.count()
    monkeypatch.setattr(budget, "time", type("Time", (), {"monotonic": lambda: next(readings)}))
    assert Constraints(pigeons(6), budget=Budget(seconds=1e6)).count() == math.factorial(6)
    needed = next(readings)
    assert needed > 50
    for seconds in 2, needed // 4, needed // 2:
        first = next(readings)
        with pytest.raises(BudgetError):
            Constraints(pigeons(6), budget=Budget(seconds=seconds)).count()
        assert next(readings) - first <= seconds + 3


def test_the_search_keeps_to_the_budget_of_memory():
    clauses = [[2 * bit, 2 * bit + 81] for bit in range(40)]
    tree = Schema.boolean(names(80)).bit_vtree(Vtree.right_linear(names(80))._tree)
    with pytest.raises(BudgetError, match="GB"):
        Trials(Conjuncts((), Clauses.of(clauses)), Budget(memory=1e6)).top_down(tree, 10**7)

"""`project`, `equivalent` and `weighted_count` against brute force, and questions that need no diagram."""

import itertools
import math
from decimal import Decimal

import numpy as np
import pytest
from oracle import all_rows, holds, names, random_formula

from psddlogic import ArgumentError, Budget, Constraints, RuleError, UnknownVariableError, Vtree
from psddlogic.compiler import projection, trials
from psddlogic.logic import resolution
from psddlogic.logic.parser import parse_formula
from psddlogic.spaces import rankings

VALUES = {"a": [False, True], "b": [False, True, None], "k": ["p", "q", "r", "other"], "x": [0, 1, 1.5, 2, 3, None]}
ATOMS = ["a", "b", "b == false", "blank(b)", 'k == "p"', 'k in {"q", "r"}', "x < 1", "x == 2", "x >= 1", "blank(x)"]
SHAPES = ["{} -> {} or {}", "{} or {} and {}", "not ({} and {})", "{} xor {} xor {}", "at_most(1, {}, {}, {})"]
STATES = f"({' or '.join(ATOMS)}) or true"  # Gives every set of rules the same columns.


def mixed_rules(rng):
    return [rng.choice(SHAPES).format(*rng.choice(ATOMS, 3)) for _ in range(rng.integers(1, 5))] + [STATES]


def valid(formulas, variables, values=VALUES):
    formulas = [parse_formula(own) if isinstance(own, str) else own for own in formulas]
    rows = (dict(zip(variables, row, strict=True)) for row in itertools.product(*map(values.get, variables)))
    return [row for row in rows if all(holds(formula, row) for formula in formulas)]


def cut(rows, kept):
    return {tuple(row[name] for name in kept) for row in rows}


@pytest.fixture(params=["resolution", "simplified", "compiling", "compiling all"])
def method(request, monkeypatch):
    if request.param == "simplified":
        monkeypatch.setattr(trials, "FEW_LITERALS", -1)
        monkeypatch.setattr(projection, "MOST_UNSIMPLIFIED", 0)
    if request.param == "compiling all":
        monkeypatch.setattr(projection, "LOCAL_WORK", 0)
    if request.param.startswith("compiling"):
        monkeypatch.setattr(resolution, "MOST_PAIRS", 1)


@pytest.mark.parametrize("seed", range(25))
def test_a_projection_has_the_rows_that_can_be_completed(seed, method):
    rng = np.random.default_rng(seed)
    formulas = [random_formula(rng, rng.choice(names(7), 4).tolist(), 3) for _ in range(rng.integers(1, 5))]
    kept = rng.permutation(names(7))[: rng.integers(8)].tolist()
    vtree = Vtree.random(names(7), seed=seed) if seed % 4 == 0 else None
    projected = Constraints(formulas, names(7), vtree=vtree).project(kept)
    expected = cut((row for row in all_rows(names(7)) if all(holds(f, row) for f in formulas)), kept)
    assert projected.variables == tuple(kept)
    assert cut(projected.models(), kept) == expected and projected.count() == len(expected)
    assert not kept or Constraints(projected.rules, kept).count() == len(expected)


@pytest.mark.parametrize("seed", range(25))
def test_a_projection_of_categories_numbers_and_blanks(seed, method, tmp_path):
    rng = np.random.default_rng(seed)
    rules, kept = mixed_rules(rng), rng.permutation(list(VALUES))[: rng.integers(1, 4)].tolist()
    (projected := Constraints(rules).project(kept)).write(tmp_path / "kept.rules")
    assert sorted(map(str, projected.models())) == sorted(map(str, Constraints.read(tmp_path / "kept.rules").models()))
    found = valid(Constraints.read(tmp_path / "kept.rules")._compiled.rules.formulas.values(), kept)
    assert cut(found, kept) == cut(valid(rules, list(VALUES)), kept)


@pytest.mark.parametrize("seed", range(15))
def test_a_projection_of_dimacs(seed, method, tmp_path):
    rng, path = np.random.default_rng(seed), tmp_path / "rules.cnf"
    clauses = (rng.integers(1, 8, (12, 3)) * rng.choice([-1, 1], (12, 3))).tolist()
    path.write_text("p cnf 7 12\n" + "".join(f"{a} {b} {c} 0\n" for a, b, c in clauses))
    order = [f"x{i}" for i in rng.permutation(8) + 1]
    kept = rng.permutation(order)[: rng.integers(9)].tolist()
    rows = [row for row in all_rows(order) if all(any(row[f"x{abs(i)}"] == (i > 0) for i in c) for c in clauses)]
    projected = Constraints.read(path, order).project(kept)
    assert projected.variables == tuple(kept) and cut(projected.models(), kept) == cut(rows, kept)
    assert cut(projected.project(kept[1:]).models(), kept[1:]) == cut(rows, kept[1:])
    staying = {f"clause {n}" for n, c in enumerate(clauses, 1) if all(f"x{abs(i)}" in kept for i in c)}
    assert staying == projected.rules.keys() & {f"clause {n}" for n in range(1, 13)}


def test_projected_rules_are_readable_and_keep_their_names():
    rules = Constraints.parse(
        """
        stay: admitted <= discharged
        paid -> insured
        insured -> plan in {"gold", "basic"} and born < 2010-01-01
        insured -> fee + tax <= 100
        key: unique(plan, paid)
        hidden: warn(insured)
        """
    )
    projected = rules.project([name for name in rules.variables if name != "insured"])
    assert set(projected.rules) == {
        "stay",
        "key",
        "paid -> born < 2010-01-01",
        "paid -> fee + tax <= 100",
        'paid -> plan in {"gold", "basic"}',
    }
    with pytest.raises(RuleError, match=r"'tax'.*fee \+ tax"):
        rules.project(["fee", "admitted", "discharged"])
    with pytest.raises(UnknownVariableError, match="paid"):
        rules.project(["payd"])


def test_a_projection_of_a_long_count():
    projected = Constraints(f"exactly(30, {', '.join(names(60))})").project(names(40))
    assert projected.count() == sum(math.comb(40, k) for k in range(10, 31))


@pytest.mark.parametrize("by_solver", [True, False])
def test_equivalence_is_having_the_same_rows(by_solver, monkeypatch):
    if not by_solver:
        monkeypatch.setattr("psddlogic.checking.theory.decisions.entails_all", lambda *_: None)
    rng, same = np.random.default_rng(0), 0
    for _ in range(80):
        one = mixed_rules(rng)
        other = [*rng.permutation(one).tolist(), *mixed_rules(rng)[:1]]
        expected = valid(one, list(VALUES)) == valid(other, list(VALUES))
        assert Constraints(one).equivalent(other) == Constraints(other).equivalent(one) == expected
        same += expected
    assert 10 < same < 70


@pytest.mark.parametrize("seed", range(30))
def test_rules_are_equivalent_to_their_truth_table_and_to_no_other(seed):
    rng = np.random.default_rng(seed)
    formula, rows = random_formula(rng, names(4)), all_rows(names(4))
    clauses = [" or ".join(f"{'not ' * value}{name}" for name, value in row.items()) for row in rows]
    table = {clause for clause, row in zip(clauses, rows, strict=True) if not holds(formula, row)}
    assert Constraints(formula).equivalent(Constraints(table, names(4)[::-1]))
    assert not Constraints(formula).equivalent(table ^ {clauses[seed % 16]})


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("a", "a and (b or not b)", True),
        ("a or true", "b", False),
        ("x > 1 and x > 2", "x > 2", True),
        ("x > 2", "x >= 2", False),
        ('k == "p" or k != "q"', 'k != "q"', True),
        ("integer(x) and x > 2", "integer(x) and x >= 3", True),
        ("integer(x) and x > 2", "x >= 3", False),
        ("integer(x) and x > 0 and x < 3", "x in {1, 2}", True),
        ("integer(x)", "true", False),
        (["a <= b", "b <= a"], "a - b == 0", True),
        (["a + b <= 4", "integer(a, b)"], ["2 * a < 9 - 2 * b", "integer(a, b)"], True),
        ("a + b <= 4", "a + b < 4", False),
        ("boolean(a, b) and a + b <= 1", "not (a and b)", True),
        (["a", "warn(b)"], "a", False),
        (["a", "unique(c)"], "a", False),
        (["unique(c, d)"], ["unique(c)"], False),
        (["unique(c, d)", "unique(c)"], ["unique(c)"], True),
        (["unique(c, d)"], ["unique(d, c)"], True),
        (["warn(x < 5)"], ["warn(x < 6)"], False),
        (["warn(x < 5)"], ["x < 5"], False),
        (["warn(a and x < 5)"], ["warn(a)", "warn(not x >= 5)"], True),
        (["x > 0", "required(x)"], "x > 0", False),
        (["x > 0", "required(x, y)"], ["x > 0 and not blank(y)", "not blank(x)"], True),
        (["required(x)"], ["blank(x) -> false"], True),
        (["required(x)"], ["blank(x) -> a"], False),
        (['matches(s, "x+")', "a"], ["a or a", 'matches(s, "x+")'], True),
    ],
)
def test_equivalence_across_kinds_of_column(one, other, expected):
    assert Constraints(one).equivalent(other) == Constraints(other).equivalent(one) == expected


def test_questions_about_rules_that_do_not_compile():
    order = [f"{side}{i}" for side in "ab" for i in range(60)]
    clauses = [f"a{i} <-> b{i}" for i in range(60)]
    rules = Constraints(clauses, vtree=Vtree.right_linear(order), budget=Budget(size=10))
    assert rules.is_satisfiable() and not (rules & "a7 xor b7").is_satisfiable()
    assert rules.entails("a1 and a2 -> b2") and not rules.entails({"a1": True})
    assert rules.restrict({"a1": True}).entails("b1")
    assert rules.equivalent(clauses[::-1]) and not rules.equivalent(clauses[1:])


def test_a_count_that_is_hard_for_a_solver_is_compiled():
    rows = [[f"p{i}_{j}" for j in range(11)] for i in range(12)]
    rules = [f"at_least(1, {', '.join(row)})" for row in rows]
    rules += [f"at_most(1, {', '.join(hole)})" for hole in zip(*rows, strict=True)]
    assert not Constraints(rules).is_satisfiable()


@pytest.mark.parametrize("seed", range(15))
def test_weighted_counts(seed):
    rng = np.random.default_rng(seed)
    formula, weights = random_formula(rng, names(5)), {name: rng.choice([0, 1, 0.3, 2.5, -1], 2) for name in names(4)}
    rows = [row for row in all_rows(names(5)) if holds(formula, row)]
    expected = sum(math.prod(pair[int(row[name])] for name, pair in weights.items()) for row in rows)
    assert float(Constraints(formula, names(5)).weighted_count(weights)) == pytest.approx(expected)


def test_weighted_counts_pass_the_range_of_floats_and_refuse_bad_weights():
    rules = Constraints([*names(400), 'k == "p"'])
    assert rules.weighted_count(dict.fromkeys(names(400), (1, 0.001))) == Decimal("1e-1200")
    for weights in {"x1": 0.5}, {"x1": (1, math.nan)}, {"x1": "12"}, {"x1": (1, 2, 3)}, {"k": (1, 1)}, [0.5]:
        with pytest.raises(ArgumentError, match=r"x1|'k'|dict"):
            rules.weighted_count(weights)


def test_weights_may_be_a_dict_but_not_a_set():
    rules = Constraints("a -> b")
    assert rules.weighted_count({"a": {True: 0.3, False: 0.7}, "b": {0: 0.5, 1: 0.5}}) == Decimal("0.85")
    for pair in {0.7, 0.3}, {"no": 0.7, "yes": 0.3}, {0: 1, 1: 1, 2: 1}:
        with pytest.raises(ArgumentError, match="two finite weights"):
            rules.weighted_count({"a": pair})


def test_joined_rules_keep_the_weights_of_both_sides(tmp_path):
    def weighted(line):
        (tmp_path / "w.cnf").write_text(f"p cnf 2 1\nc p weight {line} 0\n1 2 0")
        return Constraints.read(tmp_path / "w.cnf")

    assert (Constraints("x1") & weighted("1 0.3")).weighted_count() == Decimal("0.6")
    assert (weighted("2 0.1") & weighted("1 0.3") & weighted("1 0.3")).weighted_count() == Decimal("0.37")
    with pytest.raises(ArgumentError, match="disagree on the weights of 'x1'"):
        (weighted("1 0.3") & weighted("1 0.9") & weighted("1 0.9")).weighted_count()


def test_a_rule_whose_text_names_values_in_another_order_is_written(tmp_path):
    rule = '2 * (k in {"v", "w"}) + (k in {"u", "v"}) - a <= 1 or at_most(1, n == 1, k == "w", k == "w")'
    projected = Constraints([rule, "boolean(a)"]).project(["a", "k"])
    projected.write(tmp_path / "k.rules")
    assert list(Constraints.read(tmp_path / "k.rules").models()) == list(projected.models())


def test_a_projection_of_a_space_costs_no_more_than_the_space():
    space = rankings(range(9), budget=Budget(size=100_000))
    assert space.project(space.variables[:9]).count() == 9

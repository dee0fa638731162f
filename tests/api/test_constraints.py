import pickle
from collections import Counter
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from oracle import all_rows, holds, names, random_formula
from scipy.stats import chisquare
from sympy import ITE, And, Eq, Equivalent, Implies, Nand, Ne, Nor, Or, Symbol, Xor, symbols
from sympy.core.symbol import Str
from sympy.logic.boolalg import Exclusive, Xnor

from psddlogic import (
    OTHER,
    ArgumentError,
    AtLeast,
    AtMost,
    Blank,
    Compare,
    Constraints,
    Exactly,
    ImpossibleEvidenceError,
    Is,
    OneOf,
    RuleError,
    UnknownVariableError,
    UnsatisfiableError,
    Vtree,
    VtreeError,
)

a, b, c, age = symbols("a b c age")


def as_set(rows):
    return {tuple(row.items()) for row in rows}


@pytest.mark.parametrize(
    ("formula", "meaning"),
    [
        (Xor(a, b, c), lambda *x: sum(x) % 2),
        (Xnor(a, b, c, evaluate=False), lambda *x: sum(x) % 2 == 0),
        (Nand(a, b, c, evaluate=False), lambda *x: not all(x)),
        (Nor(a, b, c, evaluate=False), lambda *x: not any(x)),
        (Exclusive(a, b, c, evaluate=False), lambda *x: sum(x) <= 1),
        (Equivalent(a, b, c), lambda *x: len(set(x)) == 1),
        (ITE(a, b, ~c), lambda x, y, z: y if x else not z),
        (Implies(a, b) & sympy.true, lambda x, y, z: y or not x),
        (Exactly(2, a, a, b | c), lambda x, y, z: 2 * x + (y or z) == 2),
        (~AtMost(1, [a, b, c]), lambda *x: sum(x) > 1),
        (ITE(AtLeast(1, "a", "b"), c, Is(c, False)), lambda x, y, z: z == (x or y)),
        (sympy.simplify(Exactly(1, a, b) & c), lambda x, y, z: x != y and z),
        (sympy.false, lambda *x: False),
    ],
)
def test_every_connective(formula, meaning):
    rules = Constraints(formula, variables=[a, b, c])
    assert as_set(rules.models()) == as_set(row for row in all_rows("abc") if meaning(*row.values()))


@given(st.integers(0, 10**6), st.integers(1, 7))
def test_logic_equals_brute_force(seed, n):
    rng = np.random.default_rng(seed)
    formula, event = random_formula(rng, names(n), 4), random_formula(rng, names(n), 2)
    valid = [row for row in all_rows(names(n)) if holds(formula, row)]
    rules = Constraints(Constraints(formula).rules, names(n), vtree=Vtree.random(names(n), rng) if seed % 2 else None)
    assert rules.count() == len(valid)
    assert rules.is_satisfiable() == bool(valid)
    assert as_set(rules.models()) == as_set(valid)
    assert rules.entails(event) == all(holds(event, row) for row in valid)
    fixed = {name: bool(rng.integers(2)) for name in names(n) if rng.random() < 0.4}
    rest = [{k: v for k, v in row.items() if k not in fixed} for row in valid if fixed.items() <= row.items()]
    assert as_set(rules.restrict(fixed).models()) == as_set(rest)
    assert rules.restrict(fixed).count() == len(rest)


def test_the_courses(examples):
    rules = Constraints.read(examples / "courses.rules")
    assert rules.count() == 9
    assert rules.variables == ("A", "K", "L", "P")
    assert rules.rules["ai"] == Implies(Symbol("A"), Symbol("P"))
    assert pickle.loads(pickle.dumps(rules)).count() == 9
    assert "ai: A -> P" in repr(rules)


def test_counts_are_exact_past_floats():
    assert Constraints(Or(*symbols("x:200"))).count() == 2**200 - 1
    assert Constraints(Exactly(40, *symbols("x:80"))).count() == comb(80, 40)
    assert Constraints([], variables=names(70)).count() == 2**70


def test_names_sort_naturally():
    assert Constraints("x10 or x2 or x1").variables == ("x1", "x2", "x10")


def test_sampling_is_uniform(examples):
    rules = Constraints.read(examples / "courses.rules")
    counts = Counter(map(tuple, rules.sample(9000, seed=0).to_numpy()))
    assert len(counts) == 9
    assert chisquare(list(counts.values())).pvalue > 0.001
    assert rules.sample(50, given="K and not L", seed=0).drop_duplicates().to_numpy().tolist() == [[1, 1, 0, 1]]
    with pytest.raises(ImpossibleEvidenceError, match="A and not P"):
        rules.sample(1, given={"A": 1, "P": 0})


def test_real_columns():
    rules = Constraints(
        [Implies(age < 18, ~Is("status", "married")), OneOf("status", {"single", "married"}) | (age >= 65)]
    )
    assert rules.count() == 1 + 2 + 3
    assert {row["status"] for row in rules.restrict({"age": 70}).models()} == {"single", "married", OTHER}
    assert {row["age"] for row in rules.restrict({"status": "widowed"}).models()} == {pd.Interval(65, np.inf, "left")}
    assert rules.entails('status == "married" -> age > 10')
    assert not rules.entails('status == "married" -> age > 18')
    assert Constraints([Eq(a, Str("red")), Ne(age, 3), sympy.Lt(2.5, age)]).count() == 2


def test_blank_columns_refuse_sympy_comparisons():
    assert Constraints(Blank(age) | ~Compare(age, "<", 18)).count() == 2
    with pytest.raises(RuleError, match="can be blank"):
        Constraints([Blank(age) | a, ~(age < 18)])


def test_rules_read_back_as_rules():
    rules = Constraints.parse('blank(n) -> c in {"x", "y"}\nn < 0.1 or n == 3 or c != "x"\nb == false or blank(b)')
    again = Constraints(pickle.loads(pickle.dumps(dict(rules.rules))))
    assert as_set(again.models()) == as_set(rules.models())


def test_deep_and_shared_formulas():
    deep, count = Symbol("x0"), 1
    for i in range(1, 501):
        deep = (And if i % 2 else Or)(deep, Symbol(f"x{i}"), evaluate=False)
        count += 0 if i % 2 else 2**i
    rules = pickle.loads(pickle.dumps(Constraints(deep)))
    assert rules.count() == count
    assert Constraints(rules.rules).count() == count
    assert len(repr(rules)) < 300


def test_combining():
    rules = Constraints({"r": a | b}) & {"r": ~a | c} & "c -> b"
    assert list(rules.rules) == ["r", "r (2)", "c -> b"]
    assert rules.count() == 3
    assert (Constraints('x == "p" or a') & Constraints('x != "q"')).count() == 3


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Constraints(True), RuleError, "Python bool"),
        (lambda: Constraints({"same": a == b}), RuleError, "'same'.*Python bool"),
        (lambda: Exactly(1, a, a != b), RuleError, "Python bool"),
        (lambda: Constraints([3]), RuleError, "not int"),
        (lambda: Constraints({"sum": a + b}), RuleError, "'sum'.*not a Boolean formula"),
        (lambda: Constraints(~Symbol("p", positive=True)), RuleError, "assumptions"),
        (lambda: Constraints(sympy.Dummy("d") | sympy.Dummy("d")), RuleError, "both named"),
        (lambda: Constraints("logic", variables=["Logic"]), UnknownVariableError, "Did you mean 'Logic'"),
        (lambda: Constraints("logic").entails("logik"), UnknownVariableError, "Did you mean 'logic'"),
        (lambda: Constraints(a, vtree=Vtree.balanced([a, b])), VtreeError, "'b'"),
        (lambda: Constraints([a, ~a]).sample(1), UnsatisfiableError, "contradict"),
    ],
)
def test_bad_input(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize(("count", "holds_for"), [(Exactly, {1}), (AtMost, {0, 1}), (AtLeast, {1, 2, 3})])
def test_a_count_of_constants_evaluates(count, holds_for):
    for row in all_rows(["a", "b", "c"]):
        for cast in bool, int:
            values = {Symbol(name): cast(value) for name, value in row.items()}
            assert bool(count(1, a, b, c).subs(values)) == (sum(row.values()) in holds_for)


@pytest.mark.parametrize("helper", [Exactly(1, a, b), Is("m", "x"), Blank("m"), Compare(age, "<", 3)], ids=str)
def test_pythons_connectives_cannot_drop_a_helper(helper):
    with pytest.raises(RuleError, match="no truth value"):
        Constraints(helper and c)


def test_a_set_has_its_natural_order():
    members = {f"x{i}" for i in range(1, 13)}
    assert Exactly(2, members) == Exactly(2, names(12))
    assert Constraints([], members).variables == tuple(names(12))


def test_a_category_that_no_rule_names_is_not_entailed():
    rules = Constraints('major != "CS"')
    assert rules.entails({"major": OTHER})
    assert not rules.entails({"major": "Art"})
    assert (rules & "false").entails({"major": "Art"})


def test_a_later_rule_cannot_make_a_compared_column_blank():
    adults = Constraints(~(age < 18) | a)
    for earlier in adults, adults & "b", adults.restrict({"a": False}), Constraints("b") & adults:
        for later in "blank(age) or b", Constraints("blank(age) or b"):
            with pytest.raises(RuleError, match="can be blank"):
                earlier & later
    with pytest.raises(RuleError, match="can be blank"):
        Constraints("blank(age) or b") & adults


def test_the_rules_are_a_dict_of_the_callers_own():
    rules = Constraints({"one": a | b})
    rules.rules["two"] = c
    assert pickle.loads(pickle.dumps(rules.rules)) == {"one": a | b}


@pytest.mark.parametrize("path", ["courses.rules", "data/model.cnf", Path("rules.txt")])
def test_a_file_name_is_not_taken_for_a_variable(path):
    with pytest.raises(RuleError, match=r"Constraints\.read"):
        Constraints(path)
    assert Constraints(f"`{path}`").variables == (str(path),)


def test_odd_file_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("~draft.rules").write_text("a or b")
    assert Constraints.read("~draft.rules").count() == 3
    with pytest.raises(ArgumentError, match="null"):
        Constraints.read("a\0b")


def test_eq_and_ne_between_booleans():
    for rule, text in (Eq(a, b), "a <-> b"), (Ne(a, b) | c, "a xor b or c"), (Eq(a & b, c), "a and b <-> c"):
        assert as_set(Constraints(rule).models()) == as_set(Constraints(text).models())
    assert list(Constraints(Eq(*symbols("u v", real=True))).rules) == ["u == v"]


def test_an_added_rule_that_clashes_is_named_with_the_other():
    with pytest.raises(RuleError, match="Rules 'old' and 'new'"):
        Constraints({"old": "x > 1"}) & {"new": 'x == "a"'}


def test_restrict_simplifies_the_rules():
    rules = Constraints.parse('p: a -> b\nq: a or k == "x"\nat_most(2, a, b, c, d)\nr: not a or n > 3')
    rest = rules.restrict({"a": True})
    assert repr(rest).splitlines()[1:] == ["  p: b", "  at_most(1, b, c, d)", "  r: n > 3"]
    assert {row["k"] for row in rest.models()} == {"x", OTHER}
    assert "p: false" in repr(rules.restrict({"a": True, "b": False}))


def test_restricted_rules_keep_their_meaning_and_hold_no_constants():
    for seed in range(400):
        rng = np.random.default_rng(seed)
        formula, variables = random_formula(rng, names(4), gates=3), names(4)
        fixed = {name: bool(rng.integers(2)) for name in variables[: rng.integers(1, 4)]}
        rest = list(Constraints([formula], variables).restrict(fixed)._compiled.rules.formulas.values())
        for row in all_rows(variables[len(fixed) :]):
            assert all(holds(rule, row) for rule in rest) == holds(formula, row | fixed)
        assert all(gate.args or gate.op == "var" for rule in rest if len(rule.gates) > 1 for gate in rule.gates)


def test_near_spellings_are_refused_in_questions_about_rules():
    rules = Constraints('city == "Lisbon" -> sex == "female"')
    for ask in (
        lambda: rules.restrict({"city": "Lisbn"}),
        lambda: rules.entails({"city": "Libson"}),
        lambda: rules.entails('city != "lisbon"'),
        lambda: rules.entails(OneOf("city", ["Porto", "Lisbom"])),
        lambda: rules.sample(1, given={"city": "Lissbon"}),
    ):
        with pytest.raises(RuleError, match="Did you mean 'Lisbon'"):
            ask()
    assert rules.restrict({"sex": "male"}).count() == 1
    assert rules.entails('sex == "male" -> city != "Lisbon"')


def test_a_list_is_no_value():
    with pytest.raises(RuleError, match="several values"):
        Constraints('s == "married" -> a').restrict({"s": ["married"]})
    assert Constraints("age >= 18").check([{"age": [20, 30]}]).n_invalid == 1

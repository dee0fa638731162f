"""What terms mean: the kinds of their columns, the relations that compile, and the refusal of the rest."""

import datetime
import operator
import pickle
import random
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest

import psddlogic
from psddlogic import OTHER, PSDD, Constraints, Vtree
from psddlogic.errors import DataError, RuleError
from psddlogic.logic import boolean_sums
from psddlogic.logic.state_text import describe

RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def rule_set(rules):
    return (rules if isinstance(rules, Constraints) else Constraints(rules))._compiled.rules


def kinds(rules):
    return {c.name: c.scale if c.kind == "numeric" else c.kind for c in rule_set(rules).schema.columns}


def valid_rows(rules, names):
    return {tuple(row[name] for name in names) for row in rules.models()}


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("a == b", "categorical"),
        ('a != b\nb == "x"', "categorical"),
        ("a <= b", "ordered"),
        ("max(a, c) <= b", "ordered"),
        ("a == b\nb < c", "ordered"),
        ("a == b\nb < c\nc > 3", "number"),
        ("a + c == b", "number"),
        ("a <= b\ninteger(b)", "number"),
        ("a == b\nb < c\nc > 2020-01-01", "date"),
        ("days(a - b) <= 3", "date"),
        ("a - b >= 0\nb > 2020-01-01", "date"),
        ("2 * (a - b) <= c - d\nd > 2020-01-01", "date"),
        ("a == b\nb or c", "boolean"),
        ("a + b <= 1\nboolean(a, b)", "boolean"),
        ('matches(a, "x") and has(b, "y")', "categorical"),
        ('matches(a, "1+")\na < b\nb > 0', "number"),
    ],
)
def test_kinds_spread_along_comparisons_in_any_order(text, kind):
    for lines in (text.split("\n"), text.split("\n")[::-1]):
        joined = Constraints()
        for line in lines:
            joined &= Constraints(line)
        for rules in (Constraints(lines), joined):
            assert kinds(rules)["a"] == kinds(rules)["b"] == kind


def test_a_count_of_days_and_a_bound_on_a_boolean_are_numbers():
    assert kinds("days(a - b) <= n") == {"a": "date", "b": "date", "n": "number"}
    assert kinds("boolean(a)\na <= n") == {"a": "boolean", "n": "number"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p: a + b <= c\nz: x\nq: c > 2020-01-01", "Rules 'p' and 'q': Two dates cannot be added"),
        ("p: a > 2020-01-01\nq: a > 3", "'p' and 'q': 'a' is a number"),
        ("p: a > 2020-01-01\nq: a - b <= 90", r"both as a date and as a number.*days\("),
        ("p: a > 2020-01-01\nq: a - b <= c", "only with a date"),
        ("p: a > 2020-01-01\nq: integer(a)", "'a' is a number"),
        ("z: x\np: days(a) < 3", "Rule 'p': days cannot take a date"),
        ("days(b-a) < 3", "spaces round the minus"),
        ('p: a < b\nq: b == "x"', "'b' is compared with text"),
        ('p: a == b\nq: b == "x"\nr: a > 1', "compared with the numeric 'a'"),
        ('p: integer(a)\nq: a == "x"', "never 'x'"),
        ('p: a == "x"\nq: warn(a > 3)', "Rules 'p' and 'q'"),
    ],
)
def test_clashes_name_their_rules(text, message):
    with pytest.raises(RuleError, match=message):
        Constraints(text)


def random_sum(rng, names, weights, depth=1):
    """The text of a sum of truth values, and a function from a row to its value."""
    parts = []
    for _ in range(rng.randint(1, 4)):
        a, b, weight = rng.choice(names), rng.choice(names), rng.choice(weights)
        options = [(a, lambda row, a=a: row[a])] * 3 + [
            (f"({a} or not {b})", lambda row, a=a, b=b: row[a] or not row[b])
        ]
        if depth:
            (s, f), (t, g) = (random_sum(rng, names, weights, 0) for _ in range(2))
            options += [
                rng.choice(
                    [
                        (f"abs({s})", lambda row, f=f: abs(f(row))),
                        (f"min({s}, {t})", lambda row, f=f, g=g: min(f(row), g(row))),
                        (f"max({s}, {t})", lambda row, f=f, g=g: max(f(row), g(row))),
                    ]
                )
            ]
        parts.append((weight, *rng.choice(options)))
    text = " + ".join(f"{weight} * {own}" for weight, own, _ in parts)
    return text, lambda row: sum(Fraction(weight) * f(row) for weight, _, f in parts)


@pytest.mark.parametrize("repeats", [0, boolean_sums.MOST_REPEATS])
@pytest.mark.parametrize("weights", [["1"], ["1", "2", "3", "-2"], ["0.1", "0.2", "0.3", "-0.7", "19.99", "0"]])
def test_sums_of_booleans_equal_brute_force(monkeypatch, weights, repeats):
    monkeypatch.setattr(boolean_sums, "MOST_REPEATS", repeats)
    rng, names = random.Random(1), list("abcde")
    rows = [dict(zip(names, row, strict=True)) for row in product([False, True], repeat=5)]
    partial = pd.DataFrame(list(product([False, True, None], repeat=5)), columns=names)
    for relation in [*RELATIONS] * 5:
        text, value = random_sum(rng, names, weights)
        bound = value(rng.choice(rows))
        rules = Constraints([f"{text} {relation} {float(bound)}", "boolean(a, b, c, d, e)"])
        expected = {tuple(row.values()) for row in rows if RELATIONS[relation](value(row), bound)}
        assert valid_rows(rules, names) == expected, (text, relation, bound)
        statuses = []
        for row in partial.itertuples(index=False):
            truths = {full in expected for full in product(*([False, True] if c is None else [c] for c in row))}
            statuses.append("undecided" if len(truths) == 2 else "valid" if True in truths else "invalid")
        assert rules.check(partial).status.tolist() == statuses, (text, relation, bound)


@pytest.mark.parametrize("shape", [Vtree.balanced, None])
@pytest.mark.parametrize("most", [18, 100])
def test_sixty_courses_under_a_credit_limit(shape, most):
    credits = {f"c{i}": 1 + i * 5 % 6 for i in range(60)}
    ways = [1] + [0] * most
    for credit in credits.values():
        ways = [n + (ways[total - credit] if total >= credit else 0) for total, n in enumerate(ways)]
    text = " + ".join(f"{credit} * {name}" for name, credit in credits.items())
    rules = Constraints([f"{text} <= {most}", f"boolean({', '.join(credits)})"], vtree=shape and shape(list(credits)))
    assert rules.count() == sum(ways)


def test_a_sum_too_large_to_compile_is_a_theory_atom():
    rng = random.Random(0)
    weights = {f"c{i}": rng.randrange(10**9) for i in range(50)}
    text = " + ".join(f"{weight} * {name}" for name, weight in weights.items())
    rules = Constraints({"heavy": f"{text} <= {sum(weights.values()) // 2}", "k": f"boolean({', '.join(weights)})"})
    with pytest.raises(RuleError, match="'heavy'"):
        rules.count()
    assert rules.check({name: [0, 1] for name in weights}).status.tolist() == ["valid", "invalid"]


def test_a_blank_makes_a_comparison_false_and_a_difference_true():
    for relation, expected in ("<=", {(False, False), (False, True), (True, False)}), ("!=", None):
        rules = Constraints([f"a + b {relation} 1", "boolean(a, b)", "blank(a) or not blank(a)"])
        assert valid_rows(rules, "ab") == (expected or {(False, False), (True, True), (None, False), (None, True)})
    assert Constraints(["2 * x != 4", "blank(x) or x > 0"]).check({"x": [None, 2, 3]}).status.tolist() == [
        "valid",
        "invalid",
        "valid",
    ]


@pytest.mark.parametrize("whole", [False, True])
def test_relations_on_one_column_become_states(whole):
    rng = random.Random(2)
    numbers = [Fraction(n, 1 if whole else 4) for n in range(-30, 31)]
    shapes = ["{} * x + {}", "abs({} * x - {}) - x", "max(x, {}) - min(2 * x, {}, -x)", "abs(abs(x / 2 + {}) - {})"]
    for shape, relation in [*product(shapes, RELATIONS)] * 3:
        text = f"{shape.format(rng.randint(-3, 3), rng.randint(-4, 4))} {relation} {rng.randint(-2, 5)}"
        rules = Constraints([text, "integer(x)"][: 1 + whole])
        assert not rule_set(rules).theory_atoms
        expected = ["valid" if eval(text, {"x": x}) else "invalid" for x in numbers]
        assert rules.check({"x": list(map(float, numbers))}).status.tolist() == expected, text


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("0.1 + 0.2 == 0.3", 1),
        ("1 / 0 != 2", 0),
        ("2 ** 0.5 * 2 ** 0.5 == 2", 1),
        ("0 ** -1 < 5", 0),
        ("(-1) ** 0.5 < 1", 0),
    ],
)
def test_relations_between_constants(text, holds):
    assert Constraints(text).count() == holds


def test_every_state_of_an_integer_column_holds_a_whole_number():
    rules = Constraints(["integer(n)", "n > 1.2 or n >= 1.7 or n > 1", "n != 2.5", "n != 4", "3 * n < 20"])
    assert rule_set(rules).schema.columns[0].texts == ("(-inf, 1]", "[2, 3]", "4", "[5, 6]", "[7, inf)")
    assert not Constraints("integer(n)\nn > 1 and n < 2").is_satisfiable()
    assert Constraints("integer(n)\nn > 1 and n < 3").sample(2, seed=0)["n"].tolist() == [2, 2]
    assert (Constraints("n > 1 and n < 2") & "integer(n)").count() == 0


def test_dates_read_as_dates():
    rules = Constraints("d >= 2020-01-01 and d < 2020-03-01T12:30:00 and d != 2020-02-29")
    (column,) = rule_set(rules).schema.columns
    assert describe(column, [1, 2, 3]) == ">= 2020-01-01 and < 2020-03-01T12:30:00"
    model = PSDD.compressed(rules)
    assert "d=[2020-01-01, 2020-02-29)" in model.marginals().index
    assert model.probability("d < 2020-02-29") == pytest.approx(0.5)
    for row in model.sample(6, seed=0).to_dict("records"):
        assert model.probability(row) == pytest.approx(0.5)
    assert model.condition({"d": datetime.date(2020, 1, 5)}).constraints.entails("d < 2020-02-29")
    for event in ("d < 2020-01-15", {"d": "2020-01-15"}):
        with pytest.raises(RuleError, match=r"splits \w+ interval \[2020-01-01, 2020-02-29\)"):
            model.probability(event)
    with pytest.raises(RuleError, match="is a date"):
        model.probability("d >= 1577836800")


def test_the_abstraction_has_a_column_for_each_distinct_theory_atom():
    rules = rule_set(
        [
            "p: y < 5 and x + y <= z",
            "k: unique(x, id)",
            "q: x + y <= z or (x < y) + (w > 2) == 1",
            "r: 3 * x < 1",
            "s: 2 * x < 1",
        ]
    )
    assert [atom.columns() for atom in rules.theory_atoms] == [["x", "y", "z"], ["x", "y"], ["x"]]
    abstraction = rules.abstraction
    assert abstraction.schema.columns[:4] == rules.schema.columns
    assert [column.is_plain_boolean for column in abstraction.schema.columns[4:]] == [True] * 3
    assert list(abstraction.formulas) == list("pkqrs")
    assert list(abstraction.lowered) == list("pqrs")
    assert abstraction.abstraction is abstraction
    assert rules.keys == {"k": ("x", "id")}


def test_warnings_take_kinds_from_the_other_rules_and_give_nothing_back():
    rules = Constraints(["boolean(a, b)", "not blank(x)", "w: warn(a + b <= 1 and x < 9 and blank(y))", "unique(id)"])
    assert rules.variables == ("a", "b", "x")
    assert rules.count() == 4
    warnings = rule_set(rules).warnings
    assert not warnings.theory_atoms
    assert [column.name for column in warnings.schema.columns if column.blank] == ["y"]


def test_theory_atoms_are_refused_by_name(tmp_path):
    rules = Constraints({"fine": "a > 0", "stay": "a <= b", "code": 'matches(c, "x+")'})
    table = {"a": [1, 2], "b": [0, 3], "c": ["x", "x"]}
    calls = [
        rules.count,
        rules.models,
        lambda: rules.sample(1),
        lambda: rules.export(tmp_path / "r.sdd"),
        lambda: PSDD.compressed(rules),
        lambda: psddlogic.search(table, rules),
        lambda: PSDD.compressed("a > 0 or b > 0 or blank(c)").verify(rules),
    ]
    for call in calls:
        with pytest.raises(RuleError, match="rules 'stay', 'code',"):
            call()


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ("x < y", "cannot be part of an event"),
        ('has(x, "1")', "cannot be part"),
        ("unique(x)", "only be a rule"),
        ("integer(x)", "only be a rule"),
    ],
)
def test_events_that_states_cannot_decide_are_refused(event, message):
    with pytest.raises(RuleError, match=message):
        PSDD.compressed("x > 0 or y > 0").probability(event)


def test_an_event_cannot_change_the_kind_of_a_column():
    with pytest.raises(RuleError, match="not Boolean"):
        Constraints("a + b <= 1").entails("not (a and b)")


def test_a_learned_model_keeps_the_new_forms_through_a_file(tmp_path):
    rules = Constraints(
        [
            "boolean(a, b, c) and integer(n, m)",
            "3 * a + 4 * b + 3 * c <= 7",
            "a -> 2 * n > 5",
            "b -> d >= 2020-01-01",
            "unique(id)",
            "warn(n < m)",
        ]
    )
    table = {"a": [1, 0, 0, 1], "b": [1, 1, 0, 0], "c": [0, 1, 1, 0], "n": [3, 1, 2, 9], "m": [0, 0, 0, 0]}
    table["d"] = ["2020-01-01", "2021-05-05", "2019-12-31", None]
    model = psddlogic.learn(table, rules, seed=0)
    assert model.probability("a + b + c == 3") == 0
    assert model.probability("a + b >= 1") == pytest.approx(model.probability("a or b"))
    assert "2019-12-31" <= model.impute(table)["d"][3] <= "2021-05-05"
    model.save(tmp_path / "m")
    for loaded in (psddlogic.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert rule_set(loaded.constraints).formulas == rule_set(rules).formulas
        assert rule_set(loaded.constraints).schema == rule_set(model.constraints).schema
        assert np.array_equal(loaded.log_prob(table), model.log_prob(table))
        assert loaded.verify(rules)


@pytest.mark.parametrize(
    ("text", "evidence", "follows", "does_not"),
    [
        ("a + b == c", {"a": 0.1, "b": 0.2}, "c == 0.3", "c > 0.3"),
        ("a + b == c\ninteger(a, b)", {"a": 1}, "c > 1 -> c >= 2", "c >= 2"),
        ("w / h ** 2 < 60", {"h": 2}, "w < 240", "w < 239"),
        ("a <= b", {"a": 5}, "b >= 5", "b > 5"),
        ("a <= b", {"a": datetime.date(2020, 3, 1)}, "b >= 2020-03-01", "b > 2020-03-01"),
        ("days(b - a) <= 30", {"a": "2020-02-01"}, "b <= 2020-03-02", "b < 2020-03-02"),
        ('a == b\nb != "FR"', {"a": "NL"}, 'b == "NL"', 'b == "FR"'),
        ("a == b -> c", {"a": 1, "b": "1.0"}, "c", "not c"),
        ('matches(z, "[0-9]+") <-> c', {"z": "12"}, "c", "not c"),
        ('has(z, "x") <-> c', {"z": ["y"]}, "not c", "c"),
        ("(a < b) <-> c\nblank(a) or a > 0", {"a": None}, "not c", "c"),
        ("abs(x) < 3 <-> c", {"x": pd.Interval(-1, 1)}, "c", "not c"),
        ("boolean(a, b, c)\n3 * a + 4 * b + (not a) + c <= 6", {"a": True}, "not b", "not c"),
    ],
)
def test_restrict_puts_exact_values_in_terms(text, evidence, follows, does_not):
    rest = Constraints(text).restrict(evidence)
    assert not set(rest.variables) & set(evidence)
    assert rest.entails(follows)
    assert not rest.entails(does_not)


def test_restrict_keeps_declarations_keys_and_warnings():
    rules = Constraints({"t": "integer(a, b)", "s": "a <= b", "k": "unique(a, id)", "w": "warn(b < a + 5)"})
    assert repr(rules.restrict({"a": 2})).splitlines()[1:] == [
        "  t: integer(b)",
        "  s: 2 <= b",
        "  k: unique(id)",
        "  w: warn(b < 2 + 5)",
    ]
    assert not Constraints("w / h < 60").restrict({"h": 0}).is_satisfiable()


@pytest.mark.parametrize(("text", "value"), [("a < b", pd.Interval(0, 1)), ("a == b", OTHER), ("a < b", float("inf"))])
def test_restrict_needs_one_value_for_a_tied_column(text, value):
    with pytest.raises(DataError, match="one exact value"):
        Constraints(text).restrict({"a": value})


def test_a_dict_may_give_a_tied_column_any_value():
    rules = Constraints("a + b == 3\na - b == 1")
    assert rules.entails({"a": 2, "b": 1})
    assert not rules.entails({"a": 2.5})

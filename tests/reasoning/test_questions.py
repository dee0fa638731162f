"""What the questions to the rules say, on known cases and on bad input."""

import datetime as dt
import pickle
import re
import signal
import threading
from decimal import Decimal
from fractions import Fraction
from itertools import combinations
from random import Random

import pandas as pd
import pytest
import sympy

from psddlogic import (
    OTHER,
    PSDD,
    ArgumentError,
    Budget,
    BudgetError,
    Constraints,
    DataError,
    ImpossibleEvidenceError,
    RuleError,
    SomeOf,
    TooLargeError,
    UnknownVariableError,
    UnsatisfiableError,
    Vtree,
    learn,
)
from psddlogic.reasoning.texts import drawn_text

CAR = Constraints({"fuel": "turbo -> petrol", "one": "not (petrol and electric)", "extras": "radio or heater"})
CLASH = {"radio": True, "turbo": True, "electric": True}


def pigeons(n, **options):
    """More pigeons than holes unless `excused`, in clauses, which no SAT solver refutes in time."""
    holes = range(n - 1)
    rules = [" or ".join(["excused", *(f"p{p}h{h}" for h in holes)]) for p in range(n)]
    rules += [f"not (p{p}h{h} and p{q}h{h})" for h in holes for p, q in combinations(range(n), 2)]
    return Constraints(rules, **options)


def test_a_row_has_real_values_of_every_kind():
    rules = Constraints.parse("""
        08:30 <= opens and minutes(closes - opens) >= 45
        2 <= days(left - came) and came > 2021-03-04
        integer(n) and n > 2.5 and 0.25 < share < 0.3 and wait >= 01:30 and duration(wait)
        billing != shipping and status != "married"
        blank(packs) and matches(zip, "[1-9][0-9]{3}[A-Z]{2}") and has(signs, "fever")
    """)
    row = rules.solve()
    assert rules.check([row]).n_valid == 1
    assert (row["n"], row["share"], row["wait"], row["packs"]) == (3, 0.26, dt.timedelta(minutes=90), None)
    assert type(row["came"]) is dt.date and type(row["opens"]) is dt.time and row["status"] == OTHER
    given = {"n": 41, "billing": "Paris", "came": dt.date(2024, 2, 29), "zip": "1234AB", "share": 0.275}
    assert rules.solve(given).items() >= given.items()
    assert rules.solve(minimize="closes").value == dt.time(9, 15)


def test_earlier_questions_do_not_change_a_row():
    names = [f"x{i}" for i in range(12)]
    rules = Constraints(f"exactly(5, {', '.join(names)})")
    before = rules.solve(), rules.solve(minimize=dict.fromkeys(names, 1)), rules.examples(5, seed=3).to_dict()
    rules.options({"x3": True}), rules.explain(dict.fromkeys(names, True)), rules.count()
    assert (rules.solve(), rules.solve(minimize=dict.fromkeys(names, 1)), rules.examples(5, seed=3).to_dict()) == before


def test_every_form_of_objective(tmp_path):
    rules, (tea, coffee) = Constraints('(tea or coffee) and size in {"S", "L"}'), sympy.symbols("tea coffee")
    (tmp_path / "prices.csv").write_text("drink,price\ntea,$2.10\ncoffee,$2.30\n")
    costs = {"tea": Decimal("2.1"), coffee: Fraction(23, 10)}
    frame = pd.DataFrame({"drink": ["tea", "coffee"], "price": [2.1, 2.3]})
    for objective in "2.1 * tea + 2.3 * coffee", 2.1 * tea + 2.3 * coffee, costs, frame, tmp_path / "prices.csv":
        assert rules.solve(minimize=objective).value == 2.1 and rules.solve(maximize=objective).value == 4.4
    assert rules.solve(maximize='3 * (size == "L") - tea') == {"coffee": True, "size": "L", "tea": False}
    assert rules.solve(minimize={}).value == 0


def test_costs_that_floats_cannot_tell_apart():
    best = Constraints("exactly(1, a, b, c)").solve(minimize={"a": 10**20 + 2, "b": 10**20 + 1, "c": 10**20 + 3})
    assert best["b"] and best.value == 10**20 + 1


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"minimize": "x", "maximize": "x"}, ArgumentError, "not both"),
        ({"maximize": "x"}, RuleError, "x has no upper bound"),
        ({"minimize": "x"}, RuleError, "as near to 1 as you like"),
        ({"minimize": "x * x"}, RuleError, "must be linear"),
        ({"minimize": "z"}, UnknownVariableError, "'z'"),
        ({"minimize": {"x": 1}}, ArgumentError, "not Boolean"),
        ({"minimize": {"a": float("nan")}}, ArgumentError, "finite number"),
        ({"minimize": 3}, ArgumentError, "An objective is"),
        ({"minimize": pd.DataFrame({"v": ["a", "a"], "c": [1, 2]})}, DataError, "second cost"),
        ({"minimize": "gap"}, RuleError, "always empty"),
        ({"given": {"a": "perhaps"}}, DataError, "not Boolean"),
        ({"given": 'status == "maried"'}, RuleError, "Did you mean"),
        ({"maximize": '(status == "maried")'}, RuleError, "Did you mean"),
        ({"given": "status = married"}, UnknownVariableError, "in quotes"),
        ({"given": "integer(x)"}, RuleError, "only be a rule"),
    ],
)
def test_bad_questions(arguments, error, message):
    with pytest.raises(error, match=message):
        Constraints(["x > 1", 'a or status == "married"', "blank(gap) and not gap > 3"]).solve(**arguments)


def test_options_give_ranges_with_their_gaps_and_take_them_back():
    rules = Constraints(["0 <= x <= 10", "4 <= y <= 5", "abs(x - y) > 2", "integer(n) and n in {1, 2, 3}"])
    options = rules.options()
    assert options["x"] == [pd.Interval(0, 3, "left"), pd.Interval(6, 10, "right")] and options["n"] == [1, 2, 3]
    assert rules.options({"x": pd.Interval(6, 6.5, "right")})["y"] == [pd.Interval(4, 4.5, "left")]
    assert Constraints("integer(n) and 0 <= n <= 3 and x == 2.5 * n").options()["x"] == [0, 2.5, 5, 7.5]
    assert Constraints("x * y == 6 and x > 0").options()["x"] == [SomeOf(pd.Interval(0, float("inf"), "neither"))]


def test_impossible_evidence_is_explained_in_every_call():
    model = PSDD.compressed(CAR)
    calls = [CAR.solve, CAR.options, model.marginals, model.condition, model.most_probable]
    calls += [lambda given, call=call: call(2, given=given) for call in (CAR.sample, CAR.examples, model.sample)]
    for call in [*calls, lambda given: model.probability("heater", given)]:
        for given in CLASH, "radio and turbo and electric":
            with pytest.raises(ImpossibleEvidenceError, match="fuel: turbo -> petrol") as caught:
                call(given)
            error = pickle.loads(pickle.dumps(caught.value))
            assert (error.choices, error.rules) == ({"turbo": True, "electric": True}, ["fuel", "one"])
    assert CAR.count(CLASH) == 0


def test_evidence_against_a_model_of_numbers():
    table = pd.DataFrame({"low": range(40), "high": range(5, 45), "other": [0.5, 2.5] * 20})
    with pytest.raises(ImpossibleEvidenceError, match="order: low < high") as caught:
        learn(table, {"order": "low < high"}).sample(1, given={"low": 30, "other": 2.5, "high": 10})
    assert caught.value.choices == {"low": 30, "high": 10}


def test_contradictory_rules_are_named():
    rules = Constraints({"p": "a", "q": "b or c", "r": "not a"})
    with pytest.raises(UnsatisfiableError, match=r"these 2 rules together:\n  p: a\n  r: not a$"):
        rules.solve({"b": True})
    explanation = rules.explain({"b": True})
    assert (explanation.possible, explanation.choices, explanation.rules) == (False, {}, ["p", "r"])


def test_only_ten_corrections_are_listed():
    names = [f"x{i}" for i in range(7)]
    explanation = Constraints(f"at_most(4, {', '.join(names)})").explain(dict.fromkeys(names, True))
    assert len({frozenset(names) for names in explanation.corrections}) == 10
    assert {len(names) for names in explanation.corrections} == {3} and len(explanation.choices) == 5


def test_patterns_are_judged_or_left_open():
    rules = Constraints({"digits": r'matches(code, "\d+") or lost', "letters": 'matches(code, "[a-z]+") or new'})
    assert rules.explain({"code": "abc", "lost": False}).rules == ["digits"]
    assert rules.options({"code": "12"})["new"] == [True]
    with pytest.raises(RuleError, match="depends on 'digits', 'letters'"):
        rules.solve({"lost": False, "new": False})
    with pytest.raises(RuleError, match="depends on 'root'"):
        Constraints({"root": "x ** 0.5 > y"}).solve()


@pytest.mark.parametrize(
    "pattern",
    [
        r"\d{3}-\d{2,4}",
        r"(?i)(ab|c+)*x?\.",
        r"^[^a-z0-9]\w+$",
        r"[]a\]-]{2}\Q.*\E",
        r"(?P<n>\pL[[:digit:]]){2,}",
        r"\p{Greek}\x41",
    ],
)
def test_drawn_text_matches_its_pattern(pattern):
    import re2

    rng = Random(0)
    texts = {drawn_text(pattern, rng) for _ in range(50)}
    assert len(texts) > 5 and all(re2.fullmatch(pattern, text) for text in texts)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_examples_obey_declarations_patterns_keys_and_warnings(suffix, tmp_path):
    rules = Constraints.parse(r"""
        integer(id) and 1 <= id <= 300 and required(id, note)
        unique(id)
        unique(login)
        unique(zip, born)
        matches(zip, "\d{4} ?[A-Z]{2}") and matches(pin, "\d{4}") and integer(pin)
        date(born, "%d/%m/%Y") and text(note) and born < 2010-01-01
        18 <= days(joined - born) / 365 and 08:30 <= opens < closes
        gift -> billing != shipping
        not gift -> billing == shipping
        net + tax == gross and net > 1000
        warn(score < 5)
    """)
    frame, path = rules.examples(300, seed=0), tmp_path / f"rows.{suffix}"
    assert sorted(frame["id"]) == list(range(1, 301)) and frame["gross"].nunique() > 200
    assert 100 < frame["gift"].sum() < 200 and frame.equals(rules.examples(300, seed=0))
    assert rules.examples(300, seed=0, output=path).facts["rows"] == 300
    for report in rules.check(frame), rules.check(path):
        assert (report.n_valid, report.n_warnings) == (300, 0)


def test_examples_at_the_edges():
    assert Constraints("a or x > 3").examples(0).shape == (0, 2)
    with pytest.raises(RuleError, match=r"Only 3 rows of 4 .* 'key'"):
        Constraints({"r": "a or b", "key": "unique(a, b)"}).examples(4, seed=0)


def test_diff_of_variables_checks_and_whole_numbers():
    assert not Constraints("a -> b").diff("not b -> not a")
    free = Constraints("a -> b", ["a", "b", "c"]).diff("a -> b")
    assert free and (free.variables, free.rules, free.lost) == ((["c"], []), ([], []), None)
    assert Constraints({"key": "unique(a)", "r": "a"}).diff({"r": "a", "w": "warn(a)"}).rules == (["key"], ["w"])
    whole = Constraints("3 <= n <= 5").diff({"r": "3 <= n <= 5", "whole": "integer(n)"})
    assert whole.rules == ([], ["whole"]) and 3 < whole.lost["n"] < 5 and whole.lost["n"] % 1 and whole.gained is None


def test_or_and_not_keep_kinds_and_shared_checks():
    one = Constraints(["integer(n) and n > 5 and required(n)", "unique(n)", "warn(n < 9)"])
    both = one | ["required(n) and n < 2", "unique(n)"]
    assert both.equivalent(["integer(n) and required(n) and (n > 5 or n < 2)", "unique(n)"])
    assert (~one).equivalent("integer(n) and n <= 5") and Constraints.parse((~one).to_text()).equivalent(~one)
    assert ("a" | Constraints("b")).count() == 3 and (~Constraints([], ["a"])).count() == 0


def test_a_search_heeds_its_budget_and_an_optimum_carries_its_best_row():
    rules = pigeons(24, budget=Budget(seconds=1.5))
    with pytest.raises(BudgetError, match=r"The search needs more than its budget of 1\.5 s"):
        rules.explain({"excused": False})
    names = [f"x{i}" for i in range(300)]
    rng = Random(0)
    graph = [f"{one} or {other}" for one, other in combinations(names, 2) if rng.random() < 0.03]
    cover = Constraints(graph, budget=Budget(seconds=2))
    with pytest.raises(BudgetError, match="No row was proved to be the best") as caught:
        cover.solve(minimize=dict.fromkeys(cover.variables, 1))
    assert cover.check([caught.value.row]).n_valid == 1


@pytest.mark.parametrize("is_arithmetic", [False, True])
def test_ctrl_c_stops_a_search_and_leaves_the_rules_usable(is_arithmetic):
    distinct = [f"excused or x{i} != x{j}" for i, j in combinations(range(16), 2)]
    ranges = [f"integer(x{i}) and 1 <= x{i} <= 15" for i in range(16)]
    rules = Constraints(distinct + ranges) if is_arithmetic else pigeons(20)
    timer = threading.Timer(1.5, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        rules.explain({"excused": False})
    assert rules.explain({"excused": True}).possible


def test_a_compression_prints_its_primes(examples):
    expanded = PSDD.expanded(Constraints.read(examples / "courses.rules"), Vtree.from_nested((("L", "K"), ("P", "A"))))
    (step,) = expanded.compressions()
    first, second, sub = re.findall(r"\[(.*?)\]", repr(pickle.loads(pickle.dumps(step))))
    assert (first, second) == ("L and not K", "L and K") and Constraints(sub).equivalent("A -> P")


def test_known_answers(shared_data):
    pc = Constraints.read(shared_data / "uvl" / "pc-richmond.dimacs")
    assert pc.solve(minimize=shared_data / "uvl" / "pc-richmond-prices.csv").value == 841.9
    assert pc.counts()["PC RICHMOND F"] == pc.count() == 3326549945784326553600
    options = list(Constraints.read(shared_data / "feature-models" / "embtoolkit.dimacs").options().values())
    assert (options.count([True]), options.count([False])) == (91, 236)
    hard = Constraints.read(shared_data / "feature-models" / "decisionmaking.dimacs")
    assert hard.check([row := hard.solve()]).ok and all(row[name] in own for name, own in hard.options().items())
    assert hard.check(hard.examples(20, seed=0)).ok and not hard._compiled.is_compiled


@pytest.mark.parametrize("text", ["not turbo and turbo", "turbo and not turbo", "radio and not turbo and (turbo)"])
def test_choices_that_contradict_each_other(text):
    explanation = CAR.explain(text)
    assert not explanation.possible and len(explanation.choices) == 2 and not explanation.rules


@pytest.mark.parametrize(
    "rule",
    [
        "d != 0001-01-01",
        "d <= 2030-01-01 or d >= 9999-01-01",
        "d > 9999-12-01",
        "x in {1234567890123456789, 1234567890123456791}",
        "integer(x) and x == 10**18 + 1",
        "x > 1e308",
        "date(a, b) and days(b - a) <= 30 and a <= 9999-12-30",
        "date(a, b) and 0 <= days(b - a) <= 30 and b >= 0001-01-01",
        'matches(e, "[a-z]+@[a-z]+[.][a-z]+") and matches(e, ".*[.]com")',
        's != t and matches(s, "a|b") and matches(t, "a|b")',
        's == t and t == u and matches(s, "[a-c]{2}") and matches(u, ".c")',
    ],
)
def test_extreme_values_and_several_patterns(rule):
    rules = Constraints(rule)
    assert rules.check(rules.examples(30, seed=0)).n_valid == 30 and rules.check([rules.solve()]).n_valid == 1
    assert all(rules.options().values())


@pytest.mark.parametrize(
    "rule", ["d > 2020-01-01 and days(e - d) > 5000000", "x >= 1e17 and y == x + 0.5", "duration(w) and days(w) > 1e9"]
)
def test_a_row_that_python_cannot_hold_is_refused(rule):
    with pytest.raises(TooLargeError):
        Constraints(rule).solve()


def test_columns_of_text_that_are_compared_share_their_values_and_patterns():
    rules = Constraints('s == t and matches(s, "[0-9]{3}")')
    assert not rules.explain({"t": "abc"}).possible and rules.explain({"t": "123"}).possible
    assert (rules & 't in {"abc", "123"}').options() == {"s": ["123"], "t": ["123"]}
    with pytest.raises(RuleError, match="depends on"):
        Constraints('s != t and matches(s, "a") and matches(t, "a")').explain({})


def test_answers_can_be_given_back():
    for rule in (
        "total == 3 * unit and total == 10",
        "integer(x) and 0 <= x <= 3 and y == x / 3",
        "x * y == 6 and x > 0",
    ):
        rules = Constraints(rule)
        assert all(rules.explain({name: value}) for name, values in rules.options().items() for value in values)
        assert rules.explain(rules.solve())
    assert Constraints("x == 0.1 and y == x + 0.2").solve({"y": 0.1 + 0.2})["y"] == 0.3


def test_objectives_on_dates_and_times():
    rules = Constraints("2020-01-01 <= a <= b <= 2020-01-31 and 08:00 <= s <= t <= 17:00")
    assert rules.solve(maximize="a").value == dt.date(2020, 1, 31) and rules.solve(maximize="days(b - a)").value == 30
    assert rules.solve(minimize="max(a, b)").value == dt.date(2020, 1, 1)
    assert rules.solve(maximize="t - s").value == dt.timedelta(hours=9)
    assert Constraints("a and b").solve(minimize={"a": 10**400, "b": 1}).value == 10**400 + 1


def test_keys_get_finer_values_and_each_warning_is_heeded_if_it_can_be():
    for rule in "0 <= x <= 1", "08:00 <= x <= 09:00", "integer(x) and 1 <= x <= 100\nwarn(x > 50)":
        assert Constraints.parse(f"unique(x)\n{rule}").examples(90, seed=0)["x"].is_unique
    assert (Constraints(["warn(y > 5)", "warn(x > 5)", "y < 3"]).examples(50, seed=0)["x"] > 5).all()

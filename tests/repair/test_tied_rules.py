"""Checking and repairing under rules across columns. Random linear rules are in checking/test_theory_oracle.py."""

import pandas as pd
import pytest

from psddlogic import BudgetError, Constraints, RuleError, UnsatisfiableError, learn, read_table
from psddlogic.checking.theory import questions, smt
from psddlogic.cli.main import main
from psddlogic.repair import localisation


@pytest.fixture(params=["arrays", "Z3"], autouse=True)
def method(request, monkeypatch):
    if request.param == "Z3":
        monkeypatch.setattr(questions, "MOST_INEQUALITIES", 0)


def changes(rules, data, **options):
    rules = Constraints.parse(rules)
    repair = rules.repair(pd.DataFrame(data), **options)
    invalid = rules.check(repair.data).status == "invalid"
    assert invalid[invalid].index.tolist() == repair.unrepaired
    found = repair.changes
    return list(zip(found["column"], found["new"].where(found["allowed"].isna(), found["allowed"]), strict=True))


def statuses(rules, data):
    return Constraints.parse(rules).check(pd.DataFrame(data)).status.tolist()


@pytest.mark.parametrize(
    ("rules", "row", "locked", "expected"),
    [
        ("a + b == c", {"a": 0.1, "b": 0.2, "c": 1.0}, "ab", [("c", 0.3)]),
        ("a + b == c", {"a": 1e12, "b": 0.01, "c": 1e12}, "ab", [("c", 1000000000000.01)]),
        ("a + b == c", {"a": 10**18, "b": 2, "c": 10**18 + 1}, "ab", [("c", "1000000000000000002")]),
        ("a + b == c", {"a": 1, "b": "x", "c": 3}, "", [("b", "2")]),
        ("3 * a == b", {"a": 1, "b": 10}, "b", [("a", 10 / 3)]),
        ("3 * a == b\ninteger(a)", {"a": 1, "b": 10}, "b", []),
        ("2 * a < b\ninteger(a)", {"a": 9, "b": 10}, "b", [("a", "<= 4")]),
        ("0.1 * a + b <= 0.3\n2 * a + 0.5 * b > 3\ninteger(b)", {"a": 1, "b": None}, "", [("a", "> 1.5")]),
        ("2 * abs(p - 0.1 * a) == a\nboolean(p)\na > 0", {"a": 2.0, "p": None}, "", [("a", 5 / 3)]),
        ("a + b > c\na + b < 0\n(a > b) <= 5", {"a": None, "b": None, "c": 1}, "", [("c", "< 0")]),
        ("a * b == c", {"a": 1.1, "b": 3, "c": 7.0}, "", [("c", 3.3)]),
        ("a * b == c\nc <= 5", {"a": 2, "b": 3, "c": 7}, "ab", []),
        ("a * b == c\ninteger(c)", {"a": 0.5, "b": 3, "c": 7}, "ab", []),
        ("a + b == c\nc / n < 5", {"a": 50, "b": 50, "c": 4, "n": 1}, "abn", []),
        ("a + b == c\nr: matches(c, '[0-9]{2}')", {"a": 100, "b": 100, "c": 20}, "ab", [("c", "200, subject to 'r'")]),
        ("r: a / b < 2\nb > 0", {"a": 1, "b": 0}, "", [("b", "> 0, subject to 'r'")]),
        ("a == b", {"a": "NL", "b": "FR"}, "a", [("b", "NL")]),
        ("a != b\nb in {'x', 'y', 'z'}", {"a": "x", "b": "x"}, "a", [("b", '"y" or "z"')]),
        ("a != b", {"a": "x", "b": "x"}, "a", [("b", 'any value but "x"')]),
        ("r: matches(a, '[0-9]{4}')", {"a": "12"}, "", [("a", "any value, subject to 'r'")]),
        ("days(b - a) == 7", {"a": "2020-02-25", "b": "2020-02-01"}, "a", [("b", "2020-03-03")]),
        ("a <= b", {"a": "2020-03-01", "b": "2020-02-01"}, "b", [("a", "<= 2020-02-01")]),
        ("a + b == c\nnot blank(c)", {"a": 1, "b": 2, "c": None}, "", [("c", 3)]),
        ("a + b == c\nnot blank(c)", {"a": None, "b": 2, "c": None}, "", []),
        ("a < b\np -> q", {"a": 2, "b": 1, "p": True, "q": False}, "bp", [("a", "< 1"), ("q", True)]),
        ("a < b\np -> q", {"a": 2, "b": 1, "p": True, "q": False}, "abp", []),
        ("s in {'married', 'single'}\ns == 'single' -> a < b", {"s": "maried", "a": 1, "b": 2}, "", [("s", "married")]),
    ],
)
def test_a_cell_gets_its_only_value_or_else_its_range(rules, row, locked, expected):
    assert changes(rules, [row], locked=list(locked)) == expected


def test_a_cent_counts_in_large_sums():
    data = {"a": 3000000000000.01, "b": [0.01, 0.01, 0.02], "c": [3000000000000.02, 3000000000000.03, 3000000000000.03]}
    assert statuses("a + b == c", data) == ["valid", "invalid", "valid"]


@pytest.mark.parametrize("rule", ["c == 0.3", "2 * c <= 0.6", "not c > 0.3", "c in {0.3, 1}"])
@pytest.mark.parametrize("form", [float, repr, lambda number: f" {number!r}"])
def test_a_computed_cell_meets_a_threshold(rule, form):
    assert statuses(rule, {"c": [form(0.1 + 0.2), form(0.30000000000001)]}) == ["valid", "invalid"]
    assert Constraints(rule).restrict({"c": 0.1 + 0.2}).is_satisfiable()


def test_rounding_never_decides_with_missing_cells():
    rules = "a + b == c\nb >= 0.2"
    assert statuses(rules, {"a": [0.1, 0.1], "b": None, "c": [0.3, 0.29999999]}) == ["undecided", "invalid"]
    long = {"a": [10**18] * 2, "b": None, "c": [10**18 + 1, 10**18]}
    assert statuses(rules, long) == ["undecided", "invalid"]


def test_a_real_that_equals_a_sum_of_unbounded_whole_numbers_is_whole():
    rules = "w >= 0.2 and w < 1\nx + y - w == z\ninteger(x, y)"
    assert statuses(rules, {"w": None, "x": None, "y": None, "z": [5, 5.5]}) == ["invalid", "undecided"]


def test_times_in_different_zones_meet_as_instants_across_a_missing_one():
    def times(texts, zone):
        return pd.to_datetime(texts).tz_localize(zone)

    data = {
        "a": times(["2020-03-01 12:00", "2020-03-01 15:00"], "UTC"),
        "b": times([None, None], "UTC"),
        "c": times(["2020-03-01 09:00"] * 2, "America/New_York"),
    }
    assert statuses("a <= b\nb <= c", data) == ["undecided", "invalid"]


def test_rows_that_repeat_a_key_are_left_and_keys_never_change():
    rules, data = "unique(id)\nid > 0\na < b", {"id": [1, 1, 2, -1], "a": [2, 1, 2, 1], "b": [1, 2, 1, 2]}
    assert Constraints.parse(rules).repair(data).unrepaired == [0, 1, 3]
    assert changes(rules, data, locked=["b"], costs={"id": 1}) == [("a", "< 1")]


def test_a_model_fills_a_named_value_that_may_not_be_empty():
    model = learn(pd.DataFrame({"size": ["small", "large"] * 50, "chain": [False, True] * 50}))
    rules = "size in {'small', 'large'} and not blank(size)\nsize == 'large' -> a < b"
    data = {"size": [None] * 3, "chain": [False, True, True], "a": [1, 1, 3], "b": 2}
    assert changes(rules, data) == [("size", "small")]
    assert changes(rules, data, model=model) == [("size", "small"), ("size", "large"), ("size", "small")]


def test_files_dask_and_the_command_agree_with_a_frame(tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    text = "unique(id)\na + b == c\nb >= 0\nstart <= end"
    frame = pd.DataFrame(
        {
            "id": [1, 2, 3, 4, 5, 1],
            "a": [1, 1, 5, 1, 1, 1],
            "b": [2, 2, None, 2, None, 2],
            "c": [3, 4, 4, 3, 9, 7],
            "start": ["01/02/2020"] * 5 + ["31/01/2020"],
            "end": ["02/02/2020", "02/02/2020", "02/02/2020", "02/01/2020", None, "28/02/2020"],
        }
    )
    rules, path = Constraints.parse(text), tmp_path / "returns.csv"
    frame.to_csv(path, index=False)
    for data in frame, path, read_table(path), dd.from_pandas(frame, npartitions=3):
        assert rules.check(data).status.tolist() == ["invalid"] * 4 + ["undecided", "invalid"]
        repair = rules.repair(data, locked=["a", "b", "start"])
        assert repair.unrepaired == [0, 5]
        assert repair.changes["allowed"].tolist() == [None, ">= 5", ">= 2020-02-01"]
    (tmp_path / "returns.rules").write_text(text)
    command = ["repair", tmp_path / "returns.rules", path, "-o", tmp_path / "out.csv", "--lock", "a", "--lock", "b"]
    assert main(list(map(str, command))) == 1
    assert pd.read_csv(tmp_path / "out.csv")["c"].fillna(-1).tolist() == [3, 3, -1, 3, 9, 7]


def test_contradictory_rules_are_refused():
    with pytest.raises(UnsatisfiableError):
        changes("a < b\nb < a", {"a": [1], "b": [2]})


@pytest.mark.parametrize(
    ("rules", "event", "expected"),
    [
        ("a < b\nb < c", "a < c", True),
        ("a < b", "a <= b - 1", False),
        ("a < b\ninteger(a, b)", "a <= b - 1", True),
        ("a * b > 0\na > 0", "b > 0", True),
        ("a * b > 0", "b > 0", False),
        ("matches(z, 'x+') or a < b", "a < b", False),
    ],
)
def test_entailment(rules, event, expected):
    assert Constraints.parse(rules).entails(event) is expected


def test_what_depends_on_the_meaning_of_patterns_is_not_guessed():
    with pytest.raises(RuleError, match="pattern"):
        Constraints.parse("matches(a, 'x+') and matches(a, 'y+')").is_satisfiable()


def test_a_solver_out_of_budget_raises(monkeypatch):
    rules, data = "a + b == c\na - b == d\na >= 0\nb >= 0", {"a": [None], "b": [None], "c": [1], "d": [5]}
    monkeypatch.setattr(localisation, "MOST_ROUNDS", 1)
    with pytest.raises(BudgetError, match="sets of cells"):
        changes(rules, data)
    monkeypatch.setattr(smt, "MOST_STEPS", 1)
    monkeypatch.setattr(questions, "MOST_INEQUALITIES", 0)
    with pytest.raises(BudgetError, match="SMT"):
        statuses(rules, data)

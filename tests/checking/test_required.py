"""An empty cell breaks the rule that requires it, and is missing to all others."""

import numpy as np
import pandas as pd
import pytest
from sympy import Symbol

from psddlogic import Blank, Constraints, InvalidRowsError, InvalidRowsWarning, Required, RuleError, learn

OTHERS = {"sign": "tax >= 0", "sum": "net + tax == gross", "cap": "gross < 100"}
BILLS = {"net": [10, 20, 30, 90, 5], "tax": [2, None, "much", None, -1], "gross": [12, 24, 33, 150, 4]}


@pytest.mark.parametrize(
    "need",
    [
        "required(tax)",
        "not blank(tax)",
        "required(net, tax)",
        "not (blank(net) or blank(tax))",
        "net > 0 and not blank(tax)",
        Required("tax"),
        ~Blank("tax"),
    ],
)
def test_only_the_rule_that_requires_a_cell_is_blamed_for_its_absence(need):
    report = Constraints({"need": need, **OTHERS}).check(BILLS)
    assert report.violations[["row", "rule"]].to_numpy().tolist() == [
        [1, "need"],
        [2, "tax is a number"],
        [3, "need"],
        [3, "cap"],
        [4, "sign"],
    ]


@pytest.mark.parametrize("cells", [[True, None], ["red", " "], [1.5, np.nan], [pd.Timestamp(0), pd.NaT]])
def test_a_column_of_any_kind_can_be_required(cells):
    assert Constraints("required(x)").check({"x": cells}).status.tolist() == ["valid", "invalid"]


def test_a_row_that_lacks_a_required_cell_is_not_also_blamed_jointly():
    rules = Constraints({"need": "required(a)", "one": "a -> b", "other": "not a -> b"})
    assert rules.check({"a": [None], "b": [False]}).violations["rule"].tolist() == ["need"]


def test_a_warning_can_ask_for_a_cell():
    report = Constraints(["x > 0", "warn(not blank(x))"]).check({"x": [None, 1]})
    assert report.status.tolist() == ["undecided", "valid"]
    assert report.warnings["row"].tolist() == [0]


def test_questions_to_the_rules_know_what_is_required():
    rules = Constraints([Required("x"), Symbol("x") > 0])
    assert rules.count() == 1
    assert rules.entails("not blank(x)") and not rules.entails("blank(x)")
    assert Constraints(["required(x, y)", "x > 0"]).project(["x"]).equivalent(["required(x)", "x > 0"])
    assert not Constraints(["required(x)", "a", "a -> blank(x)"]).is_satisfiable()
    assert Constraints(["required(x, z)", "not blank(y)", "y >= 0"]).lint().ok


def test_it_stands_at_the_top_of_a_rule():
    with pytest.raises(RuleError, match=r"write not blank\(column\)"):
        Constraints("a -> required(x)")


@pytest.mark.parametrize("rule", ["x is null", "x is not null", "a -> x IS NOT NULL"])
def test_the_wording_of_sql_is_pointed_to_blank(rule):
    with pytest.raises(RuleError, match=r"not blank\(x\)"):
        Constraints(rule)


@pytest.mark.parametrize("more", ["x >= 0", "x <= y"])
def test_a_model_refuses_rows_that_lack_a_required_cell_and_can_fill_it(more):
    table = pd.DataFrame({"x": np.arange(200.0) % 40, "y": np.arange(200.0) % 7 + 50})
    table.loc[3, "x"] = None
    rules = Constraints({"need": "required(x)", "more": more})
    with pytest.raises(InvalidRowsError, match=r"row 3 of the data: 'need'"):
        learn(table, rules)
    with pytest.warns(InvalidRowsWarning, match="Dropped 1 of 200"):
        model = learn(table, rules, on_invalid="drop")
    with pytest.raises(InvalidRowsError, match="'need'"):
        model.fit(table)
    assert rules.check(model.impute(table)).n_valid == 200
    assert rules.check(model.sample(100, seed=0)).n_valid == 100

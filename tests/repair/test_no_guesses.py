"""A repair writes no guess, says what each new cell rests on, and refuses to empty a column."""

import math

import numpy as np
import pandas as pd
import pytest

from psddlogic import Constraints, DataError, RuleError, learn

ONLY, NEAR, MODEL = "the only valid value", "a near spelling", "the model's choice"
SKIPPED, UNKNOWN = "it must be empty", "its value is not known"
# Rules that tie `x` to a comparison between columns take another way through the code.
TIES = ["", 'x == "never" -> low < high']


def changes(rules, row, tie="", **options):
    rows = row if isinstance(row, list) else [row]
    rules = Constraints.parse(f"{rules}\n{tie}")
    repair = rules.repair([{**row, "low": 1, "high": 2} for row in rows], **options)
    assert np.flatnonzero(rules.check(repair.data).status == "invalid").tolist() == repair.unrepaired
    return [tuple(change) for change in repair.changes[["column", "new", "why"]].to_numpy()]


@pytest.mark.parametrize("tie", TIES)
@pytest.mark.parametrize(
    ("rules", "cell", "expected"),
    [
        ('x in {"oak", "birch"}', "willow", [("x", None, UNKNOWN)]),
        ('x in {"oak", "birch"} and x != "oak"', "willow", [("x", "birch", ONLY)]),
        ('x in {"oak", "birch"}', "brich", [("x", "birch", NEAR)]),
        ('x in {"June", "Jane"}', "Jine", [("x", None, UNKNOWN)]),
        (
            'x in {"Jose", "José ", "Josh"} and x != "Jose"',
            "Jos\N{LATIN SMALL LETTER O WITH ACUTE}",
            [("x", None, UNKNOWN)],
        ),
        ('blank(x) or x == "oak"', "willow", [("x", None, UNKNOWN)]),
        ('blank(x) or x == "birch"', "birchh", [("x", "birch", NEAR)]),
        ('blank(x) or x == "oak" and false', "oak", [("x", None, SKIPPED)]),
        ('required(x) and x in {"oak", "birch"}', "willow", []),
        ('required(x) and x in {"oak", "birch"}', None, []),
        ('required(x) and x == "oak"', None, [("x", "oak", ONLY)]),
    ],
)
def test_a_category_is_written_only_with_a_reason(rules, cell, expected, tie):
    assert changes(rules, {"x": cell}, tie) == expected


@pytest.mark.parametrize("tie", TIES)
def test_a_dearer_cell_changes_where_the_cheapest_would_be_a_guess(tie):
    rules = 'required(x) and x in {"oak", "birch", "fir"}\nbroad -> x != "fir"'
    assert changes(rules, {"x": "fir", "broad": True}, tie, costs={"broad": 5}) == [("broad", False, ONLY)]


@pytest.mark.parametrize("tie", TIES)
def test_a_model_chooses_only_among_values_that_it_knows(tie):
    rules = 'required(x) and x in {"oak", "birch"}'
    knowing, coarse, lacking = (
        learn(pd.DataFrame(table * 20))
        for table in (
            [{"x": "oak"}, {"x": "birch"}, {"x": "birch"}],
            [{"x": "elm"}, {"x": "ash"}],
            [{"y": 0}, {"y": 1}],
        )
    )
    assert changes(rules, {"x": "willow"}, tie, model=knowing) == [("x", "birch", MODEL)]
    assert (
        changes(rules, {"x": "willow"}, tie, model=coarse) == changes(rules, {"x": "willow"}, tie, model=lacking) == []
    )


@pytest.mark.parametrize("others", [["OPEN", "open"], ["OPEN", "OPEN"], [" Open"]])
def test_a_near_spelling_takes_the_letter_case_of_the_rule(others):
    repair = Constraints('state in {"open", "closed"}').repair({"state": ["opne", *others]})
    assert repair.data["state"].tolist() == ["open", *others]


@pytest.mark.parametrize("tie", ["", "litres < high"])
@pytest.mark.parametrize(
    "skip",
    [
        'drives == "no" -> blank(litres)',
        'not blank(litres) -> drives == "yes"',
        'blank(litres) or blank(drives) or drives == "yes"',
        'drives == "yes" <-> not blank(litres)',
    ],
)
@pytest.mark.parametrize("answers", ['drives in {"yes", "no"}', 'blank(drives) or drives in {"yes", "no"}'])
def test_a_stray_answer_is_emptied_before_the_answer_that_skips_it(answers, skip, tie):
    rules = Constraints.parse(
        f'{answers}\n{skip}\nadult == "no" -> blank(drives) or true\n' + (tie and f"blank(litres) or {tie}")
    )
    repair = rules.repair([{"adult": "yes", "drives": "no", "litres": 1, "high": 2}])
    assert repair.changes[["column", "new", "why", "or_instead"]].to_numpy().tolist() == [
        ["litres", None, SKIPPED, ["drives"]]
    ]


def test_of_nested_skips_the_innermost_answer_goes():
    rules = 'a == "no" -> blank(z)\nz == "no" -> blank(m)\nm == "no" -> blank(b)'
    assert changes(rules, {"a": "yes", "z": "yes", "m": "no", "b": 3}) == [("b", None, SKIPPED)]
    assert changes(rules, {"a": "yes", "z": "no", "m": "yes", "b": None}) == [("m", None, SKIPPED)]


def test_a_blank_filter_is_filled_before_its_answer_is_emptied():
    rules = 'not blank(litres) -> drives == "yes"\nblank(drives) or drives in {"yes", "no"}'
    assert changes(rules, {"drives": None, "litres": 1}) == [("drives", "yes", ONLY)]


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize(
    ("good", "bad"), [("5", "unknown"), ("5", "inf"), ("2020-02-01", "2020-02-30"), ("Leeds", "#REF!"), ("Leeds", "?")]
)
def test_an_unreadable_or_impossible_value_is_never_copied(good, bad, order):
    rows = [{"a": good, "b": good}] * 3 + [dict(zip(order, (good, bad), strict=True))]
    assert changes("a == b", rows) == [(order[1], good, ONLY)]
    assert changes("a == b", rows, locked=[order[1]]) == []


@pytest.mark.parametrize("rule", ["a + b == c", "a * b == c"])
def test_nothing_is_worked_out_from_an_infinite_cell(rule):
    repair = Constraints(rule).repair([{"a": math.inf, "b": 2.0, "c": 6.0}], costs={"a": 9})
    assert repair.data["a"].tolist() != [math.inf] or not np.isfinite(repair.changes["new"].astype(float)).any()
    assert not np.isinf(repair.changes["new"].astype(float)).any()


def test_a_named_day_is_written_only_in_a_column_of_days():
    assert changes("t == 2020-01-31", {"t": "2020-02-01"}) == [("t", "2020-01-31", ONLY)]
    assert changes("t == 2020-01-31", {"t": "2020-02-01 09:30"}) == [("t", None, UNKNOWN)]


def test_alternatives_are_named_as_the_table_names_them():
    repair = Constraints("net + tax == gross").repair(
        [{"Net": 1, "TAX ": 2, "Gross": 4}], costs={"gross": 0.5, "tax": 0.5}
    )
    assert {*repair.changes["column"], *repair.changes["or_instead"][0]} == {"TAX ", "Gross"}
    assert "or instead change" in str(repair)


HEIGHTS = pd.DataFrame({"cm": np.arange(150.0, 190.0), "door": 2.1, "kind": "a"})


@pytest.mark.parametrize(
    ("rule", "table"),
    [
        ("cm < 2.5", HEIGHTS),
        ("cm < 2.5", HEIGHTS[:3]),
        ("cm < 170", HEIGHTS),
        ("cm < door", HEIGHTS),
        ('matches(cm, "x")', HEIGHTS),
        ("cm == 2", HEIGHTS),
        ("cm", HEIGHTS),
        ("cm == 2 * door", HEIGHTS.assign(cm="4 m 20")),
        ('kind == "a" -> blank(cm)', HEIGHTS),
        ('cm in {"tall", "short"}', HEIGHTS),
        ("door - cm >= 0", HEIGHTS.assign(cm="tall")[:3]),
        ("cm < 2.5", pd.concat([HEIGHTS.assign(cm=None)] * 5 + [HEIGHTS])),
    ],
)
def test_emptying_much_of_a_column_is_refused_unless_it_has_a_cost(rule, table):
    with pytest.raises(DataError, match=r"Repair would erase .* of 'cm'"):
        Constraints(rule).repair(table, locked=["door", "kind"])
    assert Constraints(rule).repair(table, locked=["door", "kind"], costs={"cm": 1}).ok


def test_fewer_slips_and_worked_out_values_are_not_refused():
    assert len(Constraints("cm < 171").repair(HEIGHTS).changes) == 19
    assert len(Constraints("100 * door == cm").repair(HEIGHTS, locked=["cm"]).changes) == 40


@pytest.mark.parametrize("rule", ["cm < 2.5", "cm < door", "cm < 2.5 and door > 0"])
def test_learning_refuses_such_a_repair_too(rule):
    with pytest.raises(DataError, match="Repair would erase"):
        learn(HEIGHTS, rule, on_invalid="repair")


@pytest.mark.parametrize("tie", TIES)
def test_a_typo_is_not_made_another_answer_to_excuse_a_stray_one(tie):
    rules = 'x in {"Male", "Female"}\nx == "Male" -> blank(weeks)'
    assert changes(rules, {"x": "Malee", "weeks": 12}, tie) == [("weeks", None, SKIPPED), ("x", "Male", NEAR)]


@pytest.mark.parametrize("rule", ["a == b", "b == a"])
@pytest.mark.parametrize("names", ["ab", "ba"])
def test_a_cell_that_meets_its_pattern_is_kept(rule, names):
    row = dict(zip(names, ("NL", "xx1"), strict=True))
    assert changes(f'{rule}\nmatches({names[0]}, "[A-Z]{{2}}")', row) == [(names[1], "NL", ONLY)]


def test_a_common_value_is_no_typo():
    with pytest.raises(RuleError, match="misspelt"):
        Constraints('c in {"Iceland", "Norway"}').repair({"c": ["Ireland"] * 30 + ["Iceland"] * 40})


def test_a_model_does_not_replace_a_whole_column():
    model = learn(pd.DataFrame({"cm": np.linspace(1.5, 2, 60)}))
    with pytest.raises(DataError, match="Repair would erase 40 of the 40"):
        Constraints("required(cm) and cm < 2.5").repair(HEIGHTS, model=model)

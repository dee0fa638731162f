"""Declarations, and the times and durations in rules."""

import pickle
from datetime import time, timedelta
from itertools import combinations, product
from pathlib import Path

import pytest
from sympy import symbols

from psddlogic import PSDD, Constraints, IsDate, Minutes, RuleError, Time, load
from psddlogic.columns.column import Declaration
from psddlogic.logic.parser import parse_formula
from psddlogic.logic.text import to_text

KINDS = {
    "boolean": ("boolean", "number"),
    "integer": ("numeric", "number"),
    "number": ("numeric", "number"),
    "category": ("categorical", "number"),
    "text": ("categorical", "number"),
    "identifier": ("categorical", "number"),
    "date": ("numeric", "date"),
    "time": ("numeric", "time"),
    "duration": ("numeric", "duration"),
}
SHOP = "08:30 <= opens < closes and minutes(closes - opens) >= 45"
RULES = [
    *(f"{kind}(a, b) and exact(a) and optional(b, c)" for kind in KINDS),
    'date(a, b, "%m/%d/%y") and a >= 2020-01-01',
    "category(a) and a in {1, 2}",
    "a in {08:30, 25:10:00.5}",
    "duration(a) and -01:00 <= a and hours(a) < 2 and a != 0",
    "08:30 <= a < 17:00 and seconds(b) > 5",
]


def columns(rules):
    return dict((Constraints(rules) if isinstance(rules, str | list) else rules)._compiled.schema.by_name)


@pytest.mark.parametrize("kind", KINDS)
def test_a_declaration_gives_its_columns_their_kind(kind):
    found = columns(f"{kind}(a, b) and exact(a) and optional(b, c)")
    assert [(found[name].kind, found[name].scale) for name in "ab"] == [KINDS[kind]] * 2
    assert found["a"].declared == Declaration(kind, exact=True)
    assert found["b"].declared == Declaration(kind, optional=True)
    assert (found["c"].kind, found["c"].categories, found["c"].declared.kind) == ("categorical", (), None)


@pytest.mark.parametrize(("rule", "kind"), [("a", "boolean"), ("a > 1", "numeric"), ("a < 08:30", "numeric")])
def test_exact_and_optional_leave_the_kind_open(rule, kind):
    column = columns(Constraints("exact(a) and optional(a)") & rule)["a"]
    assert (column.kind, column.declared) == (kind, Declaration(None, None, True, True))


@pytest.mark.parametrize("text", RULES)
def test_every_form_of_the_rules_has_the_same_columns(text, tmp_path):
    rules = Constraints(text)
    assert to_text(parse_formula(printed := to_text(parse_formula(text)))) == printed
    rules.write(tmp_path / "a.rules")
    rules.project(["a"]).write(tmp_path / "projected.rules")
    PSDD.compressed(rules).save(tmp_path / "a.model")
    expressions = [pickle.loads(pickle.dumps(rule)).func(*rule.args) for rule in rules.rules.values()]
    saved = load(tmp_path / "a.model").constraints
    for same in Constraints.read(tmp_path / "a.rules"), Constraints(expressions), saved, rules & saved:
        assert columns(same) == columns(rules)
        assert same.equivalent(rules)
    assert columns(Constraints.read(tmp_path / "projected.rules") & "z")["a"] == columns(rules)["a"]


def test_columns_without_a_declaration_are_written_without_one(tmp_path):
    rules = Constraints("z -> a < 08:30 and hours(b) < 1 and c < d and y and hours(e) < hours(f) and g < a")
    (rest := rules.restrict({"z": False})).write(tmp_path / "a.rules")
    assert columns(Constraints.read(tmp_path / "a.rules")) == columns(rest)


def test_restricting_keeps_the_format_of_the_other_columns():
    rest = Constraints('date(a, b, "%d.%m.%Y")').restrict({"a": "2020-01-01"})
    assert list(rest.rules.values()) == [IsDate("b", format="%d.%m.%Y")]


@pytest.mark.parametrize("pair", list(combinations(KINDS, 2)))
def test_a_column_has_one_kind(pair):
    rules = {kind: f"{kind}(a)" for kind in pair}
    if pair in [("boolean", "integer"), ("integer", "number")]:
        assert columns(Constraints(rules))["a"].declared.kind == pair[0]
        return
    with pytest.raises(RuleError, match=f"Rules '{pair[0]}' and '{pair[1]}': 'a' is declared both"):
        Constraints(rules)
    with pytest.raises(RuleError, match="declared both"):
        Constraints(f"{pair[1]}(a)") & Constraints(f"{pair[0]}(a)")


def test_the_numbers_of_a_category_are_labels():
    for rules in Constraints("category(zip) and zip in {1, 2139}"), Constraints("zip in {1, 2139}") & "category(zip)":
        assert columns(rules)["zip"].categories == ("1", "2139")
        assert rules.equivalent('category(zip) and (zip == "1" or zip == 2139)')
        assert rules.count() == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("category(a) and a < 3", "declared category, so it cannot be ordered"),
        ("text(a) and a + 1 == b", "declared text, so it cannot be ordered or used in arithmetic"),
        ("identifier(a) and a < b", "declared identifier"),
        ("category(a) and a", "true or false"),
        ("category(a) and duration(b) and a == b", "the numeric 'b'"),
        ("number(a) and a", "not Boolean"),
        ('number(a) and a == "x"', "never 'x'"),
        ("number(a) and a < 08:30", "cannot be used as a time"),
        ("date(a) and a > 3", "only with dates"),
        ("date(a) and a > 08:30", "only with a date"),
        ("time(a) and a > 2020-01-01", "cannot meet a date"),
        ("time(a) and a > 8", "only with times"),
        ("time(a) and hours(a) > 8", "only the difference"),
        ("time(a, b) and a + b < 20:00", "cannot be added"),
        ("time(a, b) and b - a < 45", "as a time and as a number"),
        ("time(a) and duration(b) and a < b", "only with a time"),
        ("duration(a) and a < 30", "only with durations"),
        ("duration(a, b) and a + b < 30", "as a duration and as a number"),
        ("01:00 < 5", "cannot be used as a number"),
        ("a < 8:75", "not a time"),
        ('a < "08:30"', "without quotes"),
        ('date(a, "%d/%m")', "no year"),
        ('date(a, "dd/mm/yyyy")', "no year"),
        ('date(a, "%Y %Q")', "not valid"),
        ('date(a, "%Y %Y")', "twice"),
        ('date(a, "%Y", b)', r"Expected '\)'"),
        ('date(a, "%Y") and date(a, "%y")', "two formats"),
        ('time(a, "%H")', "Expected a variable"),
        ("b or text(a)", r"text\(...\) must stand alone"),
    ],
)
def test_misuse_is_refused(text, message):
    with pytest.raises(RuleError, match=message):
        Constraints(text)


@pytest.mark.parametrize("declaration", ["exact(a)", "optional(a)", 'date(a, "%Y")'])
def test_rules_that_read_a_column_differently_are_not_equivalent(declaration):
    plain = Constraints("date(a)")
    assert not plain.equivalent(plain & declaration)
    assert not (plain & declaration).equivalent(plain)
    assert (plain & declaration).equivalent(["date(a)", declaration])


def test_columns_may_have_the_names_of_functions():
    rules = Constraints('date(date) and hours < number and time < 08:30 and text == "x" and (exact -> optional)')
    assert set(rules.variables) == {"date", "hours", "number", "time", "text", "exact", "optional"}


@pytest.mark.parametrize(
    ("text", "scales"),
    [
        (SHOP, {"opens": "time", "closes": "time"}),
        ("minutes(b - a) > 3", {"a": "ordered", "b": "ordered"}),
        ("days(b - a) > 3 and b - a < 99:00", {"a": "date", "b": "date"}),
        ("hours(a) > 3 and a < 08:00 and a <= b", {"a": "duration", "b": "duration"}),
        ("hours(a + b) > 3", {"a": "duration", "b": "duration"}),
        ("duration(w) and days(w) < 1 and b - a <= w", {"w": "duration", "a": "ordered", "b": "ordered"}),
        ("date(a) and time(c) and hours(w) > 0 and a + w == b and c + 2 * w < d", {"b": "date", "d": "time"}),
        ("minutes(w) * price < 9", {"w": "duration", "price": "number"}),
    ],
)
def test_scales_are_inferred(text, scales):
    assert {name: columns(text)[name].scale for name in scales} == scales


def test_a_later_declaration_makes_times_durations():
    assert columns(Constraints("a < 01:30") & "duration(a)")["a"].scale == "duration"


def test_reasoning_about_times_agrees_with_counting_minutes():
    shop = Constraints(SHOP)
    assert not shop.lint()
    for opens, closes in product([509, 510, 600], [554, 555, 644, 645, 1510]):
        row = f"opens == {opens // 60}:{opens % 60:02} and closes == {closes // 60}:{closes % 60:02}:00"
        assert (shop & row).is_satisfiable() == (opens >= 510 and closes - opens >= 45)
    assert [finding.kind for finding in (shop & "closes < 09:00").lint()] == ["contradiction"]
    assert Constraints("08:30 <= a < 17:00 or a == 25:10").count() == 2
    assert Constraints("hours(w) <= 1.5").equivalent("seconds(w) <= 5400")


def test_the_colon_of_a_time_does_not_end_a_name():
    text = "08:30 < a\nb < 9:05\nz and 10:00 > c\nr1:18 <= n\nrule 2:19 <= n\n3: 20 <= n\nlate: a > 21:00"
    assert list(Constraints.parse(text).rules) == [
        "08:30 < a",
        "b < 09:05",
        "z and 10:00 > c",
        "r1",
        "rule 2",
        "3",
        "late",
    ]


def test_times_in_sympy():
    opens, closes = symbols("opens closes")
    rules = [opens >= Time(time(8, 30)), opens < closes, Minutes(closes - opens) >= 45]
    assert Constraints(rules).equivalent(SHOP)
    assert Time(timedelta(hours=25, minutes=10)) == Time("25:10:00")


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[1] / "data").glob("*.model")), ids=lambda p: p.stem)
def test_the_rules_of_old_models_combine_with_their_text(path):
    saved = load(path).constraints
    parsed = Constraints({name: to_text(f, 10**6) for name, f in saved._compiled.rules.formulas.items()})
    assert columns(saved & parsed) == columns(saved)
    assert all(columns(saved)[name].declared == column.declared for name, column in columns(parsed).items())


def test_a_report_words_the_time_between_dates_as_a_duration():
    stays = {"a": ["2020-01-01T08:00", "2020-01-01T08:00"], "b": ["2020-01-01T09:30", "2020-01-01T10:15"]}
    report = Constraints("date(a, b) and b - a <= 01:30").check(stays)
    assert report.status.tolist() == ["valid", "invalid"]
    assert "= 02:15, which is more than 01:30" in str(report)

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import all_rows, holds, names, random_formula

from psddlogic import Constraints, PsddLogicError, RuleError
from psddlogic.logic.parser import parse_formula
from psddlogic.logic.text import quote_name, quote_value, to_text


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a or b and c", lambda a, b, c: a or (b and c)),
        ("not a and b", lambda a, b, c: (not a) and b),
        ("a ^ b & c", lambda a, b, c: a != (b and c)),
        ("a | b xor c", lambda a, b, c: a or (b != c)),
        ("a -> b -> c", lambda a, b, c: not a or not b or c),
        ("a->b|c", lambda a, b, c: not a or b or c),
        ("a -> b <-> c", lambda a, b, c: (not a or b) == c),
        ("a <-> b <-> c", lambda a, b, c: (a == b) == c),
        ("~~(a) AND Not b", lambda a, b, c: a and not b),
        ("¬a ∧ b → c", lambda a, b, c: a or not b or c),
        ("exactly(2, a, a, b or c)", lambda a, b, c: 2 * a + (b or c) == 2),
        ("at_most(1, a, b, c) or false", lambda a, b, c: a + b + c <= 1),
        ("at_least(2, a, b, not c) and True", lambda a, b, c: a + b + (not c) >= 2),
        ("at_least(4, a, b, c)", lambda a, b, c: False),
        ("a == true and b != true  # a comment", lambda a, b, c: a and not b),
        ("a == false", lambda a, b, c: not a),
    ],
)
def test_precedence_and_spelling(text, meaning):
    rules = Constraints(text, variables=["a", "b", "c"])
    expected = [row for row in all_rows("abc") if meaning(**row)]
    assert sorted(rules.models(), key=lambda row: list(row.values())) == expected


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ('major in {"CS", "Maths",}', 2),
        ('major not in {"CS", "Maths"}', 1),
        ("major != \u201cCS\u201d or major == 'Maths'", 2),
        ('age < 18 -> status != "married"', 3),
        ("18 <= age < 65", 1),
        ("age != 3", 2),
        ("age <= 18 or age >= 18", 3),
        ("blank(age) or age >= -1.5e1", 2),
        ("not age < 18 and (blank(age) or true)", 2),
        ("x == false or blank(x)", 2),
        ('note == "a # b: c"', 1),
        ("time ≠ '9:30'", 1),
        ("time <> '9:30'", 1),
    ],
)
def test_columns_have_the_states_that_rules_tell_apart(text, count):
    assert Constraints.parse(text).count() == count


def test_odd_names():
    rules = Constraints.parse("E -> I\nS | N\nCS-101 -> Café\n`a b` <-> `x``y`\nOR or IN\n3D -> हिन्दी")
    assert set(rules.variables) == {"E", "I", "S", "N", "CS-101", "Café", "a b", "x`y", "OR", "IN", "3D", "हिन्दी"}
    assert rules.count() == 3**5 * 2


def test_rules_are_named_by_label_or_text():
    rules = Constraints.parse("# heading\n\ncore: P or L\nA -> P\nA->P\n`a: b`: K\nBob's rule : L")
    assert list(rules.rules) == ["core", "A -> P", "A -> P (2)", "a: b", "Bob's rule"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\n\nb ->", "Line 3.*end of the rule"),
        ("r: (a or b", "rule 'r'.*never closed"),
        ("a)", "never opened"),
        ("a b", "backticks"),
        ("r: a\nr: b", "already used on line 1"),
        ("x > 1,5", "decimals with a point"),
        ('x < "a"', "no order"),
        ('x == ""', "blank"),
        ('x == "a', "never closed"),
        ("atmost(1, a)", "Did you mean 'at_most'"),
        ("exactly(a, b)", "whole number"),
        ("1 -> a", "write `1`"),
        ("x > 1e999", "too large"),
        ('x == "a" or x > 2', "both with text"),
        ("x and x > 2", "boolean"),
        ("__import__('os')", "no function"),
    ],
)
def test_errors_name_their_cause(text, message):
    with pytest.raises(RuleError, match=message):
        Constraints.parse(text)


def test_depth_is_no_limit():
    text = "".join(f"(x{i} {'or' if i % 2 else 'and'} " for i in range(3000)) + "y" + ")" * 3000
    assert len(Constraints.parse(text).variables) == 3001
    assert Constraints.parse("not " * 20001 + "a").entails("not a")


@given(st.integers(0, 10**6))
def test_text_reads_back_with_the_same_meaning(seed):
    formula = random_formula(np.random.default_rng(seed), names(4), gates=4)
    again = parse_formula(to_text(formula, 10**6))
    assert all(holds(formula, row) == holds(again, row) for row in all_rows(names(4)))


@given(*[st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1).filter(str.strip)] * 2)
def test_any_name_and_value_can_be_quoted(name, value):
    assert parse_formula(f"{quote_name(name)} == {quote_value(value)}").gates[0].data == (name, (value,))


PIECES = [*"ab()`\"'{},:#<>=!~&|^-+.1 \n\\", "->", "not", " in ", "exactly(", "blank(", "true", "1e", "é", "\0"]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_parses_or_is_refused(text):
    try:
        rules = Constraints.parse(text)
    except PsddLogicError as error:
        assert str(error)
    else:
        for formula in rules._compiled.rules.formulas.values():
            assert parse_formula(to_text(formula, 10**6)).columns() == formula.columns()


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("pay in {2,750}", "Write 2750 .* 2, 750"),
        ("pay not in {90, 1,250,000.5}", "Write 1250000.5 "),
        ("pay in {100,200, 300,400}", "Write 100200 "),
        ("pay in {1,500,2,500}", "Write 1500, 2500 "),
        ("pay in {500,1,000}", "Write 500, 1000 "),
        ("pay in {100,000}", "Write 100000 "),
        ("pay in {-1,200}", "Write -1200 "),
        ("dose in {0,5, 1, 1,5}", r"Write 0\.5 "),
        ("at_most(2,000, a, b)", "Write 2000"),
        ("at_least(1, pay > 2,500, b)", "Write 2500"),
        ("pay > 12,000", "Write 12000"),
        ("knows -> F#", "`F#`"),
        ("a or part#7 or b", "`part#7`"),
        ("C#: a", "`C#`"),
        ("Rule #2: a -> b", "`Rule #2`"),
        ("a -> item #3", "`item #3`"),
        ("x > 3#4", "reads two ways"),
        ('key == "F"#', "reads two ways"),
    ],
)
def test_text_with_two_readings_is_refused_with_advice(text, advice):
    with pytest.raises(RuleError, match=advice):
        Constraints.parse(text)


@pytest.mark.parametrize("listed", ["1,2,3", "2, 750", "200,301,404", "1,2,500", "10,100,1000", "1,50", "1,2, 3"])
def test_plain_lists_of_numbers(listed):
    rules = Constraints(f"x in {{{listed}}}")
    assert [row["x"] for row in sorted(rules.models(), key=lambda row: row["x"])] == list(map(int, listed.split(",")))


def test_signs_that_read_one_way():
    rules = Constraints.parse('`C#`: `F#` #why\n(a)# b\nk == "G#" # 3\nat_most(1,100 < x, a)\nb  #12')
    assert set(rules.variables) == {"a", "b", "F#", "k", "x"} and "C#" in rules.rules


@pytest.mark.parametrize(
    ("rules", "places"),
    [
        ("a or)\nb\nr: c\nr: d\n(e", ["Line 1", "Line 4", "Line 5"]),
        (["a or", "b", 7, "c\nd e"], ["Rule 1, line 1", "Rule 3", "Rule 4, line 2"]),
        ({"p": "a or", "q": "b", "r": True}, ["Rule 'p'", "Rule 'r'"]),
        (
            'p: x > 1\nq: y\nr: x < 9\ns: x == "a"\nt: y == 7\nu: z == "a" or z > 0',
            ["Rules 'p' and 's'", "Rules 'q' and 't'", "Rule 'u'"],
        ),
    ],
)
def test_all_faults_are_reported_at_once(rules, places):
    with pytest.raises(RuleError) as caught:
        Constraints(rules)
    assert re.findall(r"(?m)^((?:Line|Rule).*?):", str(caught.value)) == places


def test_a_list_of_faults_is_bounded():
    with pytest.raises(RuleError, match="and 950 more faults") as caught:
        Constraints.parse("a b\n" * 1000)
    assert len(str(caught.value)) < 10_000

import bz2
import gzip
import lzma
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import all_rows, holds, names, random_formula

from psddlogic import Constraints, FileError, PsddLogicError, RuleError, TooLargeError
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
        ("total: a + b <= 1", "rule 'total'.*Arithmetic"),
        ("end-start > 3", "Arithmetic"),
        ("x * 2 > 3", "Arithmetic"),
        ("x > 3 - 1", "Arithmetic"),
        ("start < end", "another column"),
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
    ("content", "encoding"),
    [
        ("\ufeffcore: Café or b\r\n\r\n".encode(), None),
        (b"core:\tCaf\xc3\xa9\xc2\xa0or b  \r# end\r", None),
        ("core: Café or b".encode("cp1252"), "cp1252"),
        ("core: Café or b".encode("utf-16"), "utf-16"),
    ],
)
def test_rule_files_as_people_save_them(tmp_path, content, encoding):
    (path := tmp_path / "a.rules").write_bytes(content)
    assert Constraints.read(path, encoding=encoding).rules == Constraints({"core": "Café or b"}).rules
    if encoding:
        with pytest.raises(FileError, match="encoding="):
            Constraints.read(path)


def test_dimacs(tmp_path):
    (path := tmp_path / "f.txt").write_text("c 2 Credit Card\nc 3 KILL bool\np cnf 4 2\n1 -2\n 0 2 3 0\n%\n0\n")
    rules = Constraints.read(path)
    assert rules.variables == ("x1", "Credit Card", "KILL bool", "x4")
    assert rules.count() == 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("1 0", "line 1.*header"),
        ("p cnf 2 1\n1 3 0", "line 2.*Variable 3"),
        ("p cnf 2 1\n1 x 0", "line 2.*'x'"),
        ("p cnf 2 1\n1 0\n-1 0", "promises 1"),
        ("p cnf 2 2\n1 0\n-1", "cut short"),
        ("c 1 a\nc 2 a\np cnf 2 0", "named 'a'"),
        ("p cnf 99999999999 0", "limit"),
    ],
)
def test_malformed_dimacs(tmp_path, text, message):
    (path := tmp_path / "f.cnf").write_text(text)
    with pytest.raises((FileError, TooLargeError), match=message):
        Constraints.read(path)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["p cnf 3 2\n", "c 1 a\n", "c ", *"0123- \n%x²"]), max_size=20).map("".join))
def test_any_dimacs_parses_or_is_refused(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "fuzzed.cnf").write_text("p cnf 3 1\n" + text, "utf-8")
    try:
        assert len(Constraints.read(path).rules) == 1
    except FileError as error:
        assert "fuzzed.cnf" in str(error)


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
        ("a or\nb\nr: c\nr: d\n(e", ["Line 1", "Line 4", "Line 5"]),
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
        Constraints.parse("a or\n" * 1000)
    assert len(str(caught.value)) < 10_000


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_rule_files(tmp_path, suffix, module):
    for name, text in ("a.rules", b"a or b"), ("a.cnf", b"p cnf 2 1\n1 2 0\n"):
        (path := tmp_path / f"{name}.{suffix}").write_bytes(module.compress(text))
        assert Constraints.read(path).count() == 3


def with_comments(folder, comments):
    (path := folder / "f.cnf").write_text(f"p cnf 3 2\n{comments}\n1 2 0\n2 3 0\n")
    return Constraints.read(path)


@pytest.mark.parametrize(
    ("comments", "expected"),
    [
        ("c 3 variables\nc 2 clauses", "x1,x2,x3"),
        ("c 1 -2 0\nc 2 0\nc 3 1 0 was wrong", "x1,x2,x3"),
        ("c 2 of these are hard\nc\nc 3 queens problem\nc 1 May 2019", "x1,x2,x3"),
        ("c 1 a\nc 2 b\nc 3 c\nc 2 solutions expected\nc 1 3 0", "a,b,c"),
        ("c 1 Terms and Conditions\nc 2 models", "Terms and Conditions,models,x3"),
        ("c 1 query string\nc 2 colour hex\nc 3 big int", "query string,colour hex,big int"),
        ("c 2 query string", "x1,query string,x3"),
        ("c 1 NET bool\nc 2 HOST string\nc 3$ root", "NET,HOST,root"),
        ("c 1 NET bool\nc 2 USB tristate\nc 3 IP hidden_bool", "NET,USB,IP hidden_bool"),
        ("c 1 value bool\nc 2 value int", "value bool,value int,x3"),
    ],
)
def test_names_in_dimacs_comments(tmp_path, comments, expected):
    assert ",".join(with_comments(tmp_path, comments).variables) == expected


@pytest.mark.parametrize(
    ("comments", "message"),
    [
        ("c t pmc\nc p show 1 2 0", "line 3.*projected"),
        ("c ind 1 0\nc ind 2 0", "line 2.*projected"),
        ("c t pwmc", "line 2.*projected"),
        ("c t wmc\nc p weight 1 0.3 0", "line 3.*weighted"),
        ("c p weight 1 1 0", "line 2.*weighted"),
        ("w 2 0.5", "line 2.*weighted"),
        ("c weights 1 1 0.2 0.8 1 1", "line 2.*weighted"),
        ("9 0\nx 0", "(?s)line 2.*line 3"),
    ],
)
def test_dimacs_lines_that_would_change_the_count_are_refused(tmp_path, comments, message):
    with pytest.raises(FileError, match=message):
        with_comments(tmp_path, comments)


@pytest.mark.parametrize(
    "comments",
    ["c t mc", "c t pmc\nc p show 1 3 0\nc p show 2 0", "c p weight 1 1 0\nc p weight -1 1.0 0", "w 1 -1", "c ind set"],
)
def test_dimacs_lines_that_change_nothing(tmp_path, comments):
    assert with_comments(tmp_path, comments).count() == 5

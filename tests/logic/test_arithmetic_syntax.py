"""Arithmetic, dates, patterns, declarations and keys: in text, in SymPy, and from each to the other."""

import math
import operator
import pickle
import random
import re
from datetime import UTC, date, datetime
from fractions import Fraction

import pytest
import sympy
from sympy import Abs, Eq, Float, Implies, Max, Min, Ne, Piecewise, Rational, symbols

from psddlogic import (
    Compare,
    Date,
    Days,
    Has,
    Indicator,
    Is,
    IsBoolean,
    IsInteger,
    Matches,
    RuleError,
    Unique,
    Warn,
)
from psddlogic.logic.formula import Formula, Gate
from psddlogic.logic.parser import parse_formula, parse_rules
from psddlogic.logic.symbolic import from_sympy, to_sympy
from psddlogic.logic.text import to_text

x, y, z, a, b = symbols("x y z a b")

RELATIONS = dict(zip(["<", "<=", ">", ">=", "==", "!="], ["lt", "le", "gt", "ge", "eq", "ne"], strict=True))
OPERATIONS = {
    "add": lambda *terms: sum(terms),
    "multiply": lambda *terms: math.prod(terms),
    "negate": operator.neg,
    "divide": operator.truediv,
    "power": operator.pow,
    "abs": abs,
    "min": lambda *terms: min(terms),
    "max": lambda *terms: max(terms),
    "indicator": Fraction,
    "not": operator.not_,
    "and": lambda *truths: all(truths),
    "or": lambda *truths: any(truths),
    "implies": operator.le,
    "equivalent": operator.eq,
}


def holds(formula, row):
    """The truth of a formula, in fractions. A term that divides by zero is None."""
    values = []
    for op, places, data in formula.gates:
        args = [values[place] for place in places]
        if op in ("column", "var"):
            value = Fraction(row[data]) if op == "column" else bool(row[data])
        elif op == "number":
            value = Fraction(str(data))
        elif op == "in":
            value = row[data[0]] in [Fraction(str(member)) for member in data[1]]
        elif op == "compare":
            value = getattr(operator, RELATIONS[data[1]])(row[data[0]], Fraction(str(data[2])))
        elif op == "relation":
            value = None not in args and getattr(operator, RELATIONS[data])(*args)
        else:
            try:
                value = None if None in args else OPERATIONS[op](*args)
            except ZeroDivisionError:
                value = None
        values.append(value)
    return values[-1]


def random_term(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        if rng.random() < 0.65:
            return Formula.of("column", data=rng.choice("xyz"))
        return Formula.of("number", data=rng.choice([0, 1, 2, 3, -1, -2, 0.1, -0.5, 1e-7, 0.1 + 0.2]))
    op = rng.choice(["add", "add", "multiply", "divide", "negate", "abs", "min", "max", "power", "indicator"])
    if op == "indicator":
        return Formula.of(op, random_rule(rng, depth - 1))
    if op == "power":
        return Formula.of(op, random_term(rng, depth - 1), Formula.of("number", data=rng.choice([-2, -1, 0, 1, 2])))
    arity = {"negate": 1, "abs": 1, "divide": 2}.get(op) or rng.randint(2, 3)
    return Formula.of(op, *(random_term(rng, depth - 1) for _ in range(arity)))


def random_rule(rng, depth):
    if depth == 0:
        return Formula.of("var", data=rng.choice("ab"))
    if rng.random() < 0.7:
        return Formula.of("relation", random_term(rng, depth), random_term(rng, depth), data=rng.choice([*RELATIONS]))
    op = rng.choice(["not", "and", "or", "implies"])
    return Formula.of(op, *(random_rule(rng, depth - 1) for _ in range(1 if op == "not" else 2)))


def random_rows(rng):
    for _ in range(12):
        yield {name: Fraction(rng.randint(-4, 4), 2) for name in "xyz"} | {name: rng.randint(0, 1) for name in "ab"}


@pytest.mark.parametrize("seed", range(4))
def test_text_and_sympy_read_back_with_the_same_meaning(seed):
    rng = random.Random(seed)
    for _ in range(100):
        formula = random_rule(rng, 3)
        from_text, from_symbols = parse_formula(to_text(formula, 10**6)), from_sympy(to_sympy(formula))[0]
        for row in random_rows(rng):
            assert holds(formula, row) == holds(from_text, row) == holds(from_symbols, row), to_text(formula)
        assert from_text.columns() == formula.columns()
        text = to_text(from_text, 10**6)
        assert to_text(parse_formula(text), 10**6) == text


def random_python(rng, depth):
    if depth == 0:
        return rng.choice("xyz23")
    one, other = random_python(rng, depth - 1), random_python(rng, rng.randrange(depth))
    forms = ["{} + {}", "{} - {}", "{} -{}", "{}*{}", "{} / {}", "-{}", "({})", "abs({})", "min({}, {})", "({}) ** -2"]
    return rng.choice([*forms, "{} * -2 ** 2", "{} / 2 ** 1 ** 3"]).format(one, other)


@pytest.mark.parametrize("seed", range(2))
def test_arithmetic_means_what_it_does_in_python(seed):
    rng = random.Random(seed)
    for _ in range(150):
        term = random_python(rng, 4)
        formula = parse_formula(f"{term} == w")
        code = re.sub(r"\d", r"N(\g<0>)", term)
        try:
            expression = eval(code, {"N": sympy.Integer, "min": Min, "x": x, "y": y, "z": z})
            symbolic = from_sympy(Compare(sympy.Symbol("w"), "==", expression + sympy.Symbol("zero")))[0]
        except (RuleError, ValueError):  # SymPy has found that it divides by zero, or has made re() or im() of it.
            symbolic = formula
        for row in random_rows(rng):
            try:
                value = eval(code, {"N": Fraction}, row)
            except ZeroDivisionError:
                assert not holds(formula, row | {"w": 0})
                continue
            for read in formula, symbolic:
                assert holds(read, row | {"w": value, "zero": 0}), term
                assert not holds(read, row | {"w": value + 1, "zero": 0}), term


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("0 <= x <= y", "x >= 0 and x <= y"),
        ("x < y+1 < z", "x < y + 1 and y + 1 < z"),
        ("not x+y = z -> a", "not x + y == z -> a"),
        ("(x) + (a == true) + (b or x > 1) + blank(y) > 1", "x + (a == true) + (b or x > 1) + (blank(y)) > 1"),
        ("(x > 1) != (y > 1)", "not (x > 1 <-> y > 1)"),
        ("x >= - 3", "x >= -3"),
        ("x \N{MINUS SIGN} 1 > y", "x - 1 > y"),
        ("hours-per-week + other.rev - x > CS-101", "`hours-per-week` + other.rev - x > `CS-101`"),
        ("end-start > 3", "`end-start` > 3"),
        ("x + y not in {1, 2}", "not (x + y == 1 or x + y == 2)"),
        ("d in {2020-02-29, 2021-01-01 09:30}", "d == 2020-02-29 or d == 2021-01-01T09:30"),
        ("2020-01-01T10:30:15.5 < t", "2020-01-01T10:30:15.5 < t"),
        ("min <= MAX(max, days) -> has or warn or unique", "min <= max(max, days) -> has or warn or unique"),
        ("integer(integer, abs,) & a & boolean(boolean)", "integer(integer, abs) and a and boolean(boolean)"),
        ("3 < TRUE or 3 < NOT", "`TRUE` > 3 or `NOT` > 3"),
        ("a ^ 2 < x", "a xor x > 2"),
        (r"matches(t, '\d\d:\d\d')", r'matches(t, "\d\d:\d\d")'),
    ],
)
def test_spellings(text, written):
    [(name, formula)] = parse_rules(text)
    assert name is None and to_text(formula) == written


def test_one_column_and_a_constant_stay_one_atom():
    assert parse_formula("(3) < (x)").gates == (Gate("compare", (), ("x", ">", 3)),)
    formula = parse_formula('x < y + z and v > 1 and has(w, "a")')
    assert formula.columns() == list("xyzvw") and [atom.column for atom in formula.atoms()] == ["v"]


@pytest.mark.parametrize("item", [r"\d{4}", "a\\", r"\\", 'a"b', r"\"", r"\'", "# :"])
def test_backslashes_and_quotes_read_back(item):
    formula = Formula.of("has", data=("x", item))
    assert parse_rules(to_text(formula)) == [(None, formula)]


def test_rules_run_over_lines():
    text = """
        total: x +   # the first part
            y ==

            z
        a -> OR
        times:
          t not in {
            '9:30',  # early
            '10:30'}
        (a
         and b) AND
         c
        b
    """
    assert [(name, to_text(formula)) for name, formula in parse_rules(text)] == [
        ("total", "x + y == z"),
        (None, "a -> `OR`"),
        ("times", 't not in {"9:30", "10:30"}'),
        (None, "a and b and c"),
        (None, "b"),
    ]
    assert to_text(parse_formula('a  # why\nor has(x, "#")')) == 'a or has(x, "#")'


def test_a_line_that_was_cut_short_does_not_swallow_the_next_rule():
    with pytest.raises(RuleError, match=r"Line 1: .* indent its next line"):
        parse_rules("p and\nq or r")
    for text in ("p and\n\tq", "rule: p and\nq", "(p and\nq)"):
        assert [to_text(formula) for _, formula in parse_rules(text)] == ["p and q"]


def test_a_fault_is_shown_on_its_own_line_and_spares_the_next_rule():
    with pytest.raises(RuleError) as caught:
        parse_rules("p: (a or  # one\n\n  b c)\nq: (a\nr: x +\ns: b or\n 'c")
    assert re.findall(r"(?m)^Line.*?:", str(caught.value)) == [
        f"Line {number} (rule {name!r}):" for number, name in zip([3, 4, 5, 7], "pqrs", strict=True)
    ]
    assert "\n      b c)\n        ^" in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message", "marked"),
    [
        ("a -> x + 1", "neither true nor false", "+"),
        ("a or unique(x)", "stand alone", "unique"),
        ("unique(x) and a", "stand alone", "unique"),
        ("a and warn(b)", "stand alone", "warn"),
        ("warn(unique(x))", "stand alone", "unique"),
        ("(a and integer(x)) or b", "joined .* with 'and'", "integer"),
        ("not boolean(a)", "stand alone", "boolean"),
        ("1 + boolean(a) > 0", "stand alone", "boolean"),
        ("unique(x + y)", "Expected ','", "+"),
        ("d < 2021-02-29", "no date", "2021"),
        ("d < 2021-02-01T25:00", "no date", "2021"),
        ("d < 2021-02-01T10:00+01:00", "no zone", "2021"),
        *((f"d < {text}", "not an ISO date", text) for text in ["2021-2-1", "2021-02", "1/2/2021", "2021/02/01"]),
        ('d < "2021-02-01"', "without quotes", '"'),
        ("days(x, y) < 3", "end - start", ","),
        ("x <= max(y)", "not down a column", "max"),
        ("x <= max(y, 1,500)", "Write 1500", ",5"),
        ("x ^ 2 < 60", r"\*\* for a power", "^"),
        ("x ^ 2 < y + 1", r"\*\* for a power", "^"),
        ("x > 5%", "0.05", "%"),
        ('x + y == "a"', "one column", '"'),
        ("x in {y}", 'Write "y"', "y"),
        ("x in {1} + y > 0", "brackets", "in"),
        ("x + not a > 0", "brackets", "not"),
        ("and b", "end the line before", "and"),
        (r'matches(x, "(a)\1")', "Back-references", '"'),
        ('matches(x, "(?<!a)b")', "Look-around", '"'),
        ('matches(x, "[a")', "missing ]", '"'),
        ('matches(x, "(a{50}){50}")', "at most 1,000", '"'),
        ('matches(x, "\ud800")', "Unicode", '"'),
        ("has(x, y)", "text in quotes", "y"),
        ("x < 9 ** 9**9", "at most 1,000", "** "),
        ("(x**40) ** -40 < 1", "at most 1,000", "** "),
        ("x < 10 ** 400", "too large", "**"),
        ("x < 1e300 * 1e300", "too large", "*"),
        pytest.param(f'matches(x, "{"a" * 10_001}")', "10,000 characters", '"', id="long pattern"),
        pytest.param("abs(" * 101 + "x" + ")" * 101 + " < 1", "100 deep", "abs", id="deep term"),
    ],
)
def test_errors_give_cause_and_place(text, message, marked, capfd):
    with pytest.raises(RuleError, match=message) as caught:
        parse_formula(text)
    *_, shown, mark = str(caught.value).split("\n")
    assert shown[mark.index("^") :].startswith(marked)
    assert capfd.readouterr().err == ""


def test_a_long_sum_is_not_deep():
    assert len(parse_rules(" -\n".join(f"2 * x{i}" for i in range(3000)) + " < 1")[0][1].columns()) == 3000


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        (x <= y, "x <= y"),
        (Eq(x + y, z), "x + y == z"),
        (Ne(y - 2 * x - 1, 0), "y - 2 * x - 1 != 0"),
        (Compare("x", "==", y), "x == y"),
        (Eq(a, b), "a <-> b"),
        (Abs(x) <= 0.6 * y, "abs(x) <= 0.6 * y"),
        (x / y**2 < 60, "x / y ** 2 < 60"),
        (x / 3 + Rational(1, 4) > Min(y, Max(z, 0)), "x / 3 + 0.25 > min(y, max(0, z))"),
        (Eq(0.1 * x + 0.2 * x, y), "0.3 * x == y"),
        (sympy.sqrt(x) < Float(2.5), "x ** 0.5 < 2.5"),
        (Piecewise((1, a & b), (0, True)) + x < 2, "x + (a and b) < 2"),
        (Piecewise((3, a), (-1, True)) < x, "3 * (a == true) - (not a) < x"),
        (Indicator(Is(x, "p")) + y < 2, 'y + (x == "p") < 2'),
        (x >= Date(date(2020, 1, 31)), "x >= 2020-01-31"),
        (Days(y - Date(datetime(2020, 1, 31, 9, 30))) <= 90, "days(y - 2020-01-31T09:30:00) <= 90"),
        (Implies(Has(x, "fever"), Matches(y, r"\d+")), r'has(x, "fever") -> matches(y, "\d+")'),
        (IsBoolean(a, b) & IsInteger([x]), "integer(x) and boolean(a, b)"),
        (Unique(y, "x"), "unique(y, x)"),
        (Warn(x < 100), "warn(x < 100)"),
    ],
)
def test_sympy_forms(expression, text):
    formula, _ = from_sympy(expression)
    assert to_text(formula) == text
    again = to_sympy(parse_formula(text))
    assert str(again) and to_text(from_sympy(again)[0]) == text
    assert from_sympy(pickle.loads(pickle.dumps(expression)))[0] == formula


def test_sympy_relations_name_the_columns_that_may_not_be_blank():
    assert from_sympy((x + Indicator(Compare(z, ">", 1)) < Abs(y)) & Compare(a, "<", b))[1] == {"x", "y"}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: x + y, "Compare it"),
        (lambda: sympy.log(x) < y, "log cannot"),
        (lambda: Compare(x + sympy.I * y, "<", 1), "finite real"),
        (lambda: x + y < sympy.Integer(10) ** 5000, "finite real"),
        (lambda: x**1001 < y, "at most 1,000"),
        (lambda: Piecewise((x, a), (0, True)) < y, "a number in each case"),
        (lambda: Piecewise((1, a)) + x < y, "last condition"),
        (lambda: Unique(x) & a, "stand alone"),
        (lambda: (IsInteger(x) & a) | b, "stand alone"),
        (lambda: ~Warn(a), "stand alone"),
        (lambda: Unique(), "at least one"),
        (lambda: Compare(x, "==", "y"), "as a Symbol"),
        (lambda: Matches(x, "(?=a)"), "Look-around"),
        (lambda: Has(x, " "), "not blank"),
        (lambda: Date("31/01/2020"), "ISO"),
        (lambda: Date(datetime(2020, 1, 1, tzinfo=UTC)), "no zone"),
        (lambda: Days("x"), "difference"),
    ],
)
def test_sympy_errors(make, message):
    with pytest.raises(RuleError, match=message):
        from_sympy(make())

"""A date without a time stands for its whole day."""

import itertools
import operator

import pandas as pd
import pytest
from sympy import Max, Symbol

from psddlogic import Constraints, Date

RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
DAY = pd.Timestamp("2020-01-31")
TIMES = [DAY + pd.Timedelta(offset) for offset in ("-1ms", "0s", "12h", "86399999ms", "24h", "36h")]


def holds(rules, table):
    return (rules.check(table).status == "valid").tolist()


@pytest.mark.parametrize("sign", RELATIONS)
@pytest.mark.parametrize("form", ["t {} 2020-01-31", "2020-01-31 {} t", "max(t, t) {} 2020-01-31"])
def test_a_time_is_compared_by_its_day(form, sign, tmp_path):
    text = form.format(sign)
    sides = [(DAY, time.normalize()) if form[0] == "2" else (time.normalize(), DAY) for time in TIMES]
    expected = [RELATIONS[sign](*pair) for pair in sides]
    rules = Constraints(text)
    rules.write(path := tmp_path / "day.rules")
    assert path.read_text() == text + "\n"
    for same in rules, Constraints.read(path), Constraints(rules.rules):
        assert holds(same, {"t": TIMES}) == expected


@pytest.mark.parametrize("sign", RELATIONS)
def test_a_date_with_a_time_is_one_moment(sign):
    expected = [RELATIONS[sign](time, DAY) for time in TIMES]
    assert holds(Constraints(f"t {sign} 2020-01-31T00:00"), {"t": TIMES}) == expected


@pytest.mark.parametrize("sign", RELATIONS)
def test_a_cell_that_takes_the_place_of_a_column_stays_one_moment(sign, tmp_path):
    rules = Constraints([f"t {sign} u", "t > 2000-01-01"]).restrict({"u": "2020-01-31"})
    rules.write(path := tmp_path / "restricted.rules")
    for same in rules, Constraints.read(path), Constraints(rules.rules):
        assert holds(same, {"t": TIMES}) == [RELATIONS[sign](time, DAY) for time in TIMES]


@pytest.mark.parametrize(("function", "join"), [("min", all), ("max", any)])
def test_a_day_is_whole_inside_min_and_max(function, join):
    pairs = list(itertools.product(TIMES, TIMES))
    table = pd.DataFrame(pairs, columns=["t", "u"])
    expected = [join([t <= u, t.normalize() <= DAY]) for t, u in pairs]
    assert holds(Constraints(f"t <= {function}(u, 2020-01-31)"), table) == expected
    assert holds(Constraints(f"not {function}(u, 2020-01-31) < t"), table) == expected


def test_sets_sympy_and_reasoning_agree():
    t, u = Symbol("t"), Symbol("u")
    assert holds(Constraints("t in {2020-01-31, 2020-03-01}"), {"t": TIMES}) == [False, True, True, True, False, False]
    assert Constraints(t <= Date("2020-01-31")).equivalent("t < 2020-02-01")
    assert Constraints(Max(t, u) > Date("2020-01-31")).equivalent("t >= 2020-02-01 or u >= 2020-02-01")
    assert not Constraints("2020-01-31 < t < 2020-02-01").is_satisfiable()


def test_the_last_day_of_the_calendar_has_an_end():
    rules = Constraints("2020-01-01 <= t <= 9999-12-31")
    assert rules.count() == 1
    assert holds(rules, {"t": ["9999-12-31 23:59:59.997", "2019-01-01"]}) == [True, False]


def test_a_state_of_one_day_is_shown_as_that_day():
    rules = Constraints("t in {2020-12-25, 2020-12-26}")
    assert sorted(str(row["t"])[:10] for row in rules.models()) == ["2020-12-25", "2020-12-26"]


def test_the_last_microsecond_is_in_its_day():
    assert holds(Constraints("t <= 2020-01-31"), {"t": ["2020-01-31 23:59:59.999999", "2020-02-01"]}) == [True, False]


def test_an_explanation_names_the_next_day():
    report = Constraints("max(s, t) <= 2020-01-31").check({"s": ["2020-02-03"], "t": ["2020-01-01"]})
    assert "not before 2020-02-01" in str(report)

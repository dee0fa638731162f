import csv
import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest

from psddlogic import Constraints, read_table
from psddlogic.checking.theory import explanation

LONG = 10**17


def explained(rule, data):
    return [own.get("explanation") for own in json.loads(Constraints(rule).check(data).to_json())["violations"]]


@pytest.mark.parametrize(
    ("rule", "cells", "expected"),
    [
        ("a + b == c", [1607, 12, 1607], "1607 + 12 = 1619, not 1607"),
        ("c == a - b", [0.3, 0.1, 0.4], "0.3 - 0.1 = 0.2, not 0.4"),
        ("a + b == c", [np.float32(0.1), np.float32(3.3), 3], "0.1 + 3.3 = 3.4, not 3"),
        ("a + b == c", [LONG + 1, 1, LONG + 3], f"{LONG + 1} + 1 = {LONG + 2}, not {LONG + 3}"),
        ("abs(a) <= 0.6 * b", [-7, 3], "abs(-7) = 7, which is more than 0.6 * 3 = 1.8"),
        ("abs(a) <= 5", ["-6,5"], "abs(-6.5) = 6.5, which is more than 5"),
        ("a < b", [5, 5], "5 is not less than 5"),
        ("a == b", ["NL", "DE"], '"NL" is not "DE"'),
        ("a + 1 != b", [1, 2], "1 + 1 = 2, which is the same as 2"),
        ("a / b ** 2 < 60", [70, 1.05], "70 / 1.05 ** 2 = about 63.4921, which is not less than 60"),
        ("a / b <= 1", [3_000_001, 3_000_000], "3000001 / 3000000 = about 1.0000003, which is more than 1"),
        ("a / b < 60", [70, 0], "70 / 0 divides by zero"),
        ("a ** 0.5 < b", [-4, 1], "(-4) ** 0.5 has no value"),
        ("a <= b", ["2020-03-01", "2020-02-01"], "2020-03-01 is after 2020-02-01"),
        ("days(a - 2020-01-01) <= 9", ["13/01/2020"], "days(2020-01-13 - 2020-01-01) = 12, which is more than 9"),
        ("boolean(a, b, c) and 4 * a + 2 * b + 5 * c <= 7", [1, 0, "yes"], "4 + 5 = 9, which is more than 7"),
        ("boolean(a, b, c) and a + b - c >= 1", [1, 0, 1], "1 - 1 = 0, which is less than 1"),
        ("(a > 3) + (b > 3) <= 1", [4, 5], "1 + 1 = 2, which is more than 1"),
        ('matches(a, "[0-9]{4}")', ["12AB"], 'a does not match "[0-9]{4}"'),
        ('not has(a, "fever")', [("cough", "fever")], 'a has "fever"'),
        ("a + b > 3 -> c", [2, 2, 0], "2 + 2 = 4, which is more than 3"),
        ("(a + b == 3 or c) and a * b > 5", [1, 1, 1], "1 * 1 = 1, which is not more than 5"),
        ("a + 1 < b and a + 9 > b", [1, 1], "1 + 1 = 2, which is not less than 1"),
        ("a + b == 3 and c", [1, None, 0], None),
        ("a + b == 3 and not blank(b)", [1, None], None),
        ("a >= 2021-01-01", ["2020-05-01"], None),
    ],
)
def test_a_failed_comparison_shows_both_sides(rule, cells, expected):
    assert explained(rule, pd.DataFrame({name: [cell] for name, cell in zip("abc", cells, strict=False)})) == [expected]


def test_each_row_gets_its_own_true_sum(tmp_path):
    cents = np.random.default_rng(0).integers(1, 10**7, (300, 3))
    pd.DataFrame(cents / 100, columns=list("abc")).to_csv(path := tmp_path / "t.csv", index=False)
    report = pickle.loads(pickle.dumps(Constraints("a + b <= c").check(path)))
    shown = np.vectorize(lambda whole: f"{whole // 100}.{whole % 100:02}".rstrip("0").rstrip("."))
    expected = [
        "{} + {} = {}, which is more than {}".format(*shown([a, b, a + b, c])) for a, b, c in cents if a + b > c
    ]
    assert [cells.split(": ")[1] for cells in report.details["cells"]] == expected


def test_numbers_and_dates_are_shown_as_the_file_was_read(tmp_path):
    (path := tmp_path / "t.csv").write_text("x;d\n1.234;01/02/2020\n")
    rules = ["2 * x < 9", "days(d - 2020-01-01) < 0"]
    assert explained(rules, read_table(path, decimal=",", day_first=True)) == [
        "2 * 1234 = 2468, which is not less than 9",
        "days(2020-02-01 - 2020-01-01) = 31, which is not less than 0",
    ]


def test_counting_words_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(explanation, "evaluate", lambda *_: pytest.fail("A comparison was worded."))
    (path := tmp_path / "t.csv").write_text("a,b\n2,1\n")
    for data in path, pd.read_csv(path):
        report = Constraints("a + 1 < b").check(data)
        assert (report.n_invalid, len(report.violations), report.summary["violations"][0]) == (1, 1, 1)


def test_a_long_line_keeps_its_sides_and_text_stays_text():
    names = [f"a_rather_long_name_{i}" for i in range(9)]
    assert "= 9, not 5" in str(Constraints(" + ".join(names) + " == 5").check([dict.fromkeys(names, 1)]))
    report = Constraints("a == b").check({"a": ["<u>\x1b[2J"], "b": ["=1+1"]})
    assert "<u>" not in report.to_html() and "\x1b" not in report.details["cells"][0]
    assert list(csv.reader(io.StringIO(report.to_csv())))[1][4].startswith("a=")

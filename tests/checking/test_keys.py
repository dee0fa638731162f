import datetime
import json
import pickle
from collections import Counter
from decimal import Decimal
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from psddlogic import Constraints
from psddlogic.checking import keys
from psddlogic.checking.keys import repeated_rows
from psddlogic.checking.reports import repeats, store
from psddlogic.cli.main import main
from psddlogic.logic.schema import Schema
from psddlogic.tables import key_values
from psddlogic.tables.io import streaming
from psddlogic.tables.memory import FrameBatch
from psddlogic.tables.table import Table


class Parts(Table):
    """Data frames as the batches of one table."""

    def __init__(self, *frames):
        self.frames, self.names = frames, tuple(frames[0].columns)

    def batches(self, columns=None):
        return map(FrameBatch, self.frames)


def repeated(*columns):
    return repeated_rows(Parts(*(pd.DataFrame({"k": column}) for column in columns)), {"key": ["k"]}, Schema())[
        "key"
    ].tolist()


def test_keys_compare_by_value_whatever_the_type_of_each_batch():
    assert repeated([1, -2, 5], [1.0, np.nan, np.nan], [-2.0, 0.5], pd.array([None, 6], "Int8")) == [0, 1, 3, 6]
    assert repeated(np.float32([0.1, 3]), [0.1], [Decimal("3.00"), Decimal("0.10"), Decimal("30")]) == [0, 1, 2, 3, 4]
    assert repeated([10**18 - 1, 5], [10**18, 6], [str(10**18 - 1), str(10**18), " 5"]) == [0, 1, 2, 4, 5, 6]
    assert repeated([0, 1], [False], [-0.0, 0.5], [Decimal("-0.0")]) == [0, 2, 3, 5]
    assert repeated([2**53, 2**53 + 1, -1], np.uint64([2**64 - 1]), [2**64 - 1, 10**50], [2.0**53]) == [0, 3, 4, 6]
    assert repeated(["01", "1", "1.0", "a", "A", "", " ", None], pd.Categorical(["a", None]), [1]) == [
        1,
        2,
        3,
        4,
        8,
        10,
    ]
    assert repeated([datetime.date(2020, 1, 2)], [datetime.datetime(2020, 1, 2), None, "x"]) == [0, 1]
    assert repeated(pd.to_datetime(["2020-01-02 01:00+01:00"]), pd.to_datetime(["2020-01-02 00:00Z"])) == [0, 1]


def test_keys_that_mix_to_one_number_stay_apart(monkeypatch):
    monkeypatch.setattr(keys, "_MIXER", 0)
    report = Constraints("unique(a, b)").check({"a": [1, 2, 1, 3], "b": [5, 5, 5, 5]})
    assert report.violations["row"].tolist() == [0, 2]


ODD_KEYS = [
    *(
        "aX7q",
        "AX7Q",
        " ax7q ",
        "Ann Lee",
        "ann  lee",
        "Zoë",
        "ZOË",
        "7",
        "7.0",
        "07",
        "+7",
        "-0",
        "0",
        "0.0",
        "1",
        "TRUE",
    ),
    *(
        "1.5",
        "1.50",
        "2E1",
        "20",
        "1e+03",
        "1000",
        "1 000",
        "2020-01-02",
        "2020-01-02 00:00",
        "2020-01-02T00:00:00",
        "",
    ),
    *(
        "NA",
        "NA",
        "555-0125",
        "555-0125",
        "9" * 30,
        "9" * 30,
        "1 days 02:00:00",
        "1 day, 2:00:00",
        ' "q"',
        "q",
        "-1",
        "-01",
    ),
]


@pytest.mark.parametrize("declaration", ["", "exact(k)", "identifier(k)", "number(k)"])
def test_arrow_finds_the_keys_that_python_does(declaration, monkeypatch):
    monkeypatch.setattr(key_values, "_MOST_HASHED", 100)
    cells = [*ODD_KEYS, *(f"k{number}" for number in range(500))]
    rules = Constraints.parse(f"key: unique(k)\n{declaration}")
    in_arrow, in_python = (rules.check(data).details for data in (pd.DataFrame({"k": cells}), {"k": cells}))
    assert in_arrow.equals(in_python) and (in_arrow["rule"] == "key").sum() >= 2


@pytest.mark.parametrize("declaration", ["", "exact(a, b)", "category(a)"])
def test_two_cells_repeat_a_key_exactly_if_they_are_equal(declaration):
    pairs = pd.DataFrame(list(combinations(ODD_KEYS, 2)), columns=["a", "b"])
    pairs = pairs[~pairs.isin(["", "NA"]).any(axis=1)].reset_index(drop=True)
    are_equal = Constraints.parse(f"a == b\n{declaration}").check(pairs).status == "valid"
    stacked = {"pair": [*pairs.index] * 2, "a": [*pairs["a"], *pairs["b"]], "b": ["x"] * 2 * len(pairs)}
    repeats = Constraints.parse(f"unique(pair, a)\n{declaration}").check(stacked).status[: len(pairs)] == "invalid"
    assert are_equal.tolist() == repeats.tolist() and are_equal.any()


def test_the_cells_of_a_key_do_not_run_together():
    grid = pd.DataFrame(np.indices((40, 40, 40)).reshape(3, -1).T - 20, columns=list("abc"))
    assert Constraints("unique(a, b, c)").check(grid).ok
    assert Constraints("unique(a, b)").check({"a": ["ab", "a"], "b": ["c", "bc"]}).ok


RULES = Constraints.parse("pair: unique(n, word)\nfirst: a -> b\nsecond: b -> c\nalone: unique(code)")


@pytest.mark.parametrize("kept", [20_000, 40])
@pytest.mark.parametrize("form", ["frame", "batches", "csv", "parquet", "dask"])
def test_every_view_of_a_report_agrees_with_counting_keys(tmp_path, monkeypatch, form, kept):
    monkeypatch.setattr(store, "_KEPT", kept)
    monkeypatch.setattr(repeats, "_CHUNK", 37)
    monkeypatch.setattr(streaming, "SEGMENT_CHARACTERS", 30_000)
    rng, n = np.random.default_rng(1), 6_000 if form == "csv" else 700
    frame = pd.DataFrame({name: pd.array(rng.choice([0, 1, 1, None], n), "Int8") for name in "abc"})
    frame["n"] = pd.array(rng.choice([*range(n), *[None] * 99], n), "Int64")
    frame["word"], frame["code"] = rng.choice(["x", "y", None], n), [f"c{i}" for i in rng.integers(9 * n, size=n)]
    data = frame
    if form == "batches":
        data = Parts(frame[:100], frame[:0], frame[100:101], frame[101:].astype({"n": float}))
    elif form == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3)
    elif form != "frame":
        getattr(frame, f"to_{form}")(data := tmp_path / f"t.{form}", index=False)
    plain, report = Constraints.parse("first: a -> b\nsecond: b -> c").check(frame), RULES.check(data)
    expected, others = plain.violations.to_numpy().tolist(), {}
    for rule, columns in ("pair", ["n", "word"]), ("alone", ["code"]):
        for rows in frame.groupby(columns).indices.values():
            if len(rows) > 1 and frame.loc[rows[0], columns].notna().all():
                expected += [[row, rule] for row in rows.tolist()]
                others |= {(row, rule): [other for other in rows.tolist() if other != row] for row in rows.tolist()}
    expected.sort(key=lambda pair: pair[0])
    keyed = {row for row, _ in others}
    statuses = ["invalid" if row in keyed else status for row, status in enumerate(plain.status)]
    assert report.violations.to_numpy().tolist() == report.details[["row", "rule"]].to_numpy().tolist() == expected
    assert list(report.status) == statuses and report.n_violations == len(expected)
    assert Counter(statuses) == {"valid": report.n_valid, "invalid": report.n_invalid, "undecided": report.n_undecided}
    assert report.n_joint == len(set(plain.details.query("jointly")["row"]) - keyed) < plain.n_joint
    assert report.summary["rule"].tolist() == ["pair", "first", "second", "alone"]
    assert dict(report.summary[["rule", "violations"]].to_numpy()) == Counter(rule for _, rule in expected)
    loaded = json.loads(report.to_json())
    assert loaded["undecided_rows"] == [row for row, status in enumerate(statuses) if status == "undecided"]
    for violation in loaded["violations"]:
        if rows := others.get((violation["row"], violation["rule"])):
            lines = [row + 2 for row in rows[:3]] * (form == "csv")
            assert violation["also_in"] == {"rows": rows[:3], "lines": lines, "count": len(rows)}
            assert violation["cells"].get("code", code := frame["code"][violation["row"]]) == code
    assert all(cells in str(report) for cells in report.details.query("rule == 'pair'")["cells"][:3])
    assert RULES.check(data, tolerance=report.n_invalid).ok
    assert not RULES.check(data, tolerance=report.n_invalid - 1).ok


@pytest.mark.parametrize("rules", ["key: unique(id)", "key: unique(id)\nid > 0"])
def test_a_file_with_keys(tmp_path, monkeypatch, capsys, rules):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.rules").write_text(rules)
    (tmp_path / "d.csv").write_text("Staff\n\nid;name\n01;a\n2;b\nNA;c\nNA;d\n" + "7;e\n" * 5)
    assert main(["check", "r.rules", "d.csv", "--html", "page.html"]) == 1
    out = capsys.readouterr().out
    assert "5 invalid" in out and 'line 9: id="7", also on lines 8, 10, 11 and 1 more' in out
    assert "also on lines 9, 10, 11" in (tmp_path / "page.html").read_text()
    assert main(["check", "r.rules", "d.csv", "--tolerance", "5"]) == 0
    report = Constraints.parse(rules).check("d.csv")
    (tmp_path / "d.csv").unlink()
    assert 'row 4: id="7", also in rows 5, 6, 7 and 1 more' in str(pickle.loads(pickle.dumps(report)))


def test_repeats_are_not_taken_for_a_contradiction_or_changed_by_later_edits():
    array = np.array([[4.0, 1.0], [4.0, 1.0]])
    report = Constraints(["unique(id)", "a"], variables=["id", "a"]).check(array)
    array[:] = 0
    assert report.details["cells"].tolist() == ["id=4.0, also in row 1", "id=4.0, also in row 0"]
    assert not report.notes and Constraints("unique(id)").check([]).ok

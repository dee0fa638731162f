import json

import numpy as np
import pandas as pd
import pytest

from psddlogic import Constraints
from psddlogic.checking.reports import store
from psddlogic.cli.main import main
from psddlogic.tables.memory import FrameBatch
from psddlogic.tables.table import Table

RULES = "paid: pay >= 0\nold: warn(age < 100)\nrich: warn(pay < 50)"
ROWS = {"pay": [1, 70, -1, 2, "much", 3], "age": [30, 104, 30, "old", 30, None]}


def test_warnings_are_listed_apart_and_change_no_status():
    report, plain = Constraints.parse(RULES).check(ROWS), Constraints.parse("paid: pay >= 0").check(ROWS)
    assert list(report.status) == ["valid", "valid", "invalid", "valid", "invalid", "valid"]
    assert report.details.equals(plain.details) and report.summary.equals(plain.summary)
    assert report.warnings.to_numpy().tolist() == [
        [1, "old", "age=104"],
        [1, "rich", "pay=70"],
        [3, "age is a number", 'age="old", which is not a number'],
    ]
    assert (report.n_warnings, plain.n_warnings) == (3, 0)
    assert plain.warnings.empty and list(plain.warnings) == list(report.warnings)
    assert "Warning: old: age < 100  (1 row)\n    row 1: age=104" in str(report)
    assert "age=104" in report.to_html().split("<h2>Warnings")[1] and "Warnings" not in plain.to_html()
    assert [own["rule"] for own in json.loads(report.to_json())["warnings"]] == report.warnings["rule"].tolist()


def test_each_warning_stands_alone():
    assert not Constraints(["warn(a -> b)", "warn(b -> c)"]).check([{"a": 1, "b": None, "c": 0}]).n_warnings
    report = Constraints(["x > 0", "warn(not blank(x))"]).check({"x": [None, 1]})
    assert list(report.status) == ["undecided", "valid"] and report.warnings["row"].tolist() == [0]


def test_the_order_of_an_array_s_columns_covers_warnings():
    report = Constraints(["a", "warn(x < 5)"], variables=["x", "a"]).check(np.array([[7, 1], [2, 0]]))
    assert report.violations["row"].tolist() == [1] and report.warnings["cells"].tolist() == ["x=7"]


class Counted(Table):
    def __init__(self):
        self.names, self.passes = ("pay", "age", "id"), []

    def batches(self, columns=None):
        self.passes.append(columns)
        for start in range(0, 40, 10):
            yield FrameBatch(pd.DataFrame({"pay": 1, "age": 101, "id": range(start, start + 10)})[list(columns)])


@pytest.mark.parametrize(("kept", "passes"), [(100, 1), (15, 2)])
def test_one_pass_serves_rules_keys_and_warnings(monkeypatch, kept, passes):
    monkeypatch.setattr(store, "_KEPT", kept)
    report = Constraints.parse(RULES + "\nunique(id)").check(table := Counted())
    assert report.ok and "Not shown: 37 warnings. .warnings lists" in str(report) and len(table.passes) == 1
    assert report.warnings["row"].tolist() == list(range(40)) and len(table.passes) == passes


def test_the_command_passes_with_only_warnings(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.rules").write_text("old: warn(age < 100)")
    (tmp_path / "d.csv").write_text("Members\n\nname;age\nAnn;104\nBo;7\n")
    assert main(["check", "r.rules", "d.csv", "--all"]) == 0
    assert capsys.readouterr().out.startswith('line 4: warning: old: age="104"\nChecked 2 rows')
    assert main(["check", "r.rules", "d.csv", "--json"]) == 0
    loaded = json.loads(capsys.readouterr().out)
    assert loaded["warning_summary"] == [{"rule": "old", "warnings": 1, "formula": "age < 100"}]
    assert (loaded["ok"], loaded["violations"], loaded["warnings"][0]["line"]) == (True, [], 4)

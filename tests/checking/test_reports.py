import csv
import io
import json
import pickle
import subprocess
import sys
import tracemalloc
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from psddlogic import PSDD, Constraints, read_table
from psddlogic.checking.reports import store as tally
from psddlogic.checking.reports import violations
from psddlogic.cli.main import main
from psddlogic.errors import DataError
from psddlogic.tables.frames import gather
from psddlogic.tables.memory import FrameBatch
from psddlogic.tables.table import Table

RULES = 'adult: age < 18 -> status != "married"\nfirst: a -> b\nsecond: b -> c\n'
DATA = """Members, 2024

name;age;status;a;b;c
Ann;17,5;Married;no;no;no
"Bo
Li";30;married;yes;yes;yes

Cy;;married;no;no;no
Di;40;single;yes;;no
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.rules").write_text(RULES)
    (tmp_path / "d.csv").write_text(DATA)
    return tmp_path


def test_every_form_leads_to_the_line_and_the_cells(folder):
    report = Constraints.parse(RULES).check("d.csv")
    assert report.details.to_numpy().tolist() == [
        [0, 4, "adult", False, 'age="17,5", status="Married"'],
        [3, 9, "first", True, "a=true, b=empty"],
        [3, 9, "second", True, "b=empty, c=false"],
    ]
    assert report.summary.iloc[:, :4].to_numpy().tolist() == [
        ["adult", 1, 0, 1],
        ["first", 1, 1, 1],
        ["second", 1, 1, 1],
    ]
    loaded = json.loads(report.to_json())
    assert [loaded[key] for key in ("ok", "valid", "invalid", "undecided_rows")] == [False, 1, 2, [2]]
    assert loaded["violations"][1] == {
        "row": 3,
        "line": 9,
        "rule": "first",
        "together_with": ["second"],
        "cells": {"a": True, "b": None},
    }
    assert list(csv.reader(io.StringIO(report.to_csv())))[2] == ["3", "9", "first", "second", "a=true, b=empty"]
    assert 'line 4: age="17,5", status="Married"' in str(report)
    report.to_html("page.html")
    assert (folder / "page.html").read_text() == report.to_html()
    assert "<html" not in report._repr_html_()


def test_a_report_outlasts_its_file_and_gives_no_stale_line(folder):
    report = Constraints.parse(RULES).check("d.csv")
    (folder / "d.csv").write_text("\n" + DATA)
    assert "row 3: a=true" in str(report)
    (folder / "d.csv").unlink()
    assert pickle.loads(pickle.dumps(report)).details["row"].tolist() == [0, 3, 3]


def test_a_report_is_not_changed_by_later_edits():
    array = np.array([[1.0, 0.0, 7.0]])
    report = Constraints("a -> b or x > 9", variables=["a", "b", "x"]).check(array)
    array[:] = 20
    assert report.details["cells"].tolist() == ["a=true, b=false, x=7.0"]


def test_a_wide_rule_shows_only_the_cells_that_are_not_false():
    names = [f"x{i}" for i in range(80)]
    rows = [{**dict.fromkeys(names, 0), **some} for some in ({"x3": 1, "x70": 1, "x9": None}, {})]
    report = Constraints(f"exactly(1, {', '.join(names)})").check(rows)
    assert report.details["cells"].tolist() == ["x3=true, x9=empty, x70=true, the rest false", "all false"]


def test_cells_of_any_type_are_quoted():
    rows = [{"x": [1]}, {"x": np.float64("inf")}, {"x": np.int8(3)}]
    listed = json.loads(Constraints('x == "a"').check(rows).to_json())["violations"]
    assert [violation["cells"]["x"] for violation in listed] == ["[1]", "inf", 3]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags |= {tag, *(name for name, _ in attrs)}

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text():
    name, column, value = "=1+1<b>", "<i>@x", "</code><u>\x1b[2J{{ 7 * 7 }}"
    report = Constraints({name: f'`{column}` == "<s>"'}).check([{column: value}])
    page = Page(report.to_html())
    assert {"svg", "rect"} <= page.tags
    assert not page.tags & {"b", "u", "s", "script", "link", "src", "href"}
    assert all(part in page.text for part in (name, column, "</code><u>", "{{ 7 * 7 }}"))
    assert "\x1b" not in str(report)
    assert list(csv.reader(io.StringIO(report.to_csv())))[1][2] == f"'{name}"
    assert json.loads(report.to_json())["violations"][0]["cells"] == {column: value}


class Generated(Table):
    """Batches in which every row fails, made as they are read."""

    names = ("a", "b", "c", "colour")

    def __init__(self, n_batches, size=2_000):
        self.n_batches, self.size, self.seed = n_batches, size, 0

    def batches(self, columns=None):
        for number in range(self.n_batches):
            rng = np.random.default_rng([self.seed, number])
            cells = {"a": True, "b": rng.random(self.size) < 0.5, "c": number != 7, "colour": "gray"}
            if number == 3:
                cells["colour"] = "blue"
            yield FrameBatch(pd.DataFrame(cells))


MANY = Constraints({"never": "not a", "often": "b", "late": "c", "shade": 'colour in {"grey", "blue", "blues"} or a'})


def test_a_table_where_every_row_fails_is_summarised_and_detailed_on_request(monkeypatch):
    monkeypatch.setattr(tally, "_KEPT", 3_500)
    monkeypatch.setattr(violations, "_CHUNK", 1_000)
    table = Generated(9)
    report, whole = MANY.check(table), MANY.check(gather(table, table.batches()).reset_index(drop=True))
    assert str(report) == str(whole)
    assert len(str(report).splitlines()) < 25
    assert "row 14000: c=false" in str(report)
    assert report.details.equals(whole.details)
    assert report.violations.equals(whole.details[["row", "rule"]])
    assert len(report.violations) == 18_000 + 2_000 + (~gather(table, table.batches())["b"]).sum()
    assert "the first 1,000 of" in report.to_html()
    report._result._store._table.seed = 1
    with pytest.raises(DataError, match="changed since"):
        report.to_csv()


def test_memory_does_not_grow_with_rows_times_categories():
    rules = Constraints("code in {" + ", ".join(f'"c{i}"' for i in range(4000)) + "}")
    frame = pd.DataFrame({"code": pd.Categorical.from_codes(np.arange(400_000) % 4001, [f"c{i}" for i in range(4001)])})
    tracemalloc.start()
    report = rules.check(frame)
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    assert report.n_invalid == 99 and peak < 100e6  # Packed all at once, the rows take 400 MB.


def test_ten_times_the_rows_take_the_same_memory():
    def peak(n_batches):
        tracemalloc.start()
        str(MANY.check(Generated(n_batches, 20_000)))
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    peak(1)
    assert peak(30)[0] < 1.2 * peak(3)[0]


def test_a_near_spelling_is_pointed_out():
    assert MANY.check(Generated(5)).notes == [
        "The rules name 'grey', which never occurs in 'colour', though 'gray' does (8,000 rows). Is one of them "
        "misspelt?"
    ]
    assert "'gray' (1 row)" in Constraints('x != "grey"').check([{"x": "gray"}, {"x": "GREY"}]).notes[0]
    for named, other in ("male", "female"), ("Grade A", "Grade B"), ("CS", "CA"), ("Type I", "Type II"), ("A+", "A-"):
        assert not Constraints(f'x == "{named}"').check([{"x": other}]).notes


def test_a_rule_that_fails_only_through_another_s_blank_says_so():
    rules = Constraints({"skip": "minor -> blank(pay)", "range": "pay >= 0", "both": "pay < 5 and on"})
    rows = [{"minor": 1, "pay": None, "on": 1}, {"minor": 0, "pay": None, "on": 0}, {"minor": 0, "pay": -1, "on": 1}]
    first, second = rules.check(rows).notes
    assert "'range' fails in 2 rows only because" in first and "'skip' has blank(pay)" in first
    assert "'both' fails in 1 row only because" in second
    assert not rules.check(rows[2:]).notes


@pytest.mark.parametrize("form", ["frame", "csv", "long csv"])
def test_an_unreadable_cell_makes_its_row_invalid_and_the_check_goes_on(tmp_path, form):
    rows = [("5", "1", "1"), ("unknown", "1", "0"), ("-3", "maybe", "0"), ("7", "2", "")]
    data = pd.DataFrame(rows + [rows[0]] * 9000 * (form == "long csv"), columns=["age", "a", "b"])
    if form != "frame":
        data.to_csv(data := tmp_path / "t.csv", index=False)
    report = Constraints({"born": "age >= 0", "need": "a -> b"}).check(data)
    assert list(report.status[:4]) == ["valid", "invalid", "invalid", "invalid"]
    assert report.details[["row", "rule", "cells"]].to_numpy().tolist() == [
        [1, "need", "a=true, b=false"],
        [1, "age is a number", 'age="unknown", which is not a number'],
        [2, "born", 'age="-3"'],
        [2, "a is Boolean", 'a="maybe", which is not Boolean'],
        [3, "a is Boolean", 'a="2", which is not Boolean'],
    ]
    assert report.summary["violations"].tolist() == [1, 1, 2, 1] and "against 2 rules" in str(report)
    assert "unknown" in str(report) and "maybe" in report.to_html()


def test_dask_partitions_give_the_same_report_and_repair():
    dd = pytest.importorskip("dask.dataframe")
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice([0, 1, np.nan], (500, 3)), columns=list("abc"), index=range(1, 1001, 2))
    rules, spread = Constraints(["a -> b", "b -> c"]), dd.from_pandas(frame, npartitions=4)
    assert rules.check(spread).details.equals(rules.check(frame).details)
    assert list(rules.check(spread).status) == list(rules.check(frame).status)
    assert rules.repair(spread).data.equals(rules.repair(frame).data)
    assert rules.repair(spread).changes.equals(rules.repair(frame).changes)


def test_check_command(folder, capsys):
    assert main(["check", "r.rules", "d.csv", "--csv", "v.csv", "--html", "v.html"]) == 1
    assert "1 valid, 2 invalid, 1 undecided" in capsys.readouterr().out
    assert len(pd.read_csv("v.csv")) == 3
    assert "<svg" in (folder / "v.html").read_text()
    assert main(["check", "r.rules", "d.csv", "--tolerance", "50%", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["tolerance"] == 2
    assert main(["check", "r.rules", "d.csv", "--tolerance", "1", "--all"]) == 1
    assert "line 9: second: b=empty, c=false (together with 'first')" in capsys.readouterr().out
    assert main(["check", "r.rules", "d.csv", "--tolerance", "few"]) == 2


def test_check_command_imports_nothing_heavy(examples):
    script = (
        "import sys; from psddlogic.cli.main import main; main(['check', 'courses.rules', 'courses.csv']); "
        "print({'numba', 'sympy', 'networkx', 'jinja2', 'matplotlib', 'pandas', 'pysdd'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=examples, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "set()"


def test_lint_command(folder, capsys):
    assert main(["lint", "r.rules"]) == 0
    assert capsys.readouterr().out == "No findings.\n"
    (folder / "r.rules").write_text(RULES + "third: a -> c")
    assert main(["lint", "r.rules", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["findings"][0]["because"] == ["first", "second"]


def test_repair_command(folder, capsys):
    options = ["--lock", "status", "--cost", "a=5", "--changes", "c.csv"]
    assert main(["repair", "r.rules", "d.csv", "-o", "d.csv", *options]) == 0
    assert 'line 4: age: "17,5" -> empty (allowed: >= 18)' in capsys.readouterr().out
    assert (folder / "c.csv").read_text().splitlines()[1:] == [
        '0,4,age,"17,5",,>= 18,its value is not known,',
        "3,9,c,no,yes,,the only valid value,",
    ]
    assert (folder / "d.csv").read_text().endswith("Cy;;married;no;no;no\nDi;40;single;yes;;yes\n")
    assert main(["check", "r.rules", "d.csv"]) == 0


def test_repair_command_with_a_model_and_rows_left_alone(folder, capsys):
    PSDD.compressed(Constraints("a or true")).fit([{"a": 0}] * 9).save("m.model")
    locks = ["--lock", "age", "--lock", "status"]
    assert main(["repair", "r.rules", "d.csv", "-o", "o.csv", "--model", "m.model", "--json", *locks]) == 1
    result = json.loads(capsys.readouterr().out)
    assert result["first_unrepaired"] == [{"row": 0, "line": 4}]
    assert [(change["column"], change["new"]) for change in result["first_changes"]] == [("a", "no")]
    assert main(["repair", "r.rules", "d.csv", "-o", "p.csv", "--cost", "a", "--changes", "c.csv"]) == 2
    assert not (folder / "p.csv").exists() and not (folder / "c.csv").exists()


# Each question, by position, is answered only after another has a given answer.
SURVEYS = {
    "StarWars.csv": [(1, "Yes", [2, 3, 9, 15, 29, 30]), (30, "Yes", [31])],
    "steak-risk-survey.csv": [(8, "Yes", [9])],
    "thanksgiving-2015-poll-data.csv": [
        (1, "Yes", [2, 4, 6, 8, 10, 51, 52, 58]),
        *((question, "Other (please specify)", [question + 1]) for question in (2, 4, 6, 8)),
        (58, "Yes", [59]),
    ],
}


@pytest.mark.parametrize("name", SURVEYS)
def test_surveys_follow_their_skip_logic(shared_data, name):
    path = shared_data / "tables" / name
    with path.open(encoding="cp1252" if name == "StarWars.csv" else "utf-8", newline="") as file:
        encoding, (header, *records) = file.encoding, csv.reader(file)
    skips = [(gate, answer, asked) for gate, answer, questions in SURVEYS[name] for asked in questions]
    rules = Constraints(
        {str(asked): f'`{header[gate]}` != "{answer}" -> blank(`{header[asked]}`)' for gate, answer, asked in skips}
    )
    blank = {asked for _, _, asked in skips}
    report = rules.check(read_table(path, encoding=encoding))
    expected = [
        [row, str(asked)]
        for row, cells in enumerate(records)
        for gate, answer, asked in skips
        if cells[asked].strip() and cells[gate] != answer and (cells[gate] or gate in blank)
    ]
    assert report.violations.to_numpy().tolist() == expected
    assert {row for row, _ in expected} <= {0}  # Only the second header line, which two of them have.
    unsure = [any(c[asked] and not c[gate] and gate not in blank for gate, _, asked in skips) for c in records]
    assert (report.status == "undecided").tolist() == unsure
    # Making each of these questions compulsory finds the respondents who passed over one.
    converse = Constraints([f'`{header[g]}` == "{answer}" -> not blank(`{header[q]}`)' for g, answer, q in skips])
    silent = [any(cells[g] == answer and not cells[q].strip() for g, answer, q in skips) for cells in records]
    assert (converse.check(read_table(path, encoding=encoding)).status == "invalid").tolist() == silent

"""Terms, grades and catalogues as registrars write them."""

import datetime
import json
import pickle
import random

import networkx as nx
import pandas as pd
import pytest

from psddlogic import ArgumentError, Constraints, DataError, DataWarning, InvalidRowsError, RuleError, learn
from psddlogic.cli.main import main
from psddlogic.spaces import Needs, enrolments, prerequisites
from psddlogic.spaces.courses import rows as rows_module

SPACE = enrolments({"B": "A"})


def records(*rows):
    return pd.DataFrame(rows, columns=["student", "term", "course", "grade"][: len(rows[0])])


def findings(space, table, **options):
    return space.audit(table, **options).details["cells"].tolist()


@pytest.mark.parametrize(
    "terms",
    [
        ["Spring 2023", "Summer 2023", "Fall 2023", "Spring 2024"],
        ["2023 Spring", "2023FA", "SP2024", "fall semester 2024"],
        ["Fall 2023-24", "Winter 2023-24", "Spring 2023/2024", "Autumn 2024-25"],
        ["Fall 2023", "Winter 2024"],
        ["2023-1", "2023-2", "2023-10", "2024-1"],
        ["Semester 2 2023", "Semester 1 2024"],
        ["2.2022", "1.2023"],
        ["Term 2", "Term 10"],
        ["9", "10", "202310"],
        [2023.1, 2023.2, 2024],
        ["2022/23", "2023/24"],
        ["02/09/2023", "15/01/2024", "01/02/2024"],
        [datetime.date(2023, 9, 1), datetime.date(2024, 1, 15)],
        list(pd.period_range("2023Q3", periods=3, freq="Q")),
    ],
    ids=str,
)
def test_terms_are_ordered_in_time(terms):
    for seed in range(3):
        shuffled = random.Random(seed).sample(terms, len(terms))
        rows = SPACE.encode(records(*(("s", term, "A") for term in shuffled)))
        assert rows.index.get_level_values("term").tolist() == terms


@pytest.mark.parametrize(
    "terms",
    [
        ["Winter 2024", "Fall 2024"],
        ["Autumn 2024", "Spring 2024"],
        ["Michaelmas", "Lent"],
        ["Fall 23", "Spring 24"],
        ["S23", "S99"],
        ["2023.9", "2023.10"],
        ["Fall 2023", 202410],
        ["Fall 2023", "Spring 2023-24"],
        ["01/02/2024", "02/01/2024"],
    ],
    ids=str,
)
def test_doubtful_terms_are_refused_until_listed(terms):
    table = records(("s", terms[1], "B"), ("s", terms[0], "A"))
    with pytest.raises(DataError, match=r"Cannot tell|either of two"):
        SPACE.audit(table)
    assert SPACE.audit(table, terms=terms).ok
    assert not SPACE.audit(table, terms=terms[::-1]).ok


@pytest.mark.parametrize(
    ("grade", "options", "words"),
    [
        ("F", {}, "was failed"),
        ("w", {}, "was withdrawn"),
        (None, {}, "has no grade"),
        ("P", {}, "was passed with P"),
        ("C\u2212", {}, "was passed with C\u2212"),
        ("D+", {"passing": "C-"}, "was failed with D+"),
        ("B", {"passing": ["A"]}, "was failed with B"),
    ],
)
def test_a_finding_says_what_became_of_the_attempt(grade, options, words):
    table = records(("s", 1, "A", grade), ("s", 2, "B", "A"))
    space = enrolments({"B": Needs("A", grade="C")})
    assert findings(space, table, **options) == [f"B needs A with at least C; A {words} in term 1"]


@pytest.mark.parametrize(("grade", "cause"), [(71, "passes"), ("E", "passes"), ("Merit", "no letter")])
def test_doubtful_grades_are_refused(grade, cause):
    with pytest.raises(DataError, match=cause):
        SPACE.audit(records(("s", 1, "A", grade)))


def test_grades_where_lower_is_better():
    needs, order = {"B": Needs("A", grade=2), "C": Needs("A", grade=3)}, [5, 4, 3, 2, 1]
    table = records(("s", 1, "A", 3), ("s", 2, "B", 1), ("s", 2, "C", 1))
    assert enrolments(needs, grades=order).audit(table, passing=4).violations["rule"].tolist() == ["B"]
    with pytest.raises(DataError, match="to enrolments too"):
        enrolments(needs).audit(table, passing=4, grades=order)


@pytest.mark.parametrize(
    ("cell", "needs"),
    [
        ("MAT 101 OR PHY-1", {"or": ["MAT 101", "PHY-1"]}),
        ("a, b, and c", ["a", "b", "c"]),
        ("a or b; c", [["a", "b"], "c"]),
        ("a (C- or better) and b [concurrent]", [Needs("a", grade="C-"), Needs("b", concurrent=True)]),
        ("a with a grade of B or higher", Needs("a", grade="B")),
        ("a [B, concurrent] | b", {"or": [Needs("a", grade="B", concurrent=True), "b"]}),
        ("at_least(2, a, b, c)", "at_least(2, a, b, c)"),
        ("None", None),
        ("No prerequisites.", None),
        ("a and b [co-req].", ["a", Needs("b", concurrent=True)]),
    ],
)
def test_a_table_means_what_a_dict_does(cell, needs):
    read, given = enrolments(pd.DataFrame({"Course": ["X"], "Pre-requisites": [cell]})), enrolments({"X": needs})
    assert read.variables == given.variables
    assert read.rules == given.rules


@pytest.mark.parametrize(
    "cell",
    [
        "a, b or c",
        "a with honours",
        "a and",
        "a [B, C]",
        "a and/or b",
        "a + b",
        "MAT 1 or 2",
        "a\nb",
        "a [may be concurrent]",
        "a or b (C or better)",
        "a; or b",
    ],
)
def test_doubtful_cells_are_refused(cell):
    with pytest.raises(RuleError):
        enrolments(pd.DataFrame({"course": ["X"], "requirement": [cell]}))


def test_a_table_s_spellings_and_headings():
    table = pd.DataFrame(
        {"Course": ["X 1", "x1"], "Prerequisite courses": ["a1", "b1"], "Min. prereq grade": ["C", None]}
    )
    assert enrolments(table).rules == enrolments({"X 1": [Needs("a1", grade="C"), "b1"]}).rules
    with pytest.raises(DataError, match="Antirequisites"):
        enrolments(table.assign(Antirequisites="c"))
    with pytest.raises(RuleError, match="names courses"):
        enrolments(Constraints("B -> `passed A`"))


def test_records_without_terms_do_not_pass_unnoticed():
    with pytest.raises(DataError, match="No record"):
        SPACE.audit(records(*((student, None, "B") for student in range(30))))
    assert "1 record with no term" in str(SPACE.audit(records((1, None, "B"))))


def test_every_form_of_catalogue():
    table = pd.DataFrame({"course": ["B"], "requirement": ["A"]})
    for source in Constraints("B -> A"), prerequisites({"B": "A"}), nx.DiGraph([("A", "B")]), table:
        assert enrolments(source).rules == SPACE.rules
    with pytest.raises(RuleError, match="not of the form"):
        enrolments(Constraints("not (A and B)"))
    with pytest.raises(RuleError, match="enrolments"):
        prerequisites({"B": Needs("A", grade="C")})
    with pytest.raises(ArgumentError, match="have none: A"):
        enrolments({"B": "A"}, credits={"B": 3}, max_credits=5)


def test_a_comparison_reads_the_records():
    space = enrolments({"B": "A and year >= 3"})
    table = records(("s", 1, "A"), ("s", 2, "B"), ("s", 3, "B")).assign(year=[1, 2, 3])
    assert findings(space, table) == ["B needs year >= 3"]
    with pytest.raises(DataError, match="s, 1 disagree on 'year'"):
        space.audit(table.assign(term=1))


def test_unknown_courses_are_named_once():
    with pytest.warns(DataWarning, match="lacks 1 course in 2 records: Z") as caught:
        rows = SPACE.encode(records(("s", 1, "Z"), ("s", 2, "Z"), ("s", 2, " a")))
    assert [warning.filename for warning in caught] == [__file__]
    assert rows["A"].tolist() == [False, True]
    with pytest.raises(DataError, match="none of the records' courses"):
        SPACE.audit(records(("s", 1, "Z")))


def test_shared_rows_hold_no_grades(tmp_path):
    rows = SPACE.encode(records(("s", 1, "A", "withdrawal"), ("s", 2, "B", "A")), grade="grade")
    assert SPACE.check(rows[1:].copy()).details["cells"].tolist() == ["B needs A; A was withdrawn in term 1"]
    assert b"withdrawal" not in pickle.dumps(rows)
    rows.to_parquet(tmp_path / "rows.parquet")
    assert SPACE.check(tmp_path / "rows.parquet").details[["student", "term", "cells"]].to_numpy().tolist() == [
        ["s", 2, "B needs A"]
    ]


def test_batches_and_packed_frames_change_nothing(monkeypatch):
    rng = random.Random(0)
    table = records(
        *((rng.randrange(9), rng.randrange(150), rng.choice("AB"), rng.choice("FFFFFFFFA")) for _ in range(2000))
    )
    report, rows = SPACE.audit(table), SPACE.encode(table, grade="grade")
    assert report.n_valid and report.n_invalid
    monkeypatch.setattr(rows_module, "_BATCH_CELLS", 1000)
    monkeypatch.setattr(rows_module, "MOST_PLAIN_CELLS", 0)
    packed = SPACE.encode(table, grade="grade")
    pd.testing.assert_frame_equal(packed.astype(bool), rows)
    for other in SPACE.audit(table), SPACE.check(packed):
        pd.testing.assert_frame_equal(other.details, report.details)


def test_decode_gives_the_records_back():
    table = records(("s", None, "A"), ("s", "Fall 2023", "B"), ("t", "Fall 2023", "A"), ("t", "Fall 2024", "B"))
    pd.testing.assert_frame_equal(SPACE.decode(SPACE.encode(table)), table, check_dtype=False)


def test_waivers_keep_the_rates():
    table = records(*((s, 1, "B" if s % 4 == 0 else "A") for s in range(400)))
    with pytest.raises(InvalidRowsError, match=r"(?s)\(0, 1\).*waiver"):
        learn(SPACE.encode(table), SPACE)
    with pytest.warns(DataWarning, match="Repaired 100"):
        model = learn(SPACE.encode(table), SPACE, on_invalid="repair")
    assert model.probability("B") == pytest.approx(0.25, abs=0.01)
    with pytest.raises(ArgumentError, match="not learned under these rules"):
        (SPACE & "not B").recommend(model, passed=["A"])
    with pytest.raises(DataError, match="passes"):
        SPACE.recommend(model, passed={"A": 20})
    assert list(SPACE.recommend(model, passed={"A": 20}, passing=50).index) == ["A"]
    with pytest.raises(ArgumentError, match="not learned under these rules"):
        SPACE.recommend(learn(SPACE.encode(table)), passed=[])


def test_reports_keep_text_as_text(tmp_path, capsys):
    records(("=<b>", 1, "B")).to_csv(path := tmp_path / "records.csv", index=False)
    (rules := tmp_path / "c.rules").write_text("B -> A")
    outputs = ["--csv", str(tmp_path / "o.csv"), "--html", str(tmp_path / "o.html")]
    assert main(["audit", str(rules), str(path), "--json", *outputs]) == 1
    (found,) = json.loads(capsys.readouterr().out)["violations"]
    assert (found["student"], found["explanation"]) == ("=<b>", "B needs A")
    assert "'=<b>" in (tmp_path / "o.csv").read_text()
    assert "=&lt;b&gt;" in (tmp_path / "o.html").read_text()
    assert main(["audit", str(rules), str(path), "--tolerance", "1"]) == 0
    assert main(["audit", str(rules), str(path), "--student", "id"]) == 2


@pytest.mark.parametrize("prose", ["CS 101 or a good reason", "Calculus", "Must like CS 101"])
def test_prose_is_no_course(prose):
    table = pd.DataFrame({"course": ["CS 101", "CS 201"], "requirement": ["MATH 100A", prose]})
    with pytest.raises(RuleError, match=r"row 1.*is no course's code"):
        enrolments(table)
    table.loc[2] = [prose.split(" or ")[-1], None]
    assert len(enrolments(table).courses) == 4


def test_a_misspelt_requirement_is_noted():
    table = pd.DataFrame({"course": ["CS 201", "CS 301"], "requirement": ["CS 101", "CS 210"]})
    records = {"student": 7, "term": [1, 2, 3], "course": ["CS 101", "CS 201", "CS 301"], "grade": "A"}
    [note] = enrolments(table).audit(pd.DataFrame(records)).notes
    assert "1 course that it does not list and no record has: CS 210." in note


def test_absent_columns_of_records_name_their_options():
    with pytest.raises(DataError, match="Name the records' columns with student=, term="):
        enrolments({"AI": "Logic"}).audit({"id": [7], "term": [1], "course": ["AI"]})

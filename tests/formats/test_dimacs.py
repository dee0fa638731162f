import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from psddlogic import Constraints, FileError, TooLargeError
from psddlogic.cli.main import main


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
        ("p cnf 2 0 1 1", "header"),
        ("p cnf 2 0 all", "'all'"),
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
        ("c t pwmc", "line 2.*c p show"),
        ("c t amc-complex", "line 2.*amc-complex"),
        ("c t mc\nc t wmc", "line 3.*another kind"),
        ("c p show 1 4 0", "line 2.*Variable 4"),
        ("c p show 1 -2 0", "line 2.*negation"),
        ("c p show one 0", "line 2.*'one'"),
        ("c p weight 1 heavy 0", "line 2.*weight"),
        ("c p weight 1 0.3 0\nc p weight 1 0.4 0", "line 3.*already"),
        ("c p weight 1 3 0", "line 2.*literal -1"),
        ("w 2 0.5", "line 2.*c p weight"),
        ("c weights 1 1 0.2 0.8 1 1", "line 2.*c p weight"),
        ("9 0\nx 0", "(?s)line 2.*line 3"),
    ],
)
def test_dimacs_lines_that_leave_the_count_in_doubt_are_refused(tmp_path, comments, message):
    with pytest.raises(FileError, match=message):
        with_comments(tmp_path, comments)


@pytest.mark.parametrize(
    "comments",
    ["c t mc", "c t pmc\nc p show 1 3 0\nc p show 2 0", "c p weight 1 1 0\nc p weight -1 1.0 0", "w 1 -1", "c ind set"],
)
def test_dimacs_lines_that_change_nothing(tmp_path, comments):
    assert with_comments(tmp_path, comments).count() == 5


@pytest.mark.parametrize(
    ("comments", "variables", "printed"),
    [
        ("c t pmc\nc p show 1 2 0", "x1,x2", "3"),
        ("c ind 3 0\nc ind 1 0\nc 3 last", "x1,last", "4"),
        ("c p weight 2 0.25 0", "x1,x2,x3", "1.75"),
        ("c p weight 2 1/4 0\nc p weight -2 2E1 0", "x1,x2,x3", "21.0"),
        ("c p weight 1 1 0", "x1,x2,x3", "3.0"),
        ("c p show 1 2 0\nc p weight 1 0.5 0\nc p weight 3 0.1 0", "x1,x2", "1.5"),
        ("c p weight 2 1e-400 0\nc p weight -2 0 0", "x1,x2,x3", "4.000000000000000e-400"),
    ],
)
def test_projected_and_weighted_counts(tmp_path, capsys, comments, variables, printed):
    assert ",".join(with_comments(tmp_path, comments).variables) == variables
    assert main(["count", str(tmp_path / "f.cnf")]) == main(["count", str(tmp_path / "f.cnf"), "--json"]) == 0
    text, summary = capsys.readouterr().out.splitlines()
    assert text == str(json.loads(summary)["count"]) == printed


def test_clauses_keep_their_numbers_and_weights_when_restricted_or_pickled(tmp_path):
    rules = pickle.loads(pickle.dumps(with_comments(tmp_path, "c p weight 3 0.25 0").restrict({"x1": True})))
    assert (list(rules.rules), rules.variables, rules.count()) == (["clause 2"], ("x2", "x3"), 3)
    assert rules.weighted_count() == 1.25 and (rules & "x2").weighted_count() == 1
    assert not rules.restrict({"x2": False, "x3": False}).is_satisfiable()


@pytest.mark.parametrize(
    ("task", "printed", "ignored"),
    [
        ("c the task is left open", "1.75", []),
        ("c t pwmc", "1.75", []),
        ("c t pmc", "3", ["weights"]),
        ("c t wmc", "2.75", ["projection"]),
        ("c t mc", "5", ["projection", "weights"]),
    ],
)
def test_the_kind_of_count_decides_which_lines_matter(tmp_path, capsys, task, printed, ignored):
    # The models are 010, 011, 110, 111 and 101. On x1 and x2 they are 01, 11 and 10.
    (path := tmp_path / "f.cnf").write_text(f"p cnf 3 2 2\nc p show 1 2 0\nc p weight 1 0.75 0\n{task}\n1 2 0\n2 3 0\n")
    assert main(["count", str(path)]) == 0
    output = capsys.readouterr()
    assert output.out.strip() == printed
    assert [word for word in ("projection", "weights") if f"the {word}" in output.err] == ignored


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("p cnf 0 0", "1"),
        ("p cnf 0 1\n0", "0"),
        ("p cnf 3 0\nc p show 0", "1"),
        ("p cnf 3 2 0\nc t pmc\nc p show 0\n1 2 0\n-1 3 0", "1"),
        ("p cnf 2 4\nc p show 0\n1 2 0\n-1 2 0\n1 -2 0\n-1 -2 0", "0"),
        ("p cnf 2 1\nc t pwmc\nc p show 0\nc p weight 1 0.3 0\n1 0", "1.0"),
    ],
)
def test_a_count_over_no_variables_says_whether_there_is_a_model(tmp_path, capsys, examples, text, printed):
    (path := tmp_path / "f.cnf").write_text(text)
    assert main(["count", str(path)]) == 0
    assert capsys.readouterr().out.strip() == printed
    assert main(["check", str(path), str(examples / "courses.csv")]) != 0  # No table passes for want of rules.

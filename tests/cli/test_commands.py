import io
import json
import math
import subprocess
import sys
from decimal import Decimal

import pandas as pd
import pytest

from psddlogic import Constraints, load
from psddlogic.cli.main import main


@pytest.fixture
def run(capsys):
    def call(*arguments, status=0):
        assert main([str(argument) for argument in arguments]) == status
        captured = capsys.readouterr()
        return captured.err if status == 2 else captured.out

    return call


@pytest.fixture(scope="module")
def model(examples, tmp_path_factory):
    path = tmp_path_factory.mktemp("commands") / "courses.model"
    assert (
        main(["learn", str(examples / "courses.csv"), "--rules", str(examples / "courses.rules"), "-o", str(path)]) == 0
    )
    return path


def test_count(run, examples, tmp_path):
    assert run("count", examples / "courses.rules") == "9\n"
    (tmp_path / "free.cnf").write_text("p cnf 15000 0\n")
    assert json.loads(run("count", tmp_path / "free.cnf", "--json"), parse_int=Decimal)["count"] == 2**15000
    assert Decimal(run("count", tmp_path / "free.cnf")) == 2**15000


def test_project(run, examples, tmp_path):
    rules, out = examples / "courses.rules", tmp_path / "out.rules"
    assert run("project", rules, "L", "K", "A", "-o", out) == f"Wrote 1 rule over 3 variables to {out}.\n"
    assert Constraints.read(out).variables == ("L", "K", "A") and Constraints.read(out).equivalent("K -> A or L")
    assert run("project", rules, "L", "K", "A") == out.read_text("utf-8")
    assert json.loads(run("project", rules, "L", "K", "A", "--json"))["text"] == out.read_text("utf-8")
    assert "'Z'" in run("project", rules, "Z", status=2)
    assert "would replace" in run("project", out, "L", "-o", out, status=2)


def test_equivalent(run, model, examples, tmp_path):
    rules, same, other = examples / "courses.rules", tmp_path / "same.rules", tmp_path / "other.rules"
    same.write_text("not P -> L and not A\nK and not L -> A")
    other.write_text("P or L")
    assert "do not" not in run("equivalent", rules, same)
    assert json.loads(run("equivalent", rules, other, "--json", status=1)) == {
        "equivalent": False,
        "only_first": ["ai", "kr"],
        "only_second": [],
        "lost": None,
        "gained": {"A": True, "K": False, "L": True, "P": False},
        "lost_variables": ["A", "K"],
        "gained_variables": [],
    }
    load(model).fit(examples / "courses.csv", smoothing=5).save(smooth := tmp_path / "smooth.model")
    assert "have the same distribution" in run("equivalent", model, model)
    assert "do not have" in run("equivalent", model, smooth, status=1)
    assert "do not" not in run("equivalent", model, smooth, "--tolerance", 100)
    assert "--tolerance" in run("equivalent", model, smooth, "--tolerance", -1, status=2)
    assert "two models" in run("equivalent", rules, model, status=2)


def test_a_catalogue_is_counted_linted_and_compared(run, examples, tmp_path):
    old, new = examples / "catalogue.csv", tmp_path / "new.csv"
    assert run("count", old) == "16\n"  # Nothing, or five sets of later courses after each of three beginnings.
    assert run("lint", old) == "No findings.\n"
    new.write_text(old.read_text().replace("COS226,COS126 or ECE115", "COS226,ECE115 or COS126"))
    assert "do not" not in run("equivalent", old, new)
    new.write_text(old.read_text().replace("COS217,COS126 or ECE115", "COS217,COS126 [B] or ECE115"))
    assert run("count", new) == "16\n"
    assert "Only the second demands 'COS126', 'COS217'.\n" in run("equivalent", old, new, status=1)
    new.write_text("course,requirement\n")
    assert "no courses" in run("count", new, status=2)


def test_equivalent_names_the_first_rules_that_differ(run, tmp_path):
    (one := tmp_path / "one.rules").write_text("\n".join(f"r{i}: x{i} + y <= {i % 2}" for i in range(30)))
    (other := tmp_path / "other.rules").write_text("\n".join(f"r{i}: y + x{i} <= 1" for i in range(30)))
    names = ", ".join(f"'r{i}'" for i in range(0, 20, 2))
    assert run("equivalent", one, other, status=1).splitlines()[1:] == [
        f"Only the first demands {names} and 5 more.",
        "Only the second allows this row, which breaks 'r0': x0=1, y=0, ...",
    ]


def test_impute_says_which_columns_it_does_not_fill(run, tmp_path):
    (data := tmp_path / "data.csv").write_text("a,b\n1,x\n0,\n,y\n")
    (rules := tmp_path / "r.rules").write_text("not a -> blank(b)")
    run("learn", data, "--rules", rules, "-o", tmp_path / "m")
    assert run("impute", tmp_path / "m", data, "-o", tmp_path / "out.csv").endswith("none was filled in 'b'.\n")


def test_score_query_and_info(run, model, examples):
    loaded, data = load(model), examples / "courses.csv"
    assert json.loads(run("score", model, data, "--json"))["mean_log_likelihood"] == loaded.log_prob(data).mean()
    assert list(map(float, run("score", model, data, "--rows").split())) == loaded.log_prob(data).tolist()
    assert float(run("query", model, "A", "--given", "K")) == pytest.approx(loaded.probability("A", "K"))
    assert json.loads(run("query", model, "--marginals", "--json"))["marginals"] == loaded.marginals().to_dict()
    best = run("query", model, "--most-probable", 1).replace(",", "").split()[1:]
    assert sorted(best) == ["A=True", "K=False", "L=False", "P=True"]
    assert json.loads(run("info", model, "--json"))["valid_rows"] == 9


def test_an_invalid_row_scores_as_null_in_json(run, model, tmp_path):
    (data := tmp_path / "data.csv").write_text("L,K,P,A\n0,0,0,0\n,,,1\n")
    result = json.loads(run("score", model, data, "--json", "--rows"))
    assert (result["invalid_rows"], result["log_likelihood"], result["log_prob"][0]) == (1, None, None)
    assert result["mean_over_valid_rows"] == pytest.approx(math.log(load(model).probability("A")))


def test_sample_and_impute(run, model, examples, tmp_path):
    rows = pd.read_csv(io.StringIO(run("sample", model, "-n", 50, "--given", "K", "--seed", 0)))
    assert len(rows) == 50 and rows["K"].all() and Constraints.read(examples / "courses.rules").check(rows).ok
    assert len(json.loads(run("sample", model, "-n", 3, "--json"))) == 3
    (data := tmp_path / "data.csv").write_text("id;L;K;P;A\n007;no;no;;yes\n008;no;no;yes;no\n")
    run("impute", model, data, "-o", tmp_path / "filled.csv")
    assert (tmp_path / "filled.csv").read_text() == data.read_text().replace(";;", ";yes;")


def test_options_settle_what_a_file_leaves_in_doubt(run, tmp_path):
    (rules := tmp_path / "pay.rules").write_text('pay > 1000 -> job == "boss"')
    (data := tmp_path / "pay.csv").write_text("id;pay;job\na;1.200;?\n;;\nb;950;cook\n")
    assert "--decimal" in run("check", rules, data, status=2)
    report = json.loads(run("check", rules, data, "--json", "--decimal", ",", status=1))
    assert (report["rows"], report["invalid"]) == (3, 1)
    assert "line 3 of" in report["notes"][0] and "'?' counts as a value in 'job'" in report["notes"][1]
    report = json.loads(run("check", rules, data, "--json", "--decimal=,", "--missing=?", "--empty-rows=keep"))
    assert (report["rows"], report["undecided"], report["notes"]) == (3, 2, [])


def test_impute_keeps_empty_rows_and_says_whether_it_filled_them(model, tmp_path, capsys):
    (data := tmp_path / "data.csv").write_text("L,K,P,A\n0,0,,1\n,,,\n")
    assert main(["impute", str(model), str(data), "-o", str(data)]) == 0
    assert data.read_text() == "L,K,P,A\n0,0,1,1\n,,,\n" and "--empty-rows" in capsys.readouterr().err
    assert main(["impute", str(model), str(data), "-o", str(data), "--empty-rows", "keep"]) == 0
    assert data.read_text() == "L,K,P,A\n0,0,1,1\n0,0,1,1\n" and not capsys.readouterr().err


def test_impute_leaves_a_second_header_line(run, model, tmp_path):
    text = "id,L,K,P,A\n,Response,Response,,Response\n7,0,0,{},1\n"
    (data := tmp_path / "data.csv").write_text(text.format(""))
    assert "Filled 1 missing cell," in run("impute", model, data, "-o", data, "--second-header")
    assert data.read_text() == text.format(1)


def test_learn_options(run, examples, tmp_path, capsys):
    (data := tmp_path / "data.csv").write_text("id,L,K,P,A\n" + "".join(f"{i},1,0,{i % 2},1\n" for i in range(30)))
    command = "learn", data, "--rules", examples / "courses.rules", "-o", tmp_path / "model"
    assert "Left out 1 column: 'id'" in run(*command, status=2)
    assert "line 2 of" in run(*command, "--exclude", "id", status=2)
    assert main([*map(str, command), "--exclude", "id", "--on-invalid", "drop"]) == 0
    assert "Dropped 15 of 30 rows" in capsys.readouterr().err
    (data := tmp_path / "bare.csv").write_text("0,1\n1,1\n")
    assert json.loads(run("learn", data, "--no-header", "-o", tmp_path / "model", "--json"))["variables"] == [
        "x1",
        "x2",
    ]
    assert json.loads(run("score", tmp_path / "model", data, "--no-header", "--json"))["rows"] == 2


def test_errors_have_status_2(run, model, examples, tmp_path):
    assert "Cannot read" in run("info", tmp_path / "absent", status=2)
    (tmp_path / "none.rules").write_text("# Nothing yet\n")
    assert "has no rules" in run("check", tmp_path / "none.rules", examples / "courses.csv", status=2)
    assert "name a file" in run("sample", model, "-n", 1, "-o", "-", status=2)
    assert "impossible" in run("query", model, "K", "--given", "A and not P", status=2)
    assert "replace the model" in run("sample", model, "-n", 1, "-o", model, status=2)
    assert "folder does not exist" in run("learn", examples / "courses.csv", "-o", tmp_path / "a" / "b", status=2)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], "numpy"),
        (["check", "courses.rules", "courses.csv"], "numba sympy networkx matplotlib pysdd pandas pyarrow"),
    ],
)
def test_quick_commands_import_little(examples, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "psddlogic", *arguments]
    imports = subprocess.run(command, cwd=examples, capture_output=True, text=True, check=True).stderr.split()
    assert "psddlogic.cli.options" in imports and not set(unwanted.split()) & set(imports)


def test_options_that_list_columns_add_up(run, tmp_path):
    (data := tmp_path / "data.csv").write_text("name,mail,a\n" + "Ann,x,1\nBob,y,0\n" * 5)
    learned = run("learn", data, "-o", tmp_path / "m", "--exclude", "name", "--exclude", "mail", "--json")
    assert json.loads(learned)["variables"] == ["a"]


def test_unedited_cells_keep_their_text_in_every_output(run, tmp_path):
    (rules := tmp_path / "r.rules").write_text('age < 18 -> not drives\ncountry != "XX"')
    (data := tmp_path / "data.csv").write_text("age,drives,country\n12,1,NA\nNA,0,FR\n")
    assert "read as missing" not in run("check", rules, data, status=1)
    run("repair", rules, data, "-o", out := tmp_path / "out.tsv")
    assert out.read_text() == "age\tdrives\tcountry\n12\t0\tNA\nNA\t0\tFR\n"
    mixed = pd.DataFrame({"age": 30, "drives": 1, "country": "FR", "m": [True, 1, 0, False]})
    mixed.to_excel(book := tmp_path / "data.xlsx", index=False)
    run("repair", rules, book, "-o", out)
    assert [line.split()[-1] for line in out.read_text().splitlines()] == ["m", "True", "1", "0", "False"]

"""Every result has the four forms, and every call that makes a table can write it a batch at a time."""

import csv
import io
import json

import pandas as pd
import pytest

import psddlogic
from psddlogic import PSDD, ArgumentError, Constraints, Overview
from psddlogic.api import model as model_module

ODD = "=<b>\x1b[2J{{ 7 * 7 }}"
MODEL = PSDD.compressed("a -> b").fit({"a": [1, 0, 0, 0], "b": [1, 1, 0, 0]})


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def results():
    rules, table = Constraints({"r": f"`{ODD}` -> b"}), {ODD: [1, 1, 0], "b": [0, 1, 1]}
    return {
        "check": lambda: rules.check(table),
        "repair": lambda: rules.repair(table, locked=["b"]),
        "lint": lambda: Constraints({"p": "a -> b", ODD: "a -> b or c"}).lint(),
        "outliers": lambda: psddlogic.outliers(table, model=PSDD.compressed(rules)),
        "compare": lambda: psddlogic.compare(table, table),
        "summary": lambda: Overview({"name": ODD, "sizes": [1, float("inf")]}),
    }


@pytest.mark.parametrize("name", results())
def test_users_text_stays_text_in_every_form(name):
    result = results()[name]()
    for text in result.to_text(), result.to_text(complete=True):
        assert "=<b>" in text and "\x1b" not in text
    for page in result.to_html(), result._repr_html_():
        assert "=&lt;b&gt;" in page and "=<b>" not in page and "{{ 7 * 7 }}" in page
    assert json.loads(result.to_json(), parse_constant=pytest.fail) and json.dumps(ODD) in result.to_json()
    cells = [cell for row in csv.reader(io.StringIO(result.to_csv())) for cell in row]
    assert any("=<b>" in cell for cell in cells) and not any(cell.startswith("=") for cell in cells)


@pytest.mark.parametrize("form", ["to_text", "to_json", "to_csv", "to_html"])
def test_a_form_is_returned_written_or_printed(form, tmp_path, capsys):
    render = getattr(results()["check"](), form)
    assert render("out") is render("-") is None
    assert render().splitlines() == (tmp_path / "out").read_text("utf-8").splitlines()
    assert render().splitlines() == capsys.readouterr().out.splitlines()
    assert not (tmp_path / "-").exists()


def test_a_count_of_any_length_is_shown():
    summary = Overview({"count": 10**5000})
    assert summary.to_json() == '{"count": 1' + "0" * 5000 + "}" and str(summary).endswith("0" * 5000)


def test_repair_writes_its_table_and_changes(tmp_path):
    (tmp_path / "in.csv").write_text("id,a,b\n\n" + "007,1,0\n" * 12)
    rules = Constraints("a -> b")
    kept = rules.repair("in.csv", locked=["a"])
    listed, complete = kept.to_csv(), kept.to_text(complete=True)
    assert "line 14: b" in complete and "line 14: b" not in str(kept)
    streamed = rules.repair("in.csv", locked=["a"], output="in.csv", changes="changes.csv")
    assert (tmp_path / "in.csv").read_text() == "id,a,b\n\n" + "007,1,1\n" * 12
    assert (tmp_path / "changes.csv").read_text().splitlines() == listed.splitlines()
    assert streamed.ok and streamed.to_json() == kept.to_json()
    for member in "data", "changes", "unrepaired":
        with pytest.raises(ArgumentError, match="keeps only its counts"):
            getattr(streamed, member)


def test_sample_draws_a_batch_at_a_time(monkeypatch, capsys):
    MODEL.sample(9, seed=0, output="-")
    assert pd.read_csv(io.StringIO(capsys.readouterr().out)).astype(bool).equals(MODEL.sample(9, seed=0))
    monkeypatch.setattr(model_module, "SAMPLE_CELLS", 20)
    monkeypatch.setattr(model_module.synthesis, "MAX_CELLS", 20)  # No batch may be larger.
    assert MODEL.sample(95, given="b", output="rows.parquet").facts == {"output": "rows.parquet", "rows": 95}
    rows = pd.read_parquet("rows.parquet")
    assert len(rows) == 95 and rows["b"].all()


def test_impute_and_predict_write_what_they_would_return():
    table = pd.DataFrame({"a": [True, False], "b": [None, False]})
    assert MODEL.impute(table, output="out.parquet").facts["filled"] == 1
    assert pd.read_parquet("out.parquet").to_dict("list") == MODEL.impute(table).to_dict("list")
    assert MODEL.predict(table, "b", output="out.parquet").facts["rows"] == 2
    assert pd.read_parquet("out.parquet")["b"].tolist() == MODEL.predict(table, "b").tolist()
    MODEL.predict_proba(table, "b", output="out.parquet")
    assert pd.read_parquet("out.parquet").equals(MODEL.predict_proba(table, "b").set_axis(["False", "True"], axis=1))


@pytest.mark.parametrize("prior", [MODEL, MODEL.constraints])
@pytest.mark.parametrize("what", ["marginals", "most_probable", "log_prob"])
def test_posterior_writes_the_member_asked_for(prior, what):
    table = {"a": [0.9, 0.2], "b": [0.4, 0.1]}
    assert prior.posterior(table, what=what, output="out.parquet").facts["rows"] == 2
    assert pd.read_parquet("out.parquet").equals(pd.DataFrame(getattr(prior.posterior(table), what)))


def test_outliers_refuses_options_for_learning_beside_a_model():
    with pytest.raises(ArgumentError, match="nothing to learn"):
        psddlogic.outliers({"a": [1], "b": [1]}, model=MODEL, exclude=["a"])


def test_a_workbook_is_a_table_though_it_is_an_archive():
    pd.DataFrame({"a": [1]}).to_excel("book.xlsx")
    MODEL.save("saved")
    assert list(map(psddlogic.file_kind, ["book.xlsx", "saved", "absent"])) == ["table", "model", "rules"]

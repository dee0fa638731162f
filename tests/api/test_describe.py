"""`describe`, and what each declaration does to a table."""

import datetime as dt
import json
import zipfile

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from psddlogic import PSDD, Constraints, DataError, DataWarning, compare, describe, learn, load, suggest
from psddlogic.cli.main import main

RNG = np.random.default_rng(0)
N = 300
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 900, N), "D")
OPENS = RNG.integers(28, 44, N) * 15
SHOPS = pd.DataFrame(
    {
        "id": range(1000, 1000 + N),
        "mail": [f"kim{number % 45}@example.org" for number in range(N)],
        "zip": RNG.choice([2139, 10001, 94103], N),
        "rent": [f"${amount:,.2f}" for amount in RNG.uniform(500, 4000, N)],
        "staff": pd.array(RNG.choice([1, 2, 3, 8, None], N), "Int64"),
        "open late": RNG.choice(["Y", "N"], N),
        "since": DAYS.strftime("%d/%m/%Y"),
        "opens": [f"{minutes // 60}:{minutes % 60:02}" for minutes in OPENS],
        "closes": [f"{minutes // 60}:{minutes % 60:02}" for minutes in OPENS + RNG.integers(4, 40, N) * 15],
        "wait": pd.to_timedelta(RNG.integers(1, 90, N), "min"),
        "note": [f"Visited {number} times this year." for number in range(N)],
    }
)
KINDS = "identifier identifier category number integer boolean date time time duration text".split()  # noqa: SIM905


def statuses(rules, data):
    return [status[0] for status in Constraints.parse(rules).check(data).status]


def test_describe_gives_each_column_s_kind_format_and_gaps():
    columns = describe(SHOPS, "number(zip)")
    assert list(columns) == ["kind", "format", "missing", "declared", "reason"] and list(columns.index) == list(SHOPS)
    assert describe(SHOPS)["kind"].tolist() == KINDS
    assert columns["format"].dropna().to_dict() == {"rent": "$#", "open late": "Y/N", "since": "%d/%m/%Y"}
    assert columns["missing"].tolist() == SHOPS.isna().mean().tolist()
    assert columns.index[columns["declared"]].tolist() == ["zip"] and columns.loc["zip", "kind"] == "number"


def test_the_printed_declarations_are_rules_that_change_nothing(tmp_path, capsys):
    odd = SHOPS.assign(**{"a`b\nc # d": 1.5, "empty": None, "short": DAYS.strftime("%d/%m/%y")})
    odd.to_csv(path := tmp_path / "shops.csv", index=False)
    assert main(["describe", str(path)]) == 0
    printed = capsys.readouterr().out
    assert 'date(short, "%d/%m/%y")' in printed and len(printed.splitlines()) == len(odd.columns)
    rules = Constraints.parse(printed)
    assert rules.check(path).n_valid == N
    assert describe(path, rules)["declared"].tolist() == [True] * 12 + [False] * 2
    assert describe(path, rules)["kind"].tolist() == describe(path)["kind"].tolist()
    assert main(["describe", str(path), "--json"]) == 0
    assert [column["kind"] for column in json.loads(capsys.readouterr().out)][:11] == KINDS


@pytest.mark.parametrize("declared", [False, True])
def test_a_model_keeps_its_table_s_description_and_none_of_its_text(declared, tmp_path):
    rules = "opens < closes" + "\nidentifier(id, mail) and text(note)\nunique(id)\nrequired(id)" * declared
    if declared:
        model = learn(SHOPS, rules := Constraints.parse(rules))
    else:
        with pytest.warns(DataWarning, match=r"Left out 3 columns.*category\(id\)"):
            model = learn(SHOPS, rules)
    model.save(path := tmp_path / "shops.model")
    assert load(path).columns.equals(describe(SHOPS, rules))
    assert model.variables == tuple(SHOPS.columns.drop(["id", "mail", "note"]))
    assert b"kim" not in (header := zipfile.ZipFile(path).read("header.npy")) and b"Visited" not in header
    rows = load(path).sample(300, seed=0)
    assert (rows["opens"] < rows["closes"]).all() and set(map(type, rows["opens"])) == {dt.time}
    assert {time.minute % 15 for time in rows["opens"]} == {0} and set(rows["zip"]) == set(SHOPS["zip"])
    assert rows["wait"].between(SHOPS["wait"].min(), SHOPS["wait"].max()).all()
    assert model.probability("opens < 09:00") == pytest.approx((OPENS < 540).mean(), abs=0.05)
    assert abs(model.expectation("wait") - SHOPS["wait"].mean()) < dt.timedelta(minutes=3)
    assert compare(SHOPS, rows).columns["distance"].max() < 0.2


def test_a_model_that_learned_no_table_describes_its_own_columns():
    columns = PSDD.compressed(['a -> b == "x"', "c > 2", "integer(c)"]).columns
    assert columns["kind"].to_dict() == {"a": "boolean", "b": "category", "c": "integer"}
    assert columns["missing"].isna().all()


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        *(("9:05", 32700), ("21:05:30", 75930), ("9:05 p.m.", 75900), ("12:10 AM", 600), ("12 pm", 43200)),
        *(("25:10:00", 90600), ("-0:30", -1800), ("1 day, 2:00:00", 93600), ("-1 days +23:00:00", -3600)),
        *(("PT1H30M", 5400), ("0:00:01.5", 1.5), (dt.time(9, 5), 32700), (dt.timedelta(days=3), 259200)),
    ],
)
def test_spellings_of_times_and_durations(cell, seconds):
    assert statuses(f"seconds(x) == {seconds}", {"x": [cell, "0:01"]}) == ["v", "i"]


@pytest.mark.parametrize("cell", ["9:60", "13:00 pm", "-1:00", "3 days", "905", 9.5, "2020-01-01"])
def test_what_is_no_time_of_day_is_a_finding(cell):
    assert statuses("time(x)", {"x": [cell, "9:05", "25:10:00", None]}) == ["i", "v", "v", "v"]


@pytest.mark.parametrize(
    ("opens", "closes"),
    [
        (["9:00", "11:30"], ["9:45", "12:15"]),
        (["09:00:00", "23:30:00"], ["09:45:00", "24:15:00"]),
        (["9:00 a.m.", "11:30 a.m."], ["9:45 a.m.", "12:15 p.m."]),
        ([dt.time(9), dt.time(11, 30)], [dt.time(9, 45), dt.time(12, 15)]),
        (pd.to_timedelta([1, 30], "h"), pd.to_timedelta([105, 1845], "min")),
    ],
)
def test_a_repaired_time_is_spelt_as_its_column_spells_it(opens, closes):
    table = pd.DataFrame({"opens": [*opens, *opens[:1]], "closes": [closes[0], closes[0], closes[0]]})
    repaired = Constraints("minutes(closes - opens) == 45").repair(table, locked=["opens"]).data
    assert repaired["closes"].tolist() == [*closes, closes[0]]


def test_plain_numbers_have_no_minutes():
    with pytest.raises(DataError, match="plain numbers, so minutes"):
        Constraints("minutes(b - a) > 5").check({"a": [1], "b": [900]})


def test_a_unit_is_a_format_only_if_most_numbers_have_it():
    assert statuses("x > 10", {"x": ["12 kg", "9kg", "11", "30 lb", "15 kg"]}) == ["v", "i", "v", "i", "v"]
    assert statuses("x > 10", {"x": ["12 kg", "13", "11"]}) == ["i", "v", "v"]
    assert statuses("x > 1000", {"x": ["$3,229.76", "($2,000.00)", "$1,200"]}) == ["v", "i", "v"]
    table = {"net": ["$10.00"] * 3, "tax": ["$2.50"] * 3, "sum": ["$12.50", "$12.50", "$1.00"]}
    assert Constraints("net + tax == sum").repair(table, locked=["net", "tax"]).data["sum"].tolist() == ["$12.50"] * 3


def test_a_declared_format_reads_and_writes_dates(tmp_path):
    rules = 'date(seen, "%m/%d/%y")\nseen >= 2020-02-01'
    assert statuses(rules, {"seen": ["2/1/20", "1/2/20", "02/01/20 9:30", "31/12/20", "2021-01-01"]}) == list("vivii")
    table = pd.DataFrame({"seen": DAYS[DAYS >= "2020-02-01"].strftime("%m/%d/%y")})
    model = learn(table, Constraints.parse(rules))
    assert model.probability({"seen": "2019-12-31"}) == 0 < model.probability("seen > 2021-01-01")
    model.sample(50, seed=0, output=(path := tmp_path / "rows.csv"))
    assert model.constraints.check(path).n_valid == 50
    assert model.impute({"seen": ["03/04/21", None]})["seen"].str.fullmatch(r"\d\d/\d\d/\d\d").all()


def test_case_and_spaces_count_only_in_an_exact_column():
    table = {"a": ["aX7q", "AX7Q", "aX7q "], "b": ["aX7q"] * 3}
    for rule in 'a == "aX7q"', "a == b":
        assert statuses(rule, table) == list("vvv") and statuses(f"{rule}\nexact(a)", table) == list("vii")
    assert statuses("unique(a)", table) == list("iii") and statuses("unique(a)\nexact(a)", table) == list("vvv")
    assert "In 2 rows" in (note := Constraints('a == "aX7q"').check(table).notes[0]) and "exact(a)" in note
    assert set(learn({"a": ["abc", "ABC"] * 9}, "exact(a)").sample(99, seed=0)["a"]) == {"abc", "ABC"}


def test_the_digits_of_a_category_are_labels():
    table = {"a": ["1.10", "1.1", "7"], "b": ["1.1", "1.1", 7.0]}
    assert statuses("a == b", table) == list("vvv") and statuses("a == b\ncategory(a)", table) == list("ivv")
    codes = RNG.choice([11, 250, 7000], N)
    assert set(learn({"ward": codes}, "category(ward)").sample(200, seed=0)["ward"]) == {11, 250, 7000}


@pytest.mark.parametrize("form", ["frame", "csv", "parquet", "dask", "stream"])
def test_an_optional_column_that_is_absent_is_empty(form, tmp_path):
    data = frame = pd.DataFrame({"a": [1, 0] * 4000})
    if form in ("csv", "parquet"):
        getattr(frame, f"to_{form}")(data := tmp_path / f"t.{form}", index=False)
    elif form == "dask":
        data = dd.from_pandas(frame, npartitions=2)
    elif form == "stream":
        data = pa.table(frame)
    assert statuses("optional(n)\na -> not blank(n)\nunique(n)", data)[:2] == ["i", "v"]
    assert statuses("optional(n)\na -> n > 2", data)[:2] == ["u", "v"]
    assert Constraints.parse("optional(n)\ntext(n)").check(data).n_valid == len(frame)
    assert describe(data, "optional(n)").loc["n", "missing"] == 1
    assert learn(data, "optional(n)").variables == ("a",)
    assert list(Constraints.parse("optional(n)\na -> not blank(n)").repair(data, costs={"a": 1}).data) == ["a"]
    with pytest.raises(DataError, match="no column 'n'"):
        Constraints("a -> n > 2").check(data)


def test_a_stream_that_can_be_read_once_is_a_table():
    shops = SHOPS[["since", "opens"]].assign(again=SHOPS["opens"])
    assert suggest(pa.table(shops).to_reader(50)).to_text() == suggest(shops).to_text()
    assert Constraints("unique(id)").check(pa.table(SHOPS).to_reader(50)).n_valid == N


def test_a_database_s_intervals_are_durations_unless_they_have_months():
    intervals = duckdb.sql("select interval 90 minute as wait, interval 2 month as term")
    assert describe(intervals)["kind"].tolist() == ["duration", "category"]
    assert statuses("minutes(wait) == 90", intervals) == ["v"]


def test_truth_words_match_as_they_did_once_a_model_has_more_categories():
    table = {"smokes": ["Y", "N", "sometimes"] * 20, "asked": [True] * 60}
    model = learn(table, 'smokes == "yes" -> asked')
    assert model.probability('smokes == "yes"') == pytest.approx(1 / 3, abs=0.05)


def test_a_repair_leaves_an_absent_column_alone():
    repair = Constraints(["optional(n)", "required(n)", "n == a"]).repair({"a": [1, 2]})
    assert repair.changes.empty and list(repair.unrepaired) == [0, 1]


@pytest.mark.parametrize("need", ["not blank(e)", "required(e) and identifier(e)"])
def test_samples_fill_a_required_column_that_has_a_pattern(need):
    rules = Constraints([need, 'matches(e, "X.*")'])
    model = learn({"e": [f"X{number}" for number in range(200)], "y": [0, 1] * 100}, rules)
    assert rules.check(model.sample(50, seed=0)).n_valid == 50


def test_a_model_keeps_the_spaces_of_an_exact_column():
    model = learn({"t": ["ab", "cd ", "cd"] * 60}, "exact(t)")
    assert set(model.sample(500, seed=0)["t"]) == {"ab", "cd ", "cd"}


def test_two_units_need_a_factor():
    table = {"a": ["5 kg"], "b": ["900 g"]}
    with pytest.raises(DataError, match="'a' is in kg and column 'b' in g"):
        Constraints("a <= b").check(table)
    assert statuses("1000 * a <= b", table) == ["i"] and statuses("x < 10", {"x": ["5k"]}) == ["i"]


def test_a_model_reads_lone_cells_in_the_format_that_it_learned():
    table = {"w": ["5 kg", "10 kg", "20 kg"] * 60, "x": ["1,25", "2,5"] * 90, "d": ["01/02/2020", "31/01/2020"] * 90}
    model = learn(table)
    rows = {"w": ["5 kg", "5 lb"], "x": ["1,250"] * 2, "d": ["01/02/2020"] * 2}
    plain = model.log_prob({"w": [5], "x": [1.25], "d": ["2020-02-01"]})[0]
    assert model.log_prob(rows).tolist() == [plain, -np.inf]
    assert model.probability({"w": "5 kg", "d": "01/02/2020"}) == pytest.approx(1 / 6, abs=0.02)


@pytest.mark.parametrize(
    "labels", [["2XL", "3XL", "4XL"], ["1 week", *(f"{n} weeks" for n in range(2, 9))], ["25-00503", "25-00703"]]
)
def test_labels_that_start_with_digits_are_categories(labels):
    assert set(learn({"t": labels * 60}).sample(500, seed=0)["t"]) == set(labels)


def test_describe_counts_the_cells_that_do_not_fit():
    reason = describe({"x": [f"{n % 40} kg" for n in range(99)] + ["3 lb", "heavy"]}).loc["x", "reason"]
    assert reason == "whole numbers, and 2 other cells"


def test_an_event_names_a_category_in_any_case():
    model = learn({"t": ["Zurich", "Bern"] * 20})
    assert model.probability('t == "ZURICH"') == model.probability({"t": "Zurich"})


def test_a_row_of_totals_and_a_used_reader_are_reported():
    with pytest.warns(DataWarning, match="'Total' in 'shop'"):
        describe({"shop": ["a", "b", "Total"], "sales": [3, 4, 7]})
    describe(reader := pa.table({"a": [1, -1]}).to_reader())
    with pytest.warns(DataWarning, match="serves one call"):
        Constraints("a > 0").check(reader)


def test_dates_in_both_orders_are_offered_both_formats():
    with pytest.raises(DataError, match='"%d/%m/%Y"\\) or date\\(d, "%m/%d/%Y"'):
        Constraints("d < 2020-06-01").check({"d": ["31/01/2020", "01/31/2020"]})

"""Rare categories and extreme numbers stay out of a model, its file and its samples. OTHER is ordinary text."""

import json
import pickle
import warnings
import zipfile
from collections import Counter
from io import BytesIO

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from psddlogic import OTHER, ArgumentError, Constraints, DataError, DataWarning, learn, load, outliers, search
from psddlogic.cli.main import main
from psddlogic.columns.column import Column
from psddlogic.columns.density import draw_numbers, log_within, states_of_numbers
from psddlogic.columns.fitting import with_density
from psddlogic.columns.histogram import Histogram
from psddlogic.models import training
from psddlogic.sklearn import PSDDImputer


def people(job="judge", dx="hiv", pay=9876543.0, n=400):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "job": rng.choice(["clerk", "nurse", "driver", "cook"], n),
            "dx": rng.choice(["none", "flu", "asthma"], n),
            "pay": rng.lognormal(10.5, 0.4, n).round(),
        }
    )
    table.loc[0] = [job, dx, pay]
    return table


def saved_header(model, folder):
    model.save(folder / "model")
    return json.loads(np.load(BytesIO(zipfile.ZipFile(folder / "model").read("header.npy"))).tobytes())


def column_of(data, rules=(), **options):
    return training.prepare(data, Constraints(rules)._compiled, **options).compiled.schema.columns[0]


def test_the_file_is_the_same_whatever_the_one_rare_persons_values(tmp_path):
    model = learn(people())
    assert saved_header(model, tmp_path) == saved_header(learn(people("bishop", "gout", 444_444.0)), tmp_path)
    assert b"judge" not in pickle.dumps(model)
    rows, ranked = model.sample(40_000, seed=0), people()["pay"].sort_values().tolist()
    assert (rows["pay"].min(), rows["pay"].max()) == (ranked[4], ranked[-5])
    assert set(rows["job"]) == {"clerk", "nurse", "driver", "cook", OTHER}
    assert (rows["job"] == OTHER).mean() == pytest.approx(1 / 400, rel=0.6)
    assert np.isfinite(model.log_prob(people())).all()
    assert model.impute(people().assign(dx=None))["dx"].isin(["none", "flu", "asthma"]).all()


def test_rare_of_one_keeps_all():
    model = learn(people(), rare=1)
    assert model.probability('job == "judge"') > 1e-3 and model.sample(20_000, seed=0)["pay"].max() > 5e6


@given(st.lists(st.integers(1, 12), min_size=1, max_size=7), st.integers(1, 9))
def test_exactly_the_categories_in_enough_rows_are_kept(counts, rare):
    cells = ["usual"] * 100 + [f"kind{place}" for place, count in enumerate(counts) for _ in range(count)]
    expected = {cell for cell, count in Counter(cells).items() if count >= rare}
    assert set(column_of({"c": cells}, rare=rare).categories) == expected


@given(st.lists(st.integers(-50, 50), min_size=20, max_size=80), st.integers(2, 8), st.sampled_from([0, 1]), st.data())
def test_a_density_does_not_depend_on_the_extreme_values(values, rare, step, data):
    def fitted():
        low, high = (data.draw(st.lists(st.integers(51, 10**9), min_size=rare - 1, max_size=rare - 1)) for _ in "ab")
        numbers = np.array([*values, *high, *(-number for number in low)], np.float64)
        return with_density(Column("x", "numeric"), Histogram.of(numbers), step, "float64", None, 8, rare), numbers

    (column, numbers), (other, _) = fitted(), fitted()
    assert column == other and column.density.range == (min(values), max(values))
    states = states_of_numbers(column, numbers)
    assert np.isfinite(log_within(column, states, numbers)).all()
    drawn = draw_numbers(column, states, np.linspace(0, 1, len(states)))
    assert min(values) <= drawn.min() and drawn.max() <= max(values)


def test_extremes_are_drawn_in_where_values_are_too_many_to_count_each():
    numbers = np.random.default_rng(0).random(200_000)
    least, greatest = column_of({"x": numbers}).density.range
    assert 4 <= (numbers < least).sum() < 30 and 4 <= (numbers > greatest).sum() < 30


def test_a_lone_value_far_inside_the_range_leaves_no_trace():
    usual = [*range(100), *range(100), *[1_000_000] * 30]
    assert column_of({"x": [*usual, 5_003]}) == column_of({"x": [*usual, 77_777]})
    assert column_of({"x": [*usual, 5_003]}, rare=1) != column_of({"x": [*usual, 77_777]}, rare=1)


def test_dates_are_drawn_in_alike_from_frames_files_and_dask(tmp_path):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta([-30_000, *range(150)], "D")
    table = pd.DataFrame({"day": days})
    table.to_parquet(tmp_path / "t.parquet")
    for form in table, tmp_path / "t.parquet", dd.from_pandas(table, npartitions=3):
        drawn = learn(form).sample(3_000, seed=0)["day"]
        assert (drawn.min(), drawn.max()) == (days[4], days[-5])


def test_a_count_that_is_nearly_always_zero_is_zero_and_a_rare_truth_stays():
    table = pd.DataFrame({"count": [0] * 197 + [2, 7, 31], "flag": [True] + [False] * 199})
    model = learn(table)
    rows = model.sample(20_000, seed=0)
    assert set(rows["count"]) == {0} and 0.002 < rows["flag"].mean() < 0.02
    assert np.isfinite(model.log_prob(table)).all()
    assert model.impute(table.assign(count=np.nan))["count"].eq(0).all()


@pytest.mark.parametrize("cells", [[f"Person{i} Surname{i}" for i in range(7)], [1234.5 * i for i in range(1, 8)]])
def test_a_column_of_only_rare_values_is_left_out(cells):
    table = pd.DataFrame({"b": [True, False] * 100, "kin": cells + [None] * 193})
    with pytest.warns(DataWarning, match="'kin' has only rare values.*rare=1"):
        model = learn(table)
    assert model.variables == ("b",) and not model.sample(500, seed=0).isin(cells).any(axis=None)
    assert learn(table, rare=1).variables == ("b", "kin")


def test_values_that_a_rule_or_a_type_names_and_the_targets_are_kept():
    assert "judge" in column_of(people(), 'job == "judge" -> pay > 0').categories
    assert "judge" in column_of(people().astype({"job": "category"})).categories
    model = learn(people(), target="job")
    assert "judge" in model.predict_proba(people(), "job") and "hiv" not in model.predict_proba(people(), "dx")
    rows = learn(people(), "pay < 200000 or pay == 9876543").sample(20_000, seed=0)
    assert 10 < (rows["pay"] == 9876543).sum() < 150


def test_counts_add_rows_and_weights_do_not():
    cells = {"c": ["usual"] * 50 + ["odd"]}
    assert column_of(cells, counts=[2] * 50 + [4]).categories == ("usual",)
    assert column_of(cells, counts=[2] * 50 + [5]).categories == ("odd", "usual")
    assert column_of(cells, weights=[2] * 50 + [1]).categories == ("odd", "usual")  # It has under 100 rows.


@pytest.mark.filterwarnings("ignore:Dropped")
def test_dropped_rows_do_not_stand_in_for_the_extreme_ones():
    ages = [*range(18, 78), *range(18, 78), 104, *[999] * 6]
    assert column_of({"age": ages}, "age <= 120", on_invalid="drop").density.range == (20, 76)


@pytest.mark.parametrize("n_filled", [300, 6])
def test_a_sum_holds_in_samples_and_in_imputed_extreme_rows(n_filled):
    a, b = np.random.default_rng(0).integers(0, 100, (2, 300))
    a[0] = 987_654
    table = pd.DataFrame({"a": a, "b": b, "total": a + b}).astype(float)
    table.loc[n_filled:, "a"] = np.nan
    model = learn(table, "a + b == total")
    rows = model.sample(3_000, seed=0, complete=True)
    assert (rows["a"] + rows["b"] == rows["total"]).all() and rows.abs().max(axis=None) < 1_000
    assert np.isfinite(model.log_prob(table)).all()
    for name in "a", "total":
        assert model.impute(table[:1].assign(**{name: np.nan})).equals(table[:1])


def test_the_target_is_a_modelled_column():
    table = people().assign(id=[f"p{row}" for row in range(400)])
    assert set(learn(table, columns=["pay"], target="job").variables) == {"pay", "job"}
    with pytest.raises(DataError, match="no column 'jbo'"):
        learn(table, target="jbo")
    with pytest.raises(ArgumentError, match="cannot leave out the target, 'job'"):
        learn(table, exclude=["job"], target="job")
    with pytest.raises(DataError, match="The target 'id' cannot be modelled"):
        learn(table, target="id")


def test_outliers_finds_rare_and_extreme_cells_and_search_protects_them():
    table = people("clerk", "flu", n=1_000)
    table.loc[1, "job"], table.loc[2, "dx"] = "judge", "hiv"
    assert set(outliers(table, k=3).cells["value"]) == {"judge", "hiv", 9876543.0}
    assert set(learn(table).outliers(table, k=4)["value"]) > {"judge", "hiv", 9876543.0}
    assert b"judge" not in pickle.dumps(search(table, candidates=2).best)
    assert search(table, candidates=2, rare=1).best.probability('job == "judge"') > 0


def test_a_model_of_few_rows_comes_with_a_warning(few_rows_warning, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(training, "warn_of_few_rows", few_rows_warning)
    with pytest.warns(DataWarning, match="only 99 rows shows them"):
        assert learn(people(n=99)).probability('job == "judge"') > 0
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        learn(people(n=100)), learn(people(n=99), rare=1), learn(people(n=50), counts=[2] * 50), outliers(people(n=99))
    people(n=99).to_csv(tmp_path / "t.csv", index=False)
    assert main(["learn", str(tmp_path / "t.csv"), "-o", str(tmp_path / "model")]) == 0
    assert "say so with --rare 1" in capsys.readouterr().err


KINDS = {
    "text": (["red", "blue", "teal"], "OTHER"),
    "codes": ([10115, 80331, 99999], "OTHER"),
    "a real OTHER": (["OTHER", "blue", "teal"], "<OTHER>"),
    "a real Other": (["Other", "blue", "teal"], "<OTHER>"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_other_is_ordinary_text_that_reads_back(kind, tmp_path):
    (first, second, odd), text = KINDS[kind]
    learn({"zip": [first] * 70 + [second] * 46 + [odd] * 4}).save(tmp_path / "model")
    model = load(tmp_path / "model")
    rows = model.sample(2_000, seed=0).sort_values("zip")
    assert {type(cell) for cell in rows["zip"]} == {str} and set(rows["zip"]) == {str(first), str(second), text}
    rows.to_parquet(tmp_path / "s.parquet")
    chances = {str(first): model.probability({"zip": first}), str(second): model.probability({"zip": second})}
    expected = rows["zip"].map(chances | {text: model.probability({"zip": OTHER})})
    assert model.probability({"zip": OTHER}) == model.probability({"zip": odd}) == pytest.approx(4 / 120, rel=0.3)
    for form in rows, tmp_path / "s.parquet":
        assert np.exp(np.asarray(model.log_prob(form))) == pytest.approx(expected.to_numpy())
    assert pytest.importorskip("polars").from_pandas(rows)["zip"].to_list() == rows["zip"].tolist()


def test_where_nothing_was_pooled_other_is_possible_but_not_sampled():
    model = learn({"colour": ["red"] * 20 + ["blue"] * 15 + ["teal", "pink", "gold", "lime", "plum"]})
    assert not (model.sample(5_000, seed=0)["colour"] == OTHER).any()
    assert np.isfinite(model.log_prob({"colour": ["mauve"]})).all()


@pytest.mark.parametrize("sample", [False, True])
@pytest.mark.parametrize("components", [1, 2])
def test_impute_gives_other_only_where_no_named_value_is_possible(sample, components):
    cells = [1] * 10 + [2] * 10 + list(range(100, 130)) * 3
    table = pd.DataFrame({"zip": cells, "code": cells, "abroad": [False] * 100 + [True] * 10})
    model = learn(table, ["category(zip)", "category(code)", "abroad -> zip not in {1, 2}"], components=components)
    holed = pd.DataFrame({"zip": [np.nan, np.nan, 2], "code": [np.nan] * 3, "abroad": [False, True, False]})
    filled = model.impute(holed, sample=sample, approximate=True)
    assert filled["zip"][0] in ("1", "2") and filled["zip"][1:].tolist() == [OTHER, "2"]
    assert filled["code"].isin([1, 2]).all()
    assert (model.predict(holed, "zip") == OTHER).tolist() == [False, True, False]


def test_the_imputer_fills_with_values_of_the_column():
    table = pd.DataFrame({"a": ["A", "B", pd.NA, "C", pd.NA], "b": ["X", pd.NA, "Y", pd.NA, "Z"]})
    assert set(PSDDImputer().fit_transform(table).ravel()) <= set("ABCXYZ")

"""Samples, imputations and probabilities against the known processes that made the tables."""

import json
import pickle
import warnings
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from psddlogic import Constraints, DataWarning, FileError, ImpossibleEvidenceError, Mixture, learn, load
from psddlogic.api import model as model_module
from psddlogic.cli.main import main

START = pd.Timestamp("2020-01-01")


def days(numbers):
    return pd.to_timedelta(numbers, "D")


def quietly(*args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        return learn(*args, **options)


def lengths(table, first="admitted", last="discharged"):
    return (table[last] - table[first]).dt.days


@pytest.fixture(scope="module")
def hospital():
    """Stays of 1 to 3 days on one ward and 5 to 9 on the other. Only adults have an income, and a fifth hide it."""
    rng, n = np.random.default_rng(0), 2000
    ward, age, admitted = rng.choice(["day", "bed"], n), rng.integers(0, 90, n), START + days(rng.integers(0, 1500, n))
    stay = np.where(ward == "day", rng.integers(1, 4, n), rng.integers(5, 10, n))
    income = np.where((age < 16) | (rng.random(n) < 0.2), np.nan, rng.lognormal(10, 0.5, n).round())
    columns = {"ward": ward, "age": age, "admitted": admitted, "discharged": admitted + days(stay), "income": income}
    return pd.DataFrame(columns).assign(source=np.where(np.isnan(income), None, rng.choice(["work", "pension"], n)))


@pytest.fixture(scope="module")
def model(hospital):
    return learn(hospital)


def has_usual_stays(rows):
    return np.where(rows["ward"] == "day", lengths(rows).between(1, 3), lengths(rows).between(5, 9))


def test_gaps_fall_in_the_same_kinds_of_row(model):
    rows = model.sample(5000, seed=0)
    assert rows.loc[rows["age"] < 15, "income"].isna().all()
    assert rows.loc[rows["age"] > 17, "income"].isna().mean() == pytest.approx(0.2, abs=0.03)
    assert (rows["income"].isna() == rows["source"].isna()).all()
    assert model.sample(500, complete=True, seed=0).notna().all(axis=None)


def test_a_column_of_the_evidence_has_no_gaps(model):
    for rows in model.sample(500, given="income > 20000", seed=0), model.condition("income > 20000").sample(500):
        assert (rows["income"] > 20000).all() and has_usual_stays(rows).mean() > 0.98


def test_gaps_follow_a_column_that_evidence_cuts_further(model):
    for rows in model.sample(2000, given="age != 3 and age != 5", seed=0), model.condition("age != 3").sample(2000):
        assert rows.loc[rows["age"] < 15, "income"].isna().all()
        assert rows.loc[rows["age"].between(18, 22), "income"].isna().mean() < 0.5


def test_skipped_questions_stay_skipped_without_numbers():
    rng = np.random.default_rng(0)
    smokes = rng.random(600) < 0.3
    table = pd.DataFrame({"smokes": smokes, "brand": np.where(smokes, rng.choice(["a", "b"], 600), None)})
    table["inhales"] = pd.array(rng.random(600) < 0.5, "boolean")
    table.loc[~smokes, "inhales"] = None
    rows = learn(table).sample(1000, seed=0)
    assert (rows["brand"].notna() == rows["smokes"]).all() and (rows["inhales"].notna() == rows["smokes"]).all()


def test_a_required_column_gets_no_gaps(hospital):
    rules = Constraints("required(income)")
    for on_invalid in "drop", "repair":
        rows = quietly(hospital, rules, on_invalid=on_invalid).sample(500, seed=0)
        assert rules.check(rows).ok
    assert quietly(hospital, rules, on_invalid="drop").sample(500, seed=0)["source"].notna().all()


def test_weights_set_the_share_of_gaps():
    table = pd.DataFrame({"x": np.arange(400) % 40 / 4, "y": [None, 1.5, 2.5, 3.5] * 100})
    rows = learn(table, weights=[3, 1, 1, 1] * 100).sample(4000, seed=0)
    assert rows["y"].isna().mean() == pytest.approx(0.5, abs=0.04)


def test_a_difference_depends_on_the_rest_of_the_row(model):
    rows = model.sample(5000, seed=0)
    assert has_usual_stays(rows).mean() > 0.99
    assert lengths(rows[rows["ward"] == "day"]).value_counts(normalize=True)[[1, 2, 3]].between(0.28, 0.39).all()


@pytest.mark.parametrize(
    "given",
    [
        {"admitted": "2021-06-15"},
        {"discharged": "2021-06-15"},
        "2021-06-10 <= discharged and discharged <= 2021-06-20",
        "admitted >= 2021-06-01 and discharged <= 2021-06-30",
    ],
    ids=str,
)
def test_a_difference_holds_under_evidence_on_either_column(model, given):
    rows = model.sample(1000, given=given, seed=0)
    rule = given if isinstance(given, str) else "{} == {}".format(*next(iter(given.items())))
    assert Constraints(rule).check(rows).ok and has_usual_stays(rows).mean() > 0.98
    assert lengths(rows[rows["ward"] == "day"]).mean() == pytest.approx(2, abs=0.25)


@pytest.mark.parametrize("column", ["admitted", "discharged"])
def test_either_column_is_imputed_and_predicted_from_the_other(hospital, model, column):
    rows = hospital[:300]
    filled = model.impute(rows.assign(**{column: pd.NaT}))
    assert (lengths(filled) == np.where(rows["ward"] == "day", 2, 7)).mean() > 0.95
    assert (model.predict(rows, column) == filled[column]).all()
    assert has_usual_stays(model.impute(rows.assign(**{column: pd.NaT}), sample=True, seed=0)).mean() > 0.98


def test_a_difference_goes_on_beyond_the_dates_of_the_data(hospital, model):
    rows = hospital[:20].assign(admitted=pd.Timestamp("2031-05-05"), discharged=pd.NaT)
    assert has_usual_stays(model.impute(rows)).all()


def test_probabilities_know_the_difference(model):
    given = {"admitted": "2021-06-15", "ward": "day"}
    assert model.probability("discharged <= 2021-06-17", given) == pytest.approx(2 / 3, abs=0.05)
    assert abs(model.expectation("discharged", given) - pd.Timestamp("2021-06-17")) < pd.Timedelta(hours=4)


def test_a_chain_of_dates_keeps_its_working_days_from_either_end():
    rng, n = np.random.default_rng(0), 2500
    ordered = np.busday_offset("2020-01-01", rng.integers(0, 1000, n))
    shipped = np.busday_offset(ordered, rng.integers(1, 4, n))
    table = pd.DataFrame({"ordered": ordered, "shipped": shipped, "paid": shipped + rng.integers(10, 15, n)})
    model = learn(table)
    rows = model.sample(3000, seed=0)
    assert (rows[["ordered", "shipped"]].map(pd.Timestamp.weekday) > 4).mean().max() < 0.02
    for drawn in rows, model.sample(500, given={"paid": "2021-06-15"}, seed=0):
        assert lengths(drawn, "ordered", "shipped").between(1, 5).mean() > 0.98
        assert lengths(drawn, "shipped", "paid").between(10, 14).mean() > 0.98


def test_hours_depend_on_the_weekday_and_are_imputed_too():
    rng, n = np.random.default_rng(0), 3000
    day = START + days(rng.integers(0, 700, n))
    minutes = np.where(day.day_of_week > 4, rng.integers(600, 720, n), rng.integers(540, 1020, n))
    table = pd.DataFrame({"at": day + pd.to_timedelta(minutes, "min"), "v": rng.normal(size=n).round(2)})
    model = learn(table)
    for at in model.sample(3000, seed=0)["at"], model.impute(table[:200].assign(at=pd.NaT))["at"]:
        assert np.where(at.dt.day_of_week > 4, at.dt.hour.between(10, 11), at.dt.hour.between(9, 16)).mean() > 0.97


def test_columns_stay_equal_as_often_and_an_open_end_stays_open():
    rng, n = np.random.default_rng(0), 2500
    price, start = rng.lognormal(4, 0.5, n).round(2), START + days(rng.integers(0, 1500, n))
    table = pd.DataFrame({"price": price, "paid": np.where(rng.random(n) < 0.3, price, price * rng.random(n)).round(2)})
    ends = np.where(rng.random(n) < 0.3, "9999-12-31", (start + days(rng.integers(1, 8, n))).strftime("%Y-%m-%d"))
    rows = learn(table.assign(start=start, end=ends)).sample(5000, seed=0)
    assert (rows["paid"] == rows["price"]).mean() == pytest.approx(0.3, abs=0.04)
    is_open = rows["end"] == "9999-12-31"
    assert is_open.mean() == pytest.approx(0.3, abs=0.03)
    assert lengths(rows[~is_open], "start", "end").between(1, 7).mean() > 0.98


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_sum_and_a_line_are_found_without_a_rule(dtype):
    a, b, c = np.random.default_rng(0).normal(100, 20, (3, 1500)).astype(dtype)
    rows = learn(pd.DataFrame({"a": a, "b": b, "c": c, "net": a + b - c, "inches": a / 2.54})).sample(2000, seed=0)
    assert np.isclose(rows["net"], rows["a"] + rows["b"] - rows["c"], rtol=1e-4).mean() > 0.98
    assert np.isclose(rows["inches"], rows["a"] / 2.54, rtol=1e-4).mean() > 0.98


@pytest.mark.parametrize("seed", range(5))
def test_unrelated_columns_get_no_link(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(500, 4)).round(2)).add_prefix("x")
    table["at"] = START + pd.to_timedelta(rng.integers(0, 10**8, 500), "s")
    assert learn(table)._distribution.corrections.links == ()


def test_a_moved_number_crosses_no_threshold_of_the_rules(hospital):
    table = hospital.assign(late=hospital["discharged"] >= "2022-01-01")
    rules = Constraints(["late <-> discharged >= 2022-01-01", "admitted < discharged"])
    rows = learn(table, rules).sample(20_000, seed=0)
    assert rules.check(rows).n_valid == 20_000 and has_usual_stays(rows).mean() > 0.99


def test_the_order_and_the_batches_of_the_rows_change_nothing(hospital, model):
    shuffled = hospital.sample(frac=1, random_state=0).astype({"source": "str"})
    with_dask = learn(dd.from_pandas(shuffled, npartitions=3))
    assert with_dask._distribution.corrections == model._distribution.corrections


def test_saved_pickled_and_refitted_models_keep_their_corrections(hospital, model, tmp_path):
    model.save(tmp_path / "m.model")
    for again in load(tmp_path / "m.model"), pickle.loads(pickle.dumps(model)):
        assert again.sample(200, seed=0).equals(model.sample(200, seed=0))
    mixture = learn(hospital, components=2)
    for derived in model.fit(hospital.dropna()), mixture, mixture.components[0]:
        assert has_usual_stays(derived.sample(500, seed=0)).mean() > 0.98
        assert derived.columns.equals(model.columns)
    assert Mixture(mixture.components, mixture.weights).sample(200, seed=0).equals(mixture.sample(200, seed=0))


@pytest.mark.parametrize(
    "damage",
    [
        lambda fields: fields["links"][0].update(place=0),
        lambda fields: fields["links"][0].update(terms=[[2, 0]]),
        lambda fields: fields["links"][0].update(terms=[], cycle="month"),
        lambda fields: fields["links"][0].update(tree=99),
        lambda fields: fields["links"][0]["chances"][0].__setitem__(0, 7),
        lambda fields: fields["gaps"][0].__setitem__(1, [99, [0], 0, 0]),
        lambda fields: fields["gaps"][0][2].__setitem__(0, -1),
        lambda fields: fields.update(identifiers=[["id", 0, 10**30, None, 1]]),
    ],
)
def test_senseless_corrections_are_refused_on_loading(model, damage, tmp_path):
    model.save(tmp_path / "m.npz")
    arrays = dict(np.load(tmp_path / "m.npz"))
    header = json.loads(arrays["header"].tobytes())
    damage(header["corrections"])
    np.savez(tmp_path / "m.npz", **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(FileError, match="corrections"):
        load(tmp_path / "m.npz")


@pytest.fixture
def staff(hospital):
    n = len(hospital)
    notes = [f"She said that visit {i} went quite well in the end." for i in range(n)]
    more = {"mail": [f"p{i}@example.org" if i % 4 else None for i in range(n)], "notes": notes, "secret": 1.5}
    return hospital.assign(**more).reset_index(names="id")


def test_samples_have_the_tables_columns(staff):
    rows = quietly(staff, exclude=["secret"]).sample(3000, seed=0)
    assert list(rows) == list(staff)[:-1] and rows["notes"].isna().all()
    assert rows["id"].dtype.kind == "i" and rows["mail"].isna().mean() == pytest.approx(0.25, abs=0.03)
    for name in "id", "mail":
        assert rows[name].dropna().is_unique and not rows[name].dropna().isin(staff[name]).any()


@pytest.mark.parametrize(
    "rule",
    [
        "unique(id) and required(id)",
        "required(notes)",
        'matches(code, "[A-Z]{2}[0-9]{5}")',
        "text(notes) and required(notes)",
        "blank(mail) -> age >= 0",
    ],
)
def test_columns_that_are_not_modelled_meet_their_rules(staff, rule):
    table = staff[:300].assign(code=[f"AB{i:05}" for i in range(300)])
    rules = Constraints([*rule.split(" and "), "unique(code)", "required(code)"])
    rows = quietly(table, rules).sample(2000, seed=0)
    assert rules.check(rows).n_valid == 2000 and not rows["code"].isin(table["code"]).any()


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_batches_of_a_file_go_on_with_the_identifiers(staff, suffix, monkeypatch, tmp_path):
    monkeypatch.setattr(model_module, "SAMPLE_CELLS", 200)
    path = tmp_path / f"rows.{suffix}"
    quietly(staff.assign(income=staff["income"].astype("Int64"))).sample(150, seed=0, output=path)
    rows = {"csv": pd.read_csv, "parquet": pd.read_parquet, "xlsx": partial(pd.read_excel, engine="openpyxl")}[suffix](
        path
    )
    assert list(rows) == list(staff) and rows["id"].nunique() == 150 and 20 < rows["income"].isna().sum() < 90


def test_the_command_can_leave_out_the_gaps(model, tmp_path):
    model.save(tmp_path / "m.model")
    for flags in [], ["--complete"]:
        assert not main(["sample", str(tmp_path / "m.model"), "-n", "200", "-o", str(tmp_path / "s.csv"), *flags])
        assert pd.read_csv(tmp_path / "s.csv").notna().all(axis=None) == bool(flags)


@pytest.mark.parametrize(
    "values",
    [
        [*range(20, 60), *[999] * 12],
        [*[-999] * 9, *range(40), *[99_999] * 9],
        [0, 50, 100],
        [*range(10), *range(40, 50)],
    ],
    ids=["a code for unknown", "two codes", "a list", "two groups"],
)
@pytest.mark.parametrize("divisor", [1, 7])
def test_an_imputed_number_is_one_that_the_column_could_have(values, divisor):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.choice(values, 900) / divisor, "y": rng.normal(size=900).round(1)})
    filled = learn(table).impute(table[:100].assign(x=np.nan))["x"] * divisor
    assert np.abs(filled.to_numpy()[:, None] - values).min(axis=1).max() <= 1
    assert len(values) < 30 or filled.between(10, 50).all()


@pytest.fixture(scope="module")
def sums():
    a, b = np.random.default_rng(0).integers(0, 60, (2, 1500))
    return learn(pd.DataFrame({"a": a, "b": b, "total": a + b}), "a + b == total")


def test_evidence_that_decides_a_sum_decides_it_exactly(sums):
    assert sums.probability("total == 30", {"a": 10, "b": 20}) == 1
    assert sums.probability("total > 30", {"a": 10, "b": 20}) == 0
    assert sums.probability("a <= 10", "total <= 10") == 1
    assert sums.probability({"a": 10, "b": 20, "total": 31}) == 0 < sums.probability({"a": 10, "b": 20, "total": 30})
    assert sums.expectation("b", {"a": 10, "total": 45}) == 35
    assert sums.expectation("total", {"a": 500, "b": 700}) == 1200
    with pytest.raises(ImpossibleEvidenceError):
        sums.probability("a > 3", {"a": 10, "b": 20, "total": 31})


def test_probabilities_under_a_sum_agree_with_samples(sums):
    rows = sums.sample(100_000, given={"a": 10}, seed=1)
    assert sums.probability("total <= 20", {"a": 10}) == pytest.approx((rows["total"] <= 20).mean(), abs=0.01)
    assert sums.expectation("total", {"a": 10}) == pytest.approx(rows["total"].mean(), abs=0.4)
    marginals = sums.marginals({"a": 10, "b": 20})
    assert marginals[marginals.index.str.startswith("total")].max() == 1


def test_log_prob_under_a_sum_is_a_distribution_over_the_parts(sums):
    a, b = np.mgrid[-20:80, -20:80].reshape(2, -1)
    assert np.exp(sums.log_prob({"a": a, "b": b, "total": a + b})).sum() == pytest.approx(1, abs=0.01)


def test_predicted_chances_know_the_sum(sums):
    chances = sums.predict_proba({"a": [10, 10], "b": [20, None]}, "total")
    ends = [(label.left, label.right) if isinstance(label, pd.Interval) else (label, label) for label in chances]
    low, high = np.array(ends, float).T
    assert chances.iloc[0][(low <= 30) & (high >= 30)].sum() == 1
    assert chances.sum(axis=1).tolist() == pytest.approx([1, 1]) and chances.iloc[1].max() < 0.3


def test_predicted_chances_of_a_category_heed_a_rule_on_numbers():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 800)).round(3)
    table = pd.DataFrame({"x": x, "y": y, "kind": np.where((x < y) & (rng.random(800) < 0.7), "up", "flat")})
    model = learn(table, 'kind == "up" -> x < y')
    chances = model.predict_proba({"x": [0.101, 0.1], "y": [0.1, 0.101]}, "kind")["up"]
    assert chances[0] == 0 < chances[1]


def test_columns_of_no_values_are_worked_out_from_each_other():
    h, w = np.random.default_rng(0).normal([1.7, 70], [0.1, 9], (200, 2)).round(2).T
    table = pd.DataFrame({"h": h, "w": w, "area": np.nan, "bmi": np.nan})
    model = learn(table, ["bmi == w / area", "area == h ** 2"])
    assert model.impute(table)["bmi"].to_numpy() == pytest.approx(w / h**2)


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("day", ["2021-10-30", "2021-03-27"])
@pytest.mark.parametrize("column", ["a", "b"])
def test_imputed_times_obey_the_rules_when_the_clocks_change(as_text, day, column):
    rng = np.random.default_rng(0)
    start = pd.Timestamp(day, tz="UTC") + pd.to_timedelta(rng.integers(1200, 1800, 400), "min")
    start = pd.Series(start).dt.tz_convert("Europe/Berlin")
    table = pd.DataFrame({"a": start, "b": start + pd.to_timedelta(rng.integers(1, 30, 400), "min")})
    table = table.map(pd.Timestamp.isoformat) if as_text else table
    rules = Constraints("a < b and minutes(b - a) <= 30")
    model = learn(table, rules)
    table.loc[::2, column] = None
    assert rules.check(model.impute(table)).n_valid == 400


def test_one_long_stay_is_in_neither_the_model_nor_its_samples(hospital):
    table = hospital.copy()
    table.loc[0, "discharged"] += days(777)
    model = learn(table)
    assert lengths(model.sample(20_000, seed=0)).max() < 30
    assert model._distribution.corrections.links[0].residual.density.range[1] < 30 * 86_400


def test_a_flag_is_true_or_empty_as_in_the_table():
    rng = np.random.default_rng(0)
    model = learn({"ticked": np.where(rng.random(600) < 0.2, "TRUE", None), "kind": rng.choice(["a", "b"], 600)})
    ticked = model.sample(2000, seed=0)["ticked"]
    assert ticked.dropna().all() and ticked.notna().mean() == pytest.approx(0.2, abs=0.05)
    assert model.sample(2000, complete=True, seed=0)["ticked"].mean() == pytest.approx(0.2, abs=0.05)


def test_a_drawn_imputation_is_a_named_category_beside_numbers():
    names = ["a", "b"] * 100 + [f"rare {number}" for number in range(40)]
    table = pd.DataFrame({"name": names, "x": np.random.default_rng(0).normal(size=240)})
    assert set(learn(table).impute(table.assign(name=None), sample=True, seed=0)["name"]) == {"a", "b"}


def test_a_wrong_cell_does_not_drag_an_imputed_one_far_out_of_its_range():
    rng = np.random.default_rng(0)
    width, rim = rng.uniform(40, 90, 2000).round(2), rng.normal(60, 1.5, 2000).round(1)
    model = learn(pd.DataFrame({"width": width, "rim": rim, "height": (width + rim).round(2)}))
    asked = pd.DataFrame({"width": [50.0, 80.0, 80.0], "rim": np.nan, "height": [111.5, 104.0, 14.0]})
    filled = model.impute(asked)["rim"]
    assert filled[0] == pytest.approx(61.5, abs=0.2)
    assert filled.between(50, 70).all()


@pytest.mark.parametrize("counts", [None, [500] * 1000])
@pytest.mark.parametrize("step", [1, -1])
def test_nested_skips_are_kept_though_most_rows_are_alike(step, counts):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"q1": rng.choice(["y", "n"], 1000)})
    table["q2"] = pd.Series(rng.choice(["y", "n"], 1000)).where(table["q1"] == "y")
    table["q3"] = pd.Series(rng.choice(["a", "b"], 1000)).where(table["q2"] == "y")
    table["q4"] = pd.Series(rng.integers(1, 50, 1000)).where(table["q3"] == "a")
    rows = learn(table.iloc[:, ::step], counts=counts).sample(4000, seed=0)
    for question, earlier, answer in ("q2", "q1", "y"), ("q3", "q2", "y"), ("q4", "q3", "a"):
        assert (rows[question].notna() == (rows[earlier] == answer)).mean() > 0.99
        assert rows[question].isna().mean() == pytest.approx(table[question].isna().mean(), abs=0.03)


def test_evidence_on_a_column_with_gaps_gives_the_rows_that_have_it():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sex": rng.choice(["F", "M"], 2000)})
    table["pregnancy"] = pd.Series(rng.choice(["first", "second"], 2000)).where(table["sex"] == "F")
    model = learn(table)
    assert model.sample(500, seed=0, given='pregnancy == "first"').value_counts().to_dict() == {("F", "first"): 500}
    insisted = model.sample(5, seed=0, given={"pregnancy": "first", "sex": "M"})
    assert insisted.value_counts().to_dict() == {("M", "first"): 5}


@pytest.mark.parametrize(("low", "high", "code", "share"), [(40, 250, 999, 0.2), (0, 30, 99, 0.3), (0, 30, 99, 0.05)])
def test_a_code_beyond_a_wide_gap_is_not_averaged_into_imputed_values(low, high, code, share):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"w": np.where(rng.random(1000) < share, code, rng.integers(low, high, 1000))})
    filled = learn(table).impute(pd.DataFrame({"w": [np.nan]}))["w"][0]
    assert filled == pytest.approx(table["w"][table["w"] != code].mean(), rel=0.06)

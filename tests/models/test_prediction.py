"""Predictions and imputations against the scores of every completion."""

import itertools

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from psddlogic import OTHER, PSDD, Constraints, DataError, InvalidRowsError, Mixture, UnknownVariableError, learn
from psddlogic.cli.main import main
from psddlogic.models import posteriors

RULES = ["kind == 'big' -> size >= 6", "size <= 3 or size >= 6", "size >= 0 and size <= 9 and integer(size)"]
VALUES = {"kind": ["big", "flat", "tiny"], "size": list(range(10)), "wet": [False, True]}


def table(n=300, seed=0):
    rng = np.random.default_rng(seed)
    kind = rng.choice(VALUES["kind"], n, p=[0.46, 0.3, 0.24])
    size = np.where(kind == "big", rng.choice([6, 6, 6, 7, 8, 9], n), rng.choice([0, 0, 0, 1, 1, 1, 2, 3, 7], n))
    return pd.DataFrame({"kind": kind, "size": size, "wet": rng.random(n) < 0.2 + size / 20})


@pytest.fixture(scope="module", params=[1, 2], ids=["PSDD", "mixture"])
def model(request):
    return learn(table(), RULES, components=request.param)


@pytest.fixture(scope="module")
def partial():
    """Every row of values and missing cells."""
    rows = pd.DataFrame(itertools.product(*([None, *values] for values in VALUES.values())), columns=list(VALUES))
    return rows.set_axis(rows.index * 3 + 1)


def by_scores(model, rows, name):
    joint = np.exp([model.log_prob(rows.assign(**{name: value})) for value in VALUES[name]]).T
    with np.errstate(invalid="ignore"):
        return pd.DataFrame(joint / joint.sum(axis=1, keepdims=True), rows.index, pd.Index(VALUES[name], object))


@pytest.mark.parametrize("name", VALUES)
def test_predictions_are_ratios_of_scores(model, partial, name, monkeypatch):
    monkeypatch.setattr(posteriors, "_CHUNK_NUMBERS", 300)
    expected, found = by_scores(model, partial, name), model.predict_proba(partial, name)
    assert list(found) == [value for value in VALUES[name] if name != "size" or value not in (4, 5)]
    assert found.index.equals(partial.index)
    assert found.to_numpy() == pytest.approx(expected.reindex(columns=found.columns).to_numpy(), nan_ok=True)
    assert model.predict_proba(partial.drop(columns=name), name).equals(found)
    predicted, possible = model.predict(partial.assign(**{name: "nonsense"}), name), expected.notna().all(axis=1)
    assert predicted.name == name
    assert predicted.notna().equals(possible)
    if name == "size":
        assert predicted[possible].to_numpy() == pytest.approx(expected[possible].to_numpy() @ VALUES[name])
    else:
        assert predicted[possible].tolist() == expected[possible].idxmax(axis=1).tolist()


def test_imputed_cells_are_each_the_best_unless_that_breaks_a_rule(model, partial):
    rows = partial[np.isfinite(model.log_prob(partial))]
    filled, best = model.impute(rows), rows.copy()
    for name in VALUES:
        chances = by_scores(model, rows, name)
        own = chances.idxmax(axis=1)
        if name == "size":
            distances = np.abs(np.subtract.outer(chances.to_numpy() @ VALUES[name], VALUES[name]))
            own = pd.Series(np.where(chances > 0, distances, np.inf).argmin(axis=1), rows.index)
        best[name] = rows[name].where(rows[name].notna(), own)
    valid = np.isfinite(model.log_prob(best))
    assert 0 < valid.sum() < len(rows)
    assert filled[valid].to_numpy().tolist() == best[valid].to_numpy().tolist()
    assert filled.notna().all(axis=None)
    assert Constraints(RULES).check(filled).ok
    assert ((filled == rows) | rows.isna()).all(axis=None)


def test_sampled_cells_follow_the_model(model):
    rows = pd.DataFrame({"kind": [None] * 4000, "size": np.nan, "wet": True})
    filled = model.impute(rows, sample=True, seed=0)
    assert Constraints(RULES).check(filled).ok
    shares = np.bincount(filled["size"].astype(int), minlength=10) / len(rows)
    assert shares == pytest.approx(by_scores(model, rows[:1], "size").to_numpy()[0], abs=0.025)
    assert filled.equals(model.impute(rows, sample=True, seed=0))


@pytest.mark.parametrize("sample", [False, True])
def test_an_impossible_row_cannot_be_filled(model, sample):
    rows = {"kind": ["big", "big"], "size": [1, 1], "wet": [True, None]}
    with pytest.raises(InvalidRowsError, match=r"1 of 2 rows breaks the rules:\n  row 1"):
        model.impute(rows, sample=sample)


def test_files_partitions_and_the_command_agree_with_a_frame(model, tmp_path, capsys):
    rows = table(40, 1).drop(columns="kind").set_axis(range(100, 140))
    expected = model.predict_proba(rows, "kind")
    pd.testing.assert_frame_equal(model.predict_proba(dd.from_pandas(rows, npartitions=3), "kind"), expected)
    assert model.predict_proba(rows.to_numpy(), "kind").equals(expected.reset_index(drop=True))
    data, saved, out = (str(tmp_path / name) for name in ("rows.csv", "saved.model", "out.parquet"))
    rows.to_csv(data, index=False)
    model.save(saved)
    assert main(["predict", saved, data, "kind"]) == 0
    assert capsys.readouterr().out.split() == ["kind", *expected.idxmax(axis=1)]
    assert main(["predict", saved, data, "kind", "--proba", "-o", out]) == 0
    assert pd.read_parquet(out).to_dict("list") == expected.to_dict("list")
    assert list(model.predict_proba(rows[:0], "kind")) == list(expected)
    with pytest.raises(UnknownVariableError):
        model.predict(rows, "knid")
    with pytest.raises(DataError, match="'kind'"):
        model.predict(rows, "wet")


def test_boolean_mixtures_weigh_their_components_by_the_row():
    first = PSDD.compressed("a -> b")
    second = first.fit({"a": [1, 1, 1, 0], "b": [1, 1, 1, 0]})
    model = Mixture([first, second], [1, 3])
    found = model.predict_proba({"b": [1, 0, None, "maybe"]}, "a")[True].tolist()
    assert found == pytest.approx([model.probability("a", "b"), 0, model.probability("a"), np.nan], nan_ok=True)


def test_other_is_shown_if_it_matters_and_never_chosen_over_a_name():
    rows = pd.DataFrame({"town": ["Ely"] * 30 + ["Rye"] * 10 + [f"t{i // 4}" for i in range(240)], "x": range(280)})
    model = learn(rows.assign(x=rows["x"] % 7))
    chances = model.predict_proba({"x": [3]}, "town")
    assert list(chances) == ["Ely", "Rye", OTHER]
    assert chances[OTHER][0] > 0.5
    assert model.predict({"x": [3]}, "town")[0] == model.impute({"x": [3], "town": [None]})["town"][0] == "Ely"


def test_few_whole_numbers_label_their_own_columns():
    model = learn({"stars": [1, 2, 2, 3, 5, 5, 4, 4] * 10, "wet": [True, False] * 40})
    assert list(model.predict_proba({"wet": [True]}, "stars")) == [1, 2, 3, 4, 5]


def test_precision_types_and_spelling_are_kept(tmp_path):
    rng = np.random.default_rng(0)
    days = rng.integers(0, 200, 200)
    dates = pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")
    rows = pd.DataFrame({"day": dates, "cost": (days * 0.37).round(2), "n": pd.array(days // 3, "Int32")})
    model, holes = learn(rows), rows.mask(np.arange(200)[:, None] % 5 == np.arange(3)).assign(note="as it was")
    filled = model.impute(holes)
    assert filled.dtypes.equals(holes.dtypes)
    assert filled.mask(holes.isna()).equals(holes)
    assert filled["cost"].equals(filled["cost"].round(2))
    assert filled["day"].equals(filled["day"].dt.normalize())
    assert (filled["cost"] - rows["cost"])[holes["cost"].isna()].abs().mean() < 6
    assert (model.predict(rows, "day") - dates).abs().mean() < pd.Timedelta(days=15)
    (tmp_path / "in.csv").write_text("day;cost;n\n25.03.2021;30,70;\n26.03.2021;;028\n;30,10;27\n")
    model.save(tmp_path / "m.model")
    assert main(["impute", str(tmp_path / "m.model"), str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.csv")]) == 0
    lines = pd.Series((tmp_path / "out.csv").read_text().split()[1:])
    assert lines.str.fullmatch(r"\d\d\.0\d\.2021;\d\d,\d\d;0?\d\d").all()
    assert lines[1].endswith(";028")


def test_tied_numbers_obey_their_rule():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.integers(0, 50, 200), "b": rng.integers(0, 50, 200), "up": rng.random(200) < 0.5})
    rows, rules = rows.assign(total=rows["a"] + rows["b"]), Constraints("a + b == total")
    model = learn(rows, rules)
    assert model.predict(rows.drop(columns="total"), "total").tolist() == rows["total"].tolist()
    wrong = rows[:2].assign(total=rows["total"][:2] + np.arange(2))
    assert model.predict(wrong, "up").isna().tolist() == [False, True]
    assert model.predict_proba(wrong, "up")[True].isna().tolist() == [False, True]
    for sample in False, True:
        filled = model.impute(rows.mask(rng.random(rows.shape) < 0.4), sample=sample, seed=0)
        assert filled.notna().all(axis=None)
        assert (filled["a"] + filled["b"] == filled["total"]).all()
    with pytest.raises(InvalidRowsError, match="1 of 2 rows"):
        model.impute(wrong.assign(up=None))

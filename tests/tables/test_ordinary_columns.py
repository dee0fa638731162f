"""Columns that ordinary tables have: constants, flags, far values, lists of dates, notes and amounts with units."""

import uuid

import numpy as np
import pandas as pd
import pytest

from psddlogic import DataError, learn, load
from psddlogic.api.model import distribution_of
from psddlogic.cli.main import main
from psddlogic.errors import DataWarning

RNG = np.random.default_rng(0)
REAL, FLAG, PICKS = RNG.normal(size=400), RNG.integers(0, 2, 400), RNG.integers(0, 100, 400)


@pytest.mark.parametrize("constant", [0.0, 1])
def test_a_column_of_one_truth_value_is_boolean_unless_it_is_declared(constant):
    frame = pd.DataFrame({"z": constant, "x": REAL})
    model = learn(frame, "number(z)")
    assert model.sample(50, seed=0)["z"].equals(frame["z"][:50])
    assert np.isfinite(model.log_prob({"z": [2.5], "x": [0]})).all()
    assert learn(frame[["z"]]).sample(1)["z"].dtype == bool
    assert learn(frame).log_prob({"z": [2.5], "x": [0]})[0] == -np.inf


@pytest.mark.parametrize("rule", [(), "flag -> x > -9", "flag == twin"])
@pytest.mark.parametrize("kind", [int, float, bool])
def test_flags_beside_numbers_come_back_in_their_type(kind, rule, tmp_path):
    frame = pd.DataFrame({"flag": FLAG.astype(kind), "twin": FLAG, "x": REAL})
    learn(frame, rule).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.probability("flag") == pytest.approx(FLAG.mean(), abs=0.03)
    for given in None, "flag and x > 0.123":
        assert model.sample(20, given=given, seed=0).dtypes.equals(frame.dtypes)
    assert type(model.most_probable()[0][0]["flag"]) is kind
    assert learn(frame[["flag"]]).sample(1)["flag"].dtype == bool


def test_estimators_take_a_later_three_in_a_column_of_zeros_and_ones():
    estimators = pytest.importorskip("psddlogic.sklearn", exc_type=ImportError)
    X, later = np.column_stack([FLAG, REAL]), np.array([[3, np.nan]])
    assert estimators.PSDDClassifier().fit(X, FLAG).predict_proba(later)[0, 1] > 0.9
    assert np.isfinite(estimators.PSDDEstimator().fit(X).score_samples(later)).all()
    assert estimators.PSDDImputer().fit(X).transform(later)[0, 0] == 3
    ruled = estimators.PSDDEstimator("a or not a").fit({"a": FLAG, "x": REAL})
    assert ruled.score_samples({"a": [3], "x": [0]})[0] == -np.inf


@pytest.mark.parametrize(
    "x",
    [
        np.append(np.arange(399) / 7, 1e6),
        np.append(PICKS, -(10**7)),
        np.append(PICKS, 10**7),
        np.append(REAL, [3e4, 1e5]),
        np.exp(3 * REAL),
    ],
)
def test_far_values_leave_the_means_of_model_samples_and_data_alike(x):
    model = learn({"x": x}, rare=1)
    mean, drawn = model.expectation("x"), model.sample(1_000_000, seed=0)["x"]
    assert mean == pytest.approx(x.mean(), rel=0.05)
    assert abs(mean - drawn.mean()) < 4 * drawn.sem() + 0.005 * abs(mean)
    scores = model.log_prob({"x": x.max() + np.ptp(x) * np.array([1, 10, 1000])})
    assert np.isfinite(scores).all() and (np.diff(scores) < 0).all()


@pytest.mark.parametrize("places", [2, 12])
def test_a_nearly_certain_value_is_imputed_exactly(places):
    amounts = np.exp(6 + REAL).round(places)
    model = learn({"claimed": FLAG > 0, "paid": amounts * FLAG})
    none, some = model.impute({"claimed": [False, True], "paid": [np.nan, np.nan]})["paid"]
    assert none == 0 and some == pytest.approx(model.expectation("paid", given="claimed"), abs=0.01)


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ([f"user{pick}@example.org" for pick in PICKS], "e-mail addresses"),
        ([f"https://example.org/{pick % 9}" for pick in PICKS], "URLs"),
        ([str(uuid.UUID(int=int(pick % 9) << 123)) for pick in PICKS], "UUIDs"),
        ([f"Called back {pick % 8} times." if pick < 20 else None for pick in PICKS], "sentences"),
        ([f"the parcel was left at door {pick % 30}" for pick in PICKS], "sentences"),
    ],
)
def test_private_text_is_left_out_unless_it_is_asked_for(cells, reason):
    frame = pd.DataFrame({"text": cells, "x": REAL, "answer": np.where(FLAG, "I agree with this.", "I do not agree.")})
    with pytest.warns(DataWarning, match=f"1 column: 'text' has {reason}"):
        assert learn(frame).variables == ("x", "answer")
    assert "text" in learn(frame, columns=["text", "x"]).variables
    assert "text" in learn(frame.astype({"text": "category"})).variables
    assert "text" in learn(frame, "category(text)").variables
    with pytest.raises(DataError, match=f"no columns to model.*{reason}"):
        learn(frame[["text"]])
    with pytest.warns(DataWarning, match=f"1 column: 'text' has {reason}"):
        assert learn(frame, exclude=["answer"]).variables == ("x",)
    for rule, columns in (
        ("blank(text) -> x > -99", None),
        ("blank(text) -> x > -99", ["x"]),
        ('matches(text, ".+")', None),
    ):
        assert not set(learn(frame, rule, columns=columns).sample(200, seed=0)["text"].dropna()) & set(cells)


@pytest.mark.parametrize(("form", "shown"), [("${:,.2f}", "$#"), ("{:.0f} kg", "# kg"), ("{:.1f}%", "#%")])
def test_numbers_with_a_unit_are_modelled(form, shown):
    model = learn({"a": [form.format(5000 + 900 * number) for number in REAL], "flag": FLAG})
    assert model.columns.loc["a", "format"] == shown
    assert model.expectation("a") == pytest.approx(5000 + 900 * REAL.mean(), rel=0.01)


def test_whole_days_are_written_without_a_time_and_means_keep_their_zone(tmp_path):
    days = pd.to_datetime(PICKS + 18_000, unit="D")
    times = (days + pd.to_timedelta(PICKS, unit="min")).tz_localize("Asia/Tokyo")
    model = learn(pd.DataFrame({"day": days, "time": times}))
    mean = model.expectation("time")
    assert str(mean.tz) == "Asia/Tokyo" and abs(mean - times.mean()) < pd.Timedelta(days=2)
    model.save(path := tmp_path / "model")
    for name in "rows.csv", "rows.parquet":
        assert main(["sample", str(path), "-n", "20", "-o", str(tmp_path / name)]) == 0
    assert pd.read_csv(tmp_path / "rows.csv")["day"].str.fullmatch(r"\d{4}-\d\d-\d\d").all()
    assert pd.read_parquet(tmp_path / "rows.parquet")["day"].dtype.kind == "M"


@pytest.mark.parametrize("frequency", ["MS", "W"])
def test_values_that_all_repeat_leave_the_gaps_empty_and_rare_ones_unstored(frequency):
    calendar = pd.date_range("2000", periods=100, freq=frequency)
    days = pd.Series(calendar[PICKS])
    model = learn(days.to_frame("day"))
    assert model.sample(5000, seed=0)["day"].isin(calendar).mean() > 0.96
    assert abs(model.expectation("day") - days.mean()) < (calendar[-1] - calendar[0]) / 100
    assert np.isfinite(model.log_prob(days.to_frame("day"))).all()
    edges = np.array(distribution_of(model).schema.columns[0].density.edges)
    stored = pd.to_datetime(edges[:-1][np.diff(edges) == 1], unit="D")
    counts = days.value_counts().drop([days.min(), days.max()])
    assert (counts.index.isin(stored) == (counts >= 5)).all()

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, KBinsDiscretizer
from sklearn.utils.estimator_checks import estimator_checks_generator

from psddlogic import Constraints, DataError, InvalidRowsWarning, Vtree, learn
from psddlogic.sklearn import PSDDClassifier, PSDDEstimator, PSDDImputer, PSDDRegressor

CANNOT_APPLY = {
    # Weights are relative, so a weight of 2 is not two rows. The estimator and the imputer pass these two slow
    # checks, but only because those compare nothing that depends on their models.
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weight_equivalence_on_sparse_data",
    "check_array_api_input",  # It skips itself unless SciPy is set up for the array API.
}


@pytest.fixture(scope="module")
def members():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 90, 150)
    plan = np.where(age >= 65, "senior", rng.choice(["basic", "full"], 150, p=[0.8, 0.2]))
    return pd.DataFrame({"town": rng.choice(["Ely", "Rye"], 150), "age": age, "plan": plan}, np.arange(150)[::-1])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [PSDDEstimator, PSDDClassifier, PSDDImputer, PSDDRegressor])
def test_the_checks_of_scikit_learn(kind):
    for estimator, check in estimator_checks_generator(kind()):
        if check.func.__name__ not in CANNOT_APPLY:
            check(estimator)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_an_array_has_the_columns_of_the_training_frame(members):
    members = members.assign(id=[f"member {i}" for i in range(150)])[["id", "town", "plan", "age"]]
    with pytest.warns(UserWarning, match="'id'"):
        estimator = PSDDEstimator(Constraints("age >= 18", ["age"])).fit(members)
    assert estimator.feature_names_in_.tolist() == list(members)
    scores = estimator.score_samples(members)
    assert np.isfinite(scores).all()
    assert list(estimator.sample(3)) == list(estimator.model_.variables) == ["age", "town", "plan"]
    assert (estimator.score_samples(members.to_numpy()) == scores).all()
    assert (estimator.score_samples(members.iloc[:, ::-1]) == scores).all()
    assert not hasattr(estimator.set_params(constraints=None).fit(np.eye(3)), "feature_names_in_")


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_the_classifier_obeys_rules_about_its_label(members):
    X, y = members.drop(columns="plan"), members["plan"]
    classifier = PSDDClassifier(["plan == 'senior' <-> age >= 65", "age >= 18"])
    assert cross_val_score(classifier, X, y, cv=2, error_score="raise").mean() > 0.75
    chances = classifier.fit(X, y).predict_proba(X)
    assert chances == pytest.approx(classifier.model_.predict_proba(X, "plan")[classifier.classes_].to_numpy())
    assert (chances[:, 2] == (X["age"] >= 65)).all()
    with pytest.warns(InvalidRowsWarning, match="1 of 1 rows"):
        shares = classifier.predict_proba([["Ely", 3]])
    assert shares[0] == pytest.approx(y.value_counts(normalize=True).sort_index().to_numpy())
    weighted = classifier.fit(X, y, sample_weight=np.where(y == "full", 20, 1))
    assert weighted.predict([["Ely", None], ["Rye", 70]]).tolist() == ["full", "senior"]


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(("labels", "message"), [(["", "cat"] * 90, "'' is read"), (np.arange(180) % 60, "target .y")])
def test_labels_that_cannot_be_modelled(labels, message):
    with pytest.raises(DataError, match=message):
        PSDDClassifier().fit(np.arange(180)[:, None] % 2, labels)


@pytest.mark.parametrize(("kind", "label"), [(PSDDClassifier, "plan"), (PSDDRegressor, "age")])
def test_the_label_is_the_target(members, kind, label):
    X, y = members.drop(columns=label), members[label]
    table = X.assign(**{label: y.astype("category") if kind is PSDDClassifier else y})
    assert kind().fit(X, y).model_.log_prob(table) == pytest.approx(learn(table, target=label).log_prob(table))
    names, other = list(members), X.columns[1]
    for options in {"objective": "bic"}, {"vtree": Vtree.left_linear(names)}, {"vtree": Vtree.right_linear(names)}:
        fitted = kind(**options).fit(X, y)
        assert fitted.score(X, y) > 0.5
        assert fitted.model_.vtree == options.get("vtree", fitted.model_.vtree)
    assert kind(columns=[other]).fit(X, y).model_.variables == (other, label)


@pytest.mark.parametrize(
    ("name", "low", "high"), [("y", 0, 1), ("y", False, True), ("zip code", 10, 20), ("id", 1, 3), ("x", 0.5, 2.5)]
)
def test_the_regressor_gives_the_mean_of_any_numbers(name, low, high):
    X = pd.DataFrame({"x": ["a", "b"] * 200})
    y = pd.Series([low, high] * 150 + [high, low] * 50, name=name)
    means = PSDDRegressor().fit(X, y).predict(X[:2])
    assert means == pytest.approx(y.groupby(X["x"]).mean().to_numpy(), abs=0.05 * (high - low))


def test_the_regressor_takes_serial_numbers_but_no_text_or_dates():
    X = pd.DataFrame({"half": ["first"] * 100 + ["second"] * 100})
    assert PSDDRegressor().fit(X, np.arange(200)).predict(X[99:101]) == pytest.approx([50, 150], abs=10)
    with pytest.raises(ValueError, match="first"):
        PSDDRegressor().fit(X, X["half"])
    with pytest.raises(DataError, match="dates"):
        PSDDRegressor().fit(X, pd.Series(pd.date_range("2020-01-01", periods=200)))


def test_the_regressor_obeys_rules_about_its_label(members):
    X, y = members.drop(columns="age"), members["age"]
    regressor = PSDDRegressor(["plan == 'senior' <-> age >= 65", "town != 'Hull'", "integer(age)"])
    weights = np.where(y < 30, 9, 1)
    assert ((regressor.fit(X, y, weights).predict(X) >= 65) == (X["plan"] == "senior")).all()
    with pytest.warns(InvalidRowsWarning, match="1 of 2 rows"):
        means = regressor.predict(pd.DataFrame({"town": ["Hull", None], "plan": "senior"}))
    assert means[0] == pytest.approx(np.average(y, weights=weights)) and means[1] >= 65


@pytest.mark.parametrize("kind", [PSDDEstimator, PSDDClassifier, PSDDImputer, PSDDRegressor])
def test_rare_values_are_pooled_unless_asked_for(kind):
    X, y = pd.DataFrame({"job": ["clerk"] * 70 + ["nurse"] * 49 + ["judge"]}), np.arange(120) % 2
    assert "job=judge" not in kind().fit(X, y).model_.marginals()
    assert "job=judge" in kind(rare=1).fit(X, y).model_.marginals()


def test_the_imputer_gives_arrays_or_frames(members):
    holes = members.mask(np.arange(150)[:, None] % 7 == np.arange(3))
    imputer = PSDDImputer("plan == 'senior' -> age >= 65").fit(holes)
    expected = imputer.model_.impute(holes)
    assert imputer.transform(holes.iloc[:, ::-1]).tolist() == expected.to_numpy().tolist()
    assert imputer.get_feature_names_out().tolist() == list(members)
    pipeline = make_pipeline(clone(imputer), PSDDClassifier()).set_output(transform="pandas")
    assert pipeline.fit(holes, members["age"] > 50).score(members, members["age"] > 50) > 0.9
    pd.testing.assert_frame_equal(pipeline[0].transform(holes), expected)


def test_it_is_learn(examples):
    rules, data = Constraints.read(examples / "courses.rules"), pd.read_csv(examples / "courses.csv")
    estimator = clone(PSDDEstimator(rules)).fit(data)
    assert estimator.score_samples(data) == pytest.approx(learn(data, rules).log_prob(data))
    assert estimator.score(data) == pytest.approx(estimator.score_samples(data).mean())
    assert rules.check(estimator.sample(200, np.random.RandomState(0))).ok
    with pytest.raises(NotFittedError):
        clone(estimator).score(data)


@pytest.mark.parametrize("step", [Binarizer(), KBinsDiscretizer(2, strategy="uniform")])
def test_pipeline_and_grid_search(step):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(300, 1)) + 0.2 * rng.normal(size=(300, 3))
    grid = {"psddestimator__objective": ["likelihood", "bic"]}
    found = GridSearchCV(make_pipeline(step, PSDDEstimator()), grid, cv=2, error_score="raise").fit(data)
    assert found.best_score_ > 3 * np.log(0.5) + 0.3  # Better than independent columns.


def test_a_score_needs_rows():
    with pytest.raises(DataError, match="empty"):
        PSDDEstimator().fit(np.eye(3)).score(np.eye(3), sample_weight=np.zeros(3))


ANSWERS = {
    PSDDEstimator: "score_samples",
    PSDDClassifier: "predict_proba",
    PSDDImputer: "transform",
    PSDDRegressor: "predict",
}


def lopsided_bits():
    """Columns that differ so much that swapping them changes every answer, and labels."""
    rng = np.random.default_rng(1)
    bits = (rng.random((80, 2)) < [0.15, 0.8]).astype(float)
    return np.where(np.arange(80)[:, None] % 9 == [0, 1], np.nan, bits), bits[:, 0].astype(int)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kind", "method"), ANSWERS.items())
def test_columns_go_by_position_where_either_table_lacks_names(kind, method):
    X, y = lopsided_bits()
    numbered, named = pd.DataFrame(X), pd.DataFrame(X, columns=["b", "a"])
    for unnamed in X, numbered:
        answer = getattr(kind().fit(unnamed, y), method)
        expected = answer(X).tolist()
        assert answer(numbered).tolist() == expected != answer(X[:, ::-1]).tolist()
        for table in named, named.to_dict("list"):
            with pytest.warns(UserWarning, match="X has feature names, but .* without"):
                assert answer(table).tolist() == expected
        with pytest.raises(DataError, match="3 features"):
            answer(pd.DataFrame(np.eye(3), columns=[7, 8, 9]))
        answer = getattr(kind().fit(named, y), method)
        with pytest.warns(UserWarning, match="X does not have valid feature names"):
            assert answer(unnamed).tolist() == answer(named).tolist()
    with pytest.raises(DataError, match="no column 'b'"):
        answer(named.rename(columns={"b": "c"}))


@pytest.mark.filterwarnings("error")
def test_a_frame_is_read_by_the_names_that_rules_gave_an_array():
    X, _ = lopsided_bits()
    estimator = PSDDEstimator(Constraints([], ["a", "b"])).fit(X)
    assert (estimator.score_samples(pd.DataFrame(X[:, ::-1], columns=["b", "a"])) == estimator.score_samples(X)).all()


@pytest.mark.parametrize("kind", ANSWERS)
def test_a_series_of_sample_weights_follows_the_rows(kind):
    X, y = lopsided_bits()
    frame, weights = pd.DataFrame(X, columns=["a", "b"]), pd.Series(1 + 9 * y)

    def chance(X, y, sample_weight):
        model = kind().fit(X, y, sample_weight=sample_weight).model_
        return model.expectation(model.variables[0])

    assert chance(frame, y, weights[::-1]) == chance(frame, y, weights.tolist()) != chance(frame, y, None)
    assert chance(X, y, weights[::-1]) == chance(X, y, weights[::-1].tolist())
    if kind in (PSDDClassifier, PSDDRegressor):  # The labels go by position, and take their weights along.
        backwards = weights.set_axis(weights.index[::-1])
        assert chance(frame, pd.Series(y, backwards.index), backwards) == chance(frame, y, weights.tolist())
    if kind is not PSDDImputer:
        score = kind().fit(frame, y).score
        assert score(frame, y, weights[::-1]) == score(frame, y, weights.tolist())
        assert score(frame, y, weights[::-1]) != score(frame, y, weights[::-1].tolist())

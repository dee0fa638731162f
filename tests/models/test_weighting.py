"""Relative weights, counts, and rows that cannot be repaired, in every call that takes them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from internals import parameters_of
from oracle import all_bits, names

from psddlogic import PSDD, Constraints, DataError, InvalidRowsError, InvalidRowsWarning, Vtree, learn, search
from psddlogic.circuits.rows import Rows
from psddlogic.learning.sample import Sample
from psddlogic.sklearn import PSDDEstimator

FREE = Constraints([], names(5))
STRUCTURE = PSDD.expanded(FREE, Vtree.balanced(names(5)))
CALLS = {
    "learn": learn,
    "compact": lambda rows, **how: learn(rows, objective="bic", **how),
    "mixture": lambda rows, **how: learn(rows, components=2, **how),
    "search": lambda rows, **how: search(rows, candidates=3, **how).best,
    "fit": STRUCTURE.fit,
    "sklearn": lambda rows, weights=None, **how: PSDDEstimator().fit(rows, sample_weight=weights, **how).model_,
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_only_the_ratios_of_weights_matter_and_counts_are_copies(call):
    def scores(rows, **how):
        return call(rows, **how).log_prob(all_bits(5)).tolist()

    rng = np.random.default_rng(0)
    rows = (rng.random((200, 5)) < 0.25).cumsum(axis=1) % 2
    weights, counts, order = rng.lognormal(0, 1, 200), rng.integers(4, size=200), rng.permutation(200)
    weighted = scores(rows, weights=weights)
    assert weighted != scores(rows) == scores(rows, weights=np.full(200, 0.007))
    for scale in 1e-300, 1 / weights.sum(), 1e300:
        assert scores(rows, weights=scale * weights) == weighted
    assert scores(rows[order], weights=weights[order]) == pytest.approx(weighted, abs=1e-10)
    copies = scores(rows.repeat(counts, axis=0), weights=weights.repeat(counts))
    assert scores(rows, weights=weights, counts=counts) == pytest.approx(copies, abs=1e-10)


def test_bic_counts_the_effective_sample_size():
    weights, size = [10, 10, 20, 40], 80**2 / 2200
    expected = size * np.log(1 / 32) - np.log(size) / 2 * 31
    assert STRUCTURE.bic(all_bits(5)[:4], weights=weights) == pytest.approx(expected)


def test_a_dropped_row_s_weight_does_not_shrink_the_others():
    structure, rows = PSDD.compressed("a or b"), [{"a": 1, "b": 0}, {"a": 1, "b": 1}, {"a": 0, "b": 0}]
    with pytest.warns(InvalidRowsWarning):
        model = structure.fit(rows, weights=[1e-200, 1e-200, 1e200], on_invalid="drop")
    assert parameters_of(model) == pytest.approx(parameters_of(structure.fit(rows[:2])))


def test_a_weighted_row_is_held_out_or_thinned_whole():
    rng = np.random.default_rng(1)
    sample = Sample.of(Rows.from_bits(all_bits(9)), np.ones(512), rng.uniform(2, 50, 512))
    train, held_out = sample.hold_out(rng)
    assert sorted([*train.weights, *held_out.weights]) == sorted(sample.weights)
    thin = train.thinned(100, rng)
    assert 50 < thin.rows.n < 150 and set(thin.weights) <= set(train.weights)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("options", [{}, {"objective": "bic"}, {"components": 2}])
def test_heavy_rows_are_not_copied(options, missing):
    rng = np.random.default_rng(2)
    rows, weights = rng.random((800, 18)) < 0.5, np.where(np.arange(800) < 3, 35_000, 1_000)
    model = learn(np.where(rng.random(rows.shape) < missing, np.nan, rows), weights=weights, **options)
    assert np.exp(model.log_prob(rows[:3])).sum() < 0.005  # They have 12% of the weight.
    assert model.log_prob(rng.random((2_000, 18)) < 0.5).mean() > 18 * np.log(0.5) - 0.25


@pytest.mark.parametrize("options", [{}, {"objective": "bic"}, {"components": 2}])
def test_weights_undo_a_biased_sample(options):
    rng = np.random.default_rng(3)
    rural = rng.random(6_000) < 0.05  # They are 40% of the population.
    rows = np.column_stack([rural, rng.random((6_000, 4)) < np.where(rural, 0.8, 0.2)[:, None]])
    weights = np.where(rural, 0.4 / rural.sum(), 0.6 / (~rural).sum())
    model = learn(rows, weights=weights, **options)
    assert model.marginals().to_numpy() == pytest.approx(weights @ rows, abs=0.015)
    assert model.probability("x2", given="x1") == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("call", [learn, STRUCTURE.fit])
@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"counts": [1, -1, 1]}, "counts must be finite and not negative"),
        ({"counts": [1, 1]}, "3 rows"),
        ({"weights": [1] * 4}, "3 rows"),
        ({"counts": 3}, "shape"),
        ({"counts": [1, 1, 1e200]}, "cannot pass"),
        ({"counts": [1, 0, 0], "weights": [0, 1, 1]}, "empty"),
    ],
)
def test_bad_weights_and_counts(call, how, message):
    with pytest.raises(DataError, match=message):
        call(np.eye(3, 5), **how)


@pytest.mark.parametrize(
    "call", [learn, search, lambda rows, rules, **how: PSDD.compressed(rules).fit(rows, **how)], ids=range(3)
)
def test_a_row_with_no_repair_is_named_unless_it_has_no_weight(call):
    rules = Constraints.parse("blank(kg) -> false\n2 < kg < 300\na -> b")
    rows = [{"kg": 70, "a": 0, "b": 0}, {"kg": 80, "a": 1, "b": 0}, {"kg": 999, "a": 0, "b": 0}]
    with pytest.raises(InvalidRowsError, match=r"(?s)1 of 3 rows.*row 2 .*No repair"):
        call(rows, rules, on_invalid="repair")
    with pytest.warns(InvalidRowsWarning, match="Repaired 1 of 3"):
        call(rows, rules, on_invalid="repair", weights=[1, 1, 0])


def labelled_rows(labels):
    rng = np.random.default_rng(4)
    frame = pd.DataFrame(rng.random((len(labels), 5)) < 0.4, labels, names(5))
    return frame, pd.Series(1 + 6 * frame["x1"] + rng.integers(3, size=len(labels)))


@pytest.mark.parametrize("argument", ["weights", "counts"])
@pytest.mark.parametrize("call", ["learn", "search", "fit", "sklearn"])
def test_a_series_follows_its_rows(call, argument):
    def scores(numbers):
        return CALLS[call](shuffled, **{argument: numbers}).log_prob(all_bits(5)).tolist()

    frame, series = labelled_rows([f"row {i}" for i in range(60)])
    shuffled = frame.sample(frac=1, random_state=0)
    assert scores(series) == scores([series[label] for label in shuffled.index]) != scores(series.tolist())


@pytest.mark.parametrize(
    "labels",
    [
        pd.RangeIndex(20),
        pd.date_range("2020-01-01", periods=20, tz="UTC"),
        pd.MultiIndex.from_product([range(4), range(5)], names=["town", "house"]),
    ],
)
@pytest.mark.parametrize("positions", [[*range(19, -1, -1)], [7, 2, 11], [3, 3, 8, 1, 8]])
def test_a_series_serves_any_selection_of_rows(labels, positions):
    frame, series = labelled_rows(labels)
    rows, expected = frame.iloc[positions], series.to_numpy()[positions]
    given = series.swaplevel() if labels.nlevels > 1 else series.astype("Int64")
    assert STRUCTURE.bic(rows, counts=given) == STRUCTURE.bic(rows, counts=expected)


def test_a_series_goes_by_position_where_labels_are_equal_or_absent(tmp_path):
    frame, series = labelled_rows([5, 5, 1, 0, 1, 9])
    expected = STRUCTURE.bic(frame, counts=series.tolist())
    frame.to_parquet(tmp_path / "rows.parquet")
    for table in frame, frame.to_dict("list"), frame.to_dict("records"), tmp_path / "rows.parquet":
        assert STRUCTURE.bic(table, counts=series) == expected


def test_a_series_is_matched_to_a_dask_frame():
    frame, series = labelled_rows(range(30))
    parts, expected = dd.from_pandas(frame, npartitions=3), STRUCTURE.bic(frame, counts=series.tolist())
    for given in series[::-1], dd.from_pandas(series[::-1], npartitions=2, sort=False):
        assert STRUCTURE.bic(parts, counts=given) == pytest.approx(expected)
    restarted = parts.reset_index(drop=True)  # Each partition counts from 0.
    with pytest.raises(DataError, match="labels repeat"):
        STRUCTURE.bic(restarted, counts=series)


@pytest.mark.parametrize(
    ("rows", "weights", "message"),
    [
        ([4, 5, 6], [0, 1, 2], "lacks the labels 4, 5, 6"),
        (["0", "1", "2"], [0, 1, 2], "lacks the labels '0'"),
        ([0, 1, 1], [1, 1, 0], "labels repeat"),
        ([0, 1, 0], [0, 1, 2], "labels repeat"),
        (pd.MultiIndex.from_product([[0], [0, 1, 2]]), [0, 1, 2], "levels"),
        (pd.date_range("2020", periods=3), pd.date_range("2020", periods=3, tz="UTC"), "lacks"),
    ],
)
def test_a_series_that_cannot_be_matched_is_refused(rows, weights, message):
    with pytest.raises(DataError, match=f"{message}.*to_numpy"):
        learn(labelled_rows(rows)[0], weights=pd.Series(1.0, weights))

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from internals import parameters_of
from oracle import all_bits, names

from psddlogic import (
    PSDD,
    Constraints,
    DataError,
    InvalidRowsError,
    InvalidRowsWarning,
    Mixture,
    RuleError,
    Vtree,
    learn,
)

RULES = Constraints("x1 -> x2", names(4))
VALID = all_bits(4)[all_bits(4)[:, 0] <= all_bits(4)[:, 1]]


@given(st.integers(0, 10**6))
def test_an_expanded_structure_fits_the_frequencies(seed):
    rng = np.random.default_rng(seed)
    structure, weights = PSDD.expanded(RULES, Vtree.random(names(4), rng)), rng.integers(1, 9, 12)
    model = structure.fit(VALID, counts=weights, smoothing=0)
    assert np.exp(model.log_prob(VALID)) == pytest.approx(weights / weights.sum())
    repeated = np.repeat(VALID, weights, axis=0)
    assert parameters_of(structure.fit(repeated)) == pytest.approx(parameters_of(structure.fit(VALID, counts=weights)))
    bic = weights @ np.log(weights / weights.sum()) - math.log(weights.sum()) / 2 * 11
    assert model.bic(VALID, counts=weights) == model.bic(repeated) == pytest.approx(bic)


def test_smoothing():
    structure = PSDD.compressed(Constraints([], ["a"]))
    assert structure.fit([{"a": 1}] * 3).probability("a") == pytest.approx(3.1 / 3.2)
    with pytest.raises(DataError, match="smoothing"):
        structure.fit([{"a": 1}], smoothing=0)


@given(st.integers(0, 10**6), st.sampled_from([0.3, 0.9]), st.booleans())
def test_em_never_falls(seed, missing, mixed):
    rng = np.random.default_rng(seed)
    vtree = Vtree.random(names(4), rng)
    members = [PSDD.random(RULES, vtree, seed=rng).fit(VALID, weights=rng.random(12)) for _ in range(2)]
    rows = np.where(rng.random((80, 4)) < missing, np.nan, members[0].sample(80, seed=rng))
    model = (Mixture(members, [1, 2]) if mixed else members[1]).fit(rows, max_iterations=15)
    assert (np.diff(model.history["objective"]) > -1e-9).all()
    assert model.history["log_likelihood"].iloc[-1] == pytest.approx(model.log_prob(rows).sum())
    assert model.bic(rows) == pytest.approx(model.log_prob(rows).sum() - math.log(80) / 2 * model.n_parameters)
    assert model.verify()


def test_em_reaches_the_known_optimum():
    """With a always seen, Pr(a) comes from all rows and Pr(b | a) from the complete ones."""
    rows = [[1, 1], [1, 0], [0, 1], [0, 0], [1, np.nan], [0, np.nan]]
    structure = PSDD.expanded(Constraints([], ["a", "b"]), Vtree.from_nested(("b", "a")))
    model = structure.fit(np.array(rows), counts=[3, 1, 1, 1, 10, 4], smoothing=0, tolerance=1e-14)
    assert [model.probability("a"), model.probability("b", "a")] == pytest.approx([0.7, 0.75], abs=1e-5)


def test_invalid_rows(examples):
    structure = PSDD.compressed(Constraints.read(examples / "courses.rules"))
    good = pd.read_csv(examples / "courses.csv")
    dirty = pd.concat([good, pd.DataFrame([{"L": 1, "K": 0, "P": 0, "A": 1}])], ignore_index=True)
    for call in structure.fit, structure.bic:
        with pytest.raises(InvalidRowsError, match=r"row 100 .*'ai'"):
            call(dirty)
    with pytest.warns(InvalidRowsWarning, match="Dropped 1 of 101"):
        assert parameters_of(structure.fit(dirty, on_invalid="drop")) == pytest.approx(
            parameters_of(structure.fit(good))
        )
    with pytest.warns(InvalidRowsWarning, match="Repaired 1 of 101"):
        repaired = structure.fit(dirty, on_invalid="repair")
    assert parameters_of(repaired) == pytest.approx(
        parameters_of(structure.fit(structure.constraints.repair(dirty).data))
    )
    assert parameters_of(structure.fit(dirty, weights=[1] * 100 + [0])) == pytest.approx(
        parameters_of(structure.fit(good))
    )


@pytest.mark.parametrize(
    ("rows", "weights", "message"),
    [
        (VALID[:0], None, "empty"),
        (VALID[:2], [0, 0], "empty"),
        (VALID[:2], [1, -1], "row 1"),
        (VALID[:2], [np.nan, 1], "row 0"),
        (VALID[:2], [1], "2 rows"),
        (VALID[:2] + 2, None, "Boolean"),
    ],
)
def test_bad_data(rows, weights, message):
    with pytest.raises(DataError, match=message):
        PSDD.compressed(RULES).fit(rows, weights=weights)


@pytest.mark.parametrize("weights", [np.ma.masked_array([1, 1], [False, True]), [1, 10**400]])
def test_masked_and_huge_weights_are_refused(weights):
    with pytest.raises(DataError, match="eights must be"):
        PSDD.compressed(RULES).fit(VALID[:2], weights=weights)


@pytest.mark.parametrize("train", [learn, lambda rows, rules, **more: PSDD.compressed(rules).fit(rows, **more)])
def test_a_row_with_an_unreadable_cell_is_invalid(train):
    rules, good = Constraints("a -> age >= 18"), [{"a": 1, "age": 30}] * 6 + [{"a": 0, "age": 3}] * 3
    rows = [*good, {"a": 1, "age": "old"}]
    with pytest.raises(InvalidRowsError, match=r"row 9 .*'age' has 'old', which is not a (finite )?number"):
        train(rows, rules)
    for policy, clean in ("drop", good), ("repair", [*good, {"a": 1, "age": None}]):
        with pytest.warns(InvalidRowsWarning, match="1 of 10 rows"):
            model = train(rows, rules, on_invalid=policy)
        assert model.log_prob(good) == pytest.approx(train(clean, rules).log_prob(good))
    assert np.isneginf(model.log_prob(rows)).tolist() == [False] * 9 + [True]
    with pytest.raises(InvalidRowsError, match="'old'"):
        model.impute(rows)


def test_training_rows_are_not_repaired_to_suit_a_misspelt_rule():
    rows = [{"status": "divorced"}] * 9 + [{"status": "single"}]
    with pytest.raises(RuleError, match="divorsed"):
        learn(rows, 'status in {"divorsed", "single"}', on_invalid="repair")

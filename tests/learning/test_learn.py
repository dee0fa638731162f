"""What every learned model must be, and how good it must be where the truth is known. All data is simulated."""

import itertools
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from oracle import all_bits, all_rows, holds, joint, names, random_formula
from threadpoolctl import threadpool_info, threadpool_limits

from psddlogic import PSDD, Constraints, Mixture, Vtree, learn, load, search
from psddlogic.errors import ArgumentError, DataError, InvalidRowsError, InvalidRowsWarning, VtreeError
from psddlogic.learning import learner as entry

FLIP = 0.1


def markov_chain(rng, rows, n):
    """Each bit repeats the one before, but for a flip. The columns are shuffled, the same way every time."""
    flips = rng.random((rows, n)) < np.array([0.5, *[FLIP] * (n - 1)])
    return (flips.cumsum(axis=1) % 2)[:, np.random.default_rng(0).permutation(n)]


def chain_entropy(n):
    return np.log(2) - (n - 1) * (FLIP * np.log(FLIP) + (1 - FLIP) * np.log(1 - FLIP))


def classes(rng, rows, n):
    chances = np.random.default_rng(0).beta(0.7, 0.7, (8, n))
    return rng.random((rows, n)) < chances[rng.integers(8, size=rows)]


def with_gaps(rng, rows, share):
    return np.where(rng.random(rows.shape) < share, np.nan, rows)


def distribution(model):
    """The probability of every row of bits, by the definition of a circuit."""
    return sum(np.exp(part.log_weight) * joint(part.circuit, part.log_theta) for part in model._distribution.components)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10_000),
    n=st.integers(1, 8),
    rows=st.sampled_from([1, 20, 300]),
    missing=st.sampled_from([0, 0, 0.5]),
    own_vtree=st.booleans(),
    options=st.sampled_from([{}, {}, {"objective": "bic"}, {"components": 2}]),
)
def test_the_support_is_exactly_the_valid_rows(seed, n, rows, missing, own_vtree, options):
    rng = np.random.default_rng(seed)
    formula = random_formula(rng, names(n), gates=4)
    valid = np.array([holds(formula, row) for row in all_rows(names(n))])
    assume(valid.any())
    models = all_bits(n)[valid]
    data = with_gaps(rng, rng.choice(models, rows, p=rng.dirichlet(np.full(len(models), 0.3))), missing)
    vtree = Vtree.random(names(n), rng) if own_vtree else None
    rules = Constraints({"f": formula}, names(n))  # Naming the variables keeps a column whose cells are all missing.
    model = learn(pd.DataFrame(data, columns=names(n)), rules, vtree=vtree, **options)
    probabilities = distribution(model)
    assert ((probabilities > 0) == valid).all()
    assert probabilities.sum() == pytest.approx(1)
    assert vtree is None or model.vtree == vtree


def test_it_nears_the_entropy_of_a_shuffled_markov_chain():
    rng = np.random.default_rng(1)
    model = learn(markov_chain(rng, 3_000, 40))
    assert -model.log_prob(markov_chain(rng, 20_000, 40)).mean() == pytest.approx(chain_entropy(40), abs=0.12)


def test_it_finds_parity_which_no_regression_sees():
    free = np.random.default_rng(0).integers(2, size=(4_000, 7))
    rows = np.column_stack([free, free.sum(axis=1) % 2])
    assert learn(rows[:3_000]).log_prob(rows[3_000:]).mean() > -7.2 * np.log(2)


@pytest.mark.parametrize("shape", [Vtree.balanced, Vtree.left_linear])
def test_dependence_crosses_the_large_left_subtrees_of_a_given_vtree(shape):
    rng, vtree = np.random.default_rng(2), shape(names(12))
    model = learn(markov_chain(rng, 5_000, 12), vtree=vtree)
    assert model.vtree == vtree
    assert -model.log_prob(markov_chain(rng, 10_000, 12)).mean() < chain_entropy(12) + 0.3


def test_rules_help():
    rng, n = np.random.default_rng(3), 31
    rules = Constraints([f"x{child} -> x{child // 2}" for child in range(2, n + 1)], names(n))
    rows = rng.random((3_060, n)) < 0.8
    for child in range(2, n + 1):
        rows[:, child - 1] &= rows[:, child // 2 - 1]
    assert learn(rows[:60], rules).log_prob(rows[60:]).mean() > learn(rows[:60]).log_prob(rows[60:]).mean() + 0.2


@pytest.mark.parametrize(("share", "rows", "slack"), [(0.3, 3_000, 0.1), (0.9, 20_000, 0.5)])
def test_missing_cells_with_no_complete_row(share, rows, slack):
    rng = np.random.default_rng(4)
    data = with_gaps(rng, markov_chain(rng, rows, 14), share)
    data[np.arange(rows), rng.integers(14, size=rows)] = np.nan
    assert -learn(data).log_prob(markov_chain(rng, 20_000, 14)).mean() < chain_entropy(14) + slack


def test_incomplete_rows_are_not_dropped():
    rows = np.array([[0, 0]] * 100 + [[1, np.nan]] * 900)
    assert learn(rows).probability({"x1": True}) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(
    "options", [{}, {"objective": "bic"}, {"components": 2}, {"vtree": Vtree.left_linear([*"abc"])}]
)
@pytest.mark.parametrize("missing", [0, 0.2])
def test_categories_depend_on_each_other_and_new_ones_have_the_pooled_share(options, missing):
    rng, n = np.random.default_rng(5), 2_000
    colour = pd.Series(rng.choice(["red", "green", "blue"], n))
    fruit = colour.map({"red": "cherry", "green": "lime", "blue": "plum"}).where(rng.random(n) < 0.9, "fig")
    table = pd.DataFrame({"a": colour, "b": fruit, "c": rng.integers(2, size=n)}).mask(rng.random((n, 3)) < missing)
    table.loc[:3, "b"] = ["kiwi", "date", "pear", "sloe"]
    model = learn(table, **options)
    assert model.probability({"b": "lime"}, given={"a": "green"}) == pytest.approx(0.9, abs=0.03)
    unseen = model.log_prob([{"a": "mauve", "b": None, "c": None}, {"a": None, "b": "quince", "c": None}])
    assert np.exp(unseen[0]) == pytest.approx(1e-5 / table.a.count(), rel=0.02)
    assert np.exp(unseen[1]) == pytest.approx(4 / table.b.count(), rel=0.25)  # Smoothing adds under one row.


def test_a_value_that_rows_need_is_not_taken_for_unseen():
    rows = [{"odd": 0, "colour": "red"}] * 60 + [{"odd": 1, "colour": None}] * 40
    assert learn(rows, 'odd -> colour != "red"').probability("odd") == pytest.approx(0.4, abs=0.05)


def test_counts_are_frequencies_and_order_is_nothing():
    rng = np.random.default_rng(6)
    rows, counts = classes(rng, 300, 14), rng.integers(4, size=300)
    repeated = rng.permutation(rows.repeat(counts, axis=0))
    np.testing.assert_array_equal(learn(rows, counts=counts).log_prob(rows), learn(repeated).log_prob(rows))


@pytest.mark.parametrize("options", [{}, {"objective": "bic"}, {"components": 3}, {"components": "auto"}])
@pytest.mark.parametrize(
    ("rows", "weights"),
    [
        (np.ones((30, 8)), None),
        (np.tile(all_bits(2), (10, 4)), None),
        (np.eye(3, 8), None),
        (np.eye(8), [0, 0, 0, 0, 0, 0, 0, 2]),
        (np.eye(8), np.full(8, 1e-300)),
        (np.eye(8), 10.0 ** np.arange(-40, 40, 10)),
        (np.where(np.eye(8)[0], np.eye(8), np.nan), None),
        (np.array([[1]]), None),
    ],
    ids=["one row", "duplicate columns", "wide", "zero weights", "tiny", "uneven", "unknown columns", "one cell"],
)
def test_degenerate_data_gives_a_proper_distribution(rows, weights, options):
    probabilities = distribution(learn(rows, Constraints([], names(rows.shape[1])), weights=weights, **options))
    assert probabilities.min() > 0
    assert probabilities.sum() == pytest.approx(1)


def test_parameters_come_from_every_row_when_the_structure_cannot(monkeypatch):
    monkeypatch.setattr(entry, "MOST_CELLS", 14 * 50)
    monkeypatch.setattr("psddlogic.learning.selection._PILOT_ROWS", 20)
    rows = np.random.default_rng(7).random((20_000, 14)) < 0.4
    np.testing.assert_allclose(learn(rows).marginals(), rows.mean(axis=0), atol=0.03)


def test_validation_rows_choose_and_score_but_are_not_fitted():
    rng = np.random.default_rng(8)
    train, validation = rng.random((2_000, 3)) < 0.2, rng.random((2_000, 3)) < 0.8
    model = learn(train, validation=validation)
    assert model.marginals().max() < 0.25
    (score,) = model.history.query("chosen").score
    assert score == pytest.approx(model.log_prob(validation).mean())


def test_bic_beats_the_random_search_and_finds_the_true_size():
    rows = markov_chain(np.random.default_rng(9), 3_000, 8)
    model = learn(rows, validation=rows[:5], objective="bic")
    assert model.n_parameters == 2 * 8 - 1
    assert model.bic(rows) > search(rows, candidates=30).best.bic(rows)
    assert model.history.score.max() == pytest.approx(model.bic(rows))


def test_a_mixture_gains_on_latent_classes_and_shares_one_vtree(tmp_path):
    rng = np.random.default_rng(10)
    train, test = classes(rng, 1_500, 40), classes(rng, 5_000, 40)
    single, mixture = learn(train), learn(train, components="auto")
    assert isinstance(single, PSDD) and isinstance(mixture, Mixture)
    assert mixture.log_prob(test).mean() > single.log_prob(test).mean() + 0.1
    assert {component.vtree for component in mixture.components} == {mixture.vtree}
    mixture.save(tmp_path / "model")
    assert load(tmp_path / "model").history.equals(mixture.history)


def test_an_automatic_mixture_is_the_single_model_where_nothing_is_gained():
    rows = np.random.default_rng(11).random((500, 8)) < 0.3
    np.testing.assert_allclose(learn(rows, components="auto").log_prob(rows), learn(rows).log_prob(rows))


@pytest.mark.parametrize("options", [{}, {"objective": "bic"}, {"components": 2}])
def test_the_seed_decides_the_model_whatever_the_workers(options):
    rng = np.random.default_rng(12)
    rows = with_gaps(rng, classes(rng, 300, 14), 0.1)
    alone, together, other = (
        learn(rows, seed=seed, n_jobs=n_jobs, **options).log_prob(rows) for seed, n_jobs in ((1, 1), (1, 3), (2, 1))
    )
    np.testing.assert_array_equal(alone, together)
    assert (alone != other).any()


@pytest.mark.parametrize("options", [{}, {"objective": "bic"}, {"components": 2}, {"components": "auto"}])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_time_may_run_out_at_any_moment(monkeypatch, options, missing):
    rng = np.random.default_rng(13)
    rows, clock = with_gaps(rng, markov_chain(rng, 400, 5), missing), itertools.count()
    monkeypatch.setattr("psddlogic.learning.workers.time", lambda: next(clock))
    learn(rows, time_limit=1e9, **options)
    ticks, scores = next(clock), []
    for limit in np.linspace(0, ticks, 6):
        model = learn(rows, time_limit=limit, **options)
        assert distribution(model).sum() == pytest.approx(1)
        assert model.history.chosen.sum() == 1
        scores.append(model.log_prob(rows).mean())
    assert scores[-1] > scores[0] + 0.5


def test_blas_gets_its_threads_back():
    with threadpool_limits(3, "blas"):
        before = threadpool_info()
        learn(np.eye(8), n_jobs=2)
        assert all(library in threadpool_info() for library in before)


def test_progress_shows_only_on_a_terminal(capsys, monkeypatch):
    learn(np.eye(4))
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    learn(np.eye(4))
    shown = capsys.readouterr()
    assert "Trying vtrees" in shown.err and not shown.out


def test_invalid_rows_in_either_table():
    rules, good, bad = Constraints("a -> b"), [{"a": 1, "b": 1}] * 5, [{"a": 1, "b": 0}]
    for data, validation in ((good + bad, None), (good, good + bad)):
        with pytest.raises(InvalidRowsError, match="a -> b"):
            learn(data, rules, validation=validation)
        with pytest.warns(InvalidRowsWarning, match="Dropped 1 of 6"):
            learn(data, rules, validation=validation, on_invalid="drop")


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"weights": [1, -1, 1]}, DataError, "negative"),
        ({"weights": [1, np.inf, 1]}, DataError, "finite"),
        ({"weights": [0, 0, 0]}, DataError, "empty"),
        ({"objective": "aic"}, ArgumentError, "objective"),
        ({"components": 0}, ArgumentError, "components"),
        ({"components": "many"}, ArgumentError, "'auto'"),
        ({"components": 2, "objective": "bic"}, ArgumentError, "components"),
        ({"time_limit": -1}, ArgumentError, "time_limit"),
        ({"n_jobs": 0}, ArgumentError, "n_jobs"),
        ({"vtree": Vtree.balanced(["x1", "x2"])}, VtreeError, "x3"),
        ({"vtree": ("x1", ("x2", "x3"))}, VtreeError, "from_nested"),
    ],
)
def test_bad_arguments_are_named(options, error, words):
    with pytest.raises(error, match=words):
        learn(np.eye(3), **options)


def test_nltcs_beats_the_best_published_psdd(shared_data):
    train, test = (
        pd.read_csv(shared_data / f"twenty/nltcs.{part}.data.gz", header=None).to_numpy() for part in ("train", "test")
    )
    assert learn(train).log_prob(test).mean() > -6.02

"""The learner's steps, each against a plain way of doing the same."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import all_bits, joint, names, random_tree
from scipy.cluster.hierarchy import fcluster, linkage

from psddlogic import Budget, BudgetError, Constraints, Vtree, learn
from psddlogic.circuits.layered import LayeredCircuit
from psddlogic.circuits.rows import Rows
from psddlogic.learning.growth.autoregressive import fit_autoregressive
from psddlogic.learning.growth.baseline import baseline, independent_log_theta
from psddlogic.learning.growth.ward import cluster
from psddlogic.learning.missing.chow_liu import ChowLiuForest
from psddlogic.learning.sample import Sample
from psddlogic.learning.vtrees.dependence import Dependence
from psddlogic.learning.vtrees.proposals import VtreeProposal, _with_simple_primes
from psddlogic.learning.workers import Deadline
from psddlogic.logic.schema import Schema

SEEDS = st.integers(0, 10_000)


def sample_of(bits):
    return Sample.of(Rows.from_bits(np.asarray(bits, np.int8)), np.ones(len(bits)))


def same_partition(a, b):
    return ((a == a[:, None]) == (b == b[:, None])).all()


@given(SEEDS, st.integers(2, 60))
def test_clusters_are_wards(seed, n):
    rng = np.random.default_rng(seed)
    points, masses, k = rng.normal(size=(n, 8)).astype(np.float32), rng.integers(1, 4, n), int(rng.integers(1, n + 1))
    expected = fcluster(linkage(points.repeat(masses, axis=0), "ward"), k, "maxclust")[masses.cumsum() - 1]
    assert same_partition(cluster(np.zeros(n, np.int64), points, masses.astype(float), k - 1, 0), expected)


@pytest.mark.parametrize("spread", [0, 1])
def test_clusters_keep_to_their_groups_and_budget(spread):
    rng = np.random.default_rng(0)
    groups, points = rng.integers(3, size=2_000), spread * rng.normal(size=(2_000, 4)).astype(np.float32)
    for extra in (0, 5, 300):
        labels = cluster(groups, points, np.ones(2_000), extra, 0)
        assert len(set(zip(labels, groups, strict=True))) == labels.max() + 1 == 3 + extra


def test_the_tolerance_is_half_the_growth_in_squares():
    points, masses = np.array([[0, 0, 0, 0], [2, 0, 0, 0]], np.float32), np.array([3.0, 1.0])
    assert [cluster(np.zeros(2, np.int64), points, masses, 9, t).max() for t in (1.49, 1.51)] == [1, 0]


@pytest.mark.parametrize("seed", range(6))
def test_a_layered_circuit_is_its_circuit_and_routes_rows_through_it(seed):
    rng, bits = np.random.default_rng(seed), all_bits(7)
    rules = Constraints(["exactly(2, x1, x2, x3, x4)", "x5 -> x1 | x6"], names(7))
    valid = (bits[:, :4].sum(axis=1) == 2) & (bits[:, 4] <= bits[:, 0] | bits[:, 5])
    layered = LayeredCircuit.of(rules._compiled.circuit(rules._compiled.schema.column_vtree(random_tree(rng, 7))))
    log_weights = rng.normal(size=7)
    expected, log_theta = valid * np.exp(bits @ log_weights), independent_log_theta(layered, log_weights)
    expected /= expected.sum()
    np.testing.assert_allclose(joint(layered.to_circuit(), layered.flatten(log_theta)), expected)
    routes = layered.route(layered.arrange(Rows.from_bits(bits[valid])))
    along = sum(logs[taken] for logs, taken in zip(log_theta, routes, strict=True))
    np.testing.assert_allclose(np.exp(along), expected[valid])


@pytest.mark.parametrize(
    ("rule", "holds", "intricate"),
    [
        ("exactly(3, x1, x2, x3, x4, x5, x6)", lambda bits: bits.sum(axis=1) == 3, 12),
        ("x6 <-> x1 & x2", lambda bits: bits[:, 5] == bits[:, 0] & bits[:, 1], 0),
    ],
    ids=["in one pass", "with a bit that is always forced"],
)
def test_the_baseline_recovers_independent_weights_under_a_rule(monkeypatch, rule, holds, intricate):
    monkeypatch.setattr("psddlogic.learning.growth.baseline._INTRICATE", intricate)
    bits, rules = all_bits(6), Constraints(rule, names(6))
    truth = holds(bits) * np.exp(bits @ np.linspace(-1, 1, 6))
    truth /= truth.sum()
    layered = LayeredCircuit.of(rules._compiled.circuit(Vtree.right_linear(names(6))._tree))
    routes = layered.route(layered.arrange(Rows.from_bits(bits[truth > 0])))
    log_theta = baseline(layered, layered.counts(routes, 1e7 * truth[truth > 0]))
    np.testing.assert_allclose(joint(layered.to_circuit(), layered.flatten(log_theta)), truth, atol=1e-3)


def test_the_autoregressive_model_finds_one_coefficient_among_many_inputs():
    rng = np.random.default_rng(0)
    bits = (rng.random((70, 5_000)) < 0.2).astype(np.int8)
    bits[69] = rng.random(5_000) < 1 / (1 + np.exp(2 - 3 * bits[3]))
    offsets = np.zeros(bits.shape, np.float32)
    coefficients = fit_autoregressive(bits, np.ones(5_000), offsets, np.full(70, 70), Deadline()).coefficients
    assert coefficients[3, 69] == pytest.approx(3, abs=0.25)
    coefficients[3, 69] = 0
    assert np.abs(coefficients).max() < 0.15


def test_the_chain_of_a_markov_chain_is_its_own_order():
    rng = np.random.default_rng(0)
    shuffle = rng.permutation(30)
    bits = ((rng.random((3_000, 30)) < 0.15).cumsum(axis=1) % 2)[:, shuffle]
    order = Dependence.of(sample_of(bits)).between(np.arange(30)).chain(Deadline())
    assert (np.abs(np.diff(shuffle[order])) == 1).all()


def test_a_forest_scores_and_completes_by_its_joint_distribution():
    rng = np.random.default_rng(0)
    forest = ChowLiuForest.fit(sample_of((rng.random((500, 4)) < 0.2).cumsum(axis=1) % 2), Schema.boolean(names(4)))
    everything = np.exp(forest.log_likelihood(Rows.from_bits(all_bits(4))))
    assert everything.sum() == pytest.approx(1)
    for row in itertools.product((0, 1, -1), repeat=4):
        agree = ((all_bits(4) == row) | (np.array(row) < 0)).all(axis=1)
        rows = Rows.from_bits(np.tile(np.array(row, np.int8), (4_000, 1)))
        assert np.exp(forest.log_likelihood(rows)[0]) == pytest.approx(everything[agree].sum())
        drawn = np.bincount(forest.complete(rows, rng).to_bits() @ [8, 4, 2, 1], minlength=16) / 4_000
        np.testing.assert_allclose(drawn, agree * everything / everything[agree].sum(), atol=0.03)


def test_holding_out_divides_each_rows_occurrences():
    sample = Sample.of(Rows.from_bits(all_bits(2)), np.array([10_000, 20_000, 30_000.5, 1e20]))
    train, held_out = sample.hold_out(np.random.default_rng(0))
    np.testing.assert_allclose(train.weights + held_out.weights, sample.weights)
    np.testing.assert_allclose(held_out.weights / sample.weights, 0.1, atol=0.01)


def test_a_vtree_is_dropped_for_its_size():
    rules = Constraints([f"x{i} <-> x{i + 12}" for i in range(1, 13)])
    apart = Vtree.right_linear(rules.variables)
    assert VtreeProposal("apart", apart._tree).compile(rules._compiled, Deadline()).n_elements > 2**12
    assert VtreeProposal("apart", apart._tree, room=100).compile(rules._compiled, Deadline()) is None


def test_running_out_of_seconds_is_an_error(monkeypatch):
    def too_slow(*_):
        raise Budget()._exceeded("seconds")

    rules = Constraints("a or b")
    rules._compiled.circuit()
    monkeypatch.setattr("psddlogic.compiler.client.Trials.attempt", too_slow)
    apart = Vtree.right_linear(rules.variables)
    with pytest.raises(BudgetError):
        VtreeProposal("apart", apart._tree).compile(rules._compiled, Deadline())


def test_a_prime_too_rare_for_floats_stays_possible():
    columns = ["a", "b", *names(200)]
    rules = Constraints(["a <-> b", *(f"a -> {name}" for name in names(200))], columns)
    vtree = Vtree.from_nested((("a", "b"), Vtree.right_linear(names(200)).to_nested()))
    model = learn(np.random.default_rng(0).random((500, 202)) < [0, 0, *[0.002] * 200], rules, vtree=vtree)
    assert np.isfinite(model.log_prob(np.ones((1, 202), bool))).all()


def test_equal_columns_are_also_proposed_one_at_a_time():
    rules = Constraints(
        ["a <-> b", "c <-> d", "a -> e", "c -> e"], vtree=Vtree.from_nested((("a", "b"), (("c", "d"), "e")))
    )
    assert _with_simple_primes(rules._compiled).nodes == (*"abcde", None, None, None, None)

"""Wide and long circuits against closed forms, and the limits on size."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pytest

from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels import product
from psddlogic.circuits.queries.likelihood import expected_counts, flows, log_evidence, log_likelihood, marginals
from psddlogic.circuits.queries.logical import count, models, uniform
from psddlogic.circuits.queries.maximisation import best_completions, cheapest, k_best
from psddlogic.circuits.queries.pairs import entropy, kl_divergence, log_probability, multiply
from psddlogic.circuits.queries.sampling import sample, sample_completions
from psddlogic.circuits.queries.transform import condition, normalise
from psddlogic.circuits.rows import Rows
from psddlogic.errors import TooLargeError, VtreeError
from psddlogic.formats.psdd import read_psdd
from psddlogic.threads import set_threads
from psddlogic.vtrees.tree import Tree


def chain(n, width, seed=0):
    """Independent bits, each true with its own chance, spread over randomly wired contexts."""
    rng = np.random.default_rng(seed)
    chances, below, parts = np.random.default_rng(n).uniform(0.05, 0.95, n), np.array([2 * n]), []
    for bit in reversed(range(n)):
        contexts = min(width, 2**bit)
        values = np.concatenate([rng.permutation(2) for _ in range(contexts)])
        subs = below[rng.permutation(2 * contexts) % len(below)]
        parts.append((2 * bit + values, subs, np.log(np.where(values, chances[bit], 1 - chances[bit]))))
        below = below[-1] + 1 + np.arange(contexts)
    prime, sub, log_theta = map(np.concatenate, zip(*parts, strict=True))
    start = [0] * (2 * n + 1) + list(range(0, len(prime) + 1, 2))
    return Circuit(Tree([*range(n), *[None] * (n - 1)]), start, prime, sub), log_theta, chances


def partial_rows(n, n_bits):
    rng = np.random.default_rng(1)
    bits = rng.integers(2, size=(n, n_bits), dtype=np.int8)
    bits[rng.random(bits.shape) < rng.choice([0, 0.3], (n, 1))] = -1
    return bits


def scores_of(bits, chances):
    return (bits == 1) @ np.log(chances) + (bits == 0) @ np.log(1 - chances)


@pytest.mark.parametrize(("n_bits", "width", "n"), [(5000, 2, 150), (900, 3, 150), (20, 300, 5000)])
def test_rows_of_long_and_wide_circuits(n_bits, width, n):
    circuit, log_theta, chances = chain(n_bits, width)
    bits, weights = partial_rows(n, n_bits), np.linspace(0, 1e60, n)
    rows = Rows.from_bits(bits)
    assert log_likelihood(circuit, log_theta, rows) == pytest.approx(scores_of(bits, chances), rel=1e-12)
    counts, _ = expected_counts(circuit, log_theta, rows, weights)
    assert np.bincount(circuit.prime, counts)[1::2] == pytest.approx(weights @ np.where(bits < 0, chances, bits))
    best = best_completions(circuit, log_theta, rows).to_bits()
    assert (best == np.where(bits < 0, chances > 0.5, bits)).all()
    assert (cheapest(circuit, log_theta, rows, np.ones(2 * n_bits))[0].to_bits() == best).all()
    drawn = sample_completions(circuit, log_theta, rows, np.random.default_rng(0)).to_bits()
    assert (drawn == bits)[bits >= 0].all()
    assert (drawn == (chances > 0.5))[bits < 0].mean() == pytest.approx(
        np.broadcast_to(np.maximum(chances, 1 - chances), bits.shape)[bits < 0].mean(), abs=0.02
    )


def test_a_wide_circuit_with_rules_and_uneven_contexts():
    circuit, log_theta, _ = chain(24, 300)
    rng, unknown = np.random.default_rng(0), np.full(24, -1, np.int8)
    log_weights = np.where(rng.random(len(log_theta)) < 0.03, -np.inf, rng.normal(size=len(log_theta)))
    circuit, log_theta, _ = condition(circuit, log_weights, unknown)
    bits = rng.integers(2, size=(2100, 24), dtype=np.int8)
    expected = np.array([log_evidence(circuit, log_theta, row) for row in bits])
    assert 0.2 < np.isfinite(expected).mean() < 0.8
    assert log_likelihood(circuit, log_theta, Rows.from_bits(bits)) == pytest.approx(expected)
    counts, possible = flows(circuit, Rows.from_bits(bits))
    assert (possible == np.isfinite(expected)).all()
    assert counts @ log_theta == pytest.approx(expected[possible].sum())
    drawn = log_likelihood(circuit, log_theta, sample(circuit, log_theta, 20_000, unknown, rng))
    assert -drawn.mean() == pytest.approx(entropy(circuit, log_theta), abs=5 * drawn.std() / 140)


def test_queries_on_five_thousand_bits():
    circuit, log_theta, chances = chain(5000, 2)
    other, log_other, _ = chain(5000, 3, seed=1)
    evidence = partial_rows(20, 5000)[-1]
    evidence[::3] = -1
    assert count(circuit) == 2**5000
    assert next(models(circuit)).shape == (5000,)
    assert uniform(circuit) == pytest.approx(math.log(0.5))
    found, score = marginals(circuit, log_theta, evidence)
    assert score == pytest.approx(scores_of(evidence, chances))
    assert found == pytest.approx(np.where(evidence < 0, chances, evidence))
    best, scores = k_best(circuit, log_theta, evidence, 3)
    assert (best[0] == np.where(evidence < 0, chances > 0.5, evidence)).all()
    assert scores == pytest.approx(scores_of(best, chances))
    assert scores[0] - scores[1] == pytest.approx(abs(np.log(chances / (1 - chances)))[evidence < 0].min())
    assert kl_divergence(circuit, log_theta, other, log_other) == pytest.approx(0, abs=1e-8)
    nats = entropy(circuit, log_theta)
    assert nats == pytest.approx(-chances @ np.log(chances) - (1 - chances) @ np.log(1 - chances))
    assert kl_divergence(circuit, log_theta, other, uniform(other)) == pytest.approx(5000 * math.log(2) - nats)
    event, _, _ = condition(other, log_other, evidence)
    assert log_probability(circuit, log_theta, event) == pytest.approx(score)


@pytest.mark.parametrize(("name", "published"), [("nltcs", -6.044764), ("plants", -13.354223)])
def test_public_models_with_overlapping_primes(shared_data, name, published):
    circuit, log_theta = read_psdd(shared_data / "models" / f"{name}.psdd")
    bits = np.loadtxt(shared_data / "twenty" / f"{name}.test.data.gz", np.int8, delimiter=",")
    assert log_likelihood(circuit, log_theta, Rows.from_bits(bits)).mean() == pytest.approx(published, abs=1e-6)
    assert count(circuit) == 2**circuit.n_bits
    bits = np.where(np.random.default_rng(0).random(bits[:70].shape) < 0.3, -1, bits[:70])
    one_by_one = [log_evidence(circuit, log_theta, row) for row in bits]
    assert log_likelihood(circuit, log_theta, Rows.from_bits(bits)) == pytest.approx(one_by_one, rel=1e-12)
    best = log_likelihood(circuit, log_theta, best_completions(circuit, log_theta, Rows.from_bits(bits)))
    assert best == pytest.approx([k_best(circuit, log_theta, row, 1)[1][0] for row in bits])
    given, log_given, log_mass = condition(circuit, log_theta, np.where(np.arange(circuit.n_bits) < 3, bits[0], -1))
    assert kl_divergence(given, log_given, circuit, log_theta) == pytest.approx(-log_mass)


def test_kl_is_infinite_however_little_is_missed():
    circuit, log_theta, _ = chain(3, 2)
    log_theta = normalise(circuit, np.where(circuit.prime == 3, -2000, log_theta))
    narrow, log_narrow, lost = condition(circuit, log_theta, np.array([-1, 0, -1], np.int8))
    assert lost == pytest.approx(0)
    assert kl_divergence(circuit, log_theta, narrow, log_narrow) == np.inf
    assert kl_divergence(narrow, log_narrow, circuit, log_theta) == pytest.approx(0)


@pytest.mark.parametrize("limit", ["MOST_ELEMENTS", "MOST_PAIRS"])
def test_a_large_product_is_refused(monkeypatch, limit):
    monkeypatch.setattr(product, limit, 5000)
    with pytest.raises(TooLargeError, match="5,000"):
        multiply(*chain(40, 50)[:2], *chain(40, 50, seed=1)[:2])


def test_unequal_vtrees_are_refused():
    with pytest.raises(VtreeError):
        multiply(*chain(3, 2)[:2], *chain(4, 2)[:2])


@pytest.mark.parametrize("width", [20, 100])
def test_results_do_not_depend_on_threads(monkeypatch, width):
    monkeypatch.setattr("psddlogic.circuits.kernels.chunks.CHUNK_NANOSECONDS", 1)
    monkeypatch.setattr("psddlogic.circuits.kernels.incomplete._SLOW_ROW_NANOSECONDS", 300)  # Splits wide blocks.
    circuit, log_theta, _ = chain(30, width)
    rows, weights = Rows.from_bits(partial_rows(13_000, 30)), np.random.default_rng(0).random(13_000)

    def run(threads):
        set_threads(threads)
        rng = np.random.default_rng(0)
        return [
            *expected_counts(circuit, log_theta, rows, weights),
            best_completions(circuit, log_theta, rows).literals,
            sample_completions(circuit, log_theta, rows, rng).literals,
            sample(circuit, log_theta, rows.n, np.full(30, -1, np.int8), rng).literals,
        ]

    try:
        assert all(map(np.array_equal, run(1), run(3)))
    finally:
        set_threads(None)


def test_cached_tables_are_left_out_of_pickles():
    circuit, log_theta, _ = chain(10, 4)
    before, rows = pickle.dumps(circuit), Rows.from_bits(partial_rows(9, 10))
    scores = log_likelihood(circuit, log_theta, rows)
    assert pickle.dumps(circuit) == before
    assert (log_likelihood(pickle.loads(before), log_theta, rows) == scores).all()


def test_small_logical_jobs_do_not_load_numba():
    script = """
import sys
import numpy as np
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.queries.logical import count, satisfiable
from psddlogic.circuits.rows import Rows
from psddlogic.vtrees.tree import Tree
differ = Circuit(Tree([0, 1, None]), [0] * 6 + [2], [0, 1], [3, 2])
rows = Rows.from_bits(np.array([[0, 0], [0, 1], [1, -1], [1, 1]], np.int8)).take(np.arange(4))
print(count(differ), satisfiable(differ, rows).tolist(), "numba" in sys.modules)
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert output.stdout.strip() == "2 [False, True, True, False] False"

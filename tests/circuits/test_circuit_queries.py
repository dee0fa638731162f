"""Every pass against brute force, on small random circuits."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import all_bits, joint, random_circuit, random_tree

from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.queries.free_bits import with_free_bits
from psddlogic.circuits.queries.likelihood import (
    expected_counts,
    flows,
    log_evidence,
    log_likelihood,
    marginals,
    node_probabilities,
    posteriors,
)
from psddlogic.circuits.queries.logical import count, models, satisfiable, uniform
from psddlogic.circuits.queries.maximisation import best_completions, cheapest, k_best
from psddlogic.circuits.queries.pairs import entropy, kl_divergence, log_probability, multiply
from psddlogic.circuits.queries.sampling import sample, sample_completions
from psddlogic.circuits.queries.transform import condition, normalise, prune, share
from psddlogic.circuits.rows import Rows
from psddlogic.circuits.validation import is_well_formed
from psddlogic.errors import ImpossibleEvidenceError
from psddlogic.vtrees.tree import Tree

seeds = given(st.integers(0, 2**32))


def overlapping_circuit(rng, tree, rows):
    """A circuit whose nodes split their models into disjoint rectangles, so that primes overlap."""
    unit = 2 * len(tree.leaves)
    nodes = [[] for _ in range(unit + 1)]

    def build(v, rows):
        if tree.nodes[v] is not None:
            elements = [(2 * tree.nodes[v] + row[0], unit) for row in sorted(rows)]
            if len(rows) == 1 and v != tree.root and rng.random() < 0.7:
                return elements[0][0]
        else:
            split, primes, rectangles = len(tree.below(tree.left[v])), {}, {}
            for row in sorted(rows):
                primes.setdefault((row[split:], rng.integers(2)), set()).add(row[:split])
            for (sub, _), prime in primes.items():
                rectangles.setdefault(frozenset(prime), set()).add(sub)
            elements = [(build(tree.left[v], p), build(tree.right[v], s)) for p, s in rectangles.items()]
        nodes.append(elements)
        return len(nodes) - 1

    build(tree.root, {tuple(int(row[bit]) for bit in tree.leaves) for row in rows})
    pairs = np.array([element for node in nodes for element in node]).reshape(-1, 2)
    circuit = Circuit(tree, np.cumsum([0, *map(len, nodes)]), *pairs.T)
    return circuit, np.log(np.concatenate([rng.dirichlet(np.ones(len(node))) for node in nodes]))


class Case:
    """A random circuit, its table of probabilities, and random partial rows."""

    def __init__(self, seed, tree=None, density=None):
        self.rng = rng = np.random.default_rng(seed)
        tree = tree or random_tree(rng, int(rng.integers(1, 8)))
        self.all = all_bits(len(tree.leaves))
        self.valid = rng.random(len(self.all)) < (density or rng.choice([0.2, 0.6, 1.0]))
        self.valid[rng.integers(len(self.all))] = True
        build = random_circuit if rng.random() < 0.5 else overlapping_circuit
        self.model = self.circuit, self.log_theta = build(rng, tree, self.all[self.valid])
        self.table = joint(*self.model)
        self.bits = self.all[rng.integers(len(self.all), size=rng.choice([5, 70, 600]))]
        self.bits[rng.random(self.bits.shape) < rng.choice([0, 0.3, 0.9], (len(self.bits), 1))] = -1
        self.rows = Rows.from_bits(self.bits)
        self.agrees = ((self.bits[:, None] == self.all) | (self.bits[:, None] < 0)).all(axis=2)
        self.mass = self.agrees @ self.table

    def through(self):
        """Whether each complete row passes through each element: zeroing its weight loses the row."""
        zeroed = np.where(np.eye(self.circuit.n_elements), -np.inf, 0)
        return np.array([self.valid & (joint(self.circuit, weights) == 0) for weights in zeroed])


def position(bits):
    return bits.astype(int) @ (1 << np.arange(bits.shape[1])[::-1])


def assert_frequencies(drawn, probabilities):
    found, expected = np.bincount(position(drawn), minlength=len(probabilities)), probabilities * len(drawn)
    assert not found[probabilities == 0].any()
    assert (abs(found - expected) < 5 * np.sqrt(expected) + 3).all()


@seeds
def test_likelihood_and_satisfiability(seed):
    case = Case(seed)
    assert np.exp(log_likelihood(*case.model, case.rows)) == pytest.approx(case.mass, rel=1e-11, abs=0)
    assert (satisfiable(case.circuit, case.rows) == (case.mass > 0)).all()


@pytest.mark.parametrize("shift", [0, -400])
@seeds
def test_expected_counts(shift, seed):
    """Every row passes through the root, so shifting its weights tests the log-space pass alone."""
    case = Case(seed, random_tree(np.random.default_rng(seed), seed % 5 + 1))
    log_theta = case.log_theta + 2 * shift * (case.circuit.owners() == case.circuit.root)
    through, possible = case.through(), case.mass > 0
    posteriors = (case.agrees * case.table)[possible] / case.mass[possible, None]
    for weights in None, case.rng.random(len(case.bits)):
        each = np.ones(len(case.bits)) if weights is None else weights
        counts, scores = expected_counts(case.circuit, log_theta, case.rows, weights)
        assert counts == pytest.approx(through @ (each[possible] @ posteriors))
        assert np.exp(scores - 2 * shift) == pytest.approx(case.mass)
        counts, counted = flows(case.circuit, case.rows, weights)
        assert (counted == possible & (case.bits >= 0).all(axis=1)).all()
        assert counts == pytest.approx(through[:, position(case.bits[counted])] @ each[counted])
    reach = np.bincount(case.circuit.owners(), through @ case.table)
    sums = slice(case.circuit.unit + 1, None)
    assert node_probabilities(*case.model)[sums] == pytest.approx(reach[sums])


@pytest.mark.parametrize("shift", [0, -800])
@seeds
def test_posteriors(shift, seed):
    case = Case(seed)
    log_theta = case.log_theta + shift * (case.circuit.owners() == case.circuit.root)
    lists = [np.arange(case.circuit.unit), case.rng.integers(case.circuit.unit, size=3)]
    asked = case.rng.random((2, len(case.bits))) < 0.7
    found, scores = posteriors(case.circuit, log_theta, case.rows, lists, asked)
    given_row = case.agrees * case.table / np.where(case.mass > 0, case.mass, 1)[:, None]
    for literals, flags, chances in zip(lists, asked, found, strict=True):
        assert chances == pytest.approx(given_row[flags] @ (case.all[:, literals // 2] == literals % 2))
    assert np.exp(scores - shift) == pytest.approx(case.mass * asked.any(axis=0))


@seeds
def test_evidence_marginals_and_conditioning(seed):
    case = Case(seed)
    for evidence, agrees, mass in zip(case.bits[:5], case.agrees, case.mass, strict=False):
        chances, log_mass = marginals(*case.model, evidence)
        circuit, log_theta, log_weight = condition(*case.model, evidence)
        assert np.exp([log_evidence(*case.model, evidence), log_mass, log_weight]) == pytest.approx(mass)
        assert count(circuit) == (agrees & case.valid).sum()
        assert np.isfinite(log_theta).all()
        if mass:
            assert chances == pytest.approx(agrees * case.table @ case.all / mass)
            assert joint(circuit, log_theta) == pytest.approx(agrees * case.table / mass)
        else:
            assert circuit.n_elements == 0
            with pytest.raises(ImpossibleEvidenceError):
                sample(*case.model, 1, evidence, case.rng)


@seeds
def test_counting_enumeration_and_entropy(seed):
    case = Case(seed)
    assert count(case.circuit) == case.valid.sum()
    assert sorted(position(np.array(list(models(case.circuit))))) == np.flatnonzero(case.valid).tolist()
    assert joint(case.circuit, uniform(case.circuit)) == pytest.approx(case.valid / case.valid.sum())
    positive = case.table[case.valid]
    assert entropy(*case.model) == pytest.approx(-positive @ np.log(positive))


@seeds
def test_most_probable(seed):
    case = Case(seed)
    filled, possible = best_completions(*case.model, case.rows).to_bits(), case.mass > 0
    assert (filled[~possible] == case.bits[~possible]).all()
    weighed = (case.agrees * case.table)[possible]
    assert weighed[np.arange(len(weighed)), position(filled[possible])] == pytest.approx(weighed.max(axis=1))
    for evidence, agrees, k in zip(case.bits, case.agrees, (1, 3, 10, 200, 200), strict=False):
        best, scores = k_best(*case.model, evidence, k)
        assert np.exp(scores) == pytest.approx(np.sort(case.table[agrees & case.valid])[::-1][:k])
        assert np.exp(scores) == pytest.approx((agrees * case.table)[position(best)])
        assert len(set(position(best))) == len(best)


@seeds
def test_cheapest(seed):
    case = Case(seed)
    costs = case.rng.choice([0, 1, 1, 2, 3, np.inf], case.circuit.unit)
    changed = (case.bits[:, None] != case.all) & (case.bits[:, None] >= 0)
    prices = np.where(changed, costs[2 * np.arange(case.circuit.n_bits) + case.all], 0).sum(axis=2)
    prices[:, ~case.valid] = np.inf
    least = prices.min(axis=1)
    fixable = np.isfinite(least)
    for log_theta in None, case.log_theta:
        rows, paid = cheapest(case.circuit, log_theta, case.rows, costs)
        bits = rows.to_bits()
        assert (paid == least).all()
        assert (bits[~fixable] == case.bits[~fixable]).all()
        assert (prices[fixable, position(bits[fixable])] == least[fixable]).all()
        backwards, _ = cheapest(case.circuit, log_theta, Rows.from_bits(case.bits[::-1]), costs)
        assert (backwards.to_bits()[::-1] == bits).all()
    likeliest = ((prices == least[:, None]) * case.table).max(axis=1)
    assert case.table[position(bits[fixable])] == pytest.approx(likeliest[fixable])


@seeds
def test_sampling(seed):
    case, n = Case(seed), 10_001
    assert_frequencies(sample(*case.model, n, np.full_like(case.bits[0], -1), case.rng).to_bits(), case.table)
    tiny = case.log_theta - 800 * (case.circuit.owners() == case.circuit.root)
    for evidence, agrees, mass in zip(case.bits[:3], case.agrees, case.mass, strict=False):
        rows = Rows.from_bits(np.tile(evidence, (n, 1)))
        filled = [sample_completions(case.circuit, t, rows, case.rng) for t in (case.log_theta, tiny)]
        if mass:
            for drawn in *filled, sample(*case.model, n, evidence, case.rng):
                assert_frequencies(drawn.to_bits(), agrees * case.table / mass)
        else:
            assert (filled[0].literals == rows.literals).all()


@seeds
def test_pairs(seed):
    p = Case(seed)
    for q in p, Case(seed + 1, p.circuit.tree), Case(seed + 2, p.circuit.tree, density=1):
        assert np.exp(log_probability(*p.model, q.circuit)) == pytest.approx(p.table @ q.valid)
        for log_q, factor in (q.log_theta, q.table), (None, q.valid):
            circuit, log_theta, log_total = multiply(*p.model, q.circuit, log_q)
            assert np.exp(log_total) == pytest.approx(p.table @ factor, rel=1e-9, abs=0)
            assert joint(circuit, log_theta) * np.exp(log_total) == pytest.approx(p.table * factor)
            assert np.isfinite(log_theta).all()
            assert node_probabilities(circuit, log_theta)[circuit.unit + 1 :].all()
        with np.errstate(divide="ignore"):
            expected = p.table[p.valid] @ np.log(p.table[p.valid] / q.table[p.valid])
        assert kl_divergence(*p.model, *q.model) == pytest.approx(expected)


@seeds
def test_free_bits_leave_every_weight_as_it_was(seed):
    rng = np.random.default_rng(seed)
    circuit, log_theta = random_circuit(rng, random_tree(rng, 3), rng.integers(2, size=(5, 3)))
    first, second = rng.permutation(3)[:2].tolist()
    wider, log_weights = with_free_bits(circuit, log_theta, {first: [3, 5], second: [4]})
    assert is_well_formed(wider)
    assert joint(wider, log_weights) == pytest.approx(joint(circuit, log_theta).repeat(8))


@seeds
def test_transforms(seed):
    case = Case(seed)
    offsets = 1000 * case.rng.normal(size=case.circuit.n_nodes)[case.circuit.owners()]
    assert normalise(case.circuit, case.log_theta + offsets) == pytest.approx(case.log_theta, abs=1e-9)

    weights = np.where(case.rng.random(case.circuit.n_elements) < 0.15, -np.inf, case.log_theta)
    circuit, kept = prune(case.circuit, weights)
    assert joint(circuit, kept) == pytest.approx(joint(case.circuit, weights))
    assert np.isfinite(kept).all()
    assert np.diff(circuit.start)[circuit.unit + 1 : -1].all()
    assert set(range(circuit.unit + 1, circuit.root)) <= {*circuit.prime, *circuit.sub}

    shared = share(case.circuit)
    assert (joint(shared, np.zeros(shared.n_elements)) == case.valid).all()
    spans = itertools.pairwise(shared.start[shared.unit + 1 :])
    nodes = [frozenset(zip(shared.prime[i:j], shared.sub[i:j], strict=True)) for i, j in spans]
    assert len(set(nodes)) == len(nodes)


@pytest.mark.parametrize("n", [0, 3])
@pytest.mark.parametrize(("n_bits", "true"), [(0, True), (0, False), (1, False)])
def test_constant_circuits(n_bits, true, n):
    circuit = Circuit(Tree(range(n_bits)), [0] * (2 * n_bits + 2) + [int(true)], [0] * true, [0] * true)
    log_theta, evidence, score = uniform(circuit), np.full(n_bits, -1, np.int8), 0 if true else -np.inf
    rows, rng = Rows.from_bits(np.tile(evidence, (n, 1))), np.random.default_rng(0)
    assert count(circuit) == count(share(circuit)) == len(list(models(circuit))) == true
    assert satisfiable(circuit, rows).tolist() == [true] * n
    counts, scores = expected_counts(circuit, log_theta, rows)
    assert (counts.tolist(), scores.tolist()) == ([n] * true, [score] * n)
    assert marginals(circuit, log_theta, evidence)[1] == log_probability(circuit, log_theta, circuit) == score
    assert k_best(circuit, log_theta, evidence, 2)[0].shape == (true, n_bits)
    assert cheapest(circuit, None, rows, np.ones(2 * n_bits))[1].tolist() == [-score] * n
    assert (best_completions(circuit, log_theta, rows).literals == rows.literals).all()
    assert (sample_completions(circuit, log_theta, rows, rng).literals == rows.literals).all()
    assert normalise(circuit, log_theta + 1).tolist() == [0] * true
    if true:
        assert sample(circuit, log_theta, n, evidence, rng).to_bits().shape == (n, 0)
        assert log_probability(circuit, log_theta, Circuit(circuit.tree, [0, 0, 0], [], [])) == -np.inf

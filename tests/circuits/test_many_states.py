"""Splitting bits and sampling the few that are set, against brute force."""

import numpy as np
import pytest
from oracle import all_bits, joint, random_circuit, random_tree

from psddlogic import set_threads
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.queries.sparse_sampling import alias_tables, sample_groups
from psddlogic.circuits.queries.splitting import split_bits
from psddlogic.circuits.queries.transform import normalise, prune
from psddlogic.circuits.validation import is_well_formed
from psddlogic.vtrees.tree import Tree


def drawn_bits(circuit, log_theta, evidence, n, seed=0):
    tables = alias_tables(circuit, log_theta, np.array(evidence, np.int8))
    each = np.arange(circuit.n_bits)
    return sample_groups(tables, n, each, np.ones_like(each), np.random.default_rng(seed)).T


@pytest.mark.parametrize("seed", range(8))
def test_rows_are_drawn_by_their_probability(seed):
    rng = np.random.default_rng(seed)
    n_bits, n = 1 + seed % 6, 40_000
    bits = all_bits(n_bits)
    models = bits[rng.permutation(len(bits))[: rng.integers(1, len(bits) + 1)]]
    circuit, log_theta = random_circuit(rng, random_tree(rng, n_bits), models)
    other = normalise(circuit, rng.normal(size=circuit.n_elements))  # The same circuit must not keep old tables.
    unknown = np.full(n_bits, -1)
    for theta, evidence in (log_theta, unknown), (other, unknown), (other, [models[0, 0], *unknown[1:]]):
        expected = joint(circuit, theta) * ((bits == evidence) | np.less(evidence, 0)).all(axis=1)
        expected /= expected.sum()
        counts = np.bincount(
            drawn_bits(circuit, theta, evidence, n) @ 2 ** np.arange(n_bits)[::-1], minlength=len(bits)
        )
        assert (np.abs(counts - n * expected) <= 5 * np.sqrt(n * expected) + 2 * (expected > 0)).all()


def test_a_row_depends_on_neither_the_threads_nor_the_number_of_rows():
    rng = np.random.default_rng(0)
    arguments = *random_circuit(rng, random_tree(rng, 5), all_bits(5)), [-1] * 5
    try:
        set_threads(3)
        many = drawn_bits(*arguments, 150_000)
        set_threads(1)
        assert (drawn_bits(*arguments, 70_001) == many[:70_001]).all()
    finally:
        set_threads(None)


@pytest.mark.parametrize("seed", range(8))
def test_a_split_bit_shares_out_its_probability(seed):
    rng = np.random.default_rng(seed)
    bits = all_bits(4)
    circuit, log_theta = random_circuit(rng, random_tree(rng, 4), bits[bits[:, :3].sum(axis=1) == 1])
    shares = {0: rng.dirichlet(np.ones(3)), 2: rng.dirichlet(np.ones(2))}
    split, theta = prune(*split_bits(circuit, log_theta, {bit: np.log(own) for bit, own in shares.items()}))
    assert is_well_formed(split)
    for row, chance in zip(all_bits(7), joint(split, theta), strict=True):
        first, second = row[:3], row[4:6]
        coarse = 8 * first.any() + 4 * row[3] + 2 * second.any() + row[6]
        share = np.prod([*shares[0][first == 1], *shares[2][second == 1]]) * (max(first.sum(), second.sum()) < 2)
        assert chance == pytest.approx(joint(circuit, log_theta)[coarse] * share)


def test_a_terminal_of_one_literal_can_be_split():
    alone = Circuit(Tree([0]), [0, 0, 0, 0, 1], [1], [2])
    assert joint(*split_bits(alone, np.zeros(1), {0: np.log([0.25, 0.75])})) == pytest.approx([0, 0.75, 0.25, 0])
    inside = Circuit(Tree([0, 1, None]), [0, 0, 0, 0, 0, 0, 1, 2], [1, 5], [4, 2])
    split, theta = prune(*split_bits(inside, np.zeros(2), {0: np.log([0.25, 0.75])}))
    assert is_well_formed(split) and joint(split, theta) == pytest.approx([0, 0, 0.75, 0, 0.25, 0, 0, 0])

import math
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from internals import circuit_of, parameters_of, psdd_of
from oracle import all_bits, holds, joint, names, random_formula
from scipy.stats import chi2_contingency, chisquare

from psddlogic import PSDD, ArgumentError, Constraints, TooLargeError, VerificationError, Vtree, search
from psddlogic.circuits.builder import CircuitBuilder, unwind
from psddlogic.circuits.circuit import Circuit
from psddlogic.paper.independence import g_test

FREE = Constraints([], names(4))
CHAIN = Vtree.right_linear(names(4))


def root_partition(psdd):
    builder = CircuitBuilder.of(circuit_of(psdd))
    left = builder.tree.left[builder.tree.root]
    return frozenset(frozenset(unwind(builder.assignments(prime, left))) for prime, _ in builder.elements[-1])


def test_the_slides_example(examples):
    rules = Constraints.read(examples / "courses.rules")
    structure = PSDD.compressed(rules, Vtree.from_nested((("L", "K"), ("P", "A"))))
    model = structure.fit(examples / "courses.csv", smoothing=0)
    assert model.n_parameters == 6
    assert model.probability("L and K and P and A") == pytest.approx(0.024)
    assert structure.probability("L and K and P and A") == pytest.approx(1 / 9)


def test_the_sizes_of_table_1():
    assert {PSDD.expanded(FREE, vtree).n_parameters for vtree in Vtree.all(names(4))} == {15}
    expanded = PSDD.expanded(FREE, CHAIN)
    once = [expanded.compress(step) for step in expanded.compressions()]
    assert {psdd.n_parameters for psdd in once} == {8, 12, 14}
    assert 7 in {psdd.compress(step).n_parameters for psdd in once for step in psdd.compressions()}
    assert PSDD.compressed(FREE, CHAIN).n_parameters == 4


@given(st.integers(0, 10**6), st.integers(1, 7))
def test_every_structure_is_uniform_on_exactly_the_models(seed, n):
    rng = np.random.default_rng(seed)
    rules, vtree = Constraints(random_formula(rng, names(n), 3), names(n)), Vtree.random(names(n), rng)
    (formula,) = rules._compiled.rules.lowered.values()
    valid = np.array([holds(formula, row) for row in all_bits(n)])
    assume(valid.any())
    expanded, partial = PSDD.expanded(rules, vtree), PSDD.random(rules, vtree, seed=rng)
    assert expanded.n_parameters == valid.sum() - 1
    assert nx.is_arborescence(partial.to_networkx())
    structures = [expanded, partial, PSDD.compressed(rules, vtree), PSDD.random(rules, vtree, compression=1)]
    assert not structures[2].compressions() and not structures[3].compressions()
    for _ in range(4):
        if steps := partial.compressions():
            structures.append(partial := partial.compress(steps[rng.integers(len(steps))]))
    for psdd in structures:
        assert psdd.verify()
        assert joint(circuit_of(psdd), parameters_of(psdd)) == pytest.approx(valid / valid.sum())


@pytest.mark.parametrize(
    ("rule", "nested", "partitions"),
    [
        ("true", (("x1", "x2"), ("x3", "x4")), 15),
        ("x1 and x2 -> x4", (("x1", "x2"), ("x3", "x4")), 5),
        ("(x1 <-> x4) and (x1 or x2 or x3)", ((("x1", "x2"), "x3"), "x4"), 15 * 5),
    ],
)
def test_proposition_1(rule, nested, partitions):
    """Compressions reach every partition: the product of the Bell numbers of the classes of equal subs."""
    pending, reached = [PSDD.expanded(Constraints(rule, names(4)), Vtree.from_nested(nested))], set()
    while pending:
        psdd = pending.pop()
        if (partition := root_partition(psdd)) not in reached:
            reached.add(partition)
            pending += [psdd.compress(step) for step in psdd.compressions() if step.node == circuit_of(psdd).root]
    assert len(reached) == partitions


def test_random_compression_has_the_stated_law():
    rng, vtree = np.random.default_rng(0), Vtree.balanced(names(4))
    sizes = Counter(len(root_partition(PSDD.random(FREE, vtree, compression=0.3, seed=rng))) for _ in range(1500))
    expected = [1500 * math.comb(3, k) * 0.7**k * 0.3 ** (3 - k) for k in range(4)]
    assert chisquare([sizes[k + 1] for k in range(4)], expected).pvalue > 0.01


def test_large_expansions_are_refused_with_their_size():
    small = PSDD.expanded(FREE, Vtree.left_linear(names(4)))
    with pytest.raises(TooLargeError, match=f"would have {small.n_elements} elements.*learn"):
        PSDD.expanded(FREE, Vtree.left_linear(names(4)), max_elements=small.n_elements - 1)
    wide = Constraints([], names(5000))
    with pytest.raises(TooLargeError, match=r"e\+1505"):
        PSDD.expanded(wide, Vtree.right_linear(names(5000)))
    with pytest.raises(TooLargeError):
        PSDD.random(wide, Vtree.balanced(names(5000)), compression=0.99)
    assert PSDD.random(wide, Vtree.right_linear(names(5000)), compression=1).n_parameters == 5000
    assert PSDD.random(Constraints([], names(60)), Vtree.right_linear(names(60)), compression=0.95, seed=0).verify()


def test_a_foreign_step_is_refused():
    with pytest.raises(ArgumentError, match="compressions"):
        PSDD.compressed(FREE, CHAIN).compress(PSDD.expanded(FREE, CHAIN).compressions()[0])


def test_verify_finds_counterexamples():
    model = PSDD.compressed(Constraints("x1 or x2"))
    with pytest.raises(VerificationError, match="breaks the rules") as added:
        model.verify("x1 xor x2")
    with pytest.raises(VerificationError, match="probability zero") as lost:
        model.verify(Constraints("x1 or not x1"))
    assert (added.value.row, lost.value.row) == ({"x1": True, "x2": True}, {"x1": False, "x2": False})
    # Nodes 5 and 6 are the true terminals of x1 and x2, and the root is (x1, true) or (true, x2).
    arrays = [0] * 6 + [2, 4, 6], [0, 1, 2, 3, 1, 5], [4, 4, 4, 4, 6, 3]
    circuit = Circuit(
        model.constraints._compiled.schema.bit_vtree(Vtree.balanced(names(2))._tree), *map(np.array, arrays)
    )
    with pytest.raises(VerificationError, match="overlap") as overlap:
        psdd_of(model.constraints, circuit, np.log(np.full(6, 0.5))).verify()
    assert overlap.value.row == {"x1": True, "x2": True}
    with pytest.raises(VerificationError, match="sum to one"):
        psdd_of(model.constraints, circuit_of(model), parameters_of(model) - 0.1).verify()


def test_the_g_test_equals_scipys():
    expected = chi2_contingency([[10, 5, 0], [4, 9, 3]], lambda_="log-likelihood").pvalue
    assert g_test({0: 10, 1: 5}, {0: 4, 1: 9, 2: 3}) == pytest.approx(expected)


@pytest.fixture(scope="module")
def generated():
    structure = PSDD.expanded(FREE, CHAIN)
    for size in (12, 7):
        structure = next(
            merged
            for merged in map(structure.compress, structure.compressions())
            if merged.n_parameters == size or (size == 7 and merged.n_parameters == 9)
        )
    truth = structure.fit(all_bits(4), counts=np.random.default_rng(1).dirichlet(np.ones(16) / 2) * 100)
    return structure, truth.sample(20_000, seed=0)


def test_search_finds_the_generating_score(generated):
    structure, data = generated
    result = search(data, FREE, vtree=CHAIN, candidates=1000)
    assert result.best.bic(data) >= structure.fit(data).bic(data) - 1e-6
    assert result.best.bic(data) == pytest.approx(result.table["bic"].max())
    assert len(result.table) == 1000


def test_independence_merges_only_what_the_data_allows():
    x = all_bits(3)
    weights = 1000 * np.where(x[:, 1] == x[:, 2], 0.9, 0.1) * np.where(x[:, 0], 0.3, 0.7)
    result = search(x, compression="independence", vtree=Vtree.right_linear(names(3)), counts=weights, candidates=1)
    assert result.best.n_parameters == 4


def test_search_repeats_at_any_number_of_workers(generated):
    data = generated[1][:300]
    one, two = (search(data, candidates=30, seed=3, n_jobs=n_jobs) for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(one.table, two.table)
    assert one.table["vtree"].nunique() > 20


def test_oversized_candidates_are_skipped():
    data = np.random.default_rng(0).integers(2, size=(50, 8))
    table = search(data, candidates=30, max_elements=150).table
    assert 0 < table["skipped"].sum() < 30
    assert table["bic"].isna().equals(table["skipped"])
    with pytest.raises(TooLargeError, match="learn"):
        search(np.zeros((5, 300), bool), candidates=20)


def test_search_sizes_a_categorical_column_by_its_states():
    # Two columns to the left have 14 bits but only 49 assignments.
    data = pd.DataFrame({name: list("abcdef") * 5 for name in "xyz"})
    result = search(data, candidates=8, compression=1, max_elements=300)
    assert any(isinstance(vtree.to_nested()[0], tuple) for vtree in result.table["vtree"])
    assert not result.table["skipped"].any()
    with pytest.raises(ArgumentError, match="n_jobs"):
        search(data, n_jobs=0)


@given(st.integers(0, 10**6))
def test_a_column_of_several_states_is_one_variable(seed):
    free = Constraints('c in {"x", "y"} or n < 1 or n > 5 or blank(f) or f or b or true')
    vtree = Vtree.random(free.variables, seed)
    assert PSDD.random(free, vtree, compression=1).n_parameters == 2 + 2 + 2 + 1
    rules = free & 'c == "x" -> n < 1 and not blank(f)'
    assert PSDD.expanded(rules, vtree).n_parameters == rules.count() - 1 == 39
    partly = PSDD.random(rules, vtree, seed=seed)
    assert partly.verify()
    assert partly.kl_divergence(PSDD.compressed(rules, vtree)) == pytest.approx(0)


def test_search_merges_the_categories_that_behave_alike():
    counts = {"a": (80, 20), "b": (20, 80), "c": (160, 40), "d": (40, 160)}
    data = pd.DataFrame([{"kind": kind, "y": y} for kind in counts for y in (False, True)])
    weights, vtree = np.ravel(list(counts.values())), Vtree.from_nested(("kind", "y"))
    best = search(data, counts=weights, vtree=vtree, candidates=1, compression="independence").best
    assert best.n_parameters == 4 + 2  # The four kinds beside OTHER, and y in two groups of them.
    chances = [best.probability("y", given={"kind": kind}) for kind in counts]
    assert chances == pytest.approx([0.2, 0.8, 0.2, 0.8], abs=1e-3)

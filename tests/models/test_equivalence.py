"""`Model.equivalent` against the probabilities of all rows, and on differences that are easy to miss."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from internals import circuit_of, parameters_of, psdd_of
from oracle import all_bits, joint, names, random_circuit, random_tree

from psddlogic import PSDD, ArgumentError, Constraints, Mixture, Vtree, learn, load
from psddlogic.circuits.queries.transform import normalise

WIDE = names(300)
CHAIN = [f"{a} or {b}" for a, b in pairwise(WIDE)]


def exact_psdd(rng, chances, width):
    """A PSDD with given probabilities of `all_bits`, on a random vtree and with its columns in a random order."""
    rows = pd.DataFrame(all_bits(width), columns=names(width))[chances > 0]
    terms = (" and ".join("not " * (not bit) + name for name, bit in row.items()) for _, row in rows.iterrows())
    rules = Constraints(" or ".join(f"({term})" for term in terms), rng.permutation(names(width)).tolist())
    structure = PSDD.expanded(rules, Vtree.random(names(width), seed=rng))
    return structure.fit(rows, counts=chances[chances > 0], smoothing=0)


@given(st.integers(0, 2**32), st.integers(1, 5), st.integers(1, 2), st.sampled_from([1, 1, 1 + 1e-5, 0, None]))
def test_it_equals_brute_force(seed, width, n_components, factor):
    rng = np.random.default_rng(seed)
    tree, support = random_tree(rng, width), rng.permutation(all_bits(width))[: rng.integers(2**width) + 1]
    circuits = [random_circuit(rng, tree, support) for _ in range(n_components)]
    psdds = [psdd_of(Constraints([], names(width)), *own) for own in circuits]
    shares = rng.dirichlet(np.ones(n_components))
    model, chances = Mixture(psdds, shares) if psdds[1:] else psdds[0], shares @ [joint(*own) for own in circuits]
    others, row = chances.copy(), rng.integers(2**width)
    others[row] = others[row] + 1e-30 if factor is None else others[row] * factor
    others = others / others.sum() if others.any() else chances
    other, right = exact_psdd(rng, others, width), np.allclose(chances, others, rtol=1e-9, atol=0)
    assert model.equivalent(other, seed=seed) is right
    assert other.equivalent(model, seed=seed) is right


@pytest.fixture(scope="module")
def chains():
    """The uniform distribution under the same rules, on two vtrees."""
    return [PSDD.compressed(Constraints(CHAIN), shape(WIDE)) for shape in (Vtree.right_linear, Vtree.balanced)]


def with_parameters(model, log_weights):
    return psdd_of(model.constraints, circuit_of(model), normalise(circuit_of(model), log_weights))


def nudged(model, rng):
    """The model with one free parameter changed by a millionth."""
    circuit, log_theta = circuit_of(model), parameters_of(model).copy()
    log_theta[rng.choice(np.flatnonzero(np.diff(circuit.start)[circuit.owners()] > 1))] += 1e-6
    return with_parameters(model, log_theta)


def test_one_parameter_among_hundreds_of_variables(chains):
    rng = np.random.default_rng(0)
    assert chains[0].equivalent(chains[1])
    for _ in range(10):
        assert not chains[0].equivalent(nudged(chains[1], rng))
        assert not nudged(chains[0], rng).equivalent(chains[1])
    assert chains[0].equivalent(nudged(chains[1], rng), tolerance=1e-5)


def test_a_parameter_that_only_improbable_rows_use(chains):
    rng = np.random.default_rng(0)
    skewed, other = (with_parameters(chains[1], -40 * rng.random(chains[1].n_elements)) for _ in range(2))
    assert skewed.equivalent(skewed) and Mixture([skewed, other], [1, 2]).equivalent(Mixture([other, skewed], [2, 1]))
    for _ in range(10):
        changed = nudged(skewed, rng)
        assert not skewed.equivalent(changed)
        assert not Mixture([skewed, other], [1, 2]).equivalent(Mixture([other, changed], [2, 1]))


def test_one_row_among_very_many():
    vtree, rng = Vtree.right_linear(WIDE), np.random.default_rng(0)
    row = " and ".join("not " * rng.integers(2) + name for name in WIDE)
    uniform = PSDD.compressed(Constraints([], WIDE), Vtree.balanced(WIDE))
    assert not uniform.equivalent(PSDD.compressed(f"not ({row})", vtree))
    # Only `row` may have the flag, so one parameter shares out the probability of just two rows.
    marked = PSDD.compressed(f"flag -> ({row})", Vtree.right_linear([*WIDE, "flag"]))
    other = PSDD.compressed(marked.constraints, Vtree.balanced(["flag", *WIDE]))
    circuit, log_theta = circuit_of(marked), parameters_of(marked).copy()
    flag = marked.variables.index("flag")
    log_theta[circuit.prime == 2 * flag + 1] += 0.01
    assert other.equivalent(marked) and not other.equivalent(with_parameters(marked, log_theta))


def test_categories_are_matched_by_name():
    def fitted(rule, pets):
        return PSDD.compressed(rule).fit({"pet": pets}, smoothing=0)

    model = fitted('pet in {"cat", "dog"}', ["cat", "dog", "dog"])
    assert model.equivalent(fitted('pet in {"ant", "dog", "cat"} and pet != "ant"', ["dog", "cat", "dog"]))
    assert not model.equivalent(fitted('pet in {"dog", "cat"}', ["cat", "cat", "dog"]))
    assert not model.equivalent(fitted('pet in {"cat", "eel"}', ["cat", "eel", "eel"]))
    assert not model.equivalent(PSDD.compressed("pet")) and not model.equivalent(PSDD.compressed("a"))


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 80, 300)
    return pd.DataFrame({"age": age, "pay": age + rng.random(300) * 40, "old": age + rng.integers(9, size=300) > 60})


def test_numbers_are_compared_within_their_bins(people, tmp_path):
    model = learn(people)
    model.save(tmp_path / "model")
    assert model.equivalent(load(tmp_path / "model"))
    assert model.equivalent(model.condition("pay < 61.234 or pay >= 61.234"))
    assert not model.equivalent(model.condition("pay < 1e6"))
    assert not model.equivalent(model.fit(people[:100]))
    compiled = model._distribution.compiled
    columns = [
        replace(c, density=replace(c.density, scales=(c.density.scales[0], 2 * c.density.scales[1])))
        if c.name == "pay"
        else c
        for c in compiled.schema.columns
    ]
    wider = replace(compiled, rules=replace(compiled.rules, schema=type(compiled.schema)(tuple(columns))))
    assert not model.equivalent(PSDD._around(replace(model._distribution, compiled=wider)))


def test_rules_that_tie_columns_must_be_written_alike(people):
    model = learn(people, "age <= pay")
    assert model.equivalent(model)
    with pytest.raises(ArgumentError, match="written alike"):
        model.equivalent(model.condition("old or not old"))


@pytest.mark.parametrize("arguments", [{"other": "a"}, {"tolerance": -1}, {"seed": "x"}])
def test_bad_arguments(arguments):
    model = PSDD.compressed("a")
    with pytest.raises(ArgumentError):
        model.equivalent(**{"other": model} | arguments)

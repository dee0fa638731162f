import math
import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from internals import circuit_of, parameters_of, psdd_of
from oracle import all_bits, all_rows, holds, joint, names, random_formula
from scipy.special import rel_entr
from scipy.stats import chisquare, entropy

from psddlogic import (
    OTHER,
    PSDD,
    ArgumentError,
    Constraints,
    DataError,
    ImpossibleEvidenceError,
    IntractableError,
    InvalidRowsError,
    Mixture,
    RuleError,
    UnknownVariableError,
    UnsatisfiableError,
    Vtree,
    VtreeError,
    search,
)
from psddlogic.circuits.queries.transform import normalise

cases = given(st.integers(0, 10**6), st.integers(1, 10), st.booleans())


def random_model(rng, n, mixed=False, vtree=None, rule=None):
    """A model on random rules, and its probabilities of all rows by the definition."""
    while not (rules := Constraints(rule or random_formula(rng, names(n), 3), names(n))).is_satisfiable():
        pass
    vtree, members = vtree or Vtree.random(names(n), rng), []
    for _ in range(3 if mixed else 1):
        circuit = circuit_of(PSDD.random(rules, vtree, compression=0.8, seed=rng))
        members.append(psdd_of(rules, circuit, normalise(circuit, rng.normal(size=circuit.n_elements))))
    weights = rng.dirichlet(np.ones(len(members)))
    table = weights @ [joint(circuit_of(member), parameters_of(member)) for member in members]
    return Mixture(members, weights) if mixed else members[0], table


def random_event(rng, n):
    """An event in one of its forms, and the rows that have it."""
    rows = all_rows(names(n))
    if rng.random() < 0.5:
        event = {name: bool(rng.integers(2)) for name in names(n) if rng.random() < 0.3}
        return event, np.array([event.items() <= row.items() for row in rows])
    formula = random_formula(rng, names(n), 2)
    (event,) = Constraints(formula).rules.values()
    return event, np.array([holds(formula, row) for row in rows])


@cases
def test_conditional_queries_equal_brute_force(seed, n, mixed):
    rng = np.random.default_rng(seed)
    model, table = random_model(rng, n, mixed)
    (formula,) = model.constraints._compiled.rules.lowered.values()
    assert (table > 0).tolist() == [holds(formula, row) for row in all_bits(n)]
    assert np.exp(model.log_prob(all_bits(n))) == pytest.approx(table)
    (event, has_event), (evidence, has_evidence) = random_event(rng, n), random_event(rng, n)
    assert model.probability(event) == pytest.approx(table[has_event].sum())
    if not table[has_evidence].any():
        for query in model.marginals, model.condition, lambda e: model.probability(event, e):
            with pytest.raises(ImpossibleEvidenceError):
                query(evidence)
        return
    posterior = table * has_evidence / table[has_evidence].sum()
    assert model.probability(event, given=evidence) == pytest.approx(posterior[has_event].sum())
    assert model.marginals(evidence).to_numpy() == pytest.approx(posterior @ all_bits(n))
    conditioned = model.condition(evidence)
    assert np.exp(conditioned.log_prob(all_bits(n))) == pytest.approx(posterior)
    assert conditioned.verify() and conditioned.constraints.count() == np.count_nonzero(posterior)
    best = model.most_probable(evidence, k=4, approximate=mixed)
    assert [p for _, p in best] == pytest.approx([posterior[all_rows(names(n)).index(row)] for row, _ in best])
    if not mixed:
        assert [p for _, p in best] == pytest.approx(sorted(posterior[posterior > 0], reverse=True)[:4])


@cases
def test_missing_cells_equal_brute_force(seed, n, mixed):
    rng = np.random.default_rng(seed)
    model, table = random_model(rng, n, mixed)
    rows = np.where(rng.random((20, n)) < 0.4, np.nan, rng.integers(2, size=(20, n)))
    fits = (np.isnan(rows)[:, None] | (rows[:, None] == all_bits(n))).all(axis=2)
    assert np.exp(model.log_prob(rows)) == pytest.approx(fits @ table)
    possible = fits @ table > 0
    for options in {"approximate": mixed}, {"sample": True, "seed": 0}:
        filled = model.impute(rows[possible], **options).to_numpy(float)
        assert (np.isnan(rows[possible]) | (filled == rows[possible])).all()
        assert not np.isnan(filled).any() and np.isfinite(model.log_prob(filled)).all()
    if not mixed:
        assert np.exp(model.log_prob(model.impute(rows[possible]))) == pytest.approx((fits * table).max(1)[possible])


@cases
def test_pairs_equal_brute_force(seed, n, mixed):
    rng = np.random.default_rng(seed)
    p, p_table = random_model(rng, n)
    q, q_table = random_model(rng, n, mixed, p.vtree)
    assert p.entropy() == pytest.approx(entropy(p_table), abs=1e-9)
    if not mixed:
        assert p.kl_divergence(q) == pytest.approx(rel_entr(p_table, q_table).sum(), abs=1e-9)
    if not (product := p_table * q_table).any():
        with pytest.raises(UnsatisfiableError, match="disjoint"):
            p.multiply(q)
        return
    both = p.multiply(q)
    assert np.exp(both.log_prob(all_bits(n))) == pytest.approx(product / product.sum())
    assert both.verify() and both.constraints.count() == np.count_nonzero(product)


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_contexts_state_true_probabilities(seed, n):
    model, _ = random_model(np.random.default_rng(seed), n)
    for psdd in model, PSDD.compressed(model.constraints, model.vtree):
        table = psdd.contexts()
        assert len(table) >= psdd.n_parameters
        for row in table.itertuples():
            prime, context = (spelt_out(text, table.attrs["definitions"]) for text in (row.prime, row.context))
            assert psdd.probability(prime, given=context) == pytest.approx(row.probability)


def spelt_out(text, definitions):
    for name, definition in reversed(definitions.items()):
        text = text.replace(f"`{name}`", f"({definition})")
    return text


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("evidence", ["true", "x2", "x1 or x3"])
def test_samples_follow_the_distribution(mixed, evidence):
    model, _ = random_model(np.random.default_rng(4), 4, mixed, rule="x1 -> x4")
    expected = np.exp(model.condition(evidence).log_prob(all_bits(4))) * 20_000
    rows = model.sample(20_000, given=evidence, seed=0)
    counts = np.bincount(rows.to_numpy() @ [8, 4, 2, 1], minlength=16)
    assert not counts[expected == 0].any()
    assert chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 0.001
    assert rows.equals(pickle.loads(pickle.dumps(model)).sample(20_000, given=evidence, seed=0))


def test_hard_queries_on_mixtures_need_consent():
    model, table = random_model(np.random.default_rng(4), 4, mixed=True, rule="x1 -> x4")
    first = model.components[0]
    for query in (
        model.most_probable,
        model.entropy,
        lambda: model.impute(all_bits(4)),
        lambda: first.kl_divergence(model),
    ):
        with pytest.raises(IntractableError, match="approximate=True"):
            query()
    assert model.entropy(approximate=True) == pytest.approx(entropy(table), abs=0.02)
    divergence = rel_entr(table, joint(circuit_of(first), parameters_of(first))).sum()
    assert model.kl_divergence(first, approximate=True) == pytest.approx(divergence, abs=0.02)


def test_models_pair_by_name_not_by_order():
    vtree = Vtree.balanced(list("abc"))
    p, q = (
        PSDD.compressed(Constraints("a or b", list("abc")), vtree),
        PSDD.compressed(Constraints("~a or c", list("cba")), vtree),
    )
    assert p.multiply(q).marginals().tolist() == pytest.approx([0.5, 0.75, 0.75])
    with pytest.raises(VtreeError, match="share one vtree"):
        p.multiply(PSDD.compressed(q.constraints, Vtree.left_linear(list("abc"))))


def test_identities_on_5000_variables():
    variables = names(5000)
    rules = Constraints([f"x{i} -> x{i + 1}" for i in range(1, 5000, 2)], variables)
    model = PSDD.compressed(rules, Vtree.right_linear(variables))
    rows = model.sample(20, seed=0).astype(float)
    assert model.log_prob(rows) == pytest.approx([-2500 * math.log(3)] * 20)
    rows[["x1", "x2"]] = np.nan
    assert model.log_prob(rows) == pytest.approx([-2499 * math.log(3)] * 20)
    assert model.entropy() == pytest.approx(2500 * math.log(3))
    assert model.kl_divergence(model) == pytest.approx(0, abs=1e-6)
    assert model.probability("x1 xor x5000") + model.probability("not (x1 xor x5000)") == pytest.approx(1)
    assert model.probability({"x1": True}, given=rows.iloc[0]) == pytest.approx(1 / 3)
    assert model.verify()


def test_real_columns():
    model = PSDD.compressed(Constraints('age < 18 -> status != "married"\nstatus == "single" or blank(note)'))
    assert model.constraints.count() == 7
    marginals = model.marginals({"age": 12})
    assert marginals[["status=single", "status=married", "status=OTHER", "note=BLANK"]].tolist() == pytest.approx(
        [2 / 3, 0, 1 / 3, 2 / 3]
    )
    assert model.probability({"status": OTHER}) == model.probability({"status": "widowed"}) == pytest.approx(2 / 7)
    assert model.probability({"status": "single"}, given={"status": "married"}) == 0
    assert model.probability("age >= 18") == pytest.approx(4 / 7)
    assert model.probability({"age": pd.Interval(18, np.inf, "left")}) == pytest.approx(4 / 7)
    assert model.condition({"status": OTHER, "age": 40, "note": None}).verify()
    assert np.exp(model.log_prob(model.sample(30, seed=0))) == pytest.approx([1 / 7] * 30)
    for row in model.contexts().itertuples():
        assert model.probability(row.prime, given=row.context) == pytest.approx(row.probability)
    for event, message in ("age > 30", "splits"), ({"age": 30}, "splits"), ({"status": "singel"}, "'single'"):
        with pytest.raises(RuleError, match=message):
            model.probability(event)


def test_bad_queries(examples):
    model = PSDD.compressed(Constraints.read(examples / "courses.rules"))
    with pytest.raises(UnknownVariableError, match="Did you mean 'A'"):
        model.probability({"a": True})
    with pytest.raises(DataError, match="maybe"):
        model.probability({"A": "maybe"})
    with pytest.raises(RuleError, match="Python bool"):
        model.probability(True)
    with pytest.raises(DataError, match="'P'"):
        model.log_prob([{"A": 1, "K": 1, "L": 1}])
    with pytest.raises(DataError, match="name"):
        model.log_prob(all_bits(4))
    with pytest.raises(InvalidRowsError, match=r"row 0 .*'ai'"):
        model.impute([{"A": 1, "P": 0, "K": None, "L": 1}])


def test_an_interval_is_asked_for_whole():
    model = PSDD.compressed("age < 18 -> not married\nage > 65.1 -> retired")
    for row, chance in model.most_probable(k=8):
        assert model.probability(row) == pytest.approx(chance)
    for whole in pd.Interval(18, 65.1, "both"), "[18, 65.1]":
        assert model.probability({"age": whole}) == pytest.approx(4 / 8)
    for part in pd.Interval(0, 10), pd.Interval(18, 65.1):
        with pytest.raises(RuleError, match="splits"):
            model.probability({"age": part})
        with pytest.raises(RuleError, match="splits"):
            model.constraints.entails({"age": part})


def test_categories_that_are_numbers_need_no_quotes():
    model = PSDD.compressed('stars in {"1", "2", "2.5", "4"}')
    assert model.probability("stars in {1, 2.5}") == pytest.approx(1 / 2)
    assert model.condition("stars != 4").constraints.count() == 3
    assert model.constraints.entails("stars in {1, 2, 2.5, 4}")
    with pytest.raises(RuleError, match="Name its values"):
        model.probability("stars > 1")


def test_a_category_spelt_like_a_special_state_keeps_its_label():
    marginals = PSDD.compressed('job in {"OTHER", "BLANK"} or blank(job)').marginals()
    expected = {"job=OTHER": 1 / 3, "job=BLANK": 1 / 3, "job=<OTHER>": 0, "job=<BLANK>": 1 / 3}
    assert marginals.to_dict() == pytest.approx(expected)


def test_sympys_constants_are_values():
    model = PSDD.compressed("a -> n == 3")
    assert model.probability({"a": sympy.true}, given={"n": sympy.Integer(3)}) == pytest.approx(1 / 2)


def test_a_model_of_no_variables():
    model = PSDD.compressed(Constraints("a").restrict({"a": True}))
    assert model.most_probable() == [({}, 1)]
    assert model.contexts().empty
    assert [label for _, label in model.to_networkx().nodes(data="label")] == ["true"]
    assert "true" in model.draw()._source
    assert Vtree.from_nested(model.vtree.to_nested()) == model.vtree
    assert repr(model) == "<PSDD: 0 variables, 0 rules, 0 parameters>"


@pytest.mark.parametrize("weights", [None, ["a", "b"], [1], [1, 0], [1, math.nan], [1, 10**400]])
def test_a_mixtures_weights_are_checked(weights):
    with pytest.raises(ArgumentError, match="weight"):
        Mixture([PSDD.compressed("a or b")] * 2, weights)


def test_a_number_goes_to_its_bin():
    ages = pd.DataFrame({"age": [5, 18, 18.5, 30, 65, 66]})
    binned = ages.apply(pd.cut, bins=[0, 18, 65, 100])
    model = search(binned, candidates=1).best
    assert model.log_prob(ages) == pytest.approx(model.log_prob(binned))
    assert model.log_prob([{"age": 0}, {"age": 101}]) == pytest.approx(model.log_prob([{"age": OTHER}] * 2))
    assert model.probability({"age": pd.Interval(18, 65)}, given={"age": "30"}) == 1
    with pytest.raises(RuleError, match="splits"):
        model.probability({"age": 30})


@pytest.mark.parametrize("evidence", [{"city": "Lisbn"}, pd.Series({"city": "Libson"}), 'city == "Lisbn"'])
def test_a_near_spelling_is_refused_in_any_evidence(evidence):
    model = PSDD.compressed('city == "Lisbon" -> coast')
    for ask in (model.probability, model.marginals, model.most_probable, model.condition):
        with pytest.raises(RuleError, match="Did you mean 'Lisbon'"):
            ask(evidence)
    with pytest.raises(RuleError, match="Did you mean 'Lisbon'"):
        model.sample(1, given=evidence)
    with pytest.raises(RuleError, match="Did you mean 'Lisbon'"):
        model.probability("coast", given=evidence)

"""The learner for tables with numbers, against known distributions and brute force."""

import itertools

import numpy as np
import pandas as pd
import pytest

from psddlogic import Constraints, VerificationError, Vtree, learn
from psddlogic.circuits.automaton import FORBIDDEN, automaton_of
from psddlogic.circuits.circuit import Circuit
from psddlogic.learning.chain import learner, plans
from psddlogic.models.verification import verify

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def normal_log_density(x, mean=0.0, scale=1.0):
    return -(((x - mean) / scale) ** 2) / 2 - np.log(scale * np.sqrt(2 * np.pi))


def close_numbers(n, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n))
    c = a + b + rng.normal(0, 0.2, n)
    truth = normal_log_density(a) + normal_log_density(b) + normal_log_density(c, a + b, 0.2)
    return pd.DataFrame({"a": a, "b": b, "c": c}), truth


def test_close_numbers_come_near_their_true_density():
    test, truth = close_numbers(3000, 1)
    # Independent columns would lose 2 nats.
    assert -0.02 < truth.mean() - learn(close_numbers(3000, 0)[0]).log_prob(test).mean() < 0.16


def test_independent_columns_gain_no_false_dependence():
    train, test = (pd.DataFrame(np.random.default_rng(seed).normal(size=(500, 6))).add_prefix("x") for seed in (0, 1))
    alone = sum(learn(train[[name]]).log_prob(test).mean() for name in train)
    assert learn(train).log_prob(test).mean() == pytest.approx(alone, abs=0.25)  # 0.07 to 0.21 by the seed.


def test_an_interaction_is_found():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 4000))
    table = pd.DataFrame({"a": a, "b": b, "same": np.where(a * b > 0, "p", "q")})
    assert (learn(table[:3000]).predict(table[3000:], "same") == table["same"][3000:]).mean() > 0.9


def test_contexts_keep_what_only_a_later_column_needs():
    rng = np.random.default_rng(0)
    first, noise, *steps = rng.normal(size=(5, 2000))
    between = dict(zip("abc", np.cumsum(steps, axis=0), strict=True))  # These need contexts of their own.
    table = pd.DataFrame({"first": first, **between, "last": first + 0.2 * noise})
    model, held_out = learn(table[:1500], vtree=Vtree.right_linear(list(table))), table[1500:]
    # Samples would not show it, since a link restores the difference.
    log_density = model.log_prob(held_out) - model.log_prob(held_out.assign(last=np.nan))
    assert log_density.mean() > -0.3  # It is 0.19 in truth, and -1.44 if `first` is forgotten.


def test_a_price_list_is_kept():
    rng = np.random.default_rng(0)
    prices, item = rng.choice(10_000, 60, replace=False), rng.integers(60, size=4000)
    table = pd.DataFrame({"item": [f"i{n}" for n in item], "price": prices[item], "other": rng.normal(size=4000)})
    drawn = learn(table).sample(2000, seed=0)
    assert (drawn["price"] == prices[drawn["item"].str[1:].astype(int)]).mean() > 0.97


def test_missing_cells_do_not_blur_a_close_dependence():
    table, _ = close_numbers(2000, 0)
    drawn = learn(table.mask(np.random.default_rng(2).random(table.shape) < 0.3)).sample(3000, seed=0)
    assert (drawn["c"] - drawn["a"] - drawn["b"]).std() < 0.35  # It is 0.2 in truth, and 2 if they are independent.


def test_samples_copy_no_rows():
    table = close_numbers(2000, 0)[0].round(2)
    rate = len(learn(table).sample(20_000, seed=0).merge(table)) / 20_000
    assert rate < 2 * len(close_numbers(20_000, 1)[0].round(2).merge(table)) / 20_000


def test_order_and_repetition_of_rows_change_nothing():
    table = close_numbers(150, 0)[0].round(1)
    twice = learn(pd.concat([table, table]).sample(frac=1, random_state=0), n_jobs=2)
    assert np.array_equal(twice.log_prob(table), learn(table, counts=[2] * 150).log_prob(table))


def small_table(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "n": rng.integers(5, size=200),
            "k": rng.choice(["x", "y", "z"], 200),
            "p": rng.random(200) < 0.5,
            "q": rng.random(200) < 0.3,
        }
    )
    return table, (~table.p | (table.n > 1)) & ((table.k != "x") | table.q | (table.n < 4))


RULES = ["p -> n > 1", 'k == "x" -> q or n < 4']


@pytest.mark.parametrize("order", list(itertools.permutations("nkpq"))[::4], ids="".join)
@pytest.mark.parametrize("time_limit", [None, 0])
def test_the_support_is_the_valid_rows_in_any_order(order, time_limit):
    table, valid = small_table(0)
    model = learn(table[valid], RULES, vtree=Vtree.right_linear(order), time_limit=time_limit)
    assert model.vtree.variables == order
    assert np.array_equal(np.isfinite(model.log_prob(table)), valid)
    assert np.exp(
        model.log_prob(table.drop_duplicates()[["n", "k", "p", "q"]][:1].assign(n=None, k=None, p=None, q=None))
    ) == pytest.approx(1)


def test_the_proof_finds_a_wrong_support_and_an_overlap():
    table, valid = small_table(0)
    model = learn(table[valid], RULES)
    for wrong in RULES[:1], [*RULES, "p or q"], []:
        with pytest.raises(VerificationError):
            model.verify(Constraints(wrong))
    distribution = learn(table)._distribution
    (component,), compiled = distribution.components, distribution.compiled
    circuit, prime = component.circuit, component.circuit.prime.copy()
    prime[-1] = prime[-2]
    damaged = component._replace(circuit=Circuit(circuit.tree, circuit.start, prime, circuit.sub))
    with pytest.raises(VerificationError, match="overlap"):
        verify([damaged], compiled, compiled)


def test_the_automaton_accepts_the_rows_of_positive_probability():
    table, valid = small_table(1)
    distribution = learn(table[valid], RULES)._distribution
    schema = distribution.schema
    found = automaton_of(distribution.components[0].circuit, [schema.state_literals(index) for index in range(4)])
    for states in itertools.product(*(range(len(column.states)) for column in schema.columns)):
        node, (n, k, p, q) = 0, (column.states[state] for column, state in zip(schema.columns, states, strict=True))
        for column, step in zip(found.columns, found.tables, strict=True):
            node = FORBIDDEN if node == FORBIDDEN else step[node, states[column]]
        above_one, below_four = n.low >= (1, True), n.high <= (4, False)
        assert (node != FORBIDDEN) == ((not p or above_one) and (k != "x" or q or below_four))


def test_rules_that_fit_no_chain_go_to_the_other_learner(monkeypatch):
    monkeypatch.setattr(plans, "_RULES_SIZE", 1)
    table, valid = small_table(0)
    model = learn(table[valid], RULES)
    assert "chain of columns" not in set(model.history["vtree"])
    assert np.array_equal(np.isfinite(model.log_prob(table)), valid)


def test_parameters_come_from_every_row(monkeypatch):
    monkeypatch.setattr(learner, "_MOST_CELLS", 200)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=5000), "p": rng.random(5000) < 0.3})
    model = learn(table, vtree=Vtree.right_linear(["p", "x"]))
    assert model.probability("p") == pytest.approx(table["p"].mean(), abs=0.02)
    assert model.probability("x > 1") == pytest.approx((table["x"] > 1).mean(), abs=0.02)


@pytest.mark.parametrize("seed", range(12))
def test_odd_small_tables_give_sound_models(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([1, 2, 5, 40, 300]))
    columns = {
        "constant": np.full(n, 2.5),
        "heavy": rng.standard_cauchy(n) * 1e6,
        "zeros": np.where(rng.random(n) < 0.9, 0, rng.lognormal(5, 3, n).round(2)),
        "few": rng.integers(2, 5, n),
        "flag": rng.random(n) < 0.5,
        "kind": rng.choice(["a", "b", "c"], n),
    }
    table = pd.DataFrame(columns)[
        list(rng.choice(list(columns)[:4], rng.integers(1, 5), replace=False)) + list(columns)[4 : 4 + seed % 3]
    ]
    table = table.mask((rng.random(table.shape) < rng.choice([0, 0.5])) & (np.arange(n) > 0)[:, None])
    model = learn(table, components=1 + seed % 2)
    assert np.isfinite(model.log_prob(table)).all()
    drawn = model.sample(200, complete=True, seed=0)
    numbers = table.columns.difference(["flag", "kind"])
    for name in numbers[table[numbers].any()]:  # Zeros alone are Boolean.
        assert drawn[name].between(table[name].min(), table[name].max()).all()

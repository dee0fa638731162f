"""`learn(target=)` and mixtures of orders, against the distributions that made the rows."""

import numpy as np
import pandas as pd
import pytest

from psddlogic import Constraints, Vtree, learn

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def normal_table(n_columns, n=2500):
    rng = np.random.default_rng(3)
    return pd.DataFrame(rng.normal(size=(n, n_columns)).round(2)).add_prefix("x"), rng


def error(model, test):
    return np.sqrt(((model.predict(test, "y") - test["y"]) ** 2).mean())


def test_a_sum_of_many_columns_is_predicted_nearly_to_its_noise():
    table, rng = normal_table(12)
    table["y"] = (table.sum(axis=1) + rng.normal(size=len(table))).round(2)
    assert 0.9 < error(learn(table[:2000], target="y"), table[2000:]) < 1.25  # The mean's error is 3.6.


def test_a_product_of_two_columns_is_found_beside_others():
    table, rng = normal_table(5)
    table["y"] = (2 * table["x0"] * table["x3"] + table["x1"] + rng.normal(0, 0.5, len(table))).round(2)
    assert error(learn(table[:2000], target="y"), table[2000:]) < 1.0  # An additive model's is 2.1.


def test_a_label_of_booleans_gets_nearly_its_true_probabilities():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((4000, 15)) < 0.5).add_prefix("x")
    chances = 1 / (1 + np.exp(-(table - 0.5) @ rng.normal(size=15)))
    table["y"] = rng.random(4000) < chances
    found = learn(table[:3000], target="y").predict_proba(table[3000:], "y")[True]
    assert (found - chances[3000:]).abs().mean() < 0.05 < (0.5 - chances).abs().mean() / 4


def test_a_target_with_gaps_keeps_the_rules():
    table, rng = normal_table(3, 800)
    table["kind"] = rng.choice(["cat", "dog", "fish"], len(table))
    table["y"] = ((table["x0"] > 0) & (table["kind"] != "fish")).mask(rng.random(len(table)) < 0.3).astype("boolean")
    rules = Constraints('kind == "fish" -> not y')
    model = learn(table, rules, target="y", components=2)
    assert rules.check(model.sample(2000, complete=True, seed=0)).ok
    assert model.probability("y", given={"kind": "cat", "x0": 1.0}) > 0.9


def test_a_numeric_target_keeps_its_mean():
    table = pd.DataFrame({"x": np.arange(200) % 2, "y": [0.0] * 197 + [500.0, 700.0, 800.0]})
    assert learn(table, target="y").expectation("y") == pytest.approx(10, rel=0.3)


def test_the_users_order_is_kept():
    table, _ = normal_table(3, 300)
    vtree = Vtree.right_linear(["x1", "x2", "x0"])
    assert learn(table, target="x1", vtree=vtree).vtree == vtree


def test_a_mixture_has_several_orders_and_beats_each_of_them():
    table, _ = normal_table(6)
    table = table @ np.random.default_rng(0).normal(size=(6, 6))
    mixture = learn(table[:2000], components=3)
    assert len({part.vtree for part in mixture.components}) > 1
    best = max(part.log_prob(table[2000:]).mean() for part in mixture.components)
    assert mixture.log_prob(table[2000:]).mean() > best

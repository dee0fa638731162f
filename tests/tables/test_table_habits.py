"""A model reads and writes cells as its table does: flags that are true or empty, and the spelling of categories."""

import numpy as np
import pandas as pd
import pytest

from psddlogic import Constraints, InvalidRowsError, describe, learn, load


def flagged(word, with_numbers=True):
    rng = np.random.default_rng(0)
    is_set = rng.random(300) < 0.2
    table = pd.DataFrame({"flag": [word if flag else None for flag in is_set], "b": is_set ^ (rng.random(300) < 0.1)})
    return table.assign(n=rng.integers(300, 2000, 300)) if with_numbers else table


@pytest.mark.parametrize("with_numbers", [False, True])
@pytest.mark.parametrize(("true", "false"), [("TRUE", "FALSE"), ("yes", "no"), (True, False)])
def test_a_flag_that_is_true_or_empty_is_modelled_as_if_false_were_written(tmp_path, true, false, with_numbers):
    table = flagged(true, with_numbers)
    full = table.assign(flag=[true if cell == true else false for cell in table["flag"]])
    learn(table).save(tmp_path / "model")
    model, expected = load(tmp_path / "model"), learn(full)
    assert model.log_prob(table) == pytest.approx(expected.log_prob(full))
    assert model.probability("b", given={"flag": None}) == pytest.approx(expected.probability("b", given="not flag"))
    assert model.predict_proba(table, "b").to_numpy() == pytest.approx(expected.predict_proba(full, "b").to_numpy())
    assert model.predict(table, "flag").tolist() == expected.predict(full, "flag").tolist()
    assert model.impute(table)["flag"].tolist() == full["flag"].tolist()
    assert model.condition("b or flag").log_prob(table) == pytest.approx(expected.condition("b or flag").log_prob(full))
    for described in describe(table), model.columns:
        assert "reads empty as false" in described.loc["flag", "reason"] and described.loc["flag", "missing"] == 0


def test_a_flag_is_read_alike_from_files_and_arrays(tmp_path):
    table = flagged(True, with_numbers=False)
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    model = learn(tmp_path / "t.csv")
    expected = model.log_prob(table.assign(flag=table["flag"].notna()))
    for form in tmp_path / "t.csv", tmp_path / "t.parquet", table.astype(float), table.astype(float).to_numpy():
        assert model.log_prob(form) == pytest.approx(expected)


@pytest.mark.parametrize("word", [1, "1", "no", False])
def test_beside_ones_or_noes_an_empty_cell_is_unknown(word):
    table = flagged(word, with_numbers=False)
    assert learn(table).log_prob([{"flag": None, "b": None}]) == pytest.approx([0])
    assert describe(table).loc["flag", "missing"] == table["flag"].isna().mean()


def test_a_type_or_a_rule_can_say_that_an_empty_flag_is_not_false():
    table = flagged("yes", with_numbers=False)
    typed = table.astype({"flag": pd.CategoricalDtype(["no", "yes"])})
    assert learn(typed).log_prob([{"flag": None, "b": None}]) == pytest.approx([0])
    assert learn(table, "flag or blank(flag)").probability("blank(flag)") == pytest.approx(0.8, abs=0.06)
    with pytest.raises(InvalidRowsError, match="required"):
        learn(table, "required(flag)")


def test_an_error_says_that_empty_flags_count_as_false():
    with pytest.raises(InvalidRowsError, match="Empty cells of 'flag' count as false"):
        learn(flagged("yes"), "b -> flag")


SALES = pd.DataFrame(
    {"sale": ["WD "] * 60 + ["WD"] * 10 + ["new"] * 5 + [" New"] * 40, "b": [True] * 70 + [False] * 45}
)


@pytest.mark.parametrize("rules", [None, 'sale == "new" -> not b', 'matches(sale, "[A-Za-z]+")'])
def test_results_have_the_commonest_spelling_as_it_stands(tmp_path, rules):
    learn(SALES, rules).save(tmp_path / "model")
    model = load(tmp_path / "model")
    rows = model.sample(200, seed=0)
    assert set(rows["sale"]) == set(model.predict(SALES, "sale")) == {"WD ", " New"}
    assert set(model.predict_proba(SALES, "sale")) == {"WD ", " New"}
    assert Constraints(rules or ()).check(rows).ok
    assert model.impute({"sale": [None], "b": [True]})["sale"].tolist() == ["WD "]
    assert model.impute(SALES.assign(sale=SALES["sale"].mask(SALES.index == 0)))["sale"].equals(SALES["sale"])
    assert len(set(model.log_prob({"sale": ["WD", "WD ", " WD"], "b": [True] * 3}))) == 1


def test_predicted_probabilities_of_a_spaced_category_serve_as_evidence():
    model = learn(SALES)
    chances = model.predict_proba(SALES[:1], "sale").add_prefix("sale=").assign(b=0.5)
    assert model.posterior(chances).marginals["sale=WD"][0] > 0.9

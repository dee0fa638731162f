import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom

from psddlogic import ArgumentError, Constraints, DataError, DataWarning, learn, suggest
from psddlogic.api.suggest import find_suggestions
from psddlogic.cli.main import main
from psddlogic.suggestion import conjunctions, sample

pytestmark = pytest.mark.filterwarnings("error::psddlogic.DataWarning")


def found(table, tolerance=0.005):
    return find_suggestions(table, tolerance, None, 1000)


def texts(table, **options):
    return {rule["name"]: rule["rule"] for rule in found(table, **options).as_json()["rules"]}


def redundant(rules):
    return [finding.rule for finding in rules.lint() if finding.kind == "redundant"]


def staff(n=4000, seed=0):
    rng = np.random.default_rng(seed)
    role = rng.choice(["pilot", "purser", "clerk", "porter", "cook"], n)
    flies = np.isin(role, ["pilot", "purser"])
    return pd.DataFrame(
        {
            "badge": [f"B{number:05}" for number in range(n)],
            "role": role,
            "base": np.where(flies, rng.choice(["Oslo", "Rome"], n), rng.choice(["Oslo", "Rome", "Bern", "Graz"], n)),
            "drives": (drives := rng.random(n) < 0.6),
            "car": np.where(drives, rng.choice(["van", "coupe", "saloon"], n), None),
        }
    )


@pytest.mark.parametrize("seed", range(25))
def test_clauses_are_recovered_up_to_equivalence(seed):
    rng = np.random.default_rng(seed)
    every = np.array(list(product([False, True], repeat=7)))
    valid, witness = np.ones(len(every), bool), every[rng.integers(len(every))]
    for _ in range(rng.integers(1, 9)):
        columns = rng.choice(7, rng.choice([1, 2, 3], p=[0.05, 0.35, 0.6]), replace=False)
        signs = rng.random(len(columns)) < 0.5
        if (witness[columns] == signs).any():
            valid &= (every[:, columns] == signs).any(axis=1)
    rules = suggest(rng.choice(every[valid], 20_000))
    assert ((rules.check(every).status == "valid") == valid).all()
    assert not redundant(rules)


def test_the_four_courses_are_recovered(examples):
    courses = Constraints.read(examples / "courses.rules")
    rules = suggest(courses.sample(20_000, seed=1))
    assert {tuple(sorted(row.items())) for row in rules.models()} == {
        tuple(sorted(r.items())) for r in courses.models()
    }


def test_parity_is_found_though_no_pair_is_dependent():
    a, b = np.random.default_rng(0).random((2, 2000)) < 0.5
    rules = suggest({"a": a, "b": b, "c": a ^ b})
    assert rules.count() == 4
    assert rules.entails("c <-> a xor b")


@pytest.mark.parametrize("seed", range(20))
def test_independent_columns_give_no_rule(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.random((5000, 40)) < np.geomspace(0.003, 0.6, 40)).astype(float)
    table.iloc[:, ::4] = table.iloc[:, ::4].mask(rng.random((5000, 10)) < 0.2)
    assert not suggest(table).rules


def test_the_tail_is_fishers():
    for both, one, other, n in (0, 30, 200, 1000), (3, 400, 300, 2000), (12, 500, 510, 1000):
        exact = -hypergeom.logcdf(both, n, one, other)
        assert exact - 0.01 < conjunctions.surprise(both, one, other, n) <= exact + 1e-6


def test_rules_on_categories_are_merged_and_right_on_blanks():
    table = staff()
    assert set(texts(table).values()) == {
        'role in {"pilot", "purser"} -> base in {"Oslo", "Rome"}',
        "not drives -> blank(car)",
        "drives -> not blank(car)",
        'role in {"clerk", "cook", "pilot", "porter", "purser"}',
        'base in {"Bern", "Graz", "Oslo", "Rome"}',
        'blank(car) or car in {"coupe", "saloon", "van"}',
    }
    assert suggest(table).check(staff(seed=1)).n_valid == len(table)


def test_rules_on_a_skipped_column_let_its_blanks_pass():
    rng = np.random.default_rng(2)
    asked, one, two = rng.random((3, 3000)) < 0.6
    hours = rng.integers(1, 900, 3000)
    table = pd.DataFrame({"one": one, "two": two | ~one, "hours": hours, "paid": hours + rng.integers(0, 50, 3000)})
    table = table.astype(float).mask(~np.tile(asked, (4, 1)).T).assign(asked=asked)
    rules = suggest(table)
    assert rules.check(table).n_valid == len(table)
    assert rules.entails("asked -> (one or two) and hours <= paid")
    assert rules.entails("not asked -> blank(one) and blank(two) and blank(hours) and blank(paid)")
    assert not redundant(rules)


def test_rules_leave_a_value_for_a_missing_cell():
    # Where x is known it equals both a and b. Elsewhere those differ at random.
    a, b, known = np.random.default_rng(0).random((3, 2000)) < 0.5
    table = pd.DataFrame({"x": np.where(known, a, np.nan), "a": a, "b": np.where(known, a, b)})
    rules = suggest(table)
    assert rules.rules
    assert rules.check(table).n_invalid == 0


def test_a_column_that_fixes_another_is_one_rule():
    level = np.random.default_rng(0).integers(0, 12, 3000)
    table = pd.DataFrame({"grade": np.array(list("abcdefghijkl"))[level], "points": 10 * level})
    table["band"] = np.array(["low", "middle", "high"])[level // 4]
    table.loc[7, "points"] = (table.loc[7, "points"] + 10) % 120
    rules = {name: rule for name, rule in found(table).rules.items() if len(rule.formula.columns()) > 1}
    assert {name: list(rule.examples) for name, rule in rules.items()} == {
        "grade_fixes_points": [7],
        "grade_fixes_band": [],
    }


def test_slips_rare_values_and_identifiers_are_in_no_value_set():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"fruit": rng.choice(["banana", "cherry"], 4000).astype(object)})
    table.loc[:9, "fruit"] = ["bananna"] * 7 + ["quince"] * 2 + ["medlar"]
    table["customer"] = [f"C{number:04}" for number in rng.integers(0, 30, 4000)]
    table["mail"] = [f"user{number}@example.org" for number in rng.integers(0, 9, 4000)]
    table["town"] = [f"town {number}" for number in np.where(np.arange(4000) < 40, np.arange(4000), 0)]
    assert texts(table) == {"fruit_values": 'fruit in {"banana", "cherry"}'}
    assert found(table).rules["fruit_values"].exceptions == 10
    assert found(table[["fruit"]][9:260]).rules["fruit_values"].exceptions == 1


def test_a_constant_is_a_rule_and_a_rare_value_is_none():
    table = pd.DataFrame({"never": np.zeros(2000, bool), "rare": np.arange(2000) == 5, "unit": "kg"})
    assert set(texts(table).values()) == {"not never", 'unit == "kg"'}
    assert not texts(table[:100])
    labels = pd.DataFrame(np.eye(1000, 40, dtype=bool)).assign(unseen=False, root=True)
    assert list(texts(labels).values()) == ["root"]


def test_the_tolerance_is_a_share_of_the_rows_that_a_rule_applies_to():
    rng = np.random.default_rng(0)
    a = np.arange(5000) < 1000
    table = {"a": a, "b": (a | (rng.random(5000) < 0.3)) & (np.arange(5000) >= 30)}
    assert not suggest(table, tolerance=0.02).rules
    assert suggest(table, tolerance="3%").entails("a -> b")


def test_rules_from_half_of_a_table_pass_the_other_half():
    # Strongly related columns make many rules that are nearly true, and none that is true.
    rng = np.random.default_rng(0)
    table = rng.normal(size=(4000, 1)) * 2.5 + rng.normal(size=(4000, 40)) > np.linspace(-4, 4, 40)
    rules = suggest(table[:2000])
    assert rules.rules
    assert rules.check(table[2000:]).n_invalid <= 20


def test_a_large_hierarchy_fits_the_default_bounds_and_a_cut_is_told(monkeypatch):
    monkeypatch.setattr(conjunctions, "MOST_TRIPLES", 200_000)
    rng = np.random.default_rng(0)
    table = rng.random((8000, 500)) < 0.2
    for child in range(20, 500):
        table[:, child] &= table[:, child % 20]
    with pytest.warns(DataWarning, match="each term met only"):
        rules = suggest(table)
    assert {str(rule) for rule in rules.rules.values()} == {
        f"Implies(x{child + 1}, x{child % 20 + 1})" for child in range(20, 500)
    }
    with pytest.warns(DataWarning, match="2 most telling of 6 rules"):
        assert list(suggest(staff(), max_rules=2).rules) == list(suggest(staff()).rules)[:2]


def test_a_triple_is_found_among_too_many_to_try(monkeypatch):
    monkeypatch.setattr(conjunctions, "MOST_TRIPLES", 20_000)
    table = np.random.default_rng(0).random((5000, 200)) < 0.4
    table[:, 150] |= table[:, 3] & table[:, 77]
    assert list(texts(table).values()) == ["x4 and x78 -> x151"]


def test_a_sample_ignores_order_and_all_rows_are_counted(monkeypatch, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr(sample, "MOST_ROWS", 1500)
    table = staff(6000)
    table.loc[[11, 4500], ["role", "base"]] = "pilot", "Bern"
    table.to_csv(path := tmp_path / "staff.csv", index=False)
    whole = found(table).as_json()
    rule = next(rule for rule in whole["rules"] if rule["name"] == "role_base")
    assert rule["applies"] == table["role"].isin(["pilot", "purser"]).sum()
    assert [example["row"] for example in rule["examples"]] == [11, 4500]
    assert found(dd.from_pandas(table, npartitions=5)).as_json() == whole
    assert list(texts(table[::-1]).items()) == list(texts(path).items()) == list(texts(table).items())


def test_a_rule_that_fails_outside_the_sample_is_dropped(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 400)
    table = pd.DataFrame({"flag": np.arange(40_000) == 777, "coin": np.arange(40_000) % 2 == 0})
    assert not texts(table)


def test_the_command_writes_rules_that_check_and_learn_take(tmp_path, capsys):
    table = staff().rename(columns={"role": "job\nfalse # `title`"})
    table.iloc[3, 1:3] = "pilot", "Bern"
    table.to_csv(data := tmp_path / "staff.csv", index=False)
    assert main(["suggest", str(data)]) == 0
    printed = capsys.readouterr().out
    assert "with 1 exception: line 6." in printed
    path = tmp_path / "staff.rules"
    assert main(["suggest", str(data), "-o", str(path), "--json"]) == 0
    assert path.read_text("utf-8") == printed
    rules = Constraints.read(path)
    assert rules.check(data).n_invalid == json.loads(capsys.readouterr().out)["invalid"] == 1
    assert learn(table.drop(3).drop(columns="badge"), rules).variables == rules.variables


def test_columns_that_share_a_name_are_left_out():
    table = pd.DataFrame(np.random.default_rng(0).random((500, 12)) < 0.5, columns=[*"abcdefghij", "z", "z"])
    assert list(found(table).left_out) == ["z"]


def test_bad_arguments_and_tables_are_refused():
    for options in {"tolerance": 5}, {"tolerance": "some"}, {"tolerance": True}, {"max_rules": 0}, {"columns": "car"}:
        with pytest.raises(ArgumentError):
            suggest(staff(50), **options)
    with pytest.raises(DataError, match="no rows"):
        suggest(staff(0))
    with pytest.raises(DataError, match="no column 'cart'"):
        suggest(staff(50), columns=["cart"])
    assert suggest(staff(), columns=["car", "drives"]).variables == ("car", "drives")
    assert not suggest(staff(1)).rules

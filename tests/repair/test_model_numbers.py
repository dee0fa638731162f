"""A model gives a number or a date only to a cell that may not be empty."""

import numpy as np
import pandas as pd
import pytest

from psddlogic import Constraints, learn

OPTIONAL = "blank(pay) or ~blank(pay)"
UNTIED = [OPTIONAL, "works -> pay > 0"]
TIED = [OPTIONAL, "works -> pay > tax"]
LOCKED = ["works", "grade", "tax", "born"]


@pytest.fixture(scope="module")
def staff():
    rng = np.random.default_rng(0)
    senior, days = rng.random(400) < 0.5, rng.integers(0, 200, 400)
    return pd.DataFrame(
        {
            "works": rng.random(400) < 0.8,
            "grade": np.where(senior, "senior", "junior"),
            "pay": np.where(senior, 900, 100) + rng.integers(0, 100, 400),
            "tax": rng.integers(0, 50, 400),
            "born": pd.Timestamp("1990-01-01") + pd.to_timedelta(rng.integers(0, 900, 400), "D"),
            "hired": pd.Timestamp("2010-01-01") + pd.to_timedelta(np.where(senior, 0, 3653) + days, "D"),
        }
    )


@pytest.fixture(scope="module")
def model(staff):
    return learn(staff)


def rows(**columns):
    usual = {"works": True, "grade": ["junior", "senior"], "tax": 20, "born": pd.Timestamp("1991-01-01")}
    return pd.DataFrame(usual | columns)


def repaired(rules, table, model, **options):
    rules = Constraints(rules)
    repair = rules.repair(table, model=model, locked=[name for name in LOCKED if name in rules.variables], **options)
    assert repair.ok == rules.check(repair.data).ok
    return repair


@pytest.mark.parametrize("rule", ["pay > 0", "pay > tax"])
def test_a_number_that_may_be_empty_is_emptied(model, rule):
    repair = repaired([rule], rows(pay=-5), model)
    assert repair.data["pay"].isna().all() and repair.changes["allowed"].notna().all()


@pytest.mark.parametrize("rule", ["pay > 0", "pay > tax"])
def test_a_number_that_may_be_blank_is_made_blank(model, rule):
    repair = repaired([f"blank(pay) or {rule}"], rows(pay=-5), model)
    assert repair.ok and repair.data["pay"].isna().all()


@pytest.mark.parametrize("pay", [-5, np.nan, "?!"])
@pytest.mark.parametrize(
    "rules", [UNTIED, TIED, [*UNTIED, "works -> tax < 2 * tax + 1"], [OPTIONAL, "pay * pay > tax * pay and pay > 0"]]
)
def test_a_number_that_may_not_be_empty_suits_its_row(model, rules, pay):
    table = pd.concat([rows(pay=150), rows(pay=pay)], ignore_index=True)
    assert not repaired(rules, table, None).ok
    repair = repaired(rules, table, model)
    junior, senior = repair.data["pay"][2:]
    assert repair.ok and 100 <= junior < 200 and 900 <= senior < 1000 and junior % 1 == senior % 1 == 0
    assert repair.changes["new"].tolist() == [junior, senior] and repair.changes["allowed"].isna().all()
    assert not repaired(rules, table, model, blank=True).ok


@pytest.mark.parametrize(
    ("rule", "low", "high"),
    [
        ("pay > 5000", 5001, 5001),
        ("pay > 250 * tax", 5001, 5001),
        ("150.2 < pay < 150.4", 150.3, 150.3),
        ("pay > 40 * tax", 900, 999),
    ],
)
def test_rules_that_the_model_does_not_know_are_obeyed(model, rule, low, high):
    repair = repaired([OPTIONAL, f"works -> {rule}"], rows(pay=1), model)
    assert repair.ok and repair.data["pay"].between(low, high).all()


@pytest.mark.parametrize("kind", ["timestamps", "text", "zoned", "file"])
@pytest.mark.parametrize("rule", ["hired >= 2000-01-01", "hired > born"])
def test_a_date_that_may_not_be_empty_suits_its_row(model, rule, kind, tmp_path):
    table = rows(hired=pd.to_datetime(["1900-01-01", None]))
    if kind == "text":
        table["hired"] = ["1900-01-01", None]
    elif kind == "zoned":
        table = table.assign(**{name: table[name].dt.tz_localize("UTC") for name in ("hired", "born")})
    elif kind == "file":
        table.to_csv(path := tmp_path / "staff.csv", index=False)
        table = path
    repair = repaired(["blank(hired) or ~blank(hired)", f"works -> {rule}"], table, model)
    dates = pd.to_datetime(repair.data["hired"])
    assert repair.ok and dates.dt.year.tolist() == [2020, 2010] and dates.equals(dates.dt.normalize())


@pytest.mark.parametrize("rules", [UNTIED, TIED])
def test_a_model_without_the_column_leaves_the_row(staff, rules):
    assert not repaired(rules, rows(pay=-5), learn(staff[["works", "grade"]])).ok

"""Headers that are well formed but senseless."""

import json
import math
import random
from contextlib import suppress
from functools import reduce
from operator import getitem

import numpy as np
import pandas as pd
import pytest

from psddlogic import Constraints, FileError, PsddLogicError, learn, load

RULES = """
plans: age < 18 -> plan == "junior"
sum:   fee <= 2 * age + abs(age - 3)
dates: joined >= 2019-01-01
mail:  at_most(1, paid, blank(note))
whole: integer(age)
code:  matches(plan, "[a-z]+")
old:   warn(age < 100)
key:   unique(id)
"""


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    age = rng.integers(10, 80, 40)
    columns = {
        "age": age,
        "plan": np.where(age < 18, "junior", rng.choice(["basic", "full"], 40)),
        "fee": rng.integers(100, 900, 40) / 100,
        "joined": pd.date_range("2020-01-01", periods=40, freq="37h", tz="Europe/Oslo"),
        "paid": rng.choice(["yes", "no"], 40),
        "note": rng.choice(["late", "new"], 40),
        "id": range(40),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def saved(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("header") / "model.npz"
    learn(table, Constraints.parse(RULES), columns=table.columns[:-1]).save(path)
    return dict(np.load(path))


def header_of(saved):
    header = json.loads(saved["header"].tobytes())
    return header | {"columns": {column["name"]: column for column in header["columns"]}}


def loaded(saved, place, value, folder):
    """The model with one value of its header replaced. Columns are found by name."""
    header = header_of(saved)
    reduce(getitem, place[:-1], header)[place[-1]] = value
    if isinstance(header["columns"], dict):
        header["columns"] = list(header["columns"].values())
    np.savez(folder / "model.npz", **saved | {"header": np.frombuffer(json.dumps(header).encode(), "u1")})
    return load(folder / "model.npz")


def test_the_unchanged_header_loads(saved, table, tmp_path):
    model = loaded(saved, ["format"], "psddlogic", tmp_path)
    assert model.verify() and np.isfinite(model.log_prob(table)).all()
    assert str(model.sample(3, seed=0)["joined"].dt.tz) == "Europe/Oslo"


def test_a_model_of_the_calendar_s_last_moment_loads(tmp_path):
    learn({"until": ["9999-12-31 23:59:59.999999", "0001-01-01", "2020-01-01"] * 3}).save(tmp_path / "model")
    assert load(tmp_path / "model").variables == ("until",)


PAID, AGE = ["var", [], "paid"], ["column", [], "age"]


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("columns joined density zone", "Mars/Olympus", "time zone 'Mars/Olympus'"),
        ("columns joined density zone", 3, "time zone"),
        ("columns fee density zone", "UTC", "time zone"),
        ("columns fee density step", False, "density"),
        ("rules plans", [AGE, ["add", [], None], ["relation", [0, 1], "<"]], "'add'"),
        ("columns joined density step", 1e18, "out of range"),
        ("columns fee name", "age", "same name"),
        ("columns fee name", 7, "name"),
        ("columns fee scale", "metres", "scale"),
        ("columns age integer", "yes", "flags"),
        ("columns plan categories", ["junior", "full", "full"], "categories"),
        ("columns plan categories", ["junior", 1, 2], "categories"),
        ("columns plan categories", ["infant", "basic", "full"], "'junior' is not one"),
        ("columns plan binned", True, "bins"),
        ("columns paid labels", ["yes", "no"], "labels"),
        ("columns paid labels", ["no"], "labels"),
        ("rules plans", [PAID, ["nand", [0, 0], None]], "'plans'.*'nand'"),
        ("rules plans", [PAID, ["implies", [0], None]], "'implies'"),
        ("rules plans", [PAID, ["count", [0], [1]]], "'count'"),
        ("rules plans", [AGE, ["not", [0], None]], "'not'"),
        ("rules plans", [AGE, ["relation", [0, 0], "~"]], "'relation'"),
        ("rules plans", [["bit", [], 0]], "'bit'"),
        ("rules plans", [AGE], "no formula"),
        ("rules plans", [], "no formula"),
        ("rules plans", [AGE, ["integer", [0], None], ["not", [1], None]], "stand alone"),
        ("rules plans", [["var", [], "height"]], "no variable 'height'"),
        ("rules plans", [["column", [], "height"], AGE, ["relation", [0, 1], "<"]], "'height'"),
        ("rules plans", [["var", [], "age"]], "not Boolean"),
        ("rules plans", [["compare", [], ["age", "<", math.nan]]], "'compare'"),
        ("rules code", [["matches", [], ["plan", "(a"]]], "pattern"),
        ("budget", [math.nan, 2e9, None], "seconds"),
        ("ordered", "no", "ordered"),
        ("history", [1, 2], "history"),
        ("version", "3", "no version"),
        ("format", "other", "no version"),
    ],
)
def test_a_senseless_value_is_named(saved, tmp_path, place, value, message):
    with pytest.raises(FileError, match=f"damaged.*{message}"):
        loaded(saved, place.split(), value, tmp_path)


def places_in(value, place=()):
    """The place of every value, but of only the ends of a long list of numbers or steps."""
    keys = list(value) if isinstance(value, dict) else list(range(len(value))) if isinstance(value, list) else []
    if isinstance(value, list) and place[0] != "rules":
        keys = keys[:1] + keys[1:][-1:]
    for key in keys:
        yield (*place, key)
        yield from places_in(value[key], (*place, key))


VALUES = [None, True, False, 0, -1, 0.5, 1e300, 10**400, math.nan, "", "x", "age", "date", "not", [], [0], ["x"], {}]


def use(model, table, folder):
    for call in (
        lambda: repr(model.constraints),
        lambda: model.constraints.rules,
        lambda: model.constraints.check(table),
        lambda: model.constraints.write(folder / "model.rules"),
        lambda: model.history,
        lambda: model.log_prob(table),
        lambda: model.marginals(),
        lambda: model.most_probable(),
        lambda: [model.expectation(name) for name in ("age", "joined", "fee")],
        lambda: model.sample(3, seed=0),
        lambda: model.impute(table[:2].assign(joined=None, paid=None)),
    ):
        with suppress(PsddLogicError):
            call()


@pytest.mark.filterwarnings("ignore")
def test_any_changed_header_is_refused_or_usable(saved, table, tmp_path):
    changes = [(place, value) for place in places_in(header_of(saved)) for value in VALUES]
    refused = 0
    for place, value in random.Random(0).sample(changes, 300):
        try:
            model = loaded(saved, place, value, tmp_path)
        except FileError:
            refused += 1
        else:
            use(model, table, tmp_path)
    assert 200 < refused < 300

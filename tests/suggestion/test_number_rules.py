"""Planted ranges, orderings and sums are found with their exceptions, and noise gives none."""

import numpy as np
import pandas as pd
import pytest

from psddlogic import Constraints
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import to_text
from psddlogic.suggestion.numbers import number_rules
from psddlogic.tables.inference import choose_columns, infer_schema
from psddlogic.tables.io.source import open_table
from psddlogic.tables.row_values import read_values

N = 2000
EQUATIONS = ("sum", "product")


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def found(columns, kinds, tolerance=0.005):
    """The exceptions of each rule of some kinds, by its text. `check` must reject exactly those rows."""
    frame = pd.DataFrame(columns)
    table = open_table(frame)
    schema = infer_schema(table, choose_columns(table, Schema(), None, ())).schema
    values, _ = read_values(next(iter(table.batches())), schema)
    rules = [rule for rule in number_rules(list(schema.columns), values, tolerance) if rule.kind in kinds]
    exceptions = {to_text(rule.formula, 1000): rule.exceptions.tolist() for rule in rules}
    for text, rows in exceptions.items():
        assert np.flatnonzero(Constraints(text).check(frame).status == "invalid").tolist() == rows
    return exceptions


def amounts(rng, names, n=N):
    return pd.DataFrame({name: rng.lognormal(rng.uniform(3, 6), 1, n).round(2) for name in names})


def test_ranges_are_signs_and_abrupt_bounds_but_never_the_ends_of_a_tail(rng):
    columns = {
        "rating": rng.choice([1, 2, 3, 4, 5], N, p=[0.05, 0.1, 0.2, 0.35, 0.3]),
        "share": rng.random(N),
        "hours": rng.normal(18, 4, N).clip(max=24).round(1),
        "wait": rng.exponential(7, N).round(1),
        "noise": rng.normal(0, 1, N),
        "mostly_positive": rng.normal(2.8, 1, N),
    }
    columns["share"][[3, 40]] = -999
    columns["rating"][7] = 99
    assert found(columns, ["range"]) == {
        "integer(rating) and rating >= 1 and rating <= 5": [7],
        "share >= 0 and share <= 1": [3, 40],
        "hours > 0 and hours <= 24": [],
        "wait >= 0": [],
    }


def test_a_common_value_is_no_bound_unless_it_is_round(rng):
    miles = rng.choice([187, 733, 1416, 2586, 4983], N, p=[0.3, 0.3, 0.3, 0.098, 0.002])
    assert found({"miles": miles}, ["range"]) == {"miles >= 0": []}


def test_years_have_no_upper_bound(rng):
    assert found({"year": rng.integers(2015, 2025, N)}, ["range"]) == {"year >= 2015": []}


def test_orderings_are_reduced_and_not_explained_by_ranges(rng):
    low = rng.normal(0, 10, N)
    middle = low + rng.exponential(2, N)
    high = middle + rng.exponential(2, N)
    low[11] = 500
    columns = {"high": high, "low": low, "middle": middle, "far": rng.normal(1000, 10, N)}
    assert found(columns, ["ordering"]) == {"low <= middle": [11], "middle <= high": []}


def test_dates_are_ordered_and_their_difference_is_found(rng):
    start = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 200, N), "D")
    nights = rng.integers(1, 30, N)
    stays = {"start": start, "end": start + pd.to_timedelta(nights, "D")}
    assert found(stays, ["ordering"]) == {"start < end": []}
    assert found(stays | {"nights": nights}, ["ordering", "sum"]) == {"days(end - start) == nights": []}


@pytest.mark.parametrize(("n_parts", "n_others", "gaps"), [(1, 2, 0), (2, 30, 0.2), (8, 0, 0.05), (6, 40, 0.02)])
def test_a_sum_with_errors_and_gaps_needs_its_tolerance(rng, n_parts, n_others, gaps):
    parts = [f"p{i}" for i in range(n_parts)]
    frame = amounts(rng, parts + [f"x{i}" for i in range(n_others)])
    frame["total"] = frame[parts].sum(axis=1).round(2)
    wrong = rng.random(N) < 0.05
    frame.loc[wrong, "total"] *= 10
    frame = frame[rng.permutation(frame.columns)].mask(rng.random(frame.shape) < gaps)
    ((text, rows),) = found(frame, EQUATIONS, 0.07).items()
    assert Constraints(text).entails(" + ".join(parts) + " == total")
    assert n_parts == 1 or text.endswith("== total")
    assert rows == np.flatnonzero(wrong & frame[[*parts, "total"]].notna().all(axis=1)).tolist()
    assert not found(frame, EQUATIONS)


def test_nested_sums_give_the_shortest_basis_and_no_orderings(rng):
    frame = amounts(rng, "abcde").eval("sub = a + b + c").eval("total = sub + d + e").round(2)
    assert set(found(frame, ["sum", "ordering"])) == {"a + b + c == sub", "d + e + sub == total"}


def test_a_part_that_is_nearly_always_zero_is_in_the_sum_only_if_it_belongs(rng):
    frame = amounts(rng, ["a", "b", "rare", "unrelated"])
    frame.loc[8:, "rare"] = frame.loc[: N - 9, "unrelated"] = 0
    frame["total"] = (frame.a + frame.b + frame.rare).round(2)
    assert found(frame, EQUATIONS) == {"a + b + rare == total": []}


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_rounding_of_floats_breaks_no_equation(rng, dtype):
    frame = amounts(rng, ["price", "fee"]).assign(count=rng.integers(1, 9, N))
    frame = frame.eval("net = price * count").eval("gross = net + fee").round(2).astype(dtype)
    assert found(frame, EQUATIONS) == {"fee + net == gross": [], "price * count == net": []}


@pytest.mark.parametrize("n", [12, 60, 3000])
def test_independent_columns_are_unrelated(rng, n):
    shapes = [
        lambda: rng.normal(rng.uniform(0, 8), 1, n),
        lambda: rng.lognormal(rng.uniform(0, 5), 1, n).round(),
        lambda: rng.poisson(rng.uniform(0.1, 3), n),
        lambda: rng.integers(1, 4, n),
        lambda: (rng.random(n) < 0.003) * rng.integers(2, 50, n),
        lambda: np.where(rng.random(n) < 0.003, 3, 7),
        lambda: np.where(rng.random(n) < 0.9, np.nan, rng.integers(0, 5, n)),
    ]
    assert not found({f"x{i}": shapes[i % 7]() for i in range(35)}, ["ordering", *EQUATIONS], 0.05)

"""What inference makes of numbers and dates, and how they come back."""

import datetime

import numpy as np
import pandas as pd
import pytest
import table_frames

from psddlogic import Constraints, learn, load
from psddlogic.columns import density, histogram
from psddlogic.errors import DataError, DataWarning, InvalidRowsError, RuleError
from psddlogic.tables.io.source import open_file, open_table
from psddlogic.tables.row_values import fill, python_value, read_values, to_frame

RNG = np.random.default_rng(0)
WHOLE, REAL = RNG.integers(2, 90, 300), RNG.normal(size=300)
TIMES = pd.to_datetime(RNG.integers(1_600_000_000, 1_700_000_000, 300), unit="s")
COLUMNS = {
    "whole": (WHOLE, 1),
    "fives": (WHOLE * 5, 5),
    "too few to show a step": (np.array([0, 50, 100] * 100), 1),
    "cents": (WHOLE / 100, 0.01),
    "computed": (WHOLE * 0.1 + 0.2, 0.1),
    "real": (REAL, 0),
    "mostly zero": (np.maximum(REAL, 0), 0),
    "short": (REAL.astype("f4"), 0),
    "short tenths": ((WHOLE / 10).astype("f4"), 0.1),
    "heavy tail": (RNG.pareto(0.1, 300), 0),
    "tiny": (REAL * 1e-200, 0),
    "constant": (np.full(300, np.pi), 0),
    "one row": (np.array([7]), 1),
    "nearly all missing": (pd.array([None] * 299 + [7], "Int64"), 1),
    "days": (TIMES.date, 86_400),
    "seconds": (TIMES, 1),
    "quarters": (TIMES.floor("15min"), 900),
    "microseconds": (TIMES + pd.to_timedelta(WHOLE, unit="us"), 1e-6),
    "zoned": (TIMES.tz_localize("UTC").tz_convert("America/New_York"), 1),
}


def schema_of(data, rules=(), bins=16, **how):
    known = Constraints(rules)._compiled.schema
    return table_frames.schema_of(open_table(data, known), known, most_bins=lambda *_: bins, **how).schema


@pytest.mark.parametrize("name", COLUMNS)
def test_values_come_back_in_their_type_precision_range_and_state(name):
    cells, step = COLUMNS[name]
    frame = pd.DataFrame({"x": cells})
    schema = schema_of(frame)
    (column,) = schema.columns
    assert column.density.step == step and len(column.states) <= 16
    values, unreadable = read_values(open_table(frame), schema)
    (states,), numbers = values.states, values.numbers[0]
    assert not unreadable.any() and np.isfinite(density.log_within(column, states, numbers)).all()
    assert set(states) - {-1} == set(range(len(column.states)))
    values.numbers[0] = density.draw_numbers(column, states, np.random.default_rng(1).random(values.n))
    drawn = to_frame(values, schema)
    assert drawn["x"].dtype == frame["x"].dtype
    assert drawn["x"].min() >= frame["x"].min() or drawn["x"].min() == pytest.approx(frame["x"].min())
    assert drawn["x"].max() <= frame["x"].max() or drawn["x"].max() == pytest.approx(frame["x"].max())
    assert (read_values(open_table(drawn), schema)[0].states[0] == states).all()
    assert schema_of(pd.concat([frame, drawn])).columns[0].density.step == step
    last, greatest = np.full(3, len(column.cuts)), column.density.range[1]
    beyond = density.nearest_numbers(column, last, greatest + max(step, greatest) * np.array([1, 10, 100]))
    assert (np.diff(density.log_within(column, last, beyond)) < 0).all()


@pytest.mark.parametrize("most_values", [1 << 16, 200])
def test_order_batches_and_counts_make_no_difference(most_values, monkeypatch, tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr(histogram, "MOST_VALUES", most_values)
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"x": np.where(rng.random(900) < 0.2, 0.987654321, rng.lognormal(size=900))})
    frame["n"] = np.sort(rng.poisson(1, 900))
    frame["day"] = pd.to_datetime(rng.integers(18_000, 19_000, 900), unit="D").strftime("%d/%m/%Y")
    expected = schema_of(frame)
    assert expected.columns[0].density.edges.count(0.987654321) == 2
    frame.to_csv(tmp_path / "rows.csv", index=False)
    counted = frame.value_counts().reset_index()
    assert schema_of(counted, columns=list(frame), counts=counted["count"].to_numpy(float)) == expected
    for data in frame[::-1], tmp_path / "rows.csv", dask.from_pandas(frame, npartitions=4):
        assert schema_of(data) == expected


def test_times_in_text_keep_their_offset():
    table = open_table({"x": ["2020-01-01T09:30-05:00", "2020-01-03T10:00-05:00"]})
    schema = schema_of(table)
    assert str(to_frame(read_values(table, schema)[0], schema)["x"][0]) == "2020-01-01 09:30:00-05:00"


def test_bins_keep_heavy_values_apart_and_divide_a_long_tail():
    gains = np.concatenate([np.zeros(9_000), np.full(300, 5_000), RNG.lognormal(8, 1, 700).round()])
    (column,) = schema_of({"x": gains}).columns
    states = density.states_of_numbers(column, gains)
    assert len(column.states) == 16 and np.bincount(states)[states[[0, 9_000]]].tolist() == [9_000, 300]
    assert np.bincount(states[9_300:]).max() < 120 and column.cuts[-1].number > np.quantile(gains[9_300:], 0.98)


def test_bins_leave_no_sliver_beside_a_rule_s_threshold():
    (column,) = schema_of({"x": [1, 2, 3, 4] * 5}, "x > 2 or x <= 2").columns
    assert column.texts == ("(-inf, 2)", "2", "(2, 4)", "[4, inf)")


def test_a_wide_gap_gets_next_to_no_draws():
    (column,) = schema_of({"x": np.append(REAL, REAL + 1_000)}, bins=1).columns
    drawn = density.draw_numbers(column, np.zeros(5_000, int), np.linspace(0, 1, 5_000))
    assert ((drawn > 10) & (drawn < 990)).mean() < 1e-3


def test_identifiers_are_told_from_quantities():
    frame = pd.DataFrame({"userId": [90, 4, 1_700], "paid": [90, 4, 1_700], "shop_id": [4, 4, 9]})
    with pytest.warns(DataWarning, match="1 column: 'userId'"):
        assert schema_of(frame).names == ("paid", "shop_id")


def test_cells_that_cannot_be_modelled_are_named():
    with pytest.raises(InvalidRowsError, match=r"row 300 .* 'tall', which is not a finite number"):
        learn({"x": [*WHOLE, "tall"]})
    with pytest.raises(InvalidRowsError, match=r"row 1 .* -inf, which is not a finite number"):
        learn({"x": [1.5, -np.inf]})
    with pytest.raises(DataError, match="too long to model"):
        learn({"x": WHOLE + 2**60}, "number(x)")


def test_cells_are_filled_in_the_file_s_own_spelling(tmp_path):
    (tmp_path / "t.csv").write_text("fee;day;plan\n1,25;31.12.2020;a\n3,00;02.01.2021;b\n;;b\n2,75;;a\n")
    table = open_file(tmp_path / "t.csv")
    schema, (batch,) = schema_of(table), table.batches()
    before, after = read_values(batch, schema)[0], read_values(batch, schema)[0]
    after.put(np.array([2]), before.take(np.array([1])))
    filled, n_cells = fill(batch, schema, before, after)
    assert n_cells == 2 and [filled.values(name, [2])[0] for name in schema.names] == ["3,00", "02.01.2021", "b"]
    assert python_value(schema.columns[1], after.numbers[1][2]) == datetime.datetime(2021, 1, 2)


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("rule", [(), "age > 30 -> old", "2 * age > 60 -> old", "integer(age) and (age >= 31 -> old)"])
def test_a_binned_column_keeps_its_bins_and_is_compared_at_their_edges(rule, as_text, tmp_path):
    bins = pd.Series(pd.cut(WHOLE, [0, 17, 30, 100]))
    frame = pd.DataFrame({"age": bins.astype(str) if as_text else bins, "old": WHOLE > 30})
    learn(frame, rule).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert set(model.sample(300, seed=0)["age"]) == set(frame["age"])
    assert model.probability("age > 17") == pytest.approx((WHOLE > 17).mean(), abs=0.02)
    middle = model.probability({"age": frame["age"][(WHOLE > 17) & (WHOLE <= 30)].iloc[0]})
    assert model.condition("age <= 30").probability("age > 17") == pytest.approx(
        middle / model.probability("age <= 30")
    )
    with pytest.raises(RuleError, match=r"splits its bin \(17, 30\]"):
        model.probability("age > 20")
    if rule:
        assert (model.log_prob({"age": [45, 200], "old": [False, False]}) == -np.inf).all()


def test_rules_that_look_inside_a_bin_are_refused():
    frame = pd.DataFrame({"age": pd.cut(WHOLE, [0, 30, 100]), "limit": 120})
    with pytest.raises(RuleError, match=r"splits its bin \(0, 30\]"):
        learn(frame, "age >= 30 or age < 30")
    with pytest.raises(DataError, match="'age' holds bins"):
        learn(frame, "age < limit")

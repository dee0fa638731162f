"""The values of cells that rules across columns need: numbers, codes, dates and patterns, read and written."""

import datetime as dt
import random
import re
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from psddlogic import ArgumentError, Constraints, DataError, RuleError, read_table
from psddlogic.arrays import ROUNDING, UNKNOWN
from psddlogic.cli.main import main
from psddlogic.columns import patterns
from psddlogic.columns.column import Column, Cut
from psddlogic.columns.dates import DateSpelling, read_dates
from psddlogic.columns.kinds.text import TextKind
from psddlogic.columns.patterns import pattern_states
from psddlogic.columns.values import state_of, value_of
from psddlogic.logic.schema import Schema
from psddlogic.tables.conversion import as_table
from psddlogic.tables.editing import edit
from psddlogic.tables.encoding import encode_pieces
from psddlogic.tables.io import spreadsheet
from psddlogic.tables.io.source import open_table
from psddlogic.tables.values import Values, require_one_scale, value_text

NAN = np.nan
NUMBER, WHOLE = Column("x", "numeric"), Column("x", "numeric", integer=True)
DATE, ORDERED = Column("x", "numeric", scale="date"), Column("x", "numeric", scale="ordered")


def seconds(*parts):
    return dt.datetime(*parts, tzinfo=dt.UTC).timestamp()


def pieces(data, *columns):
    schema = Schema(columns)
    batches = open_table(data, schema, quiet=True).batches(schema.names)
    return [piece for batch in batches for piece in encode_pieces(batch, schema, schema.names)]


def numbers(data, column):
    return np.concatenate([piece.rows.values["x"].numbers for piece in pieces(data, column)])


def csv(folder, cells, separator=","):
    path = folder / "data.csv"
    path.write_text(f"x{separator}y\n" + "".join(f'"{cell}"{separator}k\n' for cell in cells))
    return path


def written(data, column, new, **more):
    """The column after its first rows are given new numbers."""
    batch = next(open_table(data, Schema((column,))).batches())
    edited = edit(batch, {}, {column: (np.arange(len(new)), Values.of(np.array(new, float), **more))})
    return edited.values("x", range(batch.n)) if batch.is_text else edited.frame()["x"]


def test_numbers_in_text_are_read_as_for_thresholds(tmp_path):
    (piece,) = pieces(csv(tmp_path, ["1,5", "1.234,25", "NA", "", "tall", "(1, 2)", "-7"], ";"), NUMBER)
    np.testing.assert_equal(piece.rows.values["x"].numbers, [1.5, 1234.25, NAN, NAN, NAN, NAN, -7])
    assert np.flatnonzero(piece.unreadable["x"]).tolist() == [4, 5]
    assert piece.take(np.array([6, 0])).rows.values["x"].numbers.tolist() == [-7, 1.5]


@pytest.mark.parametrize("cells", [[2.0, 2.5, NAN, np.inf], ["2.0", "2.5", "", "inf"], [2, Decimal("2.5"), None, 0.1]])
def test_a_fraction_is_unreadable_among_whole_numbers(cells):
    (piece,) = pieces(pd.DataFrame({"x": cells}), WHOLE)
    assert piece.unreadable["x"].tolist() == [False, True, False, True]
    np.testing.assert_equal(piece.rows.values["x"].numbers, [2, NAN, NAN, NAN])
    assert "not a whole number" in next(piece.encoded().faults(1))


@pytest.mark.parametrize("kind", [int, str, Decimal])
def test_long_whole_numbers_stay_exact(kind):
    (piece,) = pieces(pd.DataFrame({"x": [kind(3), kind(2**60 + 1)]}), NUMBER)
    assert piece.take(np.array([1])).rows.values["x"].fraction(0) == 2**60 + 1


def test_short_floats_allow_for_their_own_rounding():
    values = pieces(pd.DataFrame({"x": np.float32([0.1, 0.2, 0.3])}), NUMBER)[0].rows.values["x"]
    assert 0 < abs(values.numbers @ [1, 1, -1]) <= ROUNDING * values.magnitudes.sum() < 1e-6
    assert values.fraction(0) == Fraction(1, 10)


def test_truth_values_are_zero_and_one():
    found = numbers({"x": ["yes", "no", None, "perhaps"]}, Column("x", blank=True))
    np.testing.assert_equal(found, [1, 0, NAN, NAN])


@pytest.mark.parametrize(
    ("left", "right", "equal"),
    [
        ([1, 2, 3], [1.0, 2.5, 3.0], [True, False, True]),
        ([2**60, 2**60 + 1], [2.0**60, 2.0**60], [True, False]),
        (np.float32([0.1, 0.2]), [0.1, 0.3], [True, False]),
        ([1, 7, 1.5], ["1", "007", "1.50"], [True, False, True]),
        (["NL", "de ", "fr", "Aa"], ["nl", "DE", "be", "aa"], [True, True, False, False]),
        ([True, False, True], ["TRUE", 0, "false"], [True, True, False]),
        (
            ["0", "1E3", "2E1", "1e3", "1e-05"],
            ["NO", "10E2", "20", "1E3", "0.00001"],
            [False, False, False, True, True],
        ),
        (
            [0.1 + 0.2, 1 - 2**-53, 1 + 1e-14, 2.0**52, NAN],
            [0.3, 1, 1, 2.0**52 + 1, NAN],
            [True, True, False, False, False],
        ),
        ([0.1 + 0.2, 1 - 2**-53, 1 + 1e-14, 2.0**52], ["0.3", "1", "1", str(2**52 + 1)], [True, True, False, False]),
        (["2020-01-31 00:00:00", "2020-01-31 00:00:01"], ["2020-01-31", dt.date(2020, 1, 31)], [True, False]),
        (
            ["2020-01-31T10:00Z"] * 3,
            ["2020-01-31T11:00+01:00", "2020-01-31T10:00+01:00", "2020-01-31T10:00"],
            [True, False, False],
        ),
        (pd.to_datetime([1, 2]), ["1970-01-01T00:00:00.000000001"] * 2, [True, False]),
    ],
)
def test_equal_values_share_a_code(left, right, equal):
    named = ("Aa", "aa", "unused") if "Aa" in list(left) else ()
    columns = Column("a", "categorical", named), Column("b", "categorical", named)
    values = pieces(pd.DataFrame({"a": left, "b": right}), *columns)[0].rows.values
    assert (values["a"].numbers == values["b"].numbers).tolist() == equal
    assert [values["a"].texts[Schema(columns).codes[text]] for text in named] == list(named)


def test_a_code_is_written_in_the_type_of_its_new_column():
    a, b = Column("a", "categorical"), Column("b", "categorical")
    batch = as_table(pd.DataFrame({"a": [1, 2, 3], "b": ["8", "9", None]}))
    values = pieces(batch, a, b)[0].rows.values
    frame = edit(batch, {}, {a: (np.arange(3), values["b"]), b: (np.arange(3), values["a"])}).frame()
    assert (str(frame["a"].dtype), frame["a"].tolist()[:2], frame["b"].tolist()) == ("Int64", [8, 9], ["1", "2", "3"])
    assert value_text(b, values["b"], values["b"].numbers[0]) == '"8"'


SPELLINGS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d-%b-%Y", "%Y/%m/%d", "%Y%m%d"]
SPELLINGS += ["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%Y-%m-%d %H:%M:%S.%f"]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_dates_are_read_and_written_as_strftime_spells_them(spelling, tmp_path):
    rng = random.Random(1)
    times = (dt.datetime(1930, 1, 1) + dt.timedelta(seconds=rng.uniform(0, 4e9)) for _ in range(100))
    texts = ["", *(time.strftime(spelling) for time in times)]
    expected = [NAN, *(dt.datetime.strptime(text, spelling).replace(tzinfo=dt.UTC).timestamp() for text in texts[1:])]
    np.testing.assert_allclose(numbers(csv(tmp_path, texts), DATE), expected, rtol=0, atol=5e-7)
    assert written(csv(tmp_path, texts), DATE, expected[::-1]) == [text or None for text in texts[::-1]]


@pytest.mark.parametrize(
    "text", ["2021-02-29", "13/13/2020", "2020", "2020-12", "today", "1/2-2020", "2020-01-01 25:00"]
)
def test_what_is_no_date_is_unreadable(text):
    assert pieces({"x": ["2020-01-31", text, "NA"]}, DATE)[0].unreadable["x"].tolist() == [False, True, False]


@pytest.mark.parametrize("cells_in_batch", [2, 4, 100])
def test_the_order_of_day_and_month_does_not_depend_on_batches(cells_in_batch, tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheet, "LIST_BATCH_CELLS", cells_in_batch)
    assert numbers(csv(tmp_path, ["1/2/2020", "3/3/2020", "1/13/2020"]), DATE)[0] == seconds(2020, 1, 2)
    assert numbers(csv(tmp_path, ["13/1/2020", "3/3/2020", "1/2/2020"]), DATE)[2] == seconds(2020, 2, 1)
    assert numbers(csv(tmp_path, ["20200101", "2020-01-02", "2020-01-03"]), ORDERED)[0] == seconds(2020, 1, 1)
    with pytest.raises(DataError, match=r"line 4.*could be swapped.*%d/%m/%Y.*%m/%d/%Y.*day_first"):
        numbers(csv(tmp_path, ["3/3/2020", "2020-12-31", "1/2/2020"]), DATE)
    mixed = csv(tmp_path, ["13/1/2020", "1/2/2020", "1/13/2020"])
    with pytest.raises(DataError, match=r"line 2.*other dates have the month first"):
        numbers(mixed, DATE)
    found = numbers(read_table(mixed, day_first=False), DATE)
    np.testing.assert_equal(found, [NAN, seconds(2020, 1, 2), seconds(2020, 1, 13)])


def test_a_century_is_not_guessed_and_the_option_is_checked(tmp_path):
    with pytest.raises(DataError, match="year of two digits"):
        numbers({"x": ["31-Dec-50"]}, DATE)
    with pytest.raises(ArgumentError, match="day_first"):
        read_table(csv(tmp_path, ["1"]), day_first="no")


DAYS = [dt.date(1969, 12, 31), None, dt.date(2020, 2, 29)]
TYPED = {
    "objects": lambda: pd.DataFrame({"x": DAYS}),
    "pandas": lambda: pd.DataFrame({"x": pd.to_datetime(DAYS)}),
    "zoned": lambda: pd.DataFrame({"x": pd.to_datetime(DAYS).tz_localize("Asia/Tokyo")}),
    "category": lambda: pd.DataFrame({"x": pd.Categorical(pd.to_datetime(DAYS))}),
    "pandas arrow": lambda: pd.DataFrame({"x": pd.array(DAYS, pd.ArrowDtype(pa.date32()))}),
    "date64": lambda: pa.table({"x": pa.array(DAYS, pa.date64())}),
    "polars": lambda: pl.DataFrame({"x": DAYS}),
    "polars ns": lambda: pl.DataFrame({"x": DAYS}).cast(pl.Datetime("ns")),
    "numpy": lambda: {"x": np.array(DAYS, "M8[D]")},
}


@pytest.mark.parametrize("form", TYPED)
@pytest.mark.parametrize("column", [DATE, ORDERED])
def test_date_types(form, column):
    (piece,) = pieces(TYPED[form](), column)
    np.testing.assert_equal(piece.rows.values["x"].numbers, [-86_400, NAN, seconds(2020, 2, 29)])
    assert str(piece.columns["x"].shown(np.array([2]))[0]).startswith("2020-02-29")
    for new in (seconds(2001, 2, 3), seconds(2001, 2, 3, 4, 5, 6)):
        series = written(TYPED[form](), column, [NAN, new])
        np.testing.assert_equal(numbers(series.to_frame(), column), [NAN, new, seconds(2020, 2, 29)])
        if not new % 86_400 and form != "category":
            assert series.dtype == as_table(TYPED[form]()).frame()["x"].dtype


def test_zoned_times_keep_their_wall_clock_and_offset():
    times = pd.to_datetime(["2020-10-25 00:30Z", "2020-10-25 01:30Z"]).tz_convert("Europe/Paris")
    for cells in (times, [time.isoformat() for time in times]):
        values = pieces(frame := pd.DataFrame({"x": cells}), DATE)[0].rows.values["x"]
        assert values.numbers.tolist() == [seconds(2020, 10, 25, 2, 30)] * 2
        assert values.offsets.tolist() == [7200, 3600]
        assert written(frame, DATE, values.numbers, offsets=values.offsets[::-1]).tolist() == list(cells[::-1])


def test_a_spelling_widens_to_keep_the_time():
    assert DateSpelling(["1/13/2020"], False).text(seconds(2021, 3, 4, 5, 6)) == "3/4/2021 05:06:00"
    assert read_dates(["Thu, 31st Dec 2020 9:05 pm"]).day_first[0] == seconds(2020, 12, 31, 21, 5)


def test_the_states_of_dates_are_shown_as_dates_and_read_back():
    day = seconds(2020, 1, 1)
    column = Column("x", "numeric", cuts=(Cut(day, False), Cut(day, True)), scale="date")
    shown = [value_of(column, state) for state in range(3)]
    assert shown == ["(-inf, 2020-01-01)", dt.date(2020, 1, 1), "(2020-01-01, inf)"]
    assert [state_of(column, value) for value in shown] == [0, 1, 2]


def test_dates_and_numbers_cannot_be_compared():
    columns = [Column(name, "numeric", scale="ordered") for name in "abc"]
    values = pieces({"a": ["2020-01-01"], "b": ["12"], "c": [None]}, *columns)[0].rows.values
    require_one_scale({name: values[name] for name in "ac"})
    assert value_text(columns[0], values["a"], values["a"].numbers[0]) == "2020-01-01"
    with pytest.raises(DataError, match="'a' holds dates and column 'b' holds numbers"):
        require_one_scale(values)


@pytest.mark.parametrize(
    ("cells", "new", "dtype", "expected"),
    [
        (pd.array([1, 2], "int8"), 5, "int8", [5, 2]),
        (pd.array([1, 2], "int8"), 500, "int64", [500, 2]),
        ([1, 2], 2.5, "float64", [2.5, 2]),
        ([1, 2**60 + 1], 2.5, "object", [2.5, 2**60 + 1]),
        (np.float32([1, 0.5]), 0.25, "float32", [0.25, 0.5]),
        (np.float32([1, 0.1]), 2**24 + 1, "float64", [2**24 + 1, 0.1]),
        ([Decimal(1), Decimal(2)], 0.1, "object", [Decimal("0.1"), 2]),
    ],
)
def test_a_number_keeps_the_type_or_widens_it(cells, new, dtype, expected):
    series = written(pd.DataFrame({"x": cells}, index=[7, 7]), NUMBER, [new])
    assert (str(series.dtype), series.tolist()) == (dtype, expected)


def test_a_number_is_spelt_as_its_column_spells_them(tmp_path):
    assert written(csv(tmp_path, ["1,5", "2", "3"], ";"), NUMBER, [0.125, 4, NAN]) == ["0,125", "4", None]
    assert written(csv(tmp_path, ["1.50", "2.25", "3.00"]), NUMBER, [7, 0.5, 1e-5]) == ["7.00", "0.50", "0.00001"]
    assert written(csv(tmp_path, ["1", "2"], ";"), NUMBER, [1.125]) == ["1.1250", "2"]


def test_states_and_values_can_change_one_column_together(tmp_path):
    batch = next(open_table(csv(tmp_path, ["1", "2", "3"])).batches())
    edits = {NUMBER: (np.array([0, 2]), np.array([UNKNOWN, UNKNOWN]))}
    edited = edit(batch, edits, {NUMBER: (np.array([1, 2]), Values.of(np.array([8.0, 9.0])))})
    assert edited.values("x", range(3)) == [None, "8", "9"]


def states(data, op, text):
    return pattern_states(next(open_table(data).batches()).cells(0), op, text, TextKind()).tolist()


@pytest.mark.parametrize("many", [0, 10**6])
def test_a_pattern_matches_the_whole_cell(many, monkeypatch):
    monkeypatch.setattr(patterns, "_MANY_TEXTS", many)
    rng = random.Random(2)
    texts = ["a" + "".join(rng.choices("abé1 \n", k=rng.randrange(4))) for _ in range(300)]
    for pattern in ("a|ab", "a.", "(?i)A[B1]*", "a[^b]+"):
        assert states({"x": texts}, "matches", pattern) == [bool(re.fullmatch(pattern, text.strip())) for text in texts]
    assert states({"x": ["a" * 5000 + "!"]}, "matches", "(a+)+") == [0]


def test_numbers_match_as_they_are_written(tmp_path, capfd):
    assert states(csv(tmp_path, [" 0123", "123", ""]), "matches", r"\d{4}") == [1, 0, UNKNOWN]
    assert states(pd.DataFrame({"x": [1234.0, 12.5, NAN]}), "matches", r"\d{4}") == [1, 0, UNKNOWN]
    with pytest.raises(RuleError, match="not a valid pattern"):
        states({"x": ["a"]}, "matches", "(")
    assert not capfd.readouterr().err


@pytest.mark.parametrize("make", [pd.DataFrame, pa.table, pl.DataFrame, lambda data: pa.table(data).to_pandas()])
def test_has_tests_one_item_of_a_list(make):
    assert states(make({"x": [["cough", "Fever"], ["hay fever", None], [], None]}), "has", "fever") == [
        1,
        0,
        0,
        UNKNOWN,
    ]
    assert states(make({"x": [[1, 2], [12]]}), "has", "2") == [1, 0]


def test_has_splits_text():
    cells = ["a fever", "a,fever", "fever;b", "a|fever|b", "['a', 'fever']", "fevers", " "]
    assert states({"x": cells}, "has", "fever") == [1, 1, 1, 1, 1, 0, UNKNOWN]
    assert states({"x": ["a; sore throat", "sore; throat"]}, "has", "sore throat") == [1, 0]


@pytest.mark.parametrize("suffix", [".csv", ".parquet", None])
def test_a_missing_column_could_be_a_value_without_quotes(suffix, tmp_path):
    data = pd.DataFrame({"status": ["a"], "marries": ["b"]})
    if suffix:
        getattr(data, f"to_{suffix[1:]}")(data := tmp_path / f"data{suffix}", index=False)
    with pytest.raises(DataError, match=r"""Did you mean 'marries'\? If married is a value.*"married"\."""):
        pieces(data, Column("status", "categorical"), Column("married", "categorical"))
    with pytest.raises(DataError) as error:
        pieces(data, Column("married"))
    assert "quotes" not in str(error.value)


@pytest.mark.parametrize(
    "odd", ["", "NA", "2020-01-01 10", "0000-01-01", "2020-02-30", "2020-01-01T10:00Z", "1 Jan 2020"]
)
def test_one_odd_cell_in_a_long_file_does_not_change_the_others(odd, tmp_path):
    start = dt.datetime(1969, 12, 31, 23)
    texts = [str(start + dt.timedelta(seconds=step * 1.25)) for step in range(6000)]
    found = numbers(csv(tmp_path, [*texts, odd]), DATE)
    np.testing.assert_equal(found, [*(np.arange(6000) * 1.25 - 3600), *numbers({"x": [odd]}, DATE)])


@pytest.mark.parametrize(("flag", "status"), [("--day-first", 0), ("--month-first", 1), ("--all", 2)])
def test_the_command_takes_the_order_of_day_and_month(flag, status, tmp_path):
    (rules := tmp_path / "rules.txt").write_text("x >= 2020-02-01")
    assert main(["check", str(rules), str(csv(tmp_path, ["01/02/2020"])), flag]) == status


def test_a_subtraction_without_spaces_gets_a_hint():
    with pytest.raises(DataError, match="put a space on each side of the minus"):
        Constraints("end-start > 3").check({"end": [1], "start": [0]})


def test_a_country_code_is_no_truth_value():
    rules = Constraints(["a == b", 'b in {"NO", "SE"}'])
    assert not rules.check({"a": ["0"], "b": ["NO"]}).ok
    assert rules.repair({"a": ["0", "SE"], "b": ["NO", "SE"]}, locked=["b"]).data["a"].tolist() == ["NO", "SE"]
    assert rules.repair({"a": ["0"], "b": ["SE"]}, locked=["a"]).unrepaired == [0]


@pytest.mark.parametrize("rule", ["boolean(a, b)", 'b in {"yes", "no"}'])
def test_yes_is_true_where_the_rules_show_it(rule):
    rules = Constraints(["a == b", rule])
    assert rules.check({"a": [True, False], "b": ["yes", "no"]}).ok
    assert not rules.check({"a": [True], "b": ["no"]}).ok


def test_dates_in_other_spellings_are_equal_once_declared():
    assert Constraints("days(a - b) == 0").check({"a": ["31/01/2020"], "b": ["2020-01-31"]}).ok


@pytest.mark.parametrize(
    "cells", [[dt.time(9), dt.time(17)], ["09:00", "17:00"], np.array([1, 2], "m8[h]"), ["1 days 02:00:00", "0:05:00"]]
)
def test_times_and_durations_are_put_in_order_and_are_no_numbers(cells):
    assert Constraints("a <= b").check({"a": cells, "b": cells[::-1]}).n_invalid == 1
    with pytest.raises(DataError, match="take 'a' for a number"):
        Constraints("a <= 12").repair({"a": cells})


def test_a_fraction_among_integers_makes_floats():
    series = Constraints("3 * c == 1").repair({"c": [5]}).data["c"]
    assert (series.dtype, series.tolist()) == (float, [1 / 3])


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (pd.to_datetime(["2020-03-28 02:30"]), pd.to_datetime(["2020-01-01"]).tz_localize("Europe/Amsterdam")),
        (["9999-12-31"], ["2020-01-01"]),
        ([dt.date.max], [dt.date(2020, 1, 1)]),
    ],
)
def test_a_date_that_does_not_exist_is_never_written(a, b):
    table = pd.DataFrame({"a": a, "b": b})
    repair = Constraints("days(b - a) == 1").repair(table, locked=["a"])
    is_skipped_hour = table["b"].dtype.kind == "M"
    assert repair.changes["allowed"].tolist() == ["2020-03-29T02:30:00"] * is_skipped_hour
    assert repair.data["b"].isna().all() == repair.ok == is_skipped_hour
    required = Constraints("required(b) and days(b - a) == 1").repair(table, locked=["a"])
    assert required.unrepaired == [0] and required.data.equals(table)

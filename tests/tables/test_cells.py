"""What cells mean, in every form of table that is held in memory."""

import datetime
import math
import pickle
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from table_frames import whole_frame

from psddlogic.columns.column import OTHER, Column, Cut
from psddlogic.columns.values import state_of, value_of
from psddlogic.errors import DataError
from psddlogic.logic.schema import Schema
from psddlogic.tables.encoding import decode, encode, encode_pieces
from psddlogic.tables.io.source import open_table

TAKEN = Column("taken")
MAJOR = Column("major", "categorical", ("CS", "Maths"))
AGE = Column("age", "numeric", cuts=(Cut(18, False), Cut(65, False), Cut(65, True)))
SCHEMA = Schema((TAKEN, MAJOR, AGE))


def read(data, schema, **options):
    rows = encode(open_table(data, **options), schema)
    return [schema.unpack(rows, index).tolist() for index in range(len(schema.columns))]


def unreadable(data, schema, **options):
    (piece,) = encode_pieces(open_table(data, **options), schema)
    return {name: np.flatnonzero(flags).tolist() for name, flags in piece.unreadable.items()}


def read_column(column, cells):
    return read(pd.DataFrame({column.name: cells}), Schema((column,)))[0]


COLUMNS = {"age": [17, None, 65, 70], "taken": [True, False, None, True], "major": ["Art", "CS", "Maths", None]}
DICTS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
FORMS = {
    "pandas": lambda: pd.DataFrame(COLUMNS, index=[9, 9, 3, 1]),
    "objects": lambda: pd.DataFrame(COLUMNS, dtype=object),
    "nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "arrow-backed": lambda: pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda: pd.DataFrame(COLUMNS).astype("category"),
    "sparse": lambda: pd.DataFrame(COLUMNS).astype({"age": "Sparse[float]"}),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars categories": lambda: pl.DataFrame(COLUMNS).cast({"major": pl.Categorical}).lazy(),
    "arrow": lambda: pa.table(COLUMNS),
    "arrow slices": lambda: pa.concat_tables([pa.table(COLUMNS)] * 2).combine_chunks().slice(4),
    "arrow chunks": lambda: pa.Table.from_batches(pa.table(COLUMNS).to_batches(max_chunksize=3)),
    "record batch": lambda: pa.record_batch(COLUMNS),
    "dicts": lambda: DICTS,
    "sparse dicts": lambda: [{k: v for k, v in row.items() if v is not None} for row in DICTS],
    "dict of lists": lambda: COLUMNS,
    "lists": lambda: [[row[name] for name in SCHEMA.names] for row in DICTS],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_table_reads_alike(form):
    expected = [[1, 0, -1, 1], [2, 0, 1, -1], [0, -1, 2, 3]]
    assert read(FORMS[form](), SCHEMA, order=SCHEMA.names) == expected
    table = pickle.loads(pickle.dumps(open_table(FORMS[form](), order=SCHEMA.names)))
    assert read(whole_frame(table), SCHEMA) == expected
    assert table.values("age", [2, 1]) == [65, None]


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.int64, ">i4", np.float32, float, object, str])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("masked", [False, True])
def test_arrays_of_every_type_and_layout(dtype, order, masked):
    rng = np.random.default_rng(0)
    bits, mask = rng.integers(0, 2, (700, 3)), masked & (rng.random((700, 3)) < 0.3)
    array = bits.astype(dtype, order=order)
    data = np.ma.masked_array(array, mask) if masked else array
    rows = encode(open_table(data, order="abc"), Schema.boolean("cab"))
    assert (rows.to_bits() == np.where(mask, -1, bits)[:, [2, 0, 1]]).all()
    assert not rows.literals[:, 11:].any()


def test_a_frame_that_wraps_an_array_row_by_row():
    bits = np.random.default_rng(0).integers(0, 2, (50, 3))
    frame = pd.DataFrame(bits, columns=list("abc"), copy=False)
    assert read(frame, Schema.boolean("ca")) == bits.T[[2, 0]].tolist()


def test_what_a_mask_hides_is_never_read():
    data = np.ma.masked_equal([[1, -999], [-999, 0]], -999)
    assert read(data, Schema.boolean("ab"), order="ab") == [[1, -1], [-1, 0]]


def test_arrays_need_a_stated_order_of_the_right_length():
    with pytest.raises(DataError, match="have no names"):
        open_table(np.zeros((2, 2)))
    with pytest.raises(DataError, match="Expected 3 columns"):
        open_table(np.zeros((2, 2)), order="abc")
    assert open_table(np.zeros((2, 2)), numbered=True).names == ("x1", "x2")


@pytest.mark.parametrize(
    "data", [None, 3, np.zeros(3), [1, 0], {"a": 1}, pd.Series([1]), pl.Series([1]), [[1], [1, 0]], {"a": [1], "b": []}]
)
def test_other_things_are_not_tables(data):
    with pytest.raises(DataError):
        open_table(data, numbered=True)


@pytest.mark.parametrize("data", [[], pd.DataFrame(COLUMNS)[:0], pa.table(COLUMNS)[:0]])
def test_no_rows_encode_and_decode(data):
    decoded = decode(encode(open_table(data), SCHEMA), SCHEMA)
    assert (len(decoded), tuple(decoded.columns)) == (0, SCHEMA.names)


def test_spellings_of_truth_and_of_nothing():
    assert set(read_column(TAKEN, [1, 1.0, True, "1", " 1.0 ", "1,0", "TRUE", "Yes", "y", np.True_])) == {1}
    assert set(read_column(TAKEN, [0, "0", "0.0", "false", "NO", "N", Decimal(0)])) == {0}
    assert set(read_column(TAKEN, [None, np.nan, pd.NA, pd.NaT, "", " ", "NA", "None", "n/a", "NaN"])) == {-1}


@pytest.mark.parametrize("value", [2, -1, 0.5, np.inf, "maybe", "?", [1], datetime.date(2020, 1, 1)])
def test_a_value_that_is_not_boolean_is_unreadable(value):
    assert unreadable(pd.DataFrame({"taken": [0, 1, value, value]}), Schema((TAKEN,))) == {"taken": [2, 3]}


@pytest.mark.parametrize("value", [2, -1, 256, 0.5])
def test_a_bad_value_in_an_array(value):
    assert unreadable(np.array([[0, 1], [1, value]]), Schema.boolean("ab"), order="ab") == {"b": [1]}


def test_an_unused_category_is_no_error():
    assert read_column(TAKEN, pd.Categorical(["yes", "no"], ["maybe", "no", "yes"])) == [1, 0]


def test_categories_match_exactly_first_and_then_loosely():
    column = Column("c", "categorical", ("Café", "ab", "AB", "007", "1", "NA"))
    cells = [" café ", "Cafe\u0301", "ab", "AB ", "007", "7", 7, 1, "1.0", "NA", "None", "", None]
    assert read_column(column, cells) == [0, 0, 1, 2, 3, 6, 6, 4, 4, 5, 6, -1, -1]
    assert read_column(column, [1.0, np.nan, 2.5]) == [4, -1, 6]
    with pytest.raises(DataError, match="could be any of 'ab', 'AB'"):
        read_column(column, ["Ab"])


def test_yes_and_no_as_categories():
    answer = Column("c", "categorical", ("Yes", "No"))
    assert read_column(answer, ["Y", "n", "true", 0, "maybe"]) == [0, 1, 0, 1, 2]
    assert read_column(answer, [True, False]) == [0, 1]
    assert read_column(Column("colour", "categorical", ("n", "y", "f")), ["t", "0", "1"]) == [3, 3, 3]
    assert read_column(Column("sex", "categorical", ("F",)), ["0", "no"]) == [1, 1]
    assert read_column(Column("x", "numeric", cuts=(Cut(1, False), Cut(1, True))), ["no", "yes"]) == [0, 1]


def test_other_beside_a_category_of_that_name():
    column = Column("c", "categorical", ("Red", "Other"))
    assert read_column(column, [OTHER, "Other", "OTHER", "other", "Red"]) == [2, 1, 1, 1, 0]
    assert read_column(column, ["RED", "OTHER"]) == [0, 1]


def test_emptiness_is_a_state_of_blank_columns():
    assert read_column(Column("c", blank=True), [1.0, np.nan, 0.0]) == [1, 2, 0]
    assert read_column(Column("c", blank=True), ["1", " ", "NA"]) == [1, 2, 2]
    assert read_column(Column("c", "categorical", ("a",), blank=True), ["a", None, "None"]) == [0, 2, 1]
    assert read_column(Column("c", "numeric", cuts=AGE.cuts, blank=True), [20, None]) == [1, 4]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("17,5", 17.5), ("0,125", 0.125), ("1234,567", 1234.567), ("1,234.5", 1234.5), ("1.234,5", 1234.5),
        ("1\u00a0234,5", 1234.5), ("1,234,567", 1234567), ("1.234", 1.234), ("1.75E+01", 17.5), ("\u22123", -3),
        (" +007 ", 7), ("9007199254740993", 2**53 + 1), ("9007199254740993.0", 2**53 + 1),
    ],
)  # fmt: skip
def test_spellings_of_numbers(text, number):
    assert read_column(Column("x", "numeric", cuts=(Cut(number, False), Cut(number, True))), [text]) == [1]


def test_doubtful_numbers_are_refused_unless_the_column_settles_them():
    with pytest.raises(DataError, match=r"'1,234' in row 1 .* could be a decimal mark"):
        read_column(AGE, ["20", "1,234"])
    with pytest.raises(DataError, match=r"'1\.234' in row 1 .* could be a decimal mark"):
        read_column(AGE, ["20,5", "1.234"])
    assert read_column(AGE, ["20,5", "1,234"]) == [1, 0]
    for text in ("1_000", "12 years", "1,2,3", "1,23.4"):
        assert unreadable({"age": [text, "12"]}, Schema((AGE,))) == {"age": [0]}


NEAR_LIMITS = st.builds(int.__add__, st.sampled_from([0, 2**24, 2**53, -(2**53), 2**62]), st.integers(-3, 3))


@given(
    st.lists(NEAR_LIMITS, min_size=1, max_size=8),
    st.sets(
        st.builds(Cut, NEAR_LIMITS | NEAR_LIMITS.map(lambda n: n + 0.5) | st.just(10**30), st.booleans()), min_size=1
    ),
    st.sampled_from([np.int64, np.float64, object, str]),
)
def test_numbers_compare_exactly(numbers, cuts, dtype):
    cells = np.array(numbers).astype(dtype)
    exact = [Fraction(int(cell)) for cell in cells]
    expected = [sum(x > Fraction(at) if above else x >= Fraction(at) for at, above in cuts) for x in exact]
    assert read_column(Column("x", "numeric", cuts=tuple(sorted(cuts))), cells) == expected


def test_short_floats_and_decimals_equal_the_number_that_they_show():
    tenth = Column("x", "numeric", cuts=(Cut(0.1, False), Cut(0.1, True)))
    assert read_column(tenth, np.float32([0.1, 0.2])) == read_column(tenth, [Decimal("0.1"), 1]) == [1, 2]
    assert state_of(tenth, np.float32(0.1)) == 1


def test_an_interval_must_lie_on_one_side_of_every_cut():
    assert read_column(AGE, pd.cut([1, 30], [0, 18, 65], right=False)) == [0, 1]
    assert read_column(AGE, ["(65, inf)", "[65, 65]", "[-inf, 18)"]) == [3, 2, 0]
    with pytest.raises(DataError, match="both sides of 18"):
        read_column(AGE, [pd.Interval(0, 18, "right")])


@pytest.mark.parametrize("blank", [False, True])
def test_every_state_comes_back(blank):
    columns = (
        Column("a", blank=blank),
        Column("b", labels=("N", "Y"), blank=blank),
        Column("c", "categorical", ("x", "OTHER", *map(str, range(200))), blank=blank),
        Column("d", "numeric", cuts=(Cut(-0.5, True), Cut(3, False), Cut(3, True), Cut(2**53 + 1, True)), blank=blank),
    )
    for column in columns:
        every = list(range(0 if blank else -1, len(column.states)))
        values = [value_of(column, state) for state in every]
        assert [state_of(column, value) for value in values] == every
        schema = Schema((column,))
        decoded = decode(encode(open_table({column.name: values}), schema), schema)
        assert [None if pd.isna(value) else value for value in decoded[column.name]] == values
        assert read(decoded, schema) == [every]
    assert value_of(AGE, 0) == pd.Interval(-math.inf, 18, "neither")


def test_names_match_exactly_first_and_then_loosely():
    frame = pd.DataFrame([[1, 0, 1, 0, 0]], columns=["a", "A", " Cafe\u0301 ", "x", "x"])
    assert read(frame, Schema.boolean(["A", "a", "café"])) == [[0], [1], [1]]
    with pytest.raises(DataError, match=r"Columns 4, 5 .* could each be 'x'"):
        read(frame, Schema.boolean("x"))
    with pytest.raises(DataError, match=r"no column 'Cafe'.*Did you mean"):
        read(frame, Schema.boolean(["Cafe"]))
    with pytest.raises(DataError, match="no column 'A'"):
        read(frame[["a"]], Schema.boolean("aA"))


def test_a_short_file_is_read_without_the_heavy_libraries(examples):
    script = (
        "import sys; from psddlogic.logic.schema import Schema; from psddlogic.tables.encoding import encode;"
        "from psddlogic.tables.io.source import open_table;"
        "print(encode(open_table(sys.argv[1]), Schema.boolean('LKPA')).n_bits,"
        " {'numba', 'sympy', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script, examples / "courses.csv"], capture_output=True, text=True)
    assert done.stdout == "4 set()\n"

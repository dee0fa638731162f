"""The kinds of columns that data shows."""

import numpy as np
import pandas as pd
import pytest

from psddlogic.errors import DataError
from psddlogic.logic.column import OTHER, Column, Cut
from psddlogic.logic.schema import Schema
from psddlogic.tables.encoding import decode, encode
from psddlogic.tables.inference import infer_schema
from psddlogic.tables.source import open_table, read_table


def inferred(cells, *known):
    return infer_schema(open_table(pd.DataFrame({"c": cells})), Schema(known)).columns[0]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ([0, 1], None), ([1.0, np.nan], None), ([True, False], None), (["1", "0.0", "NA"], None),
        (["TRUE", "false"], None), ([None, None], None), (["Yes", "no", "No", "No", "1"], ("No", "Yes")),
        (["Y"], ("N", "Y")), (["t", "f"], ("f", "t")), (pd.Categorical(["no", "yes"]), ("no", "yes")),
    ],
)  # fmt: skip
def test_boolean_columns_keep_their_words(cells, labels):
    column = inferred(cells)
    assert (column.kind, column.labels) == ("boolean", labels)


@pytest.mark.parametrize(
    ("cells", "categories"),
    [
        (["x10", "x2", None, OTHER], ("x2", "x10")),
        (["Red", "red ", "Red", "None"], ("None", "Red")),
        (["AA", "Aa", "aa"], ("AA", "Aa", "aa")),
        (["f"], ("f",)),
        (["n", "f", "y"], ("f", "n", "y")),
        (["NA"], ("NA",)),
        (["007", "7"], ("007", "7")),
        (["00", "01"], ("00", "01")),
        (pd.Categorical([3, 1, 2], [1, 2, 3, 4]), ("1", "2", "3")),
        (pd.Categorical(["red", "Red"]), ("Red", "red")),
        (pd.cut([15, 5], [0, 10, 20]), ("(0, 10]", "(10, 20]")),
    ],
)
def test_categorical_columns_whatever_the_order_of_rows(cells, categories):
    assert inferred(cells) == inferred(cells[::-1]) == Column("c", "categorical", categories)


def test_the_data_refines_what_rules_say_of_a_column():
    major, blank = Column("c", "categorical", ("Maths", "CS")), Column("c", "categorical", blank=True)
    assert inferred(["cs", "Law", "Art"], major).categories == ("Maths", "CS", "Art", "Law")
    assert inferred([2, 1], Column("c", "categorical", ("2",))).categories == ("2", "1")
    assert inferred(["yes", None], blank) == Column("c", blank=True)
    assert inferred(["rare", None], blank) == Column("c", "categorical", ("rare",), blank=True)
    age = Column("c", "numeric", cuts=(Cut(18, False),))
    for column in (major, blank, age):
        assert inferred(np.arange(100.0), column) == column


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ([1, 2, 3] * 9, "numbers"),
        (["1,5", "2,5", "NA"], "numbers"),
        ([f"s{i}" for i in range(10)], "10 different values in 10 cells"),
        ([f"{i:03}" for i in range(70)], "70 different values"),
        ([f"s{i}" for i in range(1500)] * 9, "more than 1,000"),
    ],
)
def test_columns_that_cannot_be_modelled_say_what_to_do(cells, reason):
    with pytest.raises(DataError, match=f"'c' holds {reason}.*--exclude.*columns=.*bin it"):
        inferred(cells)


@pytest.mark.parametrize(
    "cells",
    [
        pd.Categorical([3, 1, 2]),
        pd.Categorical([0.5, 2.0]),
        pd.Categorical(["3", "1"]),
        pd.cut([15, 5], [0, 10, 20]),
        pd.cut([15, 5], [-np.inf, 10, np.inf], right=False),
    ],
)
def test_categories_come_back_as_the_numbers_or_intervals_that_they_were(cells):
    table, schema = open_table({"c": cells}), Schema((inferred(cells),))
    assert decode(encode(table, schema), schema)["c"].tolist() == list(cells)


def test_choosing_columns():
    table = open_table(pd.DataFrame([[5, 1, 0, 1]], columns=["id", "b", " a ", "R"]))
    assert infer_schema(table, Schema.boolean("r"), ["a", "b"]).names == ("a", "b", "r")
    assert infer_schema(table, Schema.boolean("r"), ["a", "b", "r"], ordered=True).names == ("r", "a", "b")
    assert infer_schema(open_table({"b": [1], "c": [1], "a": [0]}), Schema.boolean("ab")).names == ("b", "c", "a")
    with pytest.raises(DataError, match="no column 'd'"):
        infer_schema(table, Schema(), ["d"])


def test_empty_nameless_and_repeated_columns():
    def names(columns, *rows):
        return infer_schema(open_table(pd.DataFrame(list(rows), columns=columns)), Schema()).names

    assert names(["a", ""], [1, None]) == ("a",)
    with pytest.raises(DataError, match=r"Column 2 .* has no name"):
        names(["a", ""], [1, 1])
    with pytest.raises(DataError, match="could each be 'a'"):
        names(["a", "a"], [1, 1])
    assert names(["a", "a ", " b"], [1, 1, 1]) == ("a", "a ", "b")
    with pytest.raises(DataError, match="is empty"):
        names(["a"])


def test_a_survey_s_second_header_line_adds_no_category():
    survey = pd.DataFrame({"id": [None, 1, 2], "c": ["Response", "Yes", "No"]})
    assert infer_schema(open_table(survey), Schema(), ["c"]) == Schema.boolean("c")


@pytest.mark.parametrize("name", ["mushroom", "soybean", "vote"])
def test_published_tables_come_back_as_they_were(shared_data, name):
    path = shared_data / "tables" / f"{name}.csv"
    schema = infer_schema(read_table(path), Schema())
    expected = pd.read_csv(path, keep_default_na=False)
    assert decode(encode(read_table(path), schema), schema).fillna("").equals(expected)

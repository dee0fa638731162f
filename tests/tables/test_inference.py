"""The kinds of columns that data shows."""

import pickle
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from table_frames import schema_of

from psddlogic import Constraints, learn, search
from psddlogic.columns.column import OTHER, Column, Cut
from psddlogic.errors import DataError, DataWarning
from psddlogic.logic.schema import Schema
from psddlogic.tables.encoding import decode, encode
from psddlogic.tables.inference import choose_columns, infer_schema
from psddlogic.tables.io.source import open_file as read_table
from psddlogic.tables.io.source import open_table


def inferred(cells, *known):
    return schema_of(open_table(pd.DataFrame({"c": cells})), Schema(known)).schema.columns[0]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ([0, 1], None), ([1.0, np.nan], None), ([True, False], None), (["1", "0.0", "NA"], None),
        (["TRUE", "false"], None), (["Yes", "no", "No", "No", "1"], ("No", "Yes")),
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
        (["NA", "ZA"], ("NA", "ZA")),
        (["NA", "Oslo"], ("Oslo",)),
        (["007", "7"], ("007", "7")),
        (["00", "01"], ("00", "01")),
        (["2", "3", "4 or more"] * 5, ("2", "3", "4 or more")),
        ([2**60, 2**60 + 1] * 2, (str(2**60), str(2**60 + 1))),
        (pd.Categorical([3, 1, 2], [1, 2, 3, 4]), ("1", "2", "3", "4")),
        (pd.Categorical(["no", "yes"], ["no", "yes", "maybe"]), ("maybe", "no", "yes")),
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
    assert inferred(np.arange(100.0), major) == major
    assert Cut(18, False) in inferred(np.arange(100.0), age).cuts
    assert inferred(np.arange(100.0) * 3, blank).density.range == (0, 297)
    assert inferred(["[18, inf)", "3"], age) == inferred(["[18, inf)", "(-inf, 18)"], age) == age


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (np.arange(500, 530), "a different whole number in each row"),
        ([2**60 + 7 * i for i in range(70)], "70 different values"),
        ([f"{i}/12/20" for i in range(13, 30)], "dates whose year of two digits"),
        ([f"{i}/2/2020" for i in range(1, 12)], "dates whose day and month could be swapped"),
        ([f"s{i}" for i in range(10)], "10 different values in 10 cells"),
        ([f"{i:03}" for i in range(70)], "70 different values"),
        ([f"s{i}" for i in range(1500)] * 9, "more than 1,000"),
    ],
)
def test_columns_that_cannot_be_modelled_are_left_out_unless_they_are_chosen(cells, reason):
    table = open_table(pd.DataFrame({"c": cells, "b": True}))
    with pytest.warns(DataWarning, match=f"Left out 1 column: 'c' has {reason}"):
        assert schema_of(table, Schema()).schema.names == ("b",)
    with pytest.raises(DataError, match=f"'c' has {reason}.*[Dd]eclare"):
        schema_of(table, Schema(), ["b", "c"])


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
    assert schema_of(table, Schema.boolean("r"), ["a", "b"]).schema.names == ("a", "b", "r")
    assert learn(table, Constraints([], variables=["r"]), columns=["a", "b", "r"]).variables == ("r", "a", "b")
    assert schema_of(open_table({"b": [1], "c": [1], "a": [0]}), Schema.boolean("ab")).schema.names == (
        "b",
        "c",
        "a",
    )
    with pytest.raises(DataError, match="no column 'd'"):
        schema_of(table, Schema(), ["d"])


def test_empty_nameless_and_repeated_columns():
    def names(columns, *rows):
        return schema_of(open_table(pd.DataFrame(list(rows), columns=columns)), Schema()).schema.names

    assert names(["a", ""], [1, None]) == ("a",)
    with pytest.raises(DataError, match=r"no name for column 2"):
        names(["a", ""], [1, 1])
    with pytest.raises(DataError, match="could each be 'a'"):
        names(["a", "a"], [1, 1])
    assert names(["a", "a ", " b"], [1, 1, 1]) == ("a", "a ", "b")
    with pytest.raises(DataError, match="is empty"):
        names(["a"])


@pytest.mark.parametrize("name", ["mushroom", "soybean", "vote"])
def test_published_tables_come_back_as_they_were(shared_data, name):
    path = shared_data / "tables" / f"{name}.csv"
    schema = schema_of(read_table(path), Schema()).schema
    expected = pd.read_csv(path, keep_default_na=False)
    assert decode(encode(read_table(path), schema), schema).fillna("").equals(expected)


TOWNS = [f"town{i}" for i in range(45)] * 5 + [f"hamlet{i}" for i in range(10)] * 4


@pytest.mark.parametrize("kind", [list, pd.Categorical, lambda cells: pd.Categorical(cells, [*set(cells), "hamlet"])])
def test_rare_values_among_many_are_pooled_and_never_stored(kind, tmp_path):
    model = learn(pd.DataFrame({"c": kind(TOWNS)}), 'c != "hamlet3" or c == "hamlet3"')
    model.save(tmp_path / "model")
    for stored in zipfile.ZipFile(tmp_path / "model").read("header.npy"), pickle.dumps(model):
        assert set(re.findall(rb"hamlet\d?", stored)) == {b"hamlet3"} and b"town44" in stored
    assert np.exp(model.log_prob([{"c": "hamlet0"}])[0]) == pytest.approx(36 / 265, abs=0.03)
    assert model.impute([{"c": None}])["c"][0].startswith("town")


def test_what_counts_towards_pooling_and_towards_the_limit():
    def categories(cells, rare=5):
        table = open_table(pd.DataFrame({"c": cells}))
        return infer_schema(table, choose_columns(table, Schema(), None, ()), rare=rare).schema.columns[0].categories

    assert "hamlet0" in categories([*TOWNS, "HAMLET0"])
    for rare in 1, 5:
        assert len(categories(TOWNS * 100 + [f"farm{i}" for i in range(5_000)], rare)) == 55
    assert categories(pd.Categorical(["a"] * 5 + ["b"], ["a", "b", *set(TOWNS)])) == ("a",)


def test_counts_are_rows_and_weights_are_not():
    def categories(cells, **how):
        return set(learn({"c": cells}, **how).constraints._compiled.schema.columns[0].categories)

    rare = np.char.startswith(TOWNS, "hamlet")
    assert len(categories(TOWNS, weights=np.where(rare, 1e6, 1))) == 45
    assert len(categories(TOWNS, counts=np.where(rare, 2, 1))) == 55
    assert len(categories(sorted(set(TOWNS)), counts=[5] * 55)) == 55
    for name in "weights", "counts":
        assert categories(list("abc"), **{name: [1, 0, 1]}) == {"a", "c"}


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ([None] * 120, "no values"),
        (pd.Categorical([None] * 120, ["a"]), "no values"),
        ([f"id{i}" for i in range(60)] * 2, "over 50 values"),
        (pd.Categorical(range(120)), "over 50 values"),
    ],
)
def test_a_column_with_nothing_to_model_is_left_out_unless_a_rule_mentions_it(cells, reason):
    table = pd.DataFrame({"c": cells, "b": [0, 1] * 60})
    with pytest.warns(DataWarning, match=f"'c' has {reason}"):
        model = learn(table)
    assert model.variables == ("b",) and model.impute(table).equals(table)
    assert learn(table, "blank(c) or not blank(c)").variables == ("c", "b")
    with pytest.raises(DataError, match=f"no columns to model.*{reason}"):
        learn(table[["c"]])


def test_an_array_s_empty_column_keeps_its_place_and_stays_empty():
    rows = np.array([[0, np.nan, 1], [1, np.nan, 1]] * 30)
    with pytest.warns(DataWarning, match="'x2' has no values"):
        model = learn(rows)
    assert model.log_prob(rows) == pytest.approx(np.log(0.5), abs=0.1)
    assert model.impute(rows)["x2"].isna().all() and model.sample(1_000, seed=0)["x2"].isna().all()


@pytest.mark.parametrize("call", [learn, lambda table: search(table, candidates=2).best])
def test_declared_categories_are_all_possible_and_no_others_are_likely(call):
    grades = pd.Categorical(["A"] * 18 + ["B", "C"], list("ABCD"))
    chances = call(pd.DataFrame({"grade": grades, "b": [0, 1] * 10})).marginals()
    assert chances["grade=D"] > 1e-4 and 0 < chances["grade=OTHER"] < 1e-6

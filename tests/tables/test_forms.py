"""One table gives the same answers as a frame, a Parquet file or folder, and in Arrow, Polars and Dask."""

import datetime
import subprocess
import sys
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_frames import whole_frame

from psddlogic import PSDD, Constraints, DataError, FileError, learn
from psddlogic.cli.main import main
from psddlogic.columns.column import Column
from psddlogic.columns.values import state_of
from psddlogic.tables.io.source import open_file as read_table

DAYS = pd.to_datetime(["2021-03-04", "2021-07-01 12:30", "1969-12-31"], format="ISO8601")
# Three values of a type, and how a rule spells the first.
TYPES = {
    "text": (pd.Series(["b", "a", "c"]), "b"),
    "string": (pd.Series(["b", "a", "c"], dtype="string"), "b"),
    "bytes": (pd.Series([b"b", b"a", b"c"]), "b"),
    "integer": (pd.Series([7, 2**60 + 1, -1], dtype="Int64"), "7"),
    "float32": (pd.Series([0.1, 0.3, 2], dtype="float32"), "0.1"),
    "Float32": (pd.Series([0.1, 0.3, 2], dtype="Float32"), "0.1"),
    "arrow float32": (pd.Series([0.1, 0.3, 2], dtype="float32[pyarrow]"), "0.1"),
    "decimal": (pd.Series(map(Decimal, ["1.50", "0.10", "3.00"])), "1.50"),
    "date": (pd.Series(DAYS.date), "2021-03-04"),
    "arrow date": (pd.Series(DAYS.date, dtype="date32[pyarrow]"), "2021-03-04"),
    "time": (pd.Series([datetime.time(hour, 30) for hour in (9, 0, 23)]), "09:30:00"),
    "timestamp": (pd.Series(DAYS), "2021-03-04"),
    "nanoseconds": (pd.Series(DAYS.as_unit("ns") + pd.Timedelta(1)), "2021-03-04 00:00:00.000000001"),
    "zoned": (pd.Series(DAYS.tz_localize("America/Lima")), "2021-03-04 00:00:00-05:00"),
    "duration": (pd.Series(pd.to_timedelta(["-90min", "2D", "1.5s"])), "-1 days +22:30:00"),
    "period": (pd.Series(DAYS.to_period("Q")), "2021Q1"),
    "interval": (pd.Series(pd.interval_range(0.5, 3.5, 3, closed="left")), "[0.5, 1.5)"),
    "text category": (pd.Series(pd.Categorical(["b", "a", "c"], ["c", "unused", "b", "a"], ordered=True)), "b"),
    "integer category": (pd.Series([7, 3, 50], dtype="category"), "7"),
    "float32 category": (pd.Series([0.1, 0.3, 2], dtype="float32").astype("category"), "0.1"),
    "zoned category": (pd.Series(DAYS.tz_localize("Asia/Kolkata")).astype("category"), "2021-03-04 00:00:00+05:30"),
    "duration category": (pd.Series(pd.to_timedelta([1, 2, 3], "h")).astype("category"), "0 days 01:00:00"),
}
# What Polars keeps of these is another pandas type with the same values.
LOST_IN_POLARS = ("string", "Float32", "arrow", "category")


def forms(frame, folder):
    """The frame in each other form. The first part of the folder and of the Dask frame is its first four rows."""
    frame.to_parquet(folder / "whole.parquet")
    (folder / "parts").mkdir()
    parts = {2: frame[:4], 10: frame[4:]}
    for number, part in parts.items():
        part.to_parquet(folder / "parts" / f"part.{number}.parquet")
    with dask.config.set({"dataframe.convert-string": False}):
        spread = dd.from_map(parts.get, list(parts), meta=frame[:0], enforce_metadata=False)
    return {
        "file": folder / "whole.parquet",
        "folder": folder / "parts",
        "arrow": pa.Table.from_batches(pa.table(frame).to_batches(4)),
        "polars": pl.from_pandas(frame),
        "dask": spread,
    }


@pytest.mark.parametrize("kind", TYPES)
def test_every_form_gives_the_answers_of_the_frame(tmp_path, kind):
    values, first = TYPES[kind]
    rng = np.random.default_rng(list(TYPES).index(kind))
    # The first part has no cell to copy the first value from, and unless its type says too little, no value at all.
    start = [-1, -1, -1, 1 if values.dtype == object else -1]
    which = np.array([*start, 0, 1, 2, *rng.choice([-1, 0, 1, 2], 40, p=[0.1, 0.7, 0.1, 0.1])])
    flags = np.array([True, *(rng.random(len(which) - 1) < 0.5)])

    def table(which):
        return pd.DataFrame({"c": values.reindex(which).reset_index(drop=True), "flag": flags})

    frame, rules = table(which), Constraints(f'flag -> c == "{first}"')
    statuses = np.select([~flags | (which == 0), which < 0], ["valid", "undecided"], "invalid")
    model = PSDD.compressed(rules).fit(frame[statuses != "invalid"])
    free = Constraints(f'flag or not flag or c == "{first}"')
    learned = learn(frame, free, components=1)
    repaired = table(np.where(statuses == "invalid", 0, which))
    filled = table(np.where(which < 0, 0, which))
    for form, data in {"frame": frame, **forms(frame, tmp_path)}.items():
        is_exact = form != "polars" or not any(word in kind for word in LOST_IN_POLARS)
        assert list(rules.check(data).status) == list(statuses), form
        assert np.array_equal(model.log_prob(data), model.log_prob(frame)), form
        if is_exact:
            assert (
                learn(data, free, components=1).constraints._compiled.schema == learned.constraints._compiled.schema
            ), form
        for result, expected in ((rules.repair(data, locked=["flag"]).data, repaired), (learned.impute(data), filled)):
            if is_exact:
                pd.testing.assert_frame_equal(result, expected, check_exact=True, obj=form)
            else:
                assert result["c"].dropna().astype(values.dtype).tolist() == expected["c"].dropna().tolist()
    (tmp_path / "rules").write_text(f'flag -> c == "{first}"')
    files = [str(tmp_path / name) for name in ("rules", "parts", "out.parquet")]
    assert main(["repair", *files[:2], "-o", files[2], "--lock", "flag"]) == 0
    pd.testing.assert_frame_equal(whole_frame(read_table(files[2])), repaired, check_exact=True)


def test_periods_are_known_before_pandas_has_converted_one(tmp_path):
    pd.DataFrame({"c": TYPES["period"][0]}).to_parquet(tmp_path / "t.parquet")
    program = """
import sys, polars, pyarrow.parquet, psddlogic
read = {"path": str, "arrow": lambda path: pyarrow.parquet.ParquetFile(path).read(), "polars": polars.scan_parquet}
print(psddlogic.Constraints('c == "2021Q1"').check(read[sys.argv[1]]("t.parquet")).n_valid)
"""
    for form in ("path", "arrow", "polars"):
        assert subprocess.check_output([sys.executable, "-c", program, form], cwd=tmp_path).strip() == b"1"


def test_dictionaries_may_hold_nulls_and_repeats():
    chunks = [
        pa.DictionaryArray.from_arrays(pa.array([0, 1, 2, None], pa.uint8()), ["x", None, "x"]),
        pa.DictionaryArray.from_arrays(pa.array([2, 1, 0], pa.uint8()), [None, "x", "y"]),
    ]
    table, rules = pa.table({"c": pa.chunked_array(chunks)}), Constraints('c == "x"')
    for data in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert [status[0] for status in rules.check(data).status] == list("vuvuivu")
    expected = pd.Series(pd.Categorical(["x", None, "x", None, "x", "x", None], ["x", "y"]), name="c")
    pd.testing.assert_series_equal(rules.repair(table).data["c"], expected)


def test_polars_objects_and_enums():
    sizes = pl.Series(["S", "L", None], dtype=pl.Enum(["S", "M", "L"]))
    table = pl.DataFrame({"size": sizes, "thing": pl.Series(["pen", 3, None], dtype=pl.Object)})
    rules = Constraints('thing == "3" -> size == "M"')
    assert list(rules.check(table).status) == ["valid", "invalid", "undecided"]
    sizes = pd.Categorical(["S", "M", None], ["S", "M", "L"], ordered=True)
    expected = pd.DataFrame({"size": sizes, "thing": ["pen", 3, None]})
    pd.testing.assert_frame_equal(rules.repair(table.lazy(), locked=["thing"]).data, expected)


def test_values_that_pandas_has_no_type_for():
    bins = pl.from_pandas(pd.DataFrame({"bin": pd.cut([1, np.nan], [0, 2])}))
    table = bins.with_columns(clock=pl.Series([1, 1000]).cast(pl.Time))
    rules = Constraints('bin == "(0, 2]"')
    assert list(rules.check(table).status) == ["valid", "undecided"]
    assert rules.repair(table).data.to_dict("list") == {
        "bin": [pd.Interval(0, 2), None],
        "clock": ["00:00:00.000000001", datetime.time(microsecond=1)],
    }


def test_a_category_that_one_partition_gains_keeps_the_type():
    frame = pd.DataFrame({"c": pd.Categorical(["a", "a", "b", "b"], ["b", "a"], ordered=True), "k": [1, 1, 0, 0]})
    rules = Constraints('k -> c == "new"')
    expected = frame.assign(c=pd.Categorical(["new", "new", "b", "b"], ["b", "a", "new"], ordered=True))
    with dask.config.set({"dataframe.convert-string": False}):
        for data in (frame, dd.from_pandas(frame, npartitions=2)):
            pd.testing.assert_frame_equal(rules.repair(data, locked=["k"]).data, expected)


@pytest.mark.filterwarnings("ignore:The DataFrame has column names")
def test_integer_labels_and_an_unnamed_index(tmp_path):
    frame = pd.DataFrame([[1, 0, 1], [1, 1, 0]], columns=[10, 20, 30], index=["p", "q"])
    frame.to_parquet(tmp_path / "t.parquet")
    rules = Constraints("`10` -> `20`")
    for data in (frame, tmp_path / "t.parquet", pa.table(frame)):
        for options in ({"locked": [10]}, {"costs": {np.int64(10): 5}}):
            pd.testing.assert_frame_equal(rules.repair(data, **options).data, frame.replace({20: {0: 1}}))
        model = learn(data, columns=[30, 10])
        assert model.variables == ("30", "10")
        assert model.probability({30: 1}, given={10: 1}) == model.probability("`30`", given="`10`")


@pytest.mark.parametrize(
    ("stored", "cell"),
    [
        ("0.10000000149011612", np.float32(0.1)),
        ("1 day, 2:00:00", datetime.timedelta(hours=26)),
        ("-2 days, 0:00:00.500000", datetime.timedelta(-2, 0.5)),
        ("0:05:00", datetime.timedelta(minutes=5)),
        ("0 days 00:05:00", datetime.timedelta(minutes=5)),
        ("1 day, 2:00:00", pd.Timedelta(hours=26)),
    ],
)
def test_categories_of_saved_models_match_their_cells(stored, cell):
    assert state_of(Column("c", "categorical", ("0.10000000149011", "2:00:00", stored)), cell) == 2


def test_a_partitioned_folder_reads_as_its_frame(tmp_path):
    frame = pd.DataFrame(
        {"year": [9, 10, 10], "code": ["007", "a/b c", None], "on": [False, True, True], "x": [1, 2, 3]}
    )
    frame = frame.iloc[[0, 2, 1]].reset_index(drop=True)
    frame.to_parquet(tmp_path, partition_cols=["year", "code", "on"])
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "about.txt").write_text("Notes")
    table = read_table(tmp_path)
    pd.testing.assert_frame_equal(whole_frame(table), frame)
    assert "about.txt" in table.notes[0] and "_SUCCESS" not in table.notes[0]
    assert list(Constraints("year > 9").check(table).status) == ["invalid", "valid", "valid"]


def test_a_folder_must_be_one_table_that_stays_as_it_was(tmp_path, capsys):
    (folder := tmp_path / "parts").mkdir()
    with pytest.raises(FileError, match="no Parquet files"):
        read_table(folder)
    pq.write_table(pa.table({"a": pa.array([1], pa.int8())}), folder / "0")
    pq.write_table(pa.table({"a": [300]}), folder / "1.parquet")
    tables = read_table(folder), read_table(folder / "1.parquet")
    assert whole_frame(tables[0])["a"].tolist() == [1, 300]
    (rules := tmp_path / "rules").write_text("a > 0")
    assert main(["repair", str(rules), str(folder), "-o", str(folder / "1.parquet")]) == 2
    assert "outside" in capsys.readouterr().err
    for other in ({"a": [1], "b": [1]}, {"a": ["text"]}):
        pq.write_table(pa.table(other), folder / "1.parquet")
        with pytest.raises(DataError, match="not one table"):
            read_table(folder)
    for table in tables:
        with pytest.raises(DataError, match="has changed"):
            whole_frame(table)


def test_far_dates_in_the_timestamps_of_spark(tmp_path):
    table = pa.table({"until": [datetime.datetime(9999, 12, 31)]})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert Constraints('until == "9999-12-31"').check(tmp_path / "t.parquet").n_valid == 1

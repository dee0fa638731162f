"""What `repair` and `impute` do not change comes out as it went in, or they say that it cannot."""

import csv
import datetime
import random
from decimal import Decimal
from pathlib import Path

import dask.dataframe as dd
import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from psddlogic import Constraints, DataError, DataWarning, learn, read_table
from psddlogic.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::psddlogic.errors.DataWarning")

RULE = "k >= 0"
LONG = 2**60 + 1
DAY, MOMENT = datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2, 3, 4, 5)
AWKWARD = {
    "long": [LONG, LONG + 2, -LONG, 7],
    "limits": [2**63 - 1, -(2**63)],
    "unsigned": [2**64 - 1, 2**63 + 1, 7],
    "both signs": [2**63 + 1, -1],
    "huge": [10**30 + 1, -(10**30) - 1, 7],
    "long and fraction": [LONG, 2.5],
    "floats": [0.1 + 0.2, 1e300, 5e-324],
    "truths and numbers": [True, 2, 2.5],
    "decimals": [Decimal("1.10"), Decimal("12345678901234567890.12")],
    "far days": [datetime.date(1, 1, 1), datetime.date(1899, 12, 31), datetime.date(9999, 12, 31)],
    "far times": [datetime.datetime(1500, 1, 2, 3), datetime.datetime(9999, 1, 2, 3, 4, 5, 6)],
    "codes": ["007", "1.50", "+1", "1e5", " a ", "=1+1", 'a,"b"'],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rules").write_text(RULE)


def repair(source, output, *flags):
    return main(["repair", "rules", source, "-o", output, *flags])


def texts(values):
    """Values in a spelling that shows every digit, whichever type a format gives them."""
    return [None if pd.isna(value) or value == "" else str(value).removesuffix(" 00:00:00") for value in values]


def write_csv(name, rows):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return name


def column_v(name):
    """The second column of a file, as another library reads it."""
    if name.endswith(".parquet"):
        return pq.read_table(name)["v"].to_pylist()
    if name.endswith(".xlsx"):
        return [row[1] for row in openpyxl.load_workbook(name).active.values][1:]
    with Path(name).open(newline="") as file:
        return [row[1] for row in csv.reader(file)][1:]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_values_survive_each_form_and_format(kind, seed):
    rng = random.Random(seed)
    values = [*AWKWARD[kind], *[None] * seed, *rng.choices(AWKWARD[kind], k=3)]
    rng.shuffle(values)
    keys = [*rng.choices([1, 2, 3], k=len(values) - 1), -1]
    rows = list(zip(keys, values, strict=True))
    files = [write_csv("in.csv", [("k", "v"), *rows])]
    forms = [
        {"k": keys, "v": values},
        [{"k": k, "v": v} for k, v in rows],
        pd.DataFrame({"k": keys, "v": pd.Series(values, dtype=object)}),
        pl.DataFrame({"k": keys, "v": pl.Series(values, dtype=pl.Object)}),
    ]
    if kind not in ("both signs", "huge", "long and fraction", "truths and numbers"):  # Arrow has no such type.
        table = pa.table({"k": keys, "v": pa.array(values, pa.uint64() if kind == "unsigned" else None)})
        pq.write_table(table, "in.parquet")
        forms += [table, pl.from_arrow(table)]
        files.append("in.parquet")
    for form in [*forms, *files]:
        assert texts(Constraints(RULE).repair(form).data["v"]) == texts(values)
    for source in files:
        for output in "out.csv", "out.parquet", "out.xlsx":
            assert repair(source, output) == 0
            assert texts(column_v(output)) == texts(values)


@pytest.mark.parametrize("long", [LONG, -LONG, 2**64 - 1, 10**30 + 1])
@pytest.mark.parametrize("wrong", [0, "oops"])
def test_long_numbers_survive_in_a_column_that_is_edited(long, wrong):
    values = [long, long - 2, 5] * 4
    columns = {"k": [1] * 13, "v": [*values, wrong]}
    Path("rules").write_text(rule := "v < -1 or v > 1")
    source = write_csv("in.csv", [columns, *zip(*columns.values(), strict=True)])
    for form in columns, pd.DataFrame(columns), source:
        assert texts(Constraints(rule).repair(form).data["v"]) == texts([*values, None])
    for output in "out.parquet", "out.xlsx":
        assert repair(source, output) == 0
        assert texts(column_v(output)) == texts([*values, None])


def test_impute_keeps_long_numbers():
    model = learn({"a": [True, False, True]})
    filled = model.impute({"a": [None, True], "v": [np.int64(LONG), None]})
    assert filled["v"].tolist() == [LONG, pd.NA]


@pytest.mark.parametrize(("early", "late"), [([LONG], 2.5), ([-1], 2**63 + 1), ([1, 2.5], "unknown")])
def test_a_late_value_of_another_type_changes_no_earlier_one(early, late):
    values = [*early * (12_000 // len(early)), late]
    write_csv("in.csv", [("k", "v", "filler"), *((1, value, "x" * 800) for value in values)])  # Several batches.
    assert repair("in.csv", "out.parquet") == 0
    assert texts(column_v("out.parquet")) == texts(values)


def test_long_numbers_survive_when_another_partition_gets_a_fraction():
    frame = dd.from_pandas(pd.DataFrame({"k": [0, 0, 0, 1], "v": [LONG, 1, 2, 3]}), npartitions=2)
    repaired = Constraints("k == 1 -> v == 2.5").repair(frame, locked=["k"])
    assert repaired.data["v"].tolist() == [LONG, 1, 2, 2.5]


@pytest.mark.parametrize("output", ["out.csv", "out.tsv", "out.csv.gz", "out.xlsx"])
@pytest.mark.parametrize("source", ["in.csv", "in.parquet"])
@pytest.mark.parametrize("names", [["k"], ["k", "v"], ["u", "k", "v"]])
@pytest.mark.parametrize("keys", [[1, 2, 3, 4, -1], [1, -1, 2, 3, 4, 5, -1, -2], [-1]])
def test_emptied_rows_stay_rows(keys, names, source, output):
    frame = pd.DataFrame({"k": keys}).reindex(columns=names)
    frame.to_csv(source, index=False) if source == "in.csv" else frame.to_parquet(source)
    assert repair(source, output, "--cost", "k=1") == 0
    statuses = list(Constraints(RULE).check(output).status)
    assert statuses == ["valid" if key >= 0 else "undecided" for key in keys]
    assert repair(output, "again.xlsx") == 0
    assert texts(Constraints(RULE).repair("again.xlsx").data["k"].astype("Int64")) == texts(
        key if key >= 0 else None for key in keys
    )


@pytest.mark.parametrize("output", ["out.csv", "out.tsv"])
def test_an_emptied_row_ends_a_long_file(output):
    Path("in.csv").write_text("k,v\n" + "1,a\n" * 6000 + "-1, ")
    assert repair("in.csv", output) == 0
    assert Constraints(RULE).check(output).n_rows == 6001


def test_an_emptied_row_starts_a_sheet_without_a_header():
    Path("rules").write_text("p cnf 1 1\n1 0\n")
    Path("in.csv").write_text('""\n1\n')
    assert repair("in.csv", "out.xlsx", "--no-header") == 0
    assert Constraints.read("rules").check(read_table("out.xlsx", header=False)).n_rows == 2


def test_formulas_that_give_empty_text_below_the_data_are_no_rows():
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["k", 1])
        sheet.write_formula(2, 0, '=""', None, " ")
    assert Constraints(RULE).check("in.xlsx").n_rows == 1


def workbook(numbers, number_format="yyyy-mm-dd", name="in.xlsx", **options):
    """A sheet that starts at C2, and whose column v has some numbers in one format."""
    with xlsxwriter.Workbook(name, options) as book:
        sheet = book.add_worksheet()
        sheet.write_column("C2", ["k", *[1] * len(numbers)])
        sheet.write_column("D2", ["v", *numbers], book.add_format({"num_format": number_format}))
    return name


@pytest.mark.parametrize(
    ("number", "is_1904", "expected"),
    [
        (-18109, False, "1850-06-01"),
        (-18108.25, False, "1850-06-01 18:00:00"),
        (-1, False, "1899-12-29"),
        (-1, True, "1903-12-31"),
        (-0.25, True, "-1 days +18:00:00"),
        (-800_000, False, "-800000"),
        (1, False, "1900-01-01"),
        (59, False, "1900-02-28"),
        (60, False, "1900-02-29"),
        (61, False, "1900-03-01"),
        (60, True, "1904-03-01"),
        (0.5, False, "12:00:00"),
        (3e6, False, "3000000"),
    ],
)
def test_early_and_odd_dates_of_a_workbook(number, is_1904, expected, capsys):
    assert repair(workbook([number], date_1904=is_1904), "out.csv") == 0
    assert column_v("out.csv") == [expected]
    assert ("negative" in capsys.readouterr().err) == (number < 0)


def test_rules_see_a_date_before_1900():
    report = Constraints("v >= 1850-01-01").check(workbook([-18109, -20000, 45000]))
    assert list(report.status) == ["valid", "invalid", "valid"]


@pytest.mark.parametrize("numbers", [[0], [0.5, 45000]])
def test_a_time_that_may_be_the_first_day_is_reported(numbers):
    with pytest.warns(DataWarning, match="Line 3 .* may be a date"):
        Constraints(RULE).repair(workbook(numbers, date_1904=True))


def test_early_dates_of_other_excel_formats_are_not_copied_as_times(capsys):
    source = workbook([-18109, 45000], name="in.xls")  # The reader goes by the content, and gives only the time.
    assert "may be a date" in " ".join(Constraints(RULE).check(source).notes)
    assert repair(source, "out.csv") == 2
    assert "Save the workbook as .xlsx" in capsys.readouterr().err
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([DAY, MOMENT], [datetime.datetime(2020, 1, 2), MOMENT]),
        ([DAY, 5], ["2020-01-02", "5"]),
        ([MOMENT, 5], ["2020-01-02 03:04:05", "5"]),
        ([datetime.time(1), 5], ["01:00:00", "5"]),
    ],
)
def test_a_mixed_column_of_a_workbook_in_parquet(values, expected):
    book = openpyxl.Workbook()
    for value in "v", *values:
        book.active.append(["k" if value == "v" else 1, value])
    book.save("in.xlsx")
    assert repair("in.xlsx", "out.parquet") == 0
    assert column_v("out.parquet") == expected


def write_v(values, **options):
    pq.write_table(pa.table({"k": [1] * len(values), "v": values}), "in.parquet", **options)
    return "in.parquet"


def test_values_that_become_text_in_a_workbook_are_reported(capsys):
    assert repair(write_v([LONG]), "out.xlsx") == 0
    assert "'v' as they are" in capsys.readouterr().err
    assert repair(write_v([7]), "out.xlsx") == 0
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.array([b"abc", b"\xff"]), ["abc", r"b'\xff'"]),
        (pa.array([1], pa.duration("ns")), ["0 days 00:00:00.000000001"]),
        (pa.array([3_000_000], pa.date32()), ["10183-09-21 00:00:00"]),
        (pa.array([2**63 - 1], pa.timestamp("us", "UTC")), ["294247-01-10 04:00:54.775807+00:00"]),
    ],
)
def test_values_that_python_lacks_are_spelt_in_full(values, expected):
    assert repair(write_v(values), "out.csv") == 0
    assert column_v("out.csv") == expected
    assert Constraints(RULE).repair("in.parquet").data["v"].notna().all()


def as_duckdb_reads(name):
    return duckdb.sql(f"describe from '{name}'").fetchall(), duckdb.sql(f"select v::text from '{name}'").fetchall()


@pytest.mark.parametrize(
    "value",
    [
        "timetz '10:00:00+02'",
        "time '10:00:00'",
        "uuid '83b1d31c-4337-4592-8986-123549e593b7'",
        "'[1]'::json",
        "'a'::enum('a', 'b')",
        "1.5::decimal(4, 1)",
        "1.5::decimal(38, 20)",
        "18446744073709551615::ubigint",
        "timestamp_ns '2020-01-01 00:00:00.123456789'",
        "'infinity'::timestamp",
        "{'a': [timetz '10:00:00+02'], 'b': map {'c': 1}}",
    ],
)
def test_parquet_types_stay_as_duckdb_reads_them(value, capsys):
    duckdb.sql(f"copy (select unnest([1, 2, 3]) k, {value} v) to 'in.parquet'")
    before = as_duckdb_reads("in.parquet")
    assert repair("in.parquet", "in.parquet") == 0
    assert (as_duckdb_reads("in.parquet"), capsys.readouterr().err) == (before, "")


@pytest.mark.parametrize("value", ["interval 3 month", "[interval 1 day]", "1::variant"])
def test_parquet_types_that_arrow_lacks_are_copied_only_to_another_parquet_file(value, capsys):
    duckdb.sql(f"copy (select 1 k, {value} v) to 'in.parquet'")
    assert Constraints(RULE).check("in.parquet").ok
    before = Path("in.parquet").read_bytes()
    assert [repair("in.parquet", output) for output in ("out.csv", "out.xlsx", "in.parquet")] == [2, 2, 2]
    assert (list(Path().glob("out.*")), Path("in.parquet").read_bytes()) == ([], before)
    capsys.readouterr()
    assert repair("in.parquet", "out.parquet") == 0
    assert "loses the type" in capsys.readouterr().err
    assert column_v("out.parquet") == column_v("in.parquet")
    with pytest.raises(DataError, match="as in 'v"):
        Constraints(RULE).repair("in.parquet")


@pytest.mark.parametrize("kind", ["ENUM", "TIME in UTC"])
def test_a_parquet_type_that_changes_is_reported_and_not_overwritten(kind, capsys):
    source = Path(write_v(["a"], store_schema=False))
    if kind == "ENUM":  # No library here writes it, so the two marks of a string in the footer are replaced.
        source.write_bytes(source.read_bytes().replace(b"v%\x00L\x1c", b"v%\x08L\x4c"))
    else:
        duckdb.sql("copy (select 1 k, timetz '10:00:00+00' v, time '11:00:00' w) to 'in.parquet'")
    before = source.read_bytes()
    assert repair("in.parquet", "out.parquet") == 0
    assert f"'v' ({kind})" in capsys.readouterr().err
    assert column_v("out.parquet") == ["a" if kind == "ENUM" else datetime.time(10)]
    assert (repair("in.parquet", "in.parquet"), source.read_bytes()) == (2, before)


INT96 = {"use_deprecated_int96_timestamps": True, "store_schema": False}
FINE = pa.array([1577836800123456789, -1, None], pa.timestamp("ns"))
FAR = pa.array([datetime.datetime(9999, 12, 31, 1, 2, 3, 4), datetime.datetime(1, 1, 1), None])


@pytest.mark.parametrize("values", [FINE, FAR, pa.ListArray.from_arrays([0, 3], FINE)], ids=["fine", "far", "nested"])
def test_int96_times_stay(values, capsys):
    assert repair(write_v(values, **INT96), "out.parquet") == 0
    written = pq.ParquetFile("out.parquet", coerce_int96_timestamp_unit="us" if values is FAR else "ns")
    assert written.schema.column(1).physical_type == "INT96"
    assert written.read()["v"].to_pylist() == values.to_pylist()
    assert not capsys.readouterr().err
    assert Constraints(RULE).repair("in.parquet").data["v"][0] == values[0].as_py()


def test_int96_times_that_no_one_unit_holds_are_not_copied(capsys):
    pq.write_table(pa.table({"k": [1, 2, 3], "fine": FINE, "far": FAR}), "in.parquet", **INT96)
    assert repair("in.parquet", "out.parquet") == 2
    assert "nanoseconds" in capsys.readouterr().err
    assert not Path("out.parquet").exists()

"""Whatever a library makes of bad data, the user gets an error of psddlogic that names the cause."""

import random
import subprocess
import sys
import zipfile
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from psddlogic import Constraints, DataError, FileError
from psddlogic.cli.main import main

FRAME = pd.DataFrame({"k": [1, 2, 3], "v": ["a", "é", None], "t": pd.Timestamp("2020-01-01")})
RULES = 'k >= 0\nv != "b"\nt >= 2000-01-01'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rules").write_text(RULES)


def command(*words):
    return subprocess.run([sys.executable, "-m", "psddlogic", *words], capture_output=True, text=True)


def damaged(content, rng):
    place = rng.randrange(len(content))
    return content[:place] if rng.random() < 0.1 else content[:place] + rng.randbytes(1) + content[place + 1 :]


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "sheet.xlsx", "t.csv", "t.csv.gz", "t.csv.bz2", "t.csv.xz"])
def test_a_damaged_file_is_read_or_refused(name, capsys):
    write = FRAME.to_parquet if "parquet" in name else FRAME.to_excel if "xlsx" in name else FRAME.to_csv
    write(whole := Path(f"whole-{name}"), index=False)
    rng, statuses = random.Random(0), set()
    for _ in range(150 if "parquet" in name else 40):
        if name == "sheet.xlsx":  # The archive is sound, and the XML inside is not.
            with zipfile.ZipFile(whole) as old, zipfile.ZipFile(name, "w") as new:
                for part in old.namelist():
                    new.writestr(part, damaged(old.read(part), rng) if "sheet1" in part else old.read(part))
        else:
            Path(name).write_bytes(damaged(whole.read_bytes(), rng))
        statuses.add(main(["repair", "rules", name, "-o", "out.csv"]))
        assert "fault of psddlogic" not in capsys.readouterr().err
    assert 2 in statuses


def test_a_damaged_description_of_a_row_group_does_not_end_the_process():
    pq.write_table(pa.Table.from_pandas(FRAME), "t.parquet", store_schema=False)
    content = Path("t.parquet").read_bytes()
    # Column v is declared as required, against the count of its nulls. Arrow aborts if asked about that chunk.
    Path("t.parquet").write_bytes(content.replace(b"%\x02\x18\x01v", b"%\x00\x18\x01v"))
    done = command("check", "rules", "t.parquet")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "as a Parquet file" in done.stderr


@pytest.mark.parametrize(("number", "number_format"), [(-1e13, "d/m/yy"), (-1e300, "[h]:mm"), (1e10, "[h]:mm")])
def test_a_number_too_large_for_a_date_cell_is_located(number, number_format):
    with xlsxwriter.Workbook("t.xlsx") as book:
        book.add_worksheet().write_column("B2", ["k", 1, number], book.add_format({"num_format": number_format}))
    with pytest.raises(FileError, match=r"Line 4 of t\.xlsx has a number that is too large"):
        Constraints("k > 0").check("t.xlsx")
    done = command("check", "rules", "t.xlsx")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)  # Rust has printed nothing of its own.


def test_a_workbook_without_cells_is_empty():
    xlsxwriter.Workbook("t.xlsx").close()
    with pytest.raises(DataError, match="is empty"):
        Constraints("k > 0").check("t.xlsx")


@pytest.mark.parametrize(
    ("values", "rule", "cause"),
    [
        (pa.array([b"\xff\xff"]).view(pa.string()), 'v == "a"', "decode"),
        (pa.array([1], pa.timestamp("us", "Mars/Olympus")), 'v == "a"', "Mars/Olympus"),
        (pa.array([1], pa.timestamp("us", "Mars/Olympus")), "v < 2020-01-01", "Mars/Olympus"),
        (pa.array([86_400_000_000], pa.time64("us")), 'v == "a"', "range"),
        (pa.array([[2**61]], pa.list_(pa.timestamp("us"))), 'v == "a"', "range"),
    ],
)
def test_a_value_that_python_cannot_hold(values, rule, cause):
    pq.write_table(pa.table({"v": values}), "t.parquet")
    with pytest.raises(DataError, match=cause):
        Constraints(rule).check("t.parquet")


def test_a_lazy_table_that_fails_to_compute():
    Path("t.csv").write_text("k\n1\nmany\n")
    schema = pa.schema({"k": pa.int64()})
    tables = {
        "Polars": pl.scan_csv("t.csv", schema={"k": pl.Int64}),
        "Dask": dd.from_map(lambda path: pd.read_csv(path, dtype=int), ["t.csv"], meta={"k": int}),
        "Arrow": pa.RecordBatchReader.from_batches(schema, (pa.record_batch([[int(k)]], schema) for k in ["many"])),
    }
    for library, table in tables.items():
        with pytest.raises(DataError, match=f"{library} cannot .*many"):
            Constraints("k > 0").check(table)

"""Changing cells, and writing tables to files."""

import datetime
import gzip
import lzma
import os
import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook
from table_frames import whole_frame

from psddlogic import learn
from psddlogic.cli.main import main
from psddlogic.columns.column import Column, Cut
from psddlogic.columns.parsing import spreadsheet_safe
from psddlogic.errors import FileError
from psddlogic.logic.schema import Schema
from psddlogic.tables.editing import differences, edit
from psddlogic.tables.encoding import decode, encode
from psddlogic.tables.io import delimited_writing, streaming
from psddlogic.tables.io.source import open_file as read_table
from psddlogic.tables.io.source import open_table
from psddlogic.tables.io.writing import write_table

FLAG = Column("c")
WORD = Column("c", "categorical", ("Yes", "red", "3"))
ANSWER = Column("c", "categorical", ("Yes", "No"))
NUMBER = Column("c", "numeric", cuts=(Cut(2.5, False), Cut(2.5, True), Cut(7, False), Cut(7, True)))


def first_cell_set(column, state):
    return {column: (np.array([0]), np.array([state]))}


def series(values, dtype=None):
    return pd.Series(values, dtype=dtype)


@pytest.mark.parametrize(
    ("column", "state", "before", "after"),
    [
        (FLAG, 1, series([False, False]), series([True, False])),
        (FLAG, 1, series([0, 0], "uint8"), series([1, 0], "uint8")),
        (FLAG, 0, series([np.nan, 1], "float32"), series([0, 1], "float32")),
        (FLAG, 1, series([None, False], "boolean"), series([True, False], "boolean")),
        (FLAG, 1, series([None, 0], "int8[pyarrow]"), series([1, 0], "int8[pyarrow]")),
        (FLAG, 1, series([0, 0], "Sparse[int]"), series([1, 0], "Sparse[int]")),
        (FLAG, 1, series([None, False]), series([True, False], object)),
        (FLAG, 1, series([None, 0], object), series([1, 0], object)),
        (FLAG, 1, series(["NO", " NO"]), series(["YES", " NO"])),
        (FLAG, 0, series(["Y", "Y"]), series(["N", "Y"])),
        (FLAG, 1, series(["0.0", "0.0"]), series(["1.0", "0.0"])),
        (FLAG, 1, series(["no", "no"], "category"), series(pd.Categorical(["yes", "no"], ["no", "yes"]))),
        (FLAG, -1, series([True, False]), series([None, False], "boolean")),
        (FLAG, -1, series(["yes", "no"]), series([None, "no"])),
        (WORD, 1, series(["blue", "RED"]), series(["RED", "RED"])),
        (WORD, 1, series(["blue", "blue"]), series(["red", "blue"])),
        (ANSWER, 0, series(["N", "N"]), series(["Y", "N"])),
        (ANSWER, 0, series([False, False]), series([True, False])),
        (WORD, 2, series([1, 2]), series([3, 2])),
        (WORD, 1, series([1, 2]), series(["red", 2])),
        (WORD, 1, series([np.nan, np.nan]), series(["red", np.nan], object)),
        (WORD, 3, series([None, "blue"]), series(["OTHER", "blue"])),
        (NUMBER, 3, series([1, 2], "int16"), series([7, 2], "int16")),
        (NUMBER, 1, series([1, 2]), series([2.5, 2])),
        (NUMBER, 1, series(["1,5", "2"]), series(["2,5", "2"])),
        (NUMBER, -1, series([1, 2**53 + 1]), series([None, 2**53 + 1], "Int64")),
        (NUMBER, 3, series(["?", 1]), series([7, 1], object)),
        (NUMBER, 3, series(["unknown", "?"], object), series([7, "?"], object)),
        (NUMBER, 3, series(["unknown", "1"]), series(["7", "1"])),
        (NUMBER, 1, series([Decimal(1), Decimal(2)]), series([Decimal("2.5"), Decimal(2)])),
        (FLAG, 1, series([2, 0]), series([1, 0])),
        (FLAG, -1, series([2, 0]), series([None, 0], "Int64")),
        (FLAG, 1, series(["?", False]), series([True, False], object)),
        (NUMBER, 2, series([np.nan, 3]), series([pd.Interval(2.5, 7, "neither"), 3.0])),
    ],
)
def test_a_new_value_is_spelt_as_its_column_spells_it(column, state, before, after):
    def framed(cells):
        frame = pd.DataFrame({"id": ["007", None], "C ": cells, "when": pd.to_datetime(["2020-01-01", None])})
        frame["object"] = pd.Series(["a", "b"], dtype=object)
        return frame.set_axis(pd.Index([4, 4], name="key"))

    frame = framed(before)
    edited = edit(open_table(frame), first_cell_set(column, state)).frame()
    pd.testing.assert_frame_equal(edited, framed(after))
    assert list(map(type, edited["C "])) == list(map(type, after))
    edited.iloc[0, 0] = "changed"
    pd.testing.assert_frame_equal(frame, framed(before))


def test_differences_lead_from_one_table_to_another():
    rng = np.random.default_rng(0)
    schema = Schema((Column("a"), Column("b", "categorical", ("x", "y"), blank=True), Column("same")))
    old, new = (
        pd.DataFrame({"a": rng.choice([0, 1, np.nan], 99), "b": rng.choice(["x", "y", None], 99), "same": 1})
        for _ in range(2)
    )
    edits = differences(schema, encode(open_table(old), schema), encode(open_table(new), schema))
    assert [column.name for column in edits] == ["a", "b"]
    pd.testing.assert_frame_equal(edit(open_table(old), edits).frame(), new)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('c,id,note\n0,007,"a, ""b""\nc"\nno ,1.50,=1+1\n,NA, \n', {}),
        ("\ufeffc;x;x;\r\n0;1,5;é;\r\n0;2;;\r\n", {}),
        ("c\té\n0\t€\n", {"encoding": "cp1252"}),
        ("c\té\r\n0\t€\r\n", {"encoding": "utf-16"}),
        ('c\n0\n""\n0\n', {}),
        ("0,0\n0,1\n", {"header": False}),
        ('Title\n\n"x","c","y"\n"a,""b""",0,"\r\n"\n,,\n"big" one,"0",5"\n\n', {}),
        ('x, y, c\r"a,b", "d,e",0\rf, g, 1', {}),
        ("x,c\n?,0\n?,?\n", {"missing": "?"}),
        pytest.param('Title\nx,c\n"a",0\n' + '"b",1\n,\n\n' * 6000, {}, id="long"),
    ],
)
@pytest.mark.filterwarnings("ignore::psddlogic.errors.DataWarning")
def test_an_edited_text_file_differs_in_that_cell_alone(tmp_path, text, options):
    path, encoding = tmp_path / "data.csv", options.get("encoding", "utf-8")
    path.write_bytes(text.encode(encoding))
    table = open_table(read_table(path, **options), Schema((FLAG,)), order="cd")
    write_table((edit(batch, first_cell_set(FLAG, 1)) for batch in table.batches()), path, source=table)
    assert path.read_bytes() == text.replace("0", "1", 1).encode(encoding)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
@pytest.mark.filterwarnings("ignore::psddlogic.errors.DataWarning")
def test_edits_land_on_their_rows_in_every_batch(tmp_path, monkeypatch, name):
    monkeypatch.setattr(streaming, "SEGMENT_CHARACTERS", 20_000)
    monkeypatch.setattr(delimited_writing, "CACHED_CELLS", 1)
    frame = pd.DataFrame({"x": ['a,"b"\nc', "d", "e"] * 2000, "c": np.random.default_rng(0).integers(2, size=6000)})
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    table = read_table(path)
    zeros = ((batch, np.flatnonzero(np.array(batch.values("c", range(batch.n))) == "0")) for batch in table.batches())
    edited = (edit(batch, {FLAG: (rows, np.full(len(rows), -1))}) for batch, rows in zeros)
    write_table(edited, tmp_path / name, source=table)
    written = pd.read_csv(tmp_path / name, sep="\t" if name == "out.tsv" else ",")
    pd.testing.assert_frame_equal(written, frame.assign(c=frame["c"].replace(0, np.nan)))


def test_a_parquet_file_keeps_its_index_when_a_column_changes_type(tmp_path):
    frame = pd.DataFrame({"c": series([None, 3], "Int64")}).set_axis(pd.Index(["a", "b"], name="id"))
    frame.to_parquet(path := tmp_path / "data.parquet")
    table = read_table(path)
    write_table((edit(batch, first_cell_set(NUMBER, 2)) for batch in table.batches()), path, source=table)
    assert pd.read_parquet(path)["c"].to_dict() == {"a": "(2.5, 7)", "b": "3"}


def test_an_edited_parquet_file_keeps_its_types(tmp_path):
    columns = {
        "c": pa.array([0, None], pa.int8()),
        "big": [2**53 + 1, None],
        "money": [Decimal("1.50"), None],
        "day": [datetime.date(2020, 1, 2), None],
        "tags": [[1, None], []],
        "kind": pa.array(["a", None]).dictionary_encode(),
        "none": pa.array([None, None], pa.string()),
    }
    pq.write_table(pa.table(columns), path := tmp_path / "data.parquet")
    expected = pq.read_table(path).set_column(0, "c", pa.array([1, None], pa.int8()))
    table = read_table(path)
    write_table((edit(batch, first_cell_set(FLAG, 1)) for batch in table.batches()), path, source=table)
    assert pq.read_table(path).equals(expected)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet", "out.xlsx"])
def test_every_state_survives_a_file(tmp_path, name):
    schema = Schema(
        (
            Column("flag"),
            Column("plain", "categorical", ("007",)),
            Column("clash", "categorical", ("OTHER", "Other")),
            Column("number", "numeric", cuts=NUMBER.cuts, blank=True),
        )
    )
    batches = [
        {"flag": [True], "plain": ["007"], "clash": ["OTHER"], "number": [7]},
        {"flag": [False], "plain": [None], "clash": ["Other"], "number": [None]},
        {"flag": [True, False], "plain": ["x", "x"], "clash": ["x", "Other"], "number": [0, 9]},
    ]
    frames = [decode(encode(open_table(batch), schema), schema) for batch in batches]
    write_table(frames, tmp_path / name, schema=schema)
    expected = encode(open_table(pd.concat(map(pd.DataFrame, batches))), schema)
    assert np.array_equal(encode(read_table(tmp_path / name), schema).literals, expected.literals)


def test_the_suffix_chooses_the_format(tmp_path, capsys):
    frames = [pd.DataFrame({"a": [True], "b": ["x,y"]})] * 2
    write_table(frames, None)
    assert capsys.readouterr().out == 'a,b\n1,"x,y"\n1,"x,y"\n'
    write_table(frames, tmp_path / "out.tsv.gz")
    assert gzip.decompress((tmp_path / "out.tsv.gz").read_bytes()) == b"a\tb\n1\tx,y\n1\tx,y\n"
    write_table(frames, tmp_path / "out.tsv.xz")
    assert lzma.decompress((tmp_path / "out.tsv.xz").read_bytes()) == b"a\tb\n1\tx,y\n1\tx,y\n"
    for name in ("out.xls", "out.xlsx.bz2", "out.json", "out.parquet.gz"):
        with pytest.raises(FileError, match="end its name with"):
            write_table(frames, tmp_path / name)


def test_text_stays_text_in_a_workbook(tmp_path):
    row = ["=1+1", "007", "http://example.org", 2.5, True, datetime.datetime(2020, 1, 2, 3, 4), None, 2**60]
    write_table([pd.DataFrame([row], columns=list("=bcdefgh"))], tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert [cell.value for cell in cells] == [*row[:-1], str(2**60)]
    assert (cells[0].data_type, cells[2].hyperlink) == ("s", None)


def test_a_workbook_is_not_written_over(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["a"])
    book.save(path := tmp_path / "book.xlsx")
    with pytest.raises(FileError, match="formulas and formatting"):
        write_table([whole_frame(read_table(path))], path, source=read_table(path))


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_failed_write_leaves_the_old_file(tmp_path, name):
    def failing():
        yield pd.DataFrame({"a": [1]})
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(failing(), tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_parquet_cells_that_are_not_edited_stay_to_the_bit(tmp_path):
    long = 2**62 + 1
    columns = {
        "c": pa.array([1, np.nan, None], pa.float32()),
        "floats": [np.nan, None, -0.0],
        "lists": [[long, None], None, []],
        "structs": [{"n": long}, {"n": None}, None],
        "maps": pa.array([[("k", long)], [("k", None)], None], pa.map_(pa.string(), pa.int64())),
        "clock": pa.array([1, 2, None], pa.time64("ns")),
        "far": pa.array([2**61, 0, None], pa.timestamp("us")),
    }
    table = pa.table(columns).append_column(pa.field("key", pa.int64(), False, {"unit": "m"}), [[1, 2, 3]])
    pq.write_table(table.replace_schema_metadata({"owner": "me"}), path := tmp_path / "data.parquet")
    before, source = pq.read_table(path), read_table(path)
    write_table((edit(batch, first_cell_set(NUMBER, 1)) for batch in source.batches()), path, source=source)
    after = pq.read_table(path)
    assert after.schema.equals(before.schema, check_metadata=True)
    assert str(after.select([0, 1]).to_pydict()) == "{'c': [2.5, nan, None], 'floats': [nan, None, -0.0]}"
    assert after.drop(["c", "floats"]).equals(before.drop(["c", "floats"]))


@pytest.mark.parametrize(
    ("cells", "column", "state", "expected"),
    [
        (pa.array([1, 2], pa.int8()), NUMBER, 1, pa.array([2.5, 2])),
        (pa.array([1, 2], pa.int8()), NUMBER, -1, pa.array([None, 2], pa.int8())),
        (pa.array(pd.period_range("2020", periods=2, freq="Y")), WORD, 1, pa.array(["red", "2021"])),
    ],
)
def test_a_column_widens_alike_in_all_batches(tmp_path, cells, column, state, expected):
    (folder := tmp_path / "parts").mkdir()
    for row in range(2):
        part = pa.table([cells[row : row + 1]], schema=pa.schema([pa.field("c", cells.type, nullable=False)]))
        pq.write_table(part, folder / f"{row}.parquet")
    first, second = (source := read_table(folder)).batches()
    write_table([edit(first, first_cell_set(column, state)), second], tmp_path / "out.parquet", source=source)
    assert pq.read_table(tmp_path / "out.parquet")["c"].combine_chunks().equals(expected)


def test_a_workbook_holds_each_value_or_its_text(tmp_path):
    held = [
        datetime.date(1900, 3, 1),
        datetime.datetime(9999, 12, 31, 23, 59, 59, 999_000),
        datetime.time(1, 2, 3, 4000),
        datetime.timedelta(days=400, seconds=1),
        0.1 + 0.2,
        sys.float_info.max,
        "bell\a\r\n_x0041_ ",
        "<r>a & b</r>",
    ]
    as_text = {
        "1899-12-31": datetime.date(1899, 12, 31),
        "1900-01-01 06:00:00": datetime.datetime(1900, 1, 1, 6),
        "2020-01-01 00:00:00+09:00": pd.Timestamp("2020-01-01", tz="Asia/Tokyo"),
        "2020-01-01 00:00:00.000000001": pd.Timestamp("2020-01-01") + pd.Timedelta(1),
        "01:02:03.000004": datetime.time(1, 2, 3, 4),
        "-1 days +23:00:00": datetime.timedelta(hours=-1),
        "3000000 days 00:00:00": datetime.timedelta(3_000_000),
        "0.12345678901234567890": Decimal("0.12345678901234567890"),
        "5e-324": 5e-324,
    }
    write_table([pd.DataFrame({"c": series([*held, *as_text.values()], object)})], path := tmp_path / "out.xlsx")
    with CalamineWorkbook.from_path(path) as book:
        rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [cell for (cell,) in rows] == ["c", *held, *as_text]
    with pytest.raises(FileError, match="surrogate"):
        write_table([pd.DataFrame({"c": series(["\ud800"], object)})], path)


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdout")
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_standard_output_gets_the_table_alone_after_what_it_has(tmp_path, name):
    (tmp_path / "rules").write_text("a == 1")
    (tmp_path / "data.csv").write_text("a,b\n0,x\n")
    (log := tmp_path / "log").write_text("earlier\n")
    command = [sys.executable, "-m", "psddlogic", "repair", "rules", "data.csv", "-o", name]
    with log.open("a") as file:
        done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, cwd=tmp_path, check=True)
    assert log.read_text() == "earlier\na,b\n1,x\n"
    assert b"Repaired 1" in done.stderr
    assert subprocess.check_output(command, cwd=tmp_path) == b"a,b\n1,x\n"


@pytest.mark.skipif(os.name != "posix", reason="Windows ends a process without a signal")
@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_terminated_write_leaves_nothing(tmp_path, name):
    program = f"""
import signal, pandas as pd
from psddlogic.tables.io.writing import write_table
def parts():
    yield pd.DataFrame([[1]])
    signal.raise_signal(signal.SIGTERM)
write_table(parts(), {name!r})
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert (done.returncode, list(tmp_path.iterdir())) == (-signal.SIGTERM, [])


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="lists open files as Linux does")
@pytest.mark.parametrize("command", ["repair", "impute"])
@pytest.mark.parametrize(("name", "n"), [("t.csv", 9), ("t.csv", 30_000), ("t.csv.gz", 9), ("t.parquet", 9)])
def test_an_input_is_closed_before_it_is_replaced(tmp_path, monkeypatch, command, name, n):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"a": [0, None, 1] + [1] * n, "b": 1})
    write_table([frame], name)
    Path("repair").write_text("b -> a")
    learn(frame[:9]).save("impute")
    replace, open_files = Path.replace, []

    def watched(path, target):
        links = (os.path.realpath(link) for link in list(Path("/proc/self/fd").iterdir()))
        open_files.append([link for link in links if link in (str(path), str(target))])
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", watched)
    assert main([command, command, name, "-o", name]) == 0
    assert open_files == [[]]


def test_report_cells_cannot_run_as_formulas():
    for text in ("=1+1", "+A1", "-1+2", "@SUM(A1)", "\t=1", " =1", "\uff1d1"):
        assert spreadsheet_safe(text) == "'" + text
    for text in ("CS", "-1", "-2,5", "a=b", ""):
        assert spreadsheet_safe(text) == text

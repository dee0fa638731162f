"""Long files and Polars frames are read without making a string of each cell. The results must not show it."""

import random
import subprocess
import sys

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from psddlogic import Constraints
from psddlogic.cli.main import main
from psddlogic.columns.cells import Stored
from psddlogic.columns.kinds.numbers import NumberKind
from psddlogic.columns.parsing import as_number
from psddlogic.errors import DataError
from psddlogic.tables.io import data_formats, delimited, parquet, streaming
from psddlogic.tables.io.source import open_table

pytestmark = pytest.mark.filterwarnings("ignore::psddlogic.errors.DataWarning")

RULES = """
whole: 10 <= n <= 9007199254740992
real: x > 0.1 or not b
town: t in {"Bergen", "Aix-en-Provence", "Å"} -> b
"""
ODD_NUMBERS = [
    *("NA", "nan", "NaN", "null", "", " ", '""', '"1,5"', '"12.5"', " 7", "7 ", "1e400", "-1e400", "1e-400", "1E3"),
    *("9007199254740993", "9007199254740992", "123456789012345678901234567890", "0007", "0.10", "0.1", "+12", "-0"),
    *("0.1000000000000000000001", ".5", "5.", "-", ".", "1e", "0x10", "1_000", "inf", "-inf", "-nan", "TRUE", "1/2"),
    *("\N{MINUS SIGN}3", "\N{FULLWIDTH DIGIT NINE}", "1 000", "1.2.3", '"(1, 2]"', "1d3", "12\0", "--1", "+-1"),
]
ODD_WORDS = [
    *("NA", "", " ", "TRUE", "true ", "bergen", "Bergn", "Bergen\0", '"Bergen"', '"a,b"', '"say ""hi"""', '"', 'a"b'),
    *('"two\nlines"', "x" * 33, "\N{IDEOGRAPHIC SPACE}", "OTHER", "a,b", "a\rb", '"a"b', "0", "yes"),
]


def odd_text(rng):
    """Plain rows, and a few odd cells and lines in the later half."""
    towns = ["Bergen", "Å", "Oslo", "Aix-en-Provence"][: rng.randint(2, 4)]
    quote = rng.choice(["", "", '"'])
    rows = [
        [str(rng.randrange(5000)), f"{rng.uniform(-0.1, 9):.4f}", quote + rng.choice(towns) + quote, rng.choice("1110")]
        for _ in range(300)
    ]
    for _ in range(rng.randrange(4)):
        column = rng.randrange(4)
        rng.choice(rows[150:])[column] = rng.choice(ODD_NUMBERS if column < 2 else ODD_WORDS)
    lines = ["n,x,t,b", *map(",".join, rows)]
    if rng.random() < 0.15:
        lines.insert(rng.randrange(150, 302), rng.choice(["", ",,,", " , ,,", '"","","",""']))
    end = rng.choice(["\n", "\r\n"])
    return end.join(lines) + rng.choice([end, ""])


def outcome(data):
    try:
        report = Constraints(RULES).check(data)
    except DataError as error:
        return str(error)
    return report.status.tolist(), report.details.to_numpy().tolist(), str(report)


@pytest.mark.parametrize("seed", range(6))
def test_a_long_file_gives_what_pythons_reader_does(tmp_path, monkeypatch, capsys, seed):
    rng, path, rules = random.Random(seed), tmp_path / "data.csv", tmp_path / "data.rules"
    rules.write_text(RULES, "utf-8")
    monkeypatch.setattr(delimited, "PREVIEW_ROWS", 50)
    monkeypatch.setattr(streaming, "BLOCKS_IN_SEGMENT", 1)

    def results(repairs):
        (output := tmp_path / "out.csv").write_bytes(b"")
        main(["check", str(rules), str(path)])
        if repairs:
            main(["repair", str(rules), str(path), "-o", str(output)])
        return outcome(path), capsys.readouterr(), output.read_bytes()

    for trial in range(15):
        path.write_bytes(odd_text(rng).encode())
        monkeypatch.setattr(streaming, "SEGMENT_CHARACTERS", rng.choice([2500, 100_000]))
        quick = results(trial < 3)
        with monkeypatch.context() as patch:
            patch.setattr(data_formats._TextFile, "raw_batches", delimited.DelimitedFile.raw_batches)
            assert quick == results(trial < 3)


@pytest.mark.parametrize("cell", [cell.strip('"') for cell in ODD_NUMBERS])
def test_a_number_is_parsed_as_its_text_is_or_not_at_all(cell):
    number = NumberKind().read_all(Stored(pa.array([*map(str, range(600)), cell]))).numbers[-1].item()
    if number == number:
        assert number == as_number(cell)
    else:
        assert cell not in ("0007", "0.10", "12.5", "1E3", "-0")


@pytest.mark.parametrize("seed", range(12))
def test_text_has_the_same_values_from_any_source(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    longest = rng.choice([2, 4, 6, 20])
    words = ["".join(rng.choices("ab\0é", k=rng.randint(0, longest))) for _ in range(rng.choice([3, 60, 200]))]
    words += [None] * (seed % 2)
    cells = rng.choices(words[:2], k=9000) + rng.choices(words, k=40_000)

    def assert_holds(coded, cells):
        coded = coded.coded()
        assert [[*coded.values, None][code] or None for code in coded.codes.tolist()] == [c or None for c in cells]

    frame = pl.concat([pl.DataFrame({"t": part}, {"t": pl.String}) for part in (cells[:700], cells[700:])])
    assert_holds(open_table(frame[5:]).cells(0), cells[5:])
    table = pa.table({"t": pa.array(cells, pa.string()), "n": np.arange(len(cells))})
    pq.write_table(table, path := tmp_path / "data.parquet", row_group_size=25_000)
    monkeypatch.setattr(parquet, "_MOST_ROWS", 20_000)
    names = ["t", "n"][: 1 + (seed % 3 > 0)]
    batches = list(open_table(path).batches(names))
    assert [batch.n for batch in batches] == [20_000, 20_000, 9000]
    for batch in batches:
        assert batch.coded_text and not batch.is_declared_categorical(0)
        assert_holds(batch.cells(0), cells[batch.start :][: batch.n])
        assert batch.data.cast(table.select(names).schema) == table.select(names).slice(batch.start, batch.n)


def test_coded_text_is_read_from_a_folder_with_categories_beside_it(tmp_path):
    kinds = pa.array(["p", "q"] * 30_000).dictionary_encode()
    for year, towns in ((2020, ["a", "b", None]), (2021, ["b"] * 3)):
        (folder := tmp_path / f"year={year}").mkdir()
        pq.write_table(pa.table({"t": towns * 20_000, "k": kinds}), folder / "0.parquet", row_group_size=25_000)
    assert Constraints('t == "b" or year > 2020').check(tmp_path).n_invalid == 20_000
    assert Constraints('t == "a" or k == "p" or year < 2021').check(tmp_path).n_invalid == 30_000


def test_parquet_text_that_arrow_cannot_read_as_codes_is_read_as_text(tmp_path):
    encoding = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    pq.write_table(pa.table({"t": ["a"] * 50_000}), path := tmp_path / "data.parquet", **encoding)
    assert Constraints('t == "b"').check(path).n_invalid == 50_000


def test_a_long_file_is_checked_without_pandas(tmp_path):
    (path := tmp_path / "data.csv").write_text("x,t\n" + "12.25,ab\nNA,cd\n" * 4000)
    script = (
        f"import sys, psddlogic; print(psddlogic.Constraints('x < 3').check({str(path)!r}).n_invalid, *sys.modules)"
    )
    words = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert words[0] == "4000" and "pandas" not in words

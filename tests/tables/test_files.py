"""Files as people save them. Text files are read by both the reader of short files and that of long ones."""

import bz2
import csv
import gzip
import io
import lzma
import random
import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from table_frames import whole_frame

from psddlogic import Constraints
from psddlogic.cli.main import main
from psddlogic.columns.column import Column, Cut
from psddlogic.errors import ArgumentError, DataError, DataWarning, FileError
from psddlogic.logic.schema import Schema
from psddlogic.tables.encoding import encode
from psddlogic.tables.io import delimited, parquet, spreadsheet, streaming
from psddlogic.tables.io.source import open_file as read_table
from psddlogic.tables.io.source import open_table

pytestmark = pytest.mark.filterwarnings("ignore::psddlogic.errors.DataWarning")

SCHEMA = Schema(
    (Column("L"), Column("major", "categorical", ("CS", "Art, fine")), Column("age", "numeric", cuts=(Cut(18, False),)))
)
CLEAN = 'L,major,age\n1,CS,17.5\n0,"Art, fine",21\n1,,30\n'
EXPECTED = [[1, 0, 1], [0, 1, -1], [0, 1, 1]]


@pytest.fixture(params=["short", "long", "pieces"])
def saved(request, tmp_path, monkeypatch):
    if request.param == "pieces":
        monkeypatch.setattr(streaming, "BLOCKS_IN_SEGMENT", 1)

    def save(content, name="data.csv", schema=None, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if request.param == "pieces":
            monkeypatch.setattr(streaming, "SEGMENT_CHARACTERS", 1 + len(content) // 9)
        table = read_table(path, **options)
        table = table if schema is None else open_table(table, schema)
        table.is_short = table.is_short and request.param == "short"
        return table

    return save


def read(table, schema=SCHEMA):
    rows = encode(table, schema)
    return [schema.unpack(rows, index).tolist() for index in range(len(schema.columns))]


def cells(table):
    rows = []
    for batch in table.batches():
        columns = (batch.cells(position).coded() for position in range(len(batch.names)))
        rows += zip(*([[*values, ""][code] for code in codes] for codes, values in columns), strict=True)
    return list(map(list, rows))


SEMICOLONS = "L;major;age\n1;CS;17,5\n0;Art, fine;21\n1;;30\n"
FORMS = {
    "clean": (CLEAN, [2, 3, 4]),
    "byte-order mark": ("\ufeff" + CLEAN, [2, 3, 4]),
    "crlf": (CLEAN.replace("\n", "\r\n"), [2, 3, 4]),
    "cr": (CLEAN.replace("\n", "\r"), [2, 3, 4]),
    "mixed line ends": (CLEAN.replace("\n", "\r\n", 2), [2, 3, 4]),
    "no final line end": (CLEAN.strip(), [2, 3, 4]),
    "semicolons": (SEMICOLONS, [2, 3, 4]),
    "tabs": (SEMICOLONS.replace(";", "\t"), [2, 3, 4]),
    "bars": (SEMICOLONS.replace(";", "|"), [2, 3, 4]),
    "title": ("Enrolments\n\n" + CLEAN, [4, 5, 6]),
    "padded title": ("Enrolments,,\n,,\n" + CLEAN, [4, 5, 6]),
    "title of two lines": ('"Enrolments\nin autumn"\n\n' + CLEAN, [5, 6, 7]),
    "title with a comma": ("Enrolments, autumn\n\n" + SEMICOLONS, [4, 5, 6]),
    "group names": ("Courses,Person,\n" + CLEAN, [3, 4, 5]),
    "separator line": ("sep=;\n" + SEMICOLONS, [3, 4, 5]),
    "empty rows": ("\n" + CLEAN.replace("17.5\n", "17.5\n\n  \n") + ",,\n , ,\n\n", [3, 6, 7]),
    "trailing separators": (CLEAN.replace("\n", ",\n"), [2, 3, 4]),
    "trailing separator in the header": (CLEAN.replace("\n", ",\n", 1), [2, 3, 4]),
    "trailing separators in the rows": (CLEAN.replace("\n", ",\n").replace("age,", "age"), [2, 3, 4]),
    "spaces": ('L , major , age\n 1, CS , 17.5\n0, "Art, fine" , 21\n1, , 30\n', [2, 3, 4]),
    "invisible characters": (CLEAN.replace("CS", "CS\0").replace("major", "\u200bmajor"), [2, 3, 4]),
    "capitals": (CLEAN.swapcase(), [2, 3, 4]),
    "quoted line break": (CLEAN.replace("Art, ", "Art,\n"), [2, 3, 5]),
    "index of pandas": (',L,major,age\n0,1,CS,17.5\n1,0,"Art, fine",21\n2,1,,30\n', [2, 3, 4]),
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_differently_reads_the_same_and_knows_its_lines(saved, form):
    text, lines = FORMS[form]
    table = saved(text, schema=SCHEMA)
    assert read(table) == EXPECTED
    assert list(table.all_lines()) == lines
    assert table.locate(2).startswith(f"line {lines[2]} of ")


def test_decimal_commas_in_every_column_do_not_pass_for_separators(saved):
    assert cells(saved("a;b\n1,5;2,5\n3,5;4,5\n")) == [["1,5", "2,5"], ["3,5", "4,5"]]
    with pytest.raises(DataError, match=r"Line 2 .* has 2 cells"):
        cells(saved("a\n1,5\n2,5\n"))


PAY = Schema((Column("pay", "numeric", cuts=(Cut(1000, False),)),))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("pay,x\n1.200,a\n950,b\n", {}, [0, 0]),
        ("pay;x\n1.200;0.5\n950;b\n", {}, [0, 0]),
        ("pay;x\n1.200;a\n950;b\n", {}, None),
        ("pay\tx\n1.200\ta\n1.500.000\tb\n", {}, None),
        ("pay\tx\n1.200\ta\n1.500,5\tb\n", {}, None),
        ("pay;x\n1,200;a\n1.500,5;b\n", {}, [0, 1]),
        ("pay;x\n1.200;a\n1,200;b\n", {"decimal": ","}, [1, 0]),
        ("pay;x\n1.200;a\n1,200;b\n", {"decimal": "."}, [0, 1]),
    ],
)
def test_a_thousands_separator_is_not_taken_for_a_decimal_mark(saved, text, options, expected):
    if expected is None:
        with pytest.raises(DataError, match=r"'1\.200' in line 2 .* could be a decimal mark or separate thousands"):
            read(saved(text, **options), PAY)
    else:
        assert read(saved(text, **options), PAY) == [expected]


def test_stated_words_are_missing_in_every_kind_of_column(saved):
    text = "L,major,age\n?, ? ,-99\n?,?,?\n1,CS,20\n"
    assert read(saved(text, missing=["?", -99])) == [[-1, -1, 1], [-1, -1, 0], [-1, -1, 1]]


def test_empty_rows_are_kept_or_skipped_as_stated(saved):
    assert cells(saved("a,b\n1,0\n,\n", empty_rows="keep")) == [["1", "0"], ["", ""]]
    assert cells(saved("a,b\n1,\n,\n,0\n", empty_rows="skip")) == [["1", ""], ["", "0"]]


def test_integers_that_arrow_lacks_are_read():
    polars = pytest.importorskip("polars")
    assert read(open_table(polars.DataFrame({"pay": polars.Series([1, 10**30], dtype=polars.Int128)})), PAY) == [[0, 1]]


def test_a_space_before_a_quote_far_into_a_file(saved):
    assert read(saved("L,major,age\n" + "1,Law,2\n" * 50 + '1, "CS",2\n'))[1][-2:] == [2, 0]


def test_hashes_and_apostrophes_are_ordinary_characters(saved):
    assert cells(saved("#a,b\n'x,1\n#y',0\n")) == [["'x", "1"], ["#y'", "0"]]


def test_rows_without_values_are_data_except_bare_ones_at_the_end(saved):
    table = saved("a,b\n1,1\n,\n\n0,0\n,\n,\n")
    assert cells(table) == [["1", "1"], ["", ""], ["0", "0"]]
    assert "3 rows, first on line 3 of" in table.notes[0] and "1 kept as data and 2 skipped" in table.notes[0]
    assert cells(saved('a\n1\n\n0\n""\n\n')) == [["1"], [""], ["0"], [""]]


@pytest.mark.parametrize("seed", range(40))
def test_every_line_is_a_row_or_is_counted(saved, seed):
    rng = random.Random(seed)
    width, choice, end = rng.choice([1, 3]), rng.choice([None, None, "keep", "skip"]), rng.choice(["\n", "\r\n", "\r"])
    kinds = rng.choices(["plain", "empty", "blank", "joined"], [4, 4, 1, seed % 2], k=rng.randrange(60))
    text, line, rows, joined = ",".join("abc"[:width]) + end, 2, [], []
    for kind in kinds:
        row = [""] * (width - 1) + [{"plain": "x", "joined": f"x{end}y"}.get(kind, "")]
        text += (kind != "blank") * ",".join(f'"{cell}"' if end in cell else cell for cell in row) + end
        rows += [(line, row)] * (kind != "blank" or width == 1)
        joined += [line] * (kind == "joined")
        line += 1 + (kind == "joined")
    empty = [line for line, row in rows if not any(row)]
    kept = [(line, row) for line, row in rows if any(row) or choice != "skip"]
    while choice is None and kept and not any(kept[-1][1]):
        kept.pop()
    table, skipped, expected = saved(text, empty_rows=choice), len(rows) - len(kept), []
    assert cells(table) == [row for _, row in kept]
    if empty and choice is None:
        expected.append(f"line {empty[0]} of {table.label}: {len(empty) - skipped} kept as data and {skipped} skipped")
    if joined:
        expected.append(f"in {len(joined)} row{'s' * (len(joined) > 1)}, first on line {joined[0]} of")
    assert all(part in note for part, note in zip(expected, table.notes, strict=True))
    assert list(table.all_lines()) == [line for line, _ in kept]
    assert "".join(map("".join, table.text_by_rows())) == text


def test_notes_are_warnings_once_and_leave_the_user_s_table_alone(saved):
    given = saved("Enrolments\nautumn\n" + SEMICOLONS + ";;\n")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        table = open_table(given, SCHEMA)
        assert read(table) == read(open_table(table, Schema.boolean(["autumn"]))) == EXPECTED
        report = Constraints("L or age > 18").check(given)
    assert [(each.category, str(each.message)) for each in caught] == [(DataWarning, note) for note in report.notes]
    assert "lines 1, 2 of" in report.notes[0] and "1 skipped" in report.notes[1]
    assert (given.names, given.notes) == (("Enrolments",), ())


def test_the_line_with_most_of_the_names_is_the_header(saved):
    table = saved("Age\nAGE|L|x,y,z\n3|1|a,b,c\n", schema=Schema.boolean(["age", "L", "absent"]))
    assert (table.names, cells(table)) == (("AGE", "L", "x,y,z"), [["3", "1", "a,b,c"]])


@pytest.mark.parametrize("above", ["L,major\n1,CS\n", "p,q\n1,0\n0,1\n"])
def test_an_earlier_table_is_not_taken_for_titles(saved, above):
    line = above.count("\n") + 1
    with pytest.raises(DataError, match=f"Line {line} .*header_line="):
        saved(above + CLEAN, schema=SCHEMA)
    assert read(saved(above + CLEAN, schema=SCHEMA, header_line=line)) == EXPECTED


@pytest.mark.parametrize("title", ["Enrolments", "Enrolments,,", "Enrolments, autumn"])
def test_without_names_a_title_is_an_error_that_names_the_option(saved, title):
    with pytest.raises(DataError, match=r"line 1 is a title.*header_line="):
        cells(saved(f"{title}\n{CLEAN}"))
    table = saved(f"{title}\n{SEMICOLONS}", header_line=2)
    assert (read(table), table.notes) == (EXPECTED, ())


def test_without_names_the_suffix_and_the_first_line_give_the_separator(saved):
    assert cells(saved("name, first\tn\nLee, A\t1\n", "data.tsv")) == [["Lee, A", "1"]]
    assert cells(saved("price, net;n\n1,5;2\n3;4\n")) == [["1,5", "2"], ["3", "4"]]
    table = saved("tags\nx;y\nx;z\n")
    assert cells(table) == [["x;y"], ["x;z"]] and "read as one column" in table.notes[0]
    with pytest.raises(DataError, match="Line 3"):
        cells(saved("a;b\n1;0\n1\n"))


def test_a_stated_separator(saved):
    assert cells(saved("a,b:c\n1,2:3\n", separator=":")) == [["1,2", "3"]]
    for name in ("tab", "\\t", "\t"):
        assert saved("a,b,c\td\n", separator=name).names == ("a,b,c", "d")


@pytest.mark.parametrize(
    "options",
    [{"separator": ";;"}, {"separator": '"'}, {"header_line": 0}, {"header": False, "second_header": True}],
)
def test_options_that_make_no_sense(saved, options):
    with pytest.raises(ArgumentError):
        saved(CLEAN, **options)


def test_a_header_line_that_the_file_lacks(saved):
    with pytest.raises(DataError, match=r"Line 9 .* cannot be the header"):
        saved(CLEAN, header_line=9)


def test_the_commands_take_the_layout_and_repair_keeps_it(tmp_path, capsys):
    text = "a\tb\nid\ta\tb\n\tResponse\tResponse\n7\t1\t{}\n\t\t\n"
    (data := tmp_path / "data.txt").write_text(text.format(0))
    (rules := tmp_path / "r.rules").write_text("a -> b")
    options = "--separator", "tab", "--header-line", "2", "--second-header", "--lock", "a"
    assert main(["repair", str(rules), str(data), "-o", str(data), *options]) == 0
    assert data.read_text() == text.format(1)
    assert capsys.readouterr().err.count("1 skipped") == 1


def test_a_listed_number_is_missing_however_it_is_spelt(saved):
    table = saved("x;y\n-9.0;7\n-9,00;007\n-90;7.5\n", missing=["-9", 7.0])
    assert cells(table) == [[None, None], [None, "007"], ["-90", "7.5"]]


@pytest.mark.parametrize(
    ("word", "others", "named", "is_missing"),
    [
        ("NA", "Oslo", "x", True),
        ("null", "ZA", "x", True),
        ("NA", "Oslo", "NA", False),
        ("NA", "ZA", "x", False),
        ("None", "Oslo", "x", False),
        ("Nan", "Ann", "x", False),
    ],
)
def test_a_word_is_missing_in_text_unless_it_is_named_or_among_codes(saved, word, others, named, is_missing):
    schema = Schema((Column("place", "categorical", (named,)),))
    table = saved(f"place,n\n{word},1\n" + f"{others},NA\n" * 50, schema=schema)
    assert (read(table, schema)[0][0] == -1) == is_missing


def test_a_file_that_has_changed_is_refused(saved):
    table = saved(CLEAN)
    table.path.write_text("age,major,L\n")
    for use in (cells, open_table):
        with pytest.raises(DataError, match="has changed"):
            use(table)


@pytest.mark.parametrize("end", ["\n", "\r"])
def test_the_limit_on_a_line_is_exact(saved, monkeypatch, end):
    for module in (delimited, streaming):
        monkeypatch.setattr(module, "LONGEST_LINE", 100)
    start = f"a,b{end}" + f"1,x{end}" * 6000
    assert len(cells(saved(f"{start}1,{'y' * 97}{end}1,x"))) == 6002
    with pytest.raises(DataError, match=r"Line 6002 .* longer than 100 characters"):
        cells(saved(f"{start}1,{'y' * 98}{end}1,x"))
    with pytest.raises(DataError, match=r"quote on line 6002 .* longer than 100"):
        cells(saved(f'{start}1,"' + f"y{end}" * 60 + '"'))


@pytest.mark.parametrize("start", [b"", b"a,b\n" + b"1,0\n" * 6000], ids=["first", "later"])
def test_an_endless_line_is_refused_in_bounded_memory(tmp_path, start):
    (path := tmp_path / "data.csv.gz").write_bytes(gzip.compress(start) + gzip.compress(b"1," * 500_000) * 300)
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match="longer than 4,000,000"):
            cells(read_table(path))
        assert tracemalloc.get_traced_memory()[1] < 150e6
    finally:
        tracemalloc.stop()


def test_a_wide_table_is_within_the_limit(tmp_path):
    names = [f"the_expression_of_gene_{number}" for number in range(50_000)]
    (path := tmp_path / "data.csv").write_text(f"{';'.join(names)}\n{'0;' * 49_999}1\n")
    schema = Schema.boolean(names[-2:])
    assert read(open_table(path, schema), schema) == [[0], [1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1,0,1\n1,0\n1,1,1\n", "Line 3 .* has 2 cells, but the header on line 1 has 3"),
        ("a,b,c\n1,0,1\n\n1,0,1,1\n1,0,1,1\n", "Line 4 .* has 4 cells"),
        ("a,b\n1,0,1,1,0\n1,0,1,1,1\n", "Line 2 .* has 5 cells"),
        ("a,b\n" + "1,x\n" * 6000 + "1\n", "Line 6002 .* has 1 cell,"),
        ('a,b\n1,"x\n0,y\n', "quote on line 2"),
        ("a,b\n" + "1,x\n" * 6000 + '1,"x\n0,y\n', "quote on line 6002"),
        ("a,b\n" + "1,x\n" * 6000 + '1,"x\n0,y\n1,"z\n0,w\n', "quote on line 6002"),
    ],
    ids=range(7),
)
def test_a_ragged_or_misquoted_file_is_refused_at_its_line(saved, text, message):
    with pytest.raises(DataError, match=message):
        read(saved(text), Schema.boolean("a"))


@given(
    st.lists(st.lists(st.text('ab,;"\n\r \té', max_size=4), min_size=2, max_size=2), max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_whatever_the_csv_module_writes_is_read_back(saved, rows, separator, line_end):
    rows = [[str(number), *row] for number, row in enumerate(rows)]
    text, lines = "", []
    for row in [["id", "p", "q"], *rows]:
        lines.append(len(io.StringIO(text, newline="").readlines()) + 1)
        written = io.StringIO(newline="")
        csv.writer(written, delimiter=separator).writerow(row)
        text += written.getvalue().removesuffix("\r\n") + line_end
    table = saved(text)
    assert (table.names, cells(table), list(table.all_lines())) == (("id", "p", "q"), rows, lines[1:])


def test_line_ends_in_quoted_cells_do_not_hide_the_separator(saved):
    assert cells(saved('id;p;q\n0;;"\r"\n1;;\n2;;"\r;"\n')) == [["0", "", "\r"], ["1", "", ""], ["2", "", "\r;"]]


def test_a_space_and_a_quote_inside_a_cell_are_only_text(saved):
    assert cells(saved('id,p,q\n0,,", "\n1, ," """\n')) == [["0", "", ", "], ["1", " ", ' "']]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(saved, encoding):
    content = "a,é\n1,0\n".encode(encoding)
    with pytest.raises(FileError, match="encoding="):
        saved(content)
    assert read(saved(content, encoding=encoding), Schema.boolean("éa")) == [[0], [1]]
    with pytest.raises(ArgumentError, match="not the name of a text encoding"):
        saved(content, encoding="hex")


def test_a_fault_far_into_a_file(saved):
    start = b"a,b\n" + b"1,x\n" * 20_000
    with pytest.raises(FileError, match="encoding="):
        read(saved(start + b"1,\xe9\n"), Schema.boolean("a"))
    with pytest.raises(DataError, match="'1,234' in line 20002 of"):
        read(saved(start.replace(b"a", b"pay") + b'"1,234",x\n'), PAY)
    numbered = "a,b\n" + "".join(f"1,{number}\n" for number in range(40_000))
    with pytest.raises(FileError, match="Cannot read"):
        read(saved(gzip.compress(numbered.encode())[:-3000], "data.csv.gz"), Schema.boolean("a"))


def test_gzip_and_odd_names_of_files(saved):
    assert read(saved(gzip.compress(CLEAN.encode()), "DATA.CSV.GZ")) == EXPECTED
    assert read(saved(bz2.compress(CLEAN.encode()), "data.csv.bz2")) == EXPECTED
    assert read(saved(lzma.compress(CLEAN.encode()), "data.csv.xz")) == EXPECTED
    saved("L,major,age\n0,CS,1\n", "a1'.csv")
    assert read(saved(CLEAN, "a[1]'*.csv")) == EXPECTED


@pytest.mark.parametrize("name", ["bad.csv.gz", "bad.parquet", "bad.xlsx"])
def test_a_file_that_is_not_in_its_format(saved, name):
    with pytest.raises(FileError, match=f"Cannot read .*{name}"):
        saved(CLEAN, name)


def test_absent_and_empty_files(saved, tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(FileError, match="Cannot read"):
            read_table(path)
    with pytest.raises(DataError, match="is empty"):
        saved("\n \n")
    assert read(saved("L,major,age")) == [[], [], []]


def test_files_without_a_header(saved):
    table = saved("\ufeff1,0\n0,0\n", header=False)
    assert read(open_table(table, order="ba"), Schema.boolean("ab")) == [[0, 0], [1, 0]]
    with pytest.raises(DataError, match="have no names"):
        open_table(table)
    with pytest.raises(DataError, match="header=False"):
        read(saved("1,0\n0,0\n"))


def test_a_second_header_line_is_data_unless_stated(saved):
    survey = "id,Seen,,Age,Age\n,One,Two,from,to\n7,1,0,20,30\n"
    assert len(cells(saved(survey))) == 2
    table = saved(survey, second_header=True)
    assert table.names == ("id", "Seen", "Seen: Two", "Age: from", "Age: to")
    assert (cells(table), list(table.all_lines())) == ([["7", "1", "0", "20", "30"]], [3])


def test_a_frame_of_a_text_file_changes_no_value(saved):
    frame = whole_frame(saved("code,n,x,flag,price,word\n007,1,0.5,True,1.50,NA\n8,,2,False,2,None\n"))
    expected = {
        "code": ["007", "8"], "n": pd.array([1, None]), "x": [0.5, 2.0], "flag": [True, False],
        "price": ["1.50", "2"], "word": ["NA", "None"],
    }  # fmt: skip
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected))


@pytest.mark.parametrize("name", ["short.csv", "long.csv", "long.tsv.gz", "long.parquet"])
def test_batches_of_uneven_sizes_join_up(tmp_path, monkeypatch, name):
    monkeypatch.setattr(spreadsheet, "LIST_BATCH_CELLS", 1000)
    monkeypatch.setattr(streaming, "SEGMENT_CHARACTERS", 8000)
    monkeypatch.setattr(parquet, "BATCH_CELLS", 15_000)
    bits = np.random.default_rng(0).integers(-1, 2, (1500 if name == "short.csv" else 12_000, 3))
    frame = pd.DataFrame(bits, columns=list("abc"), dtype="Int8").mask(bits < 0)
    path, schema = tmp_path / name, Schema.boolean("cb")
    if "parquet" in name:
        frame.to_parquet(path)
    else:
        frame.to_csv(path, index=False, sep="\t" if "tsv" in name else ",")
    assert len(list(read_table(path).batches())) > 1
    expected = encode(open_table(frame), schema)
    assert np.array_equal(encode(read_table(path), schema).literals, expected.literals)
    assert (expected.to_bits() == bits[:, [2, 1]]).all()


def test_a_row_too_long_for_arrow(saved, monkeypatch):
    monkeypatch.setattr(streaming, "SEGMENT_CHARACTERS", 8000)
    table = saved("a,b\n" + "1,x\n" * 20_000 + f"0,{'y' * 200_000}\n1,x\n")
    assert read(table, Schema.boolean("a")) == [[1] * 20_000 + [0, 1]]


def test_a_process_ends_after_an_error_early_in_a_long_file(tmp_path):
    (path := tmp_path / "data.csv").write_bytes(b"a,b\n7,\xe9,1\n" + (b"1," + b"\xe9" * 30 + b"\n") * 1_000_000)
    script = (
        "import sys; from psddlogic.logic.schema import Schema; from psddlogic.tables.encoding import encode;"
        "from psddlogic.tables.io.source import open_file as read_table;"
        "encode(read_table(sys.argv[1], encoding='cp1252'), Schema.boolean('a'))"
    )
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, timeout=120)
    assert (done.returncode, "Line 2 of" in done.stderr) == (1, True)


def test_workbooks(tmp_path):
    book = openpyxl.Workbook()
    data = book.create_sheet("Data")
    rows = {
        2: ["Enrolments"], 4: ["L", "major", "age", 2024], 5: [True, "CS", 17.5, "007"], 7: [0, "Art, fine", 21, 7],
        8: ["yes", None, "30", "#DIV/0!"],
    }  # fmt: skip
    for line, row in rows.items():
        for place, value in enumerate(row, 2):
            data.cell(line, place, value)
    book.create_sheet("More").append(["other"])
    book.save(path := tmp_path / "book.xlsx")
    assert read(open_table(path, SCHEMA)) == [[first, -1, *rest] for first, *rest in EXPECTED]
    table = open_table(read_table(path, empty_rows="skip"), SCHEMA)
    assert read(table) == EXPECTED
    assert whole_frame(table)["2024"].tolist() == ["007", 7, "#DIV/0!"]
    assert table.locate(1) == f"line 7 of {path} (sheet 'Data')"
    assert read_table(path, sheet="More").names == read_table(path, sheet=2).names == ("other",)
    with pytest.raises(DataError, match=r"sheet=.*'Data'"):
        read(read_table(path, sheet="More"))
    with pytest.raises(ArgumentError, match="Did you mean 'Data'"):
        read_table(path, sheet="Date")


def test_a_merged_cell_has_its_value_throughout(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        page = book.add_worksheet()
        page.merge_range("B2:H2", "Title")
        page.write_row("B3", ["p", "q", "r"])
        page.merge_range("B4:C5", "x")
        page.merge_range("D5:D6", "y")
    table = open_table(path, Schema.boolean("pq"))
    assert cells(table) == [["x", "x", None], ["x", "x", "y"], [None, None, "y"]]
    assert "Skipped line 2 of" in table.notes[0]


@pytest.mark.parametrize("writer", ["openpyxl", "xlsxwriter", "calculated"])
def test_a_formula_without_a_stored_value_is_reported(tmp_path, writer):
    path, rows = tmp_path / "book.xlsx", [["a", "b"], [1, "=A2"], [0, "=A3"]]
    if writer == "openpyxl":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with xlsxwriter.Workbook(path) as book:
            page = book.add_worksheet()
            for line, row in enumerate(rows):
                page.write_row(line, 0, row)
            if writer == "calculated":
                page.write_formula("B2", "=A2", None, 1)
    report = Constraints("a <-> b").check(path)
    if writer == "calculated":
        assert (list(report.status), report.notes) == (["valid"] * 2, [])
    else:
        assert list(report.status) == ["undecided"] * 2
        assert "2 formulas" in report.notes[0] and "B2, B3" in report.notes[0]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("StarWars.csv", "cp1252"), ("steak-risk-survey.csv", None), ("thanksgiving-2015-poll-data.csv", None)],
)
def test_published_surveys_read_as_the_csv_module_reads_them(shared_data, name, encoding):
    path = shared_data / "tables" / name
    with path.open(encoding=encoding or "utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    table = read_table(path, encoding=encoding, header_line=1)
    assert (list(table.names), cells(table)) == (header, rows)

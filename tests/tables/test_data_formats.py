import json

import pandas as pd
import pytest

from psddlogic import Constraints, read_table
from psddlogic.cli.main import main
from psddlogic.errors import ArgumentError, FileError
from psddlogic.tables.io.data_formats import DATA_FORMATS, DataFormat
from psddlogic.tables.io.writing import write_table
from psddlogic.tables.memory import ListBatch

FRAME = pd.DataFrame({"a": [1, 1], "b": [1, 0]})


@pytest.mark.parametrize("suffix", [suffix for suffix, known in DATA_FORMATS.items() if known.write])
def test_each_format_reads_what_it_writes(tmp_path, suffix):
    write_table([FRAME], path := tmp_path / f"data{suffix}")
    assert Constraints("a -> b").check(path).violations["row"].tolist() == [1]
    if not DATA_FORMATS[suffix].has_sheets:
        with pytest.raises(ArgumentError, match="not a workbook"):
            read_table(path, sheet="first")


def test_one_entry_adds_a_format(tmp_path, monkeypatch):
    def read(path, options):
        return ListBatch.of_dicts(json.loads(path.read_text()))

    def write(batches, destination):
        destination.path.write_text(pd.concat(batch.frame() for batch in batches).to_json(orient="records"))

    data, rules = tmp_path / "data.json", tmp_path / "rules"
    with pytest.raises(FileError, match="end its name with"):
        write_table([FRAME], data)
    monkeypatch.setitem(DATA_FORMATS, ".json", DataFormat(read, write))
    write_table([FRAME], data)
    rules.write_text("a -> b")
    assert main(["repair", str(rules), str(data), "--lock", "a", "-o", str(data)]) == 0
    assert json.loads(data.read_text()) == [{"a": 1, "b": 1}] * 2
    with pytest.raises(FileError, match=r"end its name with .*\.json"):
        write_table([FRAME], tmp_path / "data.json.gz")

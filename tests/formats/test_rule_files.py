import bz2
import gzip
import lzma

import pytest

from psddlogic import Constraints, FileError


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("\ufeffcore: Café or b\r\n\r\n".encode(), None),
        (b"core:\tCaf\xc3\xa9\xc2\xa0or b  \r# end\r", None),
        ("core: Café or b".encode("cp1252"), "cp1252"),
        ("core: Café or b".encode("utf-16"), "utf-16"),
    ],
)
def test_rule_files_as_people_save_them(tmp_path, content, encoding):
    (path := tmp_path / "a.rules").write_bytes(content)
    assert Constraints.read(path, encoding=encoding).rules == Constraints({"core": "Café or b"}).rules
    if encoding:
        with pytest.raises(FileError, match="encoding="):
            Constraints.read(path)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_rule_files(tmp_path, suffix, module):
    for name, text in ("a.rules", b"a or b"), ("a.cnf", b"p cnf 2 1\n1 2 0\n"):
        (path := tmp_path / f"{name}.{suffix}").write_bytes(module.compress(text))
        assert Constraints.read(path).count() == 3

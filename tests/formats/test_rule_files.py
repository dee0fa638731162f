import bz2
import gzip
import lzma

import pytest

from psddlogic import Constraints, FileError, RuleError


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


BIKE = "features\n    Bike\n        optional\n            Bell\n            Lamp\n"
SXFM = '<feature_model name="b">\n<feature_tree>\n:r Bike\n\t:o Bell\n</feature_tree>\n</feature_model>'


@pytest.mark.parametrize(
    ("suffix", "text", "named"),
    [
        (".uvl", BIKE, "UVL"),
        (".uvl", BIKE.replace("\n", "\r\n\r\n").replace("optional", "or"), "UVL"),
        (".uvl", f"include\n    Boolean.group-cardinality\n{BIKE}constraints\n    Bell => Lamp", "UVL"),
        (".uvl", 'namespace Shop\nfeatures // all\n\t"A bike" {abstract}\n\t\t[1..2]\n\t\t\tBell', "UVL"),
        (".xml", '<?xml version="1.0"?>\n<featureModel><struct/></featureModel>', "FeatureIDE"),
        (".xml", SXFM, "SXFM"),
        (".xml", "<rules/>", "like XML"),
        (".json", '{\n  "fields": [{"name": "age"}]\n}', "JSON"),
        (".yaml", "# Checks\nversion: 2\nrules:\n- expr: age > 0", "YAML"),
        (".yml", "bike:\n  bell: optional", "YAML"),
        (".sql", "-- Bikes\nCREATE TABLE bike (gears int CHECK (gears > 0::int));", "SQL"),
        (".smt2", "; Bikes\n(declare-const bell Bool)\n(assert bell)", "SMT-LIB"),
        (".opb", "* #variable= 2 #constraint= 1\n+1 x1 +1 x2 >= 1;", "OPB"),
        (".opb", "3 x1 -2 ~x2 = 1 ;", "OPB"),
        (".wcnf", "p wcnf 2 1\nw 1 0.4 0\n1 2 0", "weighted CNF"),
        (".wcnf", "p wcnf 2 2 9\n9 1 2 0\n1 -1 0", "MaxSAT"),
        (".wcnf", "h 1 2 0\n3 -1 0", "MaxSAT"),
        (".pcnf", "p pcnf 2 1 1\nvp 1 0\n1 2 0", "projected CNF"),
        (".pcnf", "p cnf 2 1\n1 2 0\nvp 1 0", "projected CNF"),
        (".qdimacs", "p cnf 2 1\na 1 0\ne 2 0\n1 2 0", "QDIMACS"),
        (".xcnf", "p cnf 2 1\nx1 -2 0", "XOR"),
        (".dnf", "c terms\np dnf 2 1\n1 2 0", "DNF"),
        (".col", "p edge 2 1\ne 1 2", "other than 'p cnf'"),
        (".nnf", "nnf 1 0 1\nL 1", "NNF"),
        (".kconfig", 'config BELL\n\tbool "A bell"', "Kconfig"),
        (".txt", "c ids\nsdd 1\nL 0 0 1", "wrong suffix"),
    ],
)
def test_another_format_is_refused_by_name_under_any_suffix(tmp_path, suffix, text, named):
    for name in f"a{suffix}", "a.rules", "a", "a.cnf":
        (path := tmp_path / name).write_bytes(text.encode())
        with pytest.raises(FileError, match=f"{named}.*rule language.*DIMACS.*sdd"):
            Constraints.read(path)


@pytest.mark.parametrize(
    ("name", "text", "named"),
    [
        ("a.UVL", "features\n\tBike", "UVL"),
        ("a.yaml", "bell: true\nlamp: false", "YAML"),
        ("a.toml", "bell = true", "TOML"),
        ("a.json", "true", "JSON"),
        ("a.csv", "part\nbell\nlamp", "table"),
    ],
)
def test_a_suffix_gives_away_text_that_would_parse_as_rules(tmp_path, name, text, named):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(FileError, match=named):
        Constraints.read(path)
    with pytest.raises(FileError, match="another format"):
        Constraints("a").write(path)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("features", 1),
        ("features\n    optional\n    mandatory\n    a or b", 3),
        ("features\noptional\nconstraints -> namespace", 3),
        ("create table rule: a or b\nselect a from b: c", 3),
        ("p cnf 2 1: a or b", 3),
        ("loss:\n  - x > 0", 1),
        ("# p wcnf 2 1\n# <featureModel>\n(assert)", 1),
    ],
)
def test_rules_that_resemble_another_format_are_read(tmp_path, text, count):
    (path := tmp_path / "a.txt").write_text(text)
    assert Constraints.read(path).count() == count


@pytest.mark.parametrize("text", ["features\na or or b", "first:\nsecond: a", "create table rule: a or", "a 1"])
def test_faulty_rules_keep_their_own_error(tmp_path, text):
    (path := tmp_path / "a.rules").write_text(text)
    with pytest.raises(RuleError, match="line"):
        Constraints.read(path)

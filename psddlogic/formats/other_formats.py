"""Formats that are not read, but that may be given as rules. A refusal names them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from psddlogic.errors import FileError


class OtherFormat(NamedTuple):
    """A format, the suffixes that name it, and a pattern for a line that betrays it."""

    name: str
    suffixes: tuple[str, ...] = ()
    mark: str | None = None
    advice: str = ""


_EXPORT = " Export it as DIMACS."
_UVL = OtherFormat("a UVL feature model", (".uvl",), r"^features[ \t]*(//.*)?\n\s*^[ \t]+\S", _EXPORT)

# The first format whose mark is found gives the name.
_FORMATS = (
    OtherFormat(
        "weighted CNF, of MaxSAT or of the 2020 Model Counting Competition",
        (".wcnf",),
        r"^[ \t]*(p[ \t]+p?wp?cnf[ \t]+\d|h([ \t]+-?\d+)+[ \t]+0[ \t]*$)",
        " For a weighted count, write the header as 'p cnf' and each weight as in 'c p weight -2 0.3 0'.",
    ),
    OtherFormat(
        "projected CNF of the 2020 Model Counting Competition",
        (".pcnf",),
        r"^[ \t]*(p[ \t]+pcnf|vp)[ \t]+\d[ \t\d]*$",
        " Write the header as 'p cnf', and 'c p show' for 'vp'.",
    ),
    OtherFormat("QDIMACS, with quantifiers", (".qdimacs", ".dqdimacs"), r"^[ \t]*[ae]([ \t]+\d+)+[ \t]+0[ \t]*$"),
    OtherFormat("CNF with XOR clauses", (".xcnf",), r"^[ \t]*x[ \t]*-?\d+([ \t]+-?\d+)*[ \t]+0[ \t]*$"),
    OtherFormat("DNF", (".dnf",), r"^[ \t]*p[ \t]+dnf[ \t]+\d"),
    OtherFormat("a DIMACS problem other than 'p cnf'", (), r"^[ \t]*p[ \t]+(?!cnf\s)[a-z+]+([ \t]+\d+)+[ \t]*$"),
    OtherFormat("an SXFM feature model in XML", (".sxfm", ".xml"), r"\A\s*<(?s:.*)<feature_tree\b", _EXPORT),
    OtherFormat("a FeatureIDE model in XML", (".xml",), r"\A\s*<(?s:.*)(extendedF|f)eatureModel\b", _EXPORT),
    OtherFormat("XML", (".xml", ".xsd"), r"\A\s*<[?!a-z]"),
    OtherFormat("JSON", (".json", ".jsonl"), r'\A\s*(\{\s*["}]|\[\s*[-"{\[\]\d])'),
    _UVL,
    OtherFormat("SMT-LIB", (".smt", ".smt2"), r"^[ \t]*\((set-(logic|info)|declare-(const|fun)|check-sat)\b"),
    OtherFormat("OPB", (".opb", ".wbo"), r"^(\* #variable=|[ \t]*([-+]?\d+[ \t]+~?x\d+[ \t]+)+>?=[ \t]*[-+]?\d+\s*;)"),
    OtherFormat("SQL", (".sql", ".ddl"), r"^[ \t]*((create|alter)( \w+){0,3} table\s|select\s.*\sfrom\s)(?!.*: )"),
    OtherFormat("YAML", (".yaml", ".yml"), r"\A(\s*#.*)*+\s*(---|%YAML|- \w+:|(\w+:.*\n)*\w+: *\n+( *- | +\w+:))"),
    OtherFormat("TOML", (".toml",)),
    OtherFormat("a Kconfig model", (".kconfig",), r"^(menu)?config \w+\n\s+(bool|tristate)\b", _EXPORT),
    OtherFormat("an NNF circuit", (".nnf",), r"^nnf \d+ \d+ \d+[ \t]*$"),
    OtherFormat("a circuit or a vtree under the wrong suffix", (), r"^(p?sdd|vtree) \d+[ \t]*$"),
    OtherFormat("a table", (".csv", ".tsv", ".parquet"), advice=" Is it the data?"),
)

# Each line of a simple UVL model is also a rule. But no file of rules has this staircase of indents.
_UVL_TREE = re.compile(
    r"""^[ \t]*features[ \t]*\n\s*
    ^([ \t]+)\S.*\n\s*  # The root.
    ^\1[ \t]+(mandatory|optional|alternative|or)[ \t]*$  # Its first group.
    """,
    re.MULTILINE | re.VERBOSE,
)


def format_named_by(suffix: str, text: str = "") -> OtherFormat | None:
    """The format that a suffix stands for. If several share it, the text decides, and the last is the default."""
    sharing = [other for other in _FORMATS if suffix in other.suffixes]
    return (format_marked_in(text, sharing) or sharing[-1]) if sharing else None


def format_marked_in(text: str, formats: Sequence[OtherFormat] = _FORMATS) -> OtherFormat | None:
    """The format of a text that could not be read. Rules may hold a mark too, so ask only after trying them."""
    flags = re.MULTILINE | re.IGNORECASE
    return next((other for other in formats if other.mark and re.search(other.mark, text, flags)), None)


def format_posing_as_rules(text: str) -> OtherFormat | None:
    """The format of a text that may parse as rules, and would mean something else."""
    return _UVL if _UVL_TREE.search(text) else None


def refusal(path: object, other: OtherFormat) -> FileError:
    """The error for a file in that format."""
    return FileError(
        f"{path} looks like {other.name}. Rules are read only from the rule language (.rules), DIMACS CNF (.cnf) and "
        f".sdd files.{other.advice}"
    )

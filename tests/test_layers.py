"""The shape of the package. Imports count wherever they stand: inside functions, and under TYPE_CHECKING too."""

import ast
import re
from pathlib import Path

import networkx as nx
import pytest

from psddlogic.cli.options import parser
from psddlogic.errors import naming_flags, option

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "psddlogic"
SOURCES = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
TREES = {name: ast.parse(path.read_text("utf-8")) for name, path in SOURCES.items()}
PUBLIC = {
    alias.name: node.module or alias.name
    for node in ast.parse((PACKAGE / "__init__.pyi").read_text()).body
    for alias in node.names
}


def imported(tree):
    """The package's modules that a module imports."""
    for node in ast.walk(tree):
        names = []
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "Imports are absolute."
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "psddlogic":
            names = [f"psddlogic.{node.attr}"]
        for name in (name.removeprefix("psddlogic.") for name in names if name.startswith("psddlogic.")):
            parent = name.rpartition(".")[0]
            candidates = PUBLIC.get(name), name, f"{name}.__init__", parent, f"{parent}.__init__"
            yield next(module for module in candidates if module in SOURCES)


def import_graph():
    return nx.DiGraph({name: set(imported(tree)) - {name} for name, tree in TREES.items()})


def test_imports_are_seen_wherever_they_stand():
    source = "import psddlogic\ndef f():\n from psddlogic.models import queries\n return psddlogic.load\n"
    assert set(imported(ast.parse(source))) == {"models.queries", "api.load"}


def test_no_modules_import_each_other_in_a_circle():
    assert [sorted(group) for group in nx.strongly_connected_components(import_graph()) if len(group) > 1] == []


def test_each_layer_imports_only_from_those_below_it():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8").split("## Layers")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?`) \|", page, re.MULTILINE)
    depth = {name: index for index, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}
    assert set(depth) == {name.split(".")[0] for name in SOURCES} - {"__init__"}
    assert [edge for edge in import_graph().edges if depth[edge[0].split(".")[0]] > depth[edge[1].split(".")[0]]] == []


def private_uses(tree):
    """What a module takes from the package that is neither public, nor in `errors`, nor one of the commands' own."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            yield from (name for name in modules if re.match(r"psddlogic\.(?!errors$|cli\b)", name))
            if modules == ["psddlogic"] and isinstance(node, ast.ImportFrom):
                yield from (alias.name for alias in node.names if alias.name not in PUBLIC)
        elif isinstance(node, ast.Attribute):
            is_unlisted = getattr(node.value, "id", "") == "psddlogic" and node.attr not in PUBLIC
            if is_unlisted or re.match(r"_(?!_|actions$)", node.attr):  # argparse has no public list of its options.
                yield node.attr


def test_the_commands_use_only_public_names():
    source = "from psddlogic.api import model\nimport psddlogic\npsddlogic.tables\npsddlogic.load('m')._distribution"
    assert set(private_uses(ast.parse(source))) == {"psddlogic.api", "tables", "_distribution"}
    assert [(name, use) for name, tree in TREES.items() if name.startswith("cli.") for use in private_uses(tree)] == []


@pytest.mark.parametrize(
    ("pattern", "owners"),
    [
        (r"(?<![\w-])--[a-z]+", ("cli.",)),
        (r"\b_offsets\b", ("logic.schema",)),
        (
            r"literals\[[01]::2\]|\b2 \* \w*bits?\b|literal\w* (//|%) 2|literal\w* \^ 1",
            ("logic.schema", "circuits.", "compiler.child.", "compiler.kernels."),
        ),
    ],
    ids=["flags", "the bits of columns", "the numbers of literals"],
)
def test_only_its_owner_knows(pattern, owners):
    knowing = [name for name, path in SOURCES.items() if re.search(pattern, path.read_text("utf-8"))]
    assert knowing and [name for name in knowing if not name.startswith(owners)] == []


def test_every_option_in_a_message_has_a_flag():
    calls = (node for tree in TREES.values() for node in ast.walk(tree) if isinstance(node, ast.Call))
    calls = [call for call in calls if getattr(call.func, "id", "") == "option"]
    named = {tuple(arg.value for arg in call.args) for call in calls if isinstance(call.args[0], ast.Constant)}
    with naming_flags(parser().parse_args(["info", "model"]).flags):
        assert named and [words for words in named if not option(*words).startswith("-")] == []


def test_no_class_name_has_two_meanings():
    names = [node.name.lstrip("_") for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef)]
    assert sorted({name for name in names if names.count(name) > 1}) == []


def test_no_other_layer_sees_a_raw_cell():
    """Others get a `TypedColumn`, or labels as `Coded`. The table of terms in `spaces` makes cells, and reads none."""
    readers = set()
    for name, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module == "psddlogic.columns.cells":
                is_raw = {alias.name for alias in node.names} != {"Coded"} and name != "spaces.courses.rows"
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
                is_raw = node.func.attr in ("cells", "pick", "read_all", "matching")
                is_raw &= (name, node.func.attr) != ("spaces.courses.rows", "pick")
            else:
                is_raw = (
                    isinstance(node, ast.Attribute)
                    and node.attr == "_cells"
                    and getattr(node.value, "id", "") != "self"
                )
            readers |= {name.split(".")[0]} if is_raw else set()
    assert readers == {"tables", "columns"}

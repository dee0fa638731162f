import ast
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_each_layer_imports_only_from_those_above_it():
    rows = re.findall(r"^\| (`.*?`) \|", (ROOT / "docs" / "architecture.md").read_text(), re.MULTILINE)
    rank = {name: index for index, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}
    upward = []
    for path in (ROOT / "psddlogic").glob("**/[a-z]*.py"):
        own = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("psddlogic."):
                upward += [(path.name, node.module)] * (rank[node.module.split(".")[1]] > rank[own])
    assert len(rank) > 20 and not upward

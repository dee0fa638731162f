"""Every example, and every Python and console sample in the manual, runs."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import psddlogic
from psddlogic.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|console|rules)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PRINTS = {"courses.py": "Pr(L, K, P, A) = 0.024", "paper.py": "generating structure", "advising.py": "Learning"}


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("script", sorted(path.name for path in ROOT.glob("examples/*.py")))
def test_example(workplace, capsys, script):
    runpy.run_path(f"examples/{script}", run_name="__main__")
    assert PRINTS.get(script, "\n") in capsys.readouterr().out


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_page(workplace, capsys, page):
    namespace = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "rules":
            assert psddlogic.Constraints.parse(code).is_satisfiable()
        else:
            for command, shown in re.findall(r"^\$ psddlogic (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
                capsys.readouterr()
                assert main(shlex.split(command, comments=True)) in (0, 1), command
                assert shown.strip() in capsys.readouterr().out


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert not [name for name in psddlogic.__all__ if name not in reference]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert not [target for target in targets if not (page.parent / target).exists()]

"""The examples and the manual's samples run, and give the output and the exit status that the manual shows.

A `text` block straight after a Python block is that block's output. In a `console` block a command's output follows
it, and its status is 0 unless `$ echo $?` shows another. A line of `...` stands for any lines, and `...` within a line
for digits. A block that imports torch runs only where that is installed.
"""

import io
import re
import runpy
import shlex
import shutil
from contextlib import redirect_stderr, redirect_stdout
from importlib.util import find_spec
from pathlib import Path

import pytest

import psddlogic
from psddlogic.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|console|rules)\n(.*?)^```\n(?:\s*^```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)(?:\$ echo \$\?\n(\d+)\n)?", re.MULTILINE)
EXPECTED_LINES = {
    "advising.py": "After Calculus I, Calculus II, Programming: "
    "Linear Algebra 8...%, Mechanics 8...%, Physics Lab 8...%",
    "cleaning.py": "93 of the 105 changed cells have their true value back.",
    "courses.py": "Pr(L, K, P, A) = 0.024",
    "degree.py": "Met: 1 of 5 requirements. The soonest finish is Fall 2028, after 10 courses in 3 terms.",
    "paper.py": "<Search of 200 candidates (0 skipped): best BIC -722.9... "
    "for <PSDD: 4 variables, 0 rules, 9 parameters>>",
    "rankings.py": "Mean log-likelihood of held-out rankings: -5.6... (uniform: -6.58)",
    "routes.py": "Pr(through the centre) = 0.8...",
    "survey.py": "    row 0: revenue: 1607.0 -> 1619.0 (the only valid value)",
}


def matches(shown, printed):
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else r"[\d.]*".join(map(re.escape, line.split("..."))) + "\n"
        for line in shown.splitlines()
    )
    # Editors strip the spaces with which pandas pads a line.
    return bool(re.fullmatch(pattern, re.sub(r" +$", "", printed, flags=re.MULTILINE)))


def run_samples(text):
    namespace = {}
    for language, code, shown in BLOCK.findall(text):
        if language == "python" and "import torch" in code and not find_spec("torch"):
            continue
        if language == "python":
            with redirect_stdout(io.StringIO()) as output:
                exec(compile(code, "sample", "exec"), namespace)
            assert not shown or matches(shown, output.getvalue()), f"{code}printed:\n{output.getvalue()}"
        elif language == "rules":
            assert psddlogic.Constraints.parse(code).is_satisfiable()
        else:
            for command in COMMAND.findall(code):
                run_command(*command)


def run_command(command, shown, status):
    program, *arguments = shlex.split(command, comments=True)
    assert program == "psddlogic"
    with redirect_stdout(io.StringIO(newline=None)) as output, redirect_stderr(output):  # A terminal shows both.
        returned = main(arguments)
    assert matches(shown, output.getvalue()), f"{command} printed:\n{output.getvalue()}"
    assert returned == int(status or 0), command


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("script", sorted(path.name for path in ROOT.glob("examples/*.py")))
def test_example(workplace, capsys, script):
    runpy.run_path(f"examples/{script}", run_name="__main__")
    assert matches(f"...\n{EXPECTED_LINES[script]}\n...", capsys.readouterr().out)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_page(workplace, page):
    run_samples(page.read_text("utf-8"))


@pytest.mark.parametrize(
    "sample",
    [
        "```python\nprint(12)\n```\n\n```text\n1\n```\n",
        "```python\nprint('1 a b')\n```\n\n```text\n1... b\n```\n",
        "```console\n$ psddlogic count examples/courses.rules\n```\n",
        "```console\n$ psddlogic count examples/courses.rules\n9\n$ echo $?\n1\n```\n",
        "```console\n$ psddlogic count absent.rules\n...\n```\n",
    ],
    ids=["part of a line", "words for digits", "output left out", "wrong status", "status left out"],
)
def test_a_wrong_sample_fails(workplace, sample):
    with pytest.raises(AssertionError):
        run_samples(sample)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], file

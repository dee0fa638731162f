"""A command's errors name its flags, and never Python's arguments or calls."""

import re
import shutil
import subprocess
import sys
from contextlib import chdir

import pytest

from psddlogic import Constraints, read_table
from psddlogic.cli.main import main
from psddlogic.cli.options import parser
from psddlogic.errors import ArgumentError, naming_flags, option, python_only

PYTHON = re.compile(r"\w=|\w\(|[a-z]_[a-z]|\b[A-Z]\w+\.[a-z]|pandas|NumPy|\bload\b")
FILES = {
    "bare.csv": "0,1,1,0\n1,1,1,1\n",
    "unnamed.csv": ",L\nx,0\ny,1\n",
    "invalid.csv": "L,K,P,A\n0,0,0,0\n0,0,1,1\n",
    "gap.csv": "L,K,P,A\n0,,1,\n",
    "latin.csv": "L,K,P,A,é\n0,0,1,1,x\n",
    "latin.rules": "é -> b\n",
}
CHECK = "check courses.rules courses.csv"
LEARN = "learn courses.csv --rules courses.rules -o out"


@pytest.fixture(scope="module")
def folder(examples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("messages")
    for name in "courses.csv", "courses.rules":
        shutil.copy(examples / name, folder)
    for name, text in FILES.items():
        (folder / name).write_text(text, "cp1252")
    with chdir(folder):
        assert main(["learn", "courses.csv", "--rules", "courses.rules", "-o", "mixture", "--components", "2"]) == 0
    return folder


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("count courses.rules --budget-seconds 0", "--budget-seconds must"),
        ("count courses.rules --budget-seconds nan", "--budget-seconds must"),
        ("lint courses.rules --budget-memory -2", "--budget-memory, in GB, must be a number from 0.001"),
        ("count latin.rules", "with --rules-encoding"),
        ("check courses.rules latin.csv", "with --encoding"),
        ("check courses.rules bare.csv", "with --no-header"),
        ("check courses.rules bare.csv --no-header", "Name the columns."),
        (f"{CHECK} --separator ab", "--separator must"),
        (f"{CHECK} --header-line 0", "--header-line must"),
        (f"{LEARN} --components 0", "--components must"),
        (f"{LEARN} --components 2 --objective bic", "--components"),
        (f"{LEARN} --time-limit -1", "--time-limit must"),
        (f"{LEARN} --jobs 0", "--jobs must"),
        (f"{LEARN} --seed -1", "--seed must"),
        (f"{LEARN} --exclude K", "--exclude cannot leave out a column of the rules: 'K'"),
        (f"{LEARN} --validation invalid.csv", "--on-invalid"),
        ("learn unnamed.csv -o out", "--columns or --exclude"),
        ("query mixture --most-probable 0", "--most-probable must"),
        ("query mixture --most-probable 1", "--approximate"),
        ("impute mixture gap.csv -o out", "--approximate"),
        ("impute mixture gap.csv -o out --sample --seed -1", "--seed must"),
        ("repair courses.rules invalid.csv -o out --model mixture", "--approximate"),
        ("repair courses.rules invalid.csv -o out --cost L", "--cost takes"),
        ("sample mixture -n -1", "-n must"),
    ],
)
def test_an_error_names_flags(folder, capsys, command, expected):
    with chdir(folder):
        assert main(command.split()) == 2
    message = capsys.readouterr().err
    assert expected in message
    assert not PYTHON.search(message.replace("age=2.5", ""))
    assert not (folder / "out").exists()


def test_the_least_budget_is_accepted(folder):
    with chdir(folder):
        assert main([*CHECK.split(), "--budget-memory", "0.001"]) == 0


def test_python_keeps_its_own_words_after_a_command(folder):
    with chdir(folder):
        assert main([*CHECK.split(), "--header-line", "0"]) == 2
    with pytest.raises(ArgumentError, match=r"^header_line must"):
        read_table(folder / "courses.csv", header_line=0)


@pytest.mark.parametrize(
    ("command", "python", "expected"),
    [
        (CHECK, "read_table(day_first=)", "--day-first or --month-first"),
        (CHECK, "read_table(header=False)", "--no-header"),
        (CHECK, "budget=Budget(memory=)", "--budget-memory"),
        (CHECK, "The cost of 'f(tolerance)'", "The cost of 'f(tolerance)'"),
        (LEARN, "columns=", "--columns or --exclude"),
        ("suggest data", "columns=", "--columns"),
        ("query model a", "approximate=True", "--approximate"),
        ("query model a", "components=1", "--components 1"),  # Only another command has it.
    ],
)
def test_an_argument_is_named_by_the_flags_that_give_it(command, python, expected):
    with naming_flags(parser().parse_args(command.split()).flags):
        assert (option(python), python_only("advice")) == (expected, "")
    assert (option(python), python_only("advice")) == (python, "advice")


class Panic(BaseException):
    """Like a panic of Rust, it is no Exception."""


def failing_with(error, monkeypatch):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(Constraints, "read", fail)


@pytest.mark.parametrize("error", [KeyError("lost"), Panic("lost\nfor good"), RecursionError("lost")])
def test_an_unexpected_error_is_one_line_and_status_2(monkeypatch, capsys, error):
    failing_with(error, monkeypatch)
    assert main(CHECK.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert all(words in line for words in ("fault of psddlogic", type(error).__name__, "lost", "PYTHONDEVMODE"))


def test_development_mode_shows_the_traceback():
    program = (
        "import psddlogic, psddlogic.cli.main as cli; psddlogic.Constraints.read = None; "
        "raise SystemExit(cli.main(['count', 'rules']))"
    )
    done = subprocess.run([sys.executable, "-X", "dev", "-c", program], capture_output=True, text=True)
    assert done.returncode == 2
    assert "Traceback" in done.stderr


def test_ctrl_c_is_status_130_even_under_another_error(monkeypatch, capsys):
    wrapped = SystemError("a compiled function returned with an exception set")
    wrapped.__context__ = KeyboardInterrupt()
    for error in KeyboardInterrupt(), wrapped:
        failing_with(error, monkeypatch)
        assert (main(CHECK.split()), capsys.readouterr().err) == (130, "")

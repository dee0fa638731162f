"""The child process: its budget, and its life beside threads, forks, signals and the user's own files."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import pytest

from psddlogic import ArgumentError, Budget, BudgetError, Constraints, PsddLogicError, Vtree
from psddlogic.compiler import process

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits or /proc")

# Equal halves, on a vtree that must remember the whole of one half.
HOPELESS = """
names = [f"{side}{i}" for side in "ab" for i in range(60)]
rules = Constraints([f"a{i} xor b{i} xor a0" for i in range(60)], vtree=Vtree.right_linear(names), budget=budget)
"""
BUSY = f"""
from psddlogic import Budget, Constraints, Vtree
from psddlogic.compiler import process
budget = Budget(memory=8e9)
{HOPELESS}
try:
    Constraints("a | b").count()
    print(process._idle[0].process.pid, flush=True)
    rules.count()
except KeyboardInterrupt:
    print(Constraints("a | b").count() == 3)
"""


def hopeless(budget):
    scope = {"Constraints": Constraints, "Vtree": Vtree, "budget": budget}
    exec(HOPELESS, scope)
    return scope["rules"]


def size_of_clause(n):
    return Constraints(" | ".join(f"x{i}" for i in range(n)))._compiled.circuit().n_elements


def state_of(pid):
    """The letter for a process's state, where Z is one that has ended."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "Z"


def eventually(condition):
    for _ in range(2000):
        if condition():
            return True
        time.sleep(0.01)
    return False


def resident_pages(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1])


@pytest.mark.parametrize(
    ("budget", "advice"),
    [
        (Budget(seconds=0.3), "seconds=2"),
        (Budget(size=1000), "size=5_000"),
        pytest.param(Budget(memory=2e7), "memory=100_000_000", marks=linux),
    ],
)
def test_each_limit_says_how_to_raise_it(budget, advice, capfd):
    with pytest.raises(BudgetError, match=rf"budget=Budget\({advice.partition('=')[0]}=\)"):
        hopeless(budget).count()
    assert Constraints("a | b").count() == 3
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("limits", [{"seconds": 0}, {"seconds": float("nan")}, {"memory": 4}, {"size": 0.5}])
def test_senseless_budgets(limits):
    with pytest.raises(ArgumentError):
        Budget(**limits)


def test_one_child_serves_many_jobs_even_after_refusals():
    Constraints("a | b")._compiled.circuit()
    children = set(process._children)
    for _ in range(15):
        with pytest.raises(BudgetError, match="elements"):
            hopeless(Budget(memory=1e8, size=100))._compiled.circuit()
    assert len(process._children - children) <= 1


def test_an_idle_child_that_died_is_replaced():
    Constraints("a | b")._compiled.circuit()
    for child in process._idle:
        child.process.kill()
        child.process.wait()
    assert Constraints("a | b").count() == 3


def test_a_child_that_cannot_start_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setattr(process, "_idle", [])
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    with pytest.raises(PsddLogicError, match="Cannot start"):
        Constraints("a | b").count()


@linux
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_threads_forks_and_joblib_workers_agree():
    sizes = range(2, 14)
    expected = list(map(size_of_clause, sizes))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(size_of_clause, sizes)) == expected
    with multiprocessing.get_context("fork").Pool(2) as daemons:
        assert daemons.map(size_of_clause, sizes) == expected
    circuits = joblib.Parallel(2)(joblib.delayed(Constraints("x0 | x1")._compiled.circuit)() for _ in range(2))
    assert [circuit.n_elements for circuit in circuits] == expected[:1] * 2
    assert list(map(size_of_clause, sizes)) == expected


def test_the_child_ignores_the_working_directory_and_stays_light(tmp_path):
    work = tmp_path / "work"
    work.mkdir()
    for name in "pysdd", "pickle", "threading", "psddlogic", "numpy":
        (work / f"{name}.py").write_text("raise SystemExit('imported from the working directory')")
    script = tmp_path / "unguarded.py"
    script.write_text(
        "import os, pathlib, sys, psddlogic\n"
        "os.environ['PYTHONPATH'] = os.getcwd()\n"
        "print(psddlogic.Constraints('a | b').count() == 3, 'pysdd' in sys.modules)\n"
        "import psddlogic.compiler.process as p\n"
        "maps = pathlib.Path(f'/proc/{p._idle[0].process.pid}/maps')\n"
        "print(maps.exists() and 'numpy' in maps.read_text())\n"
    )
    result = subprocess.run([sys.executable, "-W", "error", script], cwd=work, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("True False\nFalse\n", "")


@linux
@pytest.mark.parametrize(("sent", "printed"), [("SIGINT", "True\n"), ("SIGKILL", "")])
def test_a_busy_child_ends_with_an_interrupt_or_with_its_parent(sent, printed):
    with subprocess.Popen(
        [sys.executable, "-c", BUSY],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as parent:
        child = int(parent.stdout.readline())
        idle = resident_pages(child)
        assert eventually(lambda: resident_pages(child) > idle + 5000)
        os.kill(parent.pid, getattr(signal, sent))
        assert parent.stdout.read() == printed
    assert eventually(lambda: state_of(child) == "Z")


def test_an_interrupt_that_is_no_signal_ends_the_wait():
    # An empty request is never answered, so only the interrupt can end the wait.
    script = (
        "import _thread, signal, threading\n"
        "from psddlogic import Constraints\n"
        "from psddlogic.compiler import process\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "child = process._Child()\n"
        "threading.Timer(0.2, _thread.interrupt_main).start()\n"
        "try:\n"
        "    child.exchange(b'')\n"
        "except KeyboardInterrupt:\n"
        "    child.stop()\n"
        "    print(Constraints('a | b').count() == 3)\n"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (result.stdout, result.stderr) == ("True\n", "")

"""What the benchmarks share: clocks, child processes and tables."""

import math
import os
import subprocess
import sys
import time
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"


def timed(call, repeats=1):
    """The least wall time of some calls, and their result."""
    best = math.inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        best = min(best, time.perf_counter() - start)
    return best, result


def warm(call, repeats=3):
    """The least wall time of some calls, after one that loads whatever they need."""
    call()
    return timed(call, repeats)[0]


def python(*arguments, **environment):
    """Run Python to its end. A status of 1 is allowed, since `check` gives it for invalid rows."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        raise SystemExit(f"{command} failed:\n{done.stderr}")
    return done.stdout


def command(*arguments):
    """Run the psddlogic command."""
    return python("-m", "psddlogic", *arguments)


def duration(seconds):
    """A time in a unit that suits it."""
    scale, unit = next((s, u) for s, u in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "")) if seconds >= s)
    return f"{seconds / scale:.3g} {unit}"


def report(records):
    """Print records as a Markdown table, each as soon as it is made."""
    for index, record in enumerate(records):
        if not index:
            print("\n| " + " | ".join(record) + " |\n" + "|---" * len(record) + "|")
        print("| " + " | ".join(map(str, record.values())) + " |", flush=True)

"""Check, fit and score files of 100 columns, each job in its own process, and give its time and peak memory.

Run as `python -m benchmarks.memory`, on Linux. The rows are simulated, and the largest file takes 2 GB of disk.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import command, duration, python, report, timed
from psddlogic import Constraints, learn

RULES = Constraints([f"x{i} -> x{i + 1} or x{i + 2}" for i in range(1, 99)])
JOBS = {
    "check": "model.constraints.check(path).summary",
    "check, every row invalid": "psddlogic.Constraints([f'not ({r})' "
    "for r in model.constraints._compiled.rules.formulas]).check(path)",
    "fit": "model.fit(path)",
    "score": "model.log_prob(path).mean()",
}
# The peak is read from /proc, because a child's getrusage starts from its parent's peak.
SCRIPT = """
import re, sys, psddlogic
model, path = psddlogic.load(sys.argv[1]), sys.argv[2]
{}
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def measure(folder, rows):
    learn(RULES.sample(5000, seed=0), RULES).save(model := folder / "model")
    for n, suffix in (rows // 10, "csv"), (rows, "csv"), (rows, "parquet"):
        command("sample", model, "-n", n, "--seed", 0, "-o", path := folder / f"rows.{suffix}")
        for job, code in JOBS.items():
            seconds, peak = timed(partial(python, "-c", SCRIPT.format(code), model, path))
            yield {"Rows": f"{n:,} ({suffix})", "Job": job, "Time": duration(seconds), "Peak MB": int(peak) // 1024}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="unused: the rows are simulated")
    parser.add_argument("--rows", type=int, default=10_000_000)
    with tempfile.TemporaryDirectory() as folder:
        report(measure(Path(folder), parser.parse_args().rows))


if __name__ == "__main__":
    main()

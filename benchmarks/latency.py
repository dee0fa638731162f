"""Time single queries, starting a command, and the first demo with no kernel compiled.

Run as `python -m benchmarks.latency FOLDER`.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import EXAMPLES, command, duration, python, report, timed, warm
from psddlogic import Constraints, learn, load


def jobs(folder):
    rules, data = EXAMPLES / "courses.rules", EXAMPLES / "courses.csv"
    courses = learn(data, Constraints.read(rules))
    yield "`probability` of a dict, course model", warm(partial(courses.probability, {"A": True, "K": False}), 1000)
    plants = load(folder / "models" / "plants.psdd")
    large = f"`plants.psdd` ({plants.n_elements:,} elements)"
    yield f"`probability` of a dict, {large}", warm(partial(plants.probability, {"x1": True, "x30": False}), 20)
    yield f"All `marginals`, {large}", warm(partial(plants.marginals, {"x1": True, "x30": False}), 20)
    formula = "(x1 xor x17) or (x33 and not x50) -> x69"
    yield f"`probability` of a formula over five variables, {large}", warm(partial(plants.probability, formula))
    yield "`psddlogic --help`", warm(partial(command, "--help"))
    yield "`psddlogic check`, course example", warm(partial(command, "check", rules, data))
    with tempfile.TemporaryDirectory() as cache:
        demo = partial(python, EXAMPLES / "courses.py", NUMBA_CACHE_DIR=cache)
        yield "The demo, with no kernel compiled", timed(demo)[0]
        yield "The demo again", timed(demo)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds models/plants.psdd")
    folder = parser.parse_args().folder
    report({"Job": job, "Time": duration(seconds)} for job, seconds in jobs(folder))


if __name__ == "__main__":
    main()

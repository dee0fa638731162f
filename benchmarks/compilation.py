"""Time reading and compiling rule files, beside PySDD's own compiler, and building the spaces.

Run as `python -m benchmarks.compilation FOLDER`. PySDD gets each file as CNF, in a process that is stopped at a
limit, so a ratio marked > is a lower bound.
"""

import argparse
import csv
import math
import multiprocessing
import os
import statistics
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import networkx as nx

from benchmarks.timing import timed
from psddlogic import Constraints
from psddlogic.spaces import rankings, simple_paths, subsets


def as_dimacs(rules):
    """Rules of and, or and not as CNF, by distribution."""
    clauses = []
    for formula in rules._compiled.rules.conjuncts:
        forms = []  # For each gate, the clauses of its negation and its own.
        for op, args, data in formula.gates:
            if op == "bit":
                forms.append(([{-data - 1}], [{data + 1}]))
            elif op == "not":
                forms.append(forms[args[0]][::-1])
            else:
                joined = [clause for arg in args for clause in forms[arg][op == "and"]]
                spread = [set().union(*parts) for parts in product(*(forms[arg][op == "or"] for arg in args))]
                forms.append((spread, joined) if op == "and" else (joined, spread))
        clauses += forms[-1][1]
    lines = (" ".join(map(str, [*sorted(clause), 0])) for clause in clauses)
    return "\n".join([f"p cnf {len(rules.variables)} {len(clauses)}", *lines, ""])


def run_pysdd(path, pipe):
    from pysdd.sdd import SddManager

    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    pipe.send(None)
    seconds, (_, root) = timed(partial(SddManager.from_cnf_file, bytes(path)))
    pipe.send((seconds, root.wmc(log_mode=True).propagate()))


def time_pysdd(rules, limit):
    """The seconds that PySDD takes and its log model count, or None past the limit."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rules.cnf")
        path.write_text(as_dimacs(rules))
        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.Process(target=run_pysdd, args=(path, theirs))
        process.start()
        ours.recv()
        result = ours.recv() if ours.poll(limit) else None
        process.kill()
        process.join()
    return result


def compiled(make, *arguments):
    rules = make(*arguments)
    rules._compiled.circuit()
    return rules


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds model-counts.tsv and the files that it lists")
    parser.add_argument("--limit", type=float, default=20, help="seconds after which PySDD is stopped")
    options = parser.parse_args()
    Constraints("a | b")._compiled.circuit()  # Starts the compiler's process.
    ratios = []
    print("| File | Variables | Elements | psddlogic (s) | from_cnf_file (s) | Ratio |\n|---|--:|--:|--:|--:|--:|")
    for row in csv.DictReader((options.folder / "model-counts.tsv").read_text().splitlines(), delimiter="\t"):
        seconds, rules = timed(partial(compiled, Constraints.read, options.folder / row["file"]))
        assert rules.count() == int(row["models"]), row["file"]
        result = time_pysdd(rules, options.limit)
        assert result is None or math.isclose(result[1], math.log(rules.count())), row["file"]
        peer, bound = (result[0], "") if result else (options.limit, ">")
        ratios += [peer / seconds] * (peer > 1)
        print(
            f"| {Path(row['file']).stem} | {len(rules.variables):,} | {rules._compiled.circuit().n_elements:,} "
            f"| {seconds:.2f} | {bound}{peer:.2f} | {bound}{peer / seconds:.1f} |",
            flush=True,
        )
    if ratios:
        print(f"\nGeometric mean where PySDD takes over a second: {statistics.geometric_mean(ratios):.1f}")
    print("\n| Space | Objects | Elements | Seconds |\n|---|--:|--:|--:|")
    for name, *call in (
        ("Paths across 8 by 8 nodes", simple_paths, nx.grid_2d_graph(8, 8), (0, 0), (7, 7)),
        ("Rankings of 10", rankings, range(10)),
        ("100 of 200", subsets, range(200), 100),
    ):
        seconds, space = timed(partial(compiled, *call))
        print(f"| {name} | {space.count():.4g} | {space._compiled.circuit().n_elements:,} | {seconds:.2f} |")


if __name__ == "__main__":
    main()

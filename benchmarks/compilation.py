"""Time reading and compiling rule files, beside d4 and PySDD's own compiler, and building the spaces.

Run as `python -m benchmarks.compilation FOLDER`. A peer gets each file as CNF, in a process that is stopped at a
limit, so a time marked > is a lower bound. d4 compiles to a decision-DNNF, which is less strict than an SDD.
"""

import argparse
import csv
import gzip
import math
import multiprocessing
import os
import statistics
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import networkx as nx

from benchmarks.timing import command, timed
from psddlogic import Budget, Constraints
from psddlogic.spaces import rankings, simple_paths, subsets


def as_dimacs(rules):
    """Rules of and, or and not as CNF, by distribution."""
    clauses = []
    for formula in rules._compiled.rules.conjuncts.formulas:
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

    pipe.send(None)
    seconds, (_, root) = timed(partial(SddManager.from_cnf_file, bytes(path)))
    pipe.send((seconds, root.wmc(log_mode=True).propagate()))


def run_d4(path, pipe):
    from py_d4 import Solver

    pipe.send(None)
    pipe.send((timed(lambda: Solver(str(path)).compile())[0], None))


def quietly(run, *arguments):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    run(*arguments)


def time_peer(run, file, rules, limit):
    """The seconds that a peer takes, at most the limit. Its log model count, if it gives one, must be ours."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rules.cnf")
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        path.write_bytes(as_dimacs(rules).encode() if file.suffix == ".rules" else content)
        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.Process(target=quietly, args=(run, path, theirs))
        process.start()
        ours.recv()
        seconds, log_count = ours.recv() if ours.poll(limit) else (limit, None)
        process.kill()
        process.join()
    assert log_count is None or math.isclose(log_count, math.log(rules.count())), file
    return seconds


def compiled(make, *arguments):
    rules = make(*arguments)
    rules._compiled.circuit()
    return rules


def compare(listing, limits):
    """Print a table for the files of a list, each of whose counts must be right."""
    ratios = {"d4": [], "PySDD": []}
    print(
        "\n| File | Variables | Elements | psddlogic (s) | Command (s) | d4 (s) | PySDD (s) |\n|---" + "|--:" * 6 + "|"
    )
    for row in csv.DictReader(listing.read_text().splitlines(), delimiter="\t"):
        file = listing.parent / row["file"]
        seconds, rules = timed(partial(compiled, Constraints.read, file))
        assert rules.count() == int(row["models"]), file
        cells = [f"{seconds:.2f}", f"{timed(partial(command, 'count', file))[0]:.2f}"]
        for (peer, own), run, limit in zip(ratios.items(), (run_d4, run_pysdd), limits, strict=True):
            theirs = time_peer(run, file, rules, limit)
            own += [seconds / theirs] * (peer == "d4" or theirs > 1)
            cells.append(f"{'>' * (theirs == limit)}{theirs:.3f}")
        sizes = f"{len(rules.variables):,} | {rules._compiled.circuit().n_elements:,}"
        print(f"| {file.name} | {sizes} | {' | '.join(cells)} |", flush=True)
    print("\nOur time over theirs, for PySDD where it takes over a second:")
    for peer, own in ratios.items():
        if own:
            print(f"{peer}: {min(own):.3g} to {max(own):.3g}, geometric mean {statistics.geometric_mean(own):.3g}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds model-counts.tsv, industrial/counts.tsv and their files")
    parser.add_argument("--limit", type=float, default=20, help="seconds after which PySDD is stopped")
    options = parser.parse_args()
    # This starts the compiler's process and loads its kernels. No result is kept.
    compiled(Constraints.read, options.folder / "catalogue" / "university.rules")
    for listing in "model-counts.tsv", "industrial/counts.tsv":
        compare(options.folder / listing, (Budget().seconds, options.limit))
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

"""Time check, repair and lint on the course catalogues, beside hand-written pandas and pandera.

The transcripts are simulated. Run as `python -m benchmarks.checking FOLDER`.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import timed
from psddlogic import Constraints

OPERATORS = {"and": " & ", "or": " | "}


def as_pandas(formula):
    """A rule as the expression that one would write by hand, such as `~df["A"] | df["B"]`."""
    parts = []
    for op, args, data in formula.gates:
        operands = [parts[arg] for arg in args]
        if op == "var":
            parts.append(f"df[{data!r}]")
        elif op == "not":
            parts.append(f"~{operands[0]}")
        elif op == "implies":
            parts.append(f"(~{operands[0]} | {operands[1]})")
        else:
            parts.append(f"({OPERATORS[op].join(operands)})")
    return eval(f"lambda df: {parts[-1]}")


def transcripts(rules, n, rng):
    """Random courses, less those whose prerequisites are lacking, with one cell flipped in 5% of rows."""
    taken = {name: rng.random(n, np.float32) < 0.4 for name in rules.variables}
    checks = [(formula.columns()[0], as_pandas(formula)) for formula in rules._compiled.rules.formulas.values()]
    while failing := [(course, holds) for course, holds in checks if not holds(taken).all()]:
        for course, holds in failing:
            taken[course] &= holds(taken)
    flipped = np.where(rng.random(n) < 0.05, rng.integers(len(taken), size=n), -1)
    return pd.DataFrame({name: cells ^ (flipped == i) for i, (name, cells) in enumerate(taken.items())})


def by_hand(checks, frame):
    """Each row's validity and each rule's number of violations."""
    valid, counts = pd.Series(True, frame.index), {}
    for name, holds in checks.items():
        passed = holds(frame)
        valid &= passed
        counts[name] = len(frame) - int(passed.sum())
    return valid.to_numpy(), counts


def by_psddlogic(rules, frame):
    report = rules.check(frame)
    summary = report.summary
    return (report.status == "valid").to_numpy(), dict(zip(summary["rule"], summary["violations"], strict=True))


def by_pandera(checks, frame):
    """The same, from the failures that pandera collects with `lazy=True`."""
    import pandera.pandas as pa

    # By default each check also looks through the whole frame for empty rows, which is several times slower.
    schema = pa.DataFrameSchema(checks=[pa.Check(holds, name=name, ignore_na=False) for name, holds in checks.items()])
    valid, counts = np.ones(len(frame), bool), dict.fromkeys(checks, 0)
    try:
        schema.validate(frame, lazy=True)
    except pa.errors.SchemaErrors as errors:
        for error in errors.schema_errors:
            passed = error.check_output.to_numpy()
            valid &= passed
            counts[error.check.name] = int((~passed).sum())
    return valid, counts


def compare(path, n, with_pandera):
    rules = Constraints.read(path)
    frame = transcripts(rules, n, np.random.default_rng(0))
    checks = {name: as_pandas(formula) for name, formula in rules._compiled.rules.formulas.items()}
    first, _ = timed(partial(by_psddlogic, rules, frame))
    ours, (valid, counts) = timed(partial(by_psddlogic, rules, frame), 5)
    print(f"{n:,} simulated rows, {len(checks)} rules, {np.count_nonzero(~valid):,} rows invalid")
    print(f"  psddlogic     {ours:8.3f} s  (first call {first:.3f} s)")
    for name, peer, repeats in [("pandas by hand", by_hand, 3), ("pandera", by_pandera, 1)][: 1 + with_pandera]:
        seconds, (their_valid, their_counts) = timed(partial(peer, checks, frame), repeats)
        if not np.array_equal(valid, their_valid) or counts != their_counts:
            raise SystemExit(f"psddlogic and {name} disagree.")
        print(f"  {name:14}{seconds:8.3f} s  {seconds / ours:.1f} times as long")


def throughput(path, n):
    rules, rng = Constraints.read(path), np.random.default_rng(1)
    frame = transcripts(rules, n, rng)
    holed = frame.astype("boolean").mask(rng.random(frame.shape) < 0.05)
    noisy = frame ^ (rng.random(frame.shape) < 0.1)
    jobs = {
        "check, 5% of cells missing": lambda: rules.check(holed).violations,
        "repair": lambda: rules.repair(frame).changes,
        "repair, 5% of cells missing": lambda: rules.repair(holed).changes,
        "repair, 10% of cells flipped": lambda: rules.repair(noisy).changes,
    }
    print(f"{n:,} simulated rows, {len(rules._compiled.rules.formulas)} rules; the first repair compiles them")
    for name, job in jobs.items():
        seconds, result = timed(job)
        print(f"  {name:30}{n / seconds:12,.0f} rows/s  ({result['row'].nunique():,} rows invalid)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds catalogue/university.rules and four-departments.rules")
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--no-pandera", action="store_true", help="leave out the slowest peer")
    args = parser.parse_args()
    university = args.folder / "catalogue" / "university.rules"
    compare(university, args.rows, not args.no_pandera)
    throughput(args.folder / "catalogue" / "four-departments.rules", args.rows)
    seconds, findings = timed(Constraints.read(university).lint)
    print(f"lint of {university.name}: {seconds:.2f} s\n{findings}")


if __name__ == "__main__":
    main()

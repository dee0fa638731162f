"""Time check, repair and lint under rules across columns, beside one Z3 call for each row.

The firms and their mistakes are simulated. Run as `python -m benchmarks.edits FOLDER`.
"""

import argparse
import math
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import z3

from benchmarks.timing import report, timed
from psddlogic import Constraints
from psddlogic.logic.operators import RELATIONS

PEER_ROWS = 500
PEER_SECONDS = 5  # For one row's repair. Z3 can take many minutes, so its rate is flattered.
OPERATIONS = {"add": z3.Sum, "multiply": z3.Product, "negate": lambda a: -a, "abs": z3.Abs}


def spoiled(frame, rng, wrong):
    """The table with a share of its cells wrong, by a factor of 1,000 or a little, and a fifth missing."""
    slips = np.where(rng.random(frame.shape) < 0.3, frame * 1000, frame + rng.integers(1, 100, frame.shape))
    return frame.mask(rng.random(frame.shape) < wrong, slips).mask(rng.random(frame.shape) < 0.2)


def retailers(n, rng):
    """Rows like those of sbs2000."""
    staff = rng.integers(1, 80, n)
    turnover = staff * rng.integers(60, 400, n)
    other = (turnover * rng.random(n) * 0.1).round()
    profit = (turnover * rng.uniform(-0.1, 0.3, n)).round()
    columns = {
        "staff": staff,
        "turnover": turnover,
        "other.rev": other,
        "total.rev": turnover + other,
        "staff.costs": staff * rng.integers(10, 40, n),
        "total.costs": turnover + other - profit,
        "profit": profit,
        "vat": (turnover * rng.uniform(0.8, 1.3, n)).round(),
    }
    return spoiled(pd.DataFrame(columns, dtype=float), rng, 0.07)


def accounts(n, rng):
    """150 rules, and rows for them: 30 totals, each of 15 among 120 items that are not negative."""
    items = pd.DataFrame(rng.integers(0, 1000, (n, 120)), columns=[f"item{i}" for i in range(120)], dtype=float)
    terms = {f"total{i}": rng.choice(items.columns, 15, replace=False) for i in range(30)}
    rules = [f"{name} >= 0" for name in items] + [f"{' + '.join(own)} == {total}" for total, own in terms.items()]
    totals = pd.DataFrame({total: items[own].sum(axis=1) for total, own in terms.items()})
    return Constraints(rules), spoiled(pd.concat([items, totals], axis=1), rng, 0.003)


def sums(n, rng):
    """150 rules that are all sums, and rows for them: each total is of 15 among 300 items."""
    items = pd.DataFrame(rng.integers(0, 1000, (n, 300)), columns=[f"item{i}" for i in range(300)], dtype=float)
    terms = {f"total{i}": rng.choice(items.columns, 15, replace=False) for i in range(150)}
    rules = [f"{' + '.join(own)} == {total}" for total, own in terms.items()]
    totals = pd.DataFrame({total: items[own].sum(axis=1) for total, own in terms.items()})
    return Constraints(rules), spoiled(pd.concat([items, totals], axis=1), rng, 0.001)


def in_z3(rules):
    for formula in rules._compiled.rules.formulas.values():
        parts = []
        for op, args, data in formula.gates:
            operands = [parts[arg] for arg in args]
            if op == "compare":
                parts.append(RELATIONS[data[1]](z3.Real(data[0]), data[2]))
            elif op in ("column", "number"):
                parts.append(z3.Real(data) if op == "column" else z3.RealVal(Fraction(str(data))))
            else:
                parts.append((RELATIONS[data] if op == "relation" else OPERATIONS[op])(*operands))
        yield parts[-1]


def cells(frame):
    variables = [z3.Real(name) for name in frame]
    for row in frame.to_numpy().tolist():
        yield [variable == int(cell) for variable, cell in zip(variables, row, strict=True) if not math.isnan(cell)]


def z3_invalid(rules, frame):
    solver = z3.Solver()
    solver.add(*in_z3(rules))
    return [solver.check(*row) == z3.unsat for row in cells(frame)]


def z3_costs(rules, frame):
    """Each row's least cost, or None where Z3 was stopped."""
    optimiser, costs = z3.Optimize(), []
    optimiser.set(timeout=1000 * PEER_SECONDS)
    optimiser.add(*in_z3(rules))
    for row in cells(frame):
        optimiser.push()
        goal, *_ = map(optimiser.add_soft, row)
        costs.append(goal.value().as_long() if optimiser.check() == z3.sat else None)
        optimiser.pop()
    return costs


def measure(name, rules, frame):
    """Each call is the first of its kind, so it includes working out the projections, and loading Numba once."""
    seconds, status = timed(lambda: rules.check(frame).status)
    invalid = (status == "invalid").to_numpy()
    peer, theirs = timed(partial(z3_invalid, rules, frame[:PEER_ROWS]))
    if theirs != invalid[:PEER_ROWS].tolist():
        raise SystemExit("psddlogic and Z3 disagree on which rows are invalid.")
    yield row(name, f"check, {invalid.mean():.0%} invalid", len(frame), seconds, len(theirs) / peer)
    wrong = frame[invalid]
    seconds, repair = timed(partial(rules.repair, wrong))
    peer, theirs = timed(partial(z3_costs, rules, wrong[:PEER_ROWS]))
    if any(cost not in (None, ours) for cost, ours in zip(theirs, np.bincount(repair.changes["row"]), strict=False)):
        raise SystemExit("psddlogic and Z3 disagree on the least costs.")
    yield row(name, f"repair; Z3 stopped on {theirs.count(None)}", len(wrong), seconds, len(theirs) / peer)


def subtotals(rng):
    """30 subtotals of three items each and their total, and one row in which every subtotal is wrong."""
    items = rng.integers(1, 1000, (30, 3))
    cells = {f"{name}{i}": item for i, three in enumerate(items) for name, item in zip("abc", three, strict=True)}
    cells |= {f"s{i}": three.sum() + rng.integers(1, 100) for i, three in enumerate(items)}
    rules = [f"a{i} + b{i} + c{i} == s{i}" for i in range(30)] + [" + ".join(f"s{i}" for i in range(30)) + " == total"]
    return Constraints(rules), [cells | {"total": items.sum()}]


def row(name, job, n, seconds, peer):
    speeds = {"Rows a second": f"{n / seconds:,.2f}", "Z3": f"{peer:,.2f}", "Ratio": f"{n / seconds / peer:.1f}"}
    return {"Rules": name, "Job": job, "Rows": f"{n:,}", **speeds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds edits/sbs2000.rules and redcap-demo.rules")
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, sbs = np.random.default_rng(args.seed), args.folder / "edits" / "sbs2000.rules"
    rules, rows = subtotals(np.random.default_rng(args.seed))
    seconds, repair = timed(partial(rules.repair, rows))
    print(f"One row with 30 wrong subtotals: {len(repair.changes)} changes in {seconds:.2f} s\n")
    report(measure("sbs2000", Constraints.read(sbs), retailers(args.rows, rng)))
    report(measure("120 signs, 30 sums", *accounts(args.rows // 100, rng)))
    report(measure("150 sums", *sums(args.rows // 400, rng)))
    seconds, _ = timed(Constraints.read(args.folder / "edits" / "redcap-demo.rules").lint)
    print(f"\nlint of redcap-demo.rules: {seconds:.2f} s")


if __name__ == "__main__":
    main()

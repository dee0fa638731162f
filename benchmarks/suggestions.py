"""What `suggest` recovers and finds, how its rules fare on new rows, and its time.

Run as `python -m benchmarks.suggestions FOLDER [PART ...] [--seed N]`.
"""

import argparse
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import EXAMPLES, report
from psddlogic import Constraints, DataWarning, read_table, set_threads, suggest
from psddlogic.tables.io.source import open_table

TABLES = {
    "Adult": ("mixed/adult.csv.gz", {}),
    "Abalone": ("mixed/abalone.csv.gz", {}),
    "Diamonds": ("mixed/diamonds.csv.gz", {}),
    "mushroom": ("tables/mushroom.csv", {}),
    "soybean": ("tables/soybean.csv", {}),
    "vote": ("tables/vote.csv", {}),
    "steak": ("tables/steak-risk-survey.csv", {"second_header": True}),
    "Star Wars": ("tables/StarWars.csv", {"second_header": True, "encoding": "cp1252"}),
    "Thanksgiving": ("tables/thanksgiving-2015-poll-data.csv", {}),
    "Enron": ("hierarchies/enron.train.csv.gz", {}),
    "cellcycle": ("hierarchies/cellcycle_fun.train.csv.gz", {}),
}
WANTED = [
    ("Adult", 'education == "Bachelors" <-> education_num == 13'),
    ("Adult", 'relationship == "Husband" -> sex == "Male"'),
    ("Abalone", "diameter <= length"),
    ("steak", "`Do you eat steak?` == false -> blank(`How do you like your steak prepared?`)"),
    (
        "Star Wars",
        "`Have you seen any of the 6 films in the Star Wars franchise?` == false -> "
        "blank(`Which character shot first?`)",
    ),
    (
        "Thanksgiving",
        "`Do you celebrate Thanksgiving?` == false -> "
        "blank(`What is typically the main dish at your Thanksgiving dinner?`)",
    ),
]


def frame(folder, name):
    path, options = TABLES[name]
    return pd.concat([batch.frame() for batch in open_table(read_table(folder / path, **options)).batches()])


def cpu(call):
    start = time.process_time()
    result = call()
    return time.process_time() - start, result


def random_rules(rng):
    """A few clauses of two or three terms over eight variables, which some row satisfies."""
    names = [f"x{i}" for i in range(8)]
    while True:
        clauses = [rng.choice(names, rng.integers(2, 4), replace=False) for _ in range(rng.integers(2, 8))]
        rules = Constraints([" or ".join("not " * rng.integers(2) + name for name in own) for own in clauses], names)
        if rules.is_satisfiable():
            return rules


def recovers(rules, rng):
    every = pd.DataFrame(product([False, True], repeat=len(rules.variables)), columns=rules.variables)
    status = rules.check(every).status
    rows = every[status == "valid"].sample(20_000, replace=True, random_state=rng)
    return suggest(rows).check(every).status.equals(status)


def synthetic(folder, rng):
    def independent():
        return rng.random((20_000, 40)) < np.geomspace(0.0005, 0.5, 40)

    def finds_sum():
        table = pd.DataFrame(rng.integers(1, 1000, (5000, 3)), columns=["net", "tax", "total"])
        table["total"] = table["total"].where(np.arange(5000) % 20 == 0, table["net"] + table["tax"])
        return suggest(table, tolerance=0.055).entails("net + tax == total")

    trials = {
        "The four courses are recovered": (5, lambda: recovers(Constraints.read(EXAMPLES / "courses.rules"), rng)),
        "Random rules are recovered": (50, lambda: recovers(random_rules(rng), rng)),
        "40 independent columns give no rule": (50, lambda: not suggest(independent()).rules),
        "A sum that holds in 95% of rows is found": (5, finds_sum),
    }
    for claim, (n, trial) in trials.items():
        yield {"Claim": claim, "Trials": n, "True in": sum(trial() for _ in range(n))}


def known(folder, rng):
    for name, rule in WANTED:
        yield {"Table": name, "Rule": rule[:70], "Found": suggest(frame(folder, name)).entails(rule)}
    for name, stem in ("Enron", "enron"), ("cellcycle", "cellcycle_fun"):
        table = frame(folder, name).astype(int)
        found, edges = suggest(table), Constraints.read(folder / f"hierarchies/{stem}.rules").rules.values()
        for least in 1, 20, 50, 100:
            own = [edge for edge in edges if table[edge.args[0].name].sum() >= least]
            rule = f"A label with at least {least} rows implies its parent"
            yield {"Table": name, "Rule": rule, "Found": f"{sum(map(found.entails, own))} of {len(own)}"}


def halves(folder, rng):
    for name in TABLES:
        table, shares = frame(folder, name), []
        seconds, rules = cpu(lambda table=table: suggest(table))
        for _ in range(10 if len(table) < 5000 else 2):
            shuffled = table.sample(frac=1, random_state=rng)
            checked = suggest(shuffled[::2]).check(shuffled[1::2])
            shares.append(1 - checked.n_invalid / (len(table) // 2))
        yield {
            "Table": name,
            "Rules": len(rules.rules),
            "Redundant": sum(finding.kind == "redundant" for finding in rules.lint()),
            "CPU seconds": f"{seconds:.2f}",
            "Other half passes, mean": f"{np.mean(shares):.2%}",
            "Least": f"{min(shares):.2%}",
        }


def wide(folder, rng):
    for label, shares in ("dense", rng.uniform(0.1, 0.5, 1000)), ("sparse", np.geomspace(0.001, 0.2, 1000)):
        table = np.array([rng.random(100_000) < share for share in shares])
        table[900:950] |= table[500:550]
        table[950:] |= table[600:650] & table[700:750]
        planted = [f"x{501 + i} -> x{901 + i}" for i in range(50)]
        planted += [f"x{601 + i} and x{701 + i} -> x{951 + i}" for i in range(50)]
        seconds, rules = cpu(lambda table=table: suggest(table.T))
        yield {
            "1,000 columns by 100,000 rows": label,
            "CPU seconds": f"{seconds:.1f}",
            "Rules": len(rules.rules),
            "Of 100 planted": sum(map(rules.entails, planted)),
        }


if __name__ == "__main__":
    parts = {part.__name__: part for part in (synthetic, known, halves, wide)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    set_threads(1)
    warnings.simplefilter("ignore", DataWarning)
    for name in args.parts or parts:
        report(parts[name](args.folder, np.random.default_rng(args.seed)))

"""Time `check` on an ordinary table, beside a hand-written lazy Polars query and the validation libraries.

The rows are simulated. Times are CPU times, summed over threads. Peers that are not installed are left out.
Run as `python -m benchmarks.tables`.
"""

import argparse
import math
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import report
from psddlogic import Constraints

RULES = """
age:     0 <= age <= 120
income:  income >= 0
country: country in {"NL", "BE", "DE", "FR", "LU"}
married: status == "married" -> age >= 18
retired: retired -> not employed
"""
HOLDS = {
    "age": pl.col("age").is_between(0, 120),
    "income": pl.col("income") >= 0,
    "country": pl.col("country").is_in(["NL", "BE", "DE", "FR", "LU"]),
    "married": (pl.col("status") != "married") | (pl.col("age") >= 18),
    "retired": ~pl.col("retired") | ~pl.col("employed"),
}
PATTERN = "[A-Z]{2}-[0-9]{8}"
KEY_RULES = f'unique(code)\nmatches(code, "{PATTERN}")'


def people(n, rng):
    """Whole numbers, reals, two columns of text and two of Booleans. Each rule fails in about 0.2% of the rows."""

    def spoilt(good, bad):
        return np.where(rng.random(n) < 0.002, bad, good)

    age = spoilt(rng.integers(0, 100, n), 150)
    status = np.where(age < 18, "single", rng.choice(["single", "married", "divorced", "widowed"], n))
    return pl.DataFrame(
        {
            "age": age,
            "income": spoilt(rng.lognormal(10, 1, n).round(2), -1.5),
            "country": spoilt(rng.choice(["NL", "BE", "DE", "FR", "LU"], n), "XX"),
            "status": np.where(rng.random(n) < 0.01, "married", status),
            "retired": age > 66,
            "employed": spoilt((age <= 66) & (rng.random(n) < 0.7), True),
        }
    )


def codes(n, rng):
    """Keys of text, of which about 0.1% repeat and as many are malformed."""
    numbers = np.where(rng.random(n) < 0.001, 0, rng.permutation(n))
    prefixes = np.where(rng.random(n) < 0.001, "X-", "AB-")
    return pl.DataFrame({"code": prefixes + np.char.zfill(numbers.astype(str), 8)})


def keys_by_polars(source):
    failures = pl.col("code").is_duplicated() | ~pl.col("code").str.contains(f"^{PATTERN}$")
    return lazy(source).select(failures.sum()).collect().item()


def lazy(source):
    if isinstance(source, pl.DataFrame):
        return source.lazy()
    return pl.scan_csv(source) if source.suffix == ".csv" else pl.scan_parquet(source)


def by_psddlogic(rules, source):
    return rules.check(source).n_invalid


def by_polars(source):
    """Each rule's failures, and the invalid rows. In a single `select`, Polars would evaluate each rule twice."""
    failures = lazy(source).select(**{name: ~holds for name, holds in HOLDS.items()})
    return failures.select(pl.all().sum(), invalid=pl.any_horizontal(pl.all()).sum()).collect()["invalid"][0]


def by_dataframely(source):
    import dataframely as dy

    class People(dy.Schema):
        age = dy.Int64(min=0, max=120)
        income = dy.Float64(min=0)
        country = dy.String(check=lambda _: HOLDS["country"])
        status = dy.String()
        retired = dy.Bool()
        employed = dy.Bool()

        @dy.rule()
        def married(cls):
            return HOLDS["married"]

        @dy.rule()
        def not_working(cls):
            return HOLDS["retired"]

    _, failures = People.filter(lazy(source))
    failures.counts()
    return len(failures)


def by_pandera(source):
    import pandera.polars as pa

    def check(name):
        return pa.Check(lambda data: data.lazyframe.select(HOLDS[name]), name=name)

    try:
        pa.DataFrameSchema(checks=list(map(check, HOLDS))).validate(lazy(source).collect(), lazy=True)
    except pa.errors.SchemaErrors as errors:
        passed = [error.check_output.lazy().collect().to_series() for error in errors.schema_errors]
        return (~pl.select(pl.all_horizontal(passed)).to_series()).sum()
    return 0


def by_pointblank(source):
    import pointblank as pb

    validation = pb.Validate(lazy(source).collect())
    for holds in HOLDS.values():
        validation = validation.col_vals_expr(holds)
    steps = validation.interrogate(collect_extracts=False).validation_info
    return (~pl.select(pl.all_horizontal(step.tbl_checked["pb_is_good_"] for step in steps)).to_series()).sum()


PEERS = {"polars": by_polars, "dataframely": by_dataframely, "pandera": by_pandera, "pointblank": by_pointblank}


def compare(label, source, tools, repeats):
    """The least CPU time of each tool. They take turns, so that a busy moment does not fall on one alone."""
    best, counts = dict.fromkeys(tools, math.inf), {}
    for _ in range(1 + repeats):  # The first call loads whatever the tool needs.
        for name, tool in tools.items():
            start = time.process_time()
            counts[name] = tool(source)
            best[name] = min(best[name], time.process_time() - start)
    if len(set(counts.values())) > 1:
        raise SystemExit(f"The tools disagree on the number of invalid rows: {counts}.")
    times = {name: f"{1000 * seconds:.0f} ms ({seconds / best['polars']:.2f})" for name, seconds in best.items()}
    return {"source": label, "invalid rows": f"{counts['polars']:,}", **times}


def compare_sources(frame, tools, repeats):
    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(text := Path(folder, "rows.csv"))
        frame.write_parquet(parquet := Path(folder, "rows.parquet"))
        sources = {"CSV": text, "Parquet": parquet, "Polars frame": frame}
        report(compare(label, source, tools, repeats) for label, source in sources.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="not used")
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only-polars", action="store_true", help="leave out the validation libraries")
    args = parser.parse_args()
    peers = {
        name: peer for name, peer in PEERS.items() if name == "polars" or (not args.only_polars and find_spec(name))
    }
    tools = {"psddlogic": partial(by_psddlogic, Constraints(RULES)), **peers}
    print(f"{args.rows:,} simulated rows, {len(HOLDS)} rules: CPU time, and its ratio to that of Polars")
    compare_sources(people(args.rows, np.random.default_rng(0)), tools, args.repeats)
    print("The same for unique and matches on a column of text")
    tools = {"psddlogic": partial(by_psddlogic, Constraints(KEY_RULES)), "polars": keys_by_polars}
    compare_sources(codes(args.rows, np.random.default_rng(0)), tools, args.repeats)


if __name__ == "__main__":
    main()

"""Measure `outliers`: planted errors beside isolation forest and local outlier factor, Adult's own errors, and time.

Run as `python -m benchmarks.outliers FOLDER`. In 2% of the rows, one cell gets a different value from another row.
Every method learns from the table with its errors. Everything runs on one thread, and times are CPU time.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.mixed import cpu
from benchmarks.timing import report
from psddlogic import Constraints, DataWarning, learn, load, set_threads

TIMED_ROWS = 20_000


def planted(table, rng):
    """The table with errors, and each row's wrong column or an empty text."""
    dirty, wrong = table.copy(), np.full(len(table), "", object)
    for row in rng.choice(len(table), len(table) // 50, replace=False):
        wrong[row] = name = rng.choice(table.columns)
        values = table[name].to_numpy()
        dirty.loc[row, name] = rng.choice(values[values != values[row]])
    return dirty, wrong


def peers(table, seed):
    """Each peer's scores under two encodings. Numbers are standardised, and categories are one-hot or codes."""
    numbers, text = table.select_dtypes("number"), table.select_dtypes(exclude="number")
    codes = text.apply(lambda column: pd.factorize(column, sort=True)[0])
    one_hot = np.hstack([StandardScaler().fit_transform(numbers), pd.get_dummies(text, dtype=float)])
    encodings = one_hot, StandardScaler().fit_transform(np.hstack([numbers, codes]))
    return {
        "Isolation forest": [-IsolationForest(random_state=seed).fit(x).score_samples(x) for x in encodings],
        "Local outlier factor": [-LocalOutlierFactor().fit(x).negative_outlier_factor_ for x in encodings],
    }


def precision(folder, name, seed):
    """Average precision by row. Each peer gets its better encoding, and rows that `outliers` omits come last."""
    table, wrong = planted(pd.read_csv(folder / f"mixed/{name}.csv.gz"), np.random.default_rng(seed))
    model, is_wrong = learn(table, seed=seed), wrong != ""
    worst = model.outliers(table, k=len(table) // 4).drop_duplicates("row")
    scores = np.zeros(len(table))
    scores[worst["row"]] = np.arange(len(worst), 0, -1)
    methods = {"outliers": [scores], "log_prob": [-model.log_prob(table)], **peers(table, seed)}
    found = {key: max(average_precision_score(is_wrong, own) for own in each) for key, each in methods.items()}
    hits = worst[: is_wrong.sum()].loc[lambda cells: is_wrong[cells["row"]]]
    return {
        "Table": name,
        **{key: f"{value:.3f}" for key, value in found.items()},
        "Over the better peer": f"{found['outliers'] / max(list(found.values())[2:]):.1f}x",
        "Right cell in a row found": f"{(hits['column'] == wrong[hits['row']]).mean():.0%}",
    }


def known_errors(folder, seed):
    """Where the rows that adult.rules rejects come, in a model that was given no rules."""
    table = pd.read_csv(folder / "mixed/adult.csv.gz")
    invalid = np.flatnonzero(Constraints.read(folder / "mixed/adult.rules").check(table).status == "invalid")
    cells = learn(table, seed=seed).outliers(table, k=1000)
    for row in invalid:
        own = cells[cells["row"] == row]
        yield {"Row": row, "Rank": own.index[0] + 1 if len(own) else "over 1,000", "Reason": "".join(own["reason"][:1])}


def times(folder, seed):
    """The time for each row of a whole call of `outliers`, beside that of `log_prob` with 30% of cells missing."""
    tables = {name: pd.read_csv(folder / f"mixed/{name}.csv.gz") for name in ("adult", "diamonds")}
    for name in "nltcs", "baudio":
        tables[name] = pd.read_csv(next((folder / "twenty").rglob(f"{name}.train*")), header=None).add_prefix("x")
    for name in *tables, "plants":
        model = learn(tables[name], seed=seed) if name in tables else load(folder / "models/plants.psdd")
        table = tables[name][:TIMED_ROWS] if name in tables else model.sample(TIMED_ROWS, seed=seed).astype(int)
        gappy = table.mask(np.random.default_rng(seed).random(table.shape) < 0.3)
        calls = (model.log_prob, gappy), (model.outliers, table), (model.outliers, gappy)
        base, whole, holed = (min(cpu(lambda f=f, x=x: f(x))[0] for _ in range(2)) / len(table) for f, x in calls)
        yield {
            "Model": name,
            "Elements": f"{model.n_elements:,}",
            "log_prob, 30% missing": f"{base * 1e6:.3g} µs",
            "outliers": f"{whole * 1e6:.3g} µs ({whole / base:.1f}x)",
            "outliers, 30% missing": f"{holed * 1e6:.3g} µs ({holed / base:.1f}x)",
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=("precision", "adult", "times"))
    args = parser.parse_args()
    set_threads(1)
    warnings.simplefilter("ignore", DataWarning)
    parts = {
        "precision": (precision(args.folder, name, args.seed) for name in ("adult", "diamonds", "abalone")),
        "adult": known_errors(args.folder, args.seed),
        "times": times(args.folder, args.seed),
    }
    with threadpool_limits(1):
        for name in [args.only] if args.only else parts:
            report(parts[name])


if __name__ == "__main__":
    main()

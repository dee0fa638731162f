"""Time every feature on arrays, on data frames and through the command line, on a small and a large input.

Run as `python -m benchmarks.interfaces FOLDER`. The small input is the course example. The large one is simulated
configurations of feature-models/eshop.dimacs. Commands include starting Python and reading and writing CSV files.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import EXAMPLES, command, duration, report, timed, warm
from psddlogic import PSDD, Constraints, learn, load, search

LEARNING_ROWS = 10_000


def tables(path, n):
    """Valid rows from a skewed model: as drawn, 5% with a flipped cell, with 30% missing, and as probabilities."""
    rules, rng = Constraints.read(path), np.random.default_rng(0)
    clean = PSDD.compressed(rules).fit(rules.sample(20, seed=rng), smoothing=0.5).sample(n, seed=rng)
    flipped = np.where(rng.random(n) < 0.05, rng.integers(clean.shape[1], size=n), -1)
    dirty = clean ^ (flipped[:, None] == np.arange(clean.shape[1]))
    holed = clean.astype(np.float32).mask(rng.random(clean.shape) < 0.3)
    soft = (0.6 * clean + rng.uniform(0.01, 0.39, clean.shape)).round(4)
    return {"clean": clean, "dirty": dirty, "holed": holed, "soft": soft, "training": clean[:LEARNING_ROWS]}


def features(path, n, folder):
    frames = tables(path, n)
    rules = Constraints.read(path, list(frames["clean"]))
    for name, frame in frames.items():
        (frame if name == "soft" else frame.astype("Int8")).to_csv(folder / f"{name}.csv", index=False)
    model, saved, out = learn(frames["training"], rules), folder / "model", folder / "out.csv"
    model.save(saved)
    narrow, half = rules.variables[:8], rules.variables[::2]
    other = rules & rules.project(half)  # More rules, but the same valid rows.
    other.write(rewritten := folder / "other.rules")
    on_tables = [
        ("check", "dirty", lambda data: rules.check(data).summary, ["check", path, "DATA"]),
        ("repair", "dirty", rules.repair, ["repair", path, "DATA", "-o", out]),
        ("fit", "clean", model.fit, None),
        ("search, 8 columns", "training", partial(search_columns, names=narrow), None),
        (
            "learn",
            "training",
            partial(learn, constraints=rules),
            ["learn", "DATA", "--rules", path, "-o", folder / "m"],
        ),
        ("likelihood", "clean", model.log_prob, ["score", saved, "DATA"]),
        ("likelihood, 30% missing", "holed", model.log_prob, ["score", saved, "DATA"]),
        ("impute, 30% missing", "holed", model.impute, ["impute", saved, "DATA", "-o", out]),
        (
            "posterior, rules",
            "soft",
            lambda data: rules.posterior(data).marginals,
            ["posterior", path, "DATA", "-o", out],
        ),
        (
            "posterior, model",
            "soft",
            lambda data: model.posterior(data).marginals,
            ["posterior", saved, "DATA", "-o", out],
        ),
    ]
    without_tables = [
        ("compile and count", lambda: Constraints.read(path).count(), ["count", path]),
        ("is_satisfiable", lambda: Constraints.read(path).is_satisfiable(), None),
        ("entails", lambda: Constraints.read(path).entails({narrow[0]: True}), None),
        ("project on half", lambda: Constraints.read(path).project(half), ["project", path, *half]),
        ("equivalent, rules", lambda: Constraints.read(path).equivalent(other), ["equivalent", path, rewritten]),
        ("weighted count", partial(rules.weighted_count, dict.fromkeys(rules.variables, (0.7, 0.3))), None),
        ("marginals", model.marginals, ["query", saved, "--marginals"]),
        ("most probable", model.most_probable, ["query", saved, "--most-probable", 1]),
        ("sample", partial(model.sample, n), ["sample", saved, "-n", n, "-o", out]),
        ("equivalent, models", partial(model.equivalent, load(saved)), ["equivalent", saved, saved]),
        ("save", partial(model.save, saved), None),
        ("load", partial(load, saved), ["info", saved]),
    ]
    print(f"\n{path.name}: {n:,} rows ({len(frames['training']):,} to learn from), {model}")
    for job, name, call, arguments in on_tables:
        frame, file = frames[name], folder / f"{name}.csv"
        measure = warm if name != "training" else lambda call: timed(call)[0]
        array, table = (measure(partial(call, data)) for data in (np.ascontiguousarray(frame), frame))
        arguments = arguments and [file if argument == "DATA" else argument for argument in arguments]
        yield {"Job": job, "Array": duration(array), "Data frame": duration(table), "Command": shell(arguments)}
    for job, call, arguments in without_tables:
        yield {"Job": job, "Array": "", "Data frame": duration(warm(call)), "Command": shell(arguments)}


def search_columns(data, names):
    return search(data[:, : len(names)] if isinstance(data, np.ndarray) else data[list(names)])


def shell(arguments):
    return duration(timed(partial(command, *arguments), 2)[0]) if arguments else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds feature-models/eshop.dimacs")
    parser.add_argument("--rows", type=int, default=200_000)
    args = parser.parse_args()
    for path, n in (EXAMPLES / "courses.rules", 100), (args.folder / "feature-models" / "eshop.dimacs", args.rows):
        with tempfile.TemporaryDirectory() as folder:
            report(features(path, n, Path(folder)))


if __name__ == "__main__":
    main()

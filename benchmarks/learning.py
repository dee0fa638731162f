"""Measure `learn`: its accuracy, its time beside pyAgrum, its BIC, and what rules add.

Run as `python -m benchmarks.learning FOLDER [PART ...]`. FOLDER holds NAME.train.data, NAME.valid.data and
NAME.test.data for each set, gzipped or not, itself or in `twenty`. The parts that use rules look in its
`catalogue`, `dota` and `hierarchies`. Test rows are only ever scored.
"""

import argparse
import resource
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import minimum_spanning_tree

from benchmarks.checking import as_pandas
from benchmarks.timing import report, timed
from psddlogic import PSDD, Constraints, Vtree, learn, search, spaces

# The best published mean test log-likelihoods: of a single PSDD (LearnPSDD or Strudel), of an ensemble of PSDDs, and
# of any tractable model.
PUBLISHED = {
    "nltcs": (-6.03, -5.99, -5.99),
    "msnbc": (-6.04, -6.04, -6.04),
    "plants": (-13.49, -12.98, -11.99),
    "baudio": (-41.51, -39.94, -39.75),
    "accidents": (-28.29, -28.73, -26.74),
    "dna": (-83.02, -86.22, -79.06),
    "msweb": (-9.93, -9.71, -9.66),
    "book": (-35.77, -34.97, -33.56),
    "bbc": (-258.96, -253.19, -237.42),
    "ad": (-16.52, -16.38, -13.45),
}


def learned(*arguments, **options):
    """The model, and the time that it took."""
    seconds, model = timed(lambda: learn(*arguments, **options))
    return model, f"{seconds:.1f}"


def formatted(record):
    return {key: f"{value:,.3f}" if isinstance(value, float) else value for key, value in record.items()}


def data_sets(options, default=None):
    """The name and the training, validation and test rows of each chosen set."""
    folder = options.folder / "twenty" if (options.folder / "twenty").is_dir() else options.folder
    found = {path.name.split(".")[0]: path for path in sorted(folder.glob("*.train.data*"))}
    for name in options.sets or [name for name in default or found if name in found]:
        paths = (folder / found[name].name.replace(".train.", f".{part}.") for part in ("train", "valid", "test"))
        yield name, *(pd.read_csv(path, header=None, dtype=np.int8).to_numpy() for path in paths)


def accuracy(options):
    """Mean test log-likelihood and time on each set."""
    for name, train, valid, test in data_sets(options):
        given = {"validation": None if options.hold_out else valid, "n_jobs": options.n_jobs}
        single, ensemble, tractable = map(str, PUBLISHED.get(name, ("", "", "")))
        model, seconds = learned(train, **given)
        record = {"set": name, "published PSDD": single, "ensemble": ensemble, "tractable": tractable}
        record |= {"learn": model.log_prob(test).mean(), "elements": model.n_elements, "time (s)": seconds}
        if options.mixtures:
            model, seconds = learned(train, components="auto", **given)
            record |= {"mixture": model.log_prob(test).mean()}
            record |= {"components": len(model.weights), "mixture (s)": seconds}
        if options.pyagrum:
            record["pyAgrum (s)"] = hill_climbing_seconds(train, options.pyagrum)
        yield record


def hill_climbing_seconds(train, limit):
    """The time of pyAgrum's greedy hill climbing on one thread, which is stopped at about `limit` seconds."""
    import pyagrum

    names = [f"x{i + 1}" for i in range(train.shape[1])]
    template = pyagrum.BayesNet()
    for name in names:
        template.add(name, 2)
    learner = pyagrum.BNLearner(pd.DataFrame(train, columns=names), template)
    learner.setNumberOfThreads(1)
    learner.useGreedyHillClimbing()
    learner.useScoreBIC()
    learner.useSmoothingPrior(0.1)
    learner.setMaxTime(limit)
    seconds = timed(learner.learnBN)[0]
    return f"{seconds:.1f}" if seconds < limit else f"over {seconds:.0f}"


def chow_liu_bic(rows):
    """The BIC of the maximum-likelihood tree."""
    n, values = len(rows), (1.0 - rows, rows.astype(float))
    information = entropy = 0
    for a in values:
        entropy -= (a.mean(axis=0) * np.log(a.mean(axis=0) + 1e-300)).sum()
        for b in values:
            joint = a.T @ b / n
            information += joint * np.log((joint + 1e-300) / (np.outer(a.mean(axis=0), b.mean(axis=0)) + 1e-300))
    edges = minimum_spanning_tree(np.triu(1 - information, 1)).nonzero()
    return n * (information[edges].sum() - entropy) - np.log(n) / 2 * (2 * rows.shape[1] - 1)


def bic(options):
    """Training BIC, beside the Chow-Liu tree on whole sets and beside `search` on 8 to 10 variables."""

    def compare(name, rows, rival, its_bic):
        model, seconds = learned(rows, objective="bic", n_jobs=options.n_jobs)
        scores = {"learn": model.bic(rows), "rival": rival, "its BIC": its_bic}
        return {"data": name, **scores, "parameters": model.n_parameters, "time (s)": seconds}

    for name, train, _, _ in data_sets(options, ("nltcs", "plants")):
        yield compare(name, train, "Chow-Liu", chow_liu_bic(train))
        few = train[:, :10]
        yield compare(f"{name}, 10 columns", few, "search", search(few).best.bic(few))
    for n in (8, 9, 10):
        rng, names = np.random.default_rng(n), [f"x{i + 1}" for i in range(n)]
        truth = PSDD.random(Constraints([], names), Vtree.random(names, rng), compression=0.8, seed=rng)
        rows = truth.fit(rng.random((40, n)) < 0.5, smoothing=0.5).sample(5_000, seed=rng)
        yield compare(f"simulated from a random PSDD, {n} columns", rows, "search", search(rows).best.bic(rows))


def transcripts(rules, n, rng):
    """Simulated students, each with a seniority and two favourite departments, who meet every prerequisite."""
    names, courses = np.array(rules.variables), np.random.default_rng(0)
    departments, department = np.unique([name[:3] for name in names], return_inverse=True)
    favourites = rng.choice(department, (2, n, 1))
    background = 0.5 / len(departments)
    liking = np.where(department == favourites[0], 0.9, np.where(department == favourites[1], 0.5, background))
    wanted = rng.random(liking.shape) < liking * rng.uniform(0.4, 1, (n, 1)) * courses.uniform(0.3, 1, len(names))
    taken = dict(zip(rules.variables, wanted.T.copy(), strict=True))
    checks = [(formula.columns()[0], as_pandas(formula)) for formula in rules._compiled.rules.formulas.values()]
    while failing := [(course, holds) for course, holds in checks if not holds(taken).all()]:
        for course, holds in failing:
            taken[course] &= holds(taken)
    return pd.DataFrame(taken)


def rules_help(options):
    """Simulated transcripts, learned with and without their prerequisites."""
    rules, rng = Constraints.read(options.folder / "catalogue/four-departments.rules"), np.random.default_rng(1)
    test = transcripts(rules, 10_000, rng)
    for n in (100, 1_000, 10_000):
        train, record = transcripts(rules, n, rng), {"simulated rows": n}
        for label, given in (("with rules", rules), ("without", None)):
            model, seconds = learned(train, given, n_jobs=options.n_jobs)
            invalid = (rules.check(model.sample(1_000_000, seed=0)).status == "invalid").sum()
            record[label] = model.log_prob(test).mean()
            record |= {f"{label}, invalid of a million": invalid, f"{label} (s)": seconds}
        yield record


def constrained(name, train, test, rules, options):
    """One record of learning under rules, beside their compressed structure."""
    model, seconds = learned(train, rules, n_jobs=options.n_jobs)
    compressed = PSDD.compressed(model.constraints).fit(train, smoothing=0.5)
    scores = {"learn": model.log_prob(test).mean(), "compressed": compressed.log_prob(test).mean()}
    return {"data": name, **scores, "elements": model.n_elements, "time (s)": seconds}


def university(options):
    """20,000 simulated transcripts over the whole catalogue."""
    rules, rng = Constraints.read(options.folder / "catalogue/university.rules"), np.random.default_rng(1)
    record = constrained("simulated", transcripts(rules, 20_000, rng), transcripts(rules, 5_000, rng), rules, options)
    yield record | {"peak of this process (GB)": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}


def dota(options):
    """Two teams of exactly five heroes, with and without the rules that no hero is in both."""
    teams = [[f"{team}{hero}" for hero in range(113)] for team in "ab"]
    sizes = [f"exactly(5, {', '.join(team)})" for team in teams]
    exclusions = [f"not ({a} and {b})" for a, b in zip(*teams, strict=True)]
    tables = []
    for part in ("Train", "Test"):
        picks = pd.read_csv(options.folder / f"dota/dota2{part}.csv.gz", header=None).to_numpy()[:, 4:]
        tables.append(pd.DataFrame(np.hstack([picks == 1, picks == -1]), columns=teams[0] + teams[1]))
    yield constrained("dota", *tables, Constraints(sizes + exclusions), options)
    yield constrained("dota, team sizes only", *tables, Constraints(sizes), options)


def hierarchies(options):
    """Sets of labels in which each child implies its parent."""
    for path in sorted((options.folder / "hierarchies").glob("*.rules")):
        train, test = (path.with_suffix(f".{part}.csv.gz") for part in ("train", "test"))
        yield constrained(path.stem, train, test, Constraints.read(path), options)


def rankings(options):
    """Simulated rankings of 10 items, by four kinds of judge whose tastes vary along two axes."""
    rng, space = np.random.default_rng(1), spaces.rankings(list("abcdefghij"))
    worth = rng.normal(size=10) + rng.normal(size=(4, 10))[rng.integers(4, size=5_000)]
    worth += rng.normal(size=(5_000, 2)) @ rng.normal(size=(2, 10)) / 2 + rng.gumbel(size=worth.shape)
    rows = space.encode(np.array(list("abcdefghij"))[np.argsort(-worth)].tolist())
    yield constrained("simulated", rows[:3_500], rows[3_500:], space, options)


def missing(options):
    """Mean log-likelihood of complete test rows, after learning with cells removed at random."""
    for name, train, _, test in data_sets(options, ("nltcs", "plants", "dna")):
        for share in (0.0, 0.3, 0.6, 0.9):
            rows = np.where(np.random.default_rng(0).random(train.shape) < share, np.nan, train)
            model, seconds = learned(rows, n_jobs=options.n_jobs)
            independent = PSDD.compressed(model.constraints).fit(rows).log_prob(test).mean()
            scores = {"learn": model.log_prob(test).mean(), "independent": independent}
            yield {"set": name, "missing": f"{share:.0%}", **scores, "time (s)": seconds}


def scaling(options):
    """Time against the number of rows, simulated from a mixture of 20 classes over 100 columns."""
    rng = np.random.default_rng(0)
    chances = rng.beta(0.5, 2, (20, 100)).astype(np.float32)
    for n in (1_000, 10_000, 100_000, 1_000_000):
        rows = rng.random((n + 10_000, 100), np.float32) < chances[rng.integers(20, size=n + 10_000)]
        model, seconds = learned(rows[:n], n_jobs=options.n_jobs)
        yield {"simulated rows": n, "learn": model.log_prob(rows[n:]).mean(), "time (s)": seconds}


PARTS = accuracy, bic, rules_help, university, dota, hierarchies, rankings, missing, scaling


def main():
    parts = {part.__name__.replace("_", "-"): part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", choices=[*parts, "all"], default="accuracy")
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="only these sets")
    parser.add_argument("--mixtures", action="store_true", help='also learn with components="auto"')
    parser.add_argument("--hold-out", action="store_true", help="leave the validation files unused")
    parser.add_argument(
        "--pyagrum",
        type=float,
        metavar="SECONDS",
        help="also time pyAgrum, whose search (not its set-up) stops after this",
    )
    parser.add_argument("--n-jobs", type=int)
    options = parser.parse_args()
    learn(np.random.default_rng(0).random((50, 20)) < 0.5)  # Loads the kernels, which no timing should include.
    for name, part in parts.items():
        if name in options.parts or "all" in options.parts:
            print(f"\n{part.__doc__}")
            report(map(formatted, part(options)))


if __name__ == "__main__":
    main()

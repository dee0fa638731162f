"""Measure models of tables with numbers: samples and imputation, beside CART and missForest.

Run as `python -m benchmarks.mixed FOLDER`. FOLDER holds NAME.csv.gz for each table and NAME.rules for three, itself or
in `mixed`. A random fifth of each table is held out. Everything runs on one thread, and times are CPU seconds.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from benchmarks.timing import report
from psddlogic import Constraints, DataWarning, InvalidRowsWarning, learn, set_threads

FOLDER = Path(__file__).parents[2] / "shared" / "data" / "mixed"
PLAIN_TABLES = ("adult", "abalone", "diamonds")
HARD_TABLES = ("acs", "polls", "california", "magic", "ames")  # With gaps, dates, rare values or many columns.
HARD_ROWS = 12_500
ACS_CODES = [
    "SEX",
    "MSP",
    "HISP",
    "RAC1P",
    "HOUSING_TYPE",
    "OWN_RENT",
    "INDP",
    "INDP_CAT",
    "EDU",
    "DVET",
    "DREM",
    "DPHY",
    "DEYE",
    "DEAR",
]
POLL_COLUMNS = r"^(year|location|type_simple|pollster|.*date|samplesize|.*_pct|margin_.*|partisan)$"
ROUNDING = 1e-9  # The rules speak of decimals, and pandas adds floats.

# Each table's rules again, in plain pandas.
VALID = {
    "adult": lambda t: (
        ((t.relationship != "Husband") | (t.sex == "Male"))
        & ((t.relationship != "Wife") | (t.sex == "Female"))
        & (
            ~t.relationship.isin(["Husband", "Wife"])
            | t.marital_status.isin(["Married-civ-spouse", "Married-AF-spouse"])
        )
        & ((t.capital_gain == 0) | (t.capital_loss == 0))
        & (t.workclass.isin(["?", "Never-worked"]) == (t.occupation == "?"))
    ),
    "abalone": lambda t: (t.diameter <= t.length) & (t.shucked + t.viscera <= t.whole + ROUNDING),
    "diamonds": lambda t: (
        (t.x > 0) & (t.y > 0) & (t.z > 0) & ((200 * t.z / (t.x + t.y) - t.depth).abs() <= 1 + ROUNDING)
    ),
}


def cpu(call):
    """The CPU seconds of a call, and its result."""
    start = time.process_time()
    result = call()
    return time.process_time() - start, result


def read(name, folder=FOLDER):
    """A table without its weights and identifiers, and with its codes as text."""
    path = Path(folder) / f"{name}.csv.gz"
    if name == "acs":
        table = pd.read_csv(path, na_values="N", dtype=dict.fromkeys(ACS_CODES, str)).drop(columns=["PWGTP", "WGTP"])
        return table.assign(**{column: "c" + table[column] for column in ACS_CODES})
    if name == "polls":
        return pd.read_csv(path, parse_dates=["polldate", "electiondate"]).filter(regex=POLL_COLUMNS)
    return pd.read_csv(path).iloc[:, 3 if name == "ames" else 0 :]


def shuffled(name, seed=0, folder=FOLDER, rows=None):
    """A table in random order, or its first `rows` rows in that order."""
    table, rows = read(name, folder), rows or (HARD_ROWS if name in HARD_TABLES else None)
    return table.iloc[np.random.default_rng(seed).permutation(len(table))[:rows]].reset_index(drop=True)


def split(name, seed=0, folder=FOLDER, rows=None):
    """A table's training rows, and the random fifth that is held out."""
    table = shuffled(name, seed, folder, rows)
    fifth = len(table) // 5
    return table[fifth:].reset_index(drop=True), table[:fifth]


def categorical(table):
    """The names of the columns that do not hold numbers or dates."""
    return [name for name in table if table[name].dtype.kind not in "biufM"]


def coded(table):
    """The table as a matrix of floats, with a code for each category and NaN for a missing cell."""
    codes = {name: table[name].astype("category").cat.codes.replace(-1, np.nan) for name in categorical(table)}
    days = {name: (table[name] - pd.Timestamp(0)).dt.days for name in table.select_dtypes("datetime")}
    return table.assign(**codes, **days).to_numpy(float, copy=True, na_value=np.nan)


def pooled(train, rows):
    """The rows with each category that fewer than five training rows have as one."""
    common = {name: train[name].value_counts().loc[lambda n: n >= 5].index[:250] for name in categorical(train)}
    is_kept = {name: rows[name].isin(values) | rows[name].isna() for name, values in common.items()}
    return rows.assign(**{name: rows[name].astype(object).where(flags, "rare") for name, flags in is_kept.items()})


def closer(train, test, rows):
    """The share of some rows that are nearer to a training row than to one of as many held-out rows."""
    n, both = len(test), pd.concat([train[: len(test)], test, rows[train.columns][:2000]])
    codes, is_category = coded(both), both.columns.isin(categorical(train))
    distances = np.zeros((len(both) - 2 * n, 2 * n), np.float32)
    for line, by_equality in zip(codes.T, is_category, strict=True):
        line = line if by_equality else pd.Series(line).rank(pct=True).to_numpy()
        line = np.nan_to_num(line, nan=-9).astype(np.float32)
        distances += np.abs(line[2 * n :, None] - line[: 2 * n]).clip(max=1)
    to_train, to_test = distances[:, :n].min(axis=1), distances[:, n:].min(axis=1)
    return ((to_train < to_test) + (to_train == to_test) / 2).mean()


def detection_auc(real, synthetic, seed=0):
    """How well boosted trees tell real rows from as many synthetic ones, in three folds. 0.5 is ideal."""
    n = min(len(real), len(synthetic))
    both = pd.concat([real[:n], synthetic[real.columns][:n]])
    trees = HistGradientBoostingClassifier(categorical_features=real.columns.isin(categorical(real)), random_state=seed)
    folds = StratifiedKFold(3, shuffle=True, random_state=seed)
    return cross_val_score(trees, coded(both), np.repeat([0, 1], n), cv=folds, scoring="roc_auc").mean()


def copied(train, rows):
    """The share of the rows that equal a training row."""
    return len(rows[train.columns].merge(train.drop_duplicates())) / len(rows)


def log_loss(probabilities, truth):
    """The mean of minus the log probability of the true values, from a frame with a column for each value."""
    columns = probabilities.columns.get_indexer(truth)
    return -np.log(np.where(columns < 0, 0, probabilities.to_numpy()[np.arange(len(truth)), columns])).mean()


def with_holes(table, seed=0):
    """The table with a random fifth of its cells missing."""
    return table.mask(np.random.default_rng(seed).random(table.shape) < 0.2)


def imputation_scores(truth, holes, filled):
    """Accuracy on categories, and RMSE over the standard deviation on numbers, each averaged over its columns."""
    accuracy, error, categories = [], [], categorical(truth)
    for name in truth:
        right, guess = (table[name].to_numpy()[holes[name].isna()] for table in (truth, filled))
        if name in categories:
            accuracy.append((right == guess).mean())
        else:
            error.append(np.sqrt(((right - guess.astype(float)) ** 2).mean()) / truth[name].std())
    return np.mean(accuracy), np.mean(error)


class SequentialCart:
    """Draws each column from the leaf, of 5 rows or more, of a tree on the columns before it, as synthpop does."""

    def __init__(self, table, seed=0):
        self.table, self.codes, self.trees = table, coded(table), []
        known = np.nan_to_num(self.codes)
        below = np.floor(2 * known.min(axis=0) - known.max(axis=0)) - 1
        self.codes = np.where(np.isnan(self.codes), below, self.codes)  # An empty cell is a value of its own.
        for j, name in enumerate(table.columns[1:], 1):
            kind = DecisionTreeClassifier if name in categorical(table) else DecisionTreeRegressor
            tree = kind(min_samples_leaf=5, random_state=seed).fit(self.codes[:, :j], self.codes[:, j])
            leaves = tree.apply(self.codes[:, :j])
            sizes = np.bincount(leaves)
            self.trees.append((tree, np.argsort(leaves), np.cumsum(sizes) - sizes, sizes))

    def sample(self, n, seed=0):
        rng, drawn = np.random.default_rng(seed), np.empty((n, self.codes.shape[1]), np.float32)
        donors = [rng.integers(len(self.table), size=n)]
        for j, (tree, rows, starts, sizes) in enumerate(self.trees, 1):
            drawn[:, j - 1] = self.codes[donors[-1], j - 1]
            leaves = tree.apply(drawn[:, :j], check_input=False)
            donors.append(rows[starts[leaves] + (rng.random(n) * sizes[leaves]).astype(int)])
        columns = zip(self.table, donors, strict=True)
        return pd.DataFrame({name: self.table[name].array.take(rows) for name, rows in columns})


def miss_forest(holes, seed=0, trees=30, rounds=3):
    """Start from means and modes, then predict each column's holes in turn with a random forest on the others."""
    codes, categories = coded(holes), categorical(holes)
    missing = np.isnan(codes)
    for j, name in enumerate(holes):
        known = codes[~missing[:, j], j]
        codes[missing[:, j], j] = np.bincount(known.astype(int)).argmax() if name in categories else known.mean()
    for j in np.tile(np.argsort(missing.sum(axis=0)), rounds):
        options = {"n_estimators": trees, "max_features": "sqrt", "random_state": seed}
        if holes.columns[j] in categories:
            forest = RandomForestClassifier(**options)
        else:
            forest = RandomForestRegressor(min_samples_leaf=5, **options)
        others, lacking = np.delete(codes, j, axis=1), missing[:, j]
        codes[lacking, j] = forest.fit(others[~lacking], codes[~lacking, j]).predict(others[lacking])
    filled = pd.DataFrame(codes, holes.index, holes.columns)
    labels = {name: holes[name].astype("category").cat.categories[filled[name].astype(int)] for name in categories}
    return filled.assign(**labels)


def samples(name, options):
    """Detection, nearness, copies, and the times to learn and to sample, without rules."""
    train, test = split(name, options.seed, options.folder, options.rows)
    methods = {"psddlogic": learn} | ({"sequential CART": SequentialCart} if options.peers else {})
    for method, fit in methods.items():
        fit(train[:200]).sample(10)  # Loads the kernels.
        fitting, model = cpu(lambda: fit(train, seed=options.seed))  # noqa: B023
        drawing, rows = cpu(lambda: model.sample(options.samples, seed=options.seed))  # noqa: B023
        detection = detection_auc(pooled(train, test), pooled(train, rows[: len(test)]), options.seed)
        yield {
            "method": method,
            "detection AUC": f"{detection:.3f}",
            "closer": f"{closer(train, test[:2500], rows):.1%}",
            "copies": f"{copied(train, rows[:200_000]):.3%}",
            "held-out copies": f"{copied(train, test):.3%}",
            "learn (s)": f"{fitting:.2f}",
            f"{options.samples:,} samples (s)": f"{drawing:.2f}",
        }


def membership(name, options):
    """The AUC with which `log_prob` tells training rows from others: alone, and less a model of other rows."""
    train, test = split(name, options.seed, options.folder, options.rows)
    members, others = train[::2], train[1::2]
    rows, is_member = pd.concat([members, test]), np.repeat([1, 0], [len(members), len(test)])
    scores, reference = (learn(part, seed=options.seed).log_prob(rows) for part in (members, others))
    aucs = (roc_auc_score(is_member, np.nan_to_num(line)) for line in (scores, scores - reference))
    yield {"rows learned": len(members)} | dict(
        zip(("alone", "with a reference"), map("{:.2f}".format, aucs), strict=True)
    )


def rules(name, options):
    """Samples under the table's rules, checked by pandas."""
    train, test = split(name, options.seed, options.folder, options.rows)
    constraints = Constraints.read(options.folder / f"{name}.rules")
    methods = {"psddlogic": lambda rows: learn(rows, constraints, on_invalid="drop", seed=options.seed)}
    if options.peers:
        methods["sequential CART"] = lambda rows: SequentialCart(rows[VALID[name](rows)], options.seed)
    for method, fit in methods.items():
        fit(train[:200]).sample(10)
        fitting, model = cpu(lambda: fit(train))  # noqa: B023
        drawing, rows = cpu(lambda: model.sample(options.samples, seed=options.seed))  # noqa: B023
        yield {
            "method": method,
            "invalid samples": f"{(~VALID[name](rows)).sum():,} of {len(rows):,}",
            "detection AUC": f"{detection_auc(test[VALID[name](test)], rows, options.seed):.3f}",
            "learn (s)": f"{fitting:.2f}",
            "sample (s)": f"{drawing:.2f}",
        }


def imputation(name, options):
    """Filling a fifth of the cells of 10,000 rows at most, having learned from the table with its holes."""
    truth = shuffled(name, options.seed, options.folder, options.rows)[:10_000]
    holes = with_holes(truth, options.seed)
    methods = {"psddlogic": lambda rows: learn(rows, seed=options.seed).impute(rows)}
    methods["psddlogic"](holes[:200])
    if options.peers:
        methods["missForest"] = lambda rows: miss_forest(rows, options.seed)
    for method, fill in methods.items():
        seconds, filled = cpu(lambda: fill(holes))  # noqa: B023
        accuracy, error = imputation_scores(truth, holes, filled)
        yield {"method": method, "accuracy": f"{accuracy:.3f}", "RMSE": f"{error:.3f}", "time (s)": f"{seconds:.2f}"}


PARTS = {part.__name__: part for part in (samples, membership, rules, imputation)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--tables", nargs="+", choices=PLAIN_TABLES + HARD_TABLES, default=PLAIN_TABLES + HARD_TABLES)
    parser.add_argument("--no-peers", dest="peers", action="store_false", help="measure psddlogic alone")
    parser.add_argument("--seed", type=int, default=0, help="of the split, the holes and the methods")
    parser.add_argument("--samples", type=int, default=1_000_000, help="how many rows to draw")
    parser.add_argument("--rows", type=int, help="use only so many rows of each table, for a quick trial")
    options = parser.parse_args()
    if (options.folder / "mixed").is_dir():
        options.folder /= "mixed"
    set_threads(1)
    warnings.simplefilter("ignore", DataWarning)
    warnings.simplefilter("ignore", InvalidRowsWarning)
    with threadpool_limits(1):
        for part in options.only:
            print(f"\n{PARTS[part].__doc__}")
            names = [name for name in options.tables if name in PLAIN_TABLES or part in ("samples", "membership")]
            report({"table": name} | record for name in names for record in PARTS[part](name, options))


if __name__ == "__main__":
    main()

"""Measure `learn(target=)` beside a linear model and boosted trees, and what it costs in time and likelihood.

Run as `python -m benchmarks.prediction FOLDER`. FOLDER holds `mixed/NAME.csv.gz` and `tables/NAME.csv`. A random fifth
of at most 12,500 rows is held out. The loss is log loss, or RMSE for a number. Times are CPU seconds on one thread.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks import mixed
from benchmarks.mixed import categorical, cpu, log_loss
from benchmarks.timing import report
from psddlogic import learn, set_threads

TARGETS = {
    "acs": "OWN_RENT",
    "polls": "margin_actual",
    "california": "median_house_value",
    "magic": "label",
    "ames": "SalePrice",
    "adult": "income",
    "abalone": "sex",
    "diamonds": "cut",
    "mushroom": "class",
    "soybean": "class",
    "vote": "Class",
}


def fifth_held_out(table, seed):
    """Training rows and a random fifth, as `benchmarks.mixed` divides a table."""
    table = table.iloc[np.random.default_rng(seed).permutation(len(table))].reset_index(drop=True)
    return table[len(table) // 5 :].reset_index(drop=True), table[: len(table) // 5]


def split(name, folder, inner=None):
    """The training and test rows. With the seed of an `inner` split, both come from the training rows."""
    if (path := folder / "tables" / f"{name}.csv").exists():
        train, test = fifth_held_out(pd.read_csv(path), 0)
    else:
        train, test = mixed.split(name, folder=folder / "mixed", rows=mixed.HARD_ROWS)
    return (train, test) if inner is None else fifth_held_out(train, inner)


def rmse(predictions, truth):
    return np.sqrt(np.mean((np.asarray(predictions) - truth.to_numpy()) ** 2))


def model_loss(model, test, target):
    if target in categorical(test):
        return log_loss(model.predict_proba(test, target), test[target])
    return rmse(model.predict(test, target), test[target])


def peer_losses(train, test, target):
    """The losses of a linear model and of boosted trees, both with scikit-learn's defaults."""
    both = pd.concat([train, test], ignore_index=True).drop(columns=target)
    both = both.assign(**{name: both[name].astype("int64") for name in both.select_dtypes("datetime")})
    names, is_number = categorical(both), target not in categorical(train)
    # The trees take at most 255 categories a column.
    common = {name: both[name].where(both[name].isin(train[name].value_counts().index[:250])) for name in names}
    both = both.assign(**{name: cells.astype("category") for name, cells in common.items()})
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    encoder = make_column_transformer((one_hot, names), remainder=numbers)
    linear = make_pipeline(encoder, RidgeCV() if is_number else LogisticRegression(max_iter=1000))
    trees = (HistGradientBoostingRegressor if is_number else HistGradientBoostingClassifier)(random_state=0)
    for peer in linear, trees:
        peer.fit(both[: len(train)], train[target])
        if is_number:
            yield rmse(peer.predict(both[len(train) :]), test[target])
        else:
            yield log_loss(pd.DataFrame(peer.predict_proba(both[len(train) :]), columns=peer.classes_), test[target])


def figure(loss):
    return f"{loss:,.0f}" if loss > 1000 else f"{loss:.3f}"


def measured(name, options):
    """One table's losses, times and mean log-likelihoods of whole rows, without the target and with it."""
    (train, test), target = split(name, options.folder, options.inner), TARGETS[name]
    linear, trees = peer_losses(train, test, target)
    record = {"table": name, "linear": figure(linear), "boosted trees": figure(trees)}
    for label, asked in ("learn", None), ("with target", target):
        learn(train[:200], target=asked)  # Loads the kernels.
        seconds, model = cpu(lambda: learn(train, target=asked, components=options.components))  # noqa: B023
        record[label] = figure(model_loss(model, test, target))
        record[f"{label} (s)"] = f"{seconds:.1f}"
        record[f"{label}, log-likelihood"] = f"{model.log_prob(test).mean():.2f}"
    return record


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--components", type=int, default=1)
    parser.add_argument("--inner", type=int, metavar="SEED", help="split the training rows again, to choose settings")
    options = parser.parse_args()
    set_threads(1)
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        report(measured(name, options) for name in options.tables)


if __name__ == "__main__":
    main()

"""How well boosted trees tell synthetic rows from real ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from psddlogic.arrays import Offsets, Words
from psddlogic.comparison.coding import CategoryCoding, Coding
from psddlogic.comparison.counting import CodedRows

FEWEST_ROWS, _MOST_ROWS = 50, 2500  # Of each table. A leaf needs 20 rows, so with fewer a tree can hardly split.
_FOLDS = 3
_MOST_CATEGORIES = 254  # scikit-learn takes 255, and one is for all the others.
_FEW_TWINS = 10


class Detection(NamedTuple):
    """The AUC on `n` rows of each table, and how far from 0.5 chance alone may take it."""

    auc: float
    n: int
    margin: float


def detect(real: CodedRows, synthetic: CodedRows, codings: Sequence[Coding], has_copies: bool) -> Detection | None:
    """The mean AUC over three folds on equally many rows of each table, or None if they are too few."""
    n = min(len(real.hashes), len(synthetic.hashes), _MOST_ROWS)
    if n < FEWEST_ROWS:
        return None
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import roc_auc_score
    from threadpoolctl import threadpool_limits

    codes = np.hstack([real.head(n).codes, synthetic.head(n).codes])
    for column, coding in zip(codes, codings, strict=True):
        if isinstance(coding, CategoryCoding):
            column[:] = np.minimum(column, min(coding.n_common, _MOST_CATEGORIES))
        else:  # Trees see only the order, and ranks cannot overflow.
            column[:] = pd.Series(column).rank(method="dense")
    is_category = np.array([isinstance(coding, CategoryCoding) for coding in codings])
    is_synthetic = np.arange(2 * n) >= n
    hashes = np.append(real.head(n).hashes, synthetic.head(n).hashes)
    folds = _folds(hashes if has_copies else np.arange(2 * n, dtype=np.uint64))
    scores = []
    with threadpool_limits(1, "openmp"):  # More gain nothing on so few rows, and stall when a core is busy.
        for fold in range(_FOLDS):
            train, test = folds != fold, folds == fold
            varies = np.array([len(np.unique(column[train])) > 1 for column in codes])
            if not varies.any() or any(np.ptp(is_synthetic[rows].astype(int)) == 0 for rows in (train, test)):
                scores.append(0.5)
                continue
            trees = HistGradientBoostingClassifier(categorical_features=is_category[varies], random_state=0)
            trees.fit(codes[varies].T[train], is_synthetic[train])
            scores.append(roc_auc_score(is_synthetic[test], trees.decision_function(codes[varies].T[test])))
    # Mann and Whitney's standard error is 1 / sqrt(6 n). Folds that share training rows add about a third.
    return Detection(float(np.mean(scores)), n, 4 / math.sqrt(6 * n))


def _folds(hashes: Words) -> Offsets:
    """Each row's fold. A few rows with one hash share theirs.

    Trees that have learned a row as real call its copy real too. That is worse than guessing, and would hide the
    rows that they do tell apart. Rows that are common are dealt out singly, or their frequency could not be learned.
    """
    _, firsts, groups, sizes = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    leaders = np.where(sizes[groups] <= _FEW_TWINS, firsts[groups], np.arange(len(hashes)))
    distinct, places = np.unique(leaders, return_inverse=True)
    return np.random.default_rng(0).permutation(len(distinct))[places] % _FOLDS

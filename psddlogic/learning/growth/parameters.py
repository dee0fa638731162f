"""Parameters from counts, shrunk toward a prior by an amount that held-out rows choose."""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Floats, Offsets, sum_by

LEAST_LOG = -30  # Of a prior probability. Under many rules a baseline can give less than a float holds.
_STRENGTHS = 2.0 ** np.arange(-2, 10)  # From trusting the counts to trusting the prior. The score is smooth between.
_USUAL_STRENGTH = 8.0  # Near the middle of that range. It is used when held-out rows say little.
# Nodes are put in four bands by their prior's Gini impurity, from nearly certain to evenly split, and each band has
# its own strength. More bands would leave each too few held-out rows to choose on.
_BANDS = np.array([0.003, 0.03, 0.2])


def shrink(counts: Floats, prior: Floats, owners: Offsets, strength: Floats | float) -> Floats:
    """Each element's probability, after pseudocounts in proportion to `prior` are added. `owners` is each element's
    node.

    A node gets `strength / impurity` pseudocounts, so its rarer outcomes get about `strength` of them however rare they
    are. An outcome that never occurs therefore keeps a probability near its prior.
    """
    padded = counts + prior * (strength / _impurity(prior, owners))[owners]
    shares: Floats = padded / sum_by(owners, padded)[owners]
    return shares


def choose_strengths(counts: Floats, held_out: Floats, prior: Floats, owners: Offsets) -> Floats:
    """For each band of nodes, the strength under which the held-out counts are likeliest."""
    impurity, seen = _impurity(prior, owners), np.flatnonzero(held_out)
    nodes = owners[seen]
    bands, totals = _BANDS.searchsorted(impurity[nodes]), sum_by(owners, counts)[nodes]
    held_out, counts, prior, impurity = held_out[seen], counts[seen], prior[seen], impurity[nodes]
    # A mild preference for the usual strength decides when few rows are held out.
    scores = np.outer(-(np.log(_STRENGTHS / _USUAL_STRENGTH) ** 2) / 2, np.ones(len(_BANDS) + 1))
    for score, strength in zip(scores, _STRENGTHS, strict=True):
        rows = strength / impurity
        score += sum_by(bands, held_out * np.log((counts + rows * prior) / (totals + rows)), len(score))
    return np.asarray(_STRENGTHS[scores.argmax(axis=0)])


def shrunk_log_theta(counts: Floats, prior: Floats, owners: Offsets, strengths: Floats) -> Floats:
    """The log parameters, with one strength for each band."""
    return np.log(shrink(counts, prior, owners, strengths[_BANDS.searchsorted(_impurity(prior, owners))]))


def _impurity(prior: Floats, owners: Offsets) -> Floats:
    """For each node, the Gini impurity of its prior: the chance that two draws from it differ."""
    return np.maximum(sum_by(owners, prior * (1 - prior)), 1e-12)

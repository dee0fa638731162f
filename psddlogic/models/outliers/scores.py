"""How suspicious each cell is, in nats.

The main part is the log odds that the cell's true value was replaced by another, drawn by the column's frequencies.
A row that the model was learned from partly vouches for itself, but hardly does so in the totals of two columns. So
half of the score is those odds given the rest of the row, and half is what the most telling single cell says.
A category that is almost never seen, or a number far from all others, is suspicious whatever the odds.
"""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import UNKNOWN, Floats, Indices
from psddlogic.columns.piecewise import Density
from psddlogic.models.distribution import Distribution
from psddlogic.models.outliers.conditionals import conditionals, distinct, picked

_LEAST_ODDS = 1e-3  # Lower odds are all alike to a user, and are lost to rounding.
_MOST_ODDS = 1e300  # Only an impossible value may score infinity.
_RARE = 0.05  # A category scores above zero if it has less than this part of an equal share.
_TAIL = 0.1  # A number scores no more than the log of this over the share of the values as far out.
_PEERS = 10  # A number's distance is compared with that of the value which so many times as many rows pass.
_USUAL_RATIO = 2.5  # The ratio of those distances that the tails of ordinary columns reach.
_DISTANCE_POWER = 6  # So a ratio of 12 scores 9, as an error of one row in 10,000 does.


class Scorer:
    """Scores rows, given as states with a line for each column, and the numbers of the columns with a density."""

    def __init__(self, model: Distribution) -> None:
        self.model, self._columns = model, model.schema.columns
        _, found = next(conditionals(model, np.full((len(self._columns), 1), UNKNOWN, np.int32)))
        self.frequencies = [own[:, 0] for own in found]

    def scores(self, states: Indices, numbers: dict[int, Floats]) -> tuple[Floats, Floats]:
        """Each cell's score, and the probability of its state given the rest of its row.

        Both are NaN if the cell is missing or the rest is impossible. A probability of 0 scores infinity.
        """
        different, which = distinct(states)
        odds, chances = self._log_odds(different)
        scores, chances = odds.take(which, axis=1), chances.take(which, axis=1)
        excuses = self._without_far_numbers(states, numbers, chances) if len(numbers) > 1 else chances
        for index, column in enumerate(self._columns):
            if column.density or column.kind == "categorical":
                alone = self.alone(index, states[index], numbers.get(index), excuses[index])
                scores[index] = np.where(alone > np.maximum(scores[index], 0), alone, scores[index])
        return scores, chances

    def _without_far_numbers(self, states: Indices, numbers: dict[int, Floats], chances: Floats) -> Floats:
        """The chances, where far numbers do not vouch for each other, as those in a row of totals would."""
        lines = np.array([numbers.get(index, np.full(states.shape[1], np.nan)) for index in range(len(states))])
        far = (states >= 0) & (self.distances(lines) > 0)
        if len(several := np.flatnonzero(far.sum(axis=0) > 1)):
            chances = chances.copy()
            for own, found in conditionals(self.model, np.where(far, UNKNOWN, states)[:, several]):
                rows = several[own]
                chances[:, rows] = np.where(far[:, rows], picked(found, states[:, rows]), chances[:, rows])
        return chances

    def _log_odds(self, states: Indices) -> tuple[Floats, Floats]:
        """`scores`, without the part for being rare or far out."""
        chances, odds = np.empty(states.shape), np.empty(states.shape)
        # If the true state is t, an error gives v with the probability frequency(v) / (1 - frequency(t)).
        boosts = [1 / np.maximum(1 - own, 1e-12) for own in self.frequencies]
        for rows, found in conditionals(self.model, states):
            chances[:, rows] = picked(found, states[:, rows])
            odds[:, rows] = [np.einsum("s,sr->r", boost, own) for boost, own in zip(boosts, found, strict=True)]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            for index, (own, boost, frequencies) in enumerate(zip(states, boosts, self.frequencies, strict=True)):
                odds[index] = frequencies.take(own) * (odds[index] / chances[index] - boost.take(own))
            scores = np.log(odds.clip(_LEAST_ODDS, _MOST_ODDS, out=odds), out=odds)
            self._add_pairs(scores, states)
        scores[chances == 0] = np.inf
        return scores / 2, chances

    def alone(self, index: int, states: Indices, numbers: Floats | None, chances: Floats) -> Floats:
        """The score of some cells of a column for being rare or far out, less what their rows explain of that."""
        column, frequencies = self._columns[index], self.frequencies[index].take(states)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            if column.density is None or numbers is None:
                return np.asarray(np.log(_RARE / len(column.states) / np.maximum(frequencies, chances)))
            # A stray number vouches for its own bin. Squaring keeps only what a row says with confidence.
            explained = np.maximum(chances**2 / frequencies, 1)
            shares, ratios = _remoteness(column.density, numbers)
            return np.asarray(
                np.minimum(np.log(_TAIL / (shares * explained)), _DISTANCE_POWER * np.log(ratios / _USUAL_RATIO))
            )

    def distances(self, numbers: Floats) -> Floats:
        """For each cell, the score that it has for its distance from the other values, whatever its row says, or 0."""
        scores = np.zeros(numbers.shape)
        for index, column in enumerate(self._columns):
            if column.density:
                ratios = np.nan_to_num(_remoteness(column.density, numbers[index])[1] / _USUAL_RATIO)
                scores[index] = _DISTANCE_POWER * np.log(np.maximum(ratios, 1))
        return scores

    def _add_pairs(self, scores: Floats, states: Indices) -> None:
        """Add to each positive score the log of how many times rarer one other cell makes the value.

        That is at most twice the score, so a cell that its whole row explains stays unsuspicious.
        """
        firsts = np.cumsum([0, *map(len, self.frequencies)])
        columns, rows = np.nonzero(scores > 0)
        # `places` numbers the states of all columns in turn, and -1 is a missing cell.
        places = np.where(states < 0, -1, states + firsts[:-1, None].astype(np.int32)).T.copy()
        order = np.argsort(places[rows, columns], kind="stable")
        columns, rows = columns[order], rows[order]
        asked, starts = np.unique(places[rows, columns], return_index=True)
        owners, stops = columns[starts], np.append(starts[1:], len(rows))
        given = np.full((len(states), len(asked)), UNKNOWN, np.int32)
        given[owners, np.arange(len(asked))] = asked - firsts[owners]
        frequencies, lifts = np.concatenate(self.frequencies), np.ones(firsts[-1] + 1)
        for queries, found in conditionals(self.model, given):
            for query, own in zip(queries.tolist(), np.concatenate(found).T, strict=True):
                lifts[:-1] = own / frequencies
                column, cells = owners[query], rows[starts[query] : stops[query]]
                most = -np.log(lifts.take(places[cells]).min(axis=1))
                scores[column, cells] += np.clip(most, 0, 2 * scores[column, cells])


def _remoteness(density: Density, numbers: Floats) -> tuple[Floats, Floats]:
    """For each number, the share of the values as far out, and its distance from the median over that of its peers."""
    edges, masses, unit = np.array(density.edges), np.array(density.masses), float(density.step > 0)
    below = masses.cumsum()[:-1]  # The mass below each edge.
    above = masses[::-1].cumsum()[::-1][1:]
    positions = density.lattice.nearest(numbers) + 0.5 if unit else numbers
    median = np.interp(0.5, below, edges)
    # A number's own piece counts, since it may hold that number alone. A number on an edge is in the inner piece.
    lower = np.append(below, 1)[edges.searchsorted(positions, "right")]
    upper = np.append(1, above)[edges.searchsorted(positions, "left")]
    # In a tail, which holds the values that were drawn in, only its part beyond the number counts.
    lower *= np.exp(density.tails[0].log_survival(np.maximum(edges[0] - positions, 0)))
    upper *= np.exp(density.tails[1].log_survival(np.maximum(positions - edges[-1], 0)))
    shares = np.where(positions < median, lower, upper)
    # Where most values are the median, as 0 is among amounts, the peers are among the others on the same side.
    middle = np.clip(below.searchsorted(0.5), 1, len(edges) - 1)
    sides = np.where(positions < median, below[middle - 1], above[middle])
    wider = np.minimum(np.clip(sides / 2, 2 * shares, _PEERS * shares), 0.5)
    peers = np.interp(np.where(positions < median, wider, 1 - wider), below, edges)
    deviation = masses[1:-1] @ np.abs(edges[:-1] / 2 + edges[1:] / 2 - median)
    return shares, np.abs(positions - median) / np.maximum(np.abs(peers - median), max(deviation, unit))

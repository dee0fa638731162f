"""The simplest model under the rules: independent bits, conditioned on the row being valid."""

from collections.abc import Callable

import numpy as np

from psddlogic.arrays import Floats, sum_by
from psddlogic.circuits.layered import LayeredCircuit, Level

_NEWTON_STEPS = _MOST_EVALUATIONS = 30  # Bounds on time. Later steps correct the baseline, so it need not be exact.
_INTRICATE = 12  # From this many elements for each bit, the rules are taken to force enough bits to need L-BFGS.


def baseline(layered: LayeredCircuit, counts: list[Floats]) -> list[Floats]:
    """For each level, its elements' log probabilities under the independent weights that fit their counts.

    A bit's odds at a node depend only on its own weight and those of the later bits, so one pass from the last level to
    the first fits them all. That pass ignores rows in which the rules force the bit. Under intricate rules those are
    many, so L-BFGS then maximises the whole likelihood.
    """
    log_weights = np.zeros(len(layered.order))

    def fit(index: int, values: Floats) -> float:
        level = layered.levels[index]
        log_weights[layered.order[level.low]] = weight = _log_weight(level, values, counts[index])
        return weight

    log_theta = _conditioned(layered, fit)
    if layered.n_elements < _INTRICATE * len(log_weights):
        return log_theta
    return independent_log_theta(layered, _maximise(layered, counts, log_weights))


def _maximise(layered: LayeredCircuit, counts: list[Floats], start: Floats) -> Floats:
    """The likeliest log weights, under a standard normal prior around `start`."""
    from scipy.optimize import minimize

    total, ones, flat = counts[0].sum(), _ones(layered, counts), np.concatenate(counts)
    scale = (1 + np.abs(ones * (1 - ones / total))) ** -0.5

    def loss(steps: Floats) -> tuple[float, Floats]:
        change = steps * scale
        log_theta = independent_log_theta(layered, start + change)
        gradient = total * _ones(layered, _flows(layered, log_theta)) - ones + change
        return float(change @ change / 2 - flat @ np.concatenate(log_theta)), gradient * scale

    options = {"maxfun": _MOST_EVALUATIONS, "gtol": 0.1}
    steps: Floats = minimize(loss, np.zeros_like(start), jac=True, method="L-BFGS-B", options=options).x
    return np.asarray(start + steps * scale)


def _flows(layered: LayeredCircuit, log_theta: list[Floats]) -> list[Floats]:
    """The probability that a row takes each element."""
    reached, flows = {0: np.ones(1)}, []
    for index, level in enumerate(layered.levels):
        flows.append(reached.pop(index)[level.owners] * np.exp(log_theta[index]))
        reached.update((child, sum_by(targets, flows[-1])) for child, targets in level.children())
    return flows


def _ones(layered: LayeredCircuit, amounts: list[Floats]) -> Floats:
    """For each bit, the total over the elements that set it."""
    ones = np.empty(len(layered.order))
    ones[layered.order] = [
        amount @ level.prime for level, amount in zip(layered.levels, amounts, strict=True) if level.left is None
    ]
    return ones


def independent_log_theta(layered: LayeredCircuit, log_weights: Floats) -> list[Floats]:
    """Each element's log probability, given the log weight of a one in each bit."""
    return _conditioned(layered, lambda index, _: log_weights[layered.order[layered.levels[index].low]])


def _conditioned(layered: LayeredCircuit, log_weight: Callable[[int, Floats], float]) -> list[Floats]:
    """The elements' log probabilities, by weighted model counting from the last level to the first.

    `log_weight` gives the weight of a level's bit, from the level's index and the log weighted counts of its subs.
    """
    totals: dict[int, Floats] = {}
    log_theta = []
    for index, level in reversed(list(enumerate(layered.levels))):
        values = np.zeros(len(level.prime))
        for child, targets in level.children():
            values += totals.pop(child)[targets]
        if level.left is None:
            values += level.prime * log_weight(index, values)
        totals[index] = np.logaddexp.reduceat(values, level.start[:-1])
        log_theta.append(values - totals[index][level.owners])
    return log_theta[::-1]


def _log_weight(level: Level, values: Floats, counts: Floats) -> float:
    """The weight at which the nodes that leave the bit free predict as many ones as they saw.

    Half a row is added to each value, so a value that never occurs keeps about one chance in twice the rows.
    """
    free = level.start[:-1][level.widths == 2]
    rows = counts[free] + counts[free + 1]
    if not rows.any():
        return float(np.log((counts[level.prime == 1].sum() + 0.5) / (counts[level.prime == 0].sum() + 0.5)))
    shifts = values[free + 1] - values[free]
    ones, zeros = counts[free + 1].sum() + 0.5, counts[free].sum() + 0.5
    rows *= (ones + zeros) / rows.sum()
    weight = np.log(ones / zeros) - (rows * shifts).sum() / rows.sum()
    for _ in range(_NEWTON_STEPS if len(free) > 1 else 0):
        # The chances of a one and of a zero. Unlike a clipped sigmoid, these stay exact at extreme log-odds.
        one, zero = np.exp(-np.logaddexp(0, [-weight - shifts, weight + shifts]))
        step = np.log(ones / zeros) - np.log((rows * one).sum() / (rows * zero).sum())
        weight += step
        if abs(step) < 1e-3:
            break
    return float(weight)

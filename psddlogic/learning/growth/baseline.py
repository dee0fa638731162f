"""The simplest model under the rules: independent bits, conditioned on the row being valid."""

from collections.abc import Callable

import numpy as np

from psddlogic.arrays import Floats, sum_by
from psddlogic.circuits.layered import LayeredCircuit, Level

_NEWTON_STEPS = _MOST_EVALUATIONS = 30
_INTRICATE = 12  # Options for each bit.


def _sigmoid(logits: Floats) -> Floats:
    """The probabilities with these log-odds."""
    return np.exp(-np.logaddexp(0, -logits))


def baseline(scaffold: LayeredCircuit, counts: list[Floats]) -> list[Floats]:
    """Each option's log probability under independent weights, fitted to the options' counts.

    A bit's odds in a state depend only on its own weight and those of the bits after it, so one pass from the
    last level to the first fits them all. It learns nothing of a bit where that is forced, which matters under
    intricate rules. There the weights go on to the maximum of the likelihood.
    """
    log_weights = np.zeros(len(scaffold.order))

    def fit(index: int, values: Floats) -> float:
        level = scaffold.levels[index]
        log_weights[scaffold.order[level.low]] = weight = _log_weight(level, values, counts[index])
        return weight

    log_theta = _conditioned(scaffold, fit)
    if scaffold.n_options < _INTRICATE * len(log_weights):
        return log_theta
    return weighted(scaffold, _maximise(scaffold, counts, log_weights))


def _maximise(scaffold: LayeredCircuit, counts: list[Floats], start: Floats) -> Floats:
    """The likeliest log weights, under a standard normal prior around `start`."""
    from scipy.optimize import minimize

    total, ones, flat = counts[0].sum(), _ones(scaffold, counts), np.concatenate(counts)
    scale = (1 + np.abs(ones * (1 - ones / total))) ** -0.5

    def loss(steps: Floats) -> tuple[float, Floats]:
        change = steps * scale
        log_theta = weighted(scaffold, start + change)
        gradient = total * _ones(scaffold, _flows(scaffold, log_theta)) - ones + change
        return float(change @ change / 2 - flat @ np.concatenate(log_theta)), gradient * scale

    options = {"maxfun": _MOST_EVALUATIONS, "gtol": 0.1}
    steps: Floats = minimize(loss, np.zeros_like(start), jac=True, method="L-BFGS-B", options=options).x
    return np.asarray(start + steps * scale)


def _flows(scaffold: LayeredCircuit, log_theta: list[Floats]) -> list[Floats]:
    """The probability that a row takes each option."""
    reached, flows = {0: np.ones(1)}, []
    for index, level in enumerate(scaffold.levels):
        flows.append(reached.pop(index)[level.owners] * np.exp(log_theta[index]))
        reached.update((child, sum_by(targets, flows[-1])) for child, targets in level.children())
    return flows


def _ones(scaffold: LayeredCircuit, amounts: list[Floats]) -> Floats:
    """For each bit, the total over the options that set it."""
    ones = np.empty(len(scaffold.order))
    ones[scaffold.order] = [own @ x.prime for x, own in zip(scaffold.levels, amounts, strict=True) if x.left is None]
    return ones


def weighted(scaffold: LayeredCircuit, log_weights: Floats) -> list[Floats]:
    """Each option's log probability, given the log weight of a one in each bit."""
    return _conditioned(scaffold, lambda index, _: log_weights[scaffold.order[scaffold.levels[index].low]])


def _conditioned(scaffold: LayeredCircuit, log_weight: Callable[[int, Floats], float]) -> list[Floats]:
    """Weighted model counting. `log_weight` is told a level and the log counts of its options' subs."""
    totals: dict[int, Floats] = {}
    log_theta = []
    for index, level in reversed(list(enumerate(scaffold.levels))):
        values = np.zeros(len(level.prime))
        for child, targets in level.children():
            values += totals.pop(child)[targets]
        if level.left is None:
            values += level.prime * log_weight(index, values)
        totals[index] = np.logaddexp.reduceat(values, level.start[:-1])
        log_theta.append(values - totals[index][level.owners])
    return log_theta[::-1]


def _log_weight(level: Level, values: Floats, counts: Floats) -> float:
    """The weight at which the states that leave the bit free predict as many ones as they saw.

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
        step = np.log(ones / zeros) - np.log(
            (rows * _sigmoid(weight + shifts)).sum() / (rows * _sigmoid(-weight - shifts)).sum()
        )
        weight += step
        if abs(step) < 1e-3:
            break
    return float(weight)

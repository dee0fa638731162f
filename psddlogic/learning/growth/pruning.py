"""Merges judged exactly by BIC (equation 7 of Mattei et al.), from the last level to the first.

Going upwards leaves each row's path above the level in hand as it was. So the row's log-likelihood from there on
is known for every context that it might be sent to instead, and with it the exact loss of each merge.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Floats, Offsets, Singles, sum_by
from psddlogic.circuits.layered import LayeredCircuit, Level
from psddlogic.jit import kernel
from psddlogic.learning.growth.branches import NO_TIES, add_rows
from psddlogic.learning.growth.inputs import Foundation
from psddlogic.learning.workers import Deadline

SMOOTHING = 0.1


class _Below(NamedTuple):
    """A finished level. Contexts of one state are peers, and each has a slot among its peers.

    `values[row, slot]` is the row's log-likelihood from the peer of its own context that has that slot.
    `owned` counts the parameters that go if a context goes, and `heirs` is the context that each merged into.
    """

    peers: Offsets
    slots: Offsets
    values: Singles
    owned: Floats
    heirs: Offsets


def prune(grown: LayeredCircuit, foundation: Foundation, penalty: float, deadline: Deadline) -> LayeredCircuit:
    """The structure after the merges that lose less than `penalty` for each parameter that they save."""
    weights = foundation.sample.weights
    levels = [replace(level, prime=level.prime.copy(), sub=level.sub.copy()) for level in grown.levels]
    routes, states = grown.route(foundation.bits), _states(grown, foundation.base)
    everyone, finished = np.arange(len(weights)), dict[int, _Below]()
    for index, level in reversed(list(enumerate(levels))):
        deadline.check()
        taken, (peers, slots) = routes[index].astype(np.int64), _peers(states[index])
        # The option that a row would take in each peer of its context.
        mine = level.owners
        options = level.start[peers[mine]] + (np.arange(len(mine)) - level.start[mine])[:, None]
        values, owned = np.zeros((len(weights), peers.shape[1]), np.float32), level.widths.astype(np.float64) - 1
        for child, links in level.children():
            below = finished.pop(child)
            links[:] = _best_links(below, links, taken, weights)
            _gather(values, below.values, below.slots[links[options]], taken)
            owned += _inherited(level, links, below.owned)
        counts, of_row = sum_by(taken, weights, len(mine)), mine[taken]
        sums = np.zeros(peers.shape, np.float32)
        add_rows(sums, values, 0, everyone, of_row, weights, NO_TIES)
        heirs = np.arange(level.n_states)
        for first in np.flatnonzero(slots == 1):
            group = peers[first, : (states[index] == states[index][first]).sum()]
            own = level.start[group, None] + np.arange(level.widths[first])
            counts[own], into = _merge(counts[own], sums[group, : len(group)], penalty * owned[group])
            heirs[group] = group[into]
        log_theta = np.log((counts + SMOOTHING) / sum_by(mine, counts + SMOOTHING)[mine])
        log_theta[heirs[mine] != mine] = -1e9
        values += log_theta[options].astype(np.float32)[taken]
        finished[index] = _Below(peers, slots, values, owned, heirs)
    return _reachable(LayeredCircuit(grown.tree, levels))


def _states(grown: LayeredCircuit, base: LayeredCircuit) -> dict[int, Offsets]:
    """For each level, the state of the compiled rules that each context copies."""
    states = {0: np.zeros(1, np.int64)}
    for index, (level, original) in enumerate(zip(grown.levels, base.levels, strict=True)):
        copied = original.select(states[index])[0]
        for (child, contexts), (_, targets) in zip(level.children(), copied.children(), strict=True):
            states[child] = np.empty(grown.levels[child].n_states, np.int64)
            states[child][contexts] = targets
    return states


def _peers(states: Offsets) -> tuple[Offsets, Offsets]:
    """Each context's peers, padded by repeating the last, and its own slot among them."""
    order, sizes = np.argsort(states, kind="stable"), np.bincount(states)
    first = (sizes.cumsum() - sizes)[states]
    peers = order[first[:, None] + np.minimum(np.arange(sizes.max()), sizes[states, None] - 1)]
    return peers, np.argsort(order) - first


def _best_links(below: _Below, links: Offsets, taken: Offsets, weights: Floats) -> Offsets:
    """For each option, the context below that suits its rows best."""
    sums = np.zeros((len(links), below.values.shape[1]), np.float32)
    add_rows(sums, below.values, 0, np.arange(len(taken)), taken, weights, NO_TIES)
    links = below.heirs[links]
    better = sums.max(axis=1) > sums[np.arange(len(links)), below.slots[links]] + 0.01
    return np.where(better, below.peers[links, sums.argmax(axis=1)], links)


def _inherited(level: Level, links: Offsets, owned: Floats) -> Floats:
    """For each context, the parameters of the contexts below that no other leads to."""
    parents, children = np.divmod(np.unique(level.owners * len(owned) + links), len(owned))
    return sum_by(parents, owned[children] * (np.bincount(children)[children] == 1), level.n_states)


def _merge(counts: Floats, sums: Singles, savings: Floats) -> tuple[Floats, Offsets]:
    """Merge peers greedily while BIC gains. Returns their pooled counts, and the peer that each joined.

    `sums[a, b]` is the log-likelihood below this level of the rows of `a`, if they went the way of `b`.
    """

    def fit(n: Floats) -> Floats:
        likelihood: Floats = (n * np.log((n + SMOOTHING) / (n + SMOOTHING).sum(axis=-1, keepdims=True))).sum(axis=-1)
        return likelihood

    into, below, alone = np.arange(len(counts)), sums.astype(np.float64), fit(counts)
    pooling = np.array([fit(own + counts) for own in counts]) - alone - alone[:, None]
    barred = np.eye(len(counts), dtype=np.bool_)
    while True:
        gains = np.where(barred, -np.inf, pooling + below + (savings - below.diagonal())[:, None])
        a, b = divmod(int(gains.argmax()), len(gains))
        if gains[a, b] < -1e-9:
            return counts, into
        counts[b] += counts[a]
        below[b] += below[a]
        alone[b] = fit(counts[b])
        pooling[b] = pooling[:, b] = fit(counts[b] + counts) - alone - alone[b]
        barred[a] = barred[:, a] = True
        into[into == a] = b


def _reachable(scaffold: LayeredCircuit) -> LayeredCircuit:
    """The scaffold without the states that nothing leads to."""
    kept, levels = {0: np.zeros(1, np.int64)}, []
    for index, level in enumerate(scaffold.levels):
        new = level.select(kept.pop(index))[0]
        for child, targets in new.children():
            kept[child], targets[:] = np.unique(targets, return_inverse=True)
        levels.append(new)
    return LayeredCircuit(scaffold.tree, levels)


@kernel
def _gather(values: Singles, below: Singles, slots: Offsets, taken: Offsets) -> None:
    for row in range(len(values)):
        chosen = slots[taken[row]]
        for slot in range(len(chosen)):
            values[row, slot] += below[row, chosen[slot]]

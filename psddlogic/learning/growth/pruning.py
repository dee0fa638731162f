"""Merges chosen by their exact effect on BIC (equation 7 of Mattei et al.), from the last level to the first.

In that order, a merge never changes how rows reach the current level, and the levels below are final. So a row's
log-likelihood from there down is known for every context that it might be sent to, and with it the loss of each merge.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Floats, Offsets, Singles, sum_by
from psddlogic.circuits.layered import LayeredCircuit, Level
from psddlogic.jit import kernel
from psddlogic.learning.growth.branches import sum_rows_by
from psddlogic.learning.growth.inputs import GrowthInputs
from psddlogic.learning.workers import Deadline

SMOOTHING = 0.1  # The paper's pseudocount and the default of `fit`, so that BIC here is what `fit` would give.


class _PrunedLevel(NamedTuple):
    """A level that is finished. Contexts that copy the same node of the compiled rules are *peers*.

    Attributes:
        peers: For each context, its peers, itself included.
        slots: For each context, its place among its peers.
        values: For each row and slot, the row's log-likelihood from here down if it were sent to that peer.
        owned: For each context, the number of parameters that are saved if it is removed.
        merged_into: For each context, the one that it joined, or itself.
    """

    peers: Offsets
    slots: Offsets
    values: Singles
    owned: Floats
    merged_into: Offsets


def prune_by_bic(grown: LayeredCircuit, inputs: GrowthInputs, penalty: float, deadline: Deadline) -> LayeredCircuit:
    """The structure after the merges that lose less than `penalty` for each parameter that they save."""
    weights = inputs.sample.weights
    levels = [replace(level, prime=level.prime.copy(), sub=level.sub.copy()) for level in grown.levels]
    routes, nodes = grown.route(inputs.bits), _compiled_nodes(grown, inputs.base)
    finished: dict[int, _PrunedLevel] = {}
    for index, level in reversed(list(enumerate(levels))):
        deadline.check()
        taken, (peers, slots) = routes[index].astype(np.int64), _peers(nodes[index])
        # The element that a row would take in each peer of its context.
        owners = level.owners
        elements = level.start[peers[owners]] + (np.arange(len(owners)) - level.start[owners])[:, None]
        values, owned = np.zeros((len(weights), peers.shape[1]), np.float32), level.widths.astype(np.float64) - 1
        for child, links in level.children():
            below = finished.pop(child)
            links[:] = _best_links(below, links, taken, weights)
            _gather(values, below.values, below.slots[links[elements]], taken)
            owned += _owned_below(level, links, below.owned)
        counts, of_row = sum_by(taken, weights, len(owners)), owners[taken]
        sums = sum_rows_by(of_row, values, weights, level.n_nodes)
        merged_into = np.arange(level.n_nodes)
        for first in np.flatnonzero(slots == 1):
            group = peers[first, : (nodes[index] == nodes[index][first]).sum()]
            group_elements = level.start[group, None] + np.arange(level.widths[first])
            counts[group_elements], into = _merge(
                counts[group_elements], sums[group, : len(group)], penalty * owned[group]
            )
            merged_into[group] = group[into]
        log_theta = np.log((counts + SMOOTHING) / sum_by(owners, counts + SMOOTHING)[owners])
        log_theta[merged_into[owners] != owners] = -1e9  # No link may move to a context that was merged away.
        values += log_theta[elements].astype(np.float32)[taken]
        finished[index] = _PrunedLevel(peers, slots, values, owned, merged_into)
    return _reachable(LayeredCircuit(grown.tree, levels))


def _compiled_nodes(grown: LayeredCircuit, base: LayeredCircuit) -> dict[int, Offsets]:
    """For each level, the node of the compiled rules that each context copies."""
    nodes = {0: np.zeros(1, np.int64)}
    for index, (level, original) in enumerate(zip(grown.levels, base.levels, strict=True)):
        copied = original.select(nodes[index])[0]
        for (child, contexts), (_, targets) in zip(level.children(), copied.children(), strict=True):
            nodes[child] = np.empty(grown.levels[child].n_nodes, np.int64)
            nodes[child][contexts] = targets
    return nodes


def _peers(nodes: Offsets) -> tuple[Offsets, Offsets]:
    """Each context's peers, padded by repeating the last, and its own slot among them."""
    order, sizes = np.argsort(nodes, kind="stable"), np.bincount(nodes)
    first = (sizes.cumsum() - sizes)[nodes]
    peers = order[first[:, None] + np.minimum(np.arange(sizes.max()), sizes[nodes, None] - 1)]
    return peers, np.argsort(order) - first


def _best_links(below: _PrunedLevel, links: Offsets, taken: Offsets, weights: Floats) -> Offsets:
    """For each element, the context below that suits its rows best."""
    sums = sum_rows_by(taken, below.values, weights, len(links))
    links = below.merged_into[links]
    # The margin keeps rounding error from moving a link.
    better = sums.max(axis=1) > sums[np.arange(len(links)), below.slots[links]] + 0.01
    return np.where(better, below.peers[links, sums.argmax(axis=1)], links)


def _owned_below(level: Level, links: Offsets, owned: Floats) -> Floats:
    """For each context, the parameters of the contexts below that no other leads to."""
    parents, children = np.divmod(np.unique(level.owners * len(owned) + links), len(owned))
    return sum_by(parents, owned[children] * (np.bincount(children)[children] == 1), level.n_nodes)


def _merge(counts: Floats, sums: Singles, savings: Floats) -> tuple[Floats, Offsets]:
    """Merge peers greedily while BIC gains. Returns their pooled counts, and the peer that each joined.

    `sums[a, b]` is the log-likelihood below this level of the rows of `a`, if they went the way of `b`.
    """

    def fit(n: Floats) -> Floats:
        likelihood: Floats = (n * np.log((n + SMOOTHING) / (n + SMOOTHING).sum(axis=-1, keepdims=True))).sum(axis=-1)
        return likelihood

    into, below, alone = np.arange(len(counts)), sums.astype(np.float64), fit(counts)
    pooling = np.array([fit(peer_counts + counts) for peer_counts in counts]) - alone - alone[:, None]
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


def _reachable(layered: LayeredCircuit) -> LayeredCircuit:
    """The circuit without the nodes that nothing leads to."""
    kept, levels = {0: np.zeros(1, np.int64)}, []
    for index, level in enumerate(layered.levels):
        new = level.select(kept.pop(index))[0]
        for child, targets in new.children():
            kept[child], targets[:] = np.unique(targets, return_inverse=True)
        levels.append(new)
    return LayeredCircuit(layered.tree, levels)


@kernel
def _gather(values: Singles, below: Singles, slots: Offsets, taken: Offsets) -> None:
    """Add each row's log-likelihoods in a child level to `values`, by the slots that its element leads to."""
    for row in range(len(values)):
        chosen = slots[taken[row]]
        for slot in range(len(chosen)):
            values[row, slot] += below[row, chosen[slot]]

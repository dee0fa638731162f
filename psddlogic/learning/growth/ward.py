"""Ward's clustering of weighted points, which never joins points of different groups."""

import numpy as np

from psddlogic.arrays import Floats, Offsets, Singles, sum_by
from psddlogic.jit import kernel
from psddlogic.learning.growth.branches import NO_INCREMENTS, add_rows

_BLOCK = 128  # Ward's method is quadratic, so larger groups are cut into blocks. Larger blocks merge better.


def cluster(groups: Offsets, points: Singles, masses: Floats, extra: int, tolerance: float) -> Offsets:
    """The number of each point's cluster.

    Merging costs half the growth in the weighted sum of squares. Every merge cheaper than `tolerance` is made, and then
    the cheapest until at most `extra` clusters remain beyond one for each group.

    Groups must be numbered without gaps, and the number of coordinates must be a multiple of four.
    """
    order, bounds = _blocks(groups, points, masses)
    into, costs = np.arange(len(groups)), np.full(len(groups), np.inf)
    scratch = np.empty((points.shape[1] + 2, min(_BLOCK, len(groups))), np.float32)
    _merge_blocks(points, masses.copy(), order, bounds, into, costs, scratch, np.empty(_BLOCK, np.int64))
    wanted = int(groups.max()) + 1 + extra
    # Blocks do not merge with each other, so a steep reduction takes more than one round.
    most = max(wanted, len(groups) // 4, len(bounds) - 1) if len(bounds) - 1 > wanted - extra else wanted
    kept = costs >= tolerance
    if most < kept.sum():
        kept[np.argsort(-costs, kind="stable")[most:]] = False
    into[kept] = np.flatnonzero(kept)
    while not kept[into].all():
        into = into[into]
    labels: Offsets = (kept.cumsum() - 1)[into]
    if kept.sum() <= wanted:
        return labels
    totals, centres = sum_by(labels, masses), np.zeros_like(points[kept])
    add_rows(centres, points, 0, np.arange(len(labels)), labels, masses / totals[labels], NO_INCREMENTS)
    return cluster(groups[kept], centres, totals, extra, tolerance)[labels]


def _blocks(groups: Offsets, points: Singles, masses: Floats) -> tuple[Offsets, Offsets]:
    """An order of the points and the bounds of its blocks, each of which is a group or a compact part of one."""
    order, bounds = np.argsort(groups, kind="stable"), np.concatenate([[0], np.bincount(groups).cumsum()])
    oversized = [(bounds[group], bounds[group + 1]) for group in np.flatnonzero(bounds[1:] - bounds[:-1] > _BLOCK)]
    cuts = []
    while oversized:
        low, high = oversized.pop()
        members = order[low:high]
        ranks, n_first = _bisect(points[members], masses[members])
        order[low:high] = members[ranks]
        cuts.append(low + n_first)
        oversized += [(a, b) for a, b in ((low, cuts[-1]), (cuts[-1], high)) if b - a > _BLOCK]
    return order, np.sort(np.concatenate([bounds, cuts])) if cuts else bounds


def _bisect(points: Singles, masses: Floats) -> tuple[Offsets, int]:
    """An order that splits the points at their mean along their principal direction, and the size of its first part.

    The direction comes from a few steps of power iteration on a subsample. Each part gets at least a quarter.
    """
    n = len(points)
    few = slice(None, None, n // _BLOCK)
    shares = (masses[few] / masses[few].sum()).astype(np.float32)
    mean = shares @ points[few]
    centred = points[few] - mean
    direction = centred[np.argmax(shares * np.einsum("ij,ij->i", centred, centred))]
    for _ in range(3):
        direction = (shares * (centred @ direction)) @ centred
        direction /= np.abs(direction).max() + 1e-30
    along = points @ direction
    n_first = min(max(int(np.count_nonzero(along < mean @ direction)), n // 4), n - n // 4)
    return np.argpartition(along, n_first), n_first


@kernel
def _merge_blocks(
    points: Singles,
    masses: Floats,
    order: Offsets,
    bounds: Offsets,
    into: Offsets,
    costs: Floats,
    scratch: Singles,
    chain: Offsets,
) -> None:
    """Merge each block down to one cluster, by the nearest-neighbour chain algorithm.

    When point `i` is merged away, `into[i]` gets the point that it joined and `costs[i]` the cost.
    """
    dimensions = points.shape[1]
    losses, inverses = scratch[dimensions], scratch[dimensions + 1]
    for block in range(len(bounds) - 1):
        members = order[bounds[block] : bounds[block + 1]]
        n, length = len(members), 0
        for a in range(n):
            inverses[a] = 1 / masses[members[a]]
            for d in range(dimensions):
                scratch[d, a] = points[members[a], d]
        while n > 1:
            if length == 0:
                chain[0], length = 0, 1
            a = chain[length - 1]
            for b in range(n):
                losses[b] = 0
            for d in range(0, dimensions, 4):  # Four at a time spares loads and stores of the sums.
                w, x, y, z = scratch[d], scratch[d + 1], scratch[d + 2], scratch[d + 3]
                wa, xa, ya, za = w[a], x[a], y[a], z[a]
                for b in range(n):
                    dw, dx, dy, dz = w[b] - wa, x[b] - xa, y[b] - ya, z[b] - za
                    losses[b] += (dw * dw + dx * dx) + (dy * dy + dz * dz)
            inverse = inverses[a]
            for b in range(n):
                losses[b] /= inverse + inverses[b]
            losses[a] = np.inf
            # Ties go to the previous link, so the chain cannot run in a circle.
            previous = chain[length - 2] if length > 1 else n - 1 - (a == n - 1)
            nearest, least = previous, losses[previous]
            for b in range(n):
                if losses[b] < least:
                    nearest, least = b, losses[b]
            known = False
            for link in range(length - 1):
                known |= chain[link] == nearest
            if not known:
                chain[length] = nearest
                length += 1
                continue
            length = length - 2 if nearest == previous else 0
            into[members[a]], costs[members[a]] = members[nearest], least / 2
            masses[members[nearest]] += masses[members[a]]
            share = masses[members[a]] / masses[members[nearest]]
            n -= 1
            for d in range(dimensions):
                scratch[d, nearest] += share * (scratch[d, a] - scratch[d, nearest])
                scratch[d, a] = scratch[d, n]
            inverses[nearest] = 1 / masses[members[nearest]]
            members[a], inverses[a] = members[n], inverses[n]
            for link in range(length):
                if chain[link] == n:
                    chain[link] = a

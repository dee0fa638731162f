"""Ward's clustering of weighted points, which never joins points of different groups."""

import numpy as np

from psddlogic.arrays import Floats, Offsets
from psddlogic.jit import lean_kernel
from psddlogic.learning.arrays import Singles

_BLOCK = 256  # Larger groups are first cut into blocks, which makes the cost linear in the points.


def cluster(groups: Offsets, points: Singles, masses: Floats, extra: int, tolerance: float) -> Offsets:
    """Number each point by its cluster.

    Merging costs half the growth in the weighted sum of squares. Every merge cheaper than `tolerance` is made,
    and then the cheapest until at most `extra` clusters remain beyond one for each group.
    """
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)
    ends = sizes.cumsum()
    cuts = [np.zeros(1, np.int64), ends]
    oversized = [(ends[group] - sizes[group], ends[group]) for group in np.flatnonzero(sizes > _BLOCK)]
    while oversized:
        low, high = oversized.pop()
        members = order[low:high]
        ranks, n_left = _bisect(points[members], masses[members])
        order[low:high] = members[ranks]
        cuts.append(np.array([low + n_left]))
        oversized += [(a, b) for a, b in ((low, low + n_left), (low + n_left, high)) if b - a > _BLOCK]
    into, costs = np.arange(len(groups)), np.full(len(groups), np.inf)
    bounds = np.sort(np.concatenate(cuts))
    space = np.empty((points.shape[1] + 1, min(_BLOCK, len(groups))), np.float32)
    _merge_blocks(points, masses.copy(), order, bounds, into, costs, space, np.empty(_BLOCK, np.int64))
    kept = costs >= tolerance
    if (most := len(sizes) + extra) < kept.sum():
        kept = costs == np.inf
        kept[np.argsort(-costs, kind="stable")[:most]] = True
    into[kept] = np.flatnonzero(kept)
    while not kept[into].all():
        into = into[into]
    labels: Offsets = (kept.cumsum() - 1)[into]
    return labels


def _bisect(points: Singles, masses: Floats) -> tuple[Offsets, int]:
    """The points' order along their principal direction, and how many lie before their mean."""
    shares = (masses / masses.sum()).astype(np.float32)
    centred = points - shares @ points
    along = centred[:, np.argmax(shares @ centred**2)]
    for _ in range(3):
        direction = (shares * along) @ centred
        along = centred @ (direction / (np.abs(direction).max() + np.float32(1e-30)))
    n = len(points)
    return np.argsort(along, kind="stable"), min(max(int((along < 0).sum()), n // 4), n - n // 4)


@lean_kernel
def _merge_blocks(
    points: Singles,
    masses: Floats,
    order: Offsets,
    bounds: Offsets,
    into: Offsets,
    costs: Floats,
    space: Singles,
    chain: Offsets,
) -> None:
    """Merge each block down to one cluster by chains of nearest neighbours, noting each merge and its cost."""
    dimensions = points.shape[1]
    squares = space[dimensions]
    for block in range(len(bounds) - 1):
        members = order[bounds[block] : bounds[block + 1]]
        n, length = len(members), 0
        for a in range(n):
            for d in range(dimensions):
                space[d, a] = points[members[a], d]
        while n > 1:
            if length == 0:
                chain[0], length = 0, 1
            a = chain[length - 1]
            for b in range(n):
                squares[b] = 0
            for d in range(0, dimensions, 4):  # Four at a time spares loads and stores of the sums.
                w, x, y, z = space[d], space[d + 1], space[d + 2], space[d + 3]
                wa, xa, ya, za = w[a], x[a], y[a], z[a]
                for b in range(n):
                    dw, dx, dy, dz = w[b] - wa, x[b] - xa, y[b] - ya, z[b] - za
                    squares[b] += (dw * dw + dx * dx) + (dy * dy + dz * dz)
            # Ties go to the previous link, so the chain cannot run in a circle.
            previous = chain[length - 2] if length > 1 else n - 1 - (a == n - 1)
            inverse = 1 / masses[members[a]]
            nearest, least = previous, squares[previous] / (inverse + 1 / masses[members[previous]])
            for b in range(n):
                cost = squares[b] / (inverse + 1 / masses[members[b]])
                if cost < least and b != a:
                    nearest, least = b, cost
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
                space[d, nearest] += share * (space[d, a] - space[d, nearest])
                space[d, a] = space[d, n]
            members[a] = members[n]
            for link in range(length):
                if chain[link] == n:
                    chain[link] = a

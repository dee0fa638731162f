"""Ward's clustering of weighted points, which never joins points of different groups."""

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets, Singles, sum_by
from psddlogic.jit import kernel
from psddlogic.learning.growth.branches import mean_rows_by

_SUBSAMPLE = 128  # At least so many points of a block find its principal direction.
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
    totals = sum_by(labels, masses)
    centres = mean_rows_by(labels, points, masses, len(totals))
    return cluster(groups[kept], centres, totals, extra, tolerance)[labels]


def _blocks(groups: Offsets, points: Singles, masses: Floats) -> tuple[Offsets, Offsets]:
    """An order of the points and the bounds of its blocks, each of which is a group or a compact part of one."""
    order, bounds = np.argsort(groups, kind="stable"), np.concatenate([[0], np.bincount(groups).cumsum()])
    is_bound = np.zeros(len(groups) + 1, np.bool_)
    is_bound[bounds] = True
    if np.diff(bounds).max() > _BLOCK:
        along, scratch = np.empty(len(groups), np.float32), np.empty((3, points.shape[1]), np.float32)
        _bisect(points, masses, order, is_bound, along, scratch)
    return order, np.flatnonzero(is_bound)


@kernel
def _bisect(points: Singles, masses: Floats, order: Offsets, is_bound: Flags, along: Singles, scratch: Singles) -> None:
    """Split each oversized block at its mean along its principal direction, until none is left.

    The direction comes from a few steps of power iteration on a subsample. Each part gets about a quarter at least.
    """
    mean, direction, following = scratch[0], scratch[1], scratch[2]
    low, dimensions = 0, points.shape[1]
    while low < len(order):
        high = low + 1
        while not is_bound[high]:
            high += 1
        if high - low <= _BLOCK:
            low = high
            continue
        few, total, farthest = order[low : high : (high - low) // _SUBSAMPLE], 0.0, np.float32(-1)
        for d in range(dimensions):
            mean[d] = 0
        for member in few:
            total += masses[member]
        for member in few:
            share = np.float32(masses[member] / total)
            for d in range(dimensions):
                mean[d] += share * points[member, d]
        for step in range(4):
            for d in range(dimensions):
                following[d] = 0
            for member in few:
                product = np.float32(0)
                for d in range(dimensions):
                    offset = points[member, d] - mean[d]
                    product += offset * (direction[d] if step else offset)
                product *= np.float32(masses[member] / total)
                if step:
                    for d in range(dimensions):
                        following[d] += product * (points[member, d] - mean[d])
                elif product > farthest:
                    farthest = product
                    for d in range(dimensions):
                        following[d] = points[member, d] - mean[d]
            largest = np.float32(1e-30)
            for d in range(dimensions):
                largest = max(largest, abs(following[d]))
            for d in range(dimensions):
                direction[d] = following[d] / largest
        for place in range(low, high):
            product = np.float32(0)
            for d in range(dimensions):
                product += (points[order[place], d] - mean[d]) * direction[d]
            along[place] = product
        # Each pass moves the points below a pivot to the front of a shrinking range, as in quickselect.
        first, last, pivot, quarter = low, high, np.float32(0), (high - low) // 4
        for attempt in range(20):
            middle = first
            for place in range(first, last):
                if along[place] < pivot:
                    order[place], order[middle] = order[middle], order[place]
                    along[place], along[middle] = along[middle], along[place]
                    middle += 1
            if low + quarter <= middle <= high - quarter:
                break
            first, last = (middle, last) if middle < low + quarter else (first, middle)
            pivot = along[first + (attempt + 1) * 7919 % (last - first)]
        is_bound[min(max(middle, low + quarter), high - quarter)] = True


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

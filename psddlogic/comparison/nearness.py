"""Whether synthetic rows lie nearer to the rows that their generator saw than to rows that it did not."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Floats, Offsets, Singles
from psddlogic.columns.column import Column
from psddlogic.comparison.coding import CategoryCoding, Coding, read_codes
from psddlogic.comparison.counting import CodedRows
from psddlogic.jit import kernel
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table
from psddlogic.threads import run_chunks

_MOST_ROWS = 5000  # Synthetic ones. Each is measured against every real and held-out row.
_BLOCK = 2048  # Rows whose distances stay in the processor's cache.
_FAR, _MISSING = 1e6, -1e9  # No number lies beyond the first, so a missing cell is near only to another.


class Nearest(NamedTuple):
    """For each synthetic row, the least distance to a row of some table, and how many rows are at that distance."""

    distances: Singles
    ties: Offsets


class Closer(NamedTuple):
    """The share that `compare` reports, and how far from 0.5 chance alone may take it."""

    share: float
    margin: float


def nearest_rows(table: Table, columns: Sequence[Column], codings: Sequence[Coding], synthetic: CodedRows) -> Nearest:
    """The nearest rows of a whole table. A sample of it would lack most of the rows that were copied."""
    codes = synthetic.head(_MOST_ROWS).codes
    points = np.array([_positions(*each) for each in zip(codings, codes, strict=True)])
    search = partial(_nearest_in_batch, columns, codings, points)
    distances, ties = np.full(points.shape[1], np.inf, np.float32), np.zeros(points.shape[1], np.int64)
    for part in map_batches(table, search, [column.name for column in columns]):
        least = np.minimum(distances, part.distances)
        distances, ties = least, ties * (distances == least) + part.ties * (part.distances == least)
    return Nearest(distances, ties)


def closer_share(real: Nearest, holdout: Nearest, n_real: int, n_holdout: int) -> Closer:
    """The share of synthetic rows that are nearer to a real row, as it would be if both tables were equally long.

    The holdout has the nearest row by chance in proportion to its length, and never for a copy. So its wins are
    scaled to make chance one half: a generator that copies a share c of its rows gets 0.5 + c / 2 at any lengths.
    """
    real_ties = real.ties * (real.distances <= holdout.distances)
    holdout_ties = holdout.ties * (holdout.distances <= real.distances)
    wins = holdout_ties / (real_ties + holdout_ties)
    by_chance = n_holdout / (n_real + n_holdout)
    # Both the synthetic rows and the held-out ones that they happen to lie near are random.
    variance = (1 - by_chance) * (1 / (by_chance * len(wins)) + (1 - by_chance) / n_holdout + by_chance / n_real)
    return Closer(max(0.0, 1 - float(wins.mean()) / by_chance / 2), 3 * math.sqrt(variance) / 2)


def _positions(coding: Coding, codes: Floats) -> Singles:
    """Cells on a line where 1 is wholly different: two categories, or the ends of the real numbers' usual range."""
    if isinstance(coding, CategoryCoding):
        positions = np.minimum(codes, coding.n_common)
    else:
        least, low, high, greatest = coding.real.quantiles(np.array([0, 0.05, 0.95, 1]))
        with np.errstate(all="ignore"):
            positions = np.clip((codes - low) / (high - low or greatest - least or 1), -_FAR, _FAR)
    return np.where(np.isnan(positions), _MISSING, positions).astype(np.float32)


def _nearest_in_batch(columns: Sequence[Column], codings: Sequence[Coding], points: Singles, batch: Batch) -> Nearest:
    coded = zip(codings, read_codes(batch, columns, codings), strict=True)
    rows = np.array([_positions(coding, codes) for coding, (_, codes) in coded])
    nearest = Nearest(np.full(points.shape[1], np.inf, np.float32), np.zeros(points.shape[1], np.int64))
    run_chunks(partial(_search, rows, points, *nearest), points.shape[1], 250)
    return nearest


@kernel
def _search(rows: Singles, points: Singles, distances: Singles, ties: Offsets, first: int, last: int) -> None:
    """Gower's distance from some points to every row: the sum of the columns' differences, each at most 1."""
    for start in range(0, rows.shape[1], _BLOCK):
        sums = np.empty(min(_BLOCK, rows.shape[1] - start), np.float32)
        for point in range(first, last):
            sums[:] = 0
            for column in range(len(rows)):
                cells, cell = rows[column, start : start + _BLOCK], points[column, point]
                for row in range(len(sums)):
                    sums[row] += min(abs(cells[row] - cell), np.float32(1))
            least, n_tied = distances[point], ties[point]
            for distance in sums:
                if distance <= least:
                    n_tied = n_tied + 1 if distance == least else 1
                    least = distance
            distances[point], ties[point] = least, n_tied

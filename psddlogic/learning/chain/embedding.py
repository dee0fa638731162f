"""Rows as points, such that half a squared distance estimates the nats lost by confusing two of them."""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Floats, Indices, Offsets, Singles, sum_by
from psddlogic.learning.chain.conditionals import Conditional
from psddlogic.learning.chain.effects import outputs
from psddlogic.learning.chain.features import Coding

_DIMENSIONS = 32  # The most coordinates of a point. Clustering takes time in proportion.
_MOST_SUMS = 400  # Of a wide table, only the sums that vary most are kept, since time grows with their number.
_AXIS_ROWS = 4_000  # Enough to find the principal axes.


def embed(later: list[Conditional], codings: list[Coding], position: int, codes: Indices) -> tuple[Singles, Singles]:
    """What the earlier columns add to the later ones' sums, by row, and what this column adds, by code.

    Both are on the principal axes of those sums. The number of coordinates is a multiple of four.
    """
    # A term is a column, or a pair of them, with its line in each row. Its parts are its effects on some coordinates.
    parts: dict[tuple[int, ...], list[tuple[int, Floats]]] = {}
    width = 4
    cells: dict[tuple[int, ...], Offsets] = {}  # For the term of a pair, its line in each row.
    for model in later:
        if not model.parents or model.parents[0] > position:
            continue
        offset = width  # Where this model's coordinates start.
        width += len(model.metric)
        for parent, effects in zip(model.parents, model.effects_by_parent(), strict=True):
            if parent <= position:
                parts.setdefault((parent,), []).append((offset, effects @ model.metric))
        for a, b, effects, rank in model.interactions:
            pair, first, second = (model.parents[a], model.parents[b]), model.codings[a], model.codings[b]
            if pair[1] <= position:
                term = *pair, *effects.shape[:2]  # Models may group the same two columns differently.
                parts.setdefault(term, []).append((offset, effects.reshape(-1, len(model.metric)) @ model.metric))
                cells[term] = first.groups[codes[pair[0]]] * effects.shape[1] + second.groups[codes[pair[1]]]
            elif pair[0] <= position:  # The first column matters through its effects with each group of the second.
                shares = sum_by(second.groups, second.counts) / second.counts.sum()
                flat = (effects @ model.metric * np.sqrt(shares)[:, None]).reshape(len(effects), -1)
                left, spread, _ = np.linalg.svd(flat, full_matrices=False)
                parts.setdefault(pair[:1], []).append((width, (left * spread)[first.groups, :rank]))
                width += len(spread[:rank])
    # This column's term goes last, so that it can be returned apart.
    parts[position,] = parts.pop((position,), [(0, np.zeros((len(codings[position].counts), 1)))])
    starts = np.cumsum([0, *(len(pieces[0][1]) for pieces in parts.values())])
    table, places = np.zeros((starts[-1] + 1, width), np.float32), np.empty((codes.shape[1], len(parts)), np.int32)
    for index, (term, pieces) in enumerate(parts.items()):
        for at, piece in pieces:
            table[starts[index] : starts[index + 1], at : at + piece.shape[1]] += piece
        places[:, index] = starts[index] + cells.get(term, codes[term[0]])
    if width > 2 * _MOST_SUMS:
        table = table.take(np.argsort(-np.einsum("ij,ij->j", table, table), kind="stable")[:_MOST_SUMS], axis=1)
    few = outputs(places[:_AXIS_ROWS], table)
    few -= few.mean(axis=0)
    width = min(_DIMENSIONS, table.shape[1] // 4 * 4)
    # A few steps of subspace iteration, since all eigenvectors of a wide table would take long.
    axes = np.random.default_rng(0).standard_normal((table.shape[1], width), np.float32)
    for _ in range(4):
        axes = np.linalg.qr(few.T @ (few @ axes))[0]
    table = table @ axes
    return outputs(np.ascontiguousarray(places[:, :-1]), table), table[starts[-2] : starts[-1]]

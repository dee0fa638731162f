"""The corrections of a learned model."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np

from psddlogic.arrays import UNKNOWN, Floats, sum_by
from psddlogic.circuits.kernels.evidence import no_evidence
from psddlogic.learning.corrections.examples import examples
from psddlogic.learning.corrections.identifiers import identifiers
from psddlogic.learning.corrections.links import LinkFinder
from psddlogic.learning.corrections.trees import TreeGrower
from psddlogic.logic.schema import Schema
from psddlogic.models.corrections.lookups import FlatTree
from psddlogic.models.corrections.parts import Corrections, Features, Gap, Link
from psddlogic.models.distribution import Distribution
from psddlogic.models.drawing import sampler
from psddlogic.models.imputation import drawn_completions
from psddlogic.models.tied.equalities import solved_columns
from psddlogic.models.training import Training
from psddlogic.tables.row_values import RowValues

_DRAWN_ROWS = 4_000, 20_000  # The least and the most.
_NEIGHBOURS = 100  # A gap depends on at most so many columns on each side, which bounds the time on wide tables.


def learn_corrections(
    model: Distribution, training: Training, required: Collection[str], rng: np.random.Generator
) -> Corrections:
    """What the training rows show beyond the circuit."""
    schema, solved = model.schema, solved_columns(model.compiled)
    numeric = [place for place, column in enumerate(schema.columns) if column.density and place not in solved]
    may_link = len(numeric) > 1 or any(schema.columns[place].scale == "date" for place in numeric)
    links, gaps = list[Link](), list[Gap]()
    if (may_link or training.rows.incomplete().any()) and training.row_weights.any():
        real, weights = examples(training.table, schema, training.row_weights)
        filled = drawn_completions(model, real, rng, shuns_other=False).states
        gaps += _gaps(schema, real, filled, weights, training.rare)
        if may_link:
            draw = sampler(model.components, no_evidence(model.components[0].circuit), schema, rng)
            drawn = draw(int(np.clip(2 * real.n, *_DRAWN_ROWS)))
            links = LinkFinder(schema, real, filled, weights, drawn, training.rare, rng).links(numeric)
    return Corrections(tuple(links), tuple(gaps), tuple(identifiers(training, required)))


def _gaps(schema: Schema, real: RowValues, filled: Features, weights: Floats, rare: int) -> Iterator[Gap]:
    """A gap for each column that has empty cells. It depends on the row's values, and on the gaps before it."""
    width, are_empty = len(schema.columns), [states == UNKNOWN for states in real.states]
    features = [*filled, *are_empty]
    is_ordered = np.array([column.kind == "numeric" for column in schema.columns] + [False] * width)
    gappy = [place for place in range(width) if are_empty[place].any()]
    for position, place in enumerate(gappy):
        near = range(max(place - _NEIGHBOURS, 0), min(place + _NEIGHBOURS + 1, width))
        chosen = [*(width + earlier for earlier in gappy[:position][-_NEIGHBOURS:]), *near]
        grower = TreeGrower(features, chosen, is_ordered, rare)
        tree = grower.grow(are_empty[place].astype(np.float64), weights, np.arange(real.n))
        leaves = FlatTree(tree).leaves_of(features)
        yield Gap(place, tree, tuple((sum_by(leaves, weights * are_empty[place]) / sum_by(leaves, weights)).tolist()))

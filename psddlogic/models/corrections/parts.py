"""Links, gaps and their decision trees, as a model holds them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Flags, Floats, Offsets
from psddlogic.columns.column import SECONDS_A_DAY, Column
from psddlogic.columns.piecewise import Density

Cycle: TypeAlias = Literal["weekday", "time of day"]
Features: TypeAlias = Sequence[NDArray[Any]]  # A line of codes for each column of the model, and then any others.

_SPIKE = 10  # A value stands out if it is so many times as frequent as both of its neighbours.


class Split(NamedTuple):
    """A decision tree. Rows whose feature has one of some codes go `inside`. A leaf is its number."""

    feature: int
    codes: tuple[int, ...]
    inside: Split | int
    outside: Split | int


@dataclass(frozen=True)
class Link:
    """How a numeric column's residuals are distributed.

    Attributes:
        place: The column's position in the model.
        terms: The positions and factors of the columns whose sum the residual is measured from.
        cycle: In place of terms, the part of a date that is the residual.
        residual: The residuals' density and bins.
        tree: Its features go on with each column's weekday.
        chances: For each leaf, the probability of each bin.
        quantiles: For each leaf, those of the circuit's own residuals, so that a drawn row can keep its rank. There
            are none if the link is *narrow*: the data's residuals vary much less, so that this rank is only noise.
    """

    place: int
    terms: tuple[tuple[int, float], ...] = ()
    cycle: Cycle | None = None
    residual: Column = field(default_factory=lambda: Column("residual", "numeric"))
    tree: Split | int = 0
    chances: tuple[tuple[float, ...], ...] = ()
    quantiles: tuple[tuple[float, ...], ...] = ()

    @property
    def places(self) -> list[int]:
        """The positions of all its columns."""
        return [self.place, *(place for place, _ in self.terms)]

    @property
    def is_narrow(self) -> bool:
        """Whether the terms say more about the column than the circuit does."""
        return not self.quantiles

    def residuals(self, numbers: Mapping[int, Floats]) -> Floats:
        """Each row's residual, given the numbers by position. It is NaN where one of those is."""
        if self.cycle == "weekday":
            return np.asarray(numbers[self.place] // SECONDS_A_DAY % 7 * SECONDS_A_DAY)
        if self.cycle == "time of day":
            return np.asarray(numbers[self.place] % SECONDS_A_DAY)
        return np.asarray(numbers[self.place] - sum(factor * numbers[place] for place, factor in self.terms))


class Gap(NamedTuple):
    """For each leaf, the probability that a column is empty. Features go on with whether each column was emptied."""

    place: int
    tree: Split | int
    chances: tuple[float, ...]


class Identifier(NamedTuple):
    """Fresh values for a column, of which a share is `missing`. They count from `first`.

    With `affixes` they are text, whose number has at least so many `digits` and stands between those two.
    """

    name: str
    missing: float
    first: int
    affixes: tuple[str, str] | None = None
    digits: int = 1


class Corrections(NamedTuple):
    """Links and gaps are in the order in which they apply."""

    links: tuple[Link, ...] = ()
    gaps: tuple[Gap, ...] = ()
    identifiers: tuple[Identifier, ...] = ()

    def refined(self, parents: Mapping[int, Offsets]) -> Corrections:
        """The same for columns with further cuts, given the state that each new state is part of."""

        def recoded(tree: Split | int) -> Split | int:
            if isinstance(tree, int):
                return tree
            codes = tree.codes
            if tree.feature in parents:
                codes = tuple(np.flatnonzero(np.isin(parents[tree.feature], codes)).tolist())
            return Split(tree.feature, codes, recoded(tree.inside), recoded(tree.outside))

        return self._replace(
            links=tuple(replace(link, tree=recoded(link.tree)) for link in self.links),
            gaps=tuple(gap._replace(tree=recoded(gap.tree)) for gap in self.gaps),
        )


NO_CORRECTIONS = Corrections()


def weekdays(seconds: Floats) -> Offsets:
    """The day of the week of some dates, from 0 for Thursday. It is UNKNOWN for NaN."""
    days = np.floor(seconds / SECONDS_A_DAY)  # Much faster than `//` on floats.
    return np.where(np.isnan(days), UNKNOWN, days - 7 * np.floor(days / 7)).astype(np.int64)


def are_spikes(density: Density, numbers: Floats) -> Flags:
    """Which numbers stand out in their column, as 0 or 9999-12-31 may. No link moves those."""
    starts, widths = np.array(density.edges[:-1]), np.diff(density.edges)
    if not density.step:
        return np.isin(numbers, starts[widths == 0])
    heights = np.concatenate([[0], np.array(density.masses[1:-1]) / widths, [0]])
    stands_out = (widths == 1) & (heights[1:-1] > _SPIKE * np.maximum(heights[:-2], heights[2:]))
    if not stands_out.any():
        return np.zeros(len(numbers), np.bool_)
    spikes, positions = starts[stands_out], density.lattice.nearest(numbers)
    return np.asarray(spikes.take(spikes.searchsorted(positions), mode="clip") == positions)

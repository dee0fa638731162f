"""The distribution of one numeric column over the whole line, whatever its cuts."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Floats

NUMBER_TYPES = ("int64", "float64", "float32")
DATE_TYPES = ("date", "datetime64[s]", "datetime64[ms]", "datetime64[us]", "datetime64[ns]")
CLOCK_TYPES = ("time", "timedelta64[us]")


@dataclass(frozen=True)
class Density:
    """A piecewise uniform distribution between a least and a greatest value, with a tail on each side.

    It is defined on *positions*. Without a step, a position is the number itself, and a piece of no width is a point
    mass. With one, the lattice point `k * step` takes up the positions from `k` to `k + 1`.

    Attributes:
        edges: The ascending positions at which the pieces start, and then the end of the last.
        masses: The probability of the lower tail, of each piece, and of the upper tail.
        scales: For each tail, the mean distance of its values from the nearest edge, in positions.
        step: The column's precision, or 0 for full floats.
        dtype: The type in which values are given back: one of `NUMBER_TYPES`, `DATE_TYPES` or `CLOCK_TYPES`.
        zone: The time zone whose clocks the dates are read on, if they have one.
    """

    edges: tuple[float, ...]
    masses: tuple[float, ...]
    scales: tuple[float, float]
    step: float = 0
    dtype: str = "float64"
    zone: str | None = None

    def __post_init__(self) -> None:
        widths = [high - low for low, high in pairwise(self.edges)]
        if not (
            len(self.masses) == len(widths) + 2 > len(self.scales) == 2
            and all(0 <= number < math.inf for number in (*widths, self.step))
            and all(0 < number < math.inf for number in (*self.masses, *self.scales))
            and all(map(math.isfinite, self.edges))
            and math.isclose(math.fsum(self.masses), 1)
            and not (self.step and (0 in widths or any(edge % 1 for edge in self.edges)))
            and self.dtype in (*NUMBER_TYPES, *DATE_TYPES, *CLOCK_TYPES)
        ):
            raise ValueError("The pieces are not a distribution.")

    def __repr__(self) -> str:
        return f"<Density of {len(self.edges) - 1} pieces, step {self.step}>"

    @cached_property
    def lattice(self) -> Lattice:
        """The values that the column takes, if it has a step."""
        return Lattice.of(self.step)

    @property
    def is_discrete(self) -> bool:
        """Whether the values are whole numbers or whole days, which have a probability and not a density."""
        return self.step > 0 and not self.step % (86_400 if self.dtype in DATE_TYPES else 1)

    @property
    def range(self) -> tuple[float, float]:
        """The least and the greatest value of the data, once its extremes are drawn in."""
        ends = np.array([self.edges[0], self.edges[-1] - bool(self.step)], np.float64)
        least, greatest = (self.lattice.numbers(ends) if self.step else ends).tolist()
        return least, greatest

    @property
    def tails(self) -> tuple[Tail, Tail]:
        """The shapes of the lower and the upper tail."""
        return Tail(self.scales[0], float(self.step > 0)), Tail(self.scales[1], float(self.step > 0))


class Lattice(NamedTuple):
    """The multiples of a step. That is kept as a fraction, so that 3 times 0.1 gives the float which prints as 0.3."""

    numerator: float
    denominator: float

    @classmethod
    def of(cls, step: float) -> Lattice:
        """The lattice of a step, taken as the decimal that it prints as."""
        return cls(*map(float, Fraction(str(step)).as_integer_ratio()))

    def numbers(self, positions: Floats) -> Floats:
        """The lattice points at some positions."""
        return positions * self.numerator / self.denominator + 0.0  # Adding zero turns -0.0 into 0.0.

    def nearest(self, numbers: Floats) -> Floats:
        """The position of the lattice point nearest to each number."""
        with np.errstate(over="ignore"):
            return np.rint(numbers * self.denominator / self.numerator)

    def ceiling(self, numbers: Floats) -> Floats:
        """The position of the least lattice point that is not below each number."""
        nearest = self.nearest(numbers)
        return nearest + (self.numbers(nearest) < numbers)


class Tail(NamedTuple):
    """A power law on distances from 0 up: Lomax's if `unit` is 0, and Waring's on whole numbers if it is 1.

    With `s` the scale and `u` the unit, the chance of `d` or more is `s (s + u) / ((s + d) (s + d + u))`.
    A stretch of it runs from `near` up to `far`, which it excludes and which may be infinite.
    """

    scale: float
    unit: float

    def log_density(self, distances: Floats) -> Floats:
        """The log density, or on whole numbers the log probability."""
        return self.log_survival(distances) + math.log(2) - np.log(self.scale + distances + 2 * self.unit)

    def log_mass(self, near: float, far: float) -> float:
        """The log probability of a stretch."""
        return float(self.log_survival(np.array(near))) + math.log(self._share(near, far))

    def mean(self, near: float, far: float) -> float:
        """The mean distance within a stretch."""
        start = self.scale + near
        ratio = 1 if math.isinf(far) else (far - near - self.unit) / (start + self.scale + far + self.unit)
        return near + start * ratio

    def quantiles(self, near: float, far: float, shares: Floats) -> Floats:
        """The distances below which some shares of a stretch's mass lie."""
        start, half = self.scale + near, self.unit / 2
        left = np.maximum(1 - shares * self._share(near, far), 2.0**-53)
        distances = start * np.sqrt((1 + self.unit / start) / left + (half / start) ** 2) - half - self.scale
        return np.clip(np.floor(distances) if self.unit else distances, near, far - self.unit)

    def entropy(self, near: float, far: float) -> float:
        """The entropy within a stretch, by the midpoint rule on a grid that is finer far out."""
        grid = (np.arange(4096) + 0.5) / 4096
        logs = self.log_density(self.quantiles(near, far, 1 - grid**3))
        return self.log_mass(near, far) - float(np.average(logs, weights=grid**2))

    def log_survival(self, distances: Floats) -> Floats:
        """The log probability of some distances or more."""
        scale, unit = self
        logs: Floats = math.log(scale) + math.log(scale + unit) - np.log(scale + distances)
        return logs - np.log(scale + distances + unit)

    def _share(self, near: float, far: float) -> float:
        """The share of the mass beyond `near` that lies before `far`, in a form that subtracts no close numbers."""
        end = self.scale + far
        return (
            1 if math.isinf(far) else (far - near) / end * ((self.scale + near + end + self.unit) / (end + self.unit))
        )

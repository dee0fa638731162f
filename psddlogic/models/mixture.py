"""Mixtures of PSDDs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from psddlogic.arguments import is_collection, real_number
from psddlogic.arrays import Floats
from psddlogic.constraints import Constraints
from psddlogic.errors import ArgumentError, IntractableError
from psddlogic.files import PathLike
from psddlogic.models.model import Model
from psddlogic.models.parts import Part, normalised
from psddlogic.models.psdd import PSDD
from psddlogic.models.queries import aligned


class Mixture(Model):
    """A weighted sum of PSDDs with the same constraints and vtree.

    The most probable row, entropy and KL divergence are hard on a mixture, so they need `approximate=True`.
    """

    def __init__(self, components: Iterable[PSDD], weights: Iterable[float], history: Any = None) -> None:
        members = list(components) if is_collection(components) else []
        shares = np.array([real_number("A weight", weight) for weight in weights] if is_collection(weights) else [])
        if not members or not all(isinstance(member, PSDD) for member in members):
            raise ArgumentError("The components of a mixture are one or more PSDDs.")
        if len(shares) != len(members) or not shares.all():
            raise ArgumentError("A mixture needs one positive weight for each component.")
        first = members[0]
        pieces = [aligned(first, member)[0] for member in members]
        for member in members:
            if member.constraints.formulas != first.constraints.formulas:
                member.verify(first.constraints)
        weighted = [part._replace(log_weight=float(w)) for part, w in zip(pieces, np.log(shares), strict=True)]
        super().__init__(first.constraints, normalised(weighted), history)

    @classmethod
    def from_parts(cls, constraints: Constraints, pieces: Sequence[Part], history: Any = None) -> Self:
        """The mixture with these parts."""
        mixture = cls.__new__(cls)
        Model.__init__(mixture, constraints, pieces, history)
        return mixture

    @property
    def components(self) -> tuple[PSDD, ...]:
        """The PSDDs."""
        return tuple(PSDD.from_parts(self.constraints, [part]) for part in self.parts)

    @property
    def weights(self) -> Floats:
        """Each component's probability."""
        return np.exp([part.log_weight for part in self.parts])

    def require_tractable(self, query: str, approximate: bool) -> None:
        """Refuse a hard query, unless an approximation is allowed."""
        if not approximate:
            raise IntractableError(
                f"{query} of a mixture cannot be computed exactly in reasonable time. Allow an approximation "
                "with approximate=True (--approximate), or learn with components=1."
            )

    def export(self, path: PathLike, *, two_parameter: bool = False) -> None:
        """Refuse: a `.psdd` file holds one deterministic circuit."""
        raise ArgumentError("A .psdd file holds one PSDD. Export each of .components, or save the whole mixture.")

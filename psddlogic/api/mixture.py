"""Mixtures of PSDDs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from psddlogic.api.constraints import Constraints
from psddlogic.api.model import Model
from psddlogic.api.psdd import PSDD
from psddlogic.arguments import is_collection, real_number
from psddlogic.arrays import Floats
from psddlogic.errors import ArgumentError
from psddlogic.models.components import normalised
from psddlogic.models.distribution import Distribution
from psddlogic.models.queries import aligned


class Mixture(Model):
    """A weighted sum of PSDDs with the same constraints. Their vtrees may differ.

    The most probable row, entropy and KL divergence are hard on a mixture, so they need `approximate=True`.
    Its samples have the gaps and the left-out columns of the first component's.

    Args:
        components: One or more PSDDs.
        weights: A positive number for each. They are scaled to sum to one.

    Raises:
        ArgumentError: The components are not PSDDs, or the weights do not match them.
        VtreeError: The models differ in their variables, or in a column's states or density.
        VerificationError: The components allow different rows.

    Example:
        >>> from psddlogic import PSDD, Mixture
        >>> psdd = PSDD.compressed("a -> b")
        >>> Mixture([psdd, psdd], [1, 3]).n_parameters
        5
    """

    def __init__(self, components: Iterable[PSDD], weights: Iterable[float]) -> None:
        members = list(components) if is_collection(components) else []
        shares = np.array([real_number("A weight", weight) for weight in weights] if is_collection(weights) else [])
        if not members or not all(isinstance(member, PSDD) for member in members):
            raise ArgumentError("The components of a mixture are one or more PSDDs.")
        if len(shares) != len(members) or not shares.all():
            raise ArgumentError("A mixture needs one positive weight for each component.")
        first = members[0]
        unweighted = [aligned(first._distribution, member._distribution)[0] for member in members]
        for member in members:  # Rules that are written differently will do, if they allow the same rows.
            if member._distribution.compiled.rules.formulas != first._distribution.compiled.rules.formulas:
                member.verify(first.constraints)
        weighted = [
            component._replace(log_weight=float(w)) for component, w in zip(unweighted, np.log(shares), strict=True)
        ]
        distribution = replace(first._distribution, components=tuple(normalised(weighted)), is_mixture=True, history=())
        self._set(_distribution=distribution, _constraints=first.constraints)

    @property
    def components(self) -> tuple[PSDD, ...]:
        """The PSDDs, in the order of `weights`.

        Example:
            >>> from psddlogic import PSDD, Mixture
            >>> psdd = PSDD.compressed("a -> b")
            >>> len(Mixture([psdd, psdd], [1, 3]).components)
            2
        """
        single = replace(self._distribution, is_mixture=False, history=())
        return tuple(
            PSDD._around(replace(single, components=(component._replace(log_weight=0.0),)), self._constraints)
            for component in self._distribution.components
        )

    @property
    def weights(self) -> Floats:
        """A new array of each component's probability.

        Example:
            >>> from psddlogic import PSDD, Mixture
            >>> psdd = PSDD.compressed("a -> b")
            >>> Mixture([psdd, psdd], [1, 3]).weights.round(2).tolist()
            [0.25, 0.75]
        """
        return np.exp([component.log_weight for component in self._distribution.components])


def public_model(distribution: Distribution, constraints: Constraints | None = None) -> PSDD | Mixture:
    """The model of a distribution."""
    return (Mixture if distribution.is_mixture else PSDD)._around(distribution, constraints)

"""Probabilistic sentential decision diagrams, and the structures of Mattei et al."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from psddlogic.arguments import Seed, generator, real_number, whole_number
from psddlogic.arrays import Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.logical import uniform
from psddlogic.constraints import Constraints, as_constraints
from psddlogic.files import PathLike
from psddlogic.models.model import Model
from psddlogic.models.parts import Part
from psddlogic.structure import expansion, merging
from psddlogic.structure.columns import by_columns, spliced
from psddlogic.structure.merging import Compression
from psddlogic.vtrees.vtree import Vtree


class PSDD(Model):
    """One deterministic circuit with parameters, on which every query is exact.

    Get one from `learn`, `search` or `load`, or build a structure here and `fit` it. A structure that has not
    been fitted is uniform over the valid rows.
    """

    def __init__(self, constraints: Constraints, circuit: Circuit, log_theta: Floats, history: Any = None) -> None:
        super().__init__(constraints, [Part(circuit, log_theta)], history)
        self.circuit = circuit
        self.log_theta = log_theta

    @classmethod
    def from_parts(cls, constraints: Constraints, pieces: Sequence[Part], history: Any = None) -> Self:
        """The PSDD with this one part."""
        (part,) = pieces
        return cls(constraints, part.circuit, part.log_theta, history)

    @classmethod
    def uniform(cls, constraints: Constraints, circuit: Circuit) -> Self:
        """The unfitted model on a circuit of the constraints."""
        return cls(constraints, circuit, uniform(circuit))

    @classmethod
    def compressed(cls, constraints: Any, vtree: Vtree | None = None) -> Self:
        """The completely compressed structure, by default on the constraints' own vtree.

        Decision nodes with the same formula are shared, and each element has its own true terminals.
        """
        rules = as_constraints(constraints)
        return cls.uniform(rules, expansion.with_own_terminals(rules.support(vtree)))

    @classmethod
    def expanded(cls, constraints: Any, vtree: Vtree, *, max_elements: int = expansion.MAX_ELEMENTS) -> Self:
        """The tree with an element for each assignment of each node's left variables.

        It can fit any distribution on the valid rows, and is refused at once past `max_elements`.
        """
        return cls.random(constraints, vtree, compression=0, max_elements=max_elements)

    @classmethod
    def random(
        cls,
        constraints: Any,
        vtree: Vtree,
        *,
        compression: float = 0.5,
        seed: Seed = None,
        max_elements: int = expansion.MAX_ELEMENTS,
    ) -> Self:
        """A partly compressed tree, built from the top without the full expansion.

        With probability `compression`, each left assignment joins a uniformly chosen earlier element whose sub
        has the same formula.
        """
        rules = as_constraints(constraints)
        policy = expansion.AtRandom(real_number("compression", compression, most=1), generator(seed))
        limit = whole_number("max_elements", max_elements, least=1)
        return cls.uniform(rules, spliced(expansion.expand(by_columns(rules, vtree), policy, limit), rules.schema))

    def compressions(self) -> list[Compression]:
        """The merges open now: pairs of elements of one node whose subs mean the same formula."""
        return merging.compressions(self.circuit)

    def compress(self, step: Compression) -> Self:
        """The unfitted structure after one of `compressions()`.

        The merged element keeps the first sub, and its prime is the disjunction, expanded afresh.
        """
        return self.uniform(self.constraints, merging.compress(self.circuit, step))

    def export(self, path: PathLike, *, two_parameter: bool = False) -> None:
        """Write the field's `.psdd` text format, and a `.vtree` file beside it.

        Variable `i` is the `i`th label of `marginals()`. `two_parameter` writes terminals as hahaXD/psdd needs.
        """
        from psddlogic.models.exchange import export

        export(self, path, two_parameter)

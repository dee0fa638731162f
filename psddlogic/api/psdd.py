"""Probabilistic sentential decision diagrams, and the structures of Mattei et al."""

from __future__ import annotations

from typing import Any, Self

from psddlogic.api.constraints import Constraints, as_constraints
from psddlogic.api.model import Model
from psddlogic.api.vtree import Vtree, tree_of
from psddlogic.arguments import Seed, generator, real_number, whole_number
from psddlogic.circuits.circuit import Circuit
from psddlogic.models.distribution import Distribution
from psddlogic.paper import expansion, merging
from psddlogic.paper.categorical import by_columns, spliced
from psddlogic.paper.merging import Compression


class PSDD(Model):
    """One deterministic circuit with parameters, on which every query is exact.

    Get one from `learn`, `search` or `load`, or build a structure here and `fit` it. A structure that has not
    been fitted is uniform over the valid rows.
    """

    @classmethod
    def compressed(cls, constraints: Any, vtree: Vtree | None = None) -> Self:
        """The completely compressed structure, by default on the constraints' own vtree.

        Decision nodes with the same formula are shared, and each element has its own true terminals.
        """
        rules = as_constraints(constraints)
        return cls._uniform(rules, expansion.with_own_terminals(rules._compiled.support(tree_of(vtree))))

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
        return cls._uniform(
            rules,
            spliced(
                expansion.expand(by_columns(rules._compiled, tree_of(vtree)), policy, limit), rules._compiled.schema
            ),
        )

    def compressions(self) -> list[Compression]:
        """The merges open now: pairs of elements of one node whose subs mean the same formula."""
        return merging.compressions(self._distribution.components[0].circuit)

    def compress(self, step: Compression) -> Self:
        """The unfitted structure after one of `compressions()`.

        The merged element keeps the first sub, and its prime is the disjunction, expanded afresh.
        """
        return self._uniform(self._constraints, merging.compress(self._distribution.components[0].circuit, step))

    @classmethod
    def _uniform(cls, constraints: Constraints, circuit: Circuit) -> Self:
        return cls._around(Distribution.uniform(constraints._compiled, circuit), constraints)

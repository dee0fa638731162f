"""Probabilistic sentential decision diagrams, and the structures of Mattei et al."""

from __future__ import annotations

from typing import Any, Self

from psddlogic.api.constraints import Constraints, as_constraints
from psddlogic.api.model import Model
from psddlogic.api.vtree import Vtree, tree_of
from psddlogic.arguments import Seed, generator, real_number, whole_number
from psddlogic.circuits.circuit import Circuit
from psddlogic.models.contexts import ElementTexts
from psddlogic.models.distribution import Distribution
from psddlogic.paper import expansion, merging
from psddlogic.paper.categorical import by_columns, on_bit_vtree
from psddlogic.paper.merging import Compression


class PSDD(Model):
    """One deterministic circuit with parameters, on which every query is exact.

    Get one from `learn`, `search` or `load`, or build a structure here and `fit` it. A structure that has not
    been fitted is uniform over the valid rows.

    Example:
        >>> from psddlogic import PSDD
        >>> model = PSDD.compressed("a -> b").fit({"a": [1, 0, 0, 0], "b": [1, 1, 0, 0]})
        >>> model.verify()
        True
    """

    @classmethod
    def compressed(cls, constraints: Any, vtree: Vtree | None = None) -> Self:
        """The completely compressed structure.

        Decision nodes with the same formula are shared, and each element has its own true terminals.

        Args:
            constraints: `Constraints`, or anything that makes them.
            vtree: The vtree over the variables. By default, that of the constraints.

        Returns:
            The structure, which is uniform over the valid rows until it is fitted.

        Raises:
            UnsatisfiableError: No row is valid.
            RuleError: A rule is malformed.
            VtreeError: The vtree's leaves are not the variables.
            BudgetError: The rules do not compile within their budget.

        Example:
            >>> from psddlogic import PSDD
            >>> round(PSDD.compressed("a -> b").probability("a and b"), 3)
            0.333
        """
        rules = as_constraints(constraints)
        return cls._uniform(rules, expansion.with_own_terminals(rules._compiled.satisfiable_circuit(tree_of(vtree))))

    @classmethod
    def expanded(cls, constraints: Any, vtree: Vtree, *, max_elements: int = expansion.MAX_ELEMENTS) -> Self:
        """The tree with an element for each assignment of each node's left variables.

        It can fit any distribution on the valid rows.

        Args:
            constraints: `Constraints`, or anything that makes them.
            vtree: The vtree over the variables.
            max_elements: The most elements that the structure may have.

        Returns:
            The structure, which is uniform over the valid rows until it is fitted.

        Raises:
            TooLargeError: The structure would pass `max_elements`.
            UnsatisfiableError, RuleError, VtreeError, BudgetError: As for `compressed`.

        Example:
            >>> from psddlogic import PSDD, Vtree
            >>> vtree = Vtree.balanced(["a", "b", "c", "d"])
            >>> PSDD.expanded("a or b or c or d", vtree).n_parameters  # One fewer than the valid rows.
            14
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

        Args:
            constraints: `Constraints`, or anything that makes them.
            vtree: The vtree over the variables.
            compression: The probability that a left assignment joins an earlier element, which is chosen uniformly from
                those whose sub has the same formula.
            seed: An integer or a NumPy generator. None gives another result each time.
            max_elements: The most elements that the structure may have.

        Returns:
            The structure, which is uniform over the valid rows until it is fitted.

        Raises:
            TooLargeError: The structure would pass `max_elements`.
            UnsatisfiableError, RuleError, VtreeError, BudgetError: As for `compressed`.
            ArgumentError: An argument has the wrong type or is out of range.

        Example:
            >>> from psddlogic import PSDD, Vtree
            >>> vtree = Vtree.balanced(["a", "b", "c", "d"])
            >>> PSDD.random("a or b or c or d", vtree, compression=1, seed=0).n_parameters
            7
        """
        rules = as_constraints(constraints)
        policy = expansion.AtRandom(real_number("compression", compression, most=1), generator(seed))
        limit = whole_number("max_elements", max_elements, least=1)
        over_columns = expansion.expand(by_columns(rules._compiled, tree_of(vtree)), policy, limit)
        return cls._uniform(rules, on_bit_vtree(over_columns, rules._compiled.schema))

    def compressions(self) -> list[Compression]:
        """The possible merges: pairs of elements of one node whose subs mean the same formula.

        Returns:
            A list of `Compression`, each with a `node` and the positions `first` and `second` of two elements.
            It prints the primes that it merges.

        Raises:
            TooLargeError: There are more than 5,000,000 merges.

        Example:
            >>> from psddlogic import PSDD, Vtree
            >>> vtree = Vtree.balanced(["a", "b", "c", "d"])
            >>> len(PSDD.expanded("a or b or c or d", vtree).compressions())
            6
        """
        return merging.compressions(self._distribution.components[0].circuit, ElementTexts(self._distribution))

    def compress(self, step: Compression) -> Self:
        """The structure after one merge.

        The merged element keeps the first sub, and its prime is the disjunction, expanded afresh.

        Args:
            step: One of `compressions()`.

        Returns:
            The structure, which is uniform over the valid rows until it is fitted.

        Raises:
            ArgumentError: The step is not one of this structure's.
            TooLargeError: The merged prime would be too large.

        Example:
            >>> from psddlogic import PSDD, Vtree
            >>> vtree = Vtree.balanced(["a", "b", "c", "d"])
            >>> psdd = PSDD.expanded("a or b or c or d", vtree)
            >>> psdd.n_parameters, psdd.compress(psdd.compressions()[0]).n_parameters
            (14, 11)
        """
        return self._uniform(self._constraints, merging.compress(self._distribution.components[0].circuit, step))

    @classmethod
    def _uniform(cls, constraints: Constraints, circuit: Circuit) -> Self:
        return cls._around(Distribution.uniform(constraints._compiled, circuit), constraints)

"""The result of `explain`."""

from __future__ import annotations

from typing import Any

from psddlogic.api.result import Result
from psddlogic.reasoning.explanation import Conflict


class Explanation(Result):
    """What `Constraints.explain` returns. It prints as sentences, with each rule's formula.

    Example:
        >>> from psddlogic import Constraints
        >>> Constraints({"fuel": "turbo -> petrol"}).explain({"turbo": True, "petrol": False})
        No valid row has turbo and not petrol, because of this rule:
          fuel: turbo -> petrol
        Give up the choices on any one of these lines:
          turbo
          not petrol
    """

    _content: Conflict

    @property
    def possible(self) -> bool:
        """Whether some valid row has all the choices. If so, the other members are empty.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").explain({"a": True}).possible
            True
        """
        return self._content.is_possible

    @property
    def choices(self) -> dict[str, Any]:
        """Some of the choices that cannot hold together, none of which can be dropped.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b", ["a", "b", "c"]).explain({"a": True, "b": False, "c": True}).choices
            {'a': True, 'b': False}
        """
        return {choice.key: choice.value for choice in self._content.choices}

    @property
    def rules(self) -> list[str]:
        """The names of the rules that exclude those choices, none of which can be dropped.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints({"p": "a -> b", "q": "b -> c"}).explain({"a": True, "b": False}).rules
            ['p']
        """
        return list(self._content.rules)

    @property
    def corrections(self) -> list[list[str]]:
        """Up to ten minimal sets of variables whose choices to give up, so that the rest are possible. Smallest first.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b and c").explain({"a": True, "b": False, "c": False}).corrections
            [['a'], ['b', 'c']]
        """
        return [[choice.key for choice in correction] for correction in self._content.corrections]

    def __bool__(self) -> bool:
        return self.possible

    def __str__(self) -> str:
        return self.to_text(complete=True)

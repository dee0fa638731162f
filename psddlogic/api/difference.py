"""The result of `diff`."""

from __future__ import annotations

from typing import Any

from psddlogic.api.result import Result
from psddlogic.reasoning.difference import Changes


class Difference(Result):
    """What `first.diff(second)` returns. It is true if the valid rows, the checks or the variables differ.

    Example:
        >>> from psddlogic import Constraints
        >>> Constraints({"p": "a -> b"}).diff({"p": "a -> b", "q": "b -> a"})
        The first and the second do not have the same valid rows.
        Only the second demands 'q'.
        Only the first allows this row, which breaks 'q': a=false, b=true
    """

    _content: Changes

    @property
    def lost(self) -> dict[str, Any] | None:
        """A row that only the first allows, over the variables of both, or None.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a or b").diff("a xor b").lost
            {'a': True, 'b': True}
        """
        return None if self._content.first.row is None else dict(self._content.first.row)

    @property
    def gained(self) -> dict[str, Any] | None:
        """A row that only the second allows, or None.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a or b").diff("a xor b").gained is None
            True
        """
        return None if self._content.second.row is None else dict(self._content.second.row)

    @property
    def rules(self) -> tuple[list[str], list[str]]:
        """The names of the first's rules that do not follow from the second, and the other way round.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints({"p": "a -> b"}).diff({"weak": "a -> b or c", "new": "b -> a"}).rules
            (['p'], ['new'])
        """
        return list(self._content.first.rules), list(self._content.second.rules)

    @property
    def variables(self) -> tuple[list[str], list[str]]:
        """The variables that only the first has, and those that only the second has.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").diff("a -> c").variables
            (['b'], ['c'])
        """
        return list(self._content.first.variables), list(self._content.second.variables)

    def __bool__(self) -> bool:
        return any((*self.rules, *self.variables))

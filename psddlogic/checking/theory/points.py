"""What a search for an optimum gives. It is apart from the solvers, so that Z3 is loaded only where it is needed."""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from psddlogic.arrays import Flags
from psddlogic.columns.column import Cut
from psddlogic.columns.plain_numbers import as_plain


class Point(NamedTuple):
    """A row as its bits, and the numbers in some of the valued columns."""

    bits: Flags
    numbers: Mapping[str, Fraction]


class End(NamedTuple):
    """The least or greatest value of a term, which is None if it has no bound, and whether some row has it."""

    number: Fraction | None
    is_reached: bool

    def cut(self, sign: int) -> Cut:
        """The lower end of a span, or if `sign` is 1 the upper one."""
        number = sign * math.inf if self.number is None else as_plain(self.number)
        return Cut(number, (sign > 0) == self.is_reached)

"""A date without a time stands for its whole day.

A date gate is one moment, so a comparison with a whole day is built from the day's first moment and its end.
"""

from __future__ import annotations

from collections.abc import Sequence

from psddlogic.logic.formula import Gate
from psddlogic.logic.limits import TermBuilder
from psddlogic.logic.operators import MIRRORED
from psddlogic.logic.terms import END_OF_DAY

_AT_THE_END = {"<=": "<", ">": ">="}  # Up to a day is before its end, and after a day is from its end on.
_AS_WRITTEN = {relation: written for written, relation in _AT_THE_END.items()}


def comparison(builder: TermBuilder, left: int, relation: str, right: int) -> int:
    """The gate which compares two terms as a user means it."""
    if relation in ("==", "!=") and (left in builder.with_days or right in builder.with_days):
        equal = builder.add("and", [comparison(builder, left, bound, right) for bound in (">=", "<=")])
        return equal if relation == "==" else builder.add("not", [equal])
    # A day reaches to its end only on the right of <= and >, and on the left of >= and <.
    is_right = relation in _AT_THE_END
    side = builder.with_days.get(right if is_right else left)
    if side is None:
        return builder.add("relation", [left, right], relation)
    if side.op == "date":
        end = builder.date(side.data + END_OF_DAY)
        if is_right:
            return builder.add("relation", [left, end], _AT_THE_END[relation])
        return builder.add("relation", [end, right], MIRRORED[_AT_THE_END[MIRRORED[relation]]])
    pairs = [(left, arg) if is_right else (arg, right) for arg in side.args]
    parts = [comparison(builder, one, relation, other) for one, other in pairs]
    return builder.add("and" if (side.op == "min") == ("=" in relation) else "or", parts)


def as_written(gates: Sequence[Gate], gate: Gate) -> tuple[Gate, str, Gate]:
    """The sides and the sign from which `comparison` makes a relation."""
    left, right = (gates[arg] for arg in gate.args)
    right, relation = _written_side(right, gate.data)
    left, mirrored = _written_side(left, MIRRORED[relation])
    return left, MIRRORED[mirrored], right


def _written_side(side: Gate, relation: str) -> tuple[Gate, str]:
    if side.op == "date" and side.data.endswith(END_OF_DAY) and relation in _AS_WRITTEN:
        return side._replace(data=side.data.removesuffix(END_OF_DAY)), _AS_WRITTEN[relation]
    if side.op == "date" and "T" not in side.data and relation not in _AS_WRITTEN:
        return side._replace(data=side.data + "T00:00"), relation
    return side, relation


def is_equality(gates: Sequence[Gate], gate: Gate) -> bool:
    """Whether a gate is the pair of bounds that `comparison` makes of == with a whole day."""
    if gate.op != "and" or len(gate.args) != 2 or any(gates[arg].op != "relation" for arg in gate.args):
        return False
    (left, lower, right), upper = (as_written(gates, gates[arg]) for arg in gate.args)
    has_day = any(side.op == "date" and "T" not in side.data for side in (left, right))
    return has_day and lower == ">=" and upper == (left, "<=", right)

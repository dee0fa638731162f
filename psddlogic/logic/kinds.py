"""The kinds of the columns in terms, inferred from what they are compared with.

Columns that meet in a comparison, or in a sum inside one, hold the same kind of value. What is known of one of them
is known of all.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from psddlogic.columns.column import Column
from psddlogic.errors import RuleError
from psddlogic.logic.formula import Formula, Gate
from psddlogic.logic.terms import ONE, TERMS, Sum, sums_of

DATE_ADVICE = "Write a date as 2020-01-31, and count time with days(later - earlier)."


class _Use(NamedTuple):
    """Some columns of one kind, and clues to that kind.

    The clues "text", "date" and "number" settle it. "arithmetic" and "ordered" suit both dates and numbers, and
    "boolean" says that a Boolean column is equated with them.
    """

    names: frozenset[str] = frozenset()
    clues: frozenset[str] = frozenset()


def _joined(uses: Sequence[_Use], *clues: str) -> _Use:
    return _Use(frozenset().union(*(use.names for use in uses)), frozenset(clues).union(*(use.clues for use in uses)))


def with_kinds(columns: Mapping[str, Column], formulas: Sequence[Formula]) -> dict[str, Column]:
    """The columns, of the kinds that the formulas' terms need. One without categories may still become any kind."""
    groups: dict[str, _Use] = {}
    for use in (use for formula in formulas for use in _uses(formula, columns)):
        known = {id(groups[name]): groups[name] for name in use.names if name in groups}
        group = _joined([use, *known.values()])
        groups |= dict.fromkeys(group.names, group)
    found = dict(columns)
    for group in {id(group): group for group in groups.values()}.values():
        found |= {column.name: column for column in _settled([columns[name] for name in sorted(group.names)], group)}
    for formula in formulas:
        _check_dates(formula, found)
    return found


def _uses(formula: Formula, columns: Mapping[str, Column]) -> Iterable[_Use]:
    """The use of columns in each comparison of a formula, and in each `days`."""
    sums, uses = sums_of(formula), list[_Use]()
    for gate in formula.gates:
        use, args = _Use(), [uses[arg] for arg in gate.args] if gate.op in TERMS or gate.op == "relation" else []
        if gate.op == "column":
            use = _joined([], "number") if columns[gate.data].kind == "boolean" else _Use(frozenset([gate.data]))
        elif gate.op == "date":
            use = _joined([], "date")
        elif gate.op == "days":
            yield _joined(args, "date")
            use = _joined([], "number")
        elif gate.op in ("multiply", "divide"):
            scaled = [use for use, arg in zip(args, gate.args, strict=True) if not _is_factor(use, sums[arg])]
            is_linear = len(scaled) == 1 and (gate.op == "multiply" or _is_factor(args[1], sums[gate.args[1]]))
            use = _joined(scaled, "arithmetic" if is_linear else "number")
        elif gate.op in ("add", "negate", "abs"):
            use = _joined(args, "arithmetic")
        elif gate.op in ("min", "max"):
            use = _joined(args, "ordered")
        elif gate.op == "number" and not gate.data:  # Zero is also the time between a date and itself.
            use = _joined([], "arithmetic")
        elif gate.op in ("power", "indicator", "number"):
            use = _joined(args, "number")
        elif gate.op == "relation":
            if gate.data in ("==", "!=") and all(formula.gates[arg].op == "column" for arg in gate.args):
                yield _joined([arg if arg.names else _joined([], "boolean") for arg in args])
            else:
                yield _joined(args, "ordered")
        uses.append(use)


def _is_factor(use: _Use, total: Sum | None) -> bool:
    return total is not None and total.keys() <= {ONE} and not use.names and "date" not in use.clues


def _clue(column: Column) -> str:
    return column.scale if column.kind == "numeric" else "text" if column.categories else ""


def _settled(columns: list[Column], use: _Use) -> list[Column]:
    """Columns that must be of one kind, with that kind."""
    witnesses = {_clue(column): column.name for column in reversed(columns)}
    clues = (use.clues | witnesses.keys()) - {""}
    if "text" in clues and len(clues) > 1:
        other = next((name for clue, name in witnesses.items() if clue not in ("", "text")), None)
        met = f"the numeric {other!r}" if other else "a Boolean column" if clues == {"text", "boolean"} else ""
        raise RuleError(
            f"{witnesses['text']!r} is compared with text, so it cannot be "
            + (f"compared with {met}." if met else "ordered or used in arithmetic.")
        )
    if "date" in clues and clues & {"number", "boolean"}:
        dated = witnesses.get("date") or next((c.name for c in columns if _clue(c) != "number"), None)
        if dated is None:
            raise RuleError(f"{witnesses['number']!r} is a number, so it cannot be used as a date. {DATE_ADVICE}")
        raise RuleError(f"{dated!r} is used both as a date and as a number. {DATE_ADVICE}")
    if clues <= {"text"}:
        return columns
    if clues == {"boolean"}:
        return [replace(column, kind="boolean") for column in columns]
    if clues == {"ordered"}:
        return [replace(column, kind="numeric", scale="ordered") for column in columns]
    return [replace(column, kind="numeric", scale="date" if "date" in clues else "number") for column in columns]


def _check_dates(formula: Formula, columns: Mapping[str, Column]) -> None:
    """Refuse arithmetic whose result would depend on when time is counted from, such as the sum of two dates."""
    if not any(_is_date(gate, columns) for gate in formula.gates):
        return
    sums = sums_of(formula)
    dates: list[Fraction] = []  # How many dates each term adds up: 1 for a date, and 0 for a number or a duration.
    for gate in formula.gates:
        args, own = [dates[arg] for arg in gate.args], Fraction(_is_date(gate, columns))
        if gate.op in ("add", "negate"):
            own = sum(args, own) * (-1 if gate.op == "negate" else 1)
        elif gate.op in ("multiply", "divide") and any(args):
            others = (sums[arg] or {} for arg in gate.args if not dates[arg])
            factor = math.prod(other.get(ONE, Fraction()) for other in others)
            own = sum(args, own) * (1 / Fraction(factor) if gate.op == "divide" and factor else factor)
        elif gate.op in ("abs", "days", "power") and any(args):
            is_hyphen = (inner := formula.gates[gate.args[0]]).op == "column" and "-" in inner.column
            advice = (
                f"{inner.column!r} is one name. To subtract, put spaces round the minus." if is_hyphen else DATE_ADVICE
            )
            raise RuleError(f"{gate.op} cannot take a date, only the difference of two. {advice}")
        elif gate.op in ("min", "max", "relation"):
            if any(abs(arg) > 1 for arg in args):
                raise RuleError(f"Two dates cannot be added. {DATE_ADVICE}")
            if len(set(args)) > 1:
                raise RuleError(f"A date can be compared only with a date. {DATE_ADVICE}")
            own = own if gate.op == "relation" else args[0]
        dates.append(own)


def _is_date(gate: Gate, columns: Mapping[str, Column]) -> bool:
    return gate.op == "date" or (gate.op == "column" and columns[gate.data].scale == "date")

"""The kinds of the columns in terms, inferred from what they are compared with.

Columns that meet in a comparison, or in a sum inside one, hold the same kind of value. What is known of one of them
is known of all. Durations stand apart, since one may be added to a date or to a time of day.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from psddlogic.columns.column import Column, Scale
from psddlogic.errors import RuleError
from psddlogic.logic.components import components
from psddlogic.logic.formula import Formula, Gate
from psddlogic.logic.operators import ONE, OPERATORS, TIME_UNITS, Extremum, Sum, as_constant
from psddlogic.logic.terms import TERMS, Sums

ADVICE = {
    "date": "Write a date as 2020-01-31, and count time with days(later - earlier).",
    "time": "Write a time as 08:30, count time with minutes(later - earlier), and declare a duration with duration().",
    "duration": "Write a duration as 01:30, or count it with hours(), minutes() or seconds().",
}

# The clues that columns have to do with time, strongest first, and the scale that each gives them.
_TIME_CLUES: dict[str, Scale] = {
    "date": "date",
    "time": "time",
    "duration": "duration",
    "days": "date",  # They are inside days().
    "clock": "time",  # They meet a constant such as 08:30.
    "elapsed": "ordered",  # Their difference is a duration.
}


class _Use(NamedTuple):
    """Some columns of one kind, clues to that kind, and the durations that stand beside them.

    The clues "text", "number" and those of time settle it. "arithmetic" and "ordered" suit both times and numbers, and
    "boolean" says that a Boolean column is equated with them.
    """

    names: frozenset[str] = frozenset()
    clues: frozenset[str] = frozenset()
    durations: frozenset[str] = frozenset()


def _joined(uses: Sequence[_Use], *clues: str) -> _Use:
    return _Use(*(frozenset[str]().union(*parts) for parts in zip(_Use(clues=frozenset(clues)), *uses, strict=True)))


def with_kinds(columns: Mapping[str, Column], formulas: Sequence[Formula]) -> dict[str, Column]:
    """The columns, of the kinds that the formulas' terms need. One without categories may still become any kind."""
    uses, settled = [use for formula in formulas for use in _uses(formula, columns)], dict(columns)
    for component in components([use.names for use in uses]):
        group = _joined([uses[position] for position in component])
        if group.names or group.durations or "clock" in group.clues:
            settled |= {c.name: c for c in _settled([columns[name] for name in sorted(group.names)], group)}
    for formula in formulas:
        _check_moments(formula, settled, "date")
        _check_moments(formula, settled, "time")
    return settled


def _uses(formula: Formula, columns: Mapping[str, Column]) -> Iterable[_Use]:
    """The use of columns in each comparison of a formula, and in each unit of time such as `days`."""
    sums, uses = Sums(formula), list[_Use]()

    def beside_duration(use: _Use, terms: Sequence[int]) -> _Use:
        """The use of columns in one term that is a duration, or in two that differ by one."""
        if "clock" in use.clues:
            return use
        counts = moment_counts(formula, use.names)
        return _joined([use], "elapsed" if counts[terms[0]] == sum(counts[t] or 0 for t in terms[1:]) else "duration")

    for gate in formula.gates:
        use, args = _Use(), [uses[arg] for arg in gate.args] if gate.op in TERMS or gate.op == "relation" else []
        if gate.op == "column":
            use = _column_use(columns[gate.data])
        elif gate.op in ("date", "clock"):
            use = _joined([], gate.op)
        elif gate.op in TIME_UNITS:
            yield _joined(args, "days") if gate.op == "days" else beside_duration(args[0], gate.args)
            use = _joined([], "number")
        elif gate.op in ("multiply", "divide"):
            scaled = [use for use, arg in zip(args, gate.args, strict=True) if not _is_factor(use, sums[arg])]
            is_linear = len(scaled) == 1 and (gate.op == "multiply" or _is_factor(args[1], sums[gate.args[1]]))
            use = _joined(scaled, "arithmetic" if is_linear else "number")
        elif gate.op in OPERATORS:
            use = _joined(args, OPERATORS[gate.op].clue)
        elif gate.op == "number" and not gate.data:  # Zero is also the time between a date and itself.
            use = _joined([], "arithmetic")
        elif gate.op in ("indicator", "number"):
            use = _joined(args, "number")
        elif gate.op == "relation":
            is_equation = gate.data in ("==", "!=") and len(formula.bare_columns(gate)) == 2
            if any(arg.durations for arg in args):
                yield beside_duration(_joined(args), gate.args)
            elif is_equation:
                yield _joined([arg if arg.names else _joined([], "boolean") for arg in args])
            else:
                yield _joined(args, "ordered")
        uses.append(use)


def _column_use(column: Column) -> _Use:
    if column.kind == "boolean":
        return _joined([], "number")
    names = frozenset([column.name])
    return _Use(durations=names) if column.scale == "duration" else _Use(names)


def _is_factor(use: _Use, total: Sum | None) -> bool:
    is_plain = not use.names and not use.durations and use.clues.isdisjoint(_TIME_CLUES)
    return is_plain and as_constant(total) is not None


def _clue(column: Column) -> str:
    if column.kind == "numeric":
        return column.scale
    return "text" if column.categories or column.declared.taken_for == "category" else ""


def _clues(columns: Iterable[Column], use: _Use) -> frozenset[str]:
    return use.clues.union(map(_clue, columns)) - {""}


def _time_scale(clues: Container[str]) -> Scale | None:
    return next((scale for clue, scale in _TIME_CLUES.items() if clue in clues), None)


def _settled(columns: list[Column], use: _Use) -> list[Column]:
    """Columns that must be of one kind, with that kind."""
    _refuse_clash(columns, use)
    clues = _clues(columns, use)
    if clues <= {"text"}:  # They must agree on what is equal.
        kind = max((column.declared.kind or "" for column in columns), default="") or None
        is_exact = any(column.declared.exact for column in columns)
        return [replace(c, declared=c.declared._replace(kind=c.declared.kind or kind, exact=is_exact)) for c in columns]
    if clues == {"boolean"}:
        return [replace(column, kind="boolean") for column in columns]
    scale = _time_scale(clues) or ("ordered" if clues == {"ordered"} else "number")
    return [replace(column, kind="numeric", scale=scale) for column in columns]


def _refuse_clash(columns: list[Column], use: _Use) -> None:
    """Refuse columns that must be of one kind, if the clues point to two."""
    clues, witnesses = _clues(columns, use), {_clue(column): column for column in reversed(columns)}
    if "text" in clues and len(clues) > 1:
        text = witnesses["text"]
        numeric = [column.name for column in columns if column.kind == "numeric"] + sorted(use.durations)
        why = f"declared {text.declared.kind}" if text.declared.kind else "compared with text"
        refused = "compared with a Boolean column" if clues == {"text", "boolean"} else "ordered or used in arithmetic"
        if numeric:
            refused = f"compared with the numeric {numeric[0]!r}"
        raise RuleError(f"{text.name!r} is {why}, so it cannot be {refused}.")
    if {"date", "time"} <= clues:
        raise RuleError(f"{witnesses['time'].name!r} is a time of day, so it cannot meet a date. {ADVICE['time']}")
    scale = "duration" if use.durations and "date" not in clues and "time" not in clues else _time_scale(clues)
    if scale is None or clues.isdisjoint({"number", "boolean"}):
        return
    noun = "time" if scale == "ordered" else scale
    timed = [c.name for c in columns if _clue(c) == scale] or [c.name for c in columns if _clue(c) != "number"]
    if scale == "duration":
        timed = sorted(use.durations) + timed
    if timed:
        raise RuleError(f"{timed[0]!r} is used both as a {noun} and as a number. {ADVICE[noun]}")
    if columns:
        raise RuleError(f"{columns[0].name!r} is a number, so it cannot be used as a {noun}. {ADVICE[noun]}")
    raise RuleError(f"A {noun} cannot be used as a number. {ADVICE[noun]}")


def moment_counts(formula: Formula, moments: Container[str], scale: Scale = "date") -> list[Fraction | None]:
    """How many moments each term adds up: 1 for a date, and 0 for a number or for the difference of two dates.

    The columns in `moments` count. Among times of day, 08:30 may be a moment or a duration, so its count is None.
    """
    sums = Sums(formula)

    def count(position: int, gate: Gate, args: list[Fraction | None]) -> Fraction | None:
        known = [arg for arg in args if arg is not None]
        if gate.op == "clock" and scale == "time":
            return None
        if gate.op not in OPERATORS or gate.op in TIME_UNITS:
            return Fraction(gate.op == scale or (gate.op == "column" and gate.data in moments))
        if isinstance(OPERATORS[gate.op], Extremum):
            return known[0] if known else None
        if len(known) < len(args):
            return None
        # A moment counts as often as a variable in its place would.
        terms: list[Sum] = [
            {position: n} if n else {ONE: as_constant(sums[arg]) or Fraction()}
            for n, arg in zip(known, gate.args, strict=True)
        ]
        total = OPERATORS[gate.op].linear(position, terms) if any(known) else None
        return (total or {}).get(position, Fraction())

    return formula.fold(count)


def _check_moments(formula: Formula, columns: Mapping[str, Column], scale: Scale) -> None:
    """Refuse arithmetic whose result would depend on when time is counted from, such as the sum of two dates."""
    moments = {gate.data for gate in formula.gates if gate.op == "column" and columns[gate.data].scale == scale}
    if not moments and all(gate.op != scale for gate in formula.gates):
        return
    counts = moment_counts(formula, moments, scale)
    for gate in formula.gates:
        args = {count for arg in gate.args if (count := counts[arg]) is not None}
        if gate.op in ("abs", "power", *TIME_UNITS) and any(args):
            advice = _hyphen_advice(formula.gates[gate.args[0]]) or ADVICE[scale]
            raise RuleError(f"{gate.op} cannot take a {scale}, only the difference of two. {advice}")
        if gate.op in ("min", "max", "relation"):
            if any(abs(count) > 1 for count in args):
                raise RuleError(f"Two {scale}s cannot be added. {ADVICE[scale]}")
            if len(args) > 1:
                raise RuleError(f"A {scale} can be compared only with a {scale}. {ADVICE[scale]}")


def _hyphen_advice(gate: Gate) -> str:
    is_hyphenated = gate.op == "column" and "-" in gate.column
    return f"{gate.column!r} is one name. To subtract, put spaces round the minus." if is_hyphenated else ""
